"""How long something lasts, under proportional hazards."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from weighup.distributions.base import Numeric
from weighup.numerics.threads import row_blocks


@dataclass(frozen=True, eq=False)
class Durations(Numeric):
    """A row outlasts `times[k]` with the chance exp(−risk · cumulative_hazard[k]).

    A risk that is uncertain has a gamma distribution, with this `variance` for a mean of 1. Nothing
    is known beyond the last time, so whatever outlasts it counts as ending just then: the mean is
    the restricted mean. `survival` alone leaves that chance where it is.

    >>> lives = Durations(np.array([1.0, 2.0]), np.zeros(2), np.array([5.0, 9.0]), np.log([2, 4]))
    >>> lives.survival([5, 9]).round(4)
    array([[0.5   , 0.25  ],
           [0.25  , 0.0625]])
    """

    risk: np.ndarray
    variance: np.ndarray
    times: np.ndarray
    cumulative_hazard: np.ndarray

    by_row = ("risk", "variance")

    def _outlasting(self, passed: np.ndarray) -> np.ndarray:
        """The chance of outlasting so many of the times. `passed` broadcasts to (rows, k)."""
        hazard = self.risk[:, None] * np.append(0, self.cumulative_hazard)[passed]
        if not self.variance.any():
            return np.exp(-hazard)
        variance = np.maximum(self.variance, 1e-12)[:, None]
        return np.exp(-np.log1p(variance * hazard) / variance)

    def survival(self, times: ArrayLike) -> np.ndarray:
        """Each row's chance of lasting longer than each of the times: (rows, times)."""
        return self._outlasting(np.searchsorted(self.times, np.ravel(times), "right")[None])

    def _up_to(self, y: ArrayLike, side: str) -> np.ndarray:
        passed = np.searchsorted(self.times, np.reshape(y, (-1, 1)), side)  # type: ignore[call-overload]
        return np.where(passed == len(self.times), 1.0, 1 - self._outlasting(passed))[:, 0]

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self._up_to(y, "right")

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self._up_to(y, "right") - self._up_to(y, "left"))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        variance = np.maximum(self.variance, 1e-12)[:, None]
        with np.errstate(divide="ignore", over="ignore"):
            needed = np.expm1(-variance * np.log1p(-levels)) / variance / self.risk[:, None]
        places = np.searchsorted(self.cumulative_hazard, needed)
        return self.times[np.minimum(places, len(self.times) - 1)]

    def _area(self, power: int, start: ArrayLike) -> np.ndarray:
        """The integral of the survival curve by d(time ** power), from each row's start on."""
        starts = np.broadcast_to(np.maximum(start, 0.0), len(self))
        edges = np.append(0, self.times)
        passed = np.arange(len(self.times))[None]
        areas = np.empty(len(self))
        for rows in row_blocks(len(self), len(edges), largest=2**17):
            widths = np.diff(np.maximum(edges, starts[rows, None]) ** power)
            areas[rows] = np.vecdot(self[rows]._outlasting(passed), widths)
        return areas

    def mean(self) -> np.ndarray:
        return self._area(1, 0)

    def std(self) -> np.ndarray:
        return np.sqrt(np.maximum(self._area(2, 0) - self.mean() ** 2, 0))

    def excess(self, threshold: ArrayLike) -> np.ndarray:
        return self._area(1, threshold) - np.minimum(threshold, 0)
