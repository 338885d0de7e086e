"""Probabilities of named outcomes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from weighup.distributions.base import Distribution
from weighup.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Categorical(Distribution):
    """Class probabilities of shape (rows, classes), which remember their labels.

    `cdf`, `quantile` and `interval` follow the order of the labels. `mean` and `std` are those of
    each class's indicator, so `mean()` is the probabilities.

    >>> belief = Categorical([[0.2, 0.8], [0.6, 0.4]], labels=["bad", "good"])
    >>> belief.prob("bad")
    array([0.2, 0.6])
    """

    probabilities: np.ndarray
    labels: np.ndarray

    by_row = ("probabilities",)

    def __post_init__(self) -> None:
        probabilities, labels = np.asarray(self.probabilities, dtype=float), np.asarray(self.labels)
        if probabilities.ndim != 2 or labels.shape != probabilities.shape[1:]:
            raise InputError(
                f"Probabilities have shape {probabilities.shape}, but {labels.size} labels need "
                f"(rows, {labels.size}). Give one column for each label."
            )
        if (probabilities < 0).any() or (
            np.abs(probabilities @ np.ones(len(labels)) - 1) > 1e-4
        ).any():
            raise InputError("Each row's probabilities must be 0 or more, and add up to 1.")
        self._store(probabilities=probabilities, labels=labels)

    def _columns(self, y: ArrayLike) -> np.ndarray:
        """The position of each row's label."""
        matches = np.asarray(y).reshape(-1, 1) == self.labels
        known = matches.any(axis=1)
        if not known.all():
            unknown = np.asarray(y).reshape(-1)[known.argmin()]
            raise InputError(f"No outcome is called {str(unknown)!r}. Use {listing(self.labels)}.")
        return matches.argmax(axis=1)

    def prob(self, y: ArrayLike) -> np.ndarray:
        """The probability of one label, or of each row's own label."""
        return self.probabilities[np.arange(len(self)), self._columns(y)]

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.prob(y))

    def mean(self) -> np.ndarray:
        return self.probabilities

    def std(self) -> np.ndarray:
        return np.sqrt(self.probabilities * (1 - self.probabilities))

    def nodes(self, count: int = 0) -> tuple[np.ndarray, np.ndarray]:
        return self.labels[None, :], self.probabilities

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self.probabilities.cumsum(axis=1)[np.arange(len(self)), self._columns(y)]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        passed = np.zeros((len(self), levels.shape[1]), dtype=np.intp)
        for total in self.probabilities.cumsum(axis=1).T[:-1]:
            passed += (total[:, None] < levels) | (total[:, None] == 0)
        return self.labels[passed]
