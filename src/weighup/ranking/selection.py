"""Choosing the comparisons with rivals that say more about the outcome than a row's own numbers.

It is forward selection in a linear model. A candidate must pass a score test whose variance is
summed by query, at a level that allows for how many were tried. So a table in which rivals do not
matter usually gets none, and the choice hardly flatters the test that follows.
"""

import numpy as np
from scipy.special import ndtri

from weighup.features.columns.base import Column
from weighup.ranking.queries import Queries
from weighup.ranking.rivals import STATISTICS, Comparison, Rivals, compared

_MOST_CHOSEN = 8
_MOST_COLUMNS = 60  # that are compared, and that are adjusted for
_FALSE_ALARMS = 0.2  # the chance of choosing any, if rivals do not matter
_DIGITS = 4  # of a comparison, counted from its spread


def strongest_columns(
    numbers: dict[str, np.ndarray], queries: Queries, gains: np.ndarray
) -> list[str]:
    """The names of as many columns as are worth comparing.

    They go most with the gains within a query. A price may do so, and not at all across queries.
    """
    if len(numbers) <= _MOST_COLUMNS:
        return list(numbers)
    query = queries.of_row
    residuals = np.nan_to_num(gains - np.nanmean(gains))

    def strength(name: str) -> float:
        line = _standardised(numbers[name])
        line -= (queries.totals(line) / queries.sizes)[query]
        return abs(line @ residuals) / np.sqrt(line @ line + 1e-6)

    return sorted(numbers, key=strength)[-_MOST_COLUMNS:]


def choose_rivals(
    among: str,
    numbers: list[tuple[Column, np.ndarray]],
    free: set[str],
    queries: Queries,
    gains: np.ndarray,
) -> Rivals:
    """`numbers` has the columns and their values, of which only the `free` may be compared.

    Rows whose gain is NaN have no outcome, but are rivals all the same.
    """
    rows = np.flatnonzero(np.isfinite(gains))
    query, gains = queries.of_row[rows], gains[rows]
    residuals = gains - gains.mean()
    own = [_standardised(values[rows]) for _, values in numbers]

    candidates: list[Comparison | None] = [None]  # the first is the number of rivals
    lines = [_standardised(1.0 / queries.sizes[query])]
    for column, values in numbers:
        for statistic in STATISTICS if column.name in free else ():
            line = compared(values, queries, statistic)[rows]
            candidates.append(Comparison(column, statistic, _decimals(line, statistic)))
            lines.append(_standardised(line))

    adjusted = np.column_stack([np.ones(len(rows)), *own])
    unexplained = np.array([*lines, residuals])
    unexplained -= (unexplained @ np.linalg.pinv(adjusted).T) @ adjusted.T
    places = _forward(unexplained[:-1], unexplained[-1], query)
    chosen = [each for place in places if (each := candidates[place])]
    return Rivals(among, chosen, counted=0 in places)


def _forward(lines: np.ndarray, residuals: np.ndarray, query: np.ndarray) -> list[int]:
    """The positions of the lines that are chosen. Both arrays are used up."""
    needed = -ndtri(_FALSE_ALARMS / 2 / len(lines))
    order = np.argsort(query, kind="stable")
    lines, residuals = lines[:, order], residuals[order]
    starts = np.flatnonzero(np.diff(query[order], prepend=-1))
    chosen: list[int] = []
    while len(chosen) < _MOST_CHOSEN:
        by_query = np.add.reduceat(lines * residuals, starts, axis=1)
        scores, squares = by_query.sum(axis=1), np.vecdot(lines, lines)
        passes = np.abs(scores) > needed * np.sqrt(np.vecdot(by_query, by_query))
        passes &= squares > 1e-4 * len(residuals)  # or else the others have explained it
        if not passes.any():
            break
        chosen.append(int(np.argmax(passes * scores**2 / squares.clip(1e-30))))
        unit = lines[chosen[-1]] / np.sqrt(squares[chosen[-1]])
        residuals = residuals - unit * (unit @ residuals)
        lines -= np.outer(lines @ unit, unit)
    return chosen


def _standardised(values: np.ndarray) -> np.ndarray:
    """With the extremes drawn in, and a blank as the mean."""
    known = np.isfinite(values)
    if not known.any():
        return np.zeros(len(values))
    bulk = values[known].clip(*np.quantile(values[known], [0.002, 0.998]))
    line = np.zeros(len(values))
    if bulk.min() < bulk.max():
        line[known] = (bulk - bulk.mean()) / bulk.std()
    return line


def _decimals(line: np.ndarray, statistic: str) -> int:
    if statistic == "share":
        return 3
    sizes = np.abs(line[line != 0])
    return _DIGITS - 1 - int(np.floor(np.log10(np.median(sizes)))) if len(sizes) else 0
