"""Reading one plain Python value as a column's inputs, with the notes that a batch would give."""

import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from weighup.data.names import match_labels
from weighup.data.table import Spelling
from weighup.decisions.cost_cells import NULL_WORD, Known, matcher
from weighup.decisions.formula import Match
from weighup.features.columns import cell_notes, gaps
from weighup.features.columns.base import Column

_PLAIN = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII
)
_NUMBERS = (int, float, Decimal, np.integer, np.floating, np.bool_)
_HUGE = 1e15  # from here on, a table may write a number otherwise than Python does


class NotPlainError(Exception):
    """The value needs the table reader."""


def is_null(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    if isinstance(value, Decimal):
        return value.is_nan()
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def number_of(value: Any, spelling: Spelling) -> float:
    """NaN for a blank."""
    if isinstance(value, str):
        if _PLAIN.fullmatch(value) and (spelling.decimal != "," or "." not in value):
            return float(value)
        if not value:
            return math.nan
    elif is_null(value):
        return math.nan
    elif isinstance(value, np.timedelta64):  # which NumPy counts among its integers
        raise NotPlainError
    elif isinstance(value, _NUMBERS) and -_HUGE < value < _HUGE:
        return float(value)
    raise NotPlainError


def seconds_of(value: Any, clock: str = "written") -> float:
    """NaN for a blank."""
    if isinstance(value, str) and _ISO.fullmatch(value):
        try:
            value = datetime.fromisoformat(value)
        except ValueError as error:
            raise NotPlainError from error
    if is_null(value) or (isinstance(value, str) and not value):
        return math.nan
    if not isinstance(value, date):
        raise NotPlainError
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    if clock == "written" or moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return moment.timestamp()


def text_of(value: Any) -> str:
    """A cell's text, as a table would have it. A blank is empty."""
    if isinstance(value, str):
        return value.strip()
    if is_null(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if type(value) is not date:
        number_of(value, Spelling())  # which refuses all that is no plain number
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def shown(value: Any) -> str:
    if isinstance(value, date) and not is_null(value):
        return str(value)
    return text_of(value) or "blank"


class CellReader:
    """`place` is the column's position in the model."""

    def __init__(
        self, place: int, column: Column, spelling: Spelling, usual: gaps.UsualCells
    ) -> None:
        self.place, self.column, self.spelling = place, column, spelling
        self.blanks_are_usual = usual.has_blanks(column)
        self.levels = {level: float(code) for code, level in enumerate(column.levels) if level}
        self.codes = gaps.codes_of(column)
        # A plain number from `low` to `high` is its own input, and gets no note.
        self.low, self.high = math.inf, 0.0
        if column.kind == "number":
            low, high = column.window or gaps.usual_range(column)
            for code in (*self.codes, *column.missing_codes):
                if code < column.typical:
                    low = max(low, math.nextafter(code, math.inf))
                else:
                    high = min(high, math.nextafter(code, -math.inf))
            self.low, self.high = low, high

    def read(
        self, value: Any, name: Any, inputs: list[float], notes: list[str], with_gaps: list[int]
    ) -> None:
        """Add the cell's inputs, any note, and the column's place if the cell is a gap."""
        kind = type(value)
        if (kind is float or kind is int) and self.low <= value <= self.high:
            inputs.append(value)
            return
        if kind is str and value in self.levels:
            inputs.append(self.levels[value])
            return
        if self.column.content:
            raise NotPlainError
        read = self._level if self.column.levels else self._measure
        number, note, is_gap = read(value)
        inputs += [float(x[0]) for x in self.column.inputs(np.array([number], dtype=float))]
        if note:
            notes.append(f"{name} {note}")
        if is_gap:
            with_gaps.append(self.place)

    def _level(self, value: Any) -> tuple[float, str | None, bool]:
        column, text = self.column, text_of(value)
        if not text:
            return self._blank(0.0 if column.levels[0] == "" else math.nan)
        if (code := column.level_of(text)) >= 0:
            return code, None, False
        is_gap = not self.blanks_are_usual and bool(NULL_WORD.fullmatch(text))
        return math.nan, f"= {text} {cell_notes.unseen_remark(column)}", is_gap

    def _measure(self, value: Any) -> tuple[float, str | None, bool]:
        column = self.column
        if column.kind == "date":
            number = seconds_of(value, column.clock)
        else:
            number = number_of(value, self.spelling)
        if number != number or number in column.missing_codes:
            return self._blank(math.nan)
        if column.lacks_percent_sign(number):
            raise NotPlainError
        if number in self.codes:
            number = math.nan if gaps.reads_codes_as_blanks(column) else number
            return number, f"= {shown(value)} {cell_notes.CODE_REMARK}", True
        if cell_notes.far_outside(column, np.array([number]))[0]:
            return number, f"= {shown(value)} {cell_notes.far_remark(column)}", False
        return number, None, False

    def _blank(self, number: float) -> tuple[float, str | None, bool]:
        if self.blanks_are_usual:
            return number, None, False
        return number, cell_notes.blank_remark(self.column), True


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
        if (kind is float or kind is int) and -_HUGE < value < _HUGE:
            number = float(value)
        elif self.known.kind == "category" and (flag := _flag(text_of(value))) >= 0:
            number = float(flag)
        else:
            number = number_of(value, self.spelling)
        if number != number and self.known.blank_is_zero:
            return 0.0
        return math.nan if number in self.codes else number


@lru_cache(maxsize=256)
def _flag(text: str) -> int:
    return match_labels([text], ["0", "1"])[0]
