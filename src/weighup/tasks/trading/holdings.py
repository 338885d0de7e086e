"""What the user holds now, as weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.names import match_labels
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError, listing
from weighup.tasks.trading.columns import key_of
from weighup.tasks.trading.options import places_of
from weighup.tasks.trading.quotes import Quotes, with_times_as_column

#: The headings of each kind of holding, in order of preference.
_HEADINGS = {
    "amounts": ("amount", "value", "marketvalue", "currentvalue"),
    "shares": ("shares", "quantity", "qty", "units"),
    "weights": ("weight", "weights", "percent", "allocation"),
}
_ROUNDING = 0.005  # by which written weights may miss a total of 1


@dataclass(frozen=True, eq=False)
class Holdings:
    """Each asset's weight, and the rest is cash. `worth` is the total, if amounts were given."""

    weights: np.ndarray
    worth: float | None
    note: str


def read_holdings(
    given: Any, quotes: Quotes, last_prices: np.ndarray | None, decimal: str | None
) -> Holdings:
    if given is None:
        note = "No holdings were given, so it starts from cash."
        return Holdings(np.zeros(len(quotes.assets)), None, note)
    if hasattr(given, "iloc") and given.ndim == 1:
        given = given.to_dict()
    if isinstance(given, Mapping) and all(map(np.isscalar, given.values())):
        if not given:
            return read_holdings(None, quotes, last_prices, decimal)
        given = {"asset": list(map(str, given)), "held": list(given.values())}
    table = open_table(with_times_as_column(given), decimal=decimal)
    names, numbers, kind = _entries(table, quotes.assets)

    places = match_labels(names, quotes.assets)
    is_cash = np.array(
        [place < 0 and key_of(name) == "cash" for name, place in zip(names, places, strict=True)]
    )
    invested = [name for name, cash in zip(names, is_cash, strict=True) if not cash]
    values = np.zeros(len(quotes.assets))
    np.add.at(
        values, places_of(invested, quotes.assets, "The table of holdings"), numbers[~is_cash]
    )
    if kind == "shares":
        if last_prices is None or np.isnan(last_prices[values != 0]).any():
            raise InputError("Shares cannot be valued without their prices. Give their amounts.")
        values *= np.nan_to_num(last_prices)
    total = float(values.sum() + numbers[is_cash].sum())
    kind = kind or ("weights" if total <= 1 + _ROUNDING else "amounts")

    if kind == "weights":
        whole = _whole_of(total, bool(is_cash.any()))
    elif total > 0:
        whole = total
    else:
        raise InputError("The holdings add up to nothing, or less. Add a row for 'cash'.")
    note = f"The holdings were read as {kind}."
    if absent := [name for name, value in zip(quotes.assets, values, strict=True) if not value]:
        note += f" None is held of {listing(absent, 4)}."
    return Holdings(values / whole, None if kind == "weights" else total, note)


def _whole_of(total: float, names_cash: bool) -> float:
    """What stands for the whole portfolio, among weights with this total."""
    for whole in (1, 100):
        if abs(total / whole - 1) <= _ROUNDING:
            return total
    if total > 1 or names_cash:
        raise InputError(
            f"The weights of the holdings add up to {total:.4g}. Make them add up to 1 or 100, "
            "with a row for 'cash', or head their column 'amount'."
        )
    return 1.0


def _entries(table: Table, assets: list[str]) -> tuple[list[str], np.ndarray, str | None]:
    """The names, their numbers, and the kind of those if the table says it."""
    if len(table) == 1 and max(match_labels(table.columns, assets)) >= 0:  # a column for each
        names = [name for name in table.columns if table.kind(name) != "date"]
        read = [_numbers(table, name) for name in names]
        return names, np.concatenate([numbers for numbers, _ in read]), read[0][1]
    if not len(table) or len(table.columns) < 2:
        raise InputError(f"{table.name} needs a column of assets and one of weights or amounts.")

    def cells(column: str) -> list[str]:
        return table.text(column).fill_null("").to_list()

    def matches(column: str) -> int:
        return sum(place >= 0 for place in match_labels(cells(column), assets))

    name = max(table.columns, key=matches)
    others = {key_of(column): column for column in table.columns if column != name}
    for kind, headings in _HEADINGS.items():
        for heading in headings:
            if heading in others:
                numbers, by_unit = _numbers(table, others[heading])
                return cells(name), numbers, by_unit or kind
    numeric = [column for column in others.values() if table.kind(column) == "number"]
    if len(numeric) != 1:
        raise InputError(
            f"It is not clear which column of {table.name} has the holdings. Head it 'weight', "
            "'amount' or 'shares'."
        )
    if match_labels([name], assets) != [-1]:
        raise InputError(f"{table.name} has no header. Add a first line such as: asset,amount")
    return cells(name), *_numbers(table, numeric[0])


def _numbers(table: Table, column: str) -> tuple[np.ndarray, str | None]:
    numbers = np.nan_to_num(table.strict_numbers(column, "a holding"))
    return numbers, "weights" if table.unit(column) == "%" else None
