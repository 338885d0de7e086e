"""A table as a plain frame, with each column of text converted to what all its cells are."""

import polars as pl

from weighup.data.numbers import EXACT
from weighup.data.table import Table
from weighup.data.units import TIME_OF_DAY

_DAY = 86_400


def converted(table: Table) -> pl.DataFrame:
    return pl.DataFrame([_column(table, name).rename(name) for name in table.columns])


def _column(table: Table, name: str) -> pl.Series:
    cells = table.column(name)
    if cells.dtype != pl.String:
        return cells
    kind = table.kind(name)
    if kind == "number" and (unit := table.unit(name)) != TIME_OF_DAY:
        reading = table.numbers(name, unit)
        if len(reading.unreadable):
            return cells
        values = pl.Series(reading.values, nan_to_null=True)
        are_whole = ((values % 1 == 0) & (values.abs() < EXACT)).all()
        if are_whole and not cells.str.contains(r"[.,]0{1,2}$").any():
            return values.cast(pl.Int64)
        return values
    if kind == "date" and not len(table.dates(name).unreadable):
        seconds = pl.Series(table.dates(name).values, nan_to_null=True)
        moments = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return moments.dt.date() if (seconds % _DAY == 0).all() else moments
    if kind == "text":
        words = cells.str.strip_chars().str.to_lowercase()
        if words.is_in(["true", "false"]).all():
            return words == "true"
    return cells
