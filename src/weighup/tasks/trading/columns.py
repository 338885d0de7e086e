"""Which columns of a table hold the time, the assets' names and their prices."""

import re

import numpy as np

from weighup.data.table import Table
from weighup.errors import InputError, listing

#: A quote's fields. Those that may serve as the price come first, in order of preference.
_ADJUSTED = ("adjclose", "adjustedclose", "closeadj", "closeadjusted", "adjusted", "adjprice")
_PRICES = (*_ADJUSTED, "close", "closelast", "closingprice", "pxlast", "price", "last", "nav")
_OTHER_FIELDS = ("open", "high", "low", "vol", "change", "dividends", "stocksplits", "vwap")
_ADJUSTED_FIELDS = ("adjopen", "adjhigh", "adjlow", "adjvolume")
_FIELDS = {*_PRICES, *_OTHER_FIELDS, *_ADJUSTED_FIELDS, "volume"}
_RETURNS = ("return", "returns", "ret")
_NAMES = ("ticker", "symbol", "asset", "stock", "fund", "isin", "permno", "code", "name", "id")
_CALENDAR = "year|quarter|month|week|day|weekday|dayofweek|dayofmonth|dayofyear|weekofyear"
_SUMMARIES = "benchmark|portfolio|average|mean"
_NO_ASSET = re.compile(rf"(unnamed\d*|rownames?|index|level\d|row|{_SUMMARIES}|{_CALENDAR})?")


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def key_of(name: str) -> str:
    return "".join(_words(name))


def is_adjusted(column: str) -> bool:
    return _field_of(column)[0] in _ADJUSTED


def _field_of(column: str) -> tuple[str | None, str]:
    """The field that starts or ends a name, and the rest of it.

    >>> _field_of("BRK.B Adj Close"), _field_of("('Open', 'KO')"), _field_of("KO")
    (('adjclose', 'BRK.B'), ('open', 'KO'), (None, 'KO'))
    """
    words = list(re.finditer(r"[^\W_]+", column))
    for count in (2, 1):
        for part in (words[-count:], words[:count]):
            field = "".join(word[0] for word in part).casefold()
            if field in _FIELDS:
                rest = column[: part[0].start()] + column[part[-1].end() :]
                return field, rest.strip(" ._-:,'()/*%")
    return None, column


def time_column(table: Table, time: str | None) -> str:
    if time is not None:
        return table.require([time], "says when each row is")[0]
    dated = [name for name in table.columns if table.kind(name) == "date"]
    if len(dated) != 1:
        raise InputError(f"Name the column of {table.name} that has the dates with --time.")
    return dated[0]


def asset_column(table: Table, columns: list[str], moments: np.ndarray) -> str | None:
    """The column that names each row's asset, if the table is long."""
    repeats = len(np.unique(moments)) < 0.75 * len(moments)
    by_key = {key_of(name): name for name in columns}
    named = [by_key[key] for key in _NAMES if key in by_key]
    if not repeats:
        # One asset's rows may follow another's, and their prices must not be joined up.
        texts = [name for name in named if table.kind(name) == "text"]
        return texts[0] if texts and table.column(texts[0]).n_unique() < len(table) / 2 else None
    candidates = named[:1] or [name for name in columns if table.kind(name) == "text"]
    if len(candidates) != 1:
        raise InputError(
            f"{table.name} has several rows for each time. Name the column that says which asset "
            "a row is about with --asset."
        )
    return candidates[0]


def value_column(table: Table, columns: list[str], are_returns: bool) -> str:
    """The column of prices in a long table."""
    by_key = {key_of(name): name for name in columns}
    for key in _RETURNS if are_returns else _PRICES:
        if key in by_key:
            return by_key[key]
    numeric = [
        name
        for name in columns
        if table.kind(name) == "number" and not _is_no_asset(table, name, False)
    ]
    if len(numeric) != 1:
        raise InputError(
            f"It is not clear which column of {table.name} has the prices, among "
            f"{listing(columns)}. Name it with --price."
        )
    return numeric[0]


def wide_columns(table: Table, columns: list[str]) -> dict[str, str]:
    """Each asset of a wide table, and its column."""
    fields = {name: _field_of(name) for name in columns}
    quotes: dict[str, dict[str, str]] = {}
    for name, (field, asset) in fields.items():
        if field is not None:
            quotes.setdefault(asset, {})[field] = name
    # LOW and OPEN are tickers too, so a word is a field only beside a price of the same asset.
    chosen = {
        asset: next(own[field] for field in _PRICES if field in own)
        for asset, own in quotes.items()
        if len(own) > 1 and own.keys() & set(_PRICES)
    }
    if "" in chosen and len(quotes[""]) > 2:  # one asset's quotes, and whatever is beside them
        return {chosen[""]: chosen[""]}
    found = {}
    for name, (field, asset) in fields.items():
        if field is not None and asset in chosen:
            if name == chosen[asset]:
                found[asset or name] = name
        elif _has_numbers(table, name) and not _is_no_asset(table, name, True):
            found[name] = name
    return {asset: name for asset, name in found.items() if not _is_total(table, name, found)}


def _is_total(table: Table, column: str, assets: dict[str, str]) -> bool:
    """Total and SUM are also companies, so the column must add up the others."""
    if key_of(column) not in ("total", "sum", "grandtotal"):
        return False
    others = [table.numbers(name).values for name in assets.values() if name != column]
    adds_up = np.isclose(table.numbers(column).values, np.nansum(others, axis=0), rtol=0.01)
    return bool(adds_up.mean() > 0.9)


def _has_numbers(table: Table, column: str) -> bool:
    """Whether a column holds numbers, even if most cells have a word for "not yet listed"."""
    if table.column(column).dtype.is_float():
        return True
    if table.kind(column) != "text":
        return table.kind(column) == "number"
    values = table.numbers(column).values
    return len(np.unique(values[np.isfinite(values)])) > 20


def _is_no_asset(table: Table, column: str, may_count_rows: bool) -> bool:
    if "volume" in _words(column) or _NO_ASSET.fullmatch(key_of(column)):
        return True
    steps = np.diff(table.numbers(column).values)
    return may_count_rows and len(steps) > 1 and abs(steps[0]) == 1 and (steps == steps[0]).all()
