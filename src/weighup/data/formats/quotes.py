"""Double quotes in delimited text: which of them enclose a cell, and so where each row ends.

Polars reads standard CSV (RFC 4180), but takes any quote for the start or end of a cell, and does
not say at which byte a row ends. So text is first checked here, and mended if it is not standard.
All text is bytes in an encoding that extends ASCII, and ends with a line feed.
"""

import re
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from weighup.data.formats import bits

_DOUBLED = rb'(?:[^"]++|"")*+'  # a quoted cell's content, where a quote is written twice
_ESCAPED = rb'(?:[^"\\]++|\\.)*+'  # or follows a backslash


@dataclass(frozen=True, eq=False)
class Rows:
    """The whole rows at the start of some text.

    `standard` is that text in standard form, with the same line ends. `line_ends` has the position
    after each line of the original, and `last_lines` the line on which each row ends. `cells` has
    each row's number of cells, and `line_cells` each line's if quotes were only text.
    `unclosed` has the lines where a quote opens and never closes.
    """

    standard: bytes
    line_ends: np.ndarray
    last_lines: np.ndarray
    cells: np.ndarray
    line_cells: np.ndarray
    unclosed: list[int]

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def first_lines(self) -> np.ndarray:
        return np.append(0, self.last_lines + 1)[:-1]

    def start(self, row: int) -> int:
        """The position of a row in the original text. The row after the last marks their end."""
        return int(self.line_ends[self.last_lines[row - 1]]) if row else 0


def find_rows(text: bytes, separator: str, is_all: bool) -> Rows:
    r"""Unless the text `is_all` there is, a row whose quote is still open is left for later.

    >>> rows = find_rows(b'1,"two\nlines"\n2,5" nail,\n3,"open\n', ",", is_all=False)
    >>> rows.cells.tolist(), rows.last_lines.tolist()
    ([2, 3], [1, 2])
    """
    # After a backslash, the last quote may be part of a cell that goes on past this text.
    may_go_on = not is_all and b'"' in text and text.endswith(b"\\", 0, text.rfind(b'"'))
    if not may_go_on and (rows := _standard_rows(text, separator, is_all)) is not None:
        return rows
    standard, places = _mended(text, separator, is_all)
    rows = _standard_rows(standard, separator, is_all)
    assert rows is not None  # since it was mended
    line_ends = bits.places(bits.of(text, b"\n")[0]) + 1
    unclosed = line_ends.searchsorted(places, side="right").tolist()
    return replace(rows, line_ends=line_ends, unclosed=unclosed)


def _standard_rows(text: bytes, separator: str, is_all: bool) -> Rows | None:
    """None if the quoting is not standard."""
    quoting = b'"\r' if b'"' in text else b""
    line_feeds, separators, *others = bits.of(text, b"\n" + separator.encode() + quoting)
    line_ends = bits.places(line_feeds) + 1
    last_lines = np.arange(len(line_ends))
    between_cells = separators
    if quoting:
        quotes, returns = others
        inside = bits.odd_so_far(quotes)
        # A quote opens only after an edge, and closes only before one. A doubled quote does both.
        edges = quotes | separators | line_feeds | returns
        opens_astray = quotes & inside & ~bits.after(edges)
        closes_astray = quotes & ~inside & ~bits.before(edges)
        ends_inside = bits.at(inside, line_ends - 1)
        if opens_astray.any() or closes_astray.any() or (is_all and ends_inside[-1]):
            return None
        between_cells = separators & ~inside
        last_lines = np.flatnonzero(~ends_inside)
    cells = bits.counts_between(between_cells, line_ends[last_lines]) + 1
    line_cells = bits.counts_between(separators, line_ends) + 1 if quoting else cells
    return Rows(text, line_ends, last_lines, cells, line_cells, unclosed=[])


def _mended(text: bytes, separator: str, is_all: bool) -> tuple[bytes, list[int]]:
    """Standard text that means the same, and the position of each quote that is not closed."""
    unclosed = []

    def mend(match: re.Match[bytes]) -> bytes:
        if match.lastgroup == "regular":
            return match[0]
        if match.lastgroup == "open":
            return match["regular"] + b'"'  # which keeps its row from counting as whole
        content = match[str(match.lastgroup)]
        if match.lastgroup == "escaped":
            content = re.sub(rb'\\(["\\])', rb"\1", content).replace(b'"', b'""')
        elif match.lastgroup == "literal":
            if content.lstrip(b" ").startswith(b'"') and content.count(b'"') == 1:
                unclosed.append(match.start("literal"))
            content = content.replace(b'"', b'""')
        return match["regular"] + b'"' + content + b'"'

    return _irregular_cell(separator, is_all).sub(mend, text), unclosed


@cache
def _irregular_cell(separator: str, is_all: bool) -> re.Pattern[bytes]:
    """Any number of standard cells, and then one that is not. The first form that fits counts."""
    edges = re.escape(separator.encode()) + rb"\r\n"
    closed = rb" *(?=[%b])" % edges
    regular = rb'[^"]*[%b]|"%b(?<!\\)"[%b]' % (edges, _DOUBLED, edges)
    forms = [
        rb' *"(?P<padded>%b)(?<!\\)"%b' % (_DOUBLED, closed),  # 1, "a"
        rb' *"(?P<escaped>%b)"%b' % (_ESCAPED, closed),  # "3\" pipe"
        rb' *"(?P<path>%b)"%b' % (_DOUBLED, closed),  # "C:\data\"
        rb"(?P<literal>[^%b]++)" % edges,  # 5" nail, or "Mini" toaster
        rb"\Z",
    ]
    if not is_all:
        forms.insert(2, rb'(?P<open> *"(?:%b|%b)\Z)' % (_DOUBLED, _ESCAPED))
    return re.compile(rb"(?s)(?P<regular>(?:%b)*+)(?:%b)" % (regular, b"|".join(forms)))


def split(row: str, separator: str) -> list[str]:
    """The cells of one row, without their padding. A quote that does not enclose a cell is text.

    >>> split('1, "a,b",5" nail,"', ",")
    ['1', 'a,b', '5" nail', '"']
    """
    if '"' not in row:
        return [cell.strip() for cell in row.split(separator)]
    edge = re.escape(separator)
    cells = re.findall(rf'(?: *"((?:[^"]++|"")*+)"[ \r\n]*|([^{edge}]*)){edge}', row + separator)
    return [(quoted.replace('""', '"') or bare).strip() for quoted, bare in cells]
