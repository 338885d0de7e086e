"""The stretches of cases that are each compared with the baseline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.assessment.stability import Partition
from weighup.dataset.calendar import UNDATED

#: The chance that any test at all cries wolf on unchanged cases.
FALSE_ALARMS = 0.02
ALL = "all the cases"

_RECENT_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Windows:
    """Each period, and then runs of them: the newest few, and last all of them.

    A slow drift may be too small to show in any one period. `length` is the periods', if any.
    """

    periods: Partition
    period_names: list[str]
    length: str | None

    @cached_property
    def newest(self) -> int:
        return len(self.period_names) - 1 - (self.period_names[1:][-1:] == [UNDATED])

    @cached_property
    def members(self) -> list[list[int]]:
        """Each window's periods."""
        count = len(self.period_names)
        windows = [[period] for period in range(count)]
        totals = self.periods.totals[: self.newest + 1]
        later = totals[::-1].cumsum()[::-1]
        first = int(np.flatnonzero(later >= _RECENT_SHARE * totals.sum())[-1])
        if 0 < first < self.newest:
            windows.append(list(range(first, self.newest + 1)))
        return [*windows, list(range(count))] if count > 1 else windows

    def __len__(self) -> int:
        return len(self.members)

    def name(self, window: int) -> str:
        first, *others = (self.period_names[period] for period in self.members[window])
        if not others:
            return first
        return ALL if window == len(self) - 1 else f"{first} to {others[-1]}"

    def rows(self, *windows: int) -> np.ndarray:
        periods = [period for window in windows for period in self.members[window]]
        return np.flatnonzero(np.isin(self.periods.parts, periods))

    def narrowest(self, flagged: np.ndarray) -> list[int]:
        """The flagged periods or, if there are none, the shortest flagged run."""
        places = np.flatnonzero(flagged).tolist()
        return [place for place in places if len(self.members[place]) == 1] or places[:1]

    def is_current(self, flagged: np.ndarray) -> bool:
        """Whether the newest period, or the run of the newest, is among the flagged."""
        recent = [self.newest, *range(len(self.period_names), len(self) - 1)]
        return bool(flagged[recent].any() or not flagged[:-1].any())

    def in_words(self, windows: list[int]) -> str:
        """For the start of a sentence."""
        names = [self.name(window) for window in windows]
        if len(names) <= 2:
            return f"In {' and '.join(names)}"
        is_unbroken = windows[-1] - windows[0] == len(windows) - 1
        span = f"{names[0]} to {names[-1]}"
        return f"From {span}" if is_unbroken else f"In {len(names)} periods from {span}"

    @cached_property
    def _runs(self) -> list[Partition]:
        """For each run, the rows outside it and those inside."""
        periods = self.periods
        return [
            Partition(np.isin(periods.parts, run).astype(np.intp), 2, periods.weight, periods.units)
            for run in self.members[len(self.period_names) :]
        ]

    def shares(self, bins: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`Partition.shares` of each window."""
        shares, cases = self.periods.shares(bins, count)
        for run in self._runs:
            own_shares, own_cases = run.shares(bins, count)
            shares, cases = np.vstack([shares, own_shares[1]]), np.append(cases, own_cases[1])
        return shares, cases

    def totals(self, values: np.ndarray | float) -> np.ndarray:
        """Each window's weighted sum."""
        periods = self.periods
        sums = np.bincount(periods.parts, periods.weight * values, periods.count)
        return np.array([sums[members].sum() for members in self.members])
