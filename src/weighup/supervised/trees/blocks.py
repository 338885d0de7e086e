"""The rows of a fit, cut into blocks that each keep their codes, derivatives and latest leaves.

The cuts depend on the table's shape alone, so sums come out the same on any number of threads.
"""

import math
import tempfile

import numpy as np

from weighup.numerics.jit import jit
from weighup.numerics.routing import leaf_type, route
from weighup.numerics.row_vectors import TILE, WORD, aligned
from weighup.numerics.threads import row_blocks
from weighup.supervised.trees.binning import Binned

_COPIES = 4  # of a leaf's sums, so that neighbouring rows in one leaf do not wait for each other


def zeros(shape: tuple[int, ...], dtype: type, on_disk: bool) -> np.ndarray:
    """A new array. One `on_disk` is mapped to a nameless temporary file, which goes with it."""
    if not on_disk:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


class RowBlock:
    """The rows in the slice `rows`, with their codes as tiles of shape (tiles, columns, TILE).

    If the codes are mapped to a file, so is everything else that has an entry for each row.
    """

    def __init__(self, binned: Binned, rows: slice, leaves: int) -> None:
        self.rows = rows
        self.size = rows.stop - rows.start
        self._on_disk = isinstance(binned.codes, np.memmap)
        codes = binned.codes[:, rows]
        whole, rest = divmod(self.size, TILE)
        shape = (whole + bool(rest), len(codes), TILE)
        self.tiles = aligned(self.zeros((math.prod(shape) + WORD,), np.uint8), shape)
        by_tile = codes[:, : whole * TILE].reshape(len(codes), whole, TILE)
        self.tiles[:whole] = by_tile.swapaxes(0, 1)
        self.tiles[whole:, :, :rest] = codes[:, whole * TILE :]
        self._leaves = self.zeros((len(self.tiles) * TILE,), leaf_type(leaves))

    @classmethod
    def all_of(cls, binned: Binned, leaves: int, outputs: int) -> list["RowBlock"]:
        """The blocks of a table, for trees of up to so many `leaves`."""
        cuts = row_blocks(
            len(binned), len(binned.codes) // 2 + 8 * outputs, largest=2**23, shares=4
        )
        return [cls(binned, rows, leaves) for rows in cuts if rows.stop > rows.start]

    def zeros(self, shape: tuple[int, ...], dtype: type) -> np.ndarray:
        return np.asarray(zeros(shape, dtype, self._on_disk))

    def route(self, steps: np.ndarray) -> None:
        """Find each row's leaf in a tree."""
        _route_tiles(self.tiles, steps, self._leaves)

    def leaf_sums(self, gradient: np.ndarray, curvature: np.ndarray, leaves: int) -> np.ndarray:
        """The sums of both over each leaf's rows, of shape (outputs, leaves, 2)."""
        sums = np.empty((len(gradient), leaves, 2))
        _sum_by_leaf(self._leaves, gradient, curvature, sums, np.empty((leaves, _COPIES, 2)))
        return sums

    def add_values(self, values: np.ndarray, scores: np.ndarray) -> None:
        """Add to each row's `scores` its leaf's `values`, which have shape (outputs, leaves)."""
        _add_values(self._leaves, values, scores)


@jit
def _route_tiles(tiles: np.ndarray, steps: np.ndarray, leaves: np.ndarray) -> None:
    for t in range(len(tiles)):
        route(tiles[t], steps, leaves[t * TILE :])


@jit
def _sum_by_leaf(
    leaves: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    sums: np.ndarray,
    scratch: np.ndarray,
) -> None:
    copies = scratch.flat
    for k in range(len(gradient)):
        for place in range(scratch.size):
            copies[place] = 0.0
        for i in range(gradient.shape[1]):
            entry = np.uint64(2 * (_COPIES * leaves[i] + (i & (_COPIES - 1))))
            first = copies[entry] + gradient[k, i]
            second = copies[entry + np.uint64(1)] + curvature[k, i]
            copies[entry] = first
            copies[entry + np.uint64(1)] = second
        for leaf in range(len(scratch)):
            for part in range(2):
                total = 0.0
                for copy in range(_COPIES):
                    total += scratch[leaf, copy, part]
                sums[k, leaf, part] = total


@jit
def _add_values(leaves: np.ndarray, values: np.ndarray, scores: np.ndarray) -> None:
    for k in range(len(scores)):
        for i in range(scores.shape[1]):
            scores[k, i] += values[k, leaves[i]]
