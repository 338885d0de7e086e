"""The weighted Gram matrix Σ wᵢ zᵢ zᵢᵀ, where zᵢ = (extraᵢ, (xᵢ − shift) / scale).

One pass, with no centred copy of X and no cancellation. A few rows at a time are shifted into a
cache-sized buffer of narrow panels. A tile of the result then stays in registers while those rows
stream past it.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.products import Rows, as_lines, as_rows
from weighup.numerics.simd import (
    ALL_LANES,
    LANES,
    REGISTER_BYTES,
    broadcast,
    fma,
    load,
    load_double,
    prefetch,
    store,
    transpose,
)

_PANEL_BYTES = 3 * REGISTER_BYTES  # a tile of 4 × 3 vectors and its operands fill 16 registers
_DEPTH = 128  # rows in the buffer: one panel of them stays in the first-level cache
_ROUNDS = 16  # buffers summed in the working precision before the sum moves to float64


def gram(
    X: Any,
    shift: np.ndarray,
    scale: np.ndarray,
    weight: np.ndarray,
    extra: np.ndarray,
    precision: DTypeLike = np.float64,
) -> np.ndarray:
    """The Gram matrix of the columns `extra` (given as rows), then of X's standardised columns.

    X is dense or sparse, and no weight is negative. float32 is twice as fast, for seven digits.

    >>> X, one = np.array([[1.0], [3.0]]), np.ones(1)
    >>> gram(X, shift=2 * one, scale=one, weight=np.ones(2), extra=np.ones((1, 2)))
    array([[2., 0.],
           [0., 2.]])
    """
    if not isinstance(X, np.ndarray):
        return _sparse_gram(X, shift, scale, weight, extra)
    size, itemsize = X.shape[1] + len(extra), np.dtype(precision).itemsize
    width = _PANEL_BYTES // itemsize
    padded = -(-size // width) * width
    memory = aligned_zeros((_DEPTH + padded) * padded, precision)
    panels = memory[: _DEPTH * padded].reshape(-1, _DEPTH, width)
    partial = memory[_DEPTH * padded :].reshape(padded, padded)
    result, root = np.zeros((size, size)), np.sqrt(weight)
    scratch = np.empty((LANES, LANES)), panels, partial
    _accumulate(*as_lines(X), shift, 1 / scale, root, extra, *scratch, result)
    return result


def aligned_zeros(size: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(size + 16, dtype)
    start = _to_cache_line(memory) // memory.itemsize
    return memory[start : start + size]


@jit
def _to_cache_line(memory: np.ndarray) -> np.intp:
    return -np.intp(memory.ctypes.data) % 64


def _sparse_gram(
    X: Any, shift: np.ndarray, scale: np.ndarray, weight: np.ndarray, extra: np.ndarray
) -> np.ndarray:
    """Shift after multiplying, since shifting first would fill in the zeros."""
    count, columns = len(extra), X.shape[1]
    factors = np.vstack([extra * weight, weight])
    result, sums = np.zeros((count + columns, count + columns)), np.zeros((columns, count + 1))
    _add_pairs(as_rows(X), factors, result[count:], sums)
    totals = factors.sum(axis=1)
    column_sums = sums[:, count].copy()
    _standardize_pairs(shift, 1 / scale, column_sums, totals[count], result[count:])
    cross = (sums[:, :count].T - np.outer(totals[:count], shift)) / scale
    result[:count, :count] = factors[:count] @ extra.T
    result[:count, count:] = cross
    result[count:, :count] = cross.T
    return result


@jit
def _add_pairs(rows: Rows, factors: np.ndarray, half: np.ndarray, sums: np.ndarray) -> None:
    """Add Xᵀ·factorsᵀ to `sums`. The last row of `factors` has the weights.

    The last columns of `half` make a square. It and its transpose add up to the Gram matrix,
    whatever the order of a row's entries.
    """
    values, indices, ends = rows
    last, skipped = len(factors) - 1, half.shape[1] - len(half)
    for i in range(factors.shape[1]):
        for a in range(np.uintp(ends[i]), np.uintp(ends[i + 1])):
            column = np.uintp(indices[a])
            factor, line = factors[last, i] * values[a], half[column][skipped:]
            line[column] += factor * values[a] / 2
            for b in range(np.uintp(ends[i]), a):
                line[np.uintp(indices[b])] += factor * values[b]
        for k in range(len(factors)):
            factor = factors[k, i]
            for a in range(np.uintp(ends[i]), np.uintp(ends[i + 1])):
                sums[np.uintp(indices[a]), k] += factor * values[a]


@jit
def _standardize_pairs(
    shift: np.ndarray, inverse_scale: np.ndarray, sums: np.ndarray, weight: float, half: np.ndarray
) -> None:
    """Turn the `half` of `_add_pairs` into the standardised columns' whole Gram matrix."""
    skipped = half.shape[1] - len(half)
    for a in range(len(half)):
        shifted_sum = sums[a] - weight * shift[a]
        for b in range(a + 1):
            product = half[a, skipped + b] + half[b, skipped + a]
            product -= shift[a] * sums[b] + shifted_sum * shift[b]
            product *= inverse_scale[a] * inverse_scale[b]
            half[a, skipped + b] = half[b, skipped + a] = product


@jit
def _accumulate(
    lines: np.ndarray,
    by_column: bool,
    shift: np.ndarray,
    inverse_scale: np.ndarray,
    root: np.ndarray,
    extra: np.ndarray,
    square: np.ndarray,
    panels: np.ndarray,
    partial: np.ndarray,
    result: np.ndarray,
) -> None:
    rows, columns, size, width = len(root), len(shift), len(result), panels.shape[2]
    for start in range(0, rows, _DEPTH):
        depth = min(_DEPTH, rows - start)
        for j in range(0, columns, LANES):
            panel, lane, count = j // width, j % width, columns - j
            centre = load_double(shift, (j,), count)
            factor = load_double(inverse_scale, (j,), count)
            for i in range(depth):
                if by_column:
                    if i % LANES == 0:
                        for k in range(LANES):
                            x = load_double(lines, (min(j + k, columns - 1), start + i), depth - i)
                            store(square, (k, 0), x, LANES)
                        transpose(square)
                    x = load(square, (i % LANES, 0))
                else:
                    x = load_double(lines, (start + i, j), count)
                z = (x - centre) * factor * broadcast(root[start + i])
                store(panels, (panel, i, lane), z, LANES)
        for j in range(columns, size):
            panel, lane = j // width, j % width
            for i in range(depth):
                panels[panel, i, lane] = extra[j - columns, start + i] * root[start + i]
        _add_tiles(panels, depth, size, partial, lines, by_column, start + depth)
        if start + depth == rows or (start // _DEPTH + 1) % _ROUNDS == 0:
            for a in range(size):
                for b in range(a + 1):
                    # In the buffer X comes first, where it is aligned. In the result it is last.
                    i = a + len(extra) if a < columns else a - columns
                    j = b + len(extra) if b < columns else b - columns
                    result[i, j] = result[j, i] = result[i, j] + partial[a, b]
                    partial[a, b] = 0


@jit_inner
def _add_tiles(
    panels: np.ndarray,
    depth: int,
    size: int,
    out: np.ndarray,
    lines: np.ndarray,
    by_column: bool,
    upcoming: int,
) -> None:
    """Add the buffer's Gram matrix to the lower triangle of `out`.

    Meanwhile each tile fetches eight columns of the rows from `upcoming` on.
    """
    column = 0
    width = panels.shape[2]
    one, two = width // 3, 2 * (width // 3)
    for right in range(len(panels)):
        j = right * width
        for i in range(j, size, 4):
            first, at = i // width, i % width
            second, at_second = (i + 2) // width, (i + 2) % width
            a0 = a1 = a2 = b0 = b1 = b2 = broadcast(out.dtype.type(0))
            c0 = c1 = c2 = d0 = d1 = d2 = a0
            for k in range(depth):
                prefetch(
                    lines,
                    (column + k // 16, upcoming + k % 16 * 8)
                    if by_column
                    else (upcoming + k, column),
                )
                v0 = load(panels, (right, k, 0))
                v1 = load(panels, (right, k, one))
                v2 = load(panels, (right, k, two))
                x = broadcast(panels[first, k, at])
                a0, a1, a2 = fma(x, v0, a0), fma(x, v1, a1), fma(x, v2, a2)
                x = broadcast(panels[first, k, at + 1])
                b0, b1, b2 = fma(x, v0, b0), fma(x, v1, b1), fma(x, v2, b2)
                x = broadcast(panels[second, k, at_second])
                c0, c1, c2 = fma(x, v0, c0), fma(x, v1, c1), fma(x, v2, c2)
                x = broadcast(panels[second, k, at_second + 1])
                d0, d1, d2 = fma(x, v0, d0), fma(x, v1, d1), fma(x, v2, d2)
            row, column = i, min(column + 8, size)
            for s0, s1, s2 in ((a0, a1, a2), (b0, b1, b2), (c0, c1, c2), (d0, d1, d2)):
                store(out, (row, j), load(out, (row, j)) + s0, ALL_LANES)
                store(out, (row, j + one), load(out, (row, j + one)) + s1, ALL_LANES)
                store(out, (row, j + two), load(out, (row, j + two)) + s2, ALL_LANES)
                row += 1
