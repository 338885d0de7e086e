"""Excel and OpenDocument workbooks."""

import zipfile
import zlib
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl
from python_calamine import CalamineError

from weighup.data.companions import Columns
from weighup.data.formats.grid import case_rows, named
from weighup.data.formats.headers import TOP_ROWS, column_names, find_header
from weighup.data.formats.sheets import Sheet, Workbook
from weighup.data.names import find_name
from weighup.data.numbers import EXACT, is_blank
from weighup.data.objects import column_of
from weighup.data.table import Table
from weighup.errors import InputError, listing

#: What programs write in the cell of a missing number or date.
_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "None", ""}


def read_workbook(content: bytes, name: str, sheet: str | None, needs: Sequence[str]) -> Table:
    """The named sheet, else the only one that has a table with the columns in `needs`."""
    try:
        book = Workbook(content)
        sheets, tops, places, headers = {}, {}, {}, {}
        for title in _candidates(book, name, sheet):
            sheets[title] = book.sheet(title)
            if top := _top(sheets[title]):
                tops[title] = top
                places[title] = find_header(top, name)
                headers[title] = top[places[title]]
        title = _choose(headers, name, needs)
        rows = sheets[title].below(places[title])
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{name} is damaged, locked or no workbook ({reason}). Save it again."
        ) from error
    header = column_names(tops[title], places[title], name)
    return _table(header, rows, places[title] + 2, name)


def _candidates(book: Workbook, name: str, sheet: str | None) -> list[str]:
    if sheet is None:
        return book.titles
    if (title := find_name(sheet, book.titles)) is None:
        raise InputError(f"{name} has no sheet {sheet!r}. It has {listing(book.titles)}.")
    return [title]


def _top(sheet: Sheet) -> list[list[str]]:
    rows = [[_title(cell) for cell in row] for row in sheet.top(TOP_ROWS)]
    return rows if any(any(row) for row in rows) else []


def _title(cell: Any) -> str:
    cell = _tidy(cell)
    return "" if cell is None else str(cell).lower() if type(cell) is bool else str(cell)


def _table(header: list[str], rows: list[list[Any]], first_line: int, name: str) -> Table:
    values = [[row[place] for row in rows] for place in range(len(header))]
    columns = [_column(str(place), cells) for place, cells in enumerate(values)]
    cases = case_rows(header, pl.DataFrame([each[0] for each in columns]), first_line, name)
    if len(cases) < len(rows):
        # A total or a row of units has made some columns text, so they are made again without it.
        kept = cases.tolist()
        columns = [
            _column(str(place), [cells[row] for row in kept]) for place, cells in enumerate(values)
        ]
    return Table(named(header, columns), name, first_line + cases, header_line=first_line - 1)


def _column(name: str, cells: Sequence[Any]) -> Columns:
    """A workbook has one kind of number and one of date, whichever way a cell shows them."""
    kinds = set(map(type, cells)) - {type(None)}
    is_mixed = len(kinds) > 1
    if is_mixed and str in kinds:
        words = {cell for cell in cells if type(cell) is str}
        are_times = kinds == {time, str} and is_blank(pl.Series(list(words))).all()
        if are_times or words <= _MISSING:
            return _column(name, [None if type(cell) is str else cell for cell in cells])
    column, *companion = column_of(name, map(_tidy, cells) if is_mixed else cells)
    if column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < EXACT)).all():
        return [column.cast(pl.Int64)]
    if column.dtype in (pl.Date, pl.Datetime):
        return [column.cast(pl.Datetime("ms")), *companion]
    return [column, *companion]


def _tidy(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer() and abs(cell) < EXACT:
        return int(cell)
    return datetime.combine(cell, time()) if type(cell) is date else cell


def _choose(headers: dict[str, list[str]], name: str, needs: Sequence[str]) -> str:
    if not headers:
        raise InputError(f"{name} is empty. Give a table with a header and one row for each case.")
    fit = {
        title: (
            sum(find_name(need, header) is not None for need in needs),
            sum(map(bool, header)) > 1,
        )
        for title, header in headers.items()
    }
    best = [title for title in fit if fit[title] == max(fit.values())]
    if len(best) > 1:
        raise InputError(
            f"{name} has tables on the sheets {listing(best)}. Choose one with --sheet."
        )
    return best[0]
