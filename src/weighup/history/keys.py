"""A key's cells as 64-bit codes, which are equal wherever the cells are the same label.

So 1001, "1001.0" and "001001" are one key, as are "AB-7" and "ab-7 ". A whole number is its own
code, and any other key is hashed. No table of keys is needed, so every piece and worker agrees.
A date's code is its moment, however it is written.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from weighup.data.names import label_key
from weighup.data.plain_values import NotPlainError, text_of
from weighup.data.table import Spelling, Table
from weighup.history.times import Timescale, zoning_of, zoning_of_cell

_NO_KEY = frozenset(["", "-", "?", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n"])
_WHOLE = re.compile(r"([+-]?[0-9]+)(\.000)?")
#: Text whose label is just its lower case: printable ASCII that has a letter and no final stop.
_SIMPLE = r"^[!-~]*[A-Za-z][!-~]*[A-Za-z0-9]$"
_LIMIT = 2**63
_MIX = 0x2545F4914F6CDD1D  # combines the codes of several columns


@dataclass(frozen=True)
class Key:
    """The cases' `columns` by which rows are matched.

    R writes NA for a blank. Among short codes such as those of countries, it is a key.
    """

    columns: list[str]
    na_is_blank: bool = True
    #: Those of the `columns` that hold dates.
    dates: list[str] = field(default_factory=list)

    @classmethod
    def learn(cls, table: Table, columns: list[str]) -> "Key":
        na_is_blank, dates = True, []
        for name in columns:
            cells = table.text(name).drop_nulls().head(1000)
            if cells.str.contains(r"^[A-Za-z]{2,4}$").sum() > len(cells) / 2:
                na_is_blank = False
            if table.kind(name) == "date" and _are_all_dates(table, name):
                dates.append(name)
        return cls(columns, na_is_blank, dates)

    @property
    def label(self) -> str:
        return " and ".join(self.columns)

    def read(self, table: Table, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's code and whether it has one, from the table's own `names` for the columns."""
        columns = [
            _read_dates(table, name) if own in self.dates else self._read_column(table, name)
            for own, name in zip(self.columns, names, strict=True)
        ]
        codes, known = columns[0]
        for more, more_known in columns[1:]:
            codes = codes * _MIX + more
            known = known & more_known
        return codes, known

    def read_cells(self, cells: Sequence[Any], spelling: Spelling) -> int | None:
        """`read` for one row's Python values, without Polars. None stands for a blank."""
        combined = 0
        for name, cell in zip(self.columns, cells, strict=True):
            if name in self.dates:
                code = _date_code(cell, name, spelling)
            elif type(cell) is int and -_LIMIT <= cell < _LIMIT:
                code = cell
            else:
                code = self._code(_text(cell))
            if code is None:
                return None
            combined = (combined * _MIX + code + _LIMIT) % (2 * _LIMIT) - _LIMIT
        return combined

    @property
    def _blanks(self) -> frozenset[str]:
        return _NO_KEY | {"na"} if self.na_is_blank else _NO_KEY

    def _code(self, text: str) -> int | None:
        label = label_key(text)
        if label in _NO_KEY or (label == "na" and self.na_is_blank):
            return None
        if (whole := _WHOLE.fullmatch(label)) and len(label) < 1000:
            number = int(whole[1])
            if -_LIMIT <= number < _LIMIT:
                return number
            label = str(number)
        from weighup.history.text_hashes import hash_of  # a model without a history needs no kernel

        return hash_of(label)

    def _read_column(self, table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
        cells = table.column(name)
        text = cells if cells.dtype.is_integer() else table.text(name)
        numbers = text.cast(pl.Int64, strict=False)
        known = numbers.is_not_null().to_numpy()
        codes = numbers.fill_null(0).to_numpy()
        if numbers.null_count() == text.null_count():
            return codes, known

        from weighup.history.text_hashes import hashes_of

        codes, known = codes.copy(), known.copy()
        rest = (numbers.is_null() & text.is_not_null()).arg_true()
        words = text.gather(rest).cast(pl.String)
        lower = words.str.to_lowercase()
        is_simple = words.str.contains(_SIMPLE) & ~lower.is_in(list(self._blanks))
        rows = rest.filter(is_simple).to_numpy()
        codes[rows] = hashes_of(lower.filter(is_simple))
        known[rows] = True

        if len(others := words.filter(~is_simple)):
            distinct = others.unique()
            found = pl.Series([self._code(word) for word in distinct.to_list()], dtype=pl.Int64)
            found = others.replace_strict(distinct, found, return_dtype=pl.Int64)
            rows = rest.filter(~is_simple).to_numpy()
            codes[rows] = found.fill_null(0).to_numpy()
            known[rows] = found.is_not_null().to_numpy()
        return codes, known


def _are_all_dates(table: Table, name: str) -> bool:
    """Bare digits are left as they are, as they match however they are stored."""
    are_digits = table.text(name).drop_nulls().head(1000).str.contains(r"^\d+$").all()
    return not are_digits and not len(table.dates(name).unreadable)


def _read_dates(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Twice the milliseconds, and 1 more with a zone: a time without one may be any instant."""
    seconds = table.dates(name).values
    known = np.isfinite(seconds)
    has_zone = bool(known.any()) and zoning_of(table, name) != "none"
    milliseconds = np.round(np.where(known, seconds, 0) * 1000).astype(np.int64)
    return 2 * milliseconds + has_zone, known


def _date_code(cell: Any, name: str, spelling: Spelling) -> int | None:
    """`_read_dates` for one Python value."""
    seconds = Timescale(dated=True).read_cell(cell, name, spelling)
    if math.isnan(seconds):
        return None
    return 2 * round(seconds * 1000) + (zoning_of_cell(cell, name, spelling) != "none")


def _text(cell: Any) -> str:
    try:
        return text_of(cell)
    except NotPlainError:  # such as a UUID, or a card number of 16 digits
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
