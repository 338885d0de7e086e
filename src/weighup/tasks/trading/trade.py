"""From a table of prices to the next period's weights, and a backtest of the same rule."""

from typing import Any

import numpy as np

from weighup.data.frames import empty_like
from weighup.data.read import open_table
from weighup.distributions.student import StudentT
from weighup.errors import InputError, listing
from weighup.flags import for_caller
from weighup.numerics.threads import serial_blas
from weighup.tasks.trading import schedule, wording
from weighup.tasks.trading.events import asset_notes, event_sentences, event_table
from weighup.tasks.trading.holdings import read_holdings
from weighup.tasks.trading.ledger import Record, walk
from weighup.tasks.trading.market import market_of
from weighup.tasks.trading.means import USUAL_RISK_AVERSION
from weighup.tasks.trading.options import Limits, TradeOptions
from weighup.tasks.trading.outlook import Outlook, ReturnModel, rows_needed
from weighup.tasks.trading.quotes import Layout, Quotes, read_quotes, with_times_as_column
from weighup.tasks.trading.result import EQUAL, HOLD, OURS, Result
from weighup.tasks.trading.rules import Rules, tradable_of
from weighup.tasks.trading.signals import read_signals
from weighup.tasks.trading.verdict import FEWEST_PERIODS, performance

_TAIL_FREEDOM = 5  # Student's degrees of freedom, about as heavy as the tails of stocks' returns


class Trading(Result):
    """The result of `trade`: its `weights`, `cash`, `table`, `verdict`, `gain` and `backtest`.

    Tables are frames of the kind that was given.
    """

    def sentences(self) -> list[str]:
        return wording.sentences(self)

    def figures(self) -> dict[str, Any]:
        """All but the backtest's rows, as `--json` prints it."""
        events = self.event_rows.with_columns(self.event_rows["time"].cast(str))
        return {
            "verdict": self.verdict,
            "gain": self.gain,
            "weights": self.weights,
            "cash": self.cash,
            "trades": self.trades.to_dicts(),
            "performance": self.performance,
            "periods": len(self.periods),
            "periods_per_year": self.periods_per_year,
            "options": self.options,
            "signals": self.signal_slopes,
            "events": events.to_dicts(),
            "sentences": self.sentences(),
        }

    def __repr__(self) -> str:
        return "\n".join(map(for_caller, self.sentences()))


def trade(
    prices: Any,
    time: str | None = None,
    fee: float | str = 0.001,
    *,
    risk_aversion: float = USUAL_RISK_AVERSION,
    holdings: Any = None,
    max_weight: Any = None,
    min_weight: Any = None,
    cash_rate: float | str | None = None,
    every: str | int = 1,
    signal: Any = None,
    signal_lag: int = 1,
    asset: str | None = None,
    price: str | None = None,
    drop: Any = None,
    returns: bool = False,
    adjusted: bool = False,
    periods_per_year: float | None = None,
    **reading: Any,
) -> Trading:
    """The weights of greatest expected utility after fees, and a backtest. It places no orders.

    Parameters
    ----------
    prices : A path or a data frame, with a column for each asset or a row for each asset and time.
    time : The column of dates, or of the periods' numbers. By default, the only one of dates.
    fee : The cost of buying or selling, as a share of the amount: 0.001, "0.1%" or "10bp".
    risk_aversion : Utility is the mean return less this times half its variance.
    holdings : What is held now: a mapping, or a table of assets and their `weight`, `amount` or
        `shares`. One name may be "cash". By default all is cash.
    max_weight, min_weight : One limit for all assets, a mapping by asset, or a list such as
        ["10%", "AAPL=5%"]. By default 1 and 0. A negative `min_weight` allows short sales.
    cash_rate : What cash earns in a year. Without it, the portfolio is fully invested.
    every : How often it may trade: a number of rows, "day", "week", "month", "quarter" or "year".
    signal : One or a list of: a column of a long table, a table laid out like the prices,
        "momentum" or "reversal".
    signal_lag : How many rows after its date a signal is first traded on. Give 0 only if it is
        known before that date's close.
    asset, price : A long table's columns of names and of prices, if they are not recognised.
    drop : Columns to ignore.
    returns : Whether the table has each period's simple returns, in place of prices.
    adjusted : Whether the prices are adjusted for splits, so that no jump is taken for one.
    periods_per_year : How many rows make a year, if the times do not show it.
    reading : The options of `read_table`.

    >>> steps = np.random.default_rng(0).normal(0, 0.01, (2, 300))
    >>> a, b = 100 * np.exp(steps.cumsum(axis=1))
    >>> found = trade({"day": range(300), "a": a, "b": b}, time="day", max_weight=0.5)
    >>> [round(weight, 6) for weight in found.weights.values()]
    [0.5, 0.5]
    """
    options = TradeOptions.of(fee, risk_aversion, cash_rate, every, signal_lag)
    table = open_table(with_times_as_column(prices), [time] if time else [], **reading)
    if hasattr(prices, "iloc") and time and not table.find(time) and table.find("index"):
        time = "index"  # a pandas index without a name
    quotes = read_quotes(table, Layout(time, asset, price, _listed(drop), returns))
    _check_length(len(quotes.moments), schedule.FEWEST_ROWS)
    per_year, is_assumed = schedule.periods_per_year(quotes, periods_per_year)
    market = market_of(quotes, per_year, returns, adjusted)
    if len(quotes.assets) == 1 and cash_rate is None:
        raise InputError(
            f"{table.name} has the prices of one asset, {quotes.assets[0]!r}. Add others, or give "
            "a --cash-rate to choose between it and cash."
        )
    limits = Limits.of(min_weight, max_weight, quotes.assets, cash_rate is not None)
    last_prices = None if returns else _last_prices(quotes)
    held = read_holdings(holdings, quotes, last_prices, reading.get("decimal"))
    signals = read_signals(_listed(signal), table, quotes, market, per_year, signal_lag, reading)
    is_tradable = tradable_of(market, rows_needed(per_year))
    if not is_tradable.any():
        _check_length(0, rows_needed(per_year))

    cash = (1 + (options.cash_rate or 0)) ** (1 / per_year) - 1
    interval = schedule.rows_in(options.every, per_year)
    model = ReturnModel(market, signals, per_year, cash, options, interval)
    rules = Rules(market, is_tradable, model, limits, options)
    with serial_blas():
        records = _backtest(rules, quotes, per_year, cash)
        target = rules.best_keeping(len(is_tradable) - 1, held.weights, held.weights)
    target = np.where(np.abs(target - held.weights) < 1e-12, held.weights, target)  # mere rounding

    notes = list(quotes.notes)
    if is_assumed:
        notes.append(
            f"The times are no dates, so a year was taken to be {per_year:g} rows. If it is not, "
            "give --periods-per-year."
        )
    events = event_table(quotes, market)
    notes += [*_listing_notes(quotes.assets, is_tradable), *event_sentences(events)]
    is_tested = len(records[OURS].returns) >= FEWEST_PERIODS
    tested = records if is_tested else {}
    return Trading(
        options=options,
        assets=quotes.assets,
        times=quotes.times,
        periods_per_year=per_year,
        holdings=held,
        target=target,
        outlook=model.outlook(),
        belief=_belief(model.outlook(1), cash),
        records=records,
        performance={
            name: performance(record, records[OURS], per_year, cash, options.fee)
            for name, record in tested.items()
        },
        signal_slopes=dict(zip(signals.names, model.slopes.tolist(), strict=True)),
        asset_notes=asset_notes(market, is_tradable[-1]),
        event_rows=events,
        notes=notes,
        like=empty_like(prices),
    )


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def _check_length(rows: int, returns_needed: int) -> None:
    if rows < returns_needed + 2:
        raise InputError(
            f"There are too few prices to judge any asset: that takes {returns_needed + 2} that "
            "change. Give a longer history."
        )


def _last_prices(quotes: Quotes) -> np.ndarray:
    is_priced = quotes.values > 0
    rows = len(is_priced) - 1 - is_priced[::-1].argmax(axis=0)
    return quotes.values[rows, np.arange(len(rows))]


def _backtest(rules: Rules, quotes: Quotes, per_year: float, cash: float) -> dict[str, Record]:
    start = int(rules.is_tradable.any(axis=1).argmax())
    every = rules.options.every
    ours = schedule.trading_rows(quotes, every, per_year, start)
    # Equal weights that paid to be restored every day would be too easy to beat.
    is_frequent = schedule.rows_in(every, per_year) < schedule.rows_in("month", per_year)
    monthly = schedule.trading_rows(quotes, "month", per_year, start) if is_frequent else ours
    joinings = np.isin(np.arange(len(ours)), rules.joining_rows)
    plans = {OURS: (rules.best, ours), EQUAL: (rules.equal, monthly), HOLD: (rules.hold, joinings)}
    return {
        name: walk(rule, rules.market.returns, rows, rules.options.fee, cash)
        for name, (rule, rows) in plans.items()
    }


def _belief(outlook: Outlook, cash: float) -> StudentT:
    scales = np.sqrt(outlook.variances() * (_TAIL_FREEDOM - 2) / _TAIL_FREEDOM)
    return StudentT(outlook.means + cash, scales, _TAIL_FREEDOM)


def _listing_notes(assets: list[str], is_tradable: np.ndarray) -> list[str]:
    notes = []
    firsts = is_tradable.argmax(axis=0)
    start = is_tradable.any(axis=1).argmax()
    if len(late := np.flatnonzero(firsts > start)):
        names = listing([assets[asset] for asset in late], 4)
        notes.append(f"Joined the backtest late: {names}.")
    if len(fixed := np.flatnonzero(~is_tradable[-1])):
        names = listing([assets[asset] for asset in fixed], 4)
        notes.append(f"Left as held, for want of a fresh price or enough of them: {names}.")
    return notes
