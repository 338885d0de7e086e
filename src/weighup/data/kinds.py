"""What a column of text seems to hold, by a sample of its cells."""

from typing import Literal

import polars as pl

from weighup.data import dates, numbers

Kind = Literal["number", "date", "text", "empty"]

#: The share of a column's cells that must be numbers, or dates, for the column to be such.
MOST = 0.9
#: So many cells reveal what a column holds.
SAMPLE = 400

#: Only cells like these can be codes or compact dates, so most columns are spared those tests.
_LONG_OR_LETTERED = r"^\s*(?:0\d\d|\d{8}|\d+[eE]\d)"


def sample_of(cells: pl.Series) -> pl.Series:
    """Cells that are not blank, from all over a column of text."""
    cells = cells.drop_nulls()
    cells = cells.gather_every(max(1, len(cells) // SAMPLE))
    return cells.filter(~numbers.is_blank(cells))


def of_sample(sample: pl.Series) -> Kind:
    """What cells that are not blank are written like.

    >>> [of_sample(pl.Series([cell])) for cell in ("$5", "20240131", "14:05", "007")]
    ['number', 'date', 'number', 'text']
    """
    if sample.is_empty():
        return "text"
    if sample.str.contains(_LONG_OR_LETTERED).any():
        if are_compact_dates(sample):
            return "date"
        if are_codes(sample):
            return "text"
    if not sample.cast(pl.Float64, strict=False).has_nulls():
        return "number"
    if 2 * sample.str.contains(r"\d").sum() <= len(sample) or _end_in_letters(sample):
        return "text"
    if dates.of_iso(sample) is not None:
        return "date"
    if mostly_read(numbers.readings(sample)) or are_times_of_day(sample):
        return "number"
    if mostly_read(dates.readings(sample)) and not dates.are_days_of_no_year(sample):
        return "date"
    return "text"


def _end_in_letters(sample: pl.Series) -> bool:
    """Whether some numbers end in various capitals, like 85123A. Then 85123M is no million."""
    letters = sample.str.extract(r"^\s*\d+([A-Z])\s*$").drop_nulls()
    letters = letters.filter(~letters.is_in(["K", "M", "B"]))
    return len(letters) >= 0.02 * len(sample) and letters.n_unique() >= 3


def mostly_read(read: pl.DataFrame) -> bool:
    """Whether one of two spellings, the first two columns, reads nearly all the cells."""
    return max(read.count().row(0)[:2]) >= MOST * len(read)


def are_compact_dates(sample: pl.Series) -> bool:
    """Whether digits such as 20240131 are dates. Nearly all other numbers make no valid one."""
    compact = sample.str.contains(dates.COMPACT).sum()
    return compact >= MOST * len(sample) and mostly_read(dates.readings(sample))


def are_times_of_day(cells: pl.Series) -> bool:
    return cells.str.contains(dates.TIME_OF_DAY).sum() > len(cells) / 2


def are_codes(cells: pl.Series) -> bool:
    """Whether cells that look like numbers would be damaged as such: 007, a card number, 12E3."""
    if cells.str.contains(r"^\s*(?:0\d{2,}|\d{16,})\s*$").any():
        return True
    return have_false_exponents(cells)


def have_false_exponents(cells: pl.Series) -> bool:
    """Whether an E between digits is a letter of a code.

    Programs write one digit before an exponent, and a sign after the E. People who type 20e3 do
    so among numbers of any length, and codes have one length.
    """
    unusual = cells.str.contains(r"^\s*(?:\d{2,}[eE]\d+|\dE\d{2,})\s*$").sum()
    if not unusual or not cells.str.contains(r"^\s*[0-9A-Za-z]+\s*$").all():
        return False
    if cells.str.contains(r"^\s*\d+E\d+\s*$").sum() >= len(cells) / 2:
        return True
    return cells.str.strip_chars().str.len_bytes().drop_nulls().n_unique() == 1
