"""The normal distribution."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from weighup.distributions.base import Numeric
from weighup.errors import InputError

_SMALLEST_SCALE = 1e-150  # lets a certain outcome pass through the same formulas


@dataclass(frozen=True, eq=False)
class Normal(Numeric):
    """Normal outcomes, with a mean `loc` and a standard deviation `scale` for each row.

    >>> low, high = Normal([10.0, 20.0], 2.0).interval(0.9)
    >>> high.round(2)
    array([13.29, 23.29])
    """

    loc: np.ndarray
    scale: np.ndarray

    by_row = ("loc", "scale")

    def __post_init__(self) -> None:
        loc, scale = np.broadcast_arrays(
            np.array(self.loc, dtype=float, ndmin=1, copy=None), np.asarray(self.scale, dtype=float)
        )
        if loc.ndim != 1 or (scale < 0).any():
            raise InputError("Normal takes one mean per row, and standard deviations of 0 or more.")
        self._store(loc=loc, scale=np.maximum(scale, _SMALLEST_SCALE))

    def mean(self) -> np.ndarray:
        return self.loc

    def std(self) -> np.ndarray:
        return self.scale

    def _standardize(self, y: ArrayLike) -> np.ndarray:
        return np.clip((np.asarray(y, dtype=float) - self.loc) / self.scale, -1e150, 1e150)

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        return self._log_density(self._standardize(y)) - np.log(self.scale)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self._cdf(self._standardize(y))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.loc[:, None] + self.scale[:, None] * self._quantile(levels)

    def excess(self, threshold: ArrayLike) -> np.ndarray:
        z = self._standardize(threshold)
        return self.scale * self._tail_mean(z) + (self.loc - np.asarray(threshold)) * self._cdf(-z)

    # The standard form, which a heavier-tailed relative replaces.

    def _log_density(self, z: np.ndarray) -> np.ndarray:
        return -0.5 * (z**2 + np.log(2 * np.pi))

    def _cdf(self, z: np.ndarray) -> np.ndarray:
        return scipy.special.ndtr(z)

    def _quantile(self, levels: np.ndarray) -> np.ndarray:
        return scipy.special.ndtri(levels)

    def _tail_mean(self, z: np.ndarray) -> np.ndarray:
        """The integral of t · density(t) from z upwards."""
        return np.exp(self._log_density(z))
