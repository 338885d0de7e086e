"""Times as numbers, spans of time in words, and the delay after which an outcome is known.

A time is seconds since 1970 if its column holds dates, and otherwise the number of a period.
"""

import calendar
import math
import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal

import numpy as np
import polars as pl

from weighup.data.plain_values import NotPlainError, number_of, seconds_of
from weighup.data.table import Reading, Spelling, Table
from weighup.errors import InputError

MINUTE, HOUR, DAY = 60.0, 3600.0, 86_400.0

#: Whether times are written with a zone: not at all, as UTC, or with some other offset.
Zoning = Literal["none", "utc", "offset"]

_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]*)")
_SECONDS = {"s": 1.0, "sec": 1.0, "second": 1.0, "min": MINUTE, "minute": MINUTE}
_SECONDS |= {"h": HOUR, "hour": HOUR, "d": DAY, "day": DAY, "w": 7 * DAY, "week": 7 * DAY}
_MONTHS = {"mo": 1, "month": 1, "y": 12, "year": 12}
_UTC_MARK = r"(?i):\d\d(\.\d+)?\s*(z|utc|gmt|[+-]\d\d(:?\d\d)?)$"
_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Timescale:
    """How times are read. If `by_day`, only the date counts, as the wall clock has it.

    That is so wherever one side has dates without times: a row of a case's own day may then be
    earlier or later than the case, and so it does not count.
    """

    dated: bool
    by_day: bool = False

    @classmethod
    def learn(cls, table: Table, name: str) -> "Timescale":
        kind = table.kind(name)
        if kind not in ("date", "number"):
            raise InputError(
                f"{table.name}, column {name!r} holds neither dates nor numbers, so it cannot say "
                "when a row was. Name another column, or correct it."
            )
        if kind == "number" and _are_year_codes(table.numbers(name).values):
            raise InputError(
                f"{table.name}, column {name!r} seems to hold a year and then a month, week or "
                "quarter, as 202401 does. Such numbers jump at each new year, so spans of time "
                "would come out wrong. Write them as dates, such as 2024-01, or number the periods."
            )
        return cls(kind == "date", kind == "date" and are_midnights(table.clock(name).values))

    def read(self, table: Table, name: str) -> np.ndarray:
        """Each row's time, and NaN for a blank."""
        if not self.dated:
            reading = table.numbers(name)
        elif table.column(name).dtype.is_numeric() and table.kind(name) == "number":
            raise InputError(
                f"{table.name}, column {name!r} holds numbers, where the fit had dates. Write them "
                "as dates."
            )
        else:
            reading = self.of_dates(table, name)
        for row in reading.unreadable[:1]:
            raise InputError(
                f"{table.where(row, name)}: {table.text(name)[int(row)]!r} is not a "
                f"{'date' if self.dated else 'number'}, so the row has no place in time. Correct "
                "it, or leave the cell empty."
            )
        return reading.values

    def of_dates(self, table: Table, name: str) -> Reading:
        """A column of dates on this scale, whose unreadable cells are left to the caller."""
        if not self.by_day:
            return table.dates(name)
        clock = table.clock(name)
        return replace(clock, values=np.floor(clock.values / DAY) * DAY)

    def read_cell(self, cell: Any, name: str, spelling: Spelling) -> float:
        """`read` for one Python value. A plain one needs no Polars."""
        try:
            if not self.dated:
                return number_of(cell, spelling)
            if not self.by_day:
                return seconds_of(cell, "utc")
            seconds = seconds_of(cell)
            return seconds - seconds % DAY
        except NotPlainError:
            return float(self.read(one_cell(cell, name, spelling), name)[0])

    def show(self, time: float) -> str:
        if not self.dated:
            return f"{time:.12g}"
        written = str(np.datetime64(int(time), "s")).replace("T", " ")
        return written[:10] if time % DAY == 0 else written[:16]

    def count_and_unit(self, span: float) -> tuple[float, str]:
        """A span in the largest unit that suits it."""
        if not self.dated:
            return span, "period"
        for size, unit in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")):
            if span >= 2 * size or span == size or (self.by_day and unit == "day"):
                return span / size, unit
        return span, "second"

    def words(self, span: float) -> str:
        """Such as "36 hours".

        >>> Timescale(dated=True).words(1.5 * DAY), Timescale(dated=False).words(1)
        ('36 hours', '1 period')
        """
        count, unit = self.count_and_unit(span)
        number = f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
        return f"{number} {unit}" if number == "1" else f"{number} {unit}s"


@dataclass(frozen=True)
class Delay:
    """How long after its case an outcome is known: so many calendar `months`, or else a `span`."""

    span: float
    months: int
    text: str

    @classmethod
    def of(cls, given: Any, scale: Timescale, time: str) -> "Delay":
        """From `--known-after`. `time` names the cases' time column, for messages."""
        if isinstance(given, np.timedelta64) and np.datetime_data(given.dtype)[0] not in ("M", "Y"):
            given = timedelta(seconds=given / np.timedelta64(1, "s"))
        text = f"{given.total_seconds():.3f}s" if isinstance(given, timedelta) else str(given)
        written = _SPAN.fullmatch(text.strip().lower())
        count = float(written[1]) if written else math.nan
        unit = written[2] if written else "?"
        unit = unit.removesuffix("s") if len(unit) > 2 else unit
        if count == 0 or (not scale.dated and unit in ("", "period")):
            return cls(count, 0, scale.words(count))
        if not scale.dated:
            raise InputError(
                f"--known-after is {given!r}, but {time!r} holds plain numbers. Give a number of "
                "its own units, such as 3."
            )
        if unit in _SECONDS:
            return cls(count * _SECONDS[unit], 0, Timescale(True).words(count * _SECONDS[unit]))
        if unit in _MONTHS and (months := count * _MONTHS[unit]).is_integer():
            return cls(0.0, int(months), f"{months:.0f} month{'' if months == 1 else 's'}")
        raise InputError(
            f"--known-after is {given!r}. As {time!r} holds dates, give a span such as 30min, 36h, "
            "7d, 2w, 6mo or 1y."
        )

    @property
    def longest(self) -> float:
        """The most that it lasts, as months differ in length."""
        return self.span + math.ceil(30.6 * self.months) * DAY

    def cutoff(self, time: float) -> float:
        """The latest time of a case whose outcome is known at this `time`.

        Months are the calendar's, and from a month's last day they lead to another's.
        """
        if not self.months:
            return time - self.span
        days, clock = divmod(time, DAY)
        today = _EPOCH + timedelta(days=days)
        year, month = divmod(12 * today.year + today.month - 1 - self.months, 12)
        length = calendar.monthrange(year, month + 1)[1]
        is_last = today.day == calendar.monthrange(today.year, today.month)[1]
        then = datetime(year, month + 1, length if is_last else min(today.day, length))
        return (then - _EPOCH).days * DAY + clock

    def cutoffs(self, times: np.ndarray) -> np.ndarray:
        """`cutoff` for each of some times."""
        if not self.months:
            return times - self.span
        days, places = np.unique(np.floor(times / DAY) * DAY, return_inverse=True)
        shifts = np.array([self.cutoff(day) - day for day in days.tolist()])
        return times + shifts[places]


def _are_year_codes(numbers: np.ndarray) -> bool:
    """Whether numbers are all such as 202401 for a month or a week, or 20241 for a quarter."""
    distinct = np.unique(numbers[np.isfinite(numbers)])
    # Five digits may also count days, so a few of them prove nothing.
    for base, most, fewest in ((100, 53, 2), (10, 4, 6)):
        years, periods = np.divmod(distinct, base)
        is_code = (years >= 1950) & (years < 2100) & np.isin(periods, np.arange(1, most + 1))
        if len(distinct) >= fewest and is_code.all():
            return True
    return False


def are_midnights(clock: np.ndarray) -> bool:
    """Whether wall-clock times are all dates without a time of day."""
    return not (clock[:100] % DAY > 0).any() and not (clock % DAY > 0).any()


def zoning_of(table: Table, name: str) -> Zoning:
    instants, clock = table.dates(name), table.clock(name)
    if instants is not clock and (np.abs(instants.values - clock.values) > 0).any():
        return "offset"
    cells = table.column(name)
    if cells.dtype == pl.String:
        return "utc" if cells.head(100).str.strip_chars().str.contains(_UTC_MARK).any() else "none"
    return "utc" if getattr(cells.dtype, "time_zone", None) else "none"


def zoning_of_cell(cell: Any, name: str, spelling: Spelling) -> Zoning:
    """`zoning_of` for one Python value."""
    if isinstance(cell, str):
        try:
            cell = datetime.fromisoformat(cell)
        except ValueError:
            return zoning_of(one_cell(cell, name, spelling), name)
    if not isinstance(cell, datetime) or cell.tzinfo is None:
        return "none"
    return "offset" if cell.utcoffset() else "utc"


def refuse_mixed_zones(zoned: str, naive: str) -> InputError:
    return InputError(
        f"The times of {zoned} have a time zone, and those of {naive} have none, so it is unclear "
        "which rows came first. Write both with their zone, or both by one clock."
    )


def present(zoning: Zoning) -> date:
    """The present moment, written as times of this zoning are."""
    if zoning == "none":
        return datetime.now()
    return datetime.now(UTC) if zoning == "utc" else datetime.now().astimezone()


def one_cell(cell: Any, name: str, spelling: Spelling) -> Table:
    from weighup.data.frames import to_polars

    return Table(to_polars({name: [cell]}), "the case", assumed=spelling)


def extent(times: np.ndarray) -> tuple[float, float]:
    """The first and the last of some times, but for stray ones such as 1970-01-01 or a typo."""
    low, high = np.quantile(times, [0.002, 0.998])
    margin = (high - low) / 10 or np.inf
    usual = times[(times >= low - margin) & (times <= high + margin)]
    return float(usual.min()), float(usual.max())
