"""Noticing that new cases are unlike the old: a whole batch at a time."""

import numpy as np

from weighup.data.table import Table
from weighup.features.columns.base import Column, EncodedCells


def batch_problems(watched: list[tuple[Column, EncodedCells]], shared: list[str]) -> list[str]:
    """How these columns have drifted. The `shared` ones may have one value on every row."""
    problems, stuck = {}, []
    varying = 0
    for column, cells in watched:
        if not column.is_watched:
            continue
        if column.name not in shared and (found := column.stuck_value(cells.values)):
            stuck.append((column, cells, *found))
        if len(cells.values) and (cells.values[:1000] != cells.values[0]).any():
            varying += 1
        if problem := column.drift(cells):
            problems[cells.name] = problem

    # One case in many variants, as in a what-if table, holds nearly every column still.
    is_one_case = varying <= 1 and len(watched) - varying >= 2
    for column, cells, value, count in stuck:
        is_zero = value == 0 and not column.has_features
        if is_zero or not is_one_case:
            problems[cells.name] = (
                f"{count:,} of {len(cells.table):,} values are {_shown(column, cells, value)}, "
                "which was rare in training, as if its feed were stuck"
            )
    return [f"column {name!r}: {problem}" for name, problem in problems.items()]


def _shown(column: Column, cells: EncodedCells, value: float) -> str:
    if not column.has_features:
        return column.show(value)
    first = np.flatnonzero(cells.values == value)[:1]
    return repr(cells.table.text(cells.name, first)[0][:60])


def differing(columns: list[Column], table: Table, chosen: np.ndarray) -> list[str]:
    """The columns in which the chosen rows clearly differ from the others, the most first."""
    sizes = np.array([np.count_nonzero(chosen), np.count_nonzero(~chosen)])
    if sizes.min() < 10:
        return []
    distances = {}
    for column in columns:
        if column.has_features:  # which would be costly to read, and have no bins
            continue
        bins = column.bins(column.read(table, column.name).values)
        if bins is None:
            continue
        codes = np.unique(bins, return_inverse=True)[1]
        pooled = np.bincount(codes) / len(codes)
        apart = np.bincount(codes, chosen) / sizes[0] - np.bincount(codes, ~chosen) / sizes[1]
        # Pearson's statistic, less what chance would give, against six of its standard deviations.
        excess = (apart**2 / pooled).sum() / (1 / sizes).sum() - (len(pooled) - 1)
        distance = excess * (1 / sizes).sum()
        if excess > 6 * np.sqrt(2 * len(pooled)) and distance > 0.04:
            distances[column.name] = distance
    return sorted(distances, key=lambda name: -distances[name])
