"""A whole table in memory, whatever it comes as."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from weighup.data.converted import converted
from weighup.data.frames import to_polars
from weighup.data.pieces import is_in_memory, open_pieces
from weighup.data.table import Spelling, Table


def read_table(
    source: Any, *, sheet: str | None = None, decimal: str | None = None, dates: str | None = None
) -> pl.DataFrame:
    """Read a `source` of CSV, TSV, Parquet, Excel or JSON Lines, as the command line does.

    A column becomes numbers or dates if all its cells are such. Otherwise it stays as written.
    `sheet`, `decimal` ("." or ",") and `dates` ("dmy" or "mdy") are needed only where a file is
    ambiguous, and an error then says so.

    >>> read_table({"price": ["$1,200", "$950"], "region": ["NA", "EU"]}).rows()
    [(1200, 'NA'), (950, 'EU')]
    """
    return converted(open_table(source, sheet=sheet, decimal=decimal, dates=dates))


def open_table(
    source: Any,
    needs: Sequence[str] = (),
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    most_columns: int | None = None,
) -> Table:
    """A file, a folder, a pattern, "-" for standard input, a `Query` or a frame, all in memory.

    `needs` helps to find a workbook's sheet. A file is refused at its header if that has more than
    `most_columns`.
    """
    if isinstance(source, Table):
        return source
    if is_in_memory(source):
        return Table(to_polars(source), stated=Spelling(decimal, dates))
    with open_pieces(
        source, needs, sheet=sheet, decimal=decimal, dates=dates, most_columns=most_columns
    ) as pieces:
        return pieces.whole()
