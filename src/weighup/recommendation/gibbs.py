"""Bayesian matrix factorisation by Gibbs sampling (Salakhutdinov and Mnih, 2008).

    rating = level + user's bias + item's bias + user's factors · item's factors + noise

Each side's biases and factors are normal about a linear function of its side information, with a
covariance that is itself sampled. So nothing needs tuning, and a newcomer starts from its kind.
"""

from dataclasses import dataclass

import numpy as np

from weighup.numerics.gram import aligned_zeros
from weighup.numerics.jit import jit
from weighup.numerics.simd import LANES, broadcast, fma, load, prefetch, store, total
from weighup.numerics.threads import in_parallel, row_blocks, serial_blas


@dataclass(frozen=True, eq=False)
class FactorPosterior:
    """One side's posterior: a row for each member, with the bias first and then the factors.

    A newcomer's factors are `side information @ slopes`, with the variances `spread`.
    """

    means: np.ndarray
    variances: np.ndarray
    slopes: np.ndarray
    spread: np.ndarray


class Side:
    """The users or the items, with their ratings in runs, and the sampler's present state."""

    def __init__(
        self,
        own: np.ndarray,
        other: np.ndarray,
        values: np.ndarray,
        information: np.ndarray,
        size: int,
        random: np.random.Generator,
    ) -> None:
        # The ratings by member, as in a sparse matrix: member m's are from ends[m] to ends[m + 1].
        order = np.argsort(own, kind="stable")
        self.counts = np.bincount(own, minlength=len(information))
        self.ends = np.append(0, self.counts.cumsum())
        self.other = other[order].astype(np.int32)
        self.values = values[order]

        self.size = size
        self.information = information
        self.rated = np.flatnonzero(self.counts)
        self.known = information[self.rated]
        self.gram = self.known.T @ self.known

        # Each member's row is padded to whole vectors.
        padded = -(-size // LANES) * LANES
        self.factors = aligned_zeros(len(information) * padded).reshape(len(information), padded)
        self.factors[:, 1:size] = 0.1 * random.standard_normal((len(information), size - 1))
        self.slopes, self.shrinkage = np.zeros((information.shape[1], size)), 5.0
        self.precision = np.diag([5.0, *[8.0] * (size - 1)])
        self.sums = [np.zeros(part.shape) for part in (self.slopes, self.precision)]
        self.moments, self.kept = np.zeros((2, len(information), size)), 0
        work = np.append(0, (self.counts + 4 * size).cumsum())
        bounds = [
            *work.searchsorted([cut.start for cut in row_blocks(int(work[-1]), 2 * size, 2**24)]),
            len(information),
        ]
        self.blocks = list(zip(bounds, bounds[1:], random.spawn(len(bounds) - 1), strict=False))

    def draw(self, other_side: "Side", noise_precision: float, keep: bool) -> float:
        """New factors for all, given the other side's. Returns the ratings' squared error."""
        size = self.size
        seen = aligned_zeros(other_side.factors.size).reshape(other_side.factors.shape)
        seen[:], biases = other_side.factors, other_side.factors[:, 0].copy()
        seen[:, 0] = 1
        precision, pulls = self.precision, self.information @ (self.slopes @ self.precision)
        ratings = self.ends, self.other, self.values, seen, biases, noise_precision
        self.kept += keep

        def of_block(block: tuple[int, int, np.random.Generator]) -> float:
            start, stop, random = block
            normals = random.standard_normal((stop - start, size), np.float32)
            scratch = aligned_zeros((seen.shape[1] + 3) * seen.shape[1])
            return _draw(
                start,
                *ratings,
                precision,
                pulls,
                normals,
                self.factors,
                self.moments,
                keep,
                scratch.reshape(-1, seen.shape[1]),
            )

        return sum(in_parallel(of_block, self.blocks))

    def draw_prior(self, random: np.random.Generator, keep: bool) -> None:
        """New slopes and precision. The first column of information is a constant."""
        factors, size = self.factors[self.rated, : self.size], self.size
        ridge = np.append(1.0, np.full(len(self.gram) - 1, self.shrinkage))
        inverse = np.linalg.inv(self.gram + np.diag(ridge))
        moments = self.known.T @ factors
        centre = inverse @ moments
        scatter = factors.T @ factors - moments.T @ centre + np.eye(size)
        # Bartlett's decomposition of a Wishart draw.
        factor = np.tril(random.standard_normal((size, size)), -1) + np.diag(
            np.sqrt(random.chisquare(len(factors) + 2 * size - np.arange(size)))
        )
        root = np.linalg.cholesky(np.linalg.inv(scatter)) @ factor
        self.precision = root @ root.T
        self.slopes = centre + np.linalg.cholesky(inverse) @ random.standard_normal(
            centre.shape
        ) @ np.linalg.inv(root)
        self.shrinkage = random.gamma(1 + self.slopes[1:].size / 2) / (
            0.1 + np.square(self.slopes[1:] @ root).sum() / 2
        )
        if keep:
            self.sums = [self.sums[0] + centre, self.sums[1] + np.linalg.inv(self.precision)]

    def posterior(self) -> FactorPosterior:
        means, squares = self.moments / self.kept
        return FactorPosterior(
            means,
            np.maximum(squares - means**2, 0),
            self.sums[0] / self.kept,
            self.sums[1].diagonal() / self.kept,
        )


def sample(
    users: Side,
    items: Side,
    sweeps: int,
    random: np.random.Generator,
) -> float:
    """Run the sampler, and return the noise's variance."""
    noise_precision = 2.0
    noises = []
    with serial_blas():
        for sweep in range(sweeps):
            keep = sweep >= sweeps // 3
            users.draw(items, noise_precision, keep)
            error = items.draw(users, noise_precision, keep)
            # The first sweeps keep the starting priors, while the factors are still random.
            if sweep >= min(3, sweeps // 3):
                users.draw_prior(random, keep)
                items.draw_prior(random, keep)
            if sweep >= sweeps // 6:
                noise_precision = random.gamma(1 + len(users.values) / 2) / (0.05 + error / 2)
            if keep:
                noises.append(1 / noise_precision)
    return float(np.mean(noises))


@jit
def _draw(
    first: int,
    ends: np.ndarray,
    other: np.ndarray,
    values: np.ndarray,
    seen: np.ndarray,
    biases: np.ndarray,
    noise_precision: float,
    precision: np.ndarray,
    pulls: np.ndarray,
    normals: np.ndarray,
    factors: np.ndarray,
    moments: np.ndarray,
    keep: bool,
    scratch: np.ndarray,
) -> float:
    """Each member's factors are a Bayesian regression on those of its partners in ratings."""
    size, error = len(precision), 0.0
    matrix, pull, mean, inverse = scratch[:-3], scratch[-3], scratch[-2], scratch[-1]
    for member in range(first, first + len(normals)):
        start, stop, drawn = ends[member], ends[member + 1], factors[member]
        _sum_products(other[start:stop], values[start:stop], seen, biases, size, matrix, pull)
        for a in range(size):  # Cholesky's factor, and the first of two triangular solves
            for b in range(a + 1):
                entry = noise_precision * matrix[a, b] + precision[a, b]
                for k in range(b):
                    entry -= matrix[a, k] * matrix[b, k]
                if b == a:
                    inverse[a] = 1 / np.sqrt(entry)
                matrix[a, b] = entry * inverse[b]
            entry = noise_precision * pull[a] + pulls[member, a]
            for k in range(a):
                entry -= matrix[a, k] * pull[k]
            pull[a] = entry * inverse[a]
        for a in range(size - 1, -1, -1):
            centre, noisy = pull[a], pull[a] + normals[member - first, a]
            for k in range(a + 1, size):
                centre, noisy = centre - matrix[k, a] * mean[k], noisy - matrix[k, a] * drawn[k]
            mean[a], drawn[a] = centre * inverse[a], noisy * inverse[a]
        for a in range(size if keep else 0):  # the conditional mean has less noise than the draw
            moments[0, member, a] += mean[a]
            moments[1, member, a] += mean[a] ** 2 + (drawn[a] - mean[a]) ** 2
        for at in range(start, stop):
            products = broadcast(0.0)
            for j in range(0, size, LANES):
                products = fma(load(seen, (other[at], j)), load(drawn, (j,)), products)
            error += (values[at] - biases[other[at]] - total(products)) ** 2
    return error


@jit
def _sum_products(
    rated: np.ndarray,
    values: np.ndarray,
    seen: np.ndarray,
    biases: np.ndarray,
    size: int,
    matrix: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Σ z·zᵀ, at least its lower triangle, and Σ z·(rating − the other's bias)."""
    for j in range(0, size, LANES):
        for i in range(j, size, 4):
            last = seen.shape[1] - 1
            a = b = c = d = e = broadcast(0.0)
            for at in range(len(rated)):
                row = np.uintp(rated[at])
                prefetch(seen, (rated[min(at + 8, len(rated) - 1)], j))
                z = load(seen, (row, j))
                a, b = fma(broadcast(seen[row, i]), z, a), fma(broadcast(seen[row, i + 1]), z, b)
                c = fma(broadcast(seen[row, min(i + 2, last)]), z, c)
                d = fma(broadcast(seen[row, min(i + 3, last)]), z, d)
                e = fma(broadcast(values[at] - biases[row]), z, e)
            store(pull, (j,), e, LANES)
            line = i
            for sums in (a, b, c, d):
                if line <= last:
                    store(matrix, (line, j), sums, LANES)
                line += 1
