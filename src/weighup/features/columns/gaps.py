"""Gaps: cells that say nothing, in a column where the training data nearly always said something.

A gap is a blank, an unreadable cell, or a code such as −999. The model has not learned what one
means, so it may hide any value. A blank that was common in training is an ordinary value, and so
is a category that was never seen.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from weighup.data.table import Reading, Table
from weighup.decisions.cost_cells import NULL_WORD
from weighup.features.columns.base import Column

_NINES = [10.0**digits - 1 for digits in range(1, 13)]


def is_common(share: float, rows: int) -> bool:
    """Whether a model of this many rows has seen enough such cells: 1% of them, and five.

    In a very small table 5% will do, and in a large one fifty cells.
    """
    rows = max(rows, 1)
    return share >= min(max(5 / rows, 0.01), 0.05, 50 / rows) - 1e-12


@dataclass(frozen=True)
class UsualCells:
    """A model learned from this many `rows`. Some columns were `often_unreadable`."""

    rows: int
    often_unreadable: list[str]

    def has_blanks(self, column: Column) -> bool:
        return is_common(column.missing_share, self.rows)

    def has_unreadable(self, column: Column) -> bool:
        return column.name in self.often_unreadable


def usual_range(column: Column) -> tuple[float, float]:
    """The training range, widened by half its width, or downwards by at most a factor of two."""
    low, high = column.profile[[0, -1]].tolist()
    reach = (high - low) / 2
    if low > 0 and column.kind == "number":
        return max(low - reach, low / 2), high + reach
    return low - reach, high + reach


def codes_of(column: Column) -> tuple[float, ...]:
    """The usual codes for "no value" that cannot be real values of this column.

    Codes that the training data held are the column's own `missing_codes`, and read as blanks.
    """
    if column.kind != "number" or column.window:
        return ()
    return _codes_outside(*column.profile[[0, -1]].tolist())


@lru_cache(maxsize=4096)
def _codes_outside(low: float, high: float) -> tuple[float, ...]:
    width = high - low
    if low >= 0:
        below = [-1.0, *(-nines for nines in _NINES)]
    else:
        below = [-nines for nines in _NINES if -nines < low - width]
    # A person may be 99, and a price 999, so a positive code must be well past the largest value.
    above = [nines for nines in _NINES[1:] if nines > max(2 * high, high + width)]
    if low >= max(width / 2, 100):  # a scale that keeps far from zero, as a credit score does
        below += [0.0, *(-float(digit) for digit in range(2, 9))]
        above = [nines for nines in _NINES[1:] if nines > high + width / 5]
    return (*below, *above)


def coded_rows(column: Column, values: np.ndarray) -> np.ndarray:
    if not (codes := codes_of(column)):
        return np.empty(0, np.intp)
    outside = np.flatnonzero((values < column.profile[0]) | (values > column.profile[-1]))
    return outside[np.isin(values[outside], codes)]


def reads_codes_as_blanks(column: Column) -> bool:
    """A model of file format 1 must keep its chances, so it takes a code for a number."""
    return column.distinct > 0


def blank_rows(column: Column, reading: Reading) -> np.ndarray:
    """The rows whose cell is empty, or too large to be a number."""
    if column.levels[:1] == [""]:
        return np.flatnonzero(reading.values == 0)
    rows = np.flatnonzero(~(np.abs(reading.values) < 1e100))
    return np.setdiff1d(rows, reading.unreadable, assume_unique=True) if len(rows) else rows


def null_word_rows(reading: Reading, table: Table, name: str) -> np.ndarray:
    """Of a category's unseen cells, those such as "null" that are a blank in other words."""
    if not len(reading.unreadable):
        return reading.unreadable
    cells = table.text(name, reading.unreadable).str.strip_chars()
    return reading.unreadable[cells.str.contains(f"(?i)^(?:{NULL_WORD.pattern})$").to_numpy()]
