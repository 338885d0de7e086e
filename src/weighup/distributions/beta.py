"""An uncertain proportion, and the number of successes that it leads one to expect."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincc, betaincinv, betaln, xlog1py, xlogy

from weighup.distributions.base import QUADRATURE_NODES, Numeric
from weighup.errors import InputError

#: The most rows × trials for which `Successes` tabulates every outcome.
LARGEST_TABLE = 10**8


@dataclass(frozen=True, eq=False)
class Beta(Numeric):
    """A proportion with a density proportional to p^(a−1) · (1 − p)^(b−1), for each row.

    >>> Beta(1, 1).after(successes=9, trials=12)
    Beta(a=array([10.]), b=array([4.]))
    """

    a: np.ndarray
    b: np.ndarray

    by_row = ("a", "b")

    def __post_init__(self) -> None:
        a, b = np.broadcast_arrays(
            np.array(self.a, dtype=float, ndmin=1), np.asarray(self.b, dtype=float)
        )
        if a.ndim != 1 or not ((a > 0) & (b > 0) & np.isfinite(a + b)).all():
            raise InputError(
                "A beta distribution's a and b must be above 0. Both are 1 for a flat one."
            )
        self._store(a=a, b=b)

    def after(self, successes: ArrayLike, trials: ArrayLike) -> "Beta":
        """The posterior, if this is the prior."""
        successes, trials = check_trials(successes, trials)
        return Beta(self.a + successes, self.b + trials - successes)

    def mean(self) -> np.ndarray:
        return self.a / (self.a + self.b)

    def std(self) -> np.ndarray:
        return np.sqrt(self.a * self.b / (self.a + self.b + 1)) / (self.a + self.b)

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        p = np.clip(y, 0, 1)
        return np.where(
            (p == y) | np.isnan(p),
            xlogy(self.a - 1, p) + xlog1py(self.b - 1, -p) - betaln(self.a, self.b),
            -np.inf,
        )

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return betainc(self.a, self.b, np.clip(y, 0, 1))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return betaincinv(self.a[:, None], self.b[:, None], levels)

    def excess(self, threshold: ArrayLike) -> np.ndarray:
        p = np.clip(threshold, 0, 1)
        return self.mean() * betaincc(self.a + 1, self.b, p) - np.asarray(threshold) * betaincc(
            self.a, self.b, p
        )


@dataclass(frozen=True, eq=False)
class Successes(Numeric):
    """The beta-binomial distribution: successes in `trials`, if their chance is Beta(a, b).

    >>> np.exp(Successes(10, 4, trials=7).log_prob(4)).round(5)
    array([0.18447])
    """

    a: np.ndarray
    b: np.ndarray
    trials: np.ndarray

    by_row = ("a", "b", "trials")

    def __post_init__(self) -> None:
        chance = Beta(self.a, self.b)
        a, b, trials = np.broadcast_arrays(chance.a, chance.b, check_trials(0, self.trials)[1])
        self._store(a=a, b=b, trials=trials)

    def mean(self) -> np.ndarray:
        return self.trials * self.a / (self.a + self.b)

    def std(self) -> np.ndarray:
        return Beta(self.a, self.b).std() * np.sqrt(self.trials * (self.trials + self.a + self.b))

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        y = np.asarray(y, dtype=float)
        k = np.clip(np.floor(y), 0, self.trials)
        ways = -np.log1p(self.trials) - betaln(k + 1, self.trials - k + 1)
        return np.where(
            k == y,
            ways + betaln(self.a + k, self.b + self.trials - k) - betaln(self.a, self.b),
            -np.inf,
        )

    @cached_property
    def _table(self) -> np.ndarray:
        """The probability of 0, 1, 2, ... successes: (rows, most trials + 1)."""
        if len(self) * (most := self.trials.max(initial=0)) > LARGEST_TABLE:
            raise InputError(
                f"Rows times trials may be {LARGEST_TABLE:,}. For so many trials, scale the Beta "
                "posterior."
            )
        table = np.exp(self.log_prob(np.arange(most + 1)[:, None])).T
        return table / table.sum(axis=1, keepdims=True)

    def nodes(self, count: int = QUADRATURE_NODES) -> tuple[np.ndarray, np.ndarray]:
        width = self._table.shape[1]
        return (
            (np.arange(width, dtype=float)[None], self._table)
            if width <= 8 * count
            else super().nodes(count)
        )

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return (self._table * (np.arange(self._table.shape[1]) <= np.reshape(y, (-1, 1)))).sum(
            axis=1
        )

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        levels = np.broadcast_to(levels, (len(self), levels.shape[1]))
        found = [
            np.searchsorted(row.cumsum(), own - 1e-14)
            for row, own in zip(self._table, levels, strict=True)
        ]
        return np.minimum(found, self.trials[:, None])

    def excess(self, threshold: ArrayLike) -> np.ndarray:
        return (
            self._table * (np.arange(self._table.shape[1]) - np.reshape(threshold, (-1, 1))).clip(0)
        ).sum(axis=1)


def check_trials(successes: ArrayLike, trials: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Both as flat arrays of one length."""
    successes, trials = (np.array(part, dtype=float, ndmin=1) for part in (successes, trials))
    if max(successes.ndim, trials.ndim) > 1 or len({len(successes), len(trials)} - {1}) > 1:
        raise InputError(
            f"There are {successes.size:,} counts of successes but {trials.size:,} of trials. "
            "Give one each, in flat lists."
        )
    successes, trials = np.broadcast_arrays(successes, trials)
    sound = (
        (successes >= 0)
        & (successes <= trials)
        & (trials < 2**53)
        & (np.floor(successes) == successes)
        & (np.floor(trials) == trials)
    )
    for row in np.flatnonzero(~sound)[:1]:
        raise InputError(
            f"Row {row} (counting from 0) has {successes[row]:g} successes in {trials[row]:g} "
            "trials. Give whole numbers of 0 or more, with no more successes than trials."
        )
    return successes, trials
