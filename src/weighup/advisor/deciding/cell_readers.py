"""Reading one plain Python value as a column's inputs, with the notes that a batch would give."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from weighup.data.names import match_labels
from weighup.data.plain_values import HUGE, number_of, shown, text_of
from weighup.data.table import Spelling
from weighup.decisions.cost_cells import Known, matcher
from weighup.decisions.formula import Match
from weighup.features.columns.base import Column
from weighup.features.columns.notes import note_text


class CellReader:
    """Reads one of a model's columns. `place` is the column's position in the model."""

    def __init__(
        self, place: int, column: Column, spelling: Spelling, blanks_are_usual: bool
    ) -> None:
        self.place = place
        self.column = column
        self.spelling = spelling
        self.blanks_are_usual = blanks_are_usual
        self.low, self.high = column.plain_range
        self.plain_texts = column.plain_texts

    def read(
        self, value: Any, name: Any, inputs: list[float], notes: list[str], with_gaps: list[int]
    ) -> None:
        """Add the cell's inputs, any note, and the column's place if the cell is a gap."""
        cell = self.column.read_cell(value, self.spelling, self.blanks_are_usual)
        inputs += [float(x[0]) for x in self.column.inputs(np.array([cell.value], dtype=float))]
        if cell.remark:
            notes.append(note_text(name, shown(value) if cell.quoted else None, cell.remark))
        if cell.is_gap:
            with_gaps.append(self.place)


def read_cells(
    columns: list[tuple[CellReader, Any]],
    case: Mapping[str, Any],
    inputs: list[float],
    notes: list[str],
    with_gaps: list[int],
) -> None:
    """`CellReader.read` for each reader and its key. An ordinary cell is spared that call."""
    for reader, key in columns:
        value = case[key]
        kind = type(value)
        if (kind is float or kind is int) and reader.low <= value <= reader.high:
            inputs.append(value)
        elif kind is str and value in reader.plain_texts:
            inputs.append(reader.plain_texts[value])
        else:
            reader.read(value, key, inputs, notes, with_gaps)


class CostReader:
    """Reads the cell behind one number or match of a formula, as `cost_cells` reads a column."""

    def __init__(self, key: str | Match, known: Known, spelling: Spelling, in_rule: bool) -> None:
        self.key, self.known, self.spelling = key, known, spelling
        self.codes = frozenset(known.rule_codes if in_rule else known.codes)
        self.match = None
        if isinstance(key, Match):
            self.match = lru_cache(maxsize=4096)(matcher(key.label, known, in_rule))

    def read(self, value: Any) -> float:
        if self.match:
            return self.match(text_of(value))
        kind = type(value)
        if (kind is float or kind is int) and -HUGE < value < HUGE:
            number = float(value)
        elif self.known.kind == "category" and (flag := _flag(text_of(value))) >= 0:
            number = float(flag)
        else:
            number = number_of(value, self.spelling)
        if number != number and self.known.blank_is_zero:
            return 0.0
        return math.nan if number in self.codes or abs(number) > self.known.largest else number


@lru_cache(maxsize=256)
def _flag(text: str) -> int:
    return match_labels([text], ["0", "1"])[0]
