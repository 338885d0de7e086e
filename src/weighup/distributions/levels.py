"""A number that takes one of a few values, such as a rating of one to five stars."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from weighup.distributions.base import Numeric
from weighup.distributions.categorical import Categorical


@dataclass(frozen=True, eq=False)
class Levels(Numeric):
    """`probabilities` of shape (rows, k) for k rising `values`.

    >>> stars = Levels([[0.25, 0.25, 0.5]], values=[1, 3, 5])
    >>> stars.mean(), stars.cdf(4)
    (array([3.5]), array([0.5]))
    """

    probabilities: np.ndarray
    values: np.ndarray

    by_row = ("probabilities",)

    def __post_init__(self) -> None:
        self._store(probabilities=self._classes.probabilities, values=self._classes.labels)

    @cached_property
    def _classes(self) -> Categorical:
        return Categorical(self.probabilities, np.asarray(self.values, dtype=float))

    @classmethod
    def near(
        cls, mean: np.ndarray, spread: np.ndarray, values: np.ndarray, shares: np.ndarray
    ) -> "Levels":
        """The usual `shares`, tilted to have each row's mean and about its spread."""
        if len(values) == 1:
            return cls(np.ones((len(mean), 1)), values)
        usual, room = np.sqrt(shares @ (values - shares @ values) ** 2), 0.005 * np.ptp(values)
        apart = (values[:, None] - mean.clip(values[0] + room, values[-1] - room)) / usual
        narrowing = np.clip((usual / spread) ** 2 - 1, -0.5, 50) / 2
        logs = np.log(shares)[:, None] - narrowing * apart**2
        for _ in range(40):  # Newton's steps on the tilt
            chances = np.exp(logs - logs.max(axis=0))
            chances /= chances.sum(axis=0)
            miss = (chances * apart).sum(axis=0)
            if np.abs(miss).max(initial=0) < 1e-7:
                break
            reach = 1 + 2 * np.abs(narrowing)
            logs -= apart * np.clip(
                miss / ((chances * apart**2).sum(axis=0) - miss**2 + 1e-12), -reach, reach
            )
        return cls(chances.T, values)

    def mean(self) -> np.ndarray:
        return self.probabilities @ self.values

    def std(self) -> np.ndarray:
        return np.sqrt(self.expect(lambda y: (y - self.mean()[:, None]) ** 2))

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.expect(lambda values: values == np.reshape(y, (-1, 1))))

    def nodes(self, count: int = 0) -> tuple[np.ndarray, np.ndarray]:
        return self._classes.nodes()

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self.expect(lambda values: values <= np.reshape(y, (-1, 1)))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self._classes.quantiles(levels)

    def excess(self, threshold: ArrayLike) -> np.ndarray:
        return self.expect(lambda values: np.maximum(values - np.reshape(threshold, (-1, 1)), 0))
