"""What `trade` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.assessment.intervals import Interval
from weighup.data.frames import of_same_kind
from weighup.dataset.result_tables import beside
from weighup.distributions.student import StudentT
from weighup.tasks.trading.holdings import Holdings
from weighup.tasks.trading.ledger import Record, purchases_after_fees
from weighup.tasks.trading.options import TradeOptions
from weighup.tasks.trading.outlook import Outlook
from weighup.tasks.trading.verdict import Performance, verdict_of

OURS, EQUAL, HOLD = "weighup", "equal_weights", "buy_and_hold"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`outlook` is what the weights were chosen under, and `belief` each asset's next return.

    `records` and `performance` are by portfolio, and the latter is empty if the past is too short.
    `like` is an empty frame of the kind that the user gave.
    """

    options: TradeOptions
    assets: list[str]
    times: pl.Series
    periods_per_year: float
    holdings: Holdings
    target: np.ndarray
    outlook: Outlook
    belief: StudentT
    records: dict[str, Record]
    performance: dict[str, Performance]
    signal_slopes: dict[str, float]
    asset_notes: list[str | None]
    event_rows: pl.DataFrame
    notes: list[str]
    like: Any

    @property
    def weights(self) -> dict[str, float]:
        """Each asset's share of the portfolio for the next period."""
        return dict(zip(self.assets, self.target.tolist(), strict=True))

    @property
    def cash(self) -> float:
        """The share that is left in cash."""
        return round(1 - float(self.target.sum()), 9) + 0.0

    @property
    def gain(self) -> Interval | None:
        """The backtest's yearly gain over equal weights, at their risk, with its 90% interval."""
        return self.performance[EQUAL].gain if self.performance else None

    @property
    def verdict(self) -> str:
        """What `gain` shows: "better", "no better", "worse" or "untested"."""
        return verdict_of(self.performance[EQUAL]) if self.performance else "untested"

    @cached_property
    def trades(self) -> pl.DataFrame:
        """`table`, as a Polars frame."""
        change = self.target - self.holdings.weights
        columns: dict[str, Any] = {
            "asset": self.assets,
            "held": self.holdings.weights,
            "weight": self.target,
            "trade": change,
        }
        if self.holdings.worth is not None:
            amounts = change * self.holdings.worth
            if bought := amounts[change > 0].sum():
                sold = -amounts[change < 0].sum()
                amounts[change > 0] *= purchases_after_fees(bought, sold, self.options.fee) / bought
            columns["trade_amount"] = amounts
        is_judged = np.array([note is None for note in self.asset_notes])
        year = np.where(is_judged, self.periods_per_year, np.nan)
        columns["expected_return"] = self.belief.mean() * year
        columns["volatility"] = self.belief.std() * np.sqrt(year)
        columns["notes"] = pl.Series(self.asset_notes, dtype=pl.String)
        return pl.DataFrame(columns, nan_to_null=True)

    @cached_property
    def periods(self) -> pl.DataFrame:
        """`backtest`, as a Polars frame."""
        ours = self.records[OURS]
        columns = {"return": ours.returns, "turnover": ours.turnover}
        columns |= {name: self.records[name].returns for name in (EQUAL, HOLD)}
        return beside(self.times.tail(len(ours.returns)).to_frame(), columns)

    @cached_property
    def table(self) -> Any:
        """Each `asset`, its weight as `held`, its new `weight`, and the `trade` between them.

        Its `expected_return` and `volatility` are the next period's, at a yearly rate.
        """
        return of_same_kind(self.trades, self.like)

    @cached_property
    def backtest(self) -> Any:
        """Each past period's end, `return` net of fees and `turnover`, and the rivals' returns."""
        return of_same_kind(self.periods, self.like)

    @cached_property
    def past_weights(self) -> Any:
        """The weights that the backtest chose at the close of each row on which it could trade."""
        ours = self.records[OURS]
        columns = dict(zip(self.assets, ours.targets.T, strict=True))
        return of_same_kind(beside(self.times.gather(ours.rows).to_frame(), columns), self.like)

    @cached_property
    def events(self) -> Any:
        """Every split, large move, bad tick, gap and delisting that was noticed."""
        return of_same_kind(self.event_rows, self.like)
