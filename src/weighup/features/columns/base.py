"""The interface of a column encoder: what was learned of one column, and how its cells are read.

A cell is read as one float, its *value*: a number is itself, a category is its level's position,
and a date is seconds since 1970. NaN stands for whatever is missing, unreadable or was never seen.
A value then becomes one or more *inputs* of the model.

A kind must define `value_kind`, `learn`, `read`, `typical` and `show`. All else has a safe default.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from weighup import catalog
from weighup.data.plain_values import NotPlainError, shown
from weighup.data.table import Reading, Spelling, Table
from weighup.decisions.cost_cells import Known
from weighup.errors import InputError
from weighup.expressions.form import Expression, NotExportableError
from weighup.features.columns.frequencies import is_common, is_most
from weighup.features.columns.notes import Cell, Note
from weighup.features.privacy import Holders
from weighup.features.splines import Term

#: A larger number is a stand-in for a missing one, and its square would overflow.
LARGEST = 1e100

NO_ROWS = np.empty(0, np.intp)


class RawColumn:
    """A table's column whose kind is still to be found. Every kind's test shares this work."""

    def __init__(self, table: Table, name: str) -> None:
        self.table = table
        self.name = name

    @cached_property
    def texts(self) -> pl.Series:
        """The cells that are not blank, if the column holds text."""
        if self.table.column(self.name).dtype == pl.List or self.table.kind(self.name) != "text":
            return pl.Series(dtype=pl.String)
        return self.table.text(self.name).str.strip_chars().replace("", None).drop_nulls()

    @cached_property
    def distinct(self) -> int:
        return self.texts.n_unique()

    @cached_property
    def sample(self) -> pl.Series:
        """Up to 300 of the texts, or none if they are too few to be more than a category."""
        if self.distinct < 10:
            return self.texts.clear()
        return self.texts.gather_every(1 + len(self.texts) // 300)

    def share_matching(self, *patterns: str) -> float:
        """The share of the sample in which all these regular expressions are found."""
        if self.sample.is_empty():
            return 0.0
        found = [self.sample.str.contains(pattern).to_numpy() for pattern in patterns]
        return float(np.all(found, axis=0).mean())


@dataclass(frozen=True, eq=False)
class EncodedCells:
    """A table's column as a model reads it. `name` is the table's own name for it."""

    table: Table
    name: str
    reading: Reading
    #: The rows that hold a code such as −999, which the training data did not.
    coded: np.ndarray

    @property
    def values(self) -> np.ndarray:
        return self.reading.values

    @property
    def unreadable(self) -> np.ndarray:
        return self.reading.unreadable

    def first_unreadable(self) -> str:
        """An example for a message, in quotes."""
        return repr(self.table.text(self.name)[int(self.unreadable[0])])


@dataclass(frozen=True, eq=False)
class Grid:
    """The points at which to draw the effect of one of a column's inputs."""

    input: int
    values: np.ndarray
    shown: list[str]
    cycle: str | None = None


@dataclass(frozen=True, eq=False)
class Pushes:
    """What a reason says of some cells that have features of their own.

    `coef` has the features' coefficients, with shape (features, outputs). For each cell, `output`
    is the one that its reason is about, and `sign` the way in which the cell moved it.
    """

    coef: np.ndarray
    output: np.ndarray
    sign: np.ndarray


@dataclass(frozen=True, eq=False)
class Column(ABC):
    """`missing_share` is the share of the training rows in which it had no value."""

    #: What the costs and the report take its values for: "number", "date", "category" or "content".
    value_kind: ClassVar[str]
    #: Whether its values lie on a line, so that it can have a trend in time.
    can_trend: ClassVar[bool] = False
    #: Whether it holds moments, so that a case which lacks it can be given the present one.
    holds_moments: ClassVar[bool] = False
    #: Whether a value is only a cell's place among the features that its `Reading` carries.
    has_features: ClassVar[bool] = False
    #: Whether reading a cell is far slower than parsing it, as opening a file is.
    is_slow_to_read: ClassVar[bool] = False
    #: Whether a cell may name a file, which is then opened.
    opens_files: ClassVar[bool] = False

    name: str
    missing_share: float

    # Detecting and learning.

    @classmethod
    def detects(cls, raw: RawColumn) -> bool:
        """Whether the cells look like this kind. The first kind in the catalog to say so has it."""
        return False

    @classmethod
    def can_read(cls, raw: RawColumn) -> bool:
        """Whether a detected column is usable. If not, it is left to be a category or an ID."""
        return True

    @classmethod
    @abstractmethod
    def learn(
        cls, table: Table, name: str, weight: np.ndarray, outcome_scores: np.ndarray | None = None
    ) -> "Column | None":
        """Learn from rows of these weights. Returns None if no cell is of this kind.

        `outcome_scores` are the rows' outcomes as standardised numbers, if there is an outcome.
        """

    @property
    def is_constant(self) -> bool:
        return False

    def with_missing_codes(self, table: Table, weight: np.ndarray) -> "Column":
        """The column, taking for missing what the training cells use for that, such as −999."""
        return self

    def with_direction(self, table: Table) -> "Column":
        """The column in a form whose effect can be made monotone."""
        raise InputError(
            f"{table.name}, column {self.name!r} is not a number or a date, so it has no "
            "direction. Write it as numbers."
        )

    def with_encoder(self, table: Table, choice: Any) -> "Column":
        """The column with a pretrained encoder: the user's `choice`, or given None the usual."""
        if choice is None or str(choice).lower() == "none":
            return self
        raise InputError(
            f"--encoder names {self.name!r}, which was not taken for text, pictures or videos. If "
            f"it holds those, say so with --as, such as --as {self.name!r}=text."
        )

    def with_most_features(self, table: Table, count: int) -> "Column":
        """The column with at most `count` features of its own, if it can do with fewer."""
        return self

    def load_encoder(self) -> None:
        """Load its pretrained encoder, if it has one, so that a fault shows before any cell."""
        return

    def cautions(self, cells: EncodedCells) -> list[str]:
        """What `fit` tells the user of how it read the training cells."""
        return []

    # Encoding a batch.

    @abstractmethod
    def read(self, table: Table, name: str) -> Reading:
        """The values of the table's column `name`."""

    def encode(self, table: Table, name: str) -> EncodedCells:
        """`read`, with whatever is particular to a model's own input."""
        return EncodedCells(table, name, self.read(table, name), NO_ROWS)

    @property
    def width(self) -> int:
        """How many inputs the column gives a model."""
        return 1

    @property
    def input_names(self) -> list[str]:
        """What each input is, for a person."""
        return [self.name]

    def inputs(self, values: np.ndarray) -> list[np.ndarray]:
        return [values]

    def blank_rows(self, reading: Reading) -> np.ndarray:
        """The rows whose cell is empty, or too large to be a number."""
        rows = np.flatnonzero(~(np.abs(reading.values) < LARGEST))
        return np.setdiff1d(rows, reading.unreadable, assume_unique=True) if len(rows) else rows

    def gap_rows(
        self, cells: EncodedCells, blanks_are_usual: bool, unreadable_is_usual: bool
    ) -> list[np.ndarray]:
        """Sets of rows that have a *gap*: no value, where training nearly always had one.

        The model has not learned what a gap means, so it may hide any value.
        """
        parts = [cells.coded]
        if not blanks_are_usual:
            parts.append(self.blank_rows(cells.reading))
        if not unreadable_is_usual:
            parts.append(cells.unreadable)
        return parts

    def notes(self, cells: EncodedCells) -> list[Note]:
        """What is odd about the cells that are not blank."""
        return [Note(cells.unreadable, "cannot be read, and counts as missing")]

    @property
    def blank_remark(self) -> str:
        return f"is missing, as it {'seldom' if self.missing_share else 'never'} was in training"

    # Encoding one cell. It must agree with the batch, and may not use Polars.

    def read_cell(self, cell: Any, spelling: Spelling, blanks_are_usual: bool) -> Cell:
        """One Python value. `NotPlainError` sends the whole case through the batch's code."""
        raise NotPlainError

    def blank_cell(self, value: float, blanks_are_usual: bool) -> Cell:
        if blanks_are_usual:
            return Cell(value)
        return Cell(value, self.blank_remark, quoted=False, is_gap=True)

    @property
    def plain_range(self) -> tuple[float, float]:
        """A short cut: a number in this range is its own input, and gets no note."""
        return math.inf, 0.0

    @property
    def plain_texts(self) -> dict[str, float]:
        """A short cut: the one input of each of these texts, which get no note."""
        return {}

    # Encoding for an export. It too must agree with the batch.

    def expressed(self, blanks_are_usual: bool) -> tuple[list[Expression], Expression]:
        """A cell's inputs, and whether it is a gap."""
        raise NotExportableError(
            f"The column {self.name!r} holds {catalog.COLUMNS.name_of(type(self))} cells, whose "
            "encoding cannot be exported. Fit with --drop, or use 'weighup serve'."
        )

    # Its values.

    @property
    def level_names(self) -> list[str]:
        """If values are positions among levels, those levels. A blank is the level ""."""
        return []

    @property
    def level_weights(self) -> np.ndarray:
        """The weight of the training rows in each level."""
        return np.empty(0)

    @property
    def level_count(self) -> int:
        return len(self.level_names)

    @property
    @abstractmethod
    def typical(self) -> float:
        """A central value, such as the median."""

    @property
    def usual(self) -> float:
        """The value against which a reason is measured. It is a blank if most cells were."""
        return np.nan if self.missing_share > 0.5 else self.typical

    def possible_values(self) -> np.ndarray | None:
        """Values that a gap may hide, or None if no few of them can stand for all."""
        return None

    @abstractmethod
    def show(self, value: float) -> str:
        """A value in the user's terms."""

    def rank_word(self, is_high: bool) -> str:
        return "high" if is_high else "low"

    def quote(self, name: str, cells: pl.Series, pushes: Pushes | None) -> pl.Series:
        """How a reason names each of these cells. `name` is the table's own for the column."""
        return f"{name} = " + cells.fill_null("blank")

    def quote_cell(self, name: str, cell: Any) -> str:
        """`quote` for one Python value."""
        return f"{name} = {shown(cell)}"

    def grids(self, inputs: np.ndarray, is_shared: Callable[[np.ndarray], bool]) -> list[Grid]:
        """Where the report may draw its effect, given its own `inputs` for the training cases.

        `is_shared` says whether the marked cases are of enough people for a point to be shown.
        """
        return []

    def known_to_costs(self, rows: int) -> Known | None:
        """What a cost formula needs in order to read the column. It was learned from `rows`."""
        return Known(self.value_kind, blanks_are_common=is_common(self.missing_share, rows))

    def linear_features(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Finite numbers for a linear model, by the endings of their names."""
        return {"": np.where(np.isfinite(values), values, self.typical)}

    def fingerprint(self, cells: EncodedCells, level_count: int) -> np.ndarray:
        """A number for each cell that is the same however a file spells it.

        `level_count` is the column's at the time of the fingerprints to be compared with.
        """
        return to_seven_digits(cells.values)

    # Drift.

    @property
    def is_watched(self) -> bool:
        """Whether new cells ought to look like the training data's."""
        return True

    def drift(self, cells: EncodedCells) -> str | None:
        """How a batch as a whole is unlike the training data, in words."""
        rows = len(cells.table)
        blanks = len(self.blank_rows(cells.reading))
        if not is_most(blanks, rows, max(2 * self.missing_share, 0.2)):
            return None
        return (
            f"{blanks:,} of {rows:,} cells are empty or a code for that, against "
            f"{self.missing_share:.0%} in training"
        )

    def as_in_training(self, values: np.ndarray) -> np.ndarray | None:
        """The values in their own order but spread as training's were, if they have an order."""
        return None

    def stuck_value(self, values: np.ndarray) -> tuple[float, int] | None:
        """The value at which a feed seems to be stuck, and the number of rows that hold it."""
        return None

    def repeats_values(self, rows: int) -> bool:
        """Whether it had many values that each came again, as a week's interest rate does."""
        return False

    def bins(self, values: np.ndarray) -> np.ndarray | None:
        """The values in a few classes, by which two sets of rows can be compared."""
        return None

    # Privacy.

    def with_blurred_extremes(self, table: Table, holders: Holders) -> "Column":
        """The column, with no stored value that is one person's own extreme."""
        return self

    def without_rare(self, table: Table, holders: Holders) -> "Column | None":
        """The column without what under five people share, or None if nothing is left."""
        return self

    def without_stored_cells(self, table: Table) -> "Column | None":
        """The column without the training cells that it keeps, or None if it keeps none."""
        return None

    @property
    def withheld_when_rare(self) -> str | None:
        """What `without_rare` keeps out of the model, if anything: "values" or "words"."""
        return None

    # Time.

    def follows_time(self, values: np.ndarray, times: np.ndarray) -> bool:
        """Whether these values, none of them missing, only move on with the cases' `times`."""
        return False

    @property
    def is_clock(self) -> bool:
        """Whether a column that follows time is another count of it, as the year is of a date."""
        return False

    @property
    def has_trend(self) -> bool:
        """Whether it moves on with time, and the model follows it."""
        return False

    def with_trend(self, table: Table, reach: float | None) -> "Column":
        """With a trend that goes on for this share of its span, or given None without one."""
        return self

    def seasonal_part(self, table: Table) -> "Column | None":
        """What is left of the column without its trend, if anything."""
        return None

    # Updates.

    def with_new_levels(self, table: Table, name: str, holders: Holders | None) -> "Column":
        """The column with the table's new levels after its own.

        With `holders`, a column of many levels takes only those that enough people share.
        """
        return self

    def correction_term(self) -> Term | None:
        """The linear effect that an update may add to the column's own."""
        return None


def to_seven_digits(values: np.ndarray) -> np.ndarray:
    """Every file format keeps that many."""
    return values.clip(-1e38, 1e38).astype(np.float32)
