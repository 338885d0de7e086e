"""Holding a large text file's plain numbers as floats, in a third of the room.

A cell's spelling can matter: 007 is a code, and 1.200 may be more than a thousand. So a column is
converted only if nothing can depend on how its cells were written, in any piece.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from weighup.data import kinds
from weighup.data.numbers import marks_missing
from weighup.data.spelled import without_blank_marks
from weighup.data.table import Table
from weighup.features.column_names import is_id_name

#: Too short for a date or a card number, and written as a float would be written back.
_WHOLE = re.compile(r"^(?:0|-?[1-9][0-9]{0,6})$")
#: A fraction whose point cannot be a thousands mark.
_MEASURED = re.compile(r"(?!-?[1-9][0-9]{0,2}\.[0-9]{3}$)-?[0-9]+\.0*[1-9]")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][+-][0-9]+)?$")


@dataclass(frozen=True)
class Compaction:
    """The columns of `whole` numbers, which may yet prove to be codes, and of `fractional` ones."""

    whole: frozenset[str] = frozenset()
    fractional: frozenset[str] = frozenset()

    @classmethod
    def of(cls, first: Table, as_written: Collection[str]) -> "Compaction":
        """From a table's `first` piece. The columns named in `as_written` are left alone."""
        if first.cells.width != len(first.columns) or first.stated.decimal == ",":
            return cls()
        left_alone = {first.find(name) for name in as_written}
        whole, fractional = [], []
        for name, kind in first.cells.schema.items():
            if kind != pl.String or name in left_alone or is_id_name(name):
                continue
            cells = first.column(name).drop_nulls().head(kinds.SAMPLE).to_list()
            if cells and all(map(_WHOLE.match, cells)):
                whole.append(name)
            elif any(map(_MEASURED.match, cells)) and not _may_be_codes(cells):
                fractional.append(name)
        # One stays as written, to show the decimal mark to any column that leaves it in doubt.
        return cls(frozenset(whole), frozenset(fractional[1:]))

    def without(self, names: set[str]) -> "Compaction":
        return Compaction(self.whole - names, self.fractional - names)

    def apply(self, table: Table) -> tuple[Table, set[str]]:
        """The piece with its numbers converted, and the columns that hold something else here."""
        names = [*self.whole, *self.fractional]
        if not names:
            return table, set()
        schema = table.cells.schema
        failed = {name for name in names if schema.get(name) != pl.String}
        if failed or table.cells.width != len(table.columns):
            return table, failed or set(names)

        converted = []
        for name in names:
            cells = table.cells.get_column(name)
            values = cells.cast(pl.Float64, strict=False)
            if name in self.whole:
                is_plain = cells.str.contains(_WHOLE.pattern).all()
            else:
                is_plain = without_blank_marks(cells, values) is not None
            if not is_plain:
                failed.add(name)
            converted.append(values)
        return replace(table, cells=table.cells.with_columns(converted)), failed


def _may_be_codes(cells: list[str]) -> bool:
    return not all(_DECIMAL.match(cell) or marks_missing(cell) for cell in cells)
