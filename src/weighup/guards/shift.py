"""Noticing that new cases are unlike the old: a whole batch at a time."""

import numpy as np

from weighup.data.table import Reading, Table
from weighup.features.columns.base import SHARES, Column
from weighup.features.columns.cell_notes import far_outside, problems_of
from weighup.features.columns.gaps import blank_rows
from weighup.guards.shared_values import stuck_value

_Q10, _Q25, _MEDIAN, _Q75, _Q90 = np.searchsorted(SHARES, [0.1, 0.25, 0.5, 0.75, 0.9])
_CHANCE = 1e-6  # of an ordinary batch looking as odd


def batch_problems(
    watched: list[tuple[Column, str, Reading]], table: Table, shared: list[str]
) -> list[str]:
    """What is wrong with these columns, each given with the table's name for it and its cells.

    The `shared` ones may have one value on every row.
    """
    problems, stuck, varied = {}, {}, 0
    for column, name, reading in watched:
        if _counts_time(column):
            continue
        if column.name not in shared and (found := stuck_value(column, reading.values)):
            stuck[name] = column, *found
        varied += len(table) > 0 and bool((reading.values[:1000] != reading.values[0]).any())
        if problem := _problem(column, reading, table, name):
            problems[name] = problem
    # One case in many variants, as in a what-if table, holds nearly every column still.
    is_one_case = varied <= 1 and len(watched) - varied >= 2
    for name, (column, value, count) in stuck.items():
        if value == 0 or not is_one_case:
            problems[name] = (
                f"{count:,} of {len(table):,} values are {column.show(value)}, which was rare in "
                "training, as if its feed were stuck"
            )
    return [f"column {name!r}: {problem}" for name, problem in problems.items()]


def _counts_time(column: Column) -> bool:
    return column.kind == "number" and bool(column.window)


def _problem(column: Column, reading: Reading, table: Table, name: str) -> str | None:
    """What is wrong with a column as a whole, in words."""
    rows, odd = len(table), reading.unreadable
    example = repr(table.text(name)[int(odd[0])]) if len(odd) else ""
    if column.content:
        if 2 * len(odd) > rows > 10:
            return f"{len(odd):,} of {rows:,} are unusable: {example} {problems_of(reading)[0]}"
    elif column.levels:
        if _most(len(odd), rows, max(2 * _novelty(column), 0.2)):
            return f"{len(odd):,} of {rows:,} values were never seen in training, such as {example}"
    elif _most(len(odd), rows, 0.2):
        return f"{len(odd):,} of {rows:,} values are not {column.kind}s, such as {example}"
    blanks = len(blank_rows(column, reading))
    if _most(blanks, rows, max(2 * column.missing_share, 0.2)):
        return (
            f"{blanks:,} of {rows:,} cells are empty or a code for that, against "
            f"{column.missing_share:.0%} in training"
        )
    values = reading.values[np.isfinite(reading.values)]
    if column.kind != "number" or len(values) < 3:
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


def _novelty(column: Column) -> float:
    """How often a level turns up that the column does not know."""
    if column.rare_share or len(column.levels) <= 10:
        return column.rare_share
    # Levels that were seen once tell how often a new one turns up (Good and Turing).
    rarest = column.profile.min()
    return np.count_nonzero(column.profile <= rarest) * rarest / column.profile.sum()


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
