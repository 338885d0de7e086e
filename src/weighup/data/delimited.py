"""CSV and its relatives, with any usual separator, encoding and line ending."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import polars as pl

from weighup.data.grid import TOP_ROWS, find_header, table_from
from weighup.data.table import Table
from weighup.errors import InputError

_SEPARATORS = ["\t", ";", "|", ","]  # a comma comes last, as it may be a decimal mark
_HEAD = 2**18  # characters that hold the header and the first rows


@dataclass(frozen=True)
class Layout:
    """The `header` is the file's row `line`, and ends after so many characters."""

    separator: str
    header: list[str]
    line: int
    end: int

    @classmethod
    def of(cls, text: str, name: str) -> "Layout":
        separator = _separator(text[:_HEAD])
        records = csv.reader(
            lines := io.StringIO(text[:_HEAD]), delimiter=separator, skipinitialspace=True
        )
        try:
            top = [(row, lines.tell()) for row in islice(records, TOP_ROWS)]
        except csv.Error as error:
            raise _malformed(name, records.line_num, error) from error
        place = find_header([row for row, _ in top], name)
        return cls(separator, top[place][0], place + 1, top[place][1])

    def read(self, text: str, name: str, line: int | None = None, last: bool = True) -> Table:
        """The file's start, or a later part that begins with row `line`. Every cell stays text."""
        body, first = (text[self.end :], self.line + 1) if line is None else (text, line)
        schema, cells = {str(column): pl.String for column in range(len(self.header))}, None
        if f'{self.separator} "' not in body[:_HEAD]:
            with suppress(pl.exceptions.PolarsError):
                cells = pl.read_csv(
                    body.encode(), has_header=False, separator=self.separator, schema=schema
                )
        if cells is None:
            cells = pl.DataFrame(
                _typed_by_hand(body, self.separator, len(schema), name, first), schema, orient="row"
            )
        return replace(
            table_from(self.header, cells, first, name, line is None, last),
            separator=self.separator,
        )


def _separator(head: str) -> str:
    """Sniff a few lines at a time, moving down until the title is left behind."""
    if stated := re.match(r"sep=(.)\n", head):
        return stated[1] if stated[1] in _SEPARATORS else ","
    lines = [
        line
        for line in re.sub(r'"[^"]*"', "x", head).split("\n", TOP_ROWS)[:TOP_ROWS]
        if line.strip()
    ]
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    marks = [re.sub(r"[^\t;|,]+", "x", line) for line in lines]
    for start in range(len(marks)):
        with suppress(csv.Error):
            return sniffer.sniff(
                "\n".join(marks[start : start + 5]), "".join(_SEPARATORS)
            ).delimiter
    return ","


def _typed_by_hand(
    body: str, separator: str, width: int, name: str, first_line: int
) -> list[list[str | None]]:
    """Rows that Polars refuses: a stray inch mark, a space before a quote, a spare separator."""
    rows: list[list[str | None]] = []
    try:
        for row in csv.reader(
            io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True
        ):
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{name}, row {first_line + len(rows)} has {len(row)} cells, but the header "
                    f"has {width}. Put a cell that holds {separator!r} in double quotes."
                )
            rows.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
    except csv.Error as error:
        raise _malformed(name, first_line + len(rows), error) from error
    return rows


def _malformed(name: str, line: int, error: csv.Error) -> InputError:
    return InputError(
        f"{name}, row {line} cannot be read ({error}). Look there for a double quote that is not "
        "closed."
    )
