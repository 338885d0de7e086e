"""A distribution of any shape, given by its quantiles.

The quantile function is linear between the given levels, so the distribution is a mixture of
uniform pieces and every moment has a closed form. Equal neighbouring quantiles are a point mass,
such as the claims that are exactly zero.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from weighup.distributions.base import Numeric
from weighup.errors import InputError


@dataclass(frozen=True, eq=False)
class Quantiles(Numeric):
    """Each row's quantiles `values`, of shape (rows, k), at k `levels` that rise from 0 to 1.

    >>> rent = Quantiles([[400.0, 500.0, 800.0]], levels=[0.0, 0.5, 1.0])
    >>> rent.quantile(0.75), rent.mean()
    (array([650.]), array([550.]))
    """

    values: np.ndarray
    levels: np.ndarray

    by_row = ("values",)

    def __post_init__(self) -> None:
        values, levels = np.asarray(self.values, dtype=float), np.asarray(self.levels, dtype=float)
        if values.ndim != 2 or levels.shape != values.shape[1:] or levels.size < 2:
            raise InputError("Quantiles takes values of shape (rows, k) and k levels, k ≥ 2.")
        if levels[0] != 0 or levels[-1] != 1 or not (np.diff(levels) > 0).all():
            raise InputError("The levels of Quantiles must rise from 0 to 1.")
        if (values[:, 1:] < values[:, :-1]).any():
            raise InputError("A row's quantiles must not fall as the level rises. Sort them.")
        self._store(values=values, levels=levels)

    @classmethod
    def of_draws(cls, draws: ArrayLike) -> "Quantiles":
        """From draws of shape (n,) for one row, or (n, rows)."""
        values = np.sort(np.reshape(draws, (np.shape(draws)[0], -1)).T.astype(float), axis=1)
        levels = (np.arange(values.shape[1]) + 0.5) / values.shape[1]
        return cls(np.c_[values[:, 0], values, values[:, -1]], np.r_[0, levels, 1])

    def mean(self) -> np.ndarray:
        mass = np.diff(self.levels) / 2
        return self.values @ (np.r_[mass, 0] + np.r_[0, mass])

    def std(self) -> np.ndarray:
        centred = self.values - self.mean()[:, None]
        low, high = centred[:, :-1], centred[:, 1:]
        return np.sqrt((low * low + low * high + high * high) @ np.diff(self.levels) / 3)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        position = np.interp(levels, self.levels, np.arange(len(self.levels)))
        piece = np.minimum(np.nan_to_num(position).astype(np.intp), len(self.levels) - 2)
        low = np.take_along_axis(self.values, piece, axis=1)
        high = np.take_along_axis(self.values, piece + 1, axis=1)
        return low + (position - piece) * (high - low)

    def _share_below(self, y: np.ndarray) -> np.ndarray:
        """How much of each piece lies at or below y, with shape (rows, k − 1)."""
        low, width = self.values[:, :-1], np.diff(self.values)
        inside = np.clip(y - low, 0, width)
        return np.divide(inside, width, out=(y >= low).astype(float), where=width != 0)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self._share_below(np.reshape(y, (-1, 1))) @ np.diff(self.levels)

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        """The log density at y, or the log probability if y is a point mass."""
        y = np.reshape(y, (-1, 1))
        low, high, mass = self.values[:, :-1], self.values[:, 1:], np.diff(self.levels)
        point_mass = ((low == y) & (high == y)) @ mass
        inside = (low <= y) & (y < high)
        density = np.divide(mass, high - low, out=np.zeros(inside.shape), where=inside).sum(axis=1)
        with np.errstate(divide="ignore"):
            return np.log(np.where(point_mass > 0, point_mass, density))

    def excess(self, threshold: ArrayLike) -> np.ndarray:
        threshold = np.reshape(threshold, (-1, 1))
        above = np.maximum(self.values - threshold, 0)
        mean_above = (above[:, :-1] + above[:, 1:]) / 2
        return ((1 - self._share_below(threshold)) * mean_above) @ np.diff(self.levels)
