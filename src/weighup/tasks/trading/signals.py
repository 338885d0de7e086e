"""Signals: their reading, their lag, the guard against leaks, and what they have been worth."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.data.names import match_labels
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError, listing
from weighup.tasks.trading.market import UNLISTED, Market
from weighup.tasks.trading.quotes import Layout, Quotes, read_quotes, with_times_as_column

MOST_SIGNALS = 10

_FROM_PRICES = ("momentum", "reversal")
_LEAK_HORIZONS = (1, 2, 3, 5, 10, 21, 63, 126, 252)
_DOUBT = 2.0  # a slope counts only by as much as it exceeds this many standard errors


@dataclass(frozen=True, eq=False)
class Signals:
    """`scores[k, row]` is what a trade on that row may know of signal k, for each asset."""

    names: list[str]
    scores: np.ndarray


def read_signals(
    given: list[Any],
    table: Table,
    quotes: Quotes,
    market: Market,
    per_year: float,
    lag: int,
    reading: dict[str, Any],
) -> Signals:
    """Each is a column of the long `table`, one of `_FROM_PRICES`, or a table of its own."""
    if len(given) > MOST_SIGNALS:
        raise InputError(f"There may be up to {MOST_SIGNALS} signals. Give fewer.")
    names, rows = [], len(quotes.moments)
    scores = np.zeros((len(given), *quotes.values.shape), np.float32)
    if not given:
        return Signals([], scores)
    growth = np.log1p(np.maximum(market.returns, -0.99)).cumsum(axis=0)
    for place, source in enumerate(given):
        names.append(source if isinstance(source, str) else f"signal {place + 1}")
        column = table.find(source) if isinstance(source, str) else None
        is_built_in = column is None and isinstance(source, str) and source in _FROM_PRICES
        if is_built_in:
            values = _from_prices(source, growth, per_year)
        else:
            values = _aligned(_own_quotes(source, column, table, quotes, reading), quotes)
        values[market.states == UNLISTED] = np.nan
        dated = _standardised(values)
        if not dated.any():
            raise InputError(
                f"The signal {names[-1]!r} never differs between assets on the prices' dates, so "
                "it cannot choose among them. Check its dates, or leave it out."
            )
        if not is_built_in:
            _refuse_leak(names[-1], values, dated, growth)
        scores[place, lag:] = dated[: max(rows - lag, 0)]
    return Signals(names, scores)


def _own_quotes(
    source: Any, column: str | None, table: Table, quotes: Quotes, reading: dict[str, Any]
) -> Quotes:
    layout = Layout(quotes.times.name)
    if column is not None:
        if quotes.asset_column is None:
            raise InputError(
                f"A signal needs a value for each asset, and {column!r} is one column of a wide "
                "table. Give a table like that of the prices."
            )
        return read_quotes(table, replace(layout, asset=quotes.asset_column, value=column))
    spelling = {key: value for key, value in reading.items() if key != "sheet"}
    own = open_table(with_times_as_column(source), **spelling)
    asset = own.find(quotes.asset_column) if quotes.asset_column else None
    return read_quotes(own, Layout(own.find(quotes.times.name), asset))


def _aligned(signal: Quotes, quotes: Quotes) -> np.ndarray:
    """For each row of the prices, each asset's latest value that is dated then or before."""
    if signal.is_dated != quotes.is_dated:
        raise InputError("A signal's times must be of the same kind as the prices': dates, say.")
    places = np.array(match_labels(signal.assets, quotes.assets))
    if (places < 0).all():
        raise InputError(
            f"A signal is about {listing(signal.assets, 3)}, which have no prices. Name its "
            "assets as the prices do."
        )
    own_rows = np.arange(len(signal.values))[:, None]
    latest = np.maximum.accumulate(np.where(np.isnan(signal.values), 0, own_rows), axis=0)
    filled = np.take_along_axis(signal.values, latest, axis=0)
    rows = np.searchsorted(signal.moments, quotes.moments, side="right") - 1
    values = np.full(quotes.values.shape, np.nan)
    values[np.ix_(rows >= 0, places[places >= 0])] = filled[np.ix_(rows[rows >= 0], places >= 0)]
    return values


def _from_prices(name: str, growth: np.ndarray, per_year: float) -> np.ndarray:
    """Momentum is the last year's return without its last month, and reversal that month's loss."""
    month = max(1, round(per_year / 12))
    rows = np.arange(len(growth))
    month_ago = growth[np.maximum(rows - month, 0)]
    if name == "reversal":
        return month_ago - growth
    return month_ago - growth[np.maximum(rows - max(round(per_year), 2), 0)]


def _standardised(values: np.ndarray) -> np.ndarray:
    """Each row's z-scores among its assets, up to 3. An unknown value gets 0."""
    is_known = ~np.isnan(values)
    counts = np.maximum(is_known.sum(axis=1, keepdims=True), 1)
    centres = np.nansum(values, axis=1, keepdims=True) / counts
    apart = np.where(is_known, values - centres, 0)
    spreads = np.sqrt((apart**2).sum(axis=1, keepdims=True) / counts)
    differs = spreads > 1e-12 * np.abs(centres)
    return np.clip(apart / np.where(differs, spreads, np.inf), -3, 3)


def _refuse_leak(name: str, values: np.ndarray, scores: np.ndarray, growth: np.ndarray) -> None:
    """Refuse a signal whose fresh values foretell later returns as no real one does."""
    known = np.nan_to_num(values)
    fresh = np.flatnonzero(np.append(True, (known[1:] != known[:-1]).any(axis=1)))
    for horizon in _LEAK_HORIZONS:
        rows = fresh[fresh + horizon < len(growth)]
        rows = rows[np.unique(rows // horizon, return_index=True)[1]]  # few overlaps
        is_known = scores[rows] != 0
        later = _standardised(np.where(is_known, growth[rows + horizon] - growth[rows], np.nan))
        scale = np.sqrt((later**2).sum() * (scores[rows] ** 2).sum())
        correlation = abs((later * scores[rows]).sum()) / scale if scale else 0.0
        freedom = max(is_known.sum() - len(rows), 1)
        if correlation > max(0.35 if horizon == 1 else 0.65, 5 / np.sqrt(freedom)):
            ahead = "next row" if horizon == 1 else f"next {horizon} rows"
            raise InputError(
                f"The signal {name!r} has a correlation of {correlation:.2f} with the return over "
                f"the {ahead}, so it seems to know the future. Date each value by when it was "
                "published, or leave the signal out."
            )


class SignalModel:
    """The pooled regression of standardised returns on the scores of the row before."""

    def __init__(self, count: int) -> None:
        self._gram = np.zeros((count, count))
        self._pulls = np.zeros(count)
        self._pull_squares = np.zeros((count, count))
        self._lagged = np.zeros(count)

    def add(self, before: np.ndarray, after: np.ndarray, standardised: np.ndarray) -> None:
        """Take in rows of returns, with the scores `before` and `after` each."""
        before = before.astype(np.float64)
        pulls = np.einsum("kra,ra->kr", before, standardised)
        flat = before.reshape(len(before), -1)
        self._gram += flat @ flat.T
        self._pulls += pulls.sum(axis=1)
        self._pull_squares += pulls @ pulls.T  # by row, as a row's assets move together
        self._lagged += np.einsum("kra,kra->k", before, after)

    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each signal's shrunken slope, and the variance of that."""
        # The ridge lets signals that are copies share one slope.
        ridge = 1e-3 * np.diag(self._gram) + 1
        inverse = np.linalg.inv(self._gram + np.diag(ridge))
        slopes = inverse @ self._pulls
        variances = np.diag(inverse @ self._pull_squares @ inverse)
        shares = np.maximum(1 - _DOUBT**2 * variances / np.maximum(slopes**2, 1e-300), 0)
        shares[variances == 0] = 0
        return shares * slopes, shares * variances

    def persistences(self) -> np.ndarray:
        """How much of each signal is left after a row."""
        return np.clip(self._lagged / np.maximum(np.diag(self._gram), 1e-9), 0, 1)
