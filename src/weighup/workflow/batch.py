"""A table's rows, read as a model's columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.data.table import Reading, Table
from weighup.features.columns import Column
from weighup.workflow.roles import Roles
from weighup.workflow.shift import row_notes


@dataclass(frozen=True, eq=False)
class Batch:
    """`names` are the table's own names for the model's `columns`. `offset` is the log exposure."""

    table: Table
    columns: list[Column]
    names: list[str]
    readings: list[Reading]
    offset: np.ndarray

    @classmethod
    def of(cls, table: Table, columns: list[Column], roles: Roles | None = None) -> "Batch":
        names = table.require([column.name for column in columns], "the model needs")
        readings = [column.read(table, name) for column, name in zip(columns, names, strict=True)]
        return cls(table, columns, names, readings, (roles or Roles()).offsets(table))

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

    def notes(self, more: list[tuple[np.ndarray, str]]) -> pl.Series:
        """What is odd about each row, or null. `more` holds further rows with their notes."""
        parts = [(rows, pl.Series([text]).gather(0 * rows)) for rows, text in more] + [
            note
            for column, reading, name in zip(self.columns, self.readings, self.names, strict=True)
            for note in row_notes(column, reading, self.table, name)
        ]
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


def typical_inputs(columns: list[Column]) -> np.ndarray:
    return np.concatenate(
        [x for column in columns for x in column.inputs(np.array([column.typical]))]
    )


def owners(columns: list[Column]) -> np.ndarray:
    """Each input's column."""
    return np.repeat(np.arange(len(columns)), [column.width for column in columns])
