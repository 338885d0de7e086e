"""A dense or sparse table's products with a few vectors, in one trip through its memory."""

from typing import Any

import numpy as np

from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, as_lines, as_rows, combine_lines, dot_lines
from weighup.numerics.simd import LANES, broadcast, fma, load, store
from weighup.numerics.sparse_runs import dot_run, list_owners, owners_scratch

_RUN = 512  # the most rows that all the vectors take in turn


def add_products(X: Any, part: slice, vectors: np.ndarray, out: np.ndarray) -> None:
    """out[:, part] += vectors @ X[part].T, for a contiguous `out`.

    >>> add_products(np.eye(3), slice(1, 3), np.array([[4.0, 5.0, 6.0]]), out := np.ones((1, 3)))
    >>> out
    array([[1., 6., 7.]])
    """
    start, stop, _ = part.indices(X.shape[0])
    vectors = np.array(vectors, float, order="C")
    if not isinstance(X, np.ndarray):
        if len(vectors) > 2 and X.size > X.shape[1]:  # which repays laying the vectors out anew
            table = np.zeros((X.shape[1], -(-len(vectors) // LANES) * LANES))
            table[:, : len(vectors)] = vectors.T
            _add_sparse_in_lanes(as_rows(X), start, stop, table, out, np.empty(LANES))
        else:
            _add_sparse(as_rows(X), start, stop, vectors, out, owners_scratch(_RUN))
    elif len(vectors) > 32 // X.itemsize:  # BLAS would widen float32 first
        out[:, part] += vectors @ X[part].T
    else:
        _add_dense(*as_lines(X[part]), start, vectors, out)


@jit
def _add_dense(
    lines: np.ndarray, by_column: bool, first: int, vectors: np.ndarray, out: np.ndarray
) -> None:
    """The lines are those of the table's rows from `first` on."""
    rows = lines.shape[1] if by_column else len(lines)
    run = 4 * _RUN if by_column else min(_RUN, max(16, 4096 // (vectors.shape[1] + 1) // 4 * 4))
    for start in range(0, rows, run):
        stop = min(start + run, rows)
        for k in range(len(vectors)):
            own = out[k][first + start : first + stop]
            if by_column:
                combine_lines(lines[:, start:stop], vectors[k], own, 0)
            else:  # meanwhile each vector fetches half of the next run
                dot_lines(lines[start:stop, :], vectors[k], own, run + k % 2 * run // 2)


@jit
def _add_sparse(
    rows: Rows, first: int, end: int, vectors: np.ndarray, out: np.ndarray, owners: np.ndarray
) -> None:
    for start in range(first, end, _RUN):
        stop = min(start + _RUN, end)
        listed = owners[: list_owners(rows, start, stop, owners)]
        for k in range(len(vectors)):
            dot_run(rows, start, listed, vectors[k], out[k][start:stop])


@jit
def _add_sparse_in_lanes(
    rows: Rows, first: int, end: int, table: np.ndarray, out: np.ndarray, lanes: np.ndarray
) -> None:
    """The vectors are the columns of `table`, so that one entry serves a register of them."""
    values, indices, ends = rows
    for i in range(first, end):
        for k in range(0, len(out), LANES):
            sums = broadcast(0.0)
            for at in range(np.uintp(ends[i]), np.uintp(ends[i + 1])):
                sums = fma(broadcast(np.float64(values[at])), load(table, (indices[at], k)), sums)
            store(lanes, (0,), sums, LANES)
            for lane in range(min(LANES, len(out) - k)):
                out[k + lane, np.uintp(i)] += lanes[lane]
