"""The shift and scale that put a table's columns on one footing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.data.source import Block, Source
from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, as_lines, as_rows, read_only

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
    sums, squares = np.zeros(columns), np.zeros(columns)
    if isinstance(X, np.ndarray):
        pivot = X[pivot_row].astype(float)
        _add_moments(*as_lines(X), read_only(weight), pivot, sums, squares)
    else:
        entries = slice(*X.indptr[pivot_row : pivot_row + 2])
        pivot = np.bincount(X.indices[entries], X.data[entries], columns).astype(float)
        stored = np.zeros((2, columns))
        _add_stored_moments(as_rows(X), read_only(weight), pivot, sums, squares, stored)
        unstored = np.where(stored[1] == np.count_nonzero(weight), 0, total - stored[0])
    with np.errstate(invalid="ignore", over="ignore"):
        if not isinstance(X, np.ndarray):
            sums -= unstored * pivot
            squares += unstored * pivot**2
        step = sums / (total or 1.0)
        return _Moments(total, pivot + step, squares - step * sums)


@jit
def _add_stored_moments(
    rows: Rows,
    weight: np.ndarray,
    pivot: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    stored: np.ndarray,
) -> None:
    """`stored` receives the weight of each column's entries, and how many have any."""
    values, indices, ends = rows
    for i in range(len(weight)):
        own = weight[i]
        for at in range(np.uintp(ends[i]), np.uintp(ends[i + 1])):
            j = np.uintp(indices[at])
            apart = values[at] - pivot[j]
            sums[j] += own * apart
            squares[j] += own * apart * apart
            stored[0, j] += own
            stored[1, j] += own > 0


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
