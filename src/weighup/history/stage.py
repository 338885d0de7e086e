"""The stage itself: from the cases' pieces to the same pieces with the derived columns beside."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from weighup.data.derived_columns import with_derived_columns
from weighup.data.names import name_key
from weighup.data.pieces import Pieces, open_pieces
from weighup.data.table import Spelling, Table
from weighup.errors import InputError, listing
from weighup.history import coverage
from weighup.history.contents import Contents
from weighup.history.join import Join, OtherTables
from weighup.history.lookup import Lookup
from weighup.history.partitions import Described, describe_all, partition_count
from weighup.history.recipe import Aggregation, HistoryRecipe, JoinedTable
from weighup.history.records import Reader, Records
from weighup.history.spool import Spool
from weighup.numerics.threads import in_parallel
from weighup.wording import counted


@dataclass(frozen=True, eq=False)
class OpenJoin:
    """A joined table's pieces, with its names for the key and the time as they are now."""

    pieces: Pieces
    keys: list[str]
    time: str | None


@dataclass(frozen=True, eq=False)
class Sources:
    """The tables that describe the cases. `lookups` are by their position among the joins."""

    past: Pieces | None
    joins: list[OpenJoin]
    lookups: dict[int, Lookup] = field(default_factory=dict)

    def looked_up(self, pieces: Pieces) -> Pieces:
        """The pieces with the looked-up columns. One table's may be the key of the next."""
        for lookup in self.lookups.values():
            pieces = pieces.through(partial(_constant, lookup.beside))
        return pieces

    def records(
        self, recipe: HistoryRecipe, partitions: int, spool: Spool
    ) -> dict[Aggregation, Records]:
        """For each aggregation, the rows of its table. A history has none without a past."""
        found: dict[Aggregation, Records] = {}
        if self.past is not None and recipe.histories:
            reader = Reader(recipe.histories, "past", recipe.time, recipe.spelling, partitions)
            keys = {name for each in recipe.histories for name in each.key.columns}
            past = self.past if keys.isdisjoint(recipe.derived) else self.looked_up(self.past)
            found |= dict.fromkeys(recipe.histories, Records.of(past, reader, spool))
        for place, (table, join) in enumerate(zip(recipe.joins, self.joins, strict=True)):
            if own := [each for each in recipe.aggregations if each.join == place]:
                reader = Reader(own, "joined", join.time, table.spelling, partitions, join.keys)
                found |= dict.fromkeys(own, Records.of(join.pieces, reader, spool))
        return found

    def partitions_with(self, *cases: Pieces) -> int:
        tables = [*cases, *filter(None, [self.past]), *(join.pieces for join in self.joins)]
        return partition_count(sum(len(table.parts) for table in tables))


@dataclass(frozen=True, eq=False)
class Staged:
    """The `pieces` with their derived columns, and what was noticed on the way."""

    pieces: Pieces
    #: Sentences that count the cases which a joined table does not have.
    notes: list[str]
    #: By each join's position, the share of the cases whose key its table has.
    matched: dict[int, float]
    #: What the rows of each aggregation's table hold.
    contents: dict[Aggregation, Contents]


def open_table(
    stack: ExitStack, table: Any, label: str, needs: list[str], client: Any, reading: dict[str, Any]
) -> Pieces:
    """A table beside the cases. Of `read_table`'s options, the sheet is the cases' alone.

    A data frame has no name, so messages call it by the `label`, to tell it from the cases.
    """
    spelling = {name: reading.get(name) for name in ("decimal", "dates")}
    pieces = stack.enter_context(open_pieces(table, needs, client, **spelling))
    if pieces.name != Table.name:
        return pieces
    return replace(pieces, name=label).through(partial(_constant, partial(replace, name=label)))


@contextmanager
def open_sources(
    recipe: HistoryRecipe, others: OtherTables, client: Any, reading: dict[str, Any]
) -> Iterator[Sources]:
    """The tables that a fitted recipe needs, from those that the user gives now."""
    given = others.joins
    if len(given) != len(recipe.joins):
        raise InputError(_wrong_joins(recipe, len(given)))
    if recipe.histories and others.past is None:
        assert recipe.scale is not None
        keys = listing(dict.fromkeys(each.key.columns[0] for each in recipe.histories))
        reach = max(each.reach(recipe.delay) for each in recipe.histories)
        raise InputError(
            f"This model describes each case by the earlier rows of its {keys}, and its file holds "
            f"none. Give those of the {recipe.scale.words(reach)} before the cases with --past "
            "TABLE. If they are in the cases' own table, name that again."
        )
    with ExitStack() as stack:
        past = None
        if recipe.histories:
            past = open_table(stack, others.past, "the past", recipe.case_columns, client, reading)
        sources = Sources(past, [])
        for place, (table, join) in enumerate(zip(recipe.joins, given, strict=True)):
            keys_now, time = _names_now(table, join, place)
            pieces = open_table(stack, join.table, table.label, keys_now, client, reading)
            sources.joins.append(OpenJoin(pieces, keys_now, time))
            if table.looked_up:
                sources.lookups[place] = _lookup(pieces.whole(), table, keys_now, recipe.spelling)
        yield sources


def staged(
    recipe: HistoryRecipe,
    cases: Pieces,
    sources: Sources,
    spool: Spool,
    *,
    checked: bool,
    cases_count: bool = True,
) -> Staged:
    """Describe the `cases`. The result's pieces can be read for as long as the `spool` is open.

    If `checked`, the other tables must cover the time that the cases look back on, and have their
    keys. `cases_count` says whether the cases are rows of the log too.
    """
    cases = sources.looked_up(cases)
    partitions = sources.partitions_with(cases)
    is_own_log = sources.past is None and bool(recipe.histories)
    reader = Reader(
        recipe.aggregations, "cases", recipe.time, recipe.spelling, partitions, surveys=is_own_log
    )
    own = Records.of(cases, reader, spool, list(sources.lookups.values()))
    others = sources.records(recipe, partitions, spool)
    found = dict(zip(sources.lookups, own.found, strict=True))

    described, contents = {}, {}
    for aggregation in recipe.aggregations:
        other = others.get(aggregation)
        timeline = own.timelines[aggregation]
        rows = other.timelines[aggregation] if other else timeline
        coverage.require_one_clock(aggregation, [rows, timeline])
        if rows.contents:
            contents[aggregation] = rows.contents
        if checked:
            coverage.require_covered(aggregation, recipe.delay, rows, timeline)
            coverage.require_usual_contents(aggregation, rows)
        described[aggregation] = result = describe_all(
            aggregation,
            recipe.delay,
            other.pieces.pop(aggregation) if other else [],
            own.pieces.pop(aggregation),
            cases_count and aggregation.join is None,
            spool,
            cases.client,
        )
        if checked:
            key = aggregation.key.label
            coverage.require_matches(rows.name, key, result.matched, own.rows, aggregation.matched)
        if aggregation.join is not None:
            found[aggregation.join] = result.matched

    notes = []
    for place, count in sorted(found.items()):
        if count < own.rows:
            notes.append(
                f"{own.rows - count:,} of {counted(own.rows, 'case')} have no "
                f"{recipe.joins[place].key.label} that is in {sources.joins[place].pieces.name}."
            )
        if place in sources.lookups and (disputed := sources.lookups[place].disputed):
            notes.append(
                f"In {sources.joins[place].pieces.name}, the rows of {counted(disputed, 'key')} "
                "disagree, and those cells count as blank."
            )
    shares = {place: count / max(own.rows, 1) for place, count in found.items()}
    if described:
        names = [feature.name for feature in recipe.features]
        cases = cases.through(partial(_step_for, names, list(described.values())))
    return Staged(cases, notes, shares, contents)


def _constant(step: Callable[[Table], Table], number: int) -> Callable[[Table], Table]:
    return step


def _step_for(names: list[str], described: list[Described], number: int) -> partial[Table]:
    blocks = in_parallel(lambda each: each.of_piece(number), described)
    columns = [column for block in blocks for column in block]
    return partial(with_derived_columns, dict(zip(names, columns, strict=True)))


def _wrong_joins(recipe: HistoryRecipe, given: int) -> str:
    wanted = " ".join(f'--join "{table.written}"' for table in recipe.joins)
    return (
        f"This model was fitted with {listing(table.label for table in recipe.joins)}, whose rows "
        f"its file does not hold, and {counted(given, 'table')} came now. Give {wanted}."
    )


def _names_now(table: JoinedTable, join: Join, place: int) -> tuple[list[str], str | None]:
    """The joined table's key columns and its time column, which may have been renamed."""
    if not join.pairs:
        return table.columns, (join.time or table.time) if table.time else None
    same_key = [*map(name_key, join.pairs)] == [*map(name_key, table.key.columns)]
    if not same_key or (join.time and not table.time):
        raise InputError(
            f'--join number {place + 1} is not as at the fit, which had "{table.written}" for '
            f"{table.label}. Give the joins as the fit had them, in its order."
        )
    return list(join.pairs.values()), join.time or table.time


def _lookup(table: Table, joined: JoinedTable, keys: list[str], spelling: Spelling) -> Lookup:
    lookup = Lookup.of(table, joined, table.require(keys, "--join matches on"), spelling)
    if not lookup.has_one_row_per_key:
        raise InputError(
            f"{table.name} has rows that differ for {lookup.disputed:,} values of "
            f"{joined.key.label}, where the fit's table had one row for each. Keep one for each."
        )
    return lookup
