"""Signs that a joined table's rows, or some of their cells, were written after the case.

A row's time says when it began. A cell may have been filled in later, as an earlier loan's status
is. That shows if another date in the row follows a case that the row counts for, or if an aggregate
of the column gives the outcome away. `late_columns` has the signs that a column shows by itself.
"""

import numpy as np
import polars as pl

from weighup.data.names import find_name
from weighup.data.source import uniforms
from weighup.data.table import Table
from weighup.dataset.dataset import Dataset
from weighup.errors import InputError, listing
from weighup.features import column_names
from weighup.history.planning import Log
from weighup.history.recipe import Aggregation, Feature, HistoryRecipe, JoinedTable, LookedUp
from weighup.history.times import DAY, are_midnights
from weighup.numerics.threads import in_parallel
from weighup.wording import counted, percent

_MOST_SCREENED = 20_000  # cases
_MOST_LATER = 0.01  # the share of the cases that a joined row's date may follow, by some slip
#: Words for a date that is known before it comes.
_AHEAD = {"due", "expiry", "expires", "expiration", "maturity", "renewal", "until", "next"}
_AHEAD |= {"scheduled", "planned", "expected", "estimated", "promised"}


def refuse_later_lookup(cases: Table, time: str | None, joined: JoinedTable) -> None:
    """A looked-up row that is dated after its case was not there when that was decided."""
    for column in joined.looked_up:
        if _lies_ahead(column.column):
            continue
        is_later = _follows_case(cases, time, column)
        if is_later is None:
            if column.read_as == "date" and not column_names.names_a_beginning(column.column):
                raise InputError(
                    f"{joined.label} has dates in {column.column!r}, and the cases have none to "
                    "compare them with, so its rows may have been written after the cases. Name "
                    "the cases' date with --time. If every row was known before its case, write "
                    '"at none".'
                )
            continue
        later = int(is_later.sum())
        if later > min(_MOST_LATER * len(cases), cases.column(column.name).count() / 5):
            raise InputError(
                f"In {joined.label}, {column.column!r} is later than the case for "
                f"{counted(later, 'case')}, so its row was written after the case was decided. "
                f'Join it as "{joined.written} at {column.column}", so that only earlier rows '
                'count. If every row was known before its case, write "at none".'
            )


def _follows_case(cases: Table, time: str | None, column: LookedUp) -> np.ndarray | None:
    """Marks the cases whose looked-up time is later than their own, if the two can be compared."""
    if time is None or column.read_as != cases.kind(time):
        return None
    if column.read_as == "date":
        own, theirs = cases.clock(time).values, cases.clock(column.name).values
        return theirs // DAY > own // DAY if are_midnights(own) else theirs > own
    periods = [column_names.period_among(name) for name in (time, column.column)]
    if periods[0] is None or periods[0] != periods[1]:
        return None
    return cases.numbers(column.name).values > cases.numbers(time).values


def unfinished_columns(
    log: Log, cases: Table, time: str, dropped: list[str], kept: list[str]
) -> dict[str, str]:
    """The doubtful columns of a table whose rows count for cases before the rows' other dates.

    Nothing says which cells were filled in on such a date. So the table is refused unless the user
    has dropped the date, and then only the columns that they vouch for, the `kept`, can be used.
    """
    table, scale = log.table, log.scale
    assert scale is not None
    totalled = dict.fromkeys(each.column for each in log.quantities)
    doubtful = [name for name in totalled if not find_name(name, kept)]
    if not scale.dated or not doubtful:
        return {}
    signs = {}
    for name in table.columns:
        is_exempt = name == log.time or _lies_ahead(name) or find_name(name, kept)
        if is_exempt or table.kind(name) != "date":
            continue
        finished = scale.of_dates(table, name).values
        # A sample has only some of a case's rows.
        share = _share_overtaken(log, finished, cases, time) * log.rows / len(table)
        if share <= _MOST_LATER:
            continue
        if not find_name(name, dropped):
            raise InputError(
                f"In {log.label}, {percent(min(share, 1))} of the cases have an earlier row whose "
                f"{name!r} is later than the case. Whatever was filled in then would give the "
                f'future away. Join the table "at {name}", so that only finished rows count. Or '
                f"--drop {name!r}, and name with --keep those of {listing(doubtful)} that were "
                f"known at {log.time!r}."
            )
        signs = dict.fromkeys(doubtful, f"its rows were still being written at {name!r}")
    return signs


def _share_overtaken(log: Log, finished: np.ndarray, cases: Table, time: str) -> float:
    """The share of the cases that have an earlier row which was `finished` after them."""

    def events(table: Table, keys: list[str], time: str, ends: np.ndarray) -> pl.DataFrame:
        assert log.scale is not None
        codes, known = log.key.read(table, keys)
        times = log.scale.read(table, time)
        frame = pl.DataFrame({"key": codes, "time": times, "end": ends})
        return frame.filter(known & np.isfinite(times)).with_columns(is_row=table is log.table)

    own = events(cases, log.key.columns, time, np.full(len(cases), np.nan))
    rows = events(log.table, log.keys, str(log.time), finished)
    # A case stands before the rows of its own moment, which do not count for it.
    both = pl.concat([own, rows]).sort("time", "is_row")
    latest_end = pl.col("end").fill_nan(-np.inf).cum_max().over("key")
    return len(both.filter(latest_end > pl.col("time"), ~pl.col("is_row"))) / len(cases)


def leaking_features(
    recipe: HistoryRecipe, cells: pl.DataFrame, dataset: Dataset, kept: list[str]
) -> tuple[set[str], list[str]]:
    """The joined tables' features that give the outcome away, and sentences on them.

    `cells` has every feature of the `dataset`'s cases. If one aggregate of a column shows a sign,
    the others go with it.
    """
    chances = np.maximum(
        _MOST_SCREENED / len(dataset), 200 / dataset.outcome.stratum_sizes(dataset.y)
    )
    rows = np.flatnonzero(uniforms(0, 0, len(dataset)) < chances)

    def sign_of(feature: Feature) -> str | None:
        values = cells.get_column(feature.name).to_numpy()[rows].astype(float)
        values[np.isinf(values)] = np.nan
        if np.isnan(values).all():
            return None
        # Each is judged beside a constant, since its own relatives would make it look honest.
        judged = {"aggregate": values, "constant": np.zeros(len(rows))}
        return dataset.outcome.leak_signs(judged, set(), dataset.y[rows]).get("aggregate")

    def first_sign(features: list[Feature]) -> str | None:
        return next(filter(None, in_parallel(sign_of, features)), None)

    names, notes = set(), []
    for each in recipe.aggregations:
        if each.join is None:
            continue
        joined = recipe.joins[each.join]
        sign = first_sign([feature for feature in each.features if feature.quantity is None])
        if sign and each.scale:
            continue  # the rows came in time, and every column's aggregates show what they show
        if sign and not find_name(joined.key.label, kept):
            raise InputError(
                f"The rows of {joined.label} look added after the outcome: as to a case's number "
                f'of them, {sign}. Give their time with "{joined.written} at TIME", or leave the '
                f"table out. If they are truly known by then, say --keep {joined.key.label!r}."
            )
        for column, features in _by_column(each).items():
            if not find_name(column, kept) and (sign := first_sign(features)):
                names |= {feature.name for feature in features}
                notes.append(set_aside(column, joined.label, sign))
    return names, notes


def set_aside(column: str, table: str, sign: str) -> str:
    """The sentence on a column of a joined `table` that shows this `sign`."""
    return (
        f"Set aside {column!r} of {table}: {sign}, so it may be filled in afterwards. If it is "
        "truly known when you decide, bring it back with --keep."
    )


def _by_column(aggregation: Aggregation) -> dict[str, list[Feature]]:
    """The features of each column but the outcome's, which has its own delay."""
    features: dict[str, list[Feature]] = {}
    for feature in aggregation.features:
        if feature.quantity is not None and not aggregation.is_delayed(feature):
            column = aggregation.quantities[feature.quantity].column
            features.setdefault(column, []).append(feature)
    return features


def _lies_ahead(name: str) -> bool:
    return not column_names.words_of(name).isdisjoint(_AHEAD)
