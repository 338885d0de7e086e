"""Class means and the scatter about them, and the principal axes of such a scatter.

A tall table gives its Gram matrix in one pass. A wide one has no more axes than rows, and they
come from the rows' products with each other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from weighup.data.source import Block, Source
from weighup.numerics.gram import gram
from weighup.numerics.threads import in_parallel, row_blocks


@dataclass(frozen=True, eq=False)
class Scatter:
    """Each class's total weight and mean, and the summed squares about them. Two of them add."""

    weights: np.ndarray
    means: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, source: Source, classes: int = 1) -> "Scatter":
        """A block's outcomes are its rows' classes, unless there is only one class."""
        with np.errstate(invalid="ignore", over="ignore"):
            scatter = source.sum(lambda block: _of_block(block, classes))
        if not np.isfinite(scatter.squares.diagonal()).all():
            source.check_finite()
        return scatter

    def __add__(self, other: "Scatter") -> "Scatter":
        weights, apart = self.weights + other.weights, other.means - self.means
        share = other.weights / np.maximum(weights, 1e-300)
        between = (apart.T * (self.weights * share)) @ apart
        return Scatter(
            weights, self.means + apart * share[:, None], self.squares + other.squares + between
        )

    def faded(self, share: float) -> "Scatter":
        return Scatter(self.weights * share, self.means, self.squares * share)


def _of_block(block: Block, classes: int) -> Scatter:
    """Sums are taken about the median of a few rows, so no offset cancels any digits."""
    few = block.X[np.flatnonzero(block.weight)[:: max(1, len(block) // 9)]]
    few = np.sort(few if isinstance(few, np.ndarray) else few.toarray(), axis=0).astype(float)
    shift = few[len(few) // 2] if len(few) else np.zeros(block.X.shape[1])
    members = (
        np.ones((1, len(block))) if classes == 1 else 1.0 * (block.y == np.arange(classes)[:, None])
    )
    sums = gram(block.X, shift, np.ones(len(shift)), block.weight, members)
    weights, totals = sums.diagonal()[:classes], sums[:classes, classes:]
    means = totals / np.maximum(weights, 1e-300)[:, None]
    return Scatter(weights.copy(), shift + means, sums[classes:, classes:] - totals.T @ means)


def axes_of(squares: np.ndarray, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of a scatter matrix, falling, and their eigenvectors as rows."""
    size = len(squares)
    if count is not None and 5 * count < size:
        values, vectors = eigh(
            squares, subset_by_index=(size - count, size - 1), check_finite=False
        )
    else:
        values, vectors = np.linalg.eigh(squares)
    return np.maximum(values[::-1][:count], 0), np.ascontiguousarray(vectors.T[::-1][:count])


@dataclass(frozen=True, eq=False)
class WideRows:
    """Dense rows with more columns than rows, less their `mean`. No centred copy is made."""

    X: np.ndarray
    mean: np.ndarray

    @cached_property
    def _cuts(self) -> list[slice]:
        return row_blocks(self.X.shape[1], len(self.X), largest=2**21)

    @cached_property
    def products(self) -> np.ndarray:
        def of_columns(cut: slice) -> np.ndarray:
            part = self.X[:, cut] - self.mean[cut]
            return part @ part.T

        with np.errstate(invalid="ignore", over="ignore"):
            return sum(in_parallel(of_columns, self._cuts), np.zeros(()))

    def axes(self, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """As `axes_of` would give for the columns' scatter, but only those with any variance."""
        values, mixes = axes_of(self.products, count)
        real = values > 1e-13 * len(self.X) ** 0.5 * values[0]
        mixes = mixes[real] / np.sqrt(values[real, None])
        parts = in_parallel(lambda cut: mixes @ (self.X[:, cut] - self.mean[cut]), self._cuts)
        return values[real], np.hstack(list(parts))
