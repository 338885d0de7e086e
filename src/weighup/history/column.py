"""A derived column as a model reads it: a number, with its own words and its own kind of gap."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from weighup.data.plain_values import is_null
from weighup.data.table import Reading, Spelling, Table
from weighup.features.columns.base import Column, EncodedCells, Pushes
from weighup.features.columns.frequencies import is_common
from weighup.features.columns.notes import Cell, Note
from weighup.features.columns.number import NumberColumn
from weighup.history.keys import Key
from weighup.history.recipe import STALE, UNPLACED, Feature, HistoryRecipe
from weighup.history.times import Timescale
from weighup.numerics.hashing import row_hashes
from weighup.wording import amount, percent

_STALE_REMARK = "is unknown, as the latest rows or outcomes have not been added"


@dataclass(frozen=True, eq=False, kw_only=True)
class HistoryColumn(NumberColumn):
    """A blank is an ordinary value, as a new card has no mean. A case without a key has a gap."""

    feature: Feature
    key: Key
    #: The cases' time column, and how it is read. Both are None for a table without times.
    time: str | None
    scale: Timescale | None
    #: Whether training had enough cases without a key to have learned from them.
    keyless_are_usual: bool

    def encode(self, table: Table, name: str) -> EncodedCells:
        values = table.numbers(name).values
        unknown = np.flatnonzero(np.isinf(values))
        gaps = unknown[values[unknown] == STALE] if self.keyless_are_usual else unknown
        return EncodedCells(table, name, self.read(table, name), gaps)

    def read(self, table: Table, name: str) -> Reading:
        reading = table.numbers(name)
        unknown = np.isinf(reading.values)
        if not unknown.any():
            return reading
        return replace(reading, values=np.where(unknown, np.nan, reading.values))

    def blank_rows(self, reading: Reading) -> np.ndarray:
        return np.empty(0, np.intp)

    def notes(self, cells: EncodedCells) -> list[Note]:
        is_stale = cells.table.numbers(cells.name).values[cells.coded] == STALE
        far = np.flatnonzero(self.far_outside(cells.values))
        return [
            Note(cells.coded[~is_stale], self._keyless_remark, quoted=False),
            Note(cells.coded[is_stale], _STALE_REMARK, quoted=False),
            Note(far, self.far_remark, quoted=False),
        ]

    @property
    def _keyless_remark(self) -> str:
        lacking = " or no ".join([*self.key.columns, *filter(None, [self.time])])
        return f"is unknown, as the case has no {lacking}"

    @property
    def _unseen_codes(self) -> tuple[float, ...]:
        return ()

    def read_cell(self, cell: Any, spelling: Spelling, blanks_are_usual: bool) -> Cell:
        if is_null(cell) or (cell == UNPLACED and self.keyless_are_usual):
            return Cell(math.nan)
        if math.isinf(cell):
            remark = _STALE_REMARK if cell == STALE else self._keyless_remark
            return Cell(math.nan, remark, quoted=False, is_gap=True)
        if self.far_outside(np.array([cell]))[0]:
            return Cell(cell, self.far_remark, quoted=False)
        return Cell(cell)

    @property
    def usual_range(self) -> tuple[float, float]:
        """One value may be as small as chance makes it, as the time since the last row is."""
        low, high = super().usual_range
        return min(low, 0.0), high

    def quote(self, name: str, cells: pl.Series, pushes: Pushes | None) -> pl.Series:
        values = cells.cast(pl.Float32).fill_null(math.nan).to_numpy()
        distinct, places = np.unique(_rounded(values), return_inverse=True)
        words = [self._words(value) for value in distinct.tolist()]
        return pl.Series(words, dtype=pl.String).gather(places)

    def quote_cell(self, name: str, cell: Any) -> str:
        value = math.nan if is_null(cell) else cell
        return self._words(_rounded(np.array([value], np.float32)).item())

    def _words(self, value: float) -> str:
        feature = self.feature
        if not math.isfinite(value):
            return f"{self.name} is blank"
        before, after = feature.phrase or (f"{self.name} is ", "")
        if feature.statistic == "new":
            return after if value else before
        if feature.statistic.startswith("since") and self.scale:
            return before + self.scale.words(value * feature.unit) + after
        if feature.statistic.endswith("share"):
            return before + percent(value) + after
        if feature.statistic == "ratio":
            return before + (f"{value:.2g}" if abs(value) < 10 else f"{value:,.0f}") + after
        return before + (f"{value:,.0f}" if value.is_integer() else amount(value)) + after

    def fingerprint(self, cells: EncodedCells, level_count: int) -> np.ndarray:
        """A row is the same row whatever past it is given, so its key and time stand for it."""
        table = cells.table
        about = repr((self.key, self.scale))
        if (known := table.kept(HistoryColumn, about)) is None:
            codes, _ = self.key.read(table, table.require(self.key.columns, "is a key"))
            parts = list(np.divmod(codes, 2**32))
            if self.time and self.scale:
                parts.append(self.scale.read(table, *table.require([self.time], "is the time")))
            hashes = (row_hashes(parts) >> np.uint64(11)).astype(float)
            table.keep(HistoryColumn, about, known := Reading(hashes, np.empty(0, np.intp)))
        return known.values

    @property
    def is_watched(self) -> bool:
        """What covers the whole log grew during training, and is bound to be larger now."""
        return super().is_watched and not self.feature.spans_log

    def stuck_value(self, values: np.ndarray) -> None:
        """A batch of one shop, or of new cards, rightly has one value on every row."""

    def repeats_values(self, rows: int) -> bool:
        return False


def adopted(columns: list[Column], recipe: HistoryRecipe, table: Table) -> list[Column]:
    """The columns, with each that the recipe derives as a `HistoryColumn`."""
    origins = {
        feature.name: (each, feature) for each in recipe.aggregations for feature in each.features
    }
    result = []
    for column in columns:
        if column.name in origins:
            aggregation, feature = origins[column.name]
            keyless = float(np.mean(table.numbers(column.name).values == UNPLACED))
            column = HistoryColumn(
                **{each.name: getattr(column, each.name) for each in fields(NumberColumn)},
                feature=feature,
                key=aggregation.key,
                time=recipe.time if aggregation.scale else None,
                scale=aggregation.scale,
                keyless_are_usual=is_common(keyless, len(table)),
            )
        result.append(column)
    return result


def _rounded(values: np.ndarray) -> np.ndarray:
    """To the digits that a reason shows, so that few distinct values are left to word."""
    values = np.where(np.isfinite(values), values, np.nan).astype(float)
    sizes = np.floor(np.log10(np.where(np.abs(values) > 0, np.abs(values), 1)))
    scale = 10.0 ** np.maximum(2 - sizes, 0)
    return np.round(values * scale) / scale
