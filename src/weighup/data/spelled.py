"""A column's cells that came as text, read as numbers or dates.

Each distinct cell is read once, under both spellings. The caller then settles which one holds,
since that may take the other columns.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from weighup.data import dates, kinds, units
from weighup.data.numbers import Written, is_blank, marks_missing

#: From the distinct cells and their readings, the name of the reading that holds.
Settle = Callable[[pl.Series, pl.DataFrame], str]

_GROUPED = re.compile(r"^-?[1-9]\d{0,2}\.\d{3}$")


@dataclass(frozen=True, eq=False)
class Spelled:
    """`cells` are null where a value came typed, as so many `typed` numbers did.

    `decimal` is the mark that the user stated, if any.
    """

    cells: pl.Series
    typed: int
    decimal: str | None

    @cached_property
    def unit(self) -> str:
        if self.plain is not None:
            return ""
        distinct, written = self._written
        if written.is_mostly_no_number and kinds.are_times_of_day(kinds.sample_of(distinct)):
            return units.TIME_OF_DAY
        return written.unit

    def numbers(self, unit: str | None, settle: Settle) -> pl.Series:
        if self.plain is not None:
            return self.plain
        distinct, written = self._written
        read = written.readings(unit)
        values = read[settle(distinct, read)]
        if values.has_nulls():
            if (self.unit if unit is None else unit) == units.TIME_OF_DAY:
                values = values.fill_null(dates.hours(distinct))
            plain = distinct.cast(pl.Float64, strict=False)
            infinite = plain.set(plain.is_finite().fill_null(True), None)
            values = values.fill_null(infinite)
        return _for_each(self.cells, distinct, values)

    @cached_property
    def plain(self) -> pl.Series | None:
        """The cells as floats, if they are all plain numbers or marks for a missing one."""
        plain = self.cells.cast(pl.Float64, strict=False)
        cells = without_blank_marks(self.cells, plain)
        return None if cells is None or self._may_group_by_points(cells) else plain

    def _may_group_by_points(self, cells: pl.Series) -> bool:
        """Whether cells that read as plain numbers, such as 1.200, could mean thousands."""
        if self.decimal:
            return self.decimal == ","
        first = [cell for cell in cells.head(20).to_list() if cell and "." in cell]
        if not all(map(_GROUPED.search, first)):  # which nearly always settles it
            return False
        pointed = cells.filter(cells.str.contains(".", literal=True)).head(kinds.SAMPLE)
        return len(pointed) > 0 and pointed.str.contains(_GROUPED.pattern).all()

    @cached_property
    def _written(self) -> tuple[pl.Series, Written]:
        distinct, counts = self.cells.drop_nulls().value_counts().get_columns()
        return distinct, Written.of(distinct, counts, self.typed)


def without_blank_marks(cells: pl.Series, values: pl.Series) -> pl.Series | None:
    """The cells, with null for a mark such as NA. None if any other was not read as a value."""
    if values.null_count() == cells.null_count():
        return cells
    unread = values.is_null() & cells.is_not_null()
    others = cells.filter(unread)
    if all(map(marks_missing, others.head(5))) and is_blank(others.unique()).all():
        return cells.set(unread, None)
    return None


def moments(
    cells: pl.Series, column: str, last_year: int | None, settle: Settle
) -> tuple[pl.Series, pl.Series]:
    """Seconds since 1970 in UTC, and by the wall clock. They are one series if no zone differs."""
    distinct = cells.drop_nulls().unique()
    read = dates.readings(distinct, last_year or dates.LAST_YEAR)
    if last_year is None and read["short_year"].count():
        last_year = dates.century_end(column, read["short_year"].drop_nulls().unique().to_list())
        if last_year != dates.LAST_YEAR:
            read = dates.readings(distinct, last_year)

    def in_seconds(times: pl.Series) -> pl.Series:
        seconds = dates.seconds(times)
        if seconds.has_nulls():
            seconds = seconds.fill_null(dates.from_day_numbers(distinct))
        return _for_each(cells, distinct, seconds)

    times = read[settle(distinct, read)]
    clock = in_seconds(times)
    has_zones = read["offset"].to_physical().ne(0).any()
    return in_seconds(times - read["offset"]) if has_zones else clock, clock


def _for_each(cells: pl.Series, distinct: pl.Series, values: pl.Series) -> pl.Series:
    return cells.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)
