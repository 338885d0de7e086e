"""Stopping at a double quote that may or may not open a cell, where the rows depend on which.

Two ditto marks some lines apart are, by the standard, one long cell. So a cell of several lines is
in doubt if those lines look like rows of the table.
"""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from weighup.data.formats import bits
from weighup.data.formats.headers import is_number, words_among
from weighup.data.formats.layout import Layout
from weighup.data.formats.quotes import Rows, split
from weighup.data.formats.text import Text
from weighup.errors import InputError

_RARELY_QUOTED = ("\t", "|")  # files with these separators often take a quote as any other letter
_TELLING = 4  # separators in the right places that are too many for chance, in one cell


@dataclass
class StrayQuotes:
    """Looks at a file's stretches in order. `line` is where the next one starts.

    A true cell of several lines can look like rows by chance, and the more such cells a file has,
    the likelier it is that one does. So `doubts` count if they are most of those cells, or if the
    `strongest` has too many separators in the right places for a file with so many.
    """

    layout: Layout
    text: Text
    line: int = 1
    long_rows: int = 0
    doubts: int = 0
    strongest: int = 0
    worst_doubt: InputError | None = None

    def look(self, start: int, lines: bytes, rows: Rows, above: int) -> None:
        """At the lines from byte `start`. The first `above` rows are the header and any title."""
        self._refuse_unclosed(start, rows, above)
        firsts = rows.first_lines
        is_long = rows.last_lines > firsts
        self.long_rows += int(is_long.sum())
        if is_long.any() and self.layout.width > 1:
            for row in self._suspects(lines, rows):
                written = lines[rows.start(row) : rows.start(row + 1)].decode("latin-1")
                self._weigh(written, self.line + firsts[row], self.line + rows.last_lines[row])
        self.line += int(rows.last_lines[-1]) + 1

    def conclude(self) -> None:
        if self.worst_doubt is None:
            return
        others = self.long_rows - self.doubts
        if self.doubts >= others or self.strongest >= _TELLING + math.log2(1 + others):
            raise self.worst_doubt

    def _refuse_unclosed(self, start: int, rows: Rows, above: int) -> None:
        first = rows.last_lines[above - 1] + 1 if above else 0
        for line in rows.unclosed:
            if not first <= line <= rows.last_lines[-1]:
                continue
            is_cut_off = start + rows.line_ends[line] > self.text.size  # its line end is ours
            if self.layout.separator not in _RARELY_QUOTED or is_cut_off:
                raise InputError(
                    f"{self.text.name}, line {self.line + line} has a double quote that opens a "
                    'cell and is not closed. Close it, or write a quote in a cell as in "5"" nail".'
                )

    def _suspects(self, lines: bytes, rows: Rows) -> list[int]:
        """The rows of which two or more lines have the separators of a row. This part is quick."""
        layout = self.layout
        could_be_row = rows.line_cells >= layout.named_width
        if not len(_with_two(could_be_row, rows)):
            return []
        separators, spaces = bits.of(lines, layout.separator.encode() + b" ")

        def count(words: np.ndarray) -> np.ndarray:
            return bits.counts_between(words, rows.line_ends)

        if not layout.is_padded:  # in prose a space follows a comma, and in the table none does
            could_be_row &= count(separators & ~bits.before(spaces)) >= layout.named_width - 1
            if not len(_with_two(could_be_row, rows)):
                return []
        quotes, returns, line_feeds = bits.of(lines, b'"\r\n')
        # More separators than a row's may be in a quoted cell, or spare ones at the line's end.
        ends_in_one = count(separators & bits.before(returns | line_feeds)) > 0
        could_be_row &= (rows.line_cells <= layout.width) | (count(quotes) > 1) | ends_in_one
        return _with_two(could_be_row, rows).tolist()

    def _weigh(self, written: str, first: int, last: int) -> None:
        lines = [line for line in written.split("\n") if line.strip()]
        # Rows have numbers in the same column, while the lines of one cell have them by turns.
        votes = Counter(column for line in lines for column in self._evidence(line))
        like_rows = max(votes.values(), default=0)
        if 2 * like_rows <= len(lines):
            return
        doubt = InputError(
            f"{self.text.name}, line {first} has a double quote that may open a cell which ends on "
            f"line {last}, but these lines also look like rows. If they are rows, write a quote "
            'in a cell as in "5"" nail". If they are one cell, save the table as Parquet or Excel.'
        )
        in_place = like_rows * (self.layout.width - 1) if self.layout.numeric else 0
        ends = (split(line, self.layout.separator) for line in (lines[0], lines[-1]))
        if in_place >= _TELLING and all('"' in cells for cells in ends):  # two ditto marks
            raise doubt
        self.doubts += 1
        if self.worst_doubt is None or in_place > self.strongest:
            self.strongest, self.worst_doubt = in_place, doubt

    def _evidence(self, line: str) -> list[int]:
        """The columns that speak for a line being a row. There are none if it could not be one."""
        layout = self.layout
        spaced = 0 if layout.is_padded else line.count(f"{layout.separator} ")
        if line.count(layout.separator) - spaced < layout.named_width - 1:
            return []
        cells = split(line, layout.separator)
        if len(cells) < layout.named_width or any(cells[layout.width :]):
            return []
        if not layout.numeric:  # a table that has only words
            return [0]
        has_ditto_mark = '"' in cells
        cells = [cell.strip('"') for cell in cells]
        if words_among(cells, layout.numeric):
            return []
        if has_ditto_mark:
            return layout.numeric
        return [place for place in layout.numeric if place < len(cells) and is_number(cells[place])]


def _with_two(marked_lines: np.ndarray, rows: Rows) -> np.ndarray:
    """The rows that have at least two of these lines."""
    so_far = np.cumsum(marked_lines)[rows.last_lines]
    return np.flatnonzero(np.diff(so_far, prepend=0) > 1)
