"""From samples of the tables to a recipe with every candidate feature in it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features import column_names
from weighup.features.missing_codes import missing_codes
from weighup.history.candidates import Candidates
from weighup.history.keys import Key
from weighup.history.quantities import Quantity
from weighup.history.recipe import Aggregation, Feature
from weighup.history.times import Delay, Timescale, extent
from weighup.history.windows import Sampled, whole_window, windows_for

_MOST_NUMBERS, _MOST_LEVELS, _MOST_PAIRS = 12, 12, 4
_FEW_LEVELS = 12  # in a column whose levels are counted
_FEWEST_ROWS = 20  # of a level, for its name to be stored
#: A joined table is looked back on for this many times its span at the fit. Every case of the fit
#: may have rows in it, and a later case whose rows had all aged out would be unlike any of them.
_JOINED_SPANS = 2


@dataclass(frozen=True, eq=False)
class Log:
    """A sample of a table that has `rows` rows, by whose `key` the cases are to be described.

    `keys` and `time` are its own names. `label` and `join` are None for the cases' own table.
    """

    table: Table
    rows: int
    key: Key
    keys: list[str]
    time: str | None
    scale: Timescale | None
    quantities: list[Quantity]
    label: str | None = None
    join: int | None = None


def aggregations_for(
    log: Log, case_times: np.ndarray | None, delay: Delay | None, pairs: Collection[str] = ()
) -> list[Aggregation]:
    """The log's own, and one for each of the columns in `pairs` together with the key."""
    codes, known = log.key.read(log.table, log.keys)
    if log.scale is None or case_times is None:
        maker, pace = Candidates(log.key.label, log.label), None
    else:
        times = log.scale.read(log.table, str(log.time))
        dated = np.isfinite(times)
        if not (dated & known).any():
            raise InputError(
                f"No row of {log.table.name} has both {log.key.label} and {log.time}. Fill them in."
            )
        pace = Sampled(times[dated], codes[dated], log.rows).pace(times[_marked(log) & dated])
        rows = Sampled(times[dated & known], codes[dated & known], log.rows)
        maker = _dated_candidates(log, rows, pace.start, case_times, delay)

    features = maker.of_rows()
    for place, quantity in enumerate(log.quantities):
        values = quantity.read(log.table, quantity.column)
        features += maker.of_quantity(quantity, place, is_positive=not (values < 0).any())
    own = Aggregation(log.key, log.join, log.scale, pace, log.quantities, _distinct(features))
    result = [own]
    for name in list(pairs)[:_MOST_PAIRS]:
        pair = replace(log.key, columns=[*log.key.columns, name])
        result.append(
            replace(own, key=pair, quantities=[], features=_distinct(maker.of_pairs(name)))
        )
    return result


def _dated_candidates(
    log: Log, rows: Sampled, start: float, case_times: np.ndarray, delay: Delay | None
) -> Candidates:
    """A count needs its whole window in two thirds of the cases, and a mean in one third."""
    assert log.scale is not None
    last = extent(case_times)[1]
    if last <= start:
        raise InputError(
            f"{log.table.name} begins at {log.scale.show(start)}, and the last case is of "
            f"{log.scale.show(last)}, so no case has an earlier row. Check the times."
        )
    counted, averaged = np.quantile(case_times, [1 / 3, 2 / 3]) - start
    finite = windows_for(log.scale, rows, min(averaged, 0.8 * (last - start)))
    span = (last - start) * (1 if log.join is None else _JOINED_SPANS)
    whole = whole_window(log.scale, span)
    wait = delay.longest if delay else 0.0
    of_outcomes = whole_window(log.scale, span - wait) if wait < span else whole
    return Candidates(
        log.key.label, log.label, log.scale, (*finite, whole), of_outcomes, wait, start, counted
    )


def _distinct(features: list[Feature]) -> list[Feature]:
    return list({feature.name: feature for feature in features}.values())


def _marked(log: Log) -> np.ndarray:
    """The rows with an outcome that adds to some total."""
    marked = np.zeros(len(log.table), bool)
    for quantity in log.quantities:
        if quantity.is_outcome:
            values = quantity.read(log.table, quantity.column)
            marked |= values > 0 if quantity.levels else ~np.isnan(values)
    return marked


def returning_share(
    aggregation: Aggregation, table: Table, time: str, delay: Delay | None
) -> float:
    """How many of a later batch's cases may be expected in the past, judged by a sample."""
    assert aggregation.scale is not None
    codes, known = aggregation.key.read(table, aggregation.key.columns)
    times = aggregation.scale.read(table, time)
    known = known & np.isfinite(times)
    if not known.any():
        return 0.0
    rows = Sampled(times[known], codes[known], len(table))
    return rows.returning_share(aggregation.reach(delay)) * float(known.mean())


def quantities_of(table: Table, names: Collection[str], kinds: dict[str, Any]) -> list[Quantity]:
    """What can be totalled in these columns, the first ones first. `kinds` are the user's."""
    numbers: list[Quantity] = []
    levels: list[Quantity] = []
    for name in names:
        try:
            kind = kinds.get(name) or table.kind(name)
            is_code = column_names.is_id_name(name) or column_names.names_a_code(name)
            if kind == "number" and (name in kinds or not is_code):
                unit = table.unit(name)
                codes = missing_codes(table.numbers(name, unit).values, name)
                numbers.append(Quantity(name, unit=unit, missing_codes=codes))
            elif kind in ("text", "category"):
                levels += _levels_of(table, name)
        except InputError:  # an unusable column only has no aggregates
            continue
    return numbers[:_MOST_NUMBERS] + levels[:_MOST_LEVELS]


def _levels_of(table: Table, name: str) -> list[Quantity]:
    """The common levels of a column that has few, but for the commonest: the rest imply it."""
    if table.column(name).n_unique() > 20 * _FEW_LEVELS:
        return []
    positions, labels = table.labels(name)
    counts = np.bincount(positions + 1, minlength=len(labels) + 1)[1:]
    common = [k for k in np.argsort(-counts, kind="stable") if counts[k] >= _FEWEST_ROWS]
    if len(labels) < 2 or counts[common[:_FEW_LEVELS]].sum() < counts.sum() / 2:
        return []
    levels = [labels[place] for place in common[:_FEW_LEVELS]]
    return [Quantity(name, levels=levels, level=place) for place in range(1, len(levels))][:4]
