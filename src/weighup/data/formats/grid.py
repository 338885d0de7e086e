"""The cases among the rows under a header: no empty rows, no units, no total, no footnotes."""

import re
from functools import partial

import numpy as np
import polars as pl

from weighup.data import companions
from weighup.data.companions import Columns
from weighup.data.formats.headers import is_number, words_among
from weighup.data.formats.subtotals import subtotal_rows
from weighup.data.left_out import tell
from weighup.errors import InputError

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
_NOTE = re.compile(
    r"(?i)(?:sources?|(?:foot)?notes?|key|legend|quelle)\s*:|[*†‡©]+\s*\w+\s|# |\(\d+ rows?\b"
)
_MOST_NOTES = 100  # rows at the foot


def case_rows(
    header: list[str],
    body: pl.DataFrame,
    first_line: int,
    name: str,
    top: bool = True,
    bottom: bool = True,
) -> np.ndarray:
    """The rows of a body that are cases. Any other row that says something gets a warning.

    The body starts at the file's row `first_line`. A piece of a file may lack its `top` or its
    `bottom`.
    """
    kept = np.delete(np.arange(body.height), _fillers(body, header, first_line, name))
    if bottom and body.width > 1 and (count := _rows_of_footer(body, kept)):
        for row in kept[-count:]:
            _leave_out(name, first_line + row, _filled(body, row)[0])
        kept = kept[:-count]
    if top and body.width > 1 and len(kept) > 2 and _holds_units(body, kept):
        _leave_out(name, first_line + kept[0], " ".join(_filled(body, kept[0])))
        kept = kept[1:]
    if len(subtotals := subtotal_rows(body, kept)):
        first = kept[subtotals[0]]
        more = f" So are {len(subtotals) - 1:,} more below it." if len(subtotals) > 1 else ""
        tell(
            f"{name}, row {first_line + first} ({' '.join(_filled(body, first))[:80]!r}) adds up "
            f"the rows above it, and is left out.{more}"
        )
        kept = np.delete(kept, subtotals)
    return kept


def named(header: list[str], columns: list[Columns]) -> pl.DataFrame:
    """A frame of the columns and their companions, without the empty ones that have no name."""
    titled = []
    for place, (title, series) in enumerate(zip(header, columns, strict=True), 1):
        if title or series[0].count():
            title = title or f"column_{place}"
            titled.append((title, partial(companions.called, title, series)))
    return companions.frame_of(titled, len(columns[0][0]))


def _fillers(body: pl.DataFrame, titles: list[str], first_line: int, name: str) -> np.ndarray:
    """The rows that are empty, or repeat the header. Another header than this one is an error."""
    # Few rows start with a blank or with a word of the header, and only those need a full look.
    quoted = f'"{titles[0]}"'  # where two files were joined, a byte-order mark hides these quotes
    suspects = _bare(body.to_series()).is_in(["", quoted, *titles]).arg_true().to_numpy()
    if not len(suspects):
        return suspects
    cells = _bare(pl.concat([column.cast(pl.String) for column in body[suspects]], rechunk=True))
    cells = cells.replace(quoted, titles[0])

    def count(marks: pl.Series) -> np.ndarray:
        return marks.to_numpy().reshape(len(titles), len(suspects)).sum(axis=0)

    empty = count(cells == "") == len(titles)
    own_titles = pl.Series(titles).gather(np.arange(len(titles)).repeat(len(suspects)))
    repeated = count(cells == own_titles) == len(titles)
    if body.width == 1 and not any(is_number(cell) for cell in _bare(body.to_series().head(5))):
        repeated[:] = False  # a list of words may well have the word that heads it
    words = [title for title in titles if re.search(r"[^\W\d]{2}", title)]
    titled = count(cells.is_in(words)) >= max(3, 0.6 * len(titles))
    if len(others := suspects[titled & ~repeated]):
        raise InputError(
            f"{name}, row {first_line + others[0]} is another header, so the columns change "
            "midway. Give every part the same columns."
        )
    return suspects[empty | repeated]


def _bare(cells: pl.Series) -> pl.Series:
    """Text without padding, or the byte-order mark that joining two files leaves."""
    return cells.cast(pl.String).str.strip_chars(" \t\r\n\u00a0\u3000\ufeff\x1a").fill_null("")


def _cells(body: pl.DataFrame, row: int) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in body.row(int(row))]


def _filled(body: pl.DataFrame, row: int) -> list[str]:
    return [cell for cell in _cells(body, row) if cell] or [""]


def _holds_units(body: pl.DataFrame, kept: np.ndarray) -> bool:
    """Whether the first row has words where the next have numbers: units, or descriptions.

    The dashes with which database tools underline a header count too.
    """
    first = _cells(body, kept[0])
    if all(re.fullmatch(":?-+:?", cell) for cell in first) and max(map(len, first)) > 1:
        return True
    if any(re.match(r"\W*\d", cell) for cell in first):
        return False
    below = [_cells(body, row) for row in kept[1:4]]
    numeric = [
        place for place in range(body.width) if any(re.match(r"\W*\d", row[place]) for row in below)
    ]
    words = words_among(first, numeric)
    only_above_numbers = sum(map(bool, first)) == sum(bool(first[place]) for place in numeric)
    return bool(words) and (only_above_numbers or len(words) == len(numeric) > 1)


def _rows_of_footer(body: pl.DataFrame, kept: np.ndarray) -> int:
    """How many of the last rows are totals and notes.

    A footer starts with a total, a marked note, a remark after an empty row, or a lone sentence
    under a column of single words. Below that may stand further rows of a few words.
    """
    found = 0
    for count in range(1, min(len(kept), _MOST_NOTES)):
        cells = _filled(body, kept[-count])
        is_set_off = kept[-count] - kept[-count - 1] > 1
        is_short = len(cells) < body.width
        is_total = _TOTAL.fullmatch(cells[0]) and not any(
            re.search(r"[^\W\d]{4}", cell) for cell in cells[1:]
        )
        is_note = _NOTE.match(cells[0]) and (is_set_off or len(cells) == 1)
        has_words_alone = not any(map(is_number, cells))
        is_heading = cells[0].endswith(":") or (len(cells) == 1 and " " in cells[0])
        starts_row = body.item(int(kept[-count]), 0) is not None
        is_remark = is_set_off and is_heading and has_words_alone and starts_row
        if (
            is_total
            or is_note
            or is_remark
            or _is_lone_sentence(body, kept[: len(kept) + 1 - count])
        ):
            found = count
        elif not (has_words_alone and (is_short or cells[0].endswith(":"))):
            break
    return found


def _is_lone_sentence(body: pl.DataFrame, rows: np.ndarray) -> bool:
    """Whether the last of these rows is like "500 rows selected.", and unlike those above it."""
    first, *others = _cells(body, rows[-1])
    if any(others) or len(first.split()) < 3:
        return False
    return all(len(_cells(body, row)[0].split()) == 1 for row in rows[-6:-1])


def _leave_out(name: str, line: int, words: str) -> None:
    tell(f"{name}, row {line} ({words[:80]!r}) is not a case, and is left out.")
