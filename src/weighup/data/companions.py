"""Hidden columns that keep what one Polars column cannot.

A column that mixes numbers and text is text, and its companion has the cells that were numbers.
A column of times from several zones has their instants, and its companion their wall clocks. As
columns of the same frame, companions follow their rows through every slice, sample and join.
"""

from typing import Literal

import polars as pl

Role = Literal["numbers", "clock"]

_MARK = "\x1f\x1e"  # control characters, which no column's own name starts with


def name_for(column: str, role: Role) -> str:
    return f"{_MARK}{role} {column}"


def find(frame: pl.DataFrame, column: str, role: Role) -> pl.Series | None:
    return frame.get_column(name_for(column, role), default=None)


def own_columns(frame: pl.DataFrame) -> list[str]:
    """The names of the columns that the user gave."""
    return [name for name in frame.columns if not name.startswith(_MARK)]
