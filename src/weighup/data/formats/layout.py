"""What the top of a delimited file shows: its separator, its header, and how its rows look."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from weighup.data.formats import headers
from weighup.data.formats.quotes import find_rows, split
from weighup.data.formats.text import Text

_SEPARATORS = ["\t", ";", "|", ","]  # a comma comes last, as it may be a decimal mark
_HEAD, _LONGEST_HEAD = 2**16, 2**23  # bytes that hold the header and the first rows
_RUN = 5  # rows of one length that show the separator
_FEWEST_ROWS = 12  # under the header, to see what its columns hold


@dataclass(frozen=True)
class Layout:
    """The `header` ends with the file's row `line`. `numeric` has the columns of numbers or dates.

    `is_padded` if a space follows each separator. `allows_spare` if empty cells past the last
    column cannot be a sign that a row's cells have moved to the right. `seldom_filled` has the
    columns that are empty in most of the first rows.
    """

    separator: str
    header: list[str]
    line: int
    numeric: list[int]
    is_padded: bool
    allows_spare: bool
    seldom_filled: set[int]

    @classmethod
    def of(cls, text: Text, head: bytes, is_all: bool) -> "Layout":
        """From the first lines of a text, which `is_all` of it or not."""
        separator = _separator(head)
        found = find_rows(head, separator, is_all)
        headers.refuse_too_wide(int(found.cells[: headers.TOP_ROWS].max(initial=0)), text.name)
        count = min(len(found), headers.TOP_ROWS + _FEWEST_ROWS)
        lines = text.utf8(found.standard).decode().split("\n")
        bounds = [0, *(found.last_lines[:count] + 1)]
        written = ["\n".join(lines[first:end]).replace("\r", "") for first, end in pairwise(bounds)]
        rows = [split(row, separator) for row in written]
        place = headers.find_header(rows, text.name)
        header = headers.column_names(rows, place, text.name)
        below = [row for row in rows[place + 1 :] if any(row)]
        width = len(header)
        longer = sum(len(row) > width for row in below)
        last_is_filled = all(row[width - 1] for row in below if len(row) >= width)
        filled = Counter(
            place for row in below[:_FEWEST_ROWS] for place, cell in enumerate(row) if cell
        )
        names = written[place].rstrip(separator + " ")
        return cls(
            separator,
            header,
            place + 1,
            headers.number_columns(below),
            is_padded=0 < names.count(separator) == names.count(f"{separator} "),
            allows_spare=2 * longer > len(below) or last_is_filled,
            seldom_filled={
                place for place in range(width) if 2 * filled[place] < min(len(below), _FEWEST_ROWS)
            },
        )

    @property
    def width(self) -> int:
        return len(self.header)

    @cached_property
    def named_width(self) -> int:
        """The columns up to the last that has a name."""
        return max(place for place, name in enumerate(self.header, 1) if name)


def head_of(text: Text) -> tuple[bytes, bool]:
    """Enough lines to find the header in, and whether they are all there are."""
    start, length = text.start, _HEAD
    head = text.lines(start, length)
    while start + length < text.size and length < _LONGEST_HEAD and not _is_enough(head, length):
        length *= 2
        head = text.lines(start, length)
    return head, start + length >= text.size


def _is_enough(head: bytes, length: int) -> bool:
    wanted = headers.TOP_ROWS + _FEWEST_ROWS if length < 4 * _HEAD else _FEWEST_ROWS
    return head.count(b"\n") >= wanted


def _separator(head: bytes) -> str:
    """The one that first gives a few rows of equal length, which leaves any title behind."""
    if stated := re.match(rb"sep=([\t;|,])\r?\n", head):
        return stated[1].decode()
    lines = head.split(b"\n", headers.TOP_ROWS)[: headers.TOP_ROWS]
    top = b"".join(line + b"\n" for line in lines if line.strip())
    readings = {mark: find_rows(top, mark, True) for mark in _SEPARATORS if mark.encode() in top}
    # A separator under which the quotes make sense comes before the others.
    marks = sorted(readings, key=lambda mark: readings[mark].standard is not top)
    lengths = {mark: readings[mark].cells.tolist() for mark in marks}
    for start in range(len(lines)):
        for mark, cells in lengths.items():
            run = cells[start : start + _RUN]
            if len(run) >= min(3, len(cells)) and len(set(run)) == 1 and run[0] > 1:
                return mark
    shares = {mark: sum(n > 1 for n in cells) / len(cells) for mark, cells in lengths.items()}
    commonest = max(shares, key=shares.__getitem__, default=",")
    return commonest if shares.get(commonest, 0) > 1 / 3 else ","
