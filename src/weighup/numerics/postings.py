"""Exact nearest points among sparse rows, by an inverted index.

A query's products with all the points come from its own columns' postings. They bound each
distance from below, and a point that might be near is then measured entry by entry.
"""

from typing import Any

import numpy as np

from weighup.numerics.heap import replace_farthest, sort_heap
from weighup.numerics.jit import jit
from weighup.numerics.threads import row_blocks


def _parts(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kinds = zip(
        (matrix.data, matrix.indices, matrix.indptr), (float, np.int32, np.int64), strict=True
    )
    data, indices, ends = (np.array(part, dtype=kind) for part, kind in kinds)
    return data, indices, ends


class Postings:
    """Rows are canonical CSR. With `tanimoto`, the distance is 1 − a·b / (‖a‖² + ‖b‖² − a·b)."""

    def __init__(self, points: Any, tanimoto: bool) -> None:
        self.rows, self.columns, self.tanimoto = _parts(points), _parts(points.tocsc()), tanimoto
        with np.errstate(over="ignore"):
            self.squares = np.asarray(points.power(2).sum(axis=1), dtype=float).ravel()
            self.sound = bool(self.squares.sum() < 1e300)

    def blocks(self, queries: int, k: int) -> list[slice]:
        return row_blocks(queries, 2 * len(self.squares), largest=2**26)

    def search(self, queries: Any, distances: np.ndarray, found: np.ndarray) -> None:
        """Fill each query's heap with squared or Tanimoto distances, and sort it."""
        index = self.rows, self.columns, self.squares, self.tanimoto
        _search(*index, _parts(queries), distances, found, np.zeros(len(self.squares)))


@jit
def _search(
    rows: tuple,
    columns: tuple,
    squares: np.ndarray,
    tanimoto: bool,
    queries: tuple,
    distances: np.ndarray,
    found: np.ndarray,
    products: np.ndarray,
) -> None:
    (values, indices, ends), (entries, owners, starts) = queries, columns
    for q in range(len(found)):
        square = 0.0
        for at in range(ends[q], ends[q + 1]):
            value, column = values[at], indices[at]
            square += value * value
            for entry in range(np.uintp(starts[column]), np.uintp(starts[column + 1])):
                products[np.uintp(owners[entry])] += value * entries[entry]
        for point in range(len(squares)):
            product, both, products[point] = products[point], square + squares[point], 0.0
            least = both * (1 - 1e-12) - 2 * product
            unit = max(both - product, 1e-300) if tanimoto else 1.0
            if least < distances[q, 0] * unit:
                # Rows with no column in common need no closer look.
                distance = (_apart(queries, q, rows, point) if product else both) / unit
                if distance < distances[q, 0]:
                    replace_farthest(distances[q], found[q], found.shape[1], distance, point)
        sort_heap(distances[q], found[q])


@jit
def _apart(these: tuple, i: int, those: tuple, j: int) -> float:
    (a, a_columns, a_ends), (b, b_columns, b_ends) = these, those
    at, other, squares = a_ends[i], b_ends[j], 0.0
    while at < a_ends[i + 1] or other < b_ends[j + 1]:
        left = a_columns[at] if at < a_ends[i + 1] else 2**31
        right = b_columns[other] if other < b_ends[j + 1] else 2**31
        squares += ((a[at] if left <= right else 0.0) - (b[other] if right <= left else 0.0)) ** 2
        at, other = at + (left <= right), other + (right <= left)
    return squares
