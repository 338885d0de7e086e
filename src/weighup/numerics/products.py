"""Matrix-vector products on a dense table in either memory order, without a copy.

A *line* is a contiguous row of a row-major table, or a contiguous column of a column-major one.
X·β is one dot product per line in the first case and a combination of lines in the second, and
Xᵀ·r is the reverse, so two kernels serve all four.

Each takes four lines at a time, and meanwhile fetches half as many from line `upcoming` on. Used
in turn on one chunk of rows, they keep the next chunk arriving from memory all the while.
"""

from typing import Any

import numpy as np

from weighup.numerics.jit import jit, jit_exact, jit_inner
from weighup.numerics.simd import LANES, broadcast, fma, load, load_double, prefetch, store, total


def as_lines(X: np.ndarray) -> tuple[np.ndarray, bool]:
    """A read-only view whose last axis is contiguous, and whether its lines are X's columns."""
    by_column = X.strides[1] != X.itemsize and X.strides[0] == X.itemsize
    lines = X.T if by_column else X if X.strides[1] == X.itemsize else np.ascontiguousarray(X)
    return read_only(lines), by_column


#: Values, their columns, and where each row starts. A dense table lists no columns.
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def as_rows(X: Any) -> Rows:
    """A dense or CSR table for a kernel that goes row by row."""
    if isinstance(X, np.ndarray):
        values, indices = np.ascontiguousarray(X).ravel(), np.empty(0, np.int32)
        ends = np.arange(len(X) + 1) * X.shape[1]
    else:
        values, indices, ends = X.data, X.indices.astype(np.int32, copy=False), X.indptr
    return read_only(values), read_only(indices), read_only(ends.astype(np.int64, copy=False))


@jit_exact
def row_dot(rows: Rows, i: int, vector: np.ndarray) -> float:
    """Row i's product with a vector."""
    values, indices, ends = rows
    start, count = ends[i], ends[i + 1] - ends[i]
    if len(indices):
        product = 0.0
        for at in range(np.uintp(start), np.uintp(start + count)):
            product = fma(np.float64(values[at]), vector[np.uintp(indices[at])], product)
        return product
    even = odd = broadcast(0.0)
    whole = count - count % (2 * LANES)
    for j in range(0, whole, 2 * LANES):
        even = fma(load_double(values, (start + j,), LANES), load(vector, (j,)), even)
        odd = fma(load_double(values, (start + j + LANES,), LANES), load(vector, (j + LANES,)), odd)
    for j in range(whole, count, LANES):
        x = load_double(values, (start + j,), count - j)
        even = fma(x, load_double(vector, (j,), count - j), even)
    return total(even + odd)


@jit_exact
def add_row(rows: Rows, i: int, factor: float, vector: np.ndarray) -> None:
    """vector += factor · row i"""
    values, indices, ends = rows
    start, count = ends[i], ends[i + 1] - ends[i]
    if len(indices):
        for at in range(np.uintp(start), np.uintp(start + count)):
            vector[np.uintp(indices[at])] += factor * values[at]
        return
    whole, scale = count - count % LANES, broadcast(factor)
    for j in range(0, whole, LANES):
        x = load_double(values, (start + j,), LANES)
        store(vector, (j,), fma(x, scale, load(vector, (j,))), LANES)
    for j in range(whole, count):
        vector[j] += factor * values[start + j]


@jit_exact
def draw_column(rows: Rows, i: int, uniform: float) -> int:
    """A column drawn by row i's probabilities, or −1 with the chance that they leave over."""
    values, indices, ends = rows
    for at in range(np.uintp(ends[i]), np.uintp(ends[i + 1])):
        uniform -= values[at]
        if uniform < 0:
            return int(np.intp(indices[at]) if len(indices) else np.intp(at) - ends[i])
    return -1


@jit_exact
def fetch_row(rows: Rows, i: int, later: int) -> None:
    """Bring a row's start into the cache ahead of its turn, and the bounds of a later one."""
    values, indices, ends = rows
    prefetch(ends, (later,))
    for at in range(ends[i], min(ends[i + 1], ends[i] + 128), 8):
        prefetch(values, (at,))
        prefetch(indices, (at if len(indices) else 0,))


@jit
def combine_rows(rows: Rows, factors: np.ndarray, out: np.ndarray) -> None:
    """out += Σ factors[i] · row i"""
    for i in range(len(factors)):
        add_row(rows, i, factors[i], out)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written. Numba compiles apart for writable arrays; this saves that."""
    view = array.view()
    view.setflags(write=False)
    return view


@jit
def dot_lines(lines: np.ndarray, vector: np.ndarray, out: np.ndarray, upcoming: int) -> None:
    """out[i] += lines[i] · vector"""
    count, length = lines.shape
    whole, last = length - length % LANES, count - 1
    for i in range(0, count, 4):
        # Past the end, the last line is read again and its product is dropped.
        four = (i, min(i + 1, last), min(i + 2, last), min(i + 3, last))
        zero = broadcast(0.0)
        sums = (zero, zero, zero, zero)
        for j in range(0, whole, LANES):
            prefetch(lines, (upcoming + i // 2, j))
            prefetch(lines, (upcoming + i // 2 + 1, j))
            sums = _dot_four(lines, four, j, LANES, vector, sums)
        sums = _dot_four(lines, four, whole, length - whole, vector, sums)
        for k in range(4):
            if i + k < count:
                out[i + k] += total(sums[k])


@jit_exact
def _dot_four(
    lines: np.ndarray, four: Any, j: int, width: int, vector: np.ndarray, sums: Any
) -> Any:
    v = load_double(vector, (j,), width)
    return (
        fma(load_double(lines, (four[0], j), width), v, sums[0]),
        fma(load_double(lines, (four[1], j), width), v, sums[1]),
        fma(load_double(lines, (four[2], j), width), v, sums[2]),
        fma(load_double(lines, (four[3], j), width), v, sums[3]),
    )


@jit
def combine_lines(lines: np.ndarray, factors: np.ndarray, out: np.ndarray, upcoming: int) -> None:
    """out += Σ factors[i] · lines[i]"""
    count, length = lines.shape
    whole, last = length - length % LANES, count - 1
    for i in range(0, count, 4):
        four = (i, min(i + 1, last), min(i + 2, last), min(i + 3, last))
        scales = (
            broadcast(factors[i]),
            broadcast(factors[i + 1] if i + 1 < count else 0.0),
            broadcast(factors[i + 2] if i + 2 < count else 0.0),
            broadcast(factors[i + 3] if i + 3 < count else 0.0),
        )
        for j in range(0, whole, LANES):
            prefetch(lines, (upcoming + i // 2, j))
            prefetch(lines, (upcoming + i // 2 + 1, j))
            _add_four(lines, four, j, LANES, scales, out)
        if whole < length:
            _add_four(lines, four, whole, length - whole, scales, out)


@jit_exact
def _add_four(
    lines: np.ndarray, four: Any, j: int, width: int, scales: Any, out: np.ndarray
) -> None:
    v = load_double(lines, (four[0], j), width) * scales[0]
    for k in range(1, 4):
        v = fma(load_double(lines, (four[k], j), width), scales[k], v)
    store(out, (j,), load_double(out, (j,), width) + v, width)


#: `add_thin_product` takes a multiple of LANES columns, and is quickest with a multiple of this.
THIN = 2 * LANES


@jit
def add_thin_product(A: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    """out += A @ B, for a B of few columns. A may have any strides, so it is never packed."""
    last, zero = len(A) - 1, broadcast(0.0)
    paired = B.shape[1] - B.shape[1] % THIN
    if paired < B.shape[1]:
        _add_last_vector(A, B, paired, out)
    for i in range(0, len(A), 4):
        four = (i, min(i + 1, last), min(i + 2, last), min(i + 3, last))
        for j in range(0, paired, THIN):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = zero
            for k in range(A.shape[1]):
                v0, v1 = load(B, (k, j)), load(B, (k, j + LANES))
                a, b = broadcast(np.float64(A[four[0], k])), broadcast(np.float64(A[four[1], k]))
                c, d = broadcast(np.float64(A[four[2], k])), broadcast(np.float64(A[four[3], k]))
                a0, a1 = fma(a, v0, a0), fma(a, v1, a1)
                b0, b1 = fma(b, v0, b0), fma(b, v1, b1)
                c0, c1 = fma(c, v0, c0), fma(c, v1, c1)
                d0, d1 = fma(d, v0, d0), fma(d, v1, d1)
            row = i
            for left, right in ((a0, a1), (b0, b1), (c0, c1), (d0, d1)):
                if row <= last:
                    store(out, (row, j), load(out, (row, j)) + left, LANES)
                    store(out, (row, j + LANES), load(out, (row, j + LANES)) + right, LANES)
                row += 1


@jit_inner
def _add_last_vector(A: np.ndarray, B: np.ndarray, j: int, out: np.ndarray) -> None:
    """The same for one vector of columns from j on. Eight rows at a time keep the CPU as busy."""
    last = len(A) - 1
    for i in range(0, len(A), 8):
        a = b = c = d = e = f = g = h = broadcast(0.0)
        for k in range(A.shape[1]):
            v = load(B, (k, j))
            a = fma(broadcast(np.float64(A[i, k])), v, a)
            b = fma(broadcast(np.float64(A[min(i + 1, last), k])), v, b)
            c = fma(broadcast(np.float64(A[min(i + 2, last), k])), v, c)
            d = fma(broadcast(np.float64(A[min(i + 3, last), k])), v, d)
            e = fma(broadcast(np.float64(A[min(i + 4, last), k])), v, e)
            f = fma(broadcast(np.float64(A[min(i + 5, last), k])), v, f)
            g = fma(broadcast(np.float64(A[min(i + 6, last), k])), v, g)
            h = fma(broadcast(np.float64(A[min(i + 7, last), k])), v, h)
        row = i
        for sums in (a, b, c, d, e, f, g, h):
            if row <= last:
                store(out, (row, j), load(out, (row, j)) + sums, LANES)
            row += 1
