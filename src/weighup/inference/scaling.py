"""The shift and scale that put a table's columns on one footing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.data.source import Block, Source
from weighup.numerics.jit import jit
from weighup.numerics.products import as_lines, read_only

_SAMPLE_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Scaling:
    """z = (x − shift) / scale. A column that says nothing has an infinite scale."""

    shift: np.ndarray
    scale: np.ndarray

    @cached_property
    def far_off(self) -> bool:
        """Whether shifting after a product, in place of before it, would lose many digits."""
        return bool((np.abs(self.shift) > 1e4 * self.scale).any())

    @classmethod
    def of(cls, source: Source, centre: bool = True, exact: bool = True) -> "Scaling":
        """Weighted means and standard deviations. Unless `exact`, those of a sample may do."""
        if not exact and source.rows > 8 * _SAMPLE_ROWS:
            sample = source.sample(_SAMPLE_ROWS)
            mean, deviation = moments(sample)
            if np.isfinite(deviation).all() and deviation.all():
                return cls(mean * centre, deviation)
        mean, deviation = moments(source)
        if not np.isfinite(deviation).all():
            source.check_finite()
        scale = deviation if centre else np.where(deviation > 0, deviation, np.abs(mean))
        return cls(mean * centre, np.where(scale > 0, scale, np.inf))


@dataclass(frozen=True)
class _Moments:
    """A total weight, column means and sums of squared deviations, which merge with +."""

    weight: float
    mean: np.ndarray
    squares: np.ndarray

    def __add__(self, other: "_Moments") -> "_Moments":
        weight, apart = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        squares = self.squares + other.squares + apart**2 * self.weight * share
        return _Moments(weight, self.mean + apart * share, squares)


def moments(source: Source) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation."""
    with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
        sums = source.sum(_block_moments)
        return sums.mean, np.sqrt(np.maximum(sums.squares, 0) / sums.weight)


def _block_moments(block: Block) -> _Moments:
    """Sums are taken about one real row, so a constant column's variance is exactly zero."""
    X, weight, total = block.X, block.weight, block.weight.sum()
    columns, pivot_row = X.shape[1], int(weight.argmax())
    if isinstance(X, np.ndarray):
        pivot, (sums, squares) = X[pivot_row].astype(float), np.zeros((2, columns))
        _add_moments(*as_lines(X), read_only(weight), pivot, sums, squares)
    else:
        pivot = X[[pivot_row]].toarray()[0].astype(float)
        stored = np.repeat(weight, np.diff(X.indptr))
        apart = X.data - pivot[X.indices]
        unstored = total - np.bincount(X.indices, stored, columns)
        unstored[np.bincount(X.indices, stored > 0, columns) == np.count_nonzero(weight)] = 0
        sums = np.bincount(X.indices, stored * apart, columns) - unstored * pivot
        squares = np.bincount(X.indices, stored * apart**2, columns) + unstored * pivot**2
    with np.errstate(invalid="ignore", over="ignore"):
        step = sums / (total or 1.0)
        return _Moments(total, pivot + step, squares - step * sums)


@jit
def _add_moments(
    lines: np.ndarray,
    by_column: bool,
    weight: np.ndarray,
    pivot: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    for line in range(len(lines)):
        if by_column:
            first = second = 0.0
            for i in range(len(weight)):
                apart = lines[line, i] - pivot[line]
                first += weight[i] * apart
                second += weight[i] * apart * apart
            sums[line], squares[line] = first, second
        else:
            for j in range(len(pivot)):
                apart = lines[line, j] - pivot[j]
                sums[j] += weight[line] * apart
                squares[j] += weight[line] * apart * apart
