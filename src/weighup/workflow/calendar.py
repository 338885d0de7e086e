"""A table's times as even steps: of a fixed length, of whole months, or of working days."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError

MOST_STEPS = 2_000_000
_DAY = 86_400


@dataclass(frozen=True)
class Calendar:
    """Step k is `first + k · step` in the `unit`: "number", "second", "month" or "working day".

    `day` is the day of the month, where 31 is the last.
    """

    unit: str
    first: float
    step: float
    day: int = 1

    @classmethod
    def of(cls, table: Table, column: str) -> tuple["Calendar", np.ndarray]:
        """The calendar, and each row's step. Rows may come in any order, with gaps."""
        is_number = table.kind(column) == "number"
        times = (table.numbers(column) if is_number else table.dates(column)).values
        for row in np.flatnonzero(~np.isfinite(times))[:1]:
            raise InputError(
                f"{table.where(row, column)}: every row needs a date or a number. Correct it."
            )
        order = np.argsort(times, kind="stable")
        for at in np.flatnonzero(np.diff(times[order]) == 0)[:1]:
            raise InputError(
                f"{table.where(order[at + 1], column)}: {table.text(column)[int(order[at])]} is "
                "also in "
                f"row {table.line(order[at])}. Give one row for each time: add them up, or keep "
                "one series."
            )
        if (
            is_number
            and (
                (times // 100 >= 1500) & (times // 100 <= 2500) & np.isin(times % 100, range(1, 13))
            ).all()
        ):
            unit, counts, day = (
                "month",
                (times // 100 - 1970) * 12 + times % 100 - 1,
                1,
            )  # like 202403
        else:
            unit, counts, day = ("number", times, 1) if is_number else _in_units(times)
        gaps = np.diff(counts[order])
        lengths, frequencies = np.unique(gaps.round(9), return_counts=True)
        step = lengths[frequencies.argmax()] if len(gaps) else 1.0
        places = (counts - counts.min()) / step
        # Readings may be a little early or late, and clocks may change by an hour.
        rounded = np.empty(len(times))
        rounded[order] = np.append(0, (gaps / step).round().cumsum())
        for at in np.flatnonzero(
            (np.abs(gaps / step - (gaps / step).round()) > 0.2) | (gaps < step / 2)
        )[:1]:
            raise InputError(
                f"{table.where(order[at + 1], column)}: {table.text(column)[int(order[at + 1])]} "
                "is out of step with the other times. Add the rows up into even periods."
            )
        if places.max() > MOST_STEPS:
            raise InputError(
                f"{table.name}, column {column!r} spans more than {MOST_STEPS:,} steps. Check its "
                "first and last time."
            )
        return cls(
            unit, float(counts.max() - rounded.max() * step), float(step), day
        ), rounded.astype(np.intp)

    @property
    def seasons(self) -> list[float]:
        """The periods, in steps, with which such a series might repeat."""
        cycles: dict[str, list[float]] = {
            "month": [12],
            "working day": [5, 260.9],
            "second": [_DAY, 7 * _DAY, 365.25 * _DAY],
        }
        return [cycle / self.step for cycle in cycles.get(self.unit, []) if cycle >= 2 * self.step]

    def times(self, steps: np.ndarray) -> pl.Series:
        counts = self.first + self.step * steps
        if self.unit == "number":
            return pl.Series(
                counts.astype(int) if self.first % 1 == self.step % 1 == 0 else counts.round(9)
            )
        if self.unit == "second":
            moments = pl.Series((counts * 1e6).round().astype("datetime64[us]"))
            return moments.dt.date() if self.first % _DAY == self.step % _DAY == 0 else moments
        if self.unit == "working day":
            return pl.Series(np.busday_offset(np.datetime64("1970-01-01"), counts.astype(int)))
        months = counts.astype(int).astype("datetime64[M]")
        return pl.Series(
            np.minimum(
                months.astype("datetime64[D]") + self.day - 1,
                (months + 1).astype("datetime64[D]") - 1,
            )
        )


def _in_units(seconds: np.ndarray) -> tuple[str, np.ndarray, int]:
    days = (seconds // _DAY).astype(int).astype("datetime64[D]")
    months, gaps = days.astype("datetime64[M]"), np.diff(np.sort(seconds)) / _DAY
    if len(np.unique(months)) == len(months) and not (gaps % 7 == 0).all():
        last = ((days + 1).astype("datetime64[M]") != months).all()
        return (
            "month",
            months.astype(float),
            31 if last else int((days - months)[seconds.argmax()].astype(int)) + 1,
        )
    if len(gaps) > 8 and np.median(gaps) == 1 == gaps.min() and np.is_busday(days).all():
        return "working day", np.busday_count("1970-01-01", days).astype(float), 1
    return "second", seconds, 1
