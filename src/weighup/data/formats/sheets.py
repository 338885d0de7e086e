"""The cells of a workbook's sheets, as Python values."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

#: A merged cell's column, and its first and last rows, all counted from 0.
Merge = tuple[int, int, int]

_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class Workbook:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        self._is_open_document = (
            content.startswith(b"PK") and "content.xml" in self._archive().namelist()
        )
        self.titles = [
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]

    def sheet(self, title: str) -> "Sheet":
        cells = self._book.get_sheet_by_name(title, load_merged_cells=self._may_have_merges)
        return Sheet(self, cells)

    @cached_property
    def _may_have_merges(self) -> bool:
        """Whether to ask Calamine, which reads a whole sheet again to find them."""
        if self._is_open_document or not self._content.startswith(b"PK"):
            return not self._is_open_document
        archive = self._archive()
        parts = [name for name in archive.namelist() if re.search(r"worksheets/[^/]+$", name)]
        if not parts or not all(name.endswith(".xml") for name in parts):
            return True
        for name in parts:
            with archive.open(name) as part:
                # The word comes three times or more, so the cuts cannot hide it.
                while chunk := part.read(2**20):
                    if b"mergeCell" in chunk:
                        return True
        return False

    def merges(self, cells: calamine.CalamineSheet) -> list[Merge]:
        if self._may_have_merges:
            return [(left, top, bottom) for (top, left), (bottom, _) in cells.merged_cell_ranges]
        if not self._is_open_document:
            return []
        document = self._archive().read("content.xml")  # Calamine does not give these
        return list(_spans(document, cells.name)) if b"number-rows-spanned" in document else []

    def _archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self._content))


@dataclass(frozen=True)
class Sheet:
    """Its rows start at the sheet's first, and its columns at the first that is used.

    An empty cell is None, and so is an error such as #NAME?.
    """

    book: Workbook
    cells: calamine.CalamineSheet

    def top(self, count: int) -> list[list[Any]]:
        """The rows down to the first that is used, and so many from there."""
        if self.cells.start is None:
            return []
        rows = self.cells.to_python(nrows=count, empty_as_none=True)
        return [[None] * self.cells.width] * self.cells.start[0] + rows

    def below(self, header: int) -> list[list[Any]]:
        """The rows below the header, with a merged cell's value in each of its rows."""
        first_row, first_column = self.cells.start or (0, 0)
        rows: list[list[Any]] = self.cells.to_python(empty_as_none=True)
        fills = []
        for column, top, bottom in self.book.merges(self.cells):
            column -= first_column
            spanned = rows[top - first_row : bottom - first_row + 1]
            if top > header and spanned and 0 <= column < self.cells.width:
                # A row with nothing of its own only makes the one above taller.
                used = [row for row in spanned[1:] if row.count(None) < len(row)]
                fills.append((used, column, spanned[0][column]))
        for used, column, value in fills:
            for row in used:
                row[column] = value
        return rows[header + 1 - first_row :]


def _spans(document: bytes, title: str) -> Iterator[Merge]:
    """The merged cells of an OpenDocument sheet."""
    for table in ElementTree.fromstring(document).iter(f"{_ODF_TABLE}table"):
        if table.get(f"{_ODF_TABLE}name") != title:
            continue
        line = 0
        for row in table.iter(f"{_ODF_TABLE}table-row"):
            column = 0
            for cell in row:
                if (height := int(cell.get(f"{_ODF_TABLE}number-rows-spanned", 1))) > 1:
                    yield column, line, line + height - 1
                column += int(cell.get(f"{_ODF_TABLE}number-columns-repeated", 1))
            line += int(row.get(f"{_ODF_TABLE}number-rows-repeated", 1))
