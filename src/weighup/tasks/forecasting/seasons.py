"""The calendar as factors: each period's hour, weekday, date and nearness to a holiday.

Codes come from the wall clock and the date, never from a period's position. So a closed day, a
clock change or a leap year moves no season.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from weighup.errors import InputError
from weighup.tasks.forecasting.calendar import DAY, Calendar, dates_of
from weighup.tasks.forecasting.models.effects import Factors
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.public_holidays import Holidays

_WEEK, _YEAR = 7 * DAY, 365.25 * DAY
_MOST_LEVELS = 2016  # a week of five minutes
_MONTH_STARTS = np.cumsum([0, 0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])
_DAYS_AROUND = (0, 1, -1, 2, -2, 3, -3)  # to a holiday. The first that fits names a day.


@dataclass(frozen=True, eq=False)
class Season:
    """A factor with a code for each open period, of a cycle that is `length` such periods long.

    One that `drifts` has a level for each period of its cycle, which smoothing can follow. The
    other fields are those of `Factors`.
    """

    name: str
    codes: np.ndarray
    length: float
    drifts: bool = False
    cycles_needed: float = 2
    doubt: float = 0.5
    run: int = 10**9
    is_event: bool = False


def seasons_of(
    calendar: Calendar, steps: np.ndarray, total: np.ndarray, options: ForecastOptions
) -> list[Season]:
    """For these open steps. `total` is the series' mean in each past one."""
    open_share = (len(steps) - 1) / max(steps[-1] - steps[0], 1)
    if calendar.unit == "number":
        if options.holidays:
            raise InputError("--holidays needs a time column of dates, and this one has numbers.")
        periods = options.season or _periods_in_a_year(calendar)
        return [_every(period, steps, open_share) for period in sorted(periods)]

    wall, step = calendar.wall(steps), calendar.length
    per_second = open_share / step
    cycles = {
        cycle: seasons
        for cycle, seasons in (
            (DAY, _daily(wall, step)),
            (_WEEK, _weekly(wall, step)),
            (_YEAR, _yearly(wall, step, per_second, total)),
        )
        if seasons
    }
    found = []
    for period in options.season or ():
        # A season may count all the periods, or the open ones.
        lengths = {c: (c / step, seasons[0].length) for c, seasons in cycles.items()}
        same = [c for c, both in lengths.items() if np.isclose(period, both, rtol=0.01).any()]
        found += cycles.pop(same[0]) if same else [_every(period, steps, open_share)]
    if options.season is None:
        found = [season for seasons in cycles.values() for season in seasons]
    found += _monthly(calendar, steps, wall, per_second)
    if options.holidays:
        found += _holidays(options.holidays, wall, step, per_second)
    return sorted(found, key=lambda season: season.length)


def as_factors(seasons: list[Season], periods: int) -> Factors:
    lengths = np.array([season.length for season in seasons], float)
    codes = np.array([season.codes for season in seasons], np.uint16).reshape(len(seasons), periods)
    return Factors(
        codes=codes,
        levels=codes.max(axis=1).astype(np.intp) + 1,
        window=np.maximum(lengths.round(), 2).astype(np.intp),
        least=np.array([0.99 * season.cycles_needed * season.length for season in seasons], float),
        memory=np.maximum(8 * lengths, 100) * [1 + 1e6 * season.is_event for season in seasons],
        run=np.array([season.run for season in seasons], np.intp),
        is_event=np.array([season.is_event for season in seasons], bool),
        doubt=np.array([season.doubt for season in seasons], float),
    )


def _periods_in_a_year(calendar: Calendar) -> list[float]:
    """Numbers like 2014.25 are years, cut into quarters or months."""
    if not 1500 <= calendar.first <= 2500:
        return []
    return [count for count in (4, 12) if abs(count * calendar.step - 1) < 0.05]


def _phases(places: np.ndarray, cycle: float, levels: float) -> np.ndarray:
    count = min(round(levels), _MOST_LEVELS)
    return (places % cycle / cycle * count + 1e-6).astype(np.intp) % count


def _every(period: float, steps: np.ndarray, open_share: float) -> Season:
    codes = _phases(steps, period, period)
    name = f"a cycle of {period:.4g} periods"
    return Season(name, codes, period * open_share, drifts=True)


def _open_periods(wall: np.ndarray, cycle: float) -> float:
    """How many periods a usual day or week has."""
    counts = np.unique(wall // cycle, return_counts=True)[1]
    if len(counts) > 2:
        return float(np.median(counts[1:-1]))
    return cycle * (len(wall) - 1) / np.ptp(wall)


def _daily(wall: np.ndarray, step: float) -> list[Season]:
    if step > DAY / 2:
        return []
    codes = _phases(wall, DAY, min(DAY / step, 288))
    return [Season("the time of day", codes, _open_periods(wall, DAY), drifts=True)]


def _weekly(wall: np.ndarray, step: float) -> list[Season]:
    if step > _WEEK / 2:
        return []
    length = _open_periods(wall, _WEEK)
    weekday = Season("the weekday", _phases(wall, _WEEK, 7), length, drifts=step > DAY / 2)
    if weekday.drifts:
        return [weekday]
    codes = _phases(wall, _WEEK, 7 * round(min(DAY / step, 288)))
    return [weekday, Season("the weekday", codes, length, drifts=True)]


def _yearly(wall: np.ndarray, step: float, per_second: float, total: np.ndarray) -> list[Season]:
    """From four weeks down to the date, each a refinement of the last."""
    if step > 0.51 * _YEAR:
        return []
    dates = pl.Series(dates_of(wall)).dt
    months = dates.month().to_numpy().astype(np.intp)
    length, name = _YEAR * per_second, "the time of year"
    if step > 27 * DAY:
        return [Season(name, months - 1, _open_periods(wall + 15 * DAY, _YEAR), drifts=True)]
    days_left = 365 - _MONTH_STARTS[months] - dates.day().to_numpy()
    if step > _WEEK:
        parts = _phases(days_left, 365, _YEAR / step)
        return [Season(name, parts, length, drifts=True, doubt=1.5)]
    weeks = _weeks(days_left, total if step == _WEEK else total[:0])
    found = [
        Season(name, weeks // 4, length, doubt=1.5),
        Season(name, weeks, length, drifts=step == _WEEK, doubt=1.5),
    ]
    if step <= DAY:
        found.append(Season(name, days_left, length, doubt=3))
    return found


def _weeks(days_left: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Weeks by date, so that the one with Christmas in it has the same code in every year.

    A weekly row may be dated by any of its days. The weekly `total` shows where to cut the year.
    """
    cuts = [np.minimum((days_left + shift) % 365 // 7, 51) for shift in range(7)]
    known = np.flatnonzero(~np.isnan(total))
    if len(known) < 104:
        return cuts[0]
    values = pl.Series(total[known])
    peaks = (values - values.rolling_median(13, min_samples=1, center=True)).to_numpy()
    scatters = []
    for codes in cuts:
        own = codes[known]
        means = np.bincount(own, peaks) / np.maximum(np.bincount(own), 1)
        scatters.append(np.square(peaks - means[own]).sum())
    return cuts[int(np.argmin(scatters))] if min(scatters) < 0.8 * scatters[0] else cuts[0]


def _monthly(
    calendar: Calendar, steps: np.ndarray, wall: np.ndarray, per_second: float
) -> list[Season]:
    """Pay days and month ends. The last week's days are counted from the end."""
    name, length = "the day of the month", _YEAR / 12 * per_second
    if len(calendar.days) > 1:
        return [Season(name, steps % len(calendar.days), len(calendar.days), drifts=True)]
    if calendar.length > DAY:
        return []
    days = dates_of(wall)
    months = days.astype("datetime64[M]")
    first, last = months.astype("datetime64[D]"), (months + 1).astype("datetime64[D]") - 1
    left = (last - days).astype(int)
    codes = np.where(left < 7, 30 - left, (days - first).astype(int))
    edges = 1 * (days == np.busday_offset(last, 0, "preceding"))
    edges += 2 * (days == np.busday_offset(first, 0, "following"))
    run = int(_open_periods(wall, DAY))
    return [
        Season(name, edges, length, cycles_needed=3, doubt=8, run=run, is_event=True),
        Season(name, codes, length, cycles_needed=3, doubt=4),
    ]


def _holidays(country: str, wall: np.ndarray, step: float, per_second: float) -> list[Season]:
    """What all holidays do to the periods around them, and then what each one does."""
    days = dates_of(wall)
    holidays = Holidays.of(country, days)
    width = max(round(step / DAY), 1)
    around: tuple[int, ...] = _DAYS_AROUND if width == 1 else (0, 1, -1)
    if width > 27:
        # The time of year holds the fixed ones. Only those that move between months are left.
        months = holidays.dates.astype("datetime64[M]").astype(int) % 12
        moves = np.array([np.ptp(months[holidays.names == n]) > 0 for n in holidays.names], bool)
        holidays = Holidays(holidays.dates[moves], holidays.names[moves])
        days, around = days.astype("datetime64[M]").astype("datetime64[D]"), (0,)
    nearness, each = np.zeros((2, len(days)), np.intp)
    for place, offset in reversed(list(enumerate(around))):
        names = holidays.within(days + offset * width, width)
        nearness[names > 0] = place + 1
        each[names > 0] = names[names > 0] * len(around) + place
    length = max(28 * DAY * per_second, 12)
    run = int(_open_periods(wall, DAY))
    return [
        Season("holidays", codes, length, cycles_needed=0, doubt=1, run=run, is_event=True)
        for codes in (nearness, each)
    ]
