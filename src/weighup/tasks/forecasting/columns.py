"""A table's other columns, such as prices and stock, for each series and period."""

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


def period_means(panel: Panel, name: str, of_cells: np.ndarray) -> np.ndarray:
    """The mean over each period's rows of a number for each of a column's distinct cells.

    It has shape (series, past and coming periods), and is NaN where no row has one.
    """
    shape, codes = (len(panel.values), len(panel.steps)), panel.rows.columns[name].codes
    totals, counts = np.zeros((2, shape[0] * shape[1]), np.float32)
    for rows, cells in panel.placement.cells(shape[1]):
        values = of_cells[codes[rows]].astype(np.float32)
        is_known = ~np.isnan(values)
        np.add.at(totals, cells[is_known], values[is_known])
        np.add.at(counts, cells[is_known], np.float32(1))
    with np.errstate(invalid="ignore"):
        return np.divide(totals, counts, out=totals).reshape(shape)


def codes_at(panel: Panel, name: str, carried: bool = True) -> np.ndarray:
    """The code of each series' and period's cell, as a float, and NaN where it is blank.

    If cells are `carried`, such a period has the series' latest before it, or else its first.
    """
    coded = panel.rows.columns[name]
    is_filled = ~numbers.is_blank(coded.cells.text(name)).fill_null(True).to_numpy()
    shape = len(panel.values), len(panel.steps)
    grid = np.full(shape, np.nan, np.float32 if len(coded.cells) < 2**24 else float)
    for open_only in (False, True) if not panel.placement.is_open.all() else (True,):
        for rows, cells in panel.placement.cells(shape[1], open_only):
            codes = coded.codes[rows]
            grid.reshape(-1)[cells[is_filled[codes]]] = codes[is_filled[codes]]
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
