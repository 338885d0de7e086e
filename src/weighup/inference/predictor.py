"""What a linear fit leaves: arrays that map rows to a predictive distribution."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from weighup.data.source import Arrays, Block
from weighup.distributions.base import Distribution, Plausible, concatenate
from weighup.distributions.normal import Normal
from weighup.distributions.student import StudentT
from weighup.errors import InputError
from weighup.inference.design import Design
from weighup.inference.families.numbers import Gaussian
from weighup.inference.uncertainty import Uncertainty
from weighup.numerics.finite import refuse_non_finite
from weighup.numerics.linear_maps import add_products
from weighup.numerics.threads import in_parallel, row_blocks, shares_of_pass

_NORMAL_DRAWS = 128
_SAMPLED_DRAWS = 1024  # the most of a sampler's draws that a prediction averages over


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """Coefficients in the user's units: the intercepts, then each vector of slopes.

    Predictions average over the `uncertainty` unless `inference` is "point".
    """

    design: Design
    coefficients: np.ndarray
    uncertainty: Uncertainty | None = None
    inference: str = "point"

    def __post_init__(self) -> None:
        size, known = self.design.size, self.uncertainty
        if self.coefficients.shape != (size,) or (known and len(known.root) != size):
            raise InputError("A linear model's coefficients do not match its columns.")

    @property
    def intercepts(self) -> np.ndarray:
        given = self.coefficients[: self.design.intercepts]
        return given if len(given) else np.zeros(self.design.family.predictors)

    @property
    def slopes(self) -> np.ndarray:
        return self.coefficients[self.design.intercepts :].reshape(self.design.vectors, -1)

    def eta(self, X: Any, offset: np.ndarray | None = None) -> np.ndarray:
        """The linear predictors at the coefficients, with shape (predictors, rows)."""
        eta = linear_scores(X, self.slopes, self.intercepts)
        return eta if offset is None else eta + offset

    def distribution(self, X: Any, offset: np.ndarray | None = None) -> Distribution:
        eta, family, known = self.eta(X, offset), self.design.family, self.uncertainty
        if known is None or self.inference == "point":
            return family.distribution(eta[None])
        if isinstance(family, Gaussian):
            return self._gaussian(
                eta[0], self._eta_roots(X, known)[:, 0, 0], family.noise, known.dof
            )
        if known.draws is None:
            normals = _normal_draws(family.predictors)

            def from_normals(draws: Any, mean: np.ndarray, roots: np.ndarray) -> np.ndarray:
                return mean.T + np.einsum("db,rab->dar", normals[draws], roots)

            return self._average(len(normals), from_normals, (eta.T, self._eta_roots(X, known)))
        thetas = known.draws.reshape(-1, self.design.size)
        thetas = thetas[:: -(-len(thetas) // _SAMPLED_DRAWS)]

        def from_thetas(draws: Any, X: Any, offset: np.ndarray) -> np.ndarray:
            return self.design.eta(X, thetas[draws]) + offset

        return self._average(
            len(thetas), from_thetas, (X, np.zeros(X.shape[0]) if offset is None else offset)
        )

    def _eta_roots(self, X: Any, known: Uncertainty) -> np.ndarray:
        """For each row, L such that L·Lᵀ is the covariance of its predictors."""
        covariance = known.root @ known.root.T

        def of_block(block: Block) -> np.ndarray:
            parts = [self.design.eta_covariance(part.X, covariance) for part in block.dense_parts()]
            return _square_roots(np.concatenate(parts))

        return np.concatenate(list(Arrays.of(X).map(of_block)))

    def _gaussian(
        self, mean: np.ndarray, error: np.ndarray, noise: float, dof: float
    ) -> Distribution:
        normals, scale = _normal_draws(1), np.hypot(noise, error)

        def draw(index: int, mean: np.ndarray, error: np.ndarray) -> Normal:
            return Normal(mean + normals[index] * error, np.asarray(noise))

        others = Plausible(len(normals), draw, (mean, error))
        if self.inference == "bayes":
            return StudentT(mean, scale, dof, plausible=others)
        return Normal(mean, scale, plausible=others)

    def _average(self, count: int, eta: Any, arrays: tuple[Any, ...]) -> Distribution:
        """Average over `count` draws. `eta(draws, *arrays)` gives some draws' predictors."""
        family, rows = self.design.family, len(arrays[1])
        cuts = row_blocks(rows, count * family.predictors, largest=2**18)
        parts = [family.distribution(eta(slice(None), *(a[cut] for a in arrays))) for cut in cuts]
        stride = max(1, count // _NORMAL_DRAWS)
        others = Plausible(
            count // stride, lambda i, *some: family.distribution(eta([i * stride], *some)), arrays
        )
        return concatenate(parts, others)


def linear_scores(
    X: Any, slopes: np.ndarray, intercepts: Any = 0.0, centre: np.ndarray | None = None
) -> np.ndarray:
    """slopes·(x − centre) + intercepts, with shape (lines, rows). A NaN in X is named."""
    dense = isinstance(X, np.ndarray)
    # Centring first takes longer, and is needed only where the offset would swamp the spread.
    shifted = (
        centre is not None
        and dense
        and (np.abs(centre) > 1e4 * np.abs(X[:8] - centre).max(axis=0)).any()
    )
    level = np.reshape(
        intercepts if centre is None or shifted else intercepts - slopes @ centre, (-1, 1)
    )
    out = np.zeros((max(len(slopes), len(level)), X.shape[0]))

    def fill(rows: slice) -> None:
        own = out[: len(slopes), rows]
        with np.errstate(invalid="ignore"):
            if shifted:
                own += slopes @ (X[rows] - centre).T
            else:
                add_products(X, rows, slopes, out[: len(slopes)])
            if not np.isfinite(own[0].sum()):
                refuse_non_finite(X[rows], rows.start)
        np.add(own, level, out=out[:, rows])

    work = X.size // max(X.shape[0], 1) * len(slopes) // (4 if dense else 1) + len(slopes)
    blocks = row_blocks(X.shape[0], work, 2**19, shares_of_pass(X.shape[0] * work))
    list(in_parallel(fill, blocks))
    return out


def _square_roots(covariances: np.ndarray) -> np.ndarray:
    """L with L·Lᵀ = each of a stack of covariances, which may be singular."""
    if covariances.shape[1] == 1:
        return np.sqrt(np.maximum(covariances, 0))
    sizes = np.trace(covariances, axis1=1, axis2=2)[:, None, None]
    return np.linalg.cholesky(covariances + (1e-9 * sizes + 1e-300) * np.eye(covariances.shape[1]))


@cache
def _normal_draws(dimensions: int) -> np.ndarray:
    """Evenly spread standard normal points, in opposite pairs, with exactly unit covariance."""
    half = max(_NORMAL_DRAWS // 2, 2 * dimensions)
    sizes, random = ndtri(0.5 + (np.arange(half) + 0.5) / (2 * half)), np.random.default_rng(0)
    points = random.permuted(np.tile(sizes, (dimensions, 1)), axis=1) * random.choice(
        [-1, 1], (dimensions, half)
    )
    points = np.linalg.solve(np.linalg.cholesky(points @ points.T / half), points).T
    return np.concatenate([points, -points])
