"""Learning from new rows when the old ones are gone.

All that the old rows said is kept as a normal belief about θ, which is the prior for the new rows.
That is exact for a quadratic loss, and close for the others once there are enough rows.
"""

from dataclasses import dataclass

import numpy as np

from weighup.errors import check_range
from weighup.inference.likelihood import Likelihood
from weighup.optimize.curvature import Curvature
from weighup.optimize.driver import Point, run
from weighup.optimize.newton import Newton


@dataclass(frozen=True, eq=False)
class Running:
    """A mean and a precision matrix for θ. `floor` is the first prior's part of the diagonal."""

    mean: np.ndarray
    precision: np.ndarray
    floor: np.ndarray

    @classmethod
    def start(cls, mean: np.ndarray, floor: np.ndarray) -> "Running":
        return cls(mean, np.diag(floor), floor)

    def after(self, likelihood: Likelihood, forget: float = 0.0) -> "Running":
        """`forget` is the share of the earlier rows' weight to drop."""
        share = check_range("forget", forget, 0, 1)
        objective = _Posterior(
            likelihood, self.mean, (1 - share) * self.precision + share * np.diag(self.floor)
        )
        result = run(Newton(), objective, self.mean, gap=1e-10, max_steps=100)
        if not np.isfinite(result.values[0]):
            likelihood.source.check_finite()
        x = result.state.point.x
        return Running(x, objective.precision + likelihood.at(x, np.float64).hessian, self.floor)


@dataclass(frozen=True, eq=False)
class _Posterior:
    likelihood: Likelihood
    mean: np.ndarray
    precision: np.ndarray

    def at(self, x: np.ndarray, curvature: bool = False) -> Point:
        sums, pull = self.likelihood.at(x, np.float64), self.precision @ (x - self.mean)
        if not (np.isfinite(sums.loss) and np.isfinite(sums.hessian).all()):
            return Point(x, np.inf, np.zeros(len(x)), Curvature.of(np.eye(len(x))))
        return Point(
            x,
            sums.loss + pull @ (x - self.mean) / 2,
            sums.gradient + pull,
            Curvature.of(sums.hessian + self.precision),
        )
