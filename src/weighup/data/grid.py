"""Finding the table in a sheet of cells: below any title, above any total, without empty rows."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from weighup.data.numbers import is_blank
from weighup.data.table import Table
from weighup.errors import InputError, WeighupWarning

#: How many rows from the top are searched for the header.
TOP_ROWS = 100

_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


def find_header(rows: Sequence[Sequence[str | None]], name: str) -> int:
    """The first row that is about as full as any, unless the next is fuller and all words.

    >>> find_header([["Loans", ""], [], ["amount", "risk"], ["5", "bad"]], "loans.csv")
    2
    """
    filled = [[cell.strip() for cell in row if cell and cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    if not widest:
        raise InputError(f"{name} is empty. Give a table with a header and one row for each case.")
    wide = [place for place, cells in enumerate(filled) if 2 * len(cells) > widest]
    for place, following in pairwise(wide):
        unnamed_index = not rows[place][0]
        fuller = len(filled[following]) > len(filled[place]) + unnamed_index
        if not fuller or any(re.fullmatch(r"[\d\W]+", cell) for cell in filled[following]):
            return place
    return wide[-1]


def table_from(
    header: Sequence[str | None],
    body: pl.DataFrame,
    first_line: int,
    name: str,
    top: bool = True,
    bottom: bool = True,
) -> Table:
    """Name a body's columns and drop the rows that are not cases.

    A part of a file may lack its `top` or its `bottom`.
    """
    titles = [(cell or "").strip() for cell in header] + [""] * (body.width - len(header))
    text = [column for column in body.columns if body[column].dtype == pl.String]
    empty = [
        pl.col(c).str.strip_chars().eq("").fill_null(True) if c in text else pl.col(c).is_null()
        for c in body.columns
    ]
    # Few rows start with a blank or with a word of the header, and only those need a full look.
    first = pl.col(body.columns[0]).cast(pl.String)
    suspects = body.with_row_index("#row").filter(
        empty[0] | first.is_in([*titles, header[0] or ""]).fill_null(False)
    )
    repeats = [
        pl.col(c).cast(pl.String).str.strip_chars().fill_null("") == t
        for c, t in zip(body.columns, titles, strict=False)
    ]
    dropped = suspects.filter(pl.all_horizontal(empty) | pl.all_horizontal(repeats))[
        "#row"
    ].to_numpy()
    titled = pl.sum_horizontal(
        pl.col(c).cast(pl.String).is_in([t for t in titles if re.search(r"[^\W\d]{2}", t)])
        for c in body.columns
    )
    for row in np.setdiff1d(suspects.filter(titled >= max(3, 0.6 * len(titles)))["#row"], dropped)[
        :1
    ]:
        raise InputError(
            f"{name}, row {first_line + row} is another header, so the columns change midway. "
            "Give every part the same columns."
        )
    kept = np.delete(np.arange(body.height), dropped)
    while bottom and len(kept) > 1 and (words := _footer(body.row(int(kept[-1])), kept)):
        _leave_out(name, first_line + kept[-1], words)
        kept = kept[:-1]
    if top and len(kept) > 2 and (words := _units(body[kept[:4]].rows())):
        _leave_out(name, first_line + kept[0], words)
        kept = kept[1:]
    body = body if len(kept) == body.height else body[kept]
    named = {
        column: title or f"column_{place}"
        for place, (column, title) in enumerate(zip(body.columns, titles, strict=False), 1)
        if title or body[column].null_count() < body.height
    }
    refuse_repeats(list(named.values()), name)
    return Table(body.select(list(named)).rename(named), name, first_line + kept)


def _leave_out(name: str, line: int, words: str) -> None:
    warnings.warn(
        f"{name}, row {line} ({words!r}) is not a case, and is left out.",
        WeighupWarning,
        stacklevel=2,
    )


def _units(rows: list[tuple[object, ...]]) -> str | None:
    """The words of a first row that has only words, and only above numbers."""
    filled = {place: str(cell).strip() for place, cell in enumerate(rows[0]) if cell is not None}
    worded = not any(re.match(r"\W*\d", cell) for cell in filled.values())
    above_numbers = all(
        any(re.match(r"\W*\d", str(row[place])) for row in rows[1:]) for place in filled
    )
    has_word = not is_blank(pl.Series(list(filled.values()), dtype=pl.String)).all()
    return (
        " ".join(filled.values())
        if worded and above_numbers and has_word and len(rows[0]) > 1
        else None
    )


def _footer(last: tuple[object, ...], kept: np.ndarray) -> str | None:
    """The words that mark a last row as a total, or as a remark set off by an empty row."""
    cells = [str(cell).strip() for cell in last if cell is not None and str(cell).strip()]
    is_total = _TOTAL.fullmatch(cells[0]) and not any(
        re.search(r"[^\W\d]{4}", cell) for cell in cells[1:]
    )
    set_off = kept[-1] - kept[-2] > 1
    is_remark = set_off and len(cells) == 1 < len(last) and last[0] is not None and " " in cells[0]
    return cells[0] if len(last) > 1 and (is_total or is_remark) else None


def refuse_repeats(names: list[str], table: str) -> None:
    for title, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{table} has {count} columns called {title!r}. Rename or delete all but one."
            )
