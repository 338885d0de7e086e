"""X·β and Xᵀ·r on a run of sparse rows.

A loop over one row's entries ends where the CPU cannot guess, which for a short row costs as much
as its arithmetic. So short rows are taken in one loop over all their entries, each of which is
first told its row, its *owner*.
"""

import numpy as np

from weighup.numerics.jit import jit_inner
from weighup.numerics.products import Rows, add_row, row_dot

_SHORT = 16  # rows are short if they average fewer entries than this
_STAMP = 32  # owners that are written for any row, in one go


def owners_scratch(rows: int) -> np.ndarray:
    """Room for the owners of a run of this many rows, which must be under 2¹⁶."""
    return np.empty(_SHORT * rows + _STAMP, np.uint16)


@jit_inner
def list_owners(rows: Rows, start: int, stop: int, owners: np.ndarray) -> int:
    """Write each entry's row, counted from `start`, and return how many entries there are.

    If the rows are not short, that is 0.
    """
    ends = rows[2][start : stop + 1]
    entries = ends[-1] - ends[0]
    if entries >= _SHORT * (stop - start):
        return 0
    for i in range(stop - start):
        first, end = np.uintp(ends[i] - ends[0]), np.uintp(ends[i + 1] - ends[0])
        for at in range(_STAMP):  # what goes past the row's end, later rows write over
            owners[first + np.uintp(at)] = i
        for later in range(first + np.uintp(_STAMP), end):
            owners[later] = i
    return entries


@jit_inner
def dot_run(
    rows: Rows, start: int, owners: np.ndarray, vector: np.ndarray, out: np.ndarray
) -> None:
    """out[i] += row (start + i) · vector. `owners` is empty if they were not listed."""
    if len(owners):
        first = rows[2][start]
        values, indices = rows[0][first:], rows[1][first:]
        for at in range(len(owners)):
            out[np.uintp(owners[at])] += values[at] * vector[np.uintp(indices[at])]
    else:
        for i in range(len(out)):
            out[i] += row_dot(rows, start + i, vector)


@jit_inner
def combine_run(
    rows: Rows, start: int, owners: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    """out += Σ factors[i] · row (start + i). `owners` is empty if they were not listed."""
    if len(owners):
        first = rows[2][start]
        values, indices = rows[0][first:], rows[1][first:]
        for at in range(len(owners)):
            out[np.uintp(indices[at])] += values[at] * factors[np.uintp(owners[at])]
    else:
        for i in range(len(factors)):
            add_row(rows, start + i, factors[i], out)
