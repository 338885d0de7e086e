"""A mixture of normal densities, fitted by expectation and maximisation.

One pass does both halves of a step. A chunk of rows is turned so that rows fill the vector lanes,
each component's responsibilities are found, and its weighted sums are added while the chunk is
still cached. Sums are taken about the component's own mean, so no offset cancels digits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.data.source import Arrays, Block, Source
from weighup.errors import InputError
from weighup.inference.scaling import moments
from weighup.numerics.elementary import exp, log
from weighup.numerics.finite import refuse_overflow
from weighup.numerics.gram import aligned_zeros
from weighup.numerics.jit import jit
from weighup.numerics.products import add_thin_product, dot_lines, read_only
from weighup.numerics.threads import serial_blas
from weighup.unsupervised.lloyd import lloyd
from weighup.unsupervised.seeding import spread_centres

SHAPES = ("full", "tied", "diag", "spherical")
_CHUNK = 128


@dataclass(frozen=True, eq=False)
class Mixture:
    """`covariances` has shape (components, d, d), or (components, d) if they are diagonal."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    def __post_init__(self) -> None:
        count, size = self.means.shape
        if self.weights.shape != (count,) or self.covariances.shape not in (
            (count, size),
            (count, size, size),
        ):
            raise ValueError("a mixture's parts do not match")

    @cached_property
    def whiteners(self) -> np.ndarray:
        """W with W·(x − mean) standard normal: lower triangles, or diagonals as single rows."""
        try:
            if self.covariances.ndim == 3:
                return np.tril(np.linalg.inv(np.linalg.cholesky(self.covariances)))
            if (self.covariances > 0).all():
                return self.covariances[:, None] ** -0.5
        except np.linalg.LinAlgError:
            pass
        raise InputError(
            "A component has collapsed onto a few rows. Raise reg_covar, or ask for fewer."
        )

    @cached_property
    def _levels(self) -> np.ndarray:
        diagonals = (
            self.whiteners.diagonal(0, 1, 2) if self.covariances.ndim == 3 else self.whiteners[:, 0]
        )
        return np.log(self.weights.clip(1e-300)) + np.log(diagonals / np.sqrt(2 * np.pi)).sum(
            axis=1
        )

    def sweep(
        self, block: Block, sums: bool, out: np.ndarray | None = None, hard: bool = False
    ) -> "Sums":
        """The log likelihood, and if asked the sums for the next step.

        `out` receives each row's responsibilities and last its log density. With `hard`, a row
        belongs wholly to its likeliest component.
        """
        (count, size), depth = self.means.shape, self.whiteners.shape[1]
        totals = np.zeros((count * sums, depth + 2, size))
        scratch = aligned_zeros((3 * size + count + 3) * _CHUNK).reshape(-1, _CHUNK)
        model = self.means, self.whiteners, self._levels, self.covariances.ndim == 3, hard
        out = np.empty((0, 0)) if out is None else out
        return Sums(
            _sweep(read_only(block.X), read_only(block.weight), *model, totals, out, scratch),
            totals,
        )

    def judge(self, X: np.ndarray) -> np.ndarray:
        """Each row's responsibilities, and last its log density."""
        out = np.empty((len(X), len(self.weights) + 1))
        total = Arrays.of(X).sum(
            lambda b: self.sweep(b, False, out[b.start : b.start + len(b)]).likelihood
        )
        if not np.isfinite(total):
            refuse_overflow(X)
        return out

    def stepped(self, sums: "Sums", shape: str, floor: np.ndarray) -> "Mixture":
        """The mixture that is likeliest given these sums, which were taken about this one's
        means."""
        weights = sums.totals[:, -1, 0] + 1e-15 * sums.totals[:, -1, 0].sum() / len(self.weights)
        moves = sums.totals[:, -2] / weights[:, None]
        seconds = sums.totals[:, :-2] / weights[:, None, None]
        weights = weights / weights.sum()
        if shape in ("diag", "spherical"):
            spread = np.maximum(seconds[:, 0] - moves**2, 0) + floor
            spread = spread if shape == "diag" else 0 * spread + spread.mean(axis=1, keepdims=True)
        else:
            spread = (
                seconds
                + np.tril(seconds, -1).mT
                - moves[:, None] * moves[:, :, None]
                + np.diag(floor)
            )
            spread = spread if shape == "full" else 0 * spread + np.tensordot(weights, spread, 1)
        return Mixture(weights, self.means + moves, spread)

    @property
    def variances(self) -> np.ndarray:
        return (
            self.covariances.diagonal(0, 1, 2) if self.covariances.ndim == 3 else self.covariances
        )

    def as_sums(self, weight: float, floor: np.ndarray) -> "Sums":
        """The sums of rows of this total weight, from which `stepped` would give this mixture."""
        full, (count, size) = self.covariances.ndim == 3, self.means.shape
        seconds = (
            np.tril(self.covariances - np.diag(floor))
            if full
            else (self.covariances - floor)[:, None]
        )
        totals = np.concatenate(
            [seconds, np.zeros((count, 1, size)), np.ones((count, 1, size))], axis=1
        )
        return Sums(0.0, totals * weight * self.weights[:, None, None])

    def parameters(self, shape: str) -> int:
        (count, size), triangle = self.means.shape, sum(range(self.means.shape[1] + 1))
        spreads = {
            "full": count * triangle,
            "tied": triangle,
            "diag": count * size,
            "spherical": count,
        }
        return spreads[shape] + count * size + count - 1

    def sample(self, rows: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        labels = random.choice(len(self.weights), rows, p=self.weights / self.weights.sum())
        X, full = random.standard_normal((rows, self.means.shape[1])), self.covariances.ndim == 3
        for k, (mean, spread) in enumerate(zip(self.means, self.covariances, strict=True)):
            own = X[labels == k]
            X[labels == k] = mean + (
                own @ np.linalg.cholesky(spread).T if full else own * np.sqrt(spread)
            )
        return X, labels


@dataclass(frozen=True, eq=False)
class Sums:
    """For each component: second moments (a lower triangle, or one row), first moments, weight."""

    likelihood: float
    totals: np.ndarray

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.likelihood + other.likelihood, self.totals + other.totals)


@dataclass(frozen=True, eq=False)
class Climb:
    """`likelihoods` are the mean log likelihoods before each step."""

    mixture: Mixture
    likelihoods: list[float]
    weight: float
    converged: bool
    bic: float


@dataclass(frozen=True, eq=False)
class EM:
    """`floor` is added to each column's variance."""

    source: Source
    shape: str
    floor: np.ndarray
    tolerance: float = 1e-3
    most: int = 100

    def around(self, centres: np.ndarray) -> Mixture:
        """The mixture of the rows nearest to each centre."""
        count, size = centres.shape
        unit = np.ones(size) if self.shape in ("diag", "spherical") else np.eye(size)
        even = Mixture(
            np.full(count, 1 / count),
            centres,
            np.array([unit * self.floor.max(initial=1e-100)] * count),
        )
        return even.stepped(self.sums(even, hard=True), self.shape, self.floor)

    def sums(self, mixture: Mixture, hard: bool = False) -> Sums:
        mixture.whiteners  # noqa: B018 (computed here, before the threads ask for it)
        with np.errstate(invalid="ignore"):
            sums = self.source.sum(lambda block: mixture.sweep(block, True, hard=hard))
        if not np.isfinite(sums.totals).all():
            self.source.check_finite()
        return sums

    def start(self, count: int, random: np.random.Generator) -> Mixture:
        """From k-means, on a sample if the table is large."""
        centres = spread_centres(self.source, count, random)
        sample = self.source.sample(max(5000, 100 * count))
        if sample.rows < self.source.rows:  # a centre that the sample lacks keeps a row
            sample = Arrays(Block.join([sample.whole, Arrays.of(centres).whole]))
        return self.around(
            lloyd(sample, centres, 1e-4 * np.mean(moments(sample)[1] ** 2), 100).centres
        )

    def climb(self, mixture: Mixture) -> Climb:
        likelihoods, converged = list[float](), False
        with serial_blas():
            while not converged and len(likelihoods) < self.most:
                sums = self.sums(mixture)
                weight = float(sums.totals[:, -1, 0].sum())
                likelihoods.append(sums.likelihood / weight)
                mixture = mixture.stepped(sums, self.shape, self.floor)
                converged = (
                    len(likelihoods) > 1 and abs(likelihoods[-1] - likelihoods[-2]) < self.tolerance
                )
        bic = -2 * sums.likelihood + mixture.parameters(self.shape) * np.log(max(weight, 1))
        return Climb(mixture, likelihoods, weight, converged, bic)

    def best_count(self, most: int, tries: int, random: np.random.Generator) -> Climb:
        """The fit with the least BIC. The search stops three counts past the best."""
        best = self.climb(self.start(1, random))
        # A component of no more rows than columns is a spike, whose likelihood means nothing.
        fewest = self.source.columns + 1.5 if self.shape == "full" else 2.5
        for count in range(2, min(most, self.source.rows) + 1):
            if count > len(best.mixture.weights) + 3:
                break
            climbs = (self.climb(self.start(count, random)) for _ in range(tries))
            sound = [c for c in climbs if c.mixture.weights.min() * self.source.rows >= fewest]
            best = min([best, *sound], key=lambda climb: climb.bic)
        return best


@jit
def _sweep(
    X: np.ndarray,
    weight: np.ndarray,
    means: np.ndarray,
    whiteners: np.ndarray,
    levels: np.ndarray,
    full: bool,
    hard: bool,
    totals: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
) -> float:
    (count, size), likelihood = means.shape, 0.0
    x, apart, white = scratch[:size], scratch[size : 2 * size], scratch[2 * size : 3 * size]
    shares, top, total, weighted = scratch[3 * size : -3], scratch[-3], scratch[-2], scratch[-1]
    for start in range(0, len(X), _CHUNK):
        rows = min(_CHUNK, len(X) - start)
        for i in range(rows):
            for j in range(size):
                x[j, i] = X[start + i, j]
        for i in range(_CHUNK):
            top[i], total[i] = -np.inf, 0.0
        for k in range(count):
            _subtract(x, means[k], apart)
            _log_density(apart, whiteners[k], full, levels[k], white, shares[k])
            for i in range(_CHUNK):
                top[i] = shares[k, i] if shares[k, i] > top[i] else top[i]
        for k in range(count):
            for i in range(_CHUNK):
                gap = shares[k, i] - top[i]
                shares[k, i] = 0.0 if gap < (0.0 if hard else -300.0) else exp(gap)
                total[i] += shares[k, i]
        for i in range(_CHUNK):
            top[i], total[i] = top[i] + log(total[i]), 1 / total[i]
        for i in range(rows):
            likelihood += weight[start + i] * top[i]
        for i in range(rows if len(out) else 0):
            for k in range(count):
                out[start + i, k] = shares[k, i] * total[i]
            out[start + i, count] = top[i]
        for i in range(_CHUNK):
            total[i] = total[i] * weight[start + i] if i < rows else 0.0
        for k in range(len(totals)):
            for i in range(_CHUNK):
                weighted[i] = shares[k, i] * total[i]
            _subtract(x, means[k], apart)
            _add_moments(apart, weighted, full, white[0], totals[k])
    return likelihood


@jit
def _subtract(x: np.ndarray, mean: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(mean)):
        centre = mean[j]
        for i in range(_CHUNK):
            out[j, i] = x[j, i] - centre


@jit
def _log_density(
    apart: np.ndarray,
    whitener: np.ndarray,
    full: bool,
    level: float,
    white: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(_CHUNK):
        out[i] = level
    for j in range(len(apart)):
        if full and j % 4 == 0:  # four rows of the triangle at a time
            for row in range(j, min(j + 4, len(apart))):
                for i in range(_CHUNK):
                    white[row, i] = 0.0
            add_thin_product(whitener[j : j + 4, : j + 4], apart, white[j : j + 4])
        line, factor = (white[j], 0.5) if full else (apart[j], 0.5 * whitener[0, j] ** 2)
        for i in range(_CHUNK):
            out[i] -= factor * line[i] * line[i]


@jit
def _add_moments(
    apart: np.ndarray, weight: np.ndarray, full: bool, line: np.ndarray, out: np.ndarray
) -> None:
    total = 0.0
    for i in range(_CHUNK):
        total += weight[i]
    out[-1, 0] += total
    for j in range(len(apart) if total != 0 else 0):
        first = second = 0.0
        for i in range(_CHUNK):
            line[i] = weight[i] * apart[j, i]
            first, second = first + line[i], second + line[i] * apart[j, i]
        out[-2, j] += first
        out[j * full, j] += second
        if full:
            dot_lines(apart[:j], line, out[j], 0)
