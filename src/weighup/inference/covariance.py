"""Class means and the scatter about them, and the principal axes of such a scatter.

A tall table gives its Gram matrix in one pass. A wide one has no more axes than rows, and they
come from the rows' products with each other.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh, lapack

from weighup.data.source import Block, Source
from weighup.errors import check_range
from weighup.numerics.gram import aligned_zeros, gram
from weighup.numerics.products import add_thin_product, read_only
from weighup.numerics.simd import LANES
from weighup.numerics.threads import SHORT_PASS, in_parallel, row_blocks

_LANCZOS_MISS = 1e-10  # the largest residual of an axis, as a share of the first eigenvalue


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

    def faded(self, forget: float) -> "Scatter":
        """With this share of every row's weight dropped."""
        kept = 1 - check_range("forget", forget, 0, 1)
        return Scatter(self.weights * kept, self.means, self.squares * kept)


def _of_block(block: Block, classes: int) -> Scatter:
    """Sums are taken about the median of a few rows, so no offset cancels any digits."""
    few = block.X[np.flatnonzero(block.weight != 0)[:: max(1, len(block) // 9)]]
    few = np.sort(few if isinstance(few, np.ndarray) else few.toarray(), axis=0).astype(float)
    shift = few[len(few) // 2] if len(few) else np.zeros(block.X.shape[1])
    members = (
        np.ones((1, len(block))) if classes == 1 else 1.0 * (block.y == np.arange(classes)[:, None])
    )
    sums = gram(block.X, shift, np.ones(len(shift)), block.weight, members)
    weights, totals = sums.diagonal()[:classes], sums[:classes, classes:]
    means = totals / np.maximum(weights, 1e-300)[:, None]
    return Scatter(weights.copy(), shift + means, sums[classes:, classes:] - totals.T @ means)


def axes_of(
    squares: np.ndarray, count: int | None = None, graded: bool = True, tolerance: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of a scatter matrix, falling, and their eigenvectors as rows.

    If it may be `graded`, with columns in very different units, the small ones keep their digits.
    An axis may keep a residual of `tolerance` times the least of the eigenvalues that are returned.
    """
    size, scale = len(squares), np.sqrt(np.abs(squares.diagonal()))
    if graded and scale.max() > 1e4 * scale[scale > 0].min(initial=np.inf):
        scale, order = np.where(scale > 0, scale, scale.max()), np.argsort(-scale)
        values, axes = axes_of(squares / scale / scale[:, None], graded=False)
        _, singular, sorted_axes = np.linalg.svd(
            (np.sqrt(values)[:, None] * axes * scale)[:, order]
        )
        return singular[:count] ** 2, sorted_axes[:count, np.argsort(order)]
    is_few = count is not None and size > max(400, 30 * count)
    if count and is_few and (found := _by_blocks(squares, count, tolerance)):
        return found
    return _largest(squares, count)


def _largest(squares: np.ndarray, count: int | None) -> tuple[np.ndarray, np.ndarray]:
    """LAPACK's answer, which reads the lower triangle alone."""
    size = len(squares)
    if count is not None and 5 * count < size:
        values, vectors = eigh(
            squares, subset_by_index=(size - count, size - 1), check_finite=False
        )
    else:
        values, vectors = np.linalg.eigh(squares)
    return np.maximum(values[::-1][:count], 0), np.ascontiguousarray(vectors.T[::-1][:count])


def _by_blocks(
    squares: np.ndarray, count: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """Block Lanczos: a pass over the matrix takes hardly longer for a few vectors than for one.

    None if the axes stand out too little for that to be the quicker way.
    """
    size, width = len(squares), -(-max(count, 8) // LANES) * LANES
    cuts = row_blocks(size, size, 2**62, 1 if squares.size < SHORT_PASS else 8)
    block = np.random.default_rng(0).standard_normal((width, size))
    thin = aligned_zeros(block.size).reshape(size, -1)

    def push(cut: slice) -> np.ndarray:
        add_thin_product(read_only(squares[cut]), thin, out := np.zeros(thin[cut].shape))
        return out

    most = size // 4 + width
    (bases, images), products = np.empty((2, most, size)), np.zeros((most, most))
    looks: list[tuple[int, float]] = []
    for step, end in enumerate(range(width, most, width), start=1):
        new = slice(end - width, end)
        earlier = bases[: new.start]
        block = _orthonormal(block)
        block = _orthonormal(block - block @ earlier.T @ earlier)  # what rounding left of those
        bases[new], thin[:] = block, block.T
        images[new] = np.concatenate(list(in_parallel(push, cuts))).T
        # Of the blocks so far, only the last two have a part in the image. The rest is the next.
        recent = slice(max(end - 2 * width, 0), end)
        products[new, recent] = images[new] @ bases[recent].T
        block = images[new] - products[new, recent] @ bases[recent]
        if step >= _next_look(looks) or end + width >= most:
            values, mixes = _largest(products[:end, :end], count)
            axes = mixes @ bases[:end]
            miss = np.linalg.norm(mixes @ images[:end] - values[:, None] * axes, axis=1).max()
            allowed = max(_LANCZOS_MISS * values[0], tolerance * values[-1])
            if miss <= allowed:
                return values, axes
            looks.append((step, float(miss / max(allowed, _LANCZOS_MISS * miss))))
    return None


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows whose span holds these, which are overwritten."""
    reflections, factors = lapack.dgeqrf(rows.T, overwrite_a=True)[:2]
    return lapack.dorgqr(reflections, factors, overwrite_a=True)[0].T


def _next_look(looks: list[tuple[int, float]]) -> float:
    """The step at which to look at the answer again, from the earlier looks' steps and misses.

    A miss is counted in multiples of what is allowed.
    A look can cost several passes. Misses fall ever faster, so it comes before they would at their
    last rate be small enough.
    """
    if len(looks) < 2:
        return 2 * len(looks) + 2
    (step_before, miss_before), (step, miss) = looks[-2:]
    if not miss < miss_before:
        return 1.5 * step
    rate = math.log(miss_before / miss) / (step - step_before)
    return step + min(0.6 * math.log(miss) / rate, step)


def largest_axes(
    times: Callable[[np.ndarray], np.ndarray], size: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """`axes_of` for a few axes of a large matrix, from its products with vectors."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    start = np.random.default_rng(0).standard_normal(size)
    values, vectors = eigsh(
        LinearOperator((size, size), times, dtype=float), count, which="LA", v0=start, tol=1e-12
    )
    return np.maximum(values[::-1], 0), np.ascontiguousarray(vectors.T[::-1])


def signed(axes: np.ndarray) -> np.ndarray:
    """Each axis pointing the way of its largest entry, or of the first that is as large."""
    sizes = np.abs(axes)
    largest = (sizes >= sizes.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
    axes *= np.where(axes[np.arange(len(axes)), largest] < 0, -1, 1)[:, None]
    return axes


def completed(axes: np.ndarray, count: int) -> np.ndarray:
    """These axes, and further ones at right angles to them."""
    if len(axes) >= count:
        return axes
    more = np.random.default_rng(0).standard_normal((count - len(axes), axes.shape[1]))
    return np.vstack([axes, np.linalg.qr((more - more @ axes.T @ axes).T)[0].T])


class WideRows:
    """Dense rows with more columns than rows, and their `products` once centred, without a copy."""

    def __init__(self, X: np.ndarray, centre: bool = True) -> None:
        self.X, self.mean = X, np.zeros(X.shape[1])
        self._cuts = row_blocks(X.shape[1], len(X), largest=2**21)

        def of_columns(cut: slice) -> np.ndarray:
            with np.errstate(invalid="ignore", over="ignore"):
                self.mean[cut] = X[:, cut].mean(axis=0, dtype=float) if centre else 0
                part = X[:, cut] - self.mean[cut]
                return part @ part.T

        with np.errstate(invalid="ignore", over="ignore"):
            self.products = sum(in_parallel(of_columns, self._cuts), np.zeros(()))

    def axes(
        self, count: int | None = None, share: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `axes_of` would give for the columns' scatter, but only those with any variance, and
        no more than hold this `share` of it."""
        values, mixes = axes_of(self.products, count, graded=False)
        real = values > 1e-13 * len(self.X) ** 0.5 * values[0]
        real &= values.cumsum() - values < (share or 2) * values.sum()
        mixes = mixes[real] / np.sqrt(values[real, None])
        axes = np.empty((len(mixes), len(self.mean)))

        def fill(cut: slice) -> None:
            near = np.abs(self.mean[cut]).max() < 1e3 * np.sqrt(values.sum() / self.X.size)
            axes[:, cut] = mixes @ (self.X[:, cut] if near else self.X[:, cut] - self.mean[cut])

        list(in_parallel(fill, self._cuts))
        return values[real], axes
