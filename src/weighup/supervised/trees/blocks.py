"""The rows of a fit, in blocks of one size that threads can work on apart.

The blocks depend on the table's shape alone, so sums come out the same on any number of threads.
"""

import math
import tempfile
from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.products import read_only
from weighup.numerics.routing import leaf_type, route
from weighup.numerics.row_vectors import TILE, WORD, aligned
from weighup.numerics.simd import prefetch
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.supervised.trees.binning import Rows

#: The copies of a leaf's sums, so that neighbouring rows in one leaf do not wait for each other.
COPIES = 4


def zeros(shape: tuple[int, ...], dtype: type, on_disk: bool) -> np.ndarray:
    """A new array. One `on_disk` is mapped to a nameless temporary file, which goes with it."""
    if not on_disk or 0 in shape:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)


class Blocks(NamedTuple):
    """The last block may end with a few rows of padding, which `y` and `weight` lack."""

    #: The codes: (blocks, tiles, columns, TILE).
    tiles: np.ndarray
    #: Each row's leaf in the latest tree: (blocks, tiles × TILE).
    leaves: np.ndarray
    #: Shape (blocks, outputs, rows in a block).
    scores: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, rows: Rows, intercept: np.ndarray, leaves: int) -> "Blocks":
        """For trees of up to so many `leaves`. The scores start at the intercept and offset."""
        codes = rows.binned.codes
        columns, total = codes.shape
        # Threads meet hundreds of times a round, so they need more work than usual to be of use.
        work = columns // 8 + 2 * len(intercept)
        count = len(row_blocks(total, work, shares=4))
        size = -(-total // count)
        shape = (count, -(-size // TILE), columns, TILE)
        on_disk = rows.binned.is_on_disk
        tiles = aligned(np.asarray(zeros((math.prod(shape) + WORD,), np.uint8, on_disk)), shape)
        scores = np.asarray(zeros((count, len(intercept), size), float, on_disk))

        def fill(block: int) -> None:
            own = slice(block * size, (block + 1) * size)
            length = codes[:, own].shape[1]
            whole, rest = divmod(length, TILE)
            by_tile = codes[:, own][:, : whole * TILE].reshape(columns, whole, TILE)
            tiles[block, :whole] = by_tile.swapaxes(0, 1)
            tiles[block, whole : whole + 1, :, :rest] = codes[:, own][:, whole * TILE :]
            scores[block] = intercept[:, None]
            if rows.offset is not None:
                scores[block, :, :length] += rows.offset[..., own]

        list(in_parallel(fill, range(count)))
        return cls(
            tiles,
            np.asarray(zeros((count, shape[1] * TILE), leaf_type(leaves), on_disk)),
            scores,
            read_only(np.ascontiguousarray(rows.y, float)),
            read_only(np.ascontiguousarray(rows.weight, float)),
        )

    def outcomes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each block's outcomes and weights. The padding repeats an outcome, and has no weight."""
        count, _, size = self.scores.shape
        parts = []
        for start in range(0, count * size, size):
            y = self.y[start : start + size]
            weight = self.weight[start : start + size]
            if padding := size - len(y):
                y = read_only(np.append(y, np.full(padding, self.y[-1])))
                weight = read_only(np.append(weight, np.zeros(padding)))
            parts.append((y, weight))
        return parts


@jit
def add_trees(
    tiles: np.ndarray,
    leaves: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    steps: np.ndarray,
    values: np.ndarray,
) -> None:
    """Add some trees to one block's scores. Tree t has the first sizes[t] of steps[t]."""
    for t in range(len(sizes)):
        find_leaves(tiles, steps[t, : sizes[t]], leaves)
        add_values(leaves, values[t], scores)


@jit_inner
def find_leaves(tiles: np.ndarray, steps: np.ndarray, leaves: np.ndarray) -> None:
    """Write the leaf of each of a block's rows."""
    for t in range(len(tiles)):
        # A tree reads the columns in no order that the CPU could foresee.
        for column in range(tiles.shape[1] if tiles.shape[1] <= len(steps) else 0):
            for start in range(0, TILE, WORD):
                prefetch(tiles, (t + 1, column, start))
        route(tiles[t], steps, leaves[t * TILE :])


@jit_inner
def add_values(leaves: np.ndarray, values: np.ndarray, scores: np.ndarray) -> None:
    """Add to each row's `scores` its leaf's `values`, which have shape (outputs, leaves)."""
    for k in range(len(scores)):
        for i in range(scores.shape[1]):
            scores[k, i] += values[k, leaves[i]]


@jit_inner
def sum_by_leaf(
    leaves: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, sums: np.ndarray
) -> None:
    """Write `sums` of shape (outputs, leaves, COPIES, 2), whose copies are yet to be added up."""
    for k in range(len(gradient)):
        copies = sums[k].flat
        for place in range(sums[k].size):
            copies[place] = 0.0
        for i in range(gradient.shape[1]):
            entry = np.uint64(2 * (COPIES * leaves[i] + (i & (COPIES - 1))))
            first = copies[entry] + gradient[k, i]
            second = copies[entry + np.uint64(1)] + curvature[k, i]
            copies[entry] = first
            copies[entry + np.uint64(1)] = second
