"""The windows of time that suit a log: from its keys' usual pace up to what its length can fill."""

import math
from dataclasses import dataclass

import numpy as np

from weighup.history.recipe import Pace
from weighup.history.times import DAY, HOUR, MINUTE, Timescale, extent

_MOST_WINDOWS = 6
_DATED = [10.0, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR]
_DATED += [days * DAY for days in (1, 3, 7, 14, 30, 90, 180, 365, 730)]
#: For monthly rows: so many months, by the days that are sure to hold them and no more.
_MONTHLY = {31 * DAY: 1, 92 * DAY: 3, 184 * DAY: 6, 366 * DAY: 12, 731 * DAY: 24}
_NUMBERED = [digit * 10.0**power for power in range(-3, 14) for digit in (1, 2, 5)]


@dataclass(frozen=True)
class Window:
    """`span` is its length in words, as in "7 days", and `adjective` as in "7-day"."""

    length: float
    span: str
    #: Whether it holds all that the fit's table has before any case.
    spans_log: bool = False

    @property
    def adjective(self) -> str:
        return self.span.removesuffix("s").replace(" ", "-")


@dataclass(frozen=True, eq=False)
class Sampled:
    """Some of a table's rows: their `times`, and their keys' `codes`. It has `rows` in all."""

    times: np.ndarray
    codes: np.ndarray
    rows: int

    def pace(self, marked: np.ndarray) -> Pace:
        """`marked` has the times of the rows whose outcome counts for something."""
        start, end = extent(self.times)
        inside = self.times[(self.times >= start) & (self.times <= end)]
        pause = _longest_pause(inside) or 1.0
        marked = marked[(marked >= start) & (marked <= end)]
        outcome_pause = _longest_pause(marked) or end - start
        return Pace(start, pause, outcome_pause, self.rows / (end - start + pause))

    def shortest_useful(self) -> float:
        """A window that is shorter would be empty for nearly every case."""
        order = np.lexsort((self.times, self.codes))
        gaps = np.diff(self.times[order])[np.diff(self.codes[order]) == 0]
        gaps = gaps[gaps > 0]
        if not len(gaps):
            return 0.0
        # A sample's rows are further apart than the table's.
        return max(float(np.quantile(gaps, 0.02)) * len(self.times) / self.rows, self.step)

    @property
    def step(self) -> float:
        """The least time by which two rows differ."""
        steps = np.diff(np.unique(self.times))
        return float(steps.min()) if len(steps) else 0.0

    def returning_share(self, reach: float) -> float:
        """Of the latest tenth of the rows, the share whose key was there within `reach` before."""
        split = np.quantile(self.times, 0.9, method="higher")
        earlier = self.codes[(self.times < split) & (self.times >= split - reach)]
        return float(np.isin(self.codes[self.times >= split], earlier).mean())


def windows_for(scale: Timescale, rows: Sampled, longest: float) -> list[Window]:
    """A few windows, none longer than `longest`, from the shortest on."""
    if scale.dated and rows.step >= 28 * DAY:
        names = {days: f"{n} month{'s' * (n > 1)}" for days, n in _MONTHLY.items()}
    else:
        names = {each: scale.words(each) for each in (_DATED if scale.dated else _NUMBERED)}
    shortest = rows.shortest_useful()
    lengths = [length for length in names if shortest <= length <= longest]
    if len(lengths) > _MOST_WINDOWS:
        places = np.linspace(0, len(lengths) - 1, _MOST_WINDOWS).round().astype(int)
        lengths = [lengths[place] for place in places]
    return [Window(length, names[length]) for length in lengths]


def whole_window(scale: Timescale, span: float) -> Window:
    """One that just holds a `span`, in whole units."""
    count, _ = scale.count_and_unit(span) if span > 0 else (1.0, "")
    unit = span / count if span > 0 else DAY if scale.dated else 1.0
    length = (math.floor(count) + 1) * round(unit)
    return Window(float(length), scale.words(length), spans_log=True)


def _longest_pause(times: np.ndarray) -> float:
    return float(np.diff(np.sort(times)).max(initial=0))
