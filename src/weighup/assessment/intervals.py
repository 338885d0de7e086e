"""90% intervals for an average over cases that may come in groups, or in periods."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from weighup.assessment.drift import Drift

LEVEL = 0.9
#: No figure is stored or shown of fewer, as it would tell their own outcomes.
FEWEST_PEOPLE = 5

_MOST_PERIODS = 20  # more are joined to their neighbours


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
    """Rows' weights, the `units` within which they may depend on each other, and their periods.

    Periods are numbered in the order of time. A unit may have rows in several.
    """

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
        return float(self.weight @ values / self._total)

    def people_in(self, parts: np.ndarray, count: int) -> np.ndarray:
        """How many different units have rows in each of the parts, which are numbered from 0."""
        pairs = np.sort(self._unit_numbers * count + parts)
        return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % count, minlength=count)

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
        base = 1.0 if relative_to is None else relative_to
        total = self._total if relative_to is None else self.weight @ relative_to
        value = float(self.weight @ values / total)
        influence = self.weight * (values - value * base) / total
        pulls = np.bincount(self._unit_numbers, influence)
        if len(pulls) < 2:
            return Interval(value, -np.inf, np.inf)
        seen = float(pulls @ pulls)
        variance, third = seen, float(pulls @ pulls**2)
        if foreseen is not None:
            apart = foreseen.values - value * (1 if relative_to is None else foreseen.relative_to)
            moments = self._moments(apart, foreseen.chances)
            variance, third = max((variance, third), (moments[0] / total**2, moments[1] / total**3))
        if variance <= 0:
            return Interval(value, value, value)
        below, above = self._margins(variance, third)
        if drift := self._drift(influence, seen, variance):
            level = (1 + LEVEL) / 2
            below = drift.reach(-1, level, below / scipy.special.ndtri(level))
            above = drift.reach(1, level, above / scipy.special.ndtri(level))
        low, high = value - below, value + above
        if foreseen is not None and relative_to is None:
            # No period's mean lies beyond the worst and the best that one case can bring.
            low = max(low, float(min(foreseen.values.min(), values.min())))
            high = min(high, float(max(foreseen.values.max(), values.max())))
        return Interval(value, low, high)

    def saving(
        self, values: np.ndarray, at_stake: np.ndarray, foreseen: Foreseen | None
    ) -> Interval:
        """The mean saving over a rival, of the `at_stake` that foresight would have saved.

        The stakes can swing widely between periods, as when fraud comes in a wave, but they cannot
        fall below nothing. So if a rule is sure to save a share of them, its saving in a quiet
        period is small, and not a loss.
        """
        interval = self.interval(values, None, foreseen)
        if self.periods is None or not interval.low <= 0 < interval.value:
            return interval
        stakes = self.interval(at_stake)
        share = self.interval(values, at_stake)
        if share.low <= 0 or self._as_one_period.interval(values, None, foreseen).low <= 0:
            return interval
        # The stakes' low end is taken on a logarithmic scale.
        least = stakes.value * np.exp((stakes.low - stakes.value) / stakes.value)
        return Interval(interval.value, float(share.low * least), interval.high)

    @cached_property
    def _total(self) -> float:
        return self.weight.sum()

    @cached_property
    def _freedom(self) -> float:
        """The degrees of freedom, from the effective number of units."""
        sizes = np.bincount(self._unit_numbers, self.weight)
        return max(float(sizes.sum() ** 2 / (sizes @ sizes)) - 1, 1.0)

    @cached_property
    def _as_one_period(self) -> "Sample":
        return Sample(self.weight, self.units)

    @cached_property
    def _unit_numbers(self) -> np.ndarray:
        return np.unique(self.units, return_inverse=True)[1]

    @cached_property
    def _period_numbers(self) -> np.ndarray:
        assert self.periods is not None
        distinct, numbers = np.unique(self.periods, return_inverse=True)
        return numbers * min(len(distinct), _MOST_PERIODS) // len(distinct)

    @cached_property
    def _spells(self) -> np.ndarray:
        """Equal numbers for the rows of one unit in one period."""
        pairs = self._unit_numbers * _MOST_PERIODS + self._period_numbers
        return np.unique(pairs, return_inverse=True)[1]

    def _margins(self, variance: float, third: float) -> tuple[float, float]:
        """How far the interval reaches below and above the mean, for chance alone."""
        freedom = self._freedom
        t = scipy.special.stdtrit(freedom, (1 + LEVEL) / 2) * np.array([1, -1])
        skew = float(np.clip(third / variance**1.5, -0.35, 0.35))
        if abs(skew) > 1e-6:
            t = 3 / skew * (np.cbrt(1 + skew * (t - skew / 6)) - 1)
        error = np.sqrt(variance * (freedom + 1) / freedom)
        return float(t[0] * error), float(-t[1] * error)

    def _moments(self, values: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
        """The second and third central moments of the weighted sum, by the model's own chances."""
        apart = values - (self.weight @ (values * chances)).sum() / self._total
        together = self._with_copies(chances[:, 0])
        powers = apart * apart
        powers *= chances
        second = (self.weight * together @ powers).sum()
        powers *= apart
        third = (self.weight * together**2 @ powers).sum()
        return float(second), float(third)

    def _with_copies(self, chance: np.ndarray) -> np.ndarray:
        """Each row's weight together with its copies, the rows of its unit with the same chance.

        They share one outcome. The answer is kept, as every comparison of a test asks for it.
        """
        if self._unit_numbers.max() + 1 == len(chance):
            return self.weight
        if not (self._last_copies and np.array_equal(self._last_copies[0], chance)):
            copies = np.unique(self._unit_numbers + 1j * chance, return_inverse=True)[1]
            self._last_copies[:] = chance, np.bincount(copies, self.weight)[copies]
        return self._last_copies[1]

    @cached_property
    def _last_copies(self) -> list[np.ndarray]:
        return []

    def _drift(self, influence: np.ndarray, seen: float, variance: float) -> Drift | None:
        """`seen` is the mean's variance as measured, and `variance` with what was foreseen."""
        if self.periods is None or not self._period_numbers.any():
            return None
        periods = self._period_numbers
        shares = np.bincount(periods, self.weight) / self.weight.sum()
        deviations = np.bincount(periods, influence) / shares
        # A unit that returns in several periods moves them together, which is no noise between
        # them. So the noise is the variance of each period's own mean, less that of the whole.
        own = np.bincount(self._spells, influence / np.sqrt(shares[periods]))
        noise = max(float(own @ own) - seen, 0) / (len(shares) - 1) + variance - seen
        return Drift.of(deviations, shares, noise) if noise > 0 else None
