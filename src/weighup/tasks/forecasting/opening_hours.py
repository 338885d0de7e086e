"""The periods that never have a value: nights, Sundays, Christmas Day, a closed August.

They are taken out of the series, and get no forecast.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from weighup.tasks.forecasting.calendar import DAY, MOST_STEPS, Calendar, dates_of
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.public_holidays import Holidays

_BY_CHANCE = 0.05  # at most the probability that gaps at random would look like a closed period


@dataclass(frozen=True, eq=False)
class Opening:
    """The open `steps`, past and coming, and the closed ones in words."""

    steps: np.ndarray
    closed: list[str]

    @classmethod
    def of(cls, calendar: Calendar, known: np.ndarray, options: ForecastOptions) -> "Opening":
        """From the rising steps that have a value."""
        seen = np.zeros(known[-1] - known[0] + 1, bool)
        seen[known - known[0]] = True
        ahead = int(1.5 * options.steps * len(seen) / len(known)) + 8
        while True:
            steps = np.arange(known[0], known[-1] + 1 + ahead)
            is_open, closed = _open(calendar, steps, seen, options)
            coming = steps[len(seen) :][is_open[len(seen) :]]
            if len(coming) >= options.steps:
                return cls(steps[is_open & (steps <= coming[options.steps - 1])], closed)
            ahead *= 4


def _open(
    calendar: Calendar, steps: np.ndarray, seen: np.ndarray, options: ForecastOptions
) -> tuple[np.ndarray, list[str]]:
    """Which steps are open, and the closed ones in words. `seen` tells of the first steps."""
    is_open = calendar.times(steps).is_not_null().to_numpy().copy()
    is_open[: len(seen)] |= seen
    if seen.all():
        return is_open, []
    if calendar.unit == "number":
        whole = [int(p) for p in options.season or () if p % 1 == 0 and p <= MOST_STEPS]
        if not whole:
            return is_open, []
        closed = _closed(steps % max(whole), seen, is_open)
        count = len(np.unique(steps[closed] % max(whole)))
        return ~closed, [f"{count} in every {max(whole)}"] if count else []
    wall = calendar.wall(steps)
    if calendar.unit == "month":
        months = pl.Series(dates_of(wall)).dt
        closed = _closed(months.month().to_numpy(), seen, is_open)
        return ~closed, months.to_string("%B").filter(closed).unique(maintain_order=True).to_list()
    if calendar.step < 1 or DAY % calendar.step:
        return is_open, []

    days, day_of_step = np.unique(dates_of(wall), return_inverse=True)
    day_seen = np.bincount(day_of_step[: len(seen)], seen) > 0
    is_open_day, named = _open_days(days, day_seen, calendar.step == DAY, options.holidays)
    is_open &= is_open_day[day_of_step]
    if calendar.step < DAY:
        # A day without any value says nothing of its hours.
        telling = is_open.copy()
        telling[: len(seen)] &= day_seen[day_of_step[: len(seen)]]
        for cycle, words in ((DAY, "every day"), (7 * DAY, "certain days")):
            closed = _closed((wall % cycle // calendar.step).astype(np.intp), seen, telling)
            if (closed & is_open).any():
                named.append(f"some times of {words}")
            is_open &= ~closed
            telling &= ~closed
    return is_open, named


def _open_days(
    days: np.ndarray, seen: np.ndarray, is_daily: bool, country: str | None
) -> tuple[np.ndarray, list[str]]:
    dates = pl.Series(days).dt
    weekdays = dates.weekday().to_numpy()
    closed = _closed(weekdays, seen, np.ones(len(days), bool))
    is_weekend = weekdays >= 6
    if is_daily and seen.sum() > 9 and (seen != is_weekend[: len(seen)]).mean() > 0.9:
        closed |= is_weekend & ~seen[is_weekend[: len(seen)]].any()  # one weekend is enough
    named = [
        f"{name}s" for name in dates.to_string("%A").filter(closed).unique(maintain_order=True)
    ]
    if country is not None:
        holiday = Holidays.of(country, days).within(days, 1)
        on_holidays = _closed(np.minimum(holiday, 1), seen, ~closed)
        on_holidays |= _closed(holiday, seen, ~closed, least_turns=1) & (holiday > 0)
        if on_holidays.any():
            named.append("public holidays" if on_holidays[holiday > 0].all() else "some holidays")
        closed |= on_holidays
    yearly = _closed((32 * dates.month().cast(pl.Int32) + dates.day()).to_numpy(), seen, ~closed)
    names = dates.to_string("%-d %B").filter(yearly).unique(maintain_order=True).to_list()
    named += names if len(names) <= 6 else [f"{len(names)} dates of every year"]
    return ~(closed | yearly), named


def _closed(
    slots: np.ndarray, seen: np.ndarray, telling: np.ndarray, least_turns: int = 2
) -> np.ndarray:
    """Whether each step's slot never had a value, by the past steps that are `telling`."""
    past = telling[: len(seen)]
    count = int(slots.max()) + 1
    turns = np.bincount(slots[: len(seen)][past], minlength=count)
    values = np.bincount(slots[: len(seen)][seen], minlength=count)
    return never_seen(turns, values, least_turns)[slots]


def never_seen(turns: np.ndarray, values: np.ndarray, least_turns: int = 2) -> np.ndarray:
    """The slots that had no value, though they came round too often for that to be chance.

    The slots are along the last axis.
    """
    used = values > 0
    gaps = np.sum(np.maximum(turns - values, 0), axis=-1, where=used, keepdims=True)
    gap_rate = (gaps + 0.5) / (np.sum(turns, axis=-1, where=used, keepdims=True) + 1)
    by_chance = used.sum(axis=-1, keepdims=True) * gap_rate**turns
    return ~used & (turns >= least_turns) & (by_chance < _BY_CHANCE)
