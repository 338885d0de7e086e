"""Which items may be offered to whom, and what each is worth."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError, listing
from weighup.recommendation.id_map import IdMap, names_of
from weighup.recommendation.item_lists import ItemLists


@dataclass(frozen=True, eq=False)
class Offers:
    """`barred` has a list for each user who was asked about. Nobody gets a `withdrawn` item."""

    barred: ItemLists
    withdrawn: np.ndarray
    worth: np.ndarray | None

    @classmethod
    def of(cls, users: pl.Series, items: IdMap, exclude: Any, worth: Any) -> "Offers":
        """`exclude` and `worth` are as `Recommender.top` takes them."""
        withdrawn = np.zeros(len(items.names), bool)
        barred = ItemLists(np.zeros(len(users) + 1, np.int64), np.empty(0, np.int32))
        if isinstance(exclude, list | tuple | set | np.ndarray | pl.Series) or _is_column(exclude):
            exclude = {"excluded items": list(exclude)} if len(exclude) else None
        if exclude is not None and len(table := _with_first_row(open_table(exclude), items)):
            if len(table.columns) > 2:
                raise InputError(
                    f"{table.name} has {len(table.columns)} columns. Give one of the items to "
                    "exclude for all, or two: the user, and then the item."
                )
            excluded = items.match(names_of(table.column(table.columns[-1]), "item"))
            _require_some(excluded, table, table.columns[-1])
            if len(table.columns) == 1:
                withdrawn[excluded[excluded >= 0]] = True
            else:
                barred = _by_user(users, table, excluded)
        values = None
        if worth is not None:
            values = _worths(worth, items)
            withdrawn |= values <= 0
            _require_worths(values, withdrawn, items)
            values = np.where(withdrawn, 0, values)
        return cls(barred, withdrawn, values)


def _is_column(given: Any) -> bool:
    return getattr(given, "ndim", None) == 1


def _with_first_row(table: Table, items: IdMap) -> Table:
    """A list that was saved without a header has had its first item taken for one."""
    if not table.columns or items.match(pl.Series([table.columns[-1].strip()]))[0] < 0:
        return table
    columns = [pl.Series(name, [name]).append(table.text(name)) for name in table.columns]
    return Table(pl.DataFrame(columns), table.name)


def _require_some(places: np.ndarray, table: Table, column: str) -> None:
    """If none of a column's items is known, it is surely another's."""
    if len(places) > 1 and (places < 0).all():
        raise InputError(
            f"{table.name}, column {column!r} names no item that the recommender knows. Check the "
            "order of the columns, and how the names are written."
        )


def _by_user(users: pl.Series, table: Table, excluded: np.ndarray) -> ItemLists:
    asked = IdMap(users.unique().sort().to_numpy(), None)
    owners = asked.match(names_of(table.column(table.columns[0]), "user"))
    known = (owners >= 0) & (excluded >= 0)
    return ItemLists.of(owners[known], excluded[known], len(asked.names)).take(asked.find(users))


def _worths(worth: Any, items: IdMap) -> np.ndarray:
    """Each item's worth, or NaN."""
    is_by_name = isinstance(worth, Mapping) and not any(map(np.ndim, worth.values()))
    if is_by_name or (_is_column(worth) and hasattr(worth, "items")):  # a dict, or a pandas series
        names, numbers = zip(*worth.items(), strict=True) if len(worth) else ((), ())
        worth = {"item": list(names), "worth": list(numbers)}
    table = open_table(worth)
    if len(table.columns) != 2:
        raise InputError(f"{table.name} needs two columns: the item, and then its worth.")
    name, column = table.columns
    places = items.find(items.respelt(names_of(table.column(name), "item")))
    _require_some(places, table, name)
    given = table.strict_numbers(column, "a worth", table.unit(column))
    known = (places >= 0) & ~np.isnan(given)
    values = np.full(len(items.names), np.nan)
    values[places[known]] = given[known]
    for row in np.flatnonzero(known & (values[places] != given))[:1]:
        raise InputError(
            f"{table.where(row, column)}: {table.text(name)[int(row)]!r} has another worth in a "
            "later row. Keep one for each item."
        )
    return values


def _require_worths(values: np.ndarray, withdrawn: np.ndarray, items: IdMap) -> None:
    lacking = items.names[np.isnan(values) & ~withdrawn]
    if len(lacking):
        raise InputError(
            f"No worth is given for {listing(map(str, lacking))}. Give one for every item, or 0 "
            "for one that is not to be offered."
        )
