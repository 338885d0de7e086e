"""A column of numbers."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from weighup.data.plain_values import NotPlainError, number_of, shown
from weighup.data.table import Reading, Spelling, Table
from weighup.decisions.cost_cells import Known, with_booleans
from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.features import column_names
from weighup.features.columns import number_drift, quoting
from weighup.features.columns.base import LARGEST, NO_ROWS, Column, EncodedCells, Pushes
from weighup.features.columns.continuous import (
    MEDIAN,
    SHARES,
    Continuous,
    are_all_known,
    are_quantiles,
    blurred_quantiles,
)
from weighup.features.columns.frequencies import is_common
from weighup.features.columns.notes import Cell, Note
from weighup.features.missing_codes import coded_rows, codes_outside, missing_codes
from weighup.features.privacy import Holders
from weighup.features.splines import Term
from weighup.numerics.order_statistics import rank_correlation, weighted_quantiles

_CODE_REMARK = "looks like a code for a missing value"
_OF_TIME = re.compile(r"(?i)(?<![a-z])(hour|day|week|month|quarter|year|period|wave)(?![a-z])")


@dataclass(frozen=True, eq=False)
class NumberColumn(Continuous):
    #: The quantiles of its distances from zero, where it is not zero. They show a change of unit.
    sizes: np.ndarray | None = None
    #: How many different values it had. A model of file format 1 does not know, and has 0.
    distinct: int = 0
    #: The unit in which it was written: "" for none, and None if that is not known.
    unit: str | None = None
    #: Numbers that stood for a missing value in training, such as −999. They read as blanks.
    missing_codes: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sizes is not None and not are_quantiles(self.sizes):
            raise ValueError(f"the sizes of {self.name!r} are unusable")

    @classmethod
    def learn(
        cls, table: Table, name: str, weight: np.ndarray, outcome_scores: np.ndarray | None = None
    ) -> Self | None:
        unit = table.unit(name)
        column = cls.of_values(name, table.numbers(name, unit).values, weight)
        return column and replace(column, unit=unit)

    @classmethod
    def of_values(cls, name: str, values: np.ndarray, weight: np.ndarray) -> Self | None:
        column = super().of_values(name, values, weight)
        if column is None:
            return None
        if not are_all_known(values):
            known = np.abs(values) < LARGEST
            values, weight = values[known], weight[known]
        ordered = np.sort(values)
        distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
        if not values.all():
            values, weight = values[values != 0], weight[values != 0]
        sizes = weighted_quantiles(np.abs(values), weight, SHARES) if len(values) else None
        return replace(column, sizes=sizes, distinct=distinct)

    def with_missing_codes(self, table: Table, weight: np.ndarray) -> Column:
        values = self.training_values(table)
        codes = missing_codes(values, self.name)
        if not codes:
            return self
        values = np.where(np.isin(values, codes), np.nan, values)
        clean = self.of_values(self.name, values, weight)
        assert clean is not None  # a code stands apart from other values
        return replace(clean, unit=self.unit, missing_codes=codes)

    def cautions(self, cells: EncodedCells) -> list[str]:
        sentences = super().cautions(cells)
        if self.missing_codes:
            rows = coded_rows(cells.table, self.name, self.unit, self.missing_codes)
            sentences.append(
                f"{self.name!r} counts as missing in {rows} is taken for no real value. If it is "
                f"one, fit with --keep {self.name!r}."
            )
        return sentences

    @cached_property
    def _unseen_codes(self) -> tuple[float, ...]:
        """The usual codes for "no value" that training did not hold, and that cannot be real."""
        if self.window:
            return ()
        return codes_outside(*self.quantiles[[0, -1]].tolist())

    @property
    def _reads_literally(self) -> bool:
        """A model of file format 1 keeps its chances: −999 is a number to it, and "true" none."""
        return self.distinct == 0

    def read(self, table: Table, name: str) -> Reading:
        reading = table.numbers(name, self.unit)
        if not self.missing_codes and self.unit != "%":
            return reading
        is_code = np.isin(reading.values, self.missing_codes)
        lacks_sign = self._lacks_percent_sign(reading.values) & ~is_code
        values = np.where(is_code | lacks_sign, np.nan, reading.values)
        return Reading(values, np.union1d(reading.unreadable, np.flatnonzero(lacks_sign)))

    def _lacks_percent_sign(self, values: Any) -> Any:
        """Whether numbers are too large to be shares, as 20 is where the fit had 20%."""
        return (self.unit == "%") & (abs(values) > self._largest_share)

    @property
    def _largest_share(self) -> float:
        return max(1.0, 3 * abs(self.quantiles[0]), 3 * abs(self.quantiles[-1]))

    def encode(self, table: Table, name: str) -> EncodedCells:
        reading = self.read(table, name)
        if not self._reads_literally:
            reading = with_booleans(reading, table, name)
        coded = self._coded_rows(reading.values)
        if len(coded) and not self._reads_literally:
            reading = replace(reading, values=reading.values.copy())
            reading.values[coded] = np.nan
        return EncodedCells(table, name, reading, coded)

    def expressed(self, blanks_are_usual: bool) -> tuple[list[Expression], Expression]:
        cell = form.number(self.name)
        is_blank = ~(abs(cell) < LARGEST) | cell.is_among(self.missing_codes)
        is_unreadable = abs(cell) > self._largest_share if self.unit == "%" else form.FALSE
        is_odd = ~is_blank & (is_unreadable | cell.is_among(self._unseen_codes))
        is_missing = is_blank | (is_unreadable if self._reads_literally else is_odd)
        value = self.expressed_filled(form.where(is_missing, form.MISSING, cell))
        is_gap = is_odd if blanks_are_usual else is_odd | is_blank
        return [self.expressed_within_window(value)], is_gap

    def _coded_rows(self, values: np.ndarray) -> np.ndarray:
        if not self._unseen_codes:
            return NO_ROWS
        outside = np.flatnonzero((values < self.quantiles[0]) | (values > self.quantiles[-1]))
        return outside[np.isin(values[outside], self._unseen_codes)]

    @property
    def usual_range(self) -> tuple[float, float]:
        """A number that was always positive may also fall by no more than half."""
        low, high = super().usual_range
        least = float(self.quantiles[0])
        return (max(low, least / 2), high) if least > 0 else (low, high)

    @property
    def readable_values(self) -> str:
        return "percentages (20% or 0.2)" if self.unit == "%" else super().readable_values

    @property
    def unreadable_remark(self) -> str:
        if self.unit == "%":
            return "is not a percentage like those of training (20% or 0.2), and counts as missing"
        return super().unreadable_remark

    def notes(self, cells: EncodedCells) -> list[Note]:
        return [*super().notes(cells), Note(cells.coded, _CODE_REMARK)]

    def parse_cell(self, cell: Any, spelling: Spelling) -> float:
        value = number_of(cell, spelling)
        if value in self.missing_codes:
            return math.nan
        if self._lacks_percent_sign(value):
            raise NotPlainError
        return value

    def known_cell(self, value: float) -> Cell:
        if value in self._unseen_codes:
            return Cell(value if self._reads_literally else math.nan, _CODE_REMARK, is_gap=True)
        return super().known_cell(value)

    @property
    def plain_range(self) -> tuple[float, float]:
        low, high = self.window or self.usual_range
        for code in (*self._unseen_codes, *self.missing_codes):
            if code < self.typical:
                low = max(low, math.nextafter(code, math.inf))
            else:
                high = min(high, math.nextafter(code, -math.inf))
        return low, high

    def show(self, value: float) -> str:
        return f"{super().show(100 * value)}%" if self.unit == "%" else super().show(value)

    def quote(self, name: str, cells: pl.Series, pushes: Pushes | None) -> pl.Series:
        return super().quote(name, quoting.short_numbers(cells), pushes)

    def quote_cell(self, name: str, cell: Any) -> str:
        return super().quote_cell(name, quoting.short_number(shown(cell)))

    def grid_points(self, x: np.ndarray) -> np.ndarray:
        points = super().grid_points(x)
        if self.window or not np.isfinite(x).any():
            return points
        # A rare outcome is often found only in the far tails.
        tails = [float(f"{at:.2g}") for at in np.nanquantile(x, [0.001, 0.999])]
        return np.union1d(points, [at for at in tails if not points[0] <= at <= points[-1]])

    def known_to_costs(self, rows: int) -> Known:
        codes = (*self.missing_codes, *self._unseen_codes)
        return Known(
            kind=self.value_kind,
            unit=self.unit,
            codes=() if self._reads_literally else codes,
            rule_codes=codes,
            blanks_are_common=is_common(self.missing_share, rows),
            usual_shares=self._usual_shares,
            largest=self._largest_share if self.unit == "%" else math.inf,
        )

    @property
    def _usual_shares(self) -> tuple[float, float] | None:
        """Where nearly all values lie, if they are shares. A spreadsheet keeps no percent sign."""
        low, high = self.quantiles[[1, -2]].tolist()
        looks_like_shares = self.unit == "" and self.distinct > 20 and low >= 0 and high <= 1.5
        return (low, high) if self.unit == "%" or looks_like_shares else None

    @property
    def is_watched(self) -> bool:
        """A number that counts time is bound to move on."""
        return not self.window

    def drift(self, cells: EncodedCells) -> str | None:
        if problem := super().drift(cells):
            return problem
        values = cells.values[np.isfinite(cells.values)]
        if len(values) < 3 or number_drift.are_years(values, self.quantiles):
            return None

        sizes = np.abs(values[values != 0])
        if self.sizes is not None and number_drift.is_rescaled(sizes, self.sizes):
            new = np.median(sizes)
            old = self.sizes[MEDIAN]
            if new > old:
                factor = f"{new / old:.3g} times as large"
            else:
                factor = f"{old / new:.3g} times smaller"
            return (
                f"a typical value is {self.show(new)}, against {self.show(old)} in training: "
                f"{factor}"
            )

        many_are_far = np.count_nonzero(self.far_outside(values)) >= max(3, 0.3 * len(sizes))
        if many_are_far or number_drift.is_moved(values, self.quantiles):
            low, high = map(self.show, self.quantiles[[1, -2]])
            return (
                f"a typical value is {self.show(np.median(values))}, but training had nearly all "
                f"from {low} to {high}"
            )
        return None

    def stuck_value(self, values: np.ndarray) -> tuple[float, int] | None:
        found = number_drift.dominant_rare_value(values, self.quantiles)
        return found if found and self._is_measurement(found[0]) else None

    def _is_measurement(self, value: float) -> bool:
        """Whether no one would select cases by this exact value, as they might by two rooms.

        That takes hundreds of values. Zero, which a dead feed mostly sends, is suspect among fewer.
        """
        if _OF_TIME.search(self.name) and self.distinct <= 366:
            return False
        if not self.distinct:  # an old model knows only its quantiles
            return value == 0 and len(np.unique(self.quantiles)) >= len(SHARES) - 2
        return self.distinct > (20 if value == 0 else 100)

    def repeats_values(self, rows: int) -> bool:
        return 20 < self.distinct <= rows / 2

    def with_blurred_extremes(self, table: Table, holders: Holders) -> Self:
        column = super().with_blurred_extremes(table, holders)
        if self.sizes is None:
            return column
        values = self.training_values(table)
        sizes = np.abs(values)
        sizes[values == 0] = np.nan
        return replace(column, sizes=blurred_quantiles(self.sizes, sizes, holders))

    def follows_time(self, values: np.ndarray, times: np.ndarray) -> bool:
        if abs(rank_correlation(values, times)) >= 0.98:
            return True
        # A coarse count of time, such as the year, has many ties but never goes back.
        in_order = values[np.lexsort((values, times))]
        return bool((np.diff(in_order) >= 0).all())

    @property
    def is_clock(self) -> bool:
        return column_names.period_named(self.name) is not None

    def correction_term(self) -> Term | None:
        if self.window:
            return None
        percentiles = np.interp(np.linspace(0.01, 0.99, 99), SHARES, self.quantiles)
        return Term.of_numbers(percentiles, 0)
