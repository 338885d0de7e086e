"""The exact nearest-point search, which picks its own method."""

from typing import Any

import numpy as np

from weighup.numerics.finite import refuse_overflow
from weighup.numerics.heap import open_heaps
from weighup.numerics.kdtree import KdTree
from weighup.numerics.postings import Postings
from weighup.numerics.products import read_only
from weighup.numerics.threads import in_parallel
from weighup.numerics.tiles import Tiles

METRICS = ("euclidean", "cosine", "tanimoto")


class Index:
    """Points, dense or CSR, made ready for searching. Its memory does not grow with the queries.

    >>> Index(np.array([[1.7e9], [1.7e9 + 3]])).nearest(np.array([[1.7e9 + 1]]), 2)
    (array([[1., 2.]]), array([[0, 1]]))
    """

    def __init__(self, points: Any, metric: str = "euclidean") -> None:
        self.metric, (self.size, columns) = metric, points.shape
        mostly_zeros = not isinstance(points, np.ndarray) and 16 * points.nnz < self.size * columns
        self._sparse = metric == "tanimoto" or mostly_zeros
        prepared = self._prepared(points)
        self._method: KdTree | Tiles | Postings
        if self._sparse:
            self._method = Postings(prepared, metric == "tanimoto")
        elif columns <= max(3, np.log2(self.size) - 7):  # with more, a tree visits most leaves
            self._method = KdTree(read_only(prepared))
        else:
            self._method = Tiles(prepared)
        if not self._method.sound:
            refuse_overflow(points)

    def _prepared(self, rows: Any) -> Any:
        if self._sparse:
            from scipy.sparse import csr_array

            rows = csr_array(rows, dtype=float, copy=True)
            rows.sum_duplicates()
        elif not isinstance(rows, np.ndarray):
            rows = rows.toarray()
        return _directions(rows) if self.metric == "cosine" else rows

    def nearest(self, queries: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and positions of each query's k nearest points, the nearest first."""
        count = queries.shape[0]
        distances, found = np.empty((count, k)), np.empty((count, k), np.intp)
        # Cutting one query into blocks would take longer than its search.
        search = self._search if count == 1 else self._search_in_blocks
        if not search(queries, distances, found):
            refuse_overflow(queries)
        return distances, found

    def _search_in_blocks(self, queries: Any, distances: np.ndarray, found: np.ndarray) -> bool:
        blocks = self._method.blocks(*found.shape)
        if len(blocks) == 1:
            return self._search(queries, distances, found)

        def search(rows: slice) -> bool:
            return self._search(queries[rows], distances[rows], found[rows])

        return all(list(in_parallel(search, blocks)))

    def _search(self, queries: Any, distances: np.ndarray, found: np.ndarray) -> bool:
        """Fill in some queries' answers. False if a coordinate is too large, or not a number."""
        queries = self._prepared(queries)
        if not self._sparse:
            queries = read_only(np.ascontiguousarray(queries, float))
        wants_roots = self.metric == "euclidean"
        if isinstance(self._method, KdTree):  # so quick that it does every step in one call
            if not self._method.search(queries, distances, found, wants_roots):
                return False
        else:
            if not open_heaps(
                read_only(queries.data[None]) if self._sparse else queries, distances
            ):
                return False
            self._method.search(queries, distances, found)
            if wants_roots:
                np.sqrt(distances, distances)
        if self.metric == "cosine":  # below that, they are parallel but for rounding
            distances[:] = np.where(distances < 1e-30, 0, distances / 2)
        return True

    def nearest_others(self, points: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """`nearest` for the index's own points, leaving each one itself out."""
        distances, found = self.nearest(points, k + 1)
        itself = found == np.arange(self.size)[:, None]
        itself[~itself.any(axis=1), 0] = True  # it was crowded out by its own copies
        return distances[~itself].reshape(-1, k), found[~itself].reshape(-1, k)


def _directions(rows: Any) -> Any:
    """Unit vectors. A row of zeros points along a further axis, at right angles to the rest."""
    with np.errstate(all="ignore"):
        if isinstance(rows, np.ndarray):
            lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))[:, None]
            return np.hstack([rows / np.where(lengths == 0, 1, lengths), lengths == 0])
        from scipy.sparse import csr_array, hstack

        lengths = np.sqrt(rows.power(2).sum(axis=1))
        rows.data /= np.repeat(np.where(lengths == 0, 1, lengths), np.diff(rows.indptr))
        return hstack([rows, csr_array(lengths[:, None] == 0)], format="csr")
