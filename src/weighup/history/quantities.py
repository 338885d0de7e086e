"""What is totalled over earlier rows: a column's numbers, or whether it holds a certain level."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from weighup.data.names import label_matcher
from weighup.data.plain_values import HUGE, NotPlainError, number_of, text_of
from weighup.data.table import Spelling, Table
from weighup.decisions.cost_cells import NULL_WORD
from weighup.errors import InputError, listing
from weighup.features.spellings import spellings
from weighup.history.times import one_cell


@dataclass(frozen=True)
class Quantity:
    """A number for each row, and NaN for a blank.

    With `levels` it is 1 where the column holds the one at the position `level`, and else 0.
    """

    column: str
    #: Whether it is the outcome, which counts only once it is known.
    is_outcome: bool = False
    unit: str | None = None
    #: Numbers that stand for a blank, such as −999.
    missing_codes: list[float] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)
    level: int = 0
    #: What the outcome's column held in rows whose outcome was not yet known, such as "pending".
    waiting: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not 0 <= self.level < max(len(self.levels), 1):
            raise ValueError("a quantity's level is none of its levels")

    def read(self, table: Table, name: str) -> np.ndarray:
        """From the table's column `name`."""
        if self.levels:
            positions, written = _spellings(table, name)
            where = f"{table.name}, column {name!r}"
            return np.array([*(self._flag(text, where) for text in written), np.nan])[positions]
        values = table.numbers(name, self.unit).values
        # A running total would never recover from a huge number.
        is_unusable = np.abs(values) >= HUGE
        if self.missing_codes:
            is_unusable |= np.isin(values, self.missing_codes)
        return np.where(is_unusable, np.nan, values) if is_unusable.any() else values

    def read_cell(self, cell: Any, spelling: Spelling) -> float:
        """`read` for one Python value. A plain one needs no Polars."""
        try:
            if self.levels:
                return self._flag(text_of(cell), f"The case's {self.column!r}")
            value = number_of(cell, spelling)
        except NotPlainError:
            return float(self.read(one_cell(cell, self.column, spelling), self.column)[0])
        return math.nan if abs(value) >= HUGE or value in self.missing_codes else value

    @cached_property
    def _match(self) -> Callable[[object], int]:
        return label_matcher(self.levels)

    def __getstate__(self) -> dict[str, object]:
        return {name: part for name, part in vars(self).items() if name != "_match"}

    def _flag(self, text: str, where: str) -> float:
        if not text:
            return math.nan
        place = self._match(text)
        if place >= 0 or not self.is_outcome:
            return float(place == self.level)
        if NULL_WORD.fullmatch(text) or text in self.waiting:
            return math.nan
        raise InputError(
            f"{where}: the model knows the outcomes {listing(self.levels)}, but not {text!r}. "
            "Correct it, or leave it empty if the outcome is not known yet."
        )


def _spellings(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """`spellings`. Small whole numbers, as flags mostly are, need not be written out for it."""
    cells = table.column(name)
    if cells.dtype.is_integer() and 0 < cells.count() == len(cells):
        numbers = cells.to_numpy()
        if numbers.min() >= 0 and numbers.max() < 100:
            occurs = np.bincount(numbers.astype(np.intp)) > 0
            return numbers, [str(number) if seen else "" for number, seen in enumerate(occurs)]
    return spellings(table, name)
