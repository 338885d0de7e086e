"""A table's rows, encoded by a model's columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.dataset.roles import Roles
from weighup.features.columns.base import Column, EncodedCells
from weighup.features.columns.frequencies import is_common
from weighup.features.columns.notes import note_text

#: By its input's position, the features of the distinct cells of each column that has some.
Embeddings = dict[int, Any]

_ALL = slice(None)


@dataclass(frozen=True)
class UsualCells:
    """Which odd cells a model has seen enough of to take them for ordinary values.

    It learned from this many `rows`, in which some columns were `often_unreadable`.
    """

    rows: int
    often_unreadable: list[str]

    def has_blanks(self, column: Column) -> bool:
        return is_common(column.missing_share, self.rows)

    def has_unreadable(self, column: Column) -> bool:
        return column.name in self.often_unreadable


@dataclass(frozen=True, eq=False)
class Batch:
    """`cells` has an entry for each of the model's `columns`. `offset` is `Roles.offsets`."""

    table: Table
    columns: list[Column]
    cells: list[EncodedCells]
    offset: np.ndarray

    @classmethod
    def of(cls, table: Table, columns: list[Column], roles: Roles | None = None) -> "Batch":
        names = table.require([column.name for column in columns], "the model needs")
        cells = [column.encode(table, name) for column, name in zip(columns, names, strict=True)]
        return cls(table, columns, cells, (roles or Roles()).offsets(table))

    @property
    def names(self) -> list[str]:
        """The table's own names for the model's columns."""
        return [cells.name for cells in self.cells]

    def by_column(self) -> list[tuple[Column, EncodedCells]]:
        return list(zip(self.columns, self.cells, strict=True))

    @cached_property
    def inputs(self) -> np.ndarray:
        """Shape (inputs, rows)."""
        return np.array(self.input_lines())

    def input_lines(self, rows: np.ndarray | slice = _ALL) -> list[np.ndarray]:
        """Each input, of some rows. One that is just its column's values is not copied."""
        return [x for column, cells in self.by_column() for x in column.inputs(cells.values[rows])]

    @cached_property
    def embeddings(self) -> Embeddings:
        return {
            first: cells.reading.items[0].features
            for first, (column, cells) in zip(
                first_inputs(self.columns), self.by_column(), strict=True
            )
            if column.has_features
        }

    def gaps(self, usual: UsualCells) -> dict[int, np.ndarray]:
        """The rows that have a gap, by the position of each column in which some do."""
        found = {}
        for place, (column, cells) in enumerate(self.by_column()):
            parts = column.gap_rows(cells, usual.has_blanks(column), usual.has_unreadable(column))
            if any(map(len, parts)):
                found[place] = np.unique(np.concatenate(parts))
        return found

    def notes(self, first: list[tuple[np.ndarray, str]], usual: UsualCells) -> pl.Series:
        """What is odd about each row, or null. `first` has rows with notes that go before."""
        parts = [(rows, _repeated(text, len(rows))) for rows, text in first]
        for column, cells in self.by_column():
            parts += _cell_notes(column, cells, usual)
        notes = pl.Series("notes", dtype=pl.String).extend_constant(None, len(self.table))
        if not parts:
            return notes
        rows = np.concatenate([rows for rows, _ in parts])
        texts = pl.concat([texts.rename("") for _, texts in parts])
        found = pl.DataFrame({"row": rows, "note": texts})
        joined = found.group_by("row").agg(pl.col("note").str.join("; ")).sort("row")
        return notes.scatter(joined["row"], joined["note"])


def _cell_notes(
    column: Column, cells: EncodedCells, usual: UsualCells
) -> list[tuple[np.ndarray, pl.Series]]:
    """Rows that are odd in this column, each with its note."""
    parts = []
    for note in column.notes(cells):
        if len(note.rows) and not note.quoted:
            text = note_text(cells.name, None, note.remark)
            parts.append((note.rows, _repeated(text, len(note.rows))))
        elif len(note.rows):
            written = cells.table.text(cells.name, note.rows).str.strip_chars()
            parts.append((note.rows, note_text(cells.name, written, note.remark)))
    if not usual.has_blanks(column) and len(blank := column.blank_rows(cells.reading)):
        blank = np.setdiff1d(blank, cells.coded)
        text = note_text(cells.name, None, column.blank_remark)
        parts.append((blank, _repeated(text, len(blank))))
    return parts


def _repeated(text: str, count: int) -> pl.Series:
    return pl.Series([text]).gather(np.zeros(count, np.intp))


def owners(columns: list[Column]) -> np.ndarray:
    """Each input's column."""
    return np.repeat(np.arange(len(columns)), [column.width for column in columns])


def first_inputs(columns: list[Column]) -> list[int]:
    """Each column's first input."""
    return owners(columns).searchsorted(np.arange(len(columns))).tolist()


def inputs_of(columns: list[Column], values: list[float]) -> np.ndarray:
    """The inputs of one case that has these values."""
    pairs = zip(columns, values, strict=True)
    return np.concatenate([x for column, value in pairs for x in column.inputs(np.array([value]))])
