"""A table's times as even periods: of a fixed length, of whole months, or of working days."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.tasks.forecasting.clock import Clock
from weighup.tasks.forecasting.opening_hours import OpeningHours

MOST_STEPS = 2_000_000
_DAY = 86_400
_TOLERANCE = 0.2  # of a step, by which a reading may be early or late


@dataclass(frozen=True, eq=False)
class Calendar:
    """Step k is `first + k · step` in the `unit`: "number", "second", "month" or "working day".

    The series' positions are the steps that the `opening` keeps. `day` is the day of the month,
    where 31 is the last.
    """

    unit: str
    first: float
    step: float
    day: int
    opening: OpeningHours
    clock: Clock

    @classmethod
    def of(
        cls, table: Table, column: str, known: np.ndarray, seasons: Sequence[float]
    ) -> tuple["Calendar", np.ndarray]:
        """The calendar, and each row's position, which is −1 in a closed period.

        Rows may come in any order, with gaps. Those marked `known` have a value. Times that are
        plain numbers have no cycle but the `seasons` that the user gave.
        """
        if table.kind(column) == "number":
            clock, times = Clock(), table.numbers(column).values
            _check_times(table, column, times)
            unit, counts, day = _of_numbers(times)
        else:
            clock, times = Clock.of(table, column)
            _check_times(table, column, times)
            unit, counts, day = _in_units(times)
        step = _step(unit, counts)
        steps = _even_steps(table, column, counts, step)
        first = float(counts.max() - steps.max() * step)
        opening = OpeningHours.always()
        if cycle := _cycle(unit, step, seasons):
            # Steps are renumbered from the start of a day, and of a cycle.
            before = int((first / step + 1e-6) // 1 % (cycle[0] * cycle[1]))
            first, steps = first - before * step, steps + before
            opening = OpeningHours.of(steps[known], *cycle)
        positions = np.where(opening.opens(steps), opening.positions(steps), -1)
        return cls(unit, first, step, day, opening, clock), positions

    def seasons(self, given: Sequence[float] | None) -> list[float]:
        """The periods, in positions, with which such a series might repeat."""
        if given is not None:
            return list(dict.fromkeys(map(self.opening.in_positions, given)))
        cycles: dict[str, list[float]] = {
            "month": [12],
            "working day": [5, 260.9],
            "second": [_DAY, 7 * _DAY, 365.25 * _DAY],
        }
        periods = self.seasons([cycle / self.step for cycle in cycles.get(self.unit, [])])
        return [period for period in periods if period >= 2]

    def is_open(self, positions: np.ndarray) -> np.ndarray:
        return self.opening.opens(self.opening.steps(positions))

    def coming(self, start: int, count: int) -> np.ndarray:
        """The positions of the next open periods, from this one on."""
        size = int(self.opening.kept.sum())
        cycles = count // int(self.opening.is_open.sum()) + 1
        while True:
            positions = np.arange(start, start + cycles * size)
            exists = self.times(positions).is_not_null().to_numpy()
            if len(found := positions[self.is_open(positions) & exists]) >= count:
                return found[:count]
            cycles *= 2

    def closed(self) -> str | None:
        """The periods that never had a value, in words."""
        opening, named = self.opening, []
        if opening.is_open.all():
            return None
        days = np.flatnonzero(~opening.kept.any(axis=1))
        starts = self._moments(days * opening.kept.shape[1])
        if self.unit == "month":
            named += starts.dt.to_string("%B").to_list()
        elif self.unit != "number":
            named += [f"{name}s" for name in starts.dt.to_string("%A")]
        elif len(days):
            named.append(f"{len(days)} in every {len(opening.kept)}")
        if not opening.kept.any(axis=0).all():
            named.append("some times of every day")
        if (opening.kept & ~opening.is_open).any():
            named.append("some times of certain days")
        return ", ".join(named)

    def times(self, positions: np.ndarray) -> pl.Series:
        moments = self._moments(self.opening.steps(positions))
        return self.clock.zoned(moments) if moments.dtype == pl.Datetime else moments

    def _moments(self, steps: np.ndarray) -> pl.Series:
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


def _check_times(table: Table, column: str, times: np.ndarray) -> None:
    if not np.isfinite(times).all():
        row = int(np.isfinite(times).argmin())
        raise InputError(
            f"{table.where(row, column)}: every row needs a date or a number. Correct it."
        )
    order = np.argsort(times, kind="stable")
    is_repeat = np.diff(times[order]) == 0
    if is_repeat.any():
        at = int(is_repeat.argmax())
        raise InputError(
            f"{table.where(order[at + 1], column)}: {table.text(column)[int(order[at])]} is also "
            f"in row {table.line(order[at])}. Give one row for each time: add them up, or keep "
            "one series."
        )


def _step(unit: str, counts: np.ndarray) -> float:
    """The commonest gap. But Mondays, Wednesdays and Fridays are days, of which some are closed."""
    gaps = np.diff(np.sort(counts)).round(9)
    lengths, frequencies = np.unique(gaps, return_counts=True)
    commonest = float(lengths[frequencies.argmax()])
    if (lengths % 1).any() or lengths[-1] > 2**53:
        return commonest
    divisor = int(np.gcd.reduce(lengths.astype(np.int64)))
    cycle = _cycle(unit, divisor, ())
    if divisor == commonest or not cycle or np.ptp(counts) / divisor > MOST_STEPS:
        return commonest
    steps = (counts // divisor).astype(np.intp)
    periods = OpeningHours.of(steps, *cycle).opens(np.arange(steps.min(), steps.max() + 1)).sum()
    return float(divisor) if len(counts) > 0.8 * periods else commonest


def _even_steps(table: Table, column: str, counts: np.ndarray, step: float) -> np.ndarray:
    """Each row's step, from 0. Readings may be a little early or late."""
    order = np.argsort(counts, kind="stable")
    gaps = np.diff(counts[order]) / step
    is_uneven = (np.abs(gaps - gaps.round()) > _TOLERANCE) | (gaps < 0.5)
    if is_uneven.any():
        at = int(is_uneven.argmax())
        raise InputError(
            f"{table.where(order[at + 1], column)}: {table.text(column)[int(order[at + 1])]} "
            "is out of step with the other times. Add the rows up into even periods."
        )
    if gaps.sum() > MOST_STEPS:
        raise InputError(
            f"{table.name}, column {column!r} spans more than {MOST_STEPS:,} steps. Check its "
            "first and last time."
        )
    steps = np.empty(len(counts), np.intp)
    steps[order] = np.append(0, gaps.round().cumsum())
    return steps


def _cycle(unit: str, step: float, seasons: Sequence[float]) -> tuple[int, int] | None:
    """The days of the cycle in which periods may be closed, and the steps of each day.

    Where the steps are months or numbers, each counts as a day.
    """
    if unit == "second":
        return (7, int(_DAY // step)) if step >= 1 and _DAY % step == 0 else None
    if unit == "number":
        whole = [int(period) for period in seasons if period % 1 == 0 and period <= MOST_STEPS]
        return (max(whole), 1) if whole else None
    length = 12 if unit == "month" else 5
    return (int(length // step), 1) if length % step == 0 else None


def _of_numbers(times: np.ndarray) -> tuple[str, np.ndarray, int]:
    """Numbers like 202403 are months."""
    years, months = np.divmod(times, 100)
    if ((years >= 1500) & (years <= 2500) & np.isin(months, range(1, 13))).all():
        return "month", (years - 1970) * 12 + months - 1, 1
    return "number", times, 1


def _in_units(seconds: np.ndarray) -> tuple[str, np.ndarray, int]:
    days = (seconds // _DAY).astype(int).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    gaps = np.diff(np.sort(seconds)) / _DAY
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
