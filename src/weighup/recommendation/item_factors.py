"""Items' latent factors, from a truncated singular value decomposition of who took what.

Busy users and popular items are scaled down first, or they would take up the leading factors. One
decomposition holds every smaller one, so trying a number of factors takes no further fit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from weighup.numerics.jit import jit
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.recommendation.item_lists import ItemLists

#: The powers of a user's and an item's number of pairs by which an entry is divided.
_USER_DAMPING, _ITEM_DAMPING = 0.35, 0.25
_PASSES = 2  # of subspace iteration (Halko, Martinsson and Tropp, 2011)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The right singular vectors as the columns of `axes`, with the squared singular values."""

    axes: np.ndarray
    squares: np.ndarray
    item_scale: np.ndarray

    @classmethod
    def of(cls, taken: ItemLists, start: np.ndarray) -> "Spectrum":
        """`start` has a row for each item, and a column for each factor: random, or a guess."""
        item_scale = (np.bincount(taken.items, minlength=len(start)) + 1.0) ** -_ITEM_DAMPING
        entries = ((taken.sizes + 1.0) ** -_USER_DAMPING)[taken.owners] * item_scale[taken.items]
        entries = entries.astype(np.float32)
        takers, their_entries = transposed(taken, entries, len(start))
        axes = start
        for _ in range(_PASSES):
            axes = weighted_sums(takers, their_entries, weighted_sums(taken, entries, axes))
            squares, rotation = _principal(axes)
            axes = axes @ (rotation / np.sqrt(squares)).astype(np.float32)
        squares, rotation = _principal(weighted_sums(taken, entries, axes))
        return cls(axes @ rotation.astype(np.float32), squares, item_scale.astype(np.float32))

    def factors(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each item's factors as evidence of a user's taste, and as a candidate for that taste.

        The later factors are mostly noise, so they fade as in a ridge regression.
        """
        axes, squares = self.axes[:, :count], self.squares[:count]
        fading = squares / (squares + squares[len(squares) // 8])
        scale = self.item_scale[:, None]
        return axes * scale * fading.astype(np.float32), axes / scale


def _principal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of the rows' Gram matrix that are above rounding, and their eigenvectors."""
    squares, vectors = np.linalg.eigh((rows.T @ rows).astype(float))
    kept = np.flatnonzero(squares > 1e-6 * squares[-1])[::-1]
    return squares[kept], vectors[:, kept]


def transposed(lists: ItemLists, values: np.ndarray, items: int) -> tuple[ItemLists, np.ndarray]:
    """For each item, the lists that have it, and the entries' values in that order."""
    matrix = csr_array((values, lists.items, lists.ends), shape=(len(lists), items)).tocsc()
    return ItemLists(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)), matrix.data


def weighted_sums(lists: ItemLists, weights: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """For each list, the sum of its items' `vectors`, each times its entry's weight."""
    sums = np.zeros((len(lists), vectors.shape[1]), np.float32)

    def of_block(rows: slice) -> None:
        _add_rows(lists.ends[rows.start : rows.stop + 1], lists.items, weights, vectors, sums[rows])

    work = len(lists.items) * vectors.shape[1] // (8 * max(len(lists), 1))
    list(in_parallel(of_block, row_blocks(len(lists), work, 2**24)))
    return sums


@jit
def _add_rows(
    ends: np.ndarray, items: np.ndarray, weights: np.ndarray, vectors: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(sums)):
        total = sums[row]
        for entry in range(ends[row], ends[row + 1]):
            vector, weight = vectors[items[entry]], weights[entry]
            for k in range(len(total)):
                total[k] += weight * vector[k]
