"""Reading one plain Python value as a column's inputs, with the notes that a batch would give."""

import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from weighup.data.table import Spelling
from weighup.features.columns import Column
from weighup.workflow import shift

_PLAIN = re.compile(r"-?\d+(\.\d+)?")


class NotPlainError(Exception):
    """The value needs the table reader."""


def number_of(value: Any, spelling: Spelling) -> float:
    """NaN for a blank."""
    if type(value) is float or isinstance(value, Real | Decimal | np.bool_):
        return float(value)
    if value is None or (isinstance(value, str) and not value):
        return math.nan
    if (
        isinstance(value, str)
        and _PLAIN.fullmatch(value)
        and (spelling.decimal != "," or "." not in value)
    ):
        return float(value)
    raise NotPlainError


def _seconds_of(value: Any, clock: str) -> float:
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value):
        value = datetime.fromisoformat(value)
    if value is None:
        return math.nan
    if not isinstance(value, date):
        raise NotPlainError
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    if clock == "written" or moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return moment.timestamp()


class CellReader:
    def __init__(self, column: Column, spelling: Spelling) -> None:
        self.column, self.spelling, self.has_blank = column, spelling, column.levels[:1] == [""]
        self.codes = {level: float(code) for code, level in enumerate(column.levels)}
        # A plain number within its usual range is its own input.
        is_plain = column.kind == "number" and not column.window and not column.missing_codes
        self.low, self.high = shift.usual_range(column) if is_plain else (math.inf, 0.0)

    def read(self, value: Any, name: Any, inputs: list[float], notes: list[str]) -> None:
        kind = type(value)
        if (kind is float or kind is int) and self.low <= value <= self.high:
            inputs.append(value)
        elif kind is str and value in self.codes:
            inputs.append(self.codes[value])
        else:
            inputs += self._unusual(value, name, notes)

    def _unusual(self, value: Any, name: Any, notes: list[str]) -> list[float]:
        column, shown = self.column, self.shown(value)
        if column.content or not (
            value is None or isinstance(value, str | Real | Decimal | date | np.bool_)
        ):
            raise NotPlainError
        if not column.levels:
            number = (
                _seconds_of(value, column.clock)
                if column.kind == "date"
                else number_of(value, self.spelling)
            )
            if number in column.missing_codes:
                number = math.nan
            low, high = shift.usual_range(column)
            if number < low or number > high:
                notes.append(f"{name} = {shown} {shift.far_remark(column)}")
        elif value is None or value != value or not str(value).strip():
            number = 0.0 if self.has_blank else math.nan
        elif (code := column.level_of(shown)) < 0:
            notes.append(f"{name} = {shown} {shift.UNSEEN}")
            return [math.nan]
        else:
            number = code
        if number != number and not column.missing_share:
            notes.append(f"{name} {shift.NEWLY_MISSING}")
        return [float(x[0]) for x in column.inputs(np.array([number], dtype=float))]

    @staticmethod
    def shown(value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return str(value).lower()
        text = "" if value is None or value != value else str(value).strip()
        return (text.removesuffix(".0") if isinstance(value, float) else text) or "blank"
