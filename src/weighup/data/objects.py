"""A list of Python values as a column, in which each value keeps its type."""

import math
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from weighup.data import companions
from weighup.data.companions import Columns
from weighup.data.numbers import EXACT

_PLAIN = {str, int, float, bool, Decimal, date, datetime, time, timedelta, bytes, list, dict}
_NUMBERS = {int, float, bool}
_DECIMAL_DIGITS = 38  # the most that Polars holds
_UUID_BYTES = 16


def column_of(name: str, values: Iterable[Any]) -> Columns:
    """A column of the values' own type or, if they have several, of text with its numbers kept.

    >>> [series.to_list() for series in column_of("kg", [1.125, "-", np.int64(2)])]
    [['1.125', '-', '2'], [1.125, None, 2.0]]
    """
    cells = list(values)
    kinds = _kinds(cells)
    if kinds in ({np.float32}, {np.float16}):
        return [pl.Series(name, cells, pl.Float32).fill_nan(None)]
    if not kinds <= _PLAIN:
        cells = [cell if cell is None or type(cell) in _PLAIN else _plain(cell) for cell in cells]
        kinds = _kinds(cells)
    if kinds == {float}:
        column = pl.Series(name, cells, pl.Float64).fill_nan(None)
        return [column if column.count() else pl.Series(name, [None] * len(cells))]
    if kinds & {float, Decimal}:
        cells = [None if _is_nan(cell) else cell for cell in cells]
        kinds = _kinds(cells)

    if kinds <= {date, datetime} and datetime in kinds:
        return _moments(name, cells)
    if kinds == {time}:
        return [pl.Series(name, [cell and cell.replace(tzinfo=None) for cell in cells])]
    if kinds in ({list}, {dict}):
        return _nested(name, cells)
    if kinds == {bytes}:
        return [from_bytes(pl.Series(name, cells))]
    if kinds == {Decimal}:
        return _decimals(name, cells)
    if kinds and kinds <= _NUMBERS and kinds != {bool}:
        return _numbers(name, cells, kinds)
    if len(kinds) > 1:
        return _mixed(name, cells)
    return [pl.Series(name, cells)]


def _kinds(cells: list[Any]) -> set[type]:
    return set(map(type, cells)) - {type(None)}


def _is_nan(cell: Any) -> bool:
    return cell != cell if type(cell) is float else type(cell) is Decimal and cell.is_nan()


def _plain(cell: Any) -> Any:
    """The nearest value of a built-in type. What has none, such as a UUID or a range, is text."""
    kind = type(cell).__name__
    if kind in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if kind == "Period":
        cell = cell.start_time
    if isinstance(cell, Enum):
        return cell.value if type(cell.value) in _PLAIN else cell.name
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return in_known_unit(np.asarray(cell)).item()
    if isinstance(cell, np.bool_ | np.integer):
        return cell.item()
    if isinstance(cell, int):
        return int(cell)
    if isinstance(cell, Real):
        return float(cell)
    if isinstance(cell, datetime):
        return datetime.combine(cell.date(), cell.timetz())
    if isinstance(cell, timedelta):
        return timedelta(cell.days, cell.seconds, cell.microseconds)
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    if isinstance(cell, tuple):
        return list(cell)
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if isinstance(cell, bytes | bytearray | memoryview):
        return bytes(cell)
    return str(cell)


def in_known_unit(times: np.ndarray) -> np.ndarray:
    """NumPy's dates or durations in days or microseconds, which Polars and Python both hold."""
    if times.dtype.kind == "m":
        return times.astype("timedelta64[us]")
    has_no_time = np.datetime_data(times.dtype)[0] in ("Y", "M", "W", "D")
    return times.astype("datetime64[D]" if has_no_time else "datetime64[us]")


def _moments(name: str, cells: list[Any]) -> Columns:
    cells = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
    if not any(cell and cell.tzinfo for cell in cells):
        return [pl.Series(name, cells, pl.Datetime("us"))]
    clock = pl.Series(name, [cell and cell.replace(tzinfo=None) for cell in cells])
    offsets = pl.Series([(cell and cell.utcoffset()) or timedelta() for cell in cells])
    instants = (clock - offsets).dt.replace_time_zone(str(UTC))
    return companions.attach(instants, "clock", clock)


def _numbers(name: str, cells: list[Any], kinds: set[type]) -> Columns:
    if float not in kinds:
        for dtype in (pl.Int64, pl.UInt64, pl.Int128):
            column = pl.Series(name, cells, dtype, strict=False)
            if column.null_count() == cells.count(None):
                return [column]
    elif not any(type(cell) is int and abs(cell) > EXACT for cell in cells):
        return [pl.Series(name, cells, pl.Float64, strict=False)]
    return _mixed(name, cells)  # its text has every digit of a long ID


def _decimals(name: str, cells: list[Any]) -> Columns:
    known = [cell for cell in cells if cell is not None]
    if all(map(Decimal.is_finite, known)):
        places = max(0, -min(cell.as_tuple().exponent for cell in known))
        if max(0, max(map(Decimal.adjusted, known)) + 1) + places <= _DECIMAL_DIGITS:
            return [pl.Series(name, cells, pl.Decimal(_DECIMAL_DIGITS, places))]
    return _mixed(name, cells)


def _nested(name: str, cells: list[Any]) -> Columns:
    """Lists are tags, whatever their items are."""
    items = {type(item) for cell in cells if type(cell) is list for item in cell} - {type(None)}
    if not (items <= {int, float} or (len(items) == 1 and items <= _PLAIN)):
        cells = [cell and [item if item is None else str(item) for item in cell] for cell in cells]
    return [pl.Series(name, cells, strict=False)]


def _mixed(name: str, cells: list[Any]) -> Columns:
    text = pl.Series(name, [cell if cell is None else _text(cell) for cell in cells], pl.String)
    numbers = pl.Series([_number(cell) for cell in cells], dtype=pl.Float64)
    return companions.attach(text, "numbers", numbers) if numbers.count() else [text]


def _text(cell: Any) -> str:
    return format(cell, "f") if type(cell) is Decimal else str(cell)


def _number(cell: Any) -> float | None:
    kind = type(cell)
    if kind is int and cell.bit_length() > 1023:
        return math.inf if cell > 0 else -math.inf
    if kind is float or kind is int or kind is Decimal:
        return float(cell)
    return cell.total_seconds() if kind is timedelta else None


def as_text(numbers: pl.Series) -> Columns:
    """A column of numbers as text that keeps them, so that it can be joined with text."""
    text = numbers.cast(pl.String)
    if numbers.dtype.is_float():
        text = numbers.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return companions.attach(text, "numbers", numbers.cast(pl.Float64))


def from_bytes(cells: pl.Series) -> pl.Series:
    """Text that was saved as bytes, and UUIDs, as text. Other bytes stay as they are."""
    try:
        text = cells.cast(pl.String)
        if not text.str.contains(r"[\x00-\x08]").any():
            return text
    except pl.exceptions.PolarsError:
        pass  # not UTF-8
    if (cells.bin.size() == _UUID_BYTES).all():
        groups = r"^(.{8})(.{4})(.{4})(.{4})"
        return cells.bin.encode("hex").str.replace(groups, "${1}-${2}-${3}-${4}-")
    return cells
