"""Columns whose cells are more than a value: text, tags, molecules, or the paths of media files.

Each distinct cell is embedded once, as features on which a linear model does well. A row's value is
its cell's place among them. The features travel with the batch, and are never part of a model.
"""

import zlib
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from weighup.data.table import Reading, Table
from weighup.expressions.form import Expression, NotExportableError
from weighup.features.columns.base import Column, EncodedCells
from weighup.features.columns.frequencies import dominant_value
from weighup.features.columns.notes import Note
from weighup.features.spellings import spellings
from weighup.wording import counted


@dataclass(frozen=True, eq=False)
class Embedding:
    """A row of `features` for each distinct cell, and by their places why any could not be used."""

    features: Any
    problems: dict[int, str]


@dataclass(frozen=True, eq=False)
class Embedded(Column):
    """A kind defines `learn_embedding` and `embed`."""

    value_kind: ClassVar[str] = "content"
    has_features: ClassVar[bool] = True
    #: What a user would call such a column.
    description: ClassVar[str]

    @classmethod
    @abstractmethod
    def learn_embedding(
        cls, name: str, missing_share: float, table: Table, cells: pl.Series
    ) -> tuple[Self, Embedding]:
        """The column, learned from a table's distinct cells, and those cells embedded."""

    @abstractmethod
    def embed(self, table: Table, cells: pl.Series) -> Embedding:
        """The features of a table's distinct cells."""

    @classmethod
    def learn(
        cls, table: Table, name: str, weight: np.ndarray, outcome_scores: np.ndarray | None = None
    ) -> Self:
        places, cells = _distinct_cells(table, name)
        missing_share = float(weight[places < 0].sum() / weight.sum())
        column, embedding = cls.learn_embedding(name, missing_share, table, cells)
        table.keep(column, name, _as_reading(places, embedding))
        return column

    def read(self, table: Table, name: str) -> Reading:
        reading = table.kept(self, name)
        if reading is None:
            places, cells = _distinct_cells(table, name)
            reading = _as_reading(places, self.embed(table, cells))
            table.keep(self, name, reading)
        return reading

    def cautions(self, cells: EncodedCells) -> list[str]:
        sentences = [
            f"Took {self.name!r} for {self.description}. If that is wrong, say what it is with "
            "--as."
        ]
        rows = cells.unreadable
        if len(rows):
            example = cells.table.text(self.name, rows)[0][:200]
            sentences.append(
                f"In {self.name!r}, {counted(len(rows), 'cell')} counted as missing. In row "
                f"{cells.table.line(rows[0])}, {example!r} {_problems(cells)[0]}."
            )
        return sentences

    def notes(self, cells: EncodedCells) -> list[Note]:
        return [Note(cells.unreadable, _problems(cells) + ", and counts as missing")]

    @property
    def typical(self) -> float:
        """No cell is typical of such a column, so a blank stands in."""
        return np.nan

    def show(self, value: float) -> str:
        return "blank" if np.isnan(value) else self.description

    def known_to_costs(self, rows: int) -> None:
        return None

    def fingerprint(self, cells: EncodedCells, level_count: int) -> np.ndarray:
        positions, texts = spellings(cells.table, cells.name)
        checksums = [zlib.crc32(self.identity(cells.table, text).encode()) for text in texts]
        return np.array([*checksums, -1])[positions]

    def identity(self, table: Table, cell: str) -> str:
        """What tells whether another table's cell is this one again."""
        return cell

    def expressed(self, blanks_are_usual: bool) -> tuple[list[Expression], Expression]:
        command = "decide" if self.opens_files else "serve"
        raise NotExportableError(
            f"The column {self.name!r} holds {self.description}, whose encoding cannot be "
            f"exported. Fit with --drop, or use 'weighup {command}'."
        )

    def drift(self, cells: EncodedCells) -> str | None:
        count, rows = len(cells.unreadable), len(cells.table)
        if 2 * count > rows > 10:
            return (
                f"{count:,} of {rows:,} are unusable: {cells.first_unreadable()} "
                f"{_problems(cells)[0]}"
            )
        return super().drift(cells)

    def stuck_value(self, values: np.ndarray) -> tuple[float, int] | None:
        """Such as "[redacted]", or the path of a stand-in picture."""
        return dominant_value(values)


def _distinct_cells(table: Table, name: str) -> tuple[np.ndarray, pl.Series]:
    """Each row's place among the distinct cells, or −1 if it is blank, and those cells."""
    cells = table.text(name).str.strip_chars().replace("", None)
    ranks = cells.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
    return ranks - 1, cells.drop_nulls().unique().sort()


def _as_reading(places: np.ndarray, embedding: Embedding) -> Reading:
    unusable = np.isin(places, list(embedding.problems))
    values = np.where(unusable | (places < 0), np.nan, places)
    return Reading(values, np.flatnonzero(unusable), (embedding, places))


def _problems(cells: EncodedCells) -> pl.Series:
    """Why each of the unreadable cells is so."""
    embedding, places = cells.reading.items
    problems = [embedding.problems[place] for place in places[cells.unreadable]]
    return pl.Series(problems, dtype=pl.String)
