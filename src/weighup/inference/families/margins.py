"""The support vector machine's losses. An outcome is +1 or −1, and no distribution goes with it."""

from dataclasses import dataclass

import numpy as np

from weighup.distributions.base import Distribution
from weighup.inference import row_losses
from weighup.inference.families.base import Curvatures, Family


@dataclass(frozen=True, eq=False)
class SquaredHinge(Family):
    """max(1 − y·η, 0)²"""

    code = row_losses.SQUARED_HINGE

    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        yield 0, 0, 2.0 * (y * eta[0] < 1)

    def baseline(self, totals: np.ndarray) -> np.ndarray:
        return totals[1:] / totals[0]

    def typical_curvature(self, totals: np.ndarray) -> float:
        return max(1 - (totals[1] / totals[0]) ** 2, 1e-3) / 10

    def distribution(self, eta: np.ndarray) -> Distribution:
        raise TypeError("a margin's scores need calibrating")


@dataclass(frozen=True, eq=False)
class RoundedHinge(SquaredHinge):
    """With u = −y·η: 0 below 0, u²/2 up to 1, and u − ½ beyond."""

    code = row_losses.ROUNDED_HINGE

    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        yield 0, 0, 1.0 * (np.abs(y * eta[0] + 0.5) < 0.5)
