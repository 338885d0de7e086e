"""Reading one plain Python value as a table would read its cell, but without Polars."""

import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import numpy as np

from weighup.data.table import Spelling

_PLAIN = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII
)
_NUMBERS = (int, float, Decimal, np.integer, np.floating, np.bool_)
HUGE = 1e15  # from here on, a table may write a number otherwise than Python does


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
    elif isinstance(value, _NUMBERS) and -HUGE < value < HUGE:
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
