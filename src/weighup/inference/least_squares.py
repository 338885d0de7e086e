"""Least squares and ridge regression, to nearly every digit that the data holds.

One pass gives the Gram matrix of the standardised columns and y. If that is well conditioned, its
Cholesky factor gives the answer. If not, the answer is refined from residuals in extra precision,
and a Gram matrix too ill conditioned even for that gives way to a QR factorisation. Columns that
are exact combinations of others, as a full set of dummies has, need none.
"""

import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from weighup.data.source import Block
from weighup.inference.covariance import Scatter
from weighup.inference.likelihood import Likelihood
from weighup.inference.priors import Prior
from weighup.numerics.gram import gram
from weighup.numerics.qr import Triangle
from weighup.numerics.residuals import ResidualSums
from weighup.numerics.threads import row_blocks
from weighup.optimize.curvature import Curvature, Products

_QR_BELOW = 1e-10  # the Gram matrix's conditioning
_REFINE_BELOW = 1e-3  # the share of any quantity that survives cancellation


@dataclass(frozen=True, eq=False)
class Solution:
    """`coefficients` has θ's layout and the user's units, in which it is refined."""

    theta: np.ndarray
    coefficients: np.ndarray
    curvature: Curvature
    squared_error: float


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The normal equations of a Gaussian likelihood, formed once and solved under any ridge."""

    likelihood: Likelihood

    @cached_property
    def _level(self) -> float:
        """What is taken off y, so that its sum of squares does not drown the residual's."""
        return float(self.likelihood.baseline()[0]) if self.likelihood.design.has_intercept else 0.0

    def block_gram(self, block: Block) -> np.ndarray:
        """The Gram matrix of (y, 1, standardised columns)."""
        design = self.likelihood.design
        extra = np.ones((1 + design.has_intercept, len(block)))
        extra[0] = block.y - self._level
        return gram(block.X, design.scaling.shift, design.scaling.scale, block.weight, extra)

    @cached_property
    def gram(self) -> np.ndarray:
        self._level  # noqa: B018 (computed here, before the threads ask for it)
        with np.errstate(invalid="ignore", over="ignore"):
            total = self.likelihood.source.sum(self.block_gram)
        if not np.isfinite(total.diagonal()).all():
            self.likelihood.source.check_finite()
        return total

    def scatter(self) -> Scatter | None:
        """The Gram matrix in the user's units, about the means of y and the columns."""
        design = self.likelihood.design
        if not design.has_intercept or design.size > 1000:
            return None
        # The constant column is second, and y takes its place.
        squares = self.gram[1:, 1:].copy()
        squares[0] = squares[:, 0] = self.gram[0, 1:]
        squares[0, 0] = self.gram[0, 0]
        weight, sums = self.gram[1, 1], self.gram[1, 1:].copy()
        sums[0] = self.gram[1, 0]
        squares -= sums[:, None] * (sums / weight)
        units = np.concatenate([[1.0], design.scaling.scale])
        units[np.isinf(units)] = 0
        squares *= units
        squares *= units[:, None]
        means = np.concatenate([[self._level], design.scaling.shift]) + sums * units / weight
        return Scatter(np.array([weight]), means[None], squares)

    def pull(self, prior: Prior) -> np.ndarray:
        """Minus the objective's gradient at the baseline."""
        return self.gram[0, 1:] + prior.precision * (prior.mean - self.likelihood.baseline())

    def curvature(self, prior: Prior) -> Curvature:
        curvature = Curvature.of_definite(self.gram[1:, 1:] + np.diag(prior.precision))
        if curvature is not None and curvature.conditioning > _QR_BELOW:
            return curvature
        if prior.precision.any():
            penalties = np.diag(np.sqrt(prior.precision))
            return Curvature.of_factor(self._triangle.with_rows(penalties).factor)
        if curvature is None and self._gram_is_exact():
            dependent = Curvature.of_dependent(self.gram[1:, 1:], self._times_gram, _QR_BELOW)
            if dependent is not None:
                return dependent
        return Curvature.of_factor(self._triangle.factor)

    def _gram_is_exact(self) -> bool:
        """Sparse columns are shifted after their products, so one far from 0 loses digits."""
        scaling, source = self.likelihood.design.scaling, self.likelihood.source
        if (np.abs(scaling.shift) < 10 * scaling.scale).all():
            return True
        return all(source.map(lambda block: isinstance(block.X, np.ndarray)))

    def _times_gram(self, vectors: np.ndarray) -> Products:
        """The columns' Gram matrix times some vectors, and their squares under it, row by row."""
        design = self.likelihood.design

        def of_block(block: Block) -> np.ndarray:
            sums = np.zeros((len(vectors) + 1, vectors.shape[1]))
            if isinstance(block.X, np.ndarray):
                for part in block.dense_parts():
                    rows = design.standardized(part.X)
                    images = rows @ vectors
                    sums[:-1] += rows.T @ (images * part.weight[:, None])
                    sums[-1] += part.weight @ np.square(images)
                return sums
            for cut in row_blocks(len(block), vectors.shape[1], shares=1):
                part = block.take(cut)
                images = design.eta(part.X, vectors.T)[:, 0].T
                sums[:-1] += design.times_transposed(part.X, images * part.weight[:, None])
                sums[-1] += part.weight @ np.square(images)
            return sums

        sums = self.likelihood.source.sum(of_block)
        return sums[:-1], sums[-1]

    @cached_property
    def _triangle(self) -> Triangle:
        design = self.likelihood.design

        def of_block(block: Block) -> Triangle:
            triangle = Triangle(np.zeros((design.size, design.size)))
            for part in block.dense_parts():
                rows = design.standardized(part.X)
                rows *= np.sqrt(part.weight)[:, None]
                triangle = triangle.with_rows(rows)
            return triangle

        return self.likelihood.source.sum(of_block)

    def solve(self, prior: Prior) -> Solution:
        design, curvature = self.likelihood.design, self.curvature(prior)
        step = curvature.solve(self.pull(prior))
        theta = self.likelihood.baseline() + step
        coefficients = design.in_user_units(theta)
        residual = np.append(1.0, -step)
        squared_error = residual @ self.gram @ residual
        cancelled = np.abs(
            theta[design.intercepts :] * design.scaling.shift / design.scaling.scale
        ).sum()
        if (
            curvature.conditioning > _REFINE_BELOW
            and squared_error > _REFINE_BELOW * self.gram[0, 0]
            and _REFINE_BELOW * cancelled <= np.sqrt(squared_error / self.likelihood.weight)
        ):
            return Solution(theta, coefficients, curvature, squared_error)
        return self._refine(prior, Solution(theta, coefficients, curvature, squared_error))

    def _refine(self, prior: Prior, solution: Solution) -> Solution:
        design = self.likelihood.design
        scaling = self.likelihood.design.scaling
        curvature = solution.curvature
        theta, coefficients, last_size = solution.theta, solution.coefficients, np.inf
        rate = _refinement_rate(curvature)
        for _ in range(10):
            sums = self._residual_sums(coefficients)
            pull = (sums.shifted(scaling.shift) / np.append(1.0, scaling.scale))[
                1 - design.has_intercept :
            ]
            step = curvature.solve(pull - prior.precision * (theta - prior.mean))
            squared_error = max(
                sums.squares
                - step
                @ (2 * pull - self.gram[1:, 1:] @ step)
                * (curvature.conditioning > _QR_BELOW),
                0.0,
            )
            change = design.in_user_units(step)
            theta, coefficients = theta + step, coefficients + change
            size = np.abs(step).max()
            exact = squared_error >= sums.squares / 2  # or it is a small difference of large sums
            settled = (rate * np.abs(change) <= 1e-15 * np.abs(coefficients)).all()
            if (settled and exact) or size > last_size / 4:
                break
            last_size = size
        return Solution(theta, coefficients, curvature, squared_error)

    def _residual_sums(self, coefficients: np.ndarray) -> ResidualSums:
        intercept, coef = np.split(coefficients, [self.likelihood.design.intercepts])

        def of_block(block: Block) -> ResidualSums:
            parts = block.dense_parts() if isinstance(block.X, np.ndarray) else [block]
            sums = (ResidualSums.of(p.X, p.y, p.weight, intercept.sum(), coef) for p in parts)
            return reduce(operator.add, sums)

        return self.likelihood.source.sum(of_block)


def _refinement_rate(curvature: Curvature) -> float:
    """The share of the error that a round of refinement finds which it leaves behind."""
    if curvature.conditioning > _QR_BELOW:
        return 1e-15 / curvature.conditioning
    if not curvature.null.size:
        return 1e-15 / np.sqrt(max(curvature.conditioning, 1e-30))
    # No step goes where nothing is known, so a bound on the other directions' condition serves.
    scaled_root = curvature.root * curvature.lengths[:, None]
    return min(1e-15 * len(scaled_root) * np.square(scaled_root).sum(), 1.0)
