"""Planning the stage before a fit: which rows are ripe, and which derived columns earn a place.

A sample is read and screened as the fit will, so that a leak, or a column that is dropped or
protected, is never aggregated either.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.advisor.fitting import joined_leaks, joined_tables, late_columns
from weighup.advisor.fitting.feature_choice import Glimpse, choose_features
from weighup.advisor.fitting.joined_tables import SAMPLED_ROWS, Joins
from weighup.advisor.fitting.options import FitOptions, as_list
from weighup.data.names import find_name
from weighup.data.pieces import Pieces
from weighup.data.table import Spelling, Table
from weighup.dataset.sampling import TableSample, draw
from weighup.dataset.time_column import find_time
from weighup.decisions.costs import Costs
from weighup.errors import InputError, listing
from weighup.features import column_names
from weighup.history import planning
from weighup.history.join import OtherTables
from weighup.history.keys import Key
from weighup.history.planning import Log
from weighup.history.recipe import Aggregation, HistoryRecipe
from weighup.history.ripe_rows import RipeRows
from weighup.history.spool import Spool
from weighup.history.stage import Staged, staged
from weighup.history.times import Delay, Timescale

_FEW_KEYS = 50  # with no more, a key that is nobody's own stays an input too


@dataclass(frozen=True, eq=False)
class Planned:
    """The ripe rows with their derived columns, the options to fit them with, and what to tell."""

    pieces: Pieces
    options: FitOptions
    notes: list[str]


@contextmanager
def planned(
    pieces: Pieces, target: str, costs: Costs | None, options: FitOptions, reading: dict[str, Any]
) -> Iterator[Planned]:
    """The result's pieces can be read within the `with` block."""
    with ExitStack() as stack:
        spool = stack.enter_context(Spool())
        given = OtherTables(join=options.join).joins
        sample = draw(pieces, _if_present(pieces, target), SAMPLED_ROWS, int(options.seed))
        joins = joined_tables.open_joins(stack, given, sample.table, pieces, reading)
        table = joins.cases
        (target,) = table.require([target], "is the target")
        keys = list(dict.fromkeys(table.require(as_list(options.history), "--history names")))
        recipe, notes = _with_time(table, target, keys, joins, options)
        time = recipe.time or _time(table, target, options)
        for joined in joins.doubted:
            joined_leaks.refuse_later_lookup(table, time, joined)
        late, late_notes = _late_lookups(joins, target, options)
        options = replace(options, drop=[*options.drop, *late])
        notes += late_notes

        asked = options
        options = _for_cases(options, table, keys, joins, recipe)
        sample = replace(sample, table=table)
        ripe_sample = sample
        if recipe.delay:
            ripe = RipeRows.of(joins.sources.looked_up(pieces), recipe, options.as_of, spool)
            ripe_sample = _up_to(sample, recipe, ripe.until)
            notes += ripe.notes()

        if keys or len(joins.sources.lookups) < len(given):
            glimpse = Glimpse.of(ripe_sample, target, costs, options)
            if glimpse.group in keys and options.group is None:
                options = replace(options, group=False, subject=glimpse.group)
            recipe, join_notes = _with_candidates(recipe, sample, keys, joins, glimpse, asked)
            sources = replace(joins.sources, past=pieces)
            recipe, choice_notes = choose_features(recipe, sources, glimpse, as_list(asked.keep))
            notes += [*join_notes, *choice_notes]

        result = staged(recipe, pieces, joins.sources, spool, checked=False)
        recipe = _with_usual_shares(recipe, result, table)
        notes += [*result.notes, *_what_it_needs(recipe, options)]
        described = ripe.among(result.pieces) if recipe.delay else result.pieces
        yield Planned(described, _with_derived(options, recipe), notes)


def _if_present(pieces: Pieces, target: str) -> str | None:
    """The target may yet be looked up in a joined table."""
    return pieces.first().find(target)


def _time(table: Table, target: str, options: FitOptions) -> str | None:
    if options.time is None:
        return find_time(table, [name for name in table.columns if name != target])
    if options.time is False or (str(options.time).lower() == "none" and not table.find("none")):
        return None
    return table.require([str(options.time)], "--time names")[0]


def _late_lookups(joins: Joins, target: str, options: FitOptions) -> tuple[list[str], list[str]]:
    """The looked-up columns that may have changed since their cases, and sentences on them."""
    named = [target, str(options.action), *options.drop]
    for names in (options.keep, options.protect, options.increasing, options.decreasing):
        named += as_list(names)
    late, notes = [], []
    for joined in joins.doubted:
        for name in (column.name for column in joined.looked_up):
            sign = late_columns.state_sign(joins.cases, name, None)
            if sign and not find_name(name, named):
                late.append(name)
                notes.append(joined_leaks.set_aside(name, joined.label, sign))
    return late, notes


def _with_time(
    table: Table, target: str, keys: list[str], joins: Joins, options: FitOptions
) -> tuple[HistoryRecipe, list[str]]:
    """A recipe without features, which has the time and the delay if anything needs them."""
    if target in keys:
        raise InputError(f"{target!r} is the target, so --history cannot name it too.")
    dated = [each.label for each in joins.tables if each.time]
    if not keys and not dated and options.known_after is None:
        return HistoryRecipe(None, None, None, Spelling(**table.found), joins.tables), []
    time = _time(table, target, options)
    if time is None:
        need = (
            "--history" if keys else f"Joining {dated[0]} at a time" if dated else "--known-after"
        )
        raise InputError(f"{need} needs to know when each case was. Name that column with --time.")
    if time in keys:
        raise InputError(
            f"--history and --time both name {time!r}. Give --history a key, like card."
        )
    scale = Timescale.learn(table, time)
    delay = None if options.known_after is None else Delay.of(options.known_after, scale, time)
    notes = []
    if options.time is None:
        notes.append(
            f"Took {time!r} for the time of each case. If that is wrong, name another column with "
            "--time."
        )
    return HistoryRecipe(time, scale, delay, Spelling(**table.found), joins.tables), notes


def _for_cases(
    options: FitOptions, table: Table, keys: list[str], joins: Joins, recipe: HistoryRecipe
) -> FitOptions:
    """The options as they bear on the cases' own table.

    A key is no input, as its levels' effects would be people's histories in the model file.
    """

    def own(names: Any) -> list[str]:
        return [name for name in as_list(names) if not joined_tables.only_joined(name, joins)]

    bound = [*as_list(options.increasing), *as_list(options.decreasing)]
    for name in bound:
        if joined_tables.only_joined(name, joins):
            raise InputError(
                f"{name!r} is aggregated over many rows of a --join, so --increasing and "
                "--decreasing cannot bind it. Total it for each case yourself, or leave them out."
            )
    asked = [*as_list(options.keep), *bound]
    drop = own(options.drop)
    for key in keys:
        is_thing = table.column(key).n_unique() <= _FEW_KEYS and not column_names.names_a_subject(
            key
        )
        if not is_thing and find_name(key, asked) is None:
            drop.append(key)
    time = options.time
    if recipe.time and recipe.scale:
        # One snapshot has a time to look back from, but none to test forward on.
        times = recipe.scale.read(table, recipe.time)
        time = recipe.time if len(np.unique(times[np.isfinite(times)])) > 1 else False
    return replace(
        options,
        drop=drop,
        keep=own(options.keep),
        protect=own(options.protect),
        kinds={name: options.kinds[name] for name in own(options.kinds)},
        time=time,
        stage=recipe,
    )


def _up_to(sample: TableSample, recipe: HistoryRecipe, until: float) -> TableSample:
    assert recipe.scale is not None
    rows = np.flatnonzero(~(recipe.scale.read(sample.table, str(recipe.time)) > until))
    table = sample.table.take(rows)
    return replace(
        sample, table=table, weight=sample.weight[rows], positions=sample.positions[rows]
    )


def _with_candidates(
    recipe: HistoryRecipe,
    sample: TableSample,
    keys: list[str],
    joins: Joins,
    glimpse: Glimpse,
    asked: FitOptions,
) -> tuple[HistoryRecipe, list[str]]:
    """The recipe with every feature to try, and sentences on the joined columns that have none."""
    table, delay = sample.table, recipe.delay
    own = [name for name in glimpse.inputs if name not in (*recipe.derived, recipe.time, *keys)]
    quantities = planning.quantities_of(table, own, glimpse.kinds)
    outcomes = glimpse.outcome_quantities(table) if delay else []
    categories = [name for name in own if glimpse.kinds[name] == "category"]

    aggregations: list[Aggregation] = []
    for place, name in enumerate(keys):
        key = Key.learn(table, [name])
        _require_repeats(table, key, sample.is_whole)
        log = Log(table, sample.rows, key, [name], recipe.time, recipe.scale, quantities + outcomes)
        pairs = [*keys[place + 1 :], *categories]
        aggregations += planning.aggregations_for(
            log, glimpse.times(recipe, recipe.scale), delay, pairs
        )

    tables, notes = list(joins.tables), []
    for place, joined in enumerate(joins.tables):
        if joined.looked_up:
            continue
        log, left_out = _joined_log(recipe, place, joins, glimpse, asked)
        aggregations += planning.aggregations_for(log, glimpse.times(recipe, log.scale), delay)
        tables[place] = replace(joined, spelling=Spelling(**log.table.found))
        notes += left_out
    spelling = Spelling(**table.found)
    return replace(recipe, spelling=spelling, joins=tables, aggregations=aggregations), notes


def _joined_log(
    recipe: HistoryRecipe, place: int, joins: Joins, glimpse: Glimpse, asked: FitOptions
) -> tuple[Log, list[str]]:
    """A joined table with what may be totalled in it, and sentences on what may not."""
    joined, sample = joins.tables[place], joins.samples[place]
    table = sample.table
    hidden, kept = [*asked.drop, *as_list(asked.protect)], as_list(asked.keep)
    of_outcome = glimpse.dataset.outcome.own_columns
    skipped = {*joined.columns, joined.time, *map(table.find, [*of_outcome, *hidden])}
    names = [name for name in table.columns if name not in skipped]
    kinds = {table.find(name) or name: kind for name, kind in asked.kinds.items()}
    quantities = planning.quantities_of(table, names, kinds)
    scale = _shared_scale(recipe, table, joined.time)
    log = Log(
        table,
        sample.rows,
        joined.key,
        joined.columns,
        joined.time,
        scale,
        quantities,
        joined.label,
        place,
    )

    signs = {} if place in joins.vouched_for else late_columns.late_in(log, kept)
    if scale:
        rest = replace(log, quantities=[each for each in quantities if each.column not in signs])
        signs |= joined_leaks.unfinished_columns(rest, joins.cases, str(recipe.time), hidden, kept)
    notes = [joined_leaks.set_aside(name, joined.label, signs[name]) for name in signs]
    log = replace(log, quantities=[each for each in quantities if each.column not in signs])

    target = table.find(glimpse.outcome_name)
    if target and scale and recipe.delay:  # earlier cases' outcomes, which take as long to be known
        outcomes = [replace(each, column=target) for each in glimpse.outcome_quantities(table)]
        log = replace(log, quantities=[*log.quantities, *outcomes])
    elif target and target not in joined.columns:
        notes.append(
            f"{target!r} of {joined.label} has the target's name, so it is not used. If it holds "
            "earlier outcomes, give the table's time and --known-after. If not, rename it."
        )
    return log, notes


def _require_repeats(table: Table, key: Key, is_whole: bool) -> None:
    codes, known = key.read(table, key.columns)
    if is_whole and len(np.unique(codes[known])) == known.sum():
        raise InputError(
            f"No value of {key.label!r} occurs twice in {table.name}, so no case has a history. "
            "Give --history a column that repeats, such as the card or the customer."
        )


def _shared_scale(recipe: HistoryRecipe, table: Table, time: str | None) -> Timescale | None:
    """How a joined table's times are compared with the cases'."""
    if time is None or recipe.scale is None:
        return None
    scale = Timescale.learn(table, time)
    if scale.dated != recipe.scale.dated:
        dates, numbers = (time, recipe.time) if scale.dated else (recipe.time, time)
        raise InputError(
            f"{dates!r} holds dates and {numbers!r} plain numbers, so the rows of {table.name} "
            "cannot be placed before or after a case. Write both alike."
        )
    return Timescale(scale.dated, scale.by_day or recipe.scale.by_day)


def _with_usual_shares(recipe: HistoryRecipe, result: Staged, sample: Table) -> HistoryRecipe:
    """The recipe with what its tables were like, by which later ones are judged."""
    for place, share in result.matched.items():
        if not share:
            joined = recipe.joins[place]
            raise InputError(
                f"No case's {joined.key.label} is in {joined.label}, column "
                f"{listing(joined.columns)}. Check that both tables write it alike."
            )
    aggregations = []
    for each in recipe.aggregations:
        if each.join is None:
            matched = planning.returning_share(each, sample, str(recipe.time), recipe.delay)
        else:
            matched = result.matched[each.join]
        contents = result.contents[each]
        filled, repeated = contents.filled_shares, contents.repeated_share
        aggregations.append(replace(each, matched=matched, filled=filled, repeated=repeated))
    return replace(recipe, aggregations=aggregations)


def _what_it_needs(recipe: HistoryRecipe, options: FitOptions) -> list[str]:
    notes = []
    if recipe.histories and recipe.scale:
        reach = max(each.reach(recipe.delay) for each in recipe.histories)
        notes.append(
            f"To decide, give the rows of the last {recipe.scale.words(reach)} with --past."
        )
        if recipe.delay is None and options.duration is None:
            notes.append(
                "Earlier outcomes are not used. To use them, say with --known-after how long one "
                "takes to be known."
            )
    if recipe.joins:
        notes.append("To decide, give each --join again.")
    return notes


def _with_derived(options: FitOptions, recipe: HistoryRecipe) -> FitOptions:
    """The aggregates are numbers, and have been screened already or cannot leak."""
    names = [feature.name for feature in recipe.features]
    kinds = {**options.kinds, **dict.fromkeys(names, "number")}
    return replace(options, keep=[*as_list(options.keep), *names], kinds=kinds, stage=recipe)
