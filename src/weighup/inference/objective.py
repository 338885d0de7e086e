"""Minus the log posterior: the one objective that is maximised for a mode and sampled for Bayes."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from weighup.data.source import Arrays
from weighup.inference.likelihood import Likelihood
from weighup.inference.priors import Prior
from weighup.optimize.curvature import Curvature
from weighup.optimize.driver import Point


@dataclass(eq=False)
class LogPosterior:
    """The smooth part of the objective. A lasso's term is left to its solver.

    Hessians are summed in float32, twice as fast, until one has a `Curvature.conditioning` below
    `single_above`.
    """

    likelihood: Likelihood
    prior: Prior
    single_above: float = 1e-5
    _precision: type = field(default=np.float32, init=False)

    def __post_init__(self) -> None:
        # A small Hessian saves too little in float32 to be worth compiling a second kernel for.
        if self.likelihood.source.rows * self.likelihood.design.size**2 < 2**27:
            self._precision = np.float64

    def at(self, x: np.ndarray, curvature: bool = False) -> Point:
        value, gradient, hessian = self.derivatives(x, curvature)
        if not (math.isfinite(value) and _finite(gradient) and _finite(hessian)):
            return Point(
                x, np.inf, np.zeros(len(x)), Curvature.of(np.eye(len(x))) if curvature else None
            )
        if not curvature:
            return Point(x, value, gradient)
        factorised = Curvature.of(hessian)
        if self._precision is np.float32 and factorised.conditioning < self.single_above:
            self._precision = np.float64
            return self.at(x, curvature)
        return Point(x, value, gradient, factorised)

    def at_each(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value and gradient at each of a stack of θ."""
        (losses, gradients), apart = self.likelihood.at_each(thetas), thetas - self.prior.mean
        return (
            losses + apart**2 @ self.prior.precision / 2,
            gradients + self.prior.precision * apart,
        )

    @property
    def rows(self) -> int:
        return self.likelihood.source.rows

    def estimate_gradient(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        batch = Arrays(self.likelihood.source.sample(self.rows).whole.take(rows))
        likelihood = replace(self.likelihood, source=batch, multiple=self.rows / len(rows))
        return likelihood.at(x).gradient + self.prior.precision * (x - self.prior.mean)

    def derivatives(self, x: np.ndarray, hessian: bool) -> tuple[float, np.ndarray, np.ndarray]:
        """The value, the gradient and, if asked for, the Hessian."""
        sums = self.likelihood.at(x, self._precision if hessian else None)
        apart = x - self.prior.mean
        pull = self.prior.precision * apart
        value, gradient = sums.loss + 0.5 * float(pull.dot(apart)), sums.gradient + pull
        if hessian:
            diagonal = np.einsum("ii->i", sums.hessian)  # a view that can be written
            diagonal += self.prior.precision
            if self.likelihood.design.family.shift_invariant:
                self._pin_shift(sums.hessian)
        return value, gradient, sums.hessian

    def _pin_shift(self, hessian: np.ndarray) -> None:
        """Add curvature where the likelihood is flat by construction.

        No gradient points that way, so steps do not change, and the Hessian can be inverted.
        """
        design = self.likelihood.design
        places = np.array([design.places(k) for k in range(design.vectors)])
        pinned = (self.prior.sparsity[places[0]] == 0) * hessian.diagonal()[places].mean(axis=0)
        hessian[places[:, None], places[None, :]] += pinned / design.vectors


def _finite(array: np.ndarray) -> bool:
    """`np.isfinite(array).all()`, in a third of the time for a small array."""
    return bool(np.count_nonzero(np.isfinite(array)) == array.size)
