"""A column of dates or moments: a trend, and whichever of season, weekday and hour it shows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from weighup.data.plain_values import seconds_of, shown
from weighup.data.table import Reading, Spelling, Table
from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.features import column_names
from weighup.features.columns import quoting
from weighup.features.columns.base import LARGEST, Column, EncodedCells, Grid, Pushes
from weighup.features.columns.continuous import Continuous
from weighup.numerics.order_statistics import rank_correlation

_DAY = 86_400
_YEAR = 365.2425  # days


def _month(seconds: np.ndarray) -> np.ndarray:
    """The calendar's month, from 0 for January."""
    known = np.isfinite(seconds)
    moments = np.where(known, seconds, 0).astype(np.int64).astype("datetime64[s]")
    return np.where(known, moments.astype("datetime64[M]").astype(np.int64) % 12, np.nan)


def _expressed_month(seconds: Expression) -> Expression:
    """The same by arithmetic. With years that begin in March, a leap day comes last."""
    day = (form.floor(seconds / _DAY) + 719_468) % 146_097  # within a cycle of 400 years
    leap_days = form.floor(day / 1460) - form.floor(day / 36_524) + form.floor(day / 146_096)
    year = form.floor((day - leap_days) / 365)
    day_of_year = day - (365 * year + form.floor(year / 4) - form.floor(year / 100))
    return (form.floor((5 * day_of_year + 2) / 153) + 2) % 12


#: Each cycle's position at a moment, and its length in the same unit.
_CYCLES = {
    "season": lambda seconds: seconds / _DAY % _YEAR,
    "month": _month,
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7,  # Monday is 0
    "hour": lambda seconds: seconds % _DAY / 3600,
}
_EXPRESSED_CYCLES = _CYCLES | {
    "month": _expressed_month,
    "weekday": lambda seconds: (form.floor(seconds / _DAY) + 3) % 7,
}
_LENGTHS = {"season": _YEAR, "month": 12, "weekday": 7, "hour": 24}

_POSITIONS = {
    "season": f"days since 1970, modulo {_YEAR}",
    "month": "month (January is 0)",
    "weekday": "weekday (Monday is 0)",
    "hour": "hours since midnight",
}

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
#: The steps at which the report draws each cycle.
_STEP_NAMES = {
    "season": _MONTHS,
    "month": _MONTHS,
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "hour": [f"{hour}:00" for hour in range(24)],
}


@dataclass(frozen=True, eq=False)
class DateColumn(Continuous):
    """Its value is seconds since 1970. Its inputs are that, and its position in each cycle."""

    value_kind: ClassVar[str] = "date"
    holds_moments: ClassVar[bool] = True

    cycles: list[str] = field(default_factory=list)
    #: Whether its hours are those of the clock as it is "written", or of "utc".
    clock: str = "written"
    #: A two-digit year is one of the hundred that end with this one.
    last_year: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not set(self.cycles) <= _CYCLES.keys():
            raise ValueError(f"{self.name!r} has an unknown cycle")

    @classmethod
    def learn(
        cls, table: Table, name: str, weight: np.ndarray, outcome_scores: np.ndarray | None = None
    ) -> Self | None:
        seconds = table.clock(name).values
        column = cls.of_values(name, seconds, weight)
        if column is None:
            return None
        cycles = _cycles_in(seconds[np.abs(seconds) < LARGEST])
        return replace(column, cycles=cycles, last_year=table.last_year(name))

    def with_direction(self, table: Table) -> Column:
        """Its cycles would go against any direction."""
        return replace(self, cycles=[])

    def read(self, table: Table, name: str) -> Reading:
        read = table.clock if self.clock == "written" else table.dates
        return read(name, self.last_year)

    def parse_cell(self, cell: Any, spelling: Spelling) -> float:
        return seconds_of(cell, self.clock)

    @property
    def width(self) -> int:
        return 1 + len(self.cycles)

    @property
    def input_names(self) -> list[str]:
        return [self.name, *(f"{self.name}: {_POSITIONS[cycle]}" for cycle in self.cycles)]

    def inputs(self, values: np.ndarray) -> list[np.ndarray]:
        seconds = self.filled(values)
        return [self.within_window(seconds), *(_CYCLES[cycle](seconds) for cycle in self.cycles)]

    def expressed(self, blanks_are_usual: bool) -> tuple[list[Expression], Expression]:
        cell = form.moment(self.name, as_utc=self.clock != "written")
        is_blank = ~(abs(cell) < LARGEST)
        seconds = self.expressed_filled(form.where(is_blank, form.MISSING, cell))
        cycles = [_EXPRESSED_CYCLES[cycle](seconds) for cycle in self.cycles]
        is_gap = form.FALSE if blanks_are_usual else is_blank
        return [self.expressed_within_window(seconds), *cycles], is_gap

    def possible_values(self) -> np.ndarray:
        if not self.cycles:
            return super().possible_values()
        # Enough moments to fall at every hour, weekday and season.
        moments = np.random.default_rng(0).uniform(self.quantiles[0], self.quantiles[-1], 1000)
        return np.append(self.quantiles, moments)

    def show(self, value: float) -> str:
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=value)).date().isoformat()

    def quote(self, name: str, cells: pl.Series, pushes: Pushes | None) -> pl.Series:
        return super().quote(name, quoting.short_moments(cells), pushes)

    def quote_cell(self, name: str, cell: Any) -> str:
        return super().quote_cell(name, quoting.short_moment(shown(cell)))

    def rank_word(self, is_high: bool) -> str:
        return "late" if is_high else "early"

    def grids(self, inputs: np.ndarray, is_shared: Callable[[np.ndarray], bool]) -> list[Grid]:
        grids = super().grids(inputs, is_shared)
        for place, cycle in enumerate(self.cycles, 1):
            names = _STEP_NAMES[cycle]
            step_length = _LENGTHS[cycle] / len(names)
            steps = np.floor(inputs[place] / step_length)
            drawn = np.array([step for step in np.unique(steps) if is_shared(steps == step)], float)
            within = 0.5 if cycle == "season" else 0.0  # a month is drawn at its middle
            words = [names[int(step)] for step in drawn]
            grids.append(Grid(place, (drawn + within) * step_length, words, cycle))
        return grids

    def linear_features(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Days since 1970, with a sine and a cosine for each cycle."""
        plain = super().linear_features(values)
        seconds = plain.pop("")
        features = {"": seconds / _DAY}
        for cycle in self.cycles:
            angle = 2 * np.pi * _CYCLES[cycle](seconds) / _LENGTHS[cycle]
            features[f" {cycle} sine"] = np.sin(angle)
            features[f" {cycle} cosine"] = np.cos(angle)
        return features | plain

    def fingerprint(self, cells: EncodedCells, level_count: int) -> np.ndarray:
        return cells.values // 1

    def follows_time(self, values: np.ndarray, times: np.ndarray) -> bool:
        return rank_correlation(values, times) >= 0.5 and not column_names.names_a_birth(self.name)

    @property
    def is_clock(self) -> bool:
        return True

    def seasonal_part(self, table: Table) -> Column | None:
        """Its cycles, but none that would stand in for the trend.

        The seasons would, until they have come round twice. So would the exact day of the year, if
        the dates are those of weeks or months, as it then tells the years apart.
        """
        cycles = self.cycles
        if np.ptp(self.quantiles) < 730 * _DAY:
            cycles = [cycle for cycle in cycles if cycle != "season"]
        elif "season" in cycles and _are_sparse(self.read(table, self.name).values):
            cycles = ["month" if cycle == "season" else cycle for cycle in cycles]
        return replace(self, window=[self.typical] * 2, cycles=cycles) if cycles else None


def _cycles_in(seconds: np.ndarray) -> list[str]:
    """A cycle tells something new only if the data goes round it, and stops at different points."""
    days = np.ptp(seconds) / _DAY
    dates = np.unique(seconds // _DAY)
    # Months are written as their first or last days, whose weekdays mean nothing.
    is_daily = len(dates) > days / 20 and bool((np.diff(dates) < 28).any())
    goes_round = {"season": days > 400, "weekday": days > 10 and is_daily, "hour": days > 1.5}
    return [
        cycle for cycle in goes_round if goes_round[cycle] and np.ptp(_CYCLES[cycle](seconds)) > 2
    ]


def _are_sparse(seconds: np.ndarray) -> bool:
    """Whether under a third of the days in their span have a case."""
    days = np.unique(seconds[np.isfinite(seconds)] // _DAY)
    return bool(3 * len(days) < np.ptp(days))
