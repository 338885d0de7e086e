"""Double quotes in delimited text: which of them enclose a cell, and so where each row ends.

Polars reads standard CSV (RFC 4180), but takes any quote for the start or end of a cell, and does
not say at which byte a row ends. So text is first checked here, and mended if it is not standard.
All text is bytes in an encoding that extends ASCII, and ends with a line feed.
"""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'

_DOUBLED = rb'(?:[^"]++|"")*+'  # a quoted cell's content, where a quote is written twice
_ESCAPED = rb'(?:[^"\\]++|\\.)*+'  # or follows a backslash


@dataclass(frozen=True, eq=False)
class Rows:
    """The whole rows at the start of some text.

    `standard` is that text in standard form, with the same line ends. `line_ends` has the position
    after each line of the original, and `last_lines` the line on which each row ends. `cells` has
    each row's number of cells. `unclosed` has the lines where a quote opens and never closes.
    """

    standard: bytes
    line_ends: np.ndarray
    last_lines: np.ndarray
    cells: np.ndarray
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
    codes = np.frombuffer(text, np.uint8)
    line_ends = np.flatnonzero(codes == _LINE_FEED) + 1
    standard, standard_ends, unclosed = text, line_ends, list[int]()
    outside = None
    last_quote = text.rfind(b'"')
    # After a backslash, the last quote may be part of a cell that goes on past this text.
    may_go_on = not is_all and text[last_quote - 1 : last_quote] == b"\\"
    if last_quote >= 0 and not may_go_on:
        outside = _outside_quotes(codes, separator, is_all)
    if last_quote >= 0 and outside is None:
        standard, places = _mended(text, separator, is_all)
        unclosed = line_ends.searchsorted(places, side="right").tolist()
        codes = np.frombuffer(standard, np.uint8)
        standard_ends = np.flatnonzero(codes == _LINE_FEED) + 1
        outside = _outside_quotes(codes, separator, is_all)
    separators = codes == ord(separator)
    last_lines = np.arange(len(standard_ends))
    if outside is not None:
        separators &= outside
        last_lines = np.flatnonzero(outside[standard_ends - 1])
    cells = sums_between(separators, standard_ends[last_lines]) + 1
    return Rows(standard, line_ends, last_lines, cells, unclosed)


def sums_between(marks: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """How many marks lie before the first end, and between each end and the next."""
    if not len(ends):
        return np.zeros(0, np.int32)
    starts = np.append(0, ends[:-1])
    return np.add.reduceat(marks[: ends[-1]].view(np.uint8), starts, dtype=np.int32)


def _outside_quotes(codes: np.ndarray, separator: str, is_all: bool) -> np.ndarray | None:
    """Whether each byte lies outside any quoted cell, or None if the quoting is not standard.

    A byte is inside if the quotes up to it are odd in number. Each byte is one bit here, so that
    NumPy treats 64 of them at a time.
    """
    quotes = _bits(codes == _QUOTE)
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    ends_inside = np.bitwise_xor.accumulate(inside >> 63)
    inside[1:] ^= ends_inside[:-1] * ~np.uint64(0)

    # A quote opens only after an edge, and closes only before one. A doubled quote does both.
    edges = quotes.copy()
    for code in (ord(separator), _LINE_FEED, _RETURN):
        edges |= _bits(codes == code)
    after_edge = edges << 1 | np.append(np.uint64(1), edges[:-1] >> 63)
    before_edge = edges >> 1 | np.append(edges[1:] << 63, np.uint64(0))
    misplaced = quotes & (inside & ~after_edge | ~inside & ~before_edge)
    if misplaced.any() or (is_all and ends_inside[-1]):
        return None
    return np.unpackbits((~inside).view(np.uint8), count=len(codes), bitorder="little").view(bool)


def _bits(marks: np.ndarray) -> np.ndarray:
    packed = np.packbits(marks, bitorder="little")
    return np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view("<u8")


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
    regular = rb'[^"%b]*+[%b]|"%b(?<!\\)"[%b]' % (edges, edges, _DOUBLED, edges)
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
