"""A joined table with one row for each key, whose cells are put beside the cases as they are."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.data.table import Spelling, Table
from weighup.errors import InputError
from weighup.history.keys import Key
from weighup.history.recipe import JoinedTable, LookedUp

#: With more of its keys than this on rows that differ, a table has many rows for each key.
_MOST_REPEATED = 0.05


@dataclass(frozen=True, eq=False)
class Lookup:
    """`cells` has a row for each of the sorted `codes`.

    Where the rows of one key disagree, the cell is blank. That is so for `disputed` keys.
    """

    key: Key
    codes: np.ndarray
    cells: pl.DataFrame
    disputed: int
    #: The cases' own, by which a key that is a date is read.
    spelling: Spelling

    @classmethod
    def of(
        cls, table: Table, joined: JoinedTable, key_columns: list[str], spelling: Spelling
    ) -> "Lookup":
        """`key_columns` are the table's own. A column that it has lost is left to be missed."""
        table = replace(table, assumed=joined.spelling)
        codes, known = joined.key.read(table, key_columns)
        columns = {}
        for column in joined.looked_up:
            if own := table.find(column.column):
                columns[column.name] = _cells(table, own, column)
        if not columns:
            raise InputError(
                f"{table.name} has none of the columns that the fit looked up in {joined.label}. "
                "Give the tables to --join in the fit's order."
            )

        rows = np.flatnonzero(known)
        rows = rows[np.argsort(codes[rows], kind="stable")]
        distinct, firsts, groups = np.unique(codes[rows], return_index=True, return_inverse=True)
        disputed = np.zeros(len(distinct), bool)
        cells = []
        for name, series in columns.items():
            kept = series.gather(rows[firsts])
            if len(distinct) < len(rows):
                differs = series.gather(rows).ne_missing(kept.gather(groups)).to_numpy()
                disagree = np.bincount(groups, differs, len(distinct)) > 0
                kept = kept.zip_with(pl.Series(~disagree), kept.clear(len(kept)))
                disputed |= disagree
            cells.append(kept.alias(name))
        return cls(joined.key, distinct, pl.DataFrame(cells), int(disputed.sum()), spelling)

    @property
    def has_one_row_per_key(self) -> bool:
        return self.disputed <= max(_MOST_REPEATED * len(self.codes), len(self.codes) >= 10)

    def places(self, table: Table) -> np.ndarray:
        """Each case's row of the `cells`, or −1."""
        table = replace(table, assumed=self.spelling)
        codes, known = self.key.read(table, table.require(self.key.columns, "--join matches on"))
        if not len(self.codes):
            return np.full(len(table), -1)
        places = self.codes.searchsorted(codes).clip(max=len(self.codes) - 1)
        return np.where(known & (self.codes[places] == codes), places, -1)

    def beside(self, table: Table) -> Table:
        places = pl.Series(self.places(table)).replace(-1, None)
        found = [column.gather(places) for column in self.cells.get_columns()]
        return replace(table, cells=table.cells.with_columns(found))

    @cached_property
    def names(self) -> list[str]:
        return self.cells.columns

    @cached_property
    def rows(self) -> dict[int, tuple[Any, ...]]:
        """Each key's cells as Python values, for single cases."""
        return dict(zip(self.codes.tolist(), self.cells.rows(), strict=True))


def looked_up(table: Table, column: str, name: str) -> LookedUp:
    """How to read a column. Numbers and dates are converted, as the cases' spelling may differ."""
    kind = table.kind(column)
    cells = table.column(column)
    if kind == "number" and cells.dtype == pl.String:
        is_code = cells.str.contains(r"^0\d").any()
        return LookedUp(name, column, "text" if is_code else kind, table.unit(column))
    return LookedUp(name, column, kind if kind in ("number", "date") else "text")


def _cells(table: Table, own: str, column: LookedUp) -> pl.Series:
    if column.read_as == "number":
        return pl.Series(table.numbers(own, column.unit).values, nan_to_null=True)
    if column.read_as == "date":
        seconds = pl.Series(table.clock(own).values, nan_to_null=True)
        return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    return table.text(own)
