"""A table's other columns, such as prices and stock, for each series and period."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from weighup.data import companions, numbers
from weighup.data.table import Table
from weighup.numerics.jit import jit
from weighup.tasks.forecasting.panel import Panel


@jit
def carry(cells: np.ndarray) -> None:
    """Give each NaN in a row the last number before it, or else the row's first."""
    for series in range(len(cells)):
        last = np.nan
        for t in range(cells.shape[1]):
            if not np.isnan(cells[series, t]):
                last = cells[series, t]
                break
        for t in range(cells.shape[1]):
            if np.isnan(cells[series, t]):
                cells[series, t] = last
            last = cells[series, t]


def period_sums(
    panel: Panel, of_rows: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the count of each period's numbers, which `of_rows` gives for some rows.

    Both have shape (series, past and coming periods).
    """
    shape = len(panel.values), len(panel.steps)
    sums, counts = np.zeros((2, shape[0] * shape[1]), np.float32)
    for rows, cells in panel.placement.cells(shape[1]):
        values = of_rows(rows).astype(np.float32)
        is_known = ~np.isnan(values)
        np.add.at(sums, cells[is_known], values[is_known])
        np.add.at(counts, cells[is_known], np.float32(1))
    return sums.reshape(shape), counts.reshape(shape)


def period_means(panel: Panel, name: str, of_cells: np.ndarray) -> np.ndarray:
    """The mean over each period's rows of a number for each of a column's distinct cells.

    It is NaN where no row has one.
    """
    codes = panel.rows.columns[name].codes
    sums, counts = period_sums(panel, lambda rows: of_cells[codes[rows]])
    with np.errstate(invalid="ignore"):
        return np.divide(sums, counts, out=sums)


def codes_at(panel: Panel, name: str, carried: bool = True) -> np.ndarray:
    """The code of each series' and period's latest cell, as a float, and NaN where it is blank.

    A closed period's cells count for the next open one. If cells are `carried`, a period without
    one has the series' latest before it, or else its first.
    """
    coded, placement = panel.rows.columns[name], panel.placement
    is_filled = ~numbers.is_blank(coded.cells.text(name)).fill_null(True).to_numpy()
    shape = len(panel.values), len(panel.steps)
    grid = np.full(shape, np.nan, np.float32 if len(coded.cells) < 2**24 else float)
    ranks = np.unique(placement.moments, return_inverse=True)[1]
    ranks = ranks.astype(np.min_scalar_type(len(ranks)))
    latest = np.zeros(grid.size, ranks.dtype)
    for rows, cells in placement.cells(shape[1], open_only=False):
        kept = is_filled[coded.codes[rows]]
        rows, cells = rows[kept], cells[kept]
        own = ranks[placement.time_codes[rows]]
        np.maximum.at(latest, cells, own)
        is_latest = own == latest[cells]
        grid.reshape(-1)[cells[is_latest]] = coded.codes[rows[is_latest]]
    if carried:
        carry(grid)
    return grid


def numbers_of(panel: Panel, name: str, role: str, codes: np.ndarray) -> np.ndarray:
    """The numbers that some `codes_at` stand for."""
    cells = panel.rows.columns[name].cells
    values = np.append(cells.strict_numbers(name, role, cells.unit(name)), np.nan)
    return values[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def table_of(panel: Panel, codes: dict[str, np.ndarray], times: pl.Series) -> Table:
    """A table of these times, and of the cells that each column's `codes_at` stand for."""
    columns, first = [times], None
    for name, own in codes.items():
        source = panel.rows.columns[name].cells
        first = first or source
        rows = pl.Series(own, nan_to_null=True).cast(pl.UInt32)
        columns.append(source.column(name).alias(name).gather(rows))
        if (typed := companions.find(source.cells, name, "numbers")) is not None:
            columns.append(typed.gather(rows))
    table = Table(pl.DataFrame(columns), panel.rows.name)
    return replace(table, stated=first.stated, separator=first.separator) if first else table
