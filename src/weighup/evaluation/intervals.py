"""90% intervals for an average over cases that may come in groups, or in periods."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.9


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Foreseen:
    """What each row's figures would be under each class, and the model's chances of those."""

    values: np.ndarray
    relative_to: np.ndarray
    chances: np.ndarray


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows' weights, the `units` within which they may depend on each other, and their periods."""

    weight: np.ndarray
    units: np.ndarray
    periods: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(
            self.weight[rows],
            self.units[rows],
            None if self.periods is None else self.periods[rows],
        )

    def mean(self, values: np.ndarray) -> float:
        return float(self.weight @ values / self.weight.sum())

    def interval(
        self,
        values: np.ndarray,
        relative_to: np.ndarray | None = None,
        foreseen: Foreseen | None = None,
    ) -> Interval:
        """The mean of `values`, or its ratio to another's mean.

        Money is skewed, so Student's interval is corrected for skewness (Hall, 1992). With periods,
        the interval is for the next one, and widens by how much they differ beyond chance. A rare
        and costly outcome may not have happened yet, so the spread is at least that `foreseen`.
        """
        base = np.ones(len(values)) if relative_to is None else relative_to
        value = self.mean(values) / self.mean(base)
        influence = self.weight * (values - value * base) / (self.weight @ base)
        units = np.unique(self.units, return_inverse=True)[1]
        pulls = np.bincount(units, influence)
        variance, count = float(pulls @ pulls), len(pulls)
        third = float((pulls**3).sum())
        if foreseen is not None:
            apart = foreseen.values - value * (1 if relative_to is None else foreseen.relative_to)
            expected = self._moments(apart / (self.weight @ base), foreseen.chances)
            variance, third = max((variance, third), expected)
        if count < 2 or variance <= 0:
            return Interval(value, *((value, value) if count > 1 else (-np.inf, np.inf)))
        sizes = np.bincount(units, self.weight)
        dof = max(sizes.sum() ** 2 / (sizes @ sizes) - 1, 1)
        skew, variance = third / variance**1.5, variance * (dof + 1) / dof
        if self.periods is not None and (drift := self._drift(influence, variance)) > 0:
            share = drift / (drift + variance)
            # A wandering path's few slow swings hold most of its variance (Satterthwaite).
            count = len(np.unique(self.periods))
            swings = 1 / np.sin(np.pi * np.arange(1, count) / (2 * count)) ** 2
            dof = 1 / (share**2 * (swings @ swings) / swings.sum() ** 2 + (1 - share) ** 2 / dof)
            variance, skew = variance + drift, skew * (1 - share) ** 1.5
        t = stdtrit(dof, (1 + LEVEL) / 2) * np.array([1, -1])
        if abs(skew := np.clip(skew, -0.35, 0.35)) > 1e-6:
            t = 3 / skew * (np.cbrt(1 + skew * (t - skew / 6)) - 1)
        return Interval(value, *(value - t * np.sqrt(variance)).tolist())

    def _moments(self, values: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
        """The second and third central moments of the weighted sum, by the model's own chances."""
        apart = values - self.mean(np.vecdot(values, chances))
        copies = np.unique(self.units + 1j * chances[:, 0], return_inverse=True)[
            1
        ]  # share one outcome
        together = np.bincount(copies, self.weight)[copies]
        second, third = (
            self.weight * together ** (k - 1) @ np.vecdot(apart**k, chances) for k in (2, 3)
        )
        return float(second), float(third)

    def _drift(self, influence: np.ndarray, variance: float) -> float:
        """The variance of the next period's true value about the past periods' mean.

        The values are taken to wander at random, with steps as large as those seen beyond chance.
        """
        assert self.periods is not None
        periods = np.unique(self.periods, return_inverse=True)[1]
        shares = np.bincount(periods, self.weight) / self.weight.sum()
        if (count := len(shares)) < 2:
            return 0.0
        excess = shares @ (np.bincount(periods, influence) / shares) ** 2 - (count - 1) * variance
        step = 6 * count / (count**2 - 1) * excess
        return max(step * (count + 1) * (2 * count + 1) / (6 * count), 0.0)
