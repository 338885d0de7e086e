"""A table's rows, read as a model's columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.data.table import Reading, Table
from weighup.dataset.roles import Roles
from weighup.decisions.cost_cells import with_booleans
from weighup.features.columns import gaps
from weighup.features.columns.base import Column
from weighup.features.columns.cell_notes import row_notes
from weighup.features.columns.gaps import UsualCells


@dataclass(frozen=True, eq=False)
class Batch:
    """`names` are the table's own names for the model's `columns`. `offset` is the log exposure.

    `coded` has, for each column, the rows that hold a code such as −999 which training did not.
    """

    table: Table
    columns: list[Column]
    names: list[str]
    readings: list[Reading]
    offset: np.ndarray
    coded: list[np.ndarray]

    @classmethod
    def of(cls, table: Table, columns: list[Column], roles: Roles | None = None) -> "Batch":
        names = table.require([column.name for column in columns], "the model needs")
        readings, coded = [], []
        for column, name in zip(columns, names, strict=True):
            reading = column.read(table, name)
            if column.distinct:  # a number, and not of a format-1 model, whose chances are fixed
                reading = with_booleans(reading, table, name)
            coded.append(gaps.coded_rows(column, reading.values))
            if len(coded[-1]) and gaps.reads_codes_as_blanks(column):
                reading = replace(reading, values=reading.values.copy())
                reading.values[coded[-1]] = np.nan
            readings.append(reading)
        return cls(table, columns, names, readings, (roles or Roles()).offsets(table), coded)

    @cached_property
    def inputs(self) -> np.ndarray:
        """Shape (inputs, rows)."""
        return np.array(
            [
                x
                for column, reading in zip(self.columns, self.readings, strict=True)
                for x in column.inputs(reading.values)
            ]
        )

    @cached_property
    def contents(self) -> dict[int, Any]:
        """The features of each input that is a place among a column's cells."""
        firsts = owners(self.columns).searchsorted(np.arange(len(self.columns))).tolist()
        return {
            j: reading.items[0].features
            for j, reading in zip(firsts, self.readings, strict=True)
            if reading.items
        }

    def gaps(self, usual: UsualCells) -> dict[int, np.ndarray]:
        """The rows that have a gap, by the position of each column in which some do."""
        found = {}
        for place, (column, reading) in enumerate(zip(self.columns, self.readings, strict=True)):
            parts = [self.coded[place]]
            if not usual.has_blanks(column):
                parts.append(gaps.blank_rows(column, reading))
                if column.levels:
                    parts.append(gaps.null_word_rows(reading, self.table, self.names[place]))
            if not column.levels and not usual.has_unreadable(column):
                parts.append(reading.unreadable)
            if any(map(len, parts)):
                found[place] = np.unique(np.concatenate(parts))
        return found

    def notes(self, more: list[tuple[np.ndarray, str]], usual: UsualCells) -> pl.Series:
        """What is odd about each row, or null. `more` holds further rows with their notes."""
        parts = [(rows, pl.Series([text]).gather(0 * rows)) for rows, text in more]
        for own in zip(self.columns, self.readings, self.coded, self.names, strict=True):
            parts += row_notes(*own, self.table, usual)
        notes = pl.Series("notes", dtype=pl.String).extend_constant(None, len(self.table))
        if not parts:
            return notes
        found = pl.DataFrame(
            {
                "row": np.concatenate([rows for rows, _ in parts]),
                "note": pl.concat([text.rename("") for _, text in parts]),
            }
        )
        joined = found.group_by("row").agg(pl.col("note").str.join("; ")).sort("row")
        return notes.scatter(joined["row"], joined["note"])


def owners(columns: list[Column]) -> np.ndarray:
    """Each input's column."""
    return np.repeat(np.arange(len(columns)), [column.width for column in columns])
