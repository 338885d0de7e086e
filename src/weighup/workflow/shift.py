"""Noticing that new cases are unlike the old: a whole batch, or single rows."""

from typing import Any

import numpy as np
import polars as pl

from weighup.data.table import Reading, Table
from weighup.features.columns import SHARES, Column

UNSEEN, NEWLY_MISSING = "was not seen in training", "is missing, as it never was in training"

_Q10, _Q25, _MEDIAN, _Q75, _Q90 = np.searchsorted(SHARES, [0.1, 0.25, 0.5, 0.75, 0.9])
_CHANCE = 1e-6  # of an ordinary batch looking as odd


def batch_problem(
    column: Column, reading: Reading, table: Table, name: str, moves_on: bool
) -> str | None:
    """What is wrong with a column as a whole, in words. Time `moves_on`, so it may leave its
    range."""
    rows, odd = len(table), reading.unreadable
    example = repr(table.text(name)[int(odd[0])]) if len(odd) else ""
    if column.content:
        if 2 * len(odd) > rows > 10:
            return f"{len(odd):,} of {rows:,} are unusable: {example} {problems_of(reading)[0]}"
    elif column.levels:
        # Levels that were seen once tell how often a new one turns up (Good and Turing).
        novelty = (
            (
                np.count_nonzero(column.profile <= column.profile.min())
                * column.profile.min()
                / column.profile.sum()
            )
            if len(column.levels) > 10
            else 0
        )
        if not moves_on and _most(len(odd), rows, max(2 * novelty, 0.2)):
            return f"{len(odd):,} of {rows:,} values were never seen in training, such as {example}"
    elif 2 * len(odd) > rows > 1:
        return f"{len(odd):,} of {rows:,} values are not {column.kind}s, such as {example}"
    blank = reading.values == 0 if column.levels[:1] == [""] else np.isnan(reading.values)
    blanks = np.count_nonzero(blank) - (0 if column.levels[:1] == [""] else len(odd))
    if _most(blanks, rows, max(2 * column.missing_share, 0.2)):
        return (
            f"{blanks:,} of {rows:,} cells are empty, against {column.missing_share:.0%} in "
            "training"
        )
    values = reading.values[np.isfinite(reading.values)]
    if column.kind != "number" or moves_on or len(values) < 3:
        return None
    if (
        column.profile[0] >= 1800
        and values.min() >= 1800
        and max(column.profile[-1], values.max()) <= 2200
    ):
        return None  # calendar years move on too
    if _rescaled(column, np.abs(values[values != 0])):
        assert column.sizes is not None
        new, old = np.median(np.abs(values[values != 0])), column.sizes[_MEDIAN]
        factor = (
            f"{new / old:.3g} times as large" if new > old else f"{old / new:.3g} times smaller"
        )
        return (
            f"a typical value is {column.show(new)}, against {column.show(old)} in training: "
            f"{factor}"
        )
    far = np.count_nonzero(far_outside(column, values))
    if far >= max(3, 0.3 * np.count_nonzero(values)) or _moved(column, values):
        low, high = (column.show(end) for end in column.profile[[1, -2]])
        return (
            f"a typical value is {column.show(np.median(values))}, but training had nearly all "
            f"from {low} to {high}"
        )
    return None


def _most(count: int | np.intp, rows: int, usual: float) -> bool:
    """Whether these are most of the rows, and too many for luck (Chernoff's bound)."""
    share = count / max(rows, 1)
    if share < 0.5 or share <= usual:
        return False
    rest = (1 - share) * np.log((1 - share) / (1 - usual)) if share < 1 else 0.0
    return bool(rows * (share * np.log(share / usual) + rest) > -np.log(_CHANCE))


def _beyond(values: np.ndarray, quantiles: np.ndarray, outermost: int) -> bool:
    """Whether most values lie past one of the quantiles, up to the one at `outermost` from the
    end."""
    return any(
        _most(np.count_nonzero(side), len(values), max(SHARES[k], 0.005))
        for k in range(outermost + 1)
        for side in (values < quantiles[k], values > quantiles[-1 - k])
    )


def _rescaled(column: Column, sizes: np.ndarray) -> bool:
    """New units move every value by one factor. A mere selection of cases is also narrower."""
    if column.sizes is None or len(sizes) < 3:
        return False
    (low, middle, high), old = np.log(np.quantile(sizes, [0.25, 0.5, 0.75])), np.log(column.sizes)
    factor = np.exp(abs(middle - old[_MEDIAN]))
    as_wide = high - low >= 0.6 * (old[_Q75] - old[_Q25]) and high > low
    return bool(
        as_wide and factor >= 1.5 and _beyond(sizes, column.sizes, _Q25 if factor >= 5 else _Q10)
    )


def _moved(column: Column, values: np.ndarray) -> bool:
    """As widely spread as before, but somewhere else."""
    low, high = np.quantile(values, [0.25, 0.75])
    as_wide = high - low >= 0.7 * (column.profile[_Q75] - column.profile[_Q25]) > 0
    return bool(as_wide and _beyond(values, column.profile, _Q10 - 1))


def usual_range(column: Column) -> tuple[float, float]:
    """The training range, widened by half its width, or downwards by at most a factor of two."""
    low, high = column.profile[[0, -1]].tolist()
    reach = (high - low) / 2
    return max(
        low - reach, low / 2
    ) if low > 0 and column.kind == "number" else low - reach, high + reach


def far_outside(column: Column, values: np.ndarray) -> np.ndarray:
    low, high = usual_range(column)
    return (values < low) | (values > high)


def far_remark(column: Column) -> str:
    return "is far outside the training range, {} to {}".format(
        *map(column.show, column.profile[[0, -1]])
    )


def problems_of(reading: Reading) -> pl.Series:
    """Why each of the unreadable cells of a column of media is so."""
    items, places = reading.items
    return pl.Series(
        [items.problems[place] for place in places[reading.unreadable]], dtype=pl.String
    )


def row_notes(
    column: Column, reading: Reading, table: Table, name: str
) -> list[tuple[np.ndarray, pl.Series]]:
    """Rows that are odd in this column, each with its note."""

    def quoted(rows: np.ndarray, remark: Any) -> tuple[np.ndarray, pl.Series]:
        return rows, f"{name} = " + table.text(name, rows).str.strip_chars() + " " + remark if len(
            rows
        ) else pl.Series()

    problem = UNSEEN if column.levels else f"is not a {column.kind}, and counts as missing"
    notes = [
        quoted(
            reading.unreadable,
            problems_of(reading) + ", and counts as missing" if column.content else problem,
        )
    ]
    if not column.missing_share:
        blank = np.setdiff1d(np.flatnonzero(np.isnan(reading.values)), reading.unreadable)
        notes.append(
            (
                blank,
                pl.Series([f"{name} {NEWLY_MISSING}"]).gather(0 * blank),
            )
        )
    if not column.levels and not column.content:
        notes.append(
            quoted(
                np.flatnonzero(far_outside(column, reading.values)),
                far_remark(column),
            )
        )
    return [note for note in notes if len(note[0])]


def differing(columns: list[Column], table: Table, chosen: np.ndarray) -> list[str]:
    """The columns in which the chosen rows clearly differ from the others, the most different
    first."""
    sizes, gaps = np.array([np.count_nonzero(chosen), np.count_nonzero(~chosen)]), {}
    for column in (c for c in columns if sizes.min() >= 10 and not c.content):
        values = column.read(table, column.name).values
        bins = (
            values
            if column.levels
            else np.where(
                np.isnan(values), np.nan, np.searchsorted(column.profile[_Q10 : _Q90 + 1], values)
            )
        )
        codes = np.unique(bins, return_inverse=True)[1]
        pooled = np.bincount(codes) / len(codes)
        apart = np.bincount(codes, chosen) / sizes[0] - np.bincount(codes, ~chosen) / sizes[1]
        # Pearson's statistic, less what chance would give, against six of its standard deviations.
        excess = (apart**2 / pooled).sum() / (1 / sizes).sum() - (len(pooled) - 1)
        if excess > 6 * np.sqrt(2 * len(pooled)) and (gap := excess * (1 / sizes).sum()) > 0.04:
            gaps[column.name] = gap
    return sorted(gaps, key=lambda name: -gaps[name])
