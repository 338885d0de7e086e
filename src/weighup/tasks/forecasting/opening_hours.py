"""The periods of a repeating cycle that never have a value: nights, Sundays, a closed August.

An hour that is closed on every day, and a day that is closed in every week, are taken out of the
series, so that its seasons repeat over the periods that are left. Any other closed period, such as
a Saturday afternoon, keeps its place so that all days stay equally long, and gets no forecast.
"""

from dataclasses import dataclass

import numpy as np

_BY_CHANCE = 0.05  # at most the probability that gaps at random would look like a closed period


@dataclass(frozen=True, eq=False)
class OpeningHours:
    """`kept` and `is_open` have shape (days of the cycle, steps of a day).

    Steps count from the start of a cycle. Positions count the kept steps alone.
    """

    kept: np.ndarray
    is_open: np.ndarray

    @classmethod
    def always(cls) -> "OpeningHours":
        return cls(np.ones((1, 1), bool), np.ones((1, 1), bool))

    @classmethod
    def of(cls, steps: np.ndarray, days: int, per_day: int) -> "OpeningHours":
        """From the steps that have a value."""
        span = np.arange(steps.min(), steps.max() + 1)
        seen = np.zeros(len(span), bool)
        seen[steps - span[0]] = True
        day = span // per_day
        day_seen = np.bincount(day - day[0], seen) > 0
        closed_days = _never(np.arange(day[0], day[-1] + 1) % days, day_seen, days)
        # A day without any value says nothing of its hours.
        telling = day_seen[day - day[0]]
        span, seen = span[telling], seen[telling]
        closed_hours = _never(span % per_day, seen, per_day)
        kept = ~closed_days[:, None] & ~closed_hours
        slots = span % kept.size
        left = kept.ravel()[slots]
        closed_slots = _never(slots[left], seen[left], kept.size).reshape(kept.shape)
        return cls(kept, kept & ~closed_slots)

    def positions(self, steps: np.ndarray) -> np.ndarray:
        """Each step's position. One that is not kept has that of the last that was."""
        cycles, slots = np.divmod(steps, self.kept.size)
        return cycles * self.kept.sum() + self.kept.cumsum()[slots] - 1

    def steps(self, positions: np.ndarray) -> np.ndarray:
        cycles, ranks = np.divmod(positions, self.kept.sum())
        return cycles * self.kept.size + np.flatnonzero(self.kept)[ranks]

    def opens(self, steps: np.ndarray) -> np.ndarray:
        return self.is_open.ravel()[steps % self.is_open.size]

    def in_positions(self, period: float) -> float:
        """The length of a season that is given in steps, or already in open periods."""
        kept = int(self.kept.sum())
        if period == self.kept.shape[1]:
            return int(self.kept.any(axis=0).sum())
        if period % self.kept.size == 0 or (period > self.kept.size and period % kept):
            return period * kept / self.kept.size
        return period


def _never(slots: np.ndarray, seen: np.ndarray, count: int) -> np.ndarray:
    """The slots that had no value, though they came round too often for that to be chance."""
    turns = np.bincount(slots, minlength=count)
    values = np.bincount(slots, seen, minlength=count)
    used = values > 0
    gap_rate = ((turns - values)[used].sum() + 0.5) / (turns[used].sum() + 1)
    return ~used & (turns >= 2) & (used.sum() * gap_rate**turns < _BY_CHANCE)
