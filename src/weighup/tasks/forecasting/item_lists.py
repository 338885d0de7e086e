"""Columns that another table has for each series, such as a stock list beside a till's lines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.data.names import find_name
from weighup.data.read import converted, open_table
from weighup.data.table import Table
from weighup.errors import InputError, listing
from weighup.history.join import Join, OtherTables
from weighup.history.keys import Key
from weighup.tasks.forecasting.options import ForecastOptions


@dataclass(frozen=True, eq=False)
class ItemList:
    """A table with a row for each value of some of the `by` columns.

    `keys` maps those columns to the table's own names for them, and `columns` does the same for
    the columns that the forecast takes from it.
    """

    table: Table
    keys: dict[str, str]
    columns: dict[str, str]

    def look_up(self, series_keys: Table, stock: str | None) -> tuple[Table, np.ndarray]:
        """The `columns` of the rows that match, and each series' place among those.

        A last row is blank, for the series that have none.
        """
        rows = self._rows_of(series_keys)
        is_listed = rows >= 0
        if not is_listed.any():
            raise InputError(
                f"No row of {self.table.name} matches a series by {listing(self.keys)}. Check that "
                "--join names the right columns."
            )
        used, places = np.unique(rows[is_listed], return_inverse=True)
        if stock in self.columns and len(used) < len(places):
            raise InputError(
                f"{self.table.name} has one {stock!r} for several series, and each would count all "
                f"of it as its own. Match on every --by column, or forecast by {listing(self.keys)}"
                " alone."
            )
        codes = np.full(len(rows), len(used), np.min_scalar_type(len(used)))
        codes[is_listed] = places

        # The cells are read here, as this table may spell its numbers unlike the sales.
        matched = self.table.take(used)
        cells = converted(matched)[list(dict.fromkeys(self.columns.values()))]
        lines = np.append(matched.row_numbers() + matched.header_line, 0)
        return Table(pl.concat([cells, cells.clear(1)]), matched.name, lines=lines), codes

    def _rows_of(self, series_keys: Table) -> np.ndarray:
        """Each series' row, or -1."""
        names = series_keys.require(self.keys, "--join names")
        key = Key.learn(series_keys, names)
        codes, has_key = key.read(self.table, list(self.keys.values()))
        row_of: dict[int, int] = {}
        for row in np.flatnonzero(has_key).tolist():
            first = row_of.setdefault(int(codes[row]), row)
            if first != row:
                raise InputError(
                    f"{self.table.name}, row {self.table.line(row)} has the same "
                    f"{listing(self.keys.values())} as row {self.table.line(first)}. Keep one row "
                    "for each, or match on more columns."
                )
        codes, has_key = key.read(series_keys, names)
        return np.where(has_key, [row_of.get(code, -1) for code in codes.tolist()], -1)


def item_lists(join: Any, options: ForecastOptions, reading: dict[str, Any]) -> list[ItemList]:
    """Open the tables of `join`. Of those that have a column, the first gives it."""
    # What changes from period to period cannot come from a list.
    by_period = {options.target, options.time, options.current, *options.regressors, *options.by}
    wanted = [name for name in options.columns if name not in by_period]
    lists = []
    for each in OtherTables(join=join).joins:
        table = open_table(each.table, decimal=reading.get("decimal"))
        keys = _keys(each, table, options)
        columns = {name: own for name in wanted if (own := table.find(name)) is not None}
        if not columns:
            raise InputError(
                f"{table.name} adds no column that --stock, --pack or the costs name. It has "
                f"{listing(table.columns)}. Name one of those, or leave out --join."
            )
        wanted = [name for name in wanted if name not in columns]
        lists.append(ItemList(table, keys, columns))
    return lists


def _keys(join: Join, table: Table, options: ForecastOptions) -> dict[str, str]:
    """By default they are the `by` columns that the table has."""
    if join.time:
        raise InputError(
            f"A forecast takes today's figures from {table.name}, one row for each series. Give "
            "--join no time, or put the dated figures in the table of sales."
        )
    pairs = join.pairs or {name: name for name in options.by if table.find(name)}
    if not pairs or any(find_name(name, options.by) is None for name in pairs):
        raise InputError(
            f"{table.name} must be matched to the series by one or more of the --by columns. If it "
            'names one otherwise, give --join "TABLE on BY=ITS_NAME".'
        )
    return dict(zip(pairs, table.require(pairs.values(), "--join names"), strict=True))
