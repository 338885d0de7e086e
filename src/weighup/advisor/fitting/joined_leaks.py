"""Signs that a joined table's rows, or some of their cells, were written after the case.

A row's time says when it began. A cell may have been filled in later, as an earlier loan's status
is. That shows in three ways: another date in the row follows a case that the row counts for, the
newest rows still wait for the cell, or an aggregate of the column gives the outcome away.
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
from weighup.history.recipe import Aggregation, Feature, HistoryRecipe, JoinedTable
from weighup.history.times import DAY, extent
from weighup.numerics.threads import in_parallel
from weighup.wording import counted, percent

_MOST_SCREENED = 20_000  # cases
_MOST_LATER = 0.01  # the share of the cases that a joined row's date may follow, by some slip
_NEWEST_SHARE, _FEWEST_NEWEST = 0.02, 30  # of a table's rows
#: How much larger the share of waiting cells must be in the newest rows than in the older half.
_CLEAR_RISE = 0.4
_WAITING = ("pending", "open", "current", "active", "ongoing", "outstanding", "in progress")
#: Words for a date that is known before it comes.
_AHEAD = {"due", "expiry", "expires", "expiration", "maturity", "renewal", "until", "next"}
_AHEAD |= {"scheduled", "planned", "expected", "estimated", "promised"}


def refuse_later_lookup(cases: Table, time: str, joined: JoinedTable) -> None:
    """A looked-up row that is dated after its case was not there when that was decided."""
    case_days = cases.clock(time).values // DAY
    for column in joined.looked_up:
        if column.read_as != "date" or _lies_ahead(column.column):
            continue
        later = int((cases.clock(column.name).values // DAY > case_days).sum())
        if later > min(_MOST_LATER * len(cases), cases.column(column.name).count() / 5):
            raise InputError(
                f"In {joined.label}, {column.column!r} is later than the case for "
                f"{counted(later, 'case')}, so its row was written after the case was decided. "
                f'Join it as "{joined.written} at {column.column}", so that only earlier rows '
                'count. If every row was known before its case, write "at none".'
            )


def refuse_unfinished_rows(log: Log, cases: Table, time: str, settled: list[str]) -> None:
    """Refuse a dated table whose rows count for cases that came before the rows' other dates.

    Nothing says which cells were filled in on such a date. The user has dropped, or vouches for,
    the `settled` columns.
    """
    table, scale = log.table, log.scale
    assert scale is not None
    totalled = dict.fromkeys(each.column for each in log.quantities)
    doubtful = [name for name in totalled if not find_name(name, settled)]
    if not scale.dated or not doubtful:
        return
    for name in table.columns:
        is_exempt = name == log.time or _lies_ahead(name) or find_name(name, settled)
        if is_exempt or table.kind(name) != "date":
            continue
        finished = scale.of_dates(table, name).values
        # A sample has only some of a case's rows.
        share = _share_overtaken(log, finished, cases, time) * log.rows / len(table)
        if share > _MOST_LATER:
            raise InputError(
                f"In {log.label}, {percent(min(share, 1))} of the cases have an earlier row whose "
                f"{name!r} is later than the case. Whatever was filled in then would give the "
                f'future away. Join the table "at {name}", so that only finished rows count. Or '
                f"--drop {name!r} together with those of {listing(doubtful)} that were not known "
                f"at {log.time!r}."
            )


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


def waiting_columns(log: Log, kept: list[str]) -> dict[str, str]:
    """In words, why each column that a dated table's newest rows still lack looks filled in later.

    The user vouches for `kept`.
    """
    assert log.scale is not None
    times = log.scale.read(log.table, str(log.time))
    dated = np.sort(times[np.isfinite(times)])
    if len(dated) < 4 * _FEWEST_NEWEST:
        return {}
    end = extent(dated)[1]
    dated = dated[dated <= end]
    count = max(int(_NEWEST_SHARE * len(dated)), _FEWEST_NEWEST)
    is_newest = (times >= dated[-count]) & (times <= end)
    is_older = times <= dated[len(dated) // 2]

    signs = {}
    for quantity in log.quantities:
        if find_name(quantity.column, kept):
            continue
        words = log.table.text(quantity.column).str.strip_chars().str.to_lowercase()
        waits = words.is_in(_WAITING).fill_null(False).to_numpy()
        waits = waits | np.isnan(quantity.read(log.table, quantity.column))
        newest, older = waits[is_newest].mean(), waits[is_older].mean()
        if newest - older >= _CLEAR_RISE:
            signs[quantity.column] = (
                f"it is blank or still open in {percent(newest)} of the newest rows, against "
                f"{percent(older)} of the older ones"
            )
    return signs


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
        f"Set aside {column!r} of {table}: {sign}, so it looks filled in afterwards. If it is "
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
