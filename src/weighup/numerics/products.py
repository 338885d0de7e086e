"""Matrix-vector products on a dense table in either memory order, without a copy.

A *line* is a contiguous row of a row-major table, or a contiguous column of a column-major one.
X·β is one dot product per line in the first case and a combination of lines in the second, and
Xᵀ·r is the reverse, so two kernels serve all four.
"""

import numpy as np

from weighup.numerics.jit import jit
from weighup.numerics.simd import LANES, broadcast, fma, load_double, prefetch, store, total

_AHEAD = 8  # lines between the one in use and the one being fetched from memory


def as_lines(X: np.ndarray) -> tuple[np.ndarray, bool]:
    """A read-only view whose last axis is contiguous, and whether its lines are X's columns."""
    by_column = X.strides[1] != X.itemsize and X.strides[0] == X.itemsize
    lines = X.T if by_column else X if X.strides[1] == X.itemsize else np.ascontiguousarray(X)
    return read_only(lines), by_column


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Numba compiles apart for writable arrays; this saves that."""
    view = array.view()
    view.flags.writeable = False
    return view


@jit
def dot_lines(lines: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """out[i] += lines[i] · vector"""
    count, length = lines.shape
    whole = length - length % LANES
    for i in range(0, count - 3, 4):
        a = b = c = d = broadcast(0.0)
        for j in range(0, whole, LANES):
            prefetch(lines, (i + _AHEAD, 4 * j))
            prefetch(lines, (i + _AHEAD, 4 * j + 2 * LANES))
            v = load_double(vector, (j,))
            a = fma(load_double(lines, (i, j)), v, a)
            b = fma(load_double(lines, (i + 1, j)), v, b)
            c = fma(load_double(lines, (i + 2, j)), v, c)
            d = fma(load_double(lines, (i + 3, j)), v, d)
        out[i] += total(a)
        out[i + 1] += total(b)
        out[i + 2] += total(c)
        out[i + 3] += total(d)
    for i in range(0 if whole < length else count - count % 4, count):
        for j in range(whole if i < count - count % 4 else 0, length):
            out[i] += lines[i, j] * vector[j]


@jit
def combine_lines(lines: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """out += Σ factors[i] · lines[i]"""
    count, length = lines.shape
    whole = length - length % LANES
    for i in range(0, count - 3, 4):
        a, b = broadcast(factors[i]), broadcast(factors[i + 1])
        c, d = broadcast(factors[i + 2]), broadcast(factors[i + 3])
        for j in range(0, whole, LANES):
            v = fma(load_double(lines, (i, j)), a, load_double(out, (j,)))
            v = fma(load_double(lines, (i + 1, j)), b, v)
            v = fma(load_double(lines, (i + 2, j)), c, v)
            store(out, (j,), fma(load_double(lines, (i + 3, j)), d, v))
    for i in range(0 if whole < length else count - count % 4, count):
        for j in range(whole if i < count - count % 4 else 0, length):
            out[j] += lines[i, j] * factors[i]
