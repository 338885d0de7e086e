"""Counts: Poisson, or negative binomial when the rate is itself uncertain.

With mean μ and dispersion a, the variance is μ + aμ².
"""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from weighup.distributions.base import QUADRATURE_NODES, Numeric
from weighup.errors import InputError

_POISSON = 1e-9  # a smaller dispersion cannot be told from none


@dataclass(frozen=True, eq=False)
class Counts(Numeric):
    """Counts with an expected value `rate` for each row. A `dispersion` of 0 is Poisson.

    >>> Counts([2.0], dispersion=0.0).cdf(1).round(4)
    array([0.406])
    """

    rate: np.ndarray
    dispersion: np.ndarray

    by_row = ("rate", "dispersion")

    def __post_init__(self) -> None:
        rate, dispersion = np.broadcast_arrays(
            np.array(self.rate, dtype=float, ndmin=1), np.asarray(self.dispersion, dtype=float)
        )
        if rate.ndim != 1 or (rate < 0).any() or (dispersion < 0).any():
            raise InputError("Counts takes one rate per row. No rate or dispersion is negative.")
        self._store(rate=rate, dispersion=dispersion)

    def mean(self) -> np.ndarray:
        return self.rate

    def std(self) -> np.ndarray:
        return np.sqrt(self.rate + self.dispersion * self.rate**2)

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        y = np.asarray(y, dtype=float)
        k, size = np.maximum(y, 0), 1 / np.maximum(self.dispersion, _POISSON)
        poisson = scipy.special.xlogy(k, self.rate) - self.rate - scipy.special.gammaln(k + 1)
        mixed = scipy.special.xlogy(k, self.rate / (self.rate + size)) - size * np.log1p(
            self.rate / size
        )
        mixed -= scipy.special.betaln(size, k + 1) + np.log(size + k)
        value = np.where(self.dispersion > _POISSON, mixed, poisson)
        return np.where((y < 0) | (np.floor(y) < y), -np.inf, value)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return _cdf(np.floor(np.asarray(y, dtype=float)), self.rate, self.dispersion)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """The least count whose cdf reaches the level, by bisection."""
        rate, dispersion, levels = np.broadcast_arrays(
            self.rate[:, None], self.dispersion[:, None], levels
        )
        reachable = np.minimum(levels, 1 - 1e-15)
        high = np.ceil(rate + self.std()[:, None] * scipy.special.ndtri(np.maximum(reachable, 0.5)))
        low = np.full(high.shape, -1.0)
        while (short := _cdf(high, rate, dispersion) < reachable).any():
            low, high = np.where(short, high, low), np.where(short, 2 * high + 1, high)
        while (open_ := high - low > np.maximum(1, high * 1e-15)).any():
            middle = np.floor((low[open_] + high[open_]) / 2)
            enough = _cdf(middle, rate[open_], dispersion[open_]) >= reachable[open_]
            high[open_] = np.where(enough, middle, high[open_])
            low[open_] = np.where(enough, low[open_], middle)
        return np.where(levels == 1, np.inf, high)

    def nodes(self, count: int = QUADRATURE_NODES) -> tuple[np.ndarray, np.ndarray]:
        """Every count that can occur, or evenly wide runs of them where there are too many."""
        low, high = self.quantiles(np.array([[1e-12, 1 - 1e-12]])).T[:, :, None]
        width = np.ceil((high - low + 1) / count)
        ends = (
            low - 1 + width * np.arange(int(min(count, np.nanmax(high - low, initial=0) + 1)) + 1)
        )
        cumulative = _cdf(ends, self.rate[:, None], self.dispersion[:, None])
        return ends[:, 1:] - (width - 1) // 2, np.diff(cumulative)

    def excess(self, threshold: ArrayLike) -> np.ndarray:
        # k·P(k) is μ times the probability of k − 1 under a negative binomial one size larger.
        k, a = np.floor(np.asarray(threshold, dtype=float)), self.dispersion
        size_biased = 1 - _cdf(k - 1, self.rate * (1 + a), a / (1 + a))
        return self.rate * size_biased - np.asarray(threshold) * (1 - self.cdf(k))


def _cdf(k: np.ndarray, rate: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    k, rate, dispersion = np.broadcast_arrays(k, rate, dispersion)
    result = np.zeros(k.shape)
    mixed, poisson = ~(k < 0) & (dispersion > _POISSON), ~(k < 0) & ~(dispersion > _POISSON)
    odds = rate[mixed] * dispersion[mixed]
    result[mixed] = scipy.special.betaincc(k[mixed] + 1, 1 / dispersion[mixed], odds / (1 + odds))
    result[poisson] = scipy.special.gammaincc(k[poisson] + 1, rate[poisson])
    return result
