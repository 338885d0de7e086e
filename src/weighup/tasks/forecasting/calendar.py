"""A table's times as numbered steps: of a fixed length, or so many to a month."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.tasks.forecasting.clock import Clock, moments_of
from weighup.tasks.forecasting.month_days import MonthDay, month_days
from weighup.tasks.forecasting.options import WEEKDAYS

MOST_STEPS = 2_000_000
DAY = 86_400
_TOLERANCE = 0.2  # of a step, by which a reading may be early or late
_MONDAY = 4 * DAY  # the first since 1970
_SECONDS = {"hour": 3600, "day": DAY, "week": 7 * DAY}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


class UnevenTimes(InputError):
    """`share` of the gaps between times are no whole number of steps."""

    share = 0.0


@dataclass(frozen=True, eq=False)
class Calendar:
    """Step k is `first + k · step` in the `unit`: "number", "second" or "month".

    Months are counted in parts, one for each of the `days` on which the series falls.
    """

    unit: str
    first: float
    step: float
    clock: Clock
    days: tuple[MonthDay, ...] = ()

    @classmethod
    def of(cls, table: Table, column: str, zone: str | None) -> tuple["Calendar", np.ndarray]:
        """The calendar that the times keep, and each row's step, from 0."""
        clock, unit, counts = _read(table, column, zone, by_wall=False)
        distinct, rows, places = np.unique(counts, return_index=True, return_inverse=True)
        days: list[MonthDay] = [MonthDay(1)] if unit == "month" else []
        if unit == "second":
            dates = dates_of(clock.wall(distinct))
            is_sparse = len(dates) > 1 and np.diff(dates).astype(int).min() > 1
            if is_sparse and (found := month_days(dates)):
                days, ranks = found
                unit, distinct = (
                    "month",
                    dates.astype("datetime64[M]").astype(int) * len(days) + ranks,
                )
        step, steps = _even_steps(table, column, distinct, rows, DAY if unit == "second" else 1)
        first = float(distinct[-1] - steps[-1] * step)
        return cls(unit, first, step, clock, tuple(days)), steps[places]

    @classmethod
    def every(
        cls, period: str, table: Table, column: str, zone: str | None, week_starts: str | None
    ) -> tuple["Calendar", np.ndarray]:
        """A calendar of such periods, and the step within which each row falls."""
        clock, unit, counts = _read(table, column, zone, by_wall=period != "hour")
        if unit == "number" or (unit == "month" and period not in _MONTHS):
            raise InputError(
                f"{table.name}, column {column!r} has no dates by which to add up each {period}. "
                "Leave out --every, or give dates."
            )
        days: tuple[MonthDay, ...] = ()
        if period in _MONTHS:
            months = counts if unit == "month" else dates_of(counts).astype("datetime64[M]")
            unit, step, days = "month", _MONTHS[period], (MonthDay(1),)
            starts = months.astype(int) // step * step
        else:
            step = _SECONDS[period]
            wall = clock.wall(counts)
            starts = counts - (wall - _start_of_a_week(wall, week_starts)) % step
        _check_span(table, column, np.ptp(starts) / step)
        steps = ((starts - starts.min()) / step).round().astype(np.intp)
        return cls(unit, float(round(starts.min())), step, clock, days), steps

    @property
    def length(self) -> float:
        """A step's usual length in seconds, or NaN if times are plain numbers."""
        month = 365.25 * DAY / 12 / max(len(self.days), 1)
        return self.step * {"second": 1, "month": month, "number": np.nan}[self.unit]

    def wall(self, steps: np.ndarray) -> np.ndarray:
        """The wall clock at these steps, in seconds. Plain numbers have none."""
        counts = self.first + self.step * steps
        if self.unit == "second":
            return self.clock.wall(counts)
        months, ranks = np.divmod(counts.astype(int), len(self.days))
        dates = [day.dates(months.astype("datetime64[M]")).astype(int) for day in self.days]
        return np.choose(ranks, dates) * float(DAY)

    def starts(self, steps: np.ndarray) -> np.ndarray:
        """When these steps begin, in the clock's seconds."""
        return self.wall(steps) if self.unit == "month" else self.first + self.step * steps

    def times(self, steps: np.ndarray) -> pl.Series:
        """As the user writes them. An hour that the clocks skip is null."""
        counts = self.first + self.step * steps
        if self.unit == "number":
            are_whole = self.first % 1 == self.step % 1 == 0
            return pl.Series(counts.astype(int) if are_whole else counts.round(9))
        if self.unit == "month" or (self.first % DAY == self.step % DAY == 0 and self.clock.local):
            return pl.Series(dates_of(self.wall(steps)))
        return self.clock.zoned(moments_of(counts))


def dates_of(seconds: np.ndarray) -> np.ndarray:
    return (seconds // DAY).astype(np.int64).astype("datetime64[D]")


def _start_of_a_week(wall: np.ndarray, weekday: str | None) -> float:
    """In seconds. Times that all fall on one weekday are weekly already, and keep their dates."""
    if weekday is not None:
        return _MONDAY + WEEKDAYS.index(weekday) * DAY
    days = np.unique(wall // DAY % 7)
    return float(days[0] * DAY) if len(days) == 1 else _MONDAY


def _read(
    table: Table, column: str, zone: str | None, by_wall: bool
) -> tuple[Clock, str, np.ndarray]:
    """The clock, the unit and each row's count of it.

    Numbers like 202403 are months or weeks, and those like 20243 are quarters.
    """
    is_number = table.kind(column) == "number"
    if is_number:
        clock, counts = Clock(), table.numbers(column).values
    else:
        clock, counts = Clock.of(table, column, zone, by_wall)
    if not np.isfinite(counts).all():
        row = int(np.isfinite(counts).argmin())
        raise InputError(
            f"{table.where(row, column)}: every row needs a date or a number. Correct it."
        )
    if not is_number:
        return clock, "second", counts
    years, parts = np.divmod(counts, 10)
    if _are_parts_of_years(years, parts, 4) and np.ptp(years):
        return clock, "month", (years - 1970) * 12 + (parts - 1) * 3
    years, parts = np.divmod(counts, 100)
    if _are_parts_of_years(years, parts, 53):
        if parts.max() <= 12:
            return clock, "month", (years - 1970) * 12 + parts - 1
        if parts.max() > 13:  # or else they may be a year's thirteen periods of four weeks
            return clock, "second", _iso_mondays(table, column, years, parts)
    return clock, "number", counts


def _are_parts_of_years(years: np.ndarray, parts: np.ndarray, most: int) -> bool:
    return bool(((years >= 1500) & (years <= 2500) & np.isin(parts, range(1, most + 1))).all())


def _iso_mondays(table: Table, column: str, years: np.ndarray, weeks: np.ndarray) -> np.ndarray:
    """When these weeks begin, in seconds. A year's first week is the one with 4 January in it."""

    def first_monday(years: np.ndarray) -> np.ndarray:
        new_year = (years.astype(int) - 1970).astype("datetime64[Y]").astype("datetime64[D]")
        return np.busday_offset(new_year + 3, 0, "preceding", "Mon").astype(int)

    days = first_monday(years) + 7 * (weeks - 1)
    for row in np.flatnonzero(days >= first_monday(years + 1))[:1]:
        raise InputError(
            f"{table.where(row, column)}: {years[row]:.0f} has no week 53 in the ISO calendar. "
            "Give each week's date in place of its number."
        )
    return days * float(DAY)


def _even_steps(
    table: Table, column: str, counts: np.ndarray, rows: np.ndarray, unit: float
) -> tuple[float, np.ndarray]:
    """The step, and each of the rising times' own. `rows` are where those are in the table.

    It is the commonest gap, and readings may be a little early or late. But times that are whole
    numbers of a `unit`, such as days, may have gaps of any length.
    """
    gaps = np.diff(counts).round(9)
    if not len(gaps):
        return unit, np.zeros(1, np.intp)
    lengths, frequencies = np.unique(gaps, return_counts=True)
    step = float(lengths[frequencies.argmax()])
    is_uneven = (np.abs(gaps / step - (gaps / step).round()) > _TOLERANCE) | (gaps < step / 2)
    if is_uneven.mean() > 0.05 or step / unit in (2, 3, 4):
        for grain in (unit, unit / 24, unit / 96) if unit > 1 else (unit,):
            if not (lengths % grain).any() and lengths[-1] < 2**53:
                step = grain * float(np.gcd.reduce((lengths // grain).astype(np.int64)))
                is_uneven[:] = False
                break
    if is_uneven.any():
        row = int(rows[is_uneven.argmax() + 1])
        error = UnevenTimes(
            f"{table.where(row, column)}: {table.text(column)[row]} is out of step with the other "
            "times. Correct it, or add the rows up with --every hour, day, week or month."
        )
        error.share = float(is_uneven.mean())
        raise error
    _check_span(table, column, gaps.sum() / step)
    return step, np.append(0, (gaps / step).round().cumsum()).astype(np.intp)


def _check_span(table: Table, column: str, steps: float) -> None:
    if steps > MOST_STEPS:
        raise InputError(
            f"{table.name}, column {column!r} spans more than {MOST_STEPS:,} steps. Check its "
            "first and last time."
        )
