"""Likelihoods of numbers: Gaussian with the identity link, and Poisson with the log link."""

from dataclasses import dataclass

import numpy as np

from weighup.distributions.base import Distribution
from weighup.distributions.counts import Counts
from weighup.distributions.normal import Normal
from weighup.inference import row_losses
from weighup.inference.families.base import Curvatures, Family


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    """The loss is half the squared error. `noise` is the standard deviation, once it is fitted."""

    noise: float = 1.0

    code = row_losses.GAUSSIAN
    link = "identity"

    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        yield 0, 0, np.ones(len(y))

    def dispersion(self, eta: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        return max(float(np.average((y - eta[0]) ** 2, weights=weight)), 1e-9)

    def baseline(self, totals: np.ndarray) -> np.ndarray:
        return totals[1:] / totals[0]

    def typical_curvature(self, totals: np.ndarray) -> float:
        return 1.0

    def distribution(self, eta: np.ndarray) -> Distribution:
        return Normal(eta[:, 0].mean(axis=0), np.hypot(self.noise, eta[:, 0].std(axis=0)))


@dataclass(frozen=True, eq=False)
class Poisson(Family):
    """Counts with the rate e^η."""

    code = row_losses.POISSON
    link = "log"

    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        yield 0, 0, np.exp(np.minimum(eta[0], 300))

    def dispersion(self, eta: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        mean = np.exp(eta[0].clip(-300, 300))
        return max(float(weight @ (y - mean) ** 2 / (weight @ mean)), 1.0)

    def baseline(self, totals: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(totals[1:] / totals[0], 1e-12))

    def typical_curvature(self, totals: np.ndarray) -> float:
        return max(totals[1] / totals[0], 1e-12)

    def distribution(self, eta: np.ndarray) -> Distribution:
        """An uncertain rate gives the negative binomial with the mixture's mean and variance."""
        rates = np.exp(np.clip(eta[:, 0], -300, 300))
        if len(rates) == 1:
            return Counts(rates[0], np.zeros(1))
        mean = rates.mean(axis=0)
        return Counts(mean, (rates / mean).var(axis=0))
