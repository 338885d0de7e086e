"""CSV and its relatives, with any usual separator, encoding and line ending.

A file of any size is first walked through, to cut it between rows and to stop at a quote that
could mean two things. Polars then reads each piece. Every cell stays text.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from weighup.data.formats.grid import case_rows, named
from weighup.data.formats.headers import TOP_ROWS, is_number, refuse_too_wide, words_among
from weighup.data.formats.layout import Layout, head_of
from weighup.data.formats.quotes import Rows, find_rows, split
from weighup.data.formats.stray_quotes import StrayQuotes
from weighup.data.formats.text import Text
from weighup.data.numbers import is_blank
from weighup.data.table import Table
from weighup.errors import InputError

LONGEST_ROW = 32 * 2**20  # bytes
_USUAL_WIDTH, _MOST_WIDENED = 50, 6


@dataclass(frozen=True)
class Cut:
    """So many bytes from `start`, which hold so many `rows`, the first being the file's `row`.

    It `is_regular` if it is standard CSV in which every row has all its cells.
    """

    start: int
    length: int
    row: int
    rows: int
    is_regular: bool


@dataclass(frozen=True)
class DelimitedFile:
    """`is_ragged` if several rows are short, as when the empty cells at a row's end are left off.

    `bottom` is the start of the last piece with anything in it, where a footer would be.
    """

    text: Text
    layout: Layout
    is_ragged: bool
    bottom: int


def delimited_parts(text: Text, usual: int, most_columns: int | None) -> list[partial[Table]]:
    """For each piece of about `usual` bytes, a function that reads it."""
    head, is_all = head_of(text)
    if not head and not is_all:  # a very long first line, which the walk refuses or gets past
        head = next(_stretches(text, ",", usual))[1]
    layout = Layout.of(text, head, is_all)
    refuse_too_wide(len(set(layout.header) - {""}), text.name, most_columns)
    # Each column of each piece has a fixed cost, so a wide table's pieces are larger.
    usual *= min(max(layout.width // _USUAL_WIDTH, 1), _MOST_WIDENED)
    quotes = StrayQuotes(layout, text)
    cuts, short_rows, bottom = [], 0, 0
    row = 1
    for start, lines, rows in _stretches(text, layout.separator, usual):
        above = min(max(layout.line + 1 - row, 0), len(rows))  # the header, and any title
        quotes.look(start, lines, rows, above)
        if row + len(rows) > layout.line:
            begin, end = rows.start(above), rows.start(len(rows))
            cells = rows.cells[above:]
            is_regular = rows.standard is lines and bool((cells == layout.width).all())
            cuts.append(Cut(start + begin, end - begin, row + above, len(cells), is_regular))
            if short_rows < 2:
                short_rows += _count_short(lines, rows, above, layout)
            if len(cuts) == 1 or lines.lstrip(b'\t;|," \r\n')[:1]:
                bottom = start + begin
        row += len(rows)
    quotes.conclude()
    file = DelimitedFile(text, layout, short_rows > 1, bottom)
    return [partial(_read, file, cut) for cut in cuts]


def _stretches(text: Text, separator: str, usual: int) -> Iterator[tuple[int, bytes, Rows]]:
    """The text in stretches that each start with a row: the position, the lines, and their rows."""
    start, line = text.start, 1
    while start < text.size:
        lines, rows = _stretch(text, separator, start, text.stride(start, usual))
        if rows is None:
            raise too_long(text.name, line)
        yield start, lines, rows
        start += rows.start(len(rows))
        line += int(rows.last_lines[-1]) + 1


def _stretch(text: Text, separator: str, start: int, length: int) -> tuple[bytes, Rows | None]:
    """The lines within so many bytes, or within more if the first row is not whole by then."""
    seen = 0
    while True:
        lines = text.lines(start, length)
        is_all = start + length >= text.size
        # A cell that was open in what has been seen can be closed only by a further quote.
        may_be_whole = is_all or not seen or lines.find(b'"', seen) >= 0
        if lines and may_be_whole and len(rows := find_rows(lines, separator, is_all)):
            return lines, rows
        if length >= LONGEST_ROW:  # so the quote in its first line is never closed
            first = lines[: lines.find(b"\n") + 1]
            return first, find_rows(first, separator, is_all=True) if first else None
        seen, length = len(lines), min(2 * length, LONGEST_ROW)


def too_long(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, line {line} is longer than {LONGEST_ROW >> 20} MiB, the limit for a row. Give a "
        "table with one line for each case."
    )


def _count_short(lines: bytes, rows: Rows, above: int, layout: Layout) -> int:
    """Rows with too few cells, up to two. Empty rows do not count, nor notes without a number."""
    count = 0
    sizes = np.diff(rows.line_ends[rows.last_lines], prepend=0)
    is_short = (rows.cells < layout.named_width) & (sizes > 1 + (b"\r" in lines))  # not empty
    for row in (above + np.flatnonzero(is_short[above:])).tolist():
        written = lines[rows.start(row) : rows.start(row + 1)].decode("latin-1")
        cells = [cell for cell in split(written, layout.separator) if cell]
        is_note = len(cells) == 1 and 0 in layout.numeric and not is_number(cells[0])
        count += bool(cells) and not is_note
        if count == 2:
            break
    return count


def _read(file: DelimitedFile, cut: Cut) -> Table:
    text, layout = file.text, file.layout
    lines = text.lines(cut.start, cut.length) if cut.rows else b""
    rows = None if cut.is_regular else find_rows(lines, layout.separator, is_all=True)
    body = _parsed(text.utf8(lines if rows is None else rows.standard), layout, text.name)
    if body.height != cut.rows:
        raise _changed(text.name)
    is_top, is_bottom = cut.row == layout.line + 1, cut.start == file.bottom
    cases = case_rows(layout.header, body, cut.row, text.name, is_top, is_bottom)
    if rows is not None:
        _refuse_long_rows(file, cut, lines, rows, cases)
        _refuse_short_rows(file, cut, body, rows, cases)
    columns = body if len(cases) == body.height else body[cases]
    cells = named(layout.header, [[column] for column in columns.get_columns()])
    return Table(
        cells, text.name, cut.row + cases, separator=layout.separator, header_line=layout.line
    )


def _parsed(standard: bytes, layout: Layout, name: str) -> pl.DataFrame:
    # Polars leaves a return in a quoted cell, and the first of two at a row's end.
    if b"\r" in standard and (b'"' in standard or b"\r\r" in standard):
        standard = standard.replace(b"\r", b"")
    if standard[:1] in (b"x", b"(", b"\x1f"):  # Polars might take it for compressed
        standard, skipped = b"\n" + standard, 1
    else:
        skipped = 0
    try:
        body = pl.read_csv(
            standard,
            has_header=False,
            skip_lines=skipped,
            separator=layout.separator,
            schema={str(place): pl.String for place in range(layout.width)},
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )
    except pl.exceptions.PolarsError as error:
        raise _changed(name) from error
    return body.with_columns(pl.all().str.strip_chars_start(" ")) if layout.is_padded else body


def _changed(name: str) -> InputError:
    return InputError(f"{name} changed while it was being read. Run this again.")


def _refuse_long_rows(
    file: DelimitedFile, cut: Cut, lines: bytes, rows: Rows, cases: np.ndarray
) -> None:
    """Stop at a case with too many cells, unless the spare ones are plainly just empty."""
    layout = file.layout
    padding = layout.separator.encode() + b' "\r\n'
    for row in cases[rows.cells[cases] > layout.width].tolist():
        written = lines[rows.start(row) : rows.start(row + 1)]
        empty_at_end = written[len(written.rstrip(padding)) :].count(ord(layout.separator))
        if layout.allows_spare and empty_at_end >= rows.cells[row] - layout.width:
            continue
        advice = f"Put a cell that holds {layout.separator!r} in double quotes."
        if (rows.cells[cases] == layout.width + 1).all():
            advice += " If each row starts with its name, as R writes it, name that column too."
        if layout.width == 1:
            advice += f" If this is the header, it must lie in the first {TOP_ROWS} rows."
        raise InputError(
            f"{file.text.name}, row {cut.row + row} has {rows.cells[row]} cells, but the header "
            f"has {layout.width}. {advice}"
        )


def _refuse_short_rows(
    file: DelimitedFile, cut: Cut, body: pl.DataFrame, rows: Rows, cases: np.ndarray
) -> None:
    """Stop at a case with too few cells, unless it seems to lack only empty ones at its end."""
    layout, width = file.layout, file.layout.named_width
    short = cases[rows.cells[cases] < width]
    if file.is_ragged and len(short):
        # Two ditto marks side by side hide a separator, and a broken line misplaces its cells.
        is_misfit = rows.line_cells[rows.last_lines[short]] == width
        for place in layout.numeric:
            if place < layout.width:
                is_misfit[_words(body.to_series(place).gather(short))] = True
        short = short[is_misfit]
    elif len(short) == 1:
        row = int(short[0])
        may_be_cut_off = cut.start + rows.start(row + 1) > file.text.size  # its line end is ours
        cells = [cell or "" for cell in body.row(row)[: rows.cells[row]]]
        if not may_be_cut_off and _lacks_only_its_end(cells, layout):
            return
    if len(short):
        count = rows.cells[short[0]]
        raise InputError(
            f"{file.text.name}, row {cut.row + short[0]} has {count} "
            f"{'cell' if count == 1 else 'cells'}, but the header has {width}. Look there for a "
            "cut-off row, a line break in a cell without quotes, or a lost "
            f"{layout.separator!r}. An empty cell needs one too."
        )


def _lacks_only_its_end(cells: list[str], layout: Layout) -> bool:
    """Whether a lone short row's last cell shows that none before it has moved to the left."""
    last, place = cells[-1].strip(), len(cells) - 1
    if not last or words_among([cell.strip() for cell in cells], layout.numeric):
        return False
    if layout.seldom_filled.issuperset(range(place + 1, layout.named_width)):
        return True
    if place + 2 < layout.named_width:
        return False
    if place in layout.numeric:
        return place + 1 not in layout.numeric
    return place + 1 in layout.numeric and not any(map(str.isdigit, last))


def _words(cells: pl.Series) -> np.ndarray:
    """The places of the cells that have no digit, and are no mark for a missing number either."""
    places = (~cells.str.contains("[0-9]")).arg_true()
    if len(places):
        places = places.filter(~is_blank(cells.gather(places)))
    return places.to_numpy()
