"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence

import fastexcel
import polars as pl

from weighup.data.grid import TOP_ROWS, find_header, table_from
from weighup.data.names import find_name
from weighup.data.table import Table
from weighup.errors import InputError, listing


def read_workbook(content: bytes, name: str, sheet: str | None, needs: Sequence[str]) -> Table:
    """The named sheet, else the only one that has a table with the columns in `needs`."""
    try:
        book = fastexcel.read_excel(content)
        tops = {title: _top(book, title) for title in _candidates(book, name, sheet)}
        places = {title: find_header(rows, name) for title, rows in tops.items() if rows}
        title = _choose(
            {t: [cell or "" for cell in tops[t][p]] for t, p in places.items()}, name, needs
        )
        place = places[title]
        body = book.load_sheet(
            title, header_row=None, skip_rows=place + 1, schema_sample_rows=None
        ).to_polars()
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{name} is damaged, locked or no workbook ({reason}). Save it again."
        ) from error
    if not body.width:
        body = pl.DataFrame(
            schema={str(column): pl.String for column in range(len(tops[title][place]))}
        )
    return table_from(tops[title][place], body, place + 2, name)


def _candidates(book: fastexcel.ExcelReader, name: str, sheet: str | None) -> list[str]:
    if sheet is None:
        return book.sheet_names
    if (title := find_name(sheet, book.sheet_names)) is None:
        raise InputError(f"{name} has no sheet {sheet!r}. It has {listing(book.sheet_names)}.")
    return [title]


def _top(book: fastexcel.ExcelReader, title: str) -> list[tuple[str | None, ...]]:
    sheet = book.load_sheet(title, header_row=None, skip_rows=0, n_rows=TOP_ROWS, dtypes="string")
    rows = sheet.to_polars().rows() if sheet.width else []
    return rows if any(any(row) for row in rows) else []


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
            f"{name} has tables on the sheets {listing(best)}. Choose one with --sheet (sheet= in "
            "Python)."
        )
    return best[0]
