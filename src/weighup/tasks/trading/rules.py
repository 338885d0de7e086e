"""The rules that are walked forward: weighup's own, equal weights and buy-and-hold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.tasks.trading.market import DELISTED, TRADING, Market
from weighup.tasks.trading.options import Limits, TradeOptions
from weighup.tasks.trading.outlook import ReturnModel
from weighup.tasks.trading.solver import best_weights


def tradable_of(market: Market, rows_needed: int) -> np.ndarray:
    """Whether each asset has a price to trust on each row, and enough of them before it."""
    return (market.states == TRADING) & market.is_seasoned(rows_needed)


@dataclass(frozen=True, eq=False)
class Rules:
    """What cannot be traded is held as it is, until it is delisted and goes at its last price."""

    market: Market
    is_tradable: np.ndarray
    model: ReturnModel
    limits: Limits
    options: TradeOptions

    def best(self, row: int, held: np.ndarray) -> np.ndarray:
        return self.best_keeping(row, held, self._kept(row, held))

    def best_keeping(self, row: int, held: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The best weights, where the assets that cannot be traded get those of `kept`."""
        self.model.advance(row)
        is_tradable = self.is_tradable[row]
        return best_weights(
            self.model.outlook(),
            self.options.risk_aversion,
            self.options.fee,
            held,
            np.where(is_tradable, self.limits.lower, kept),
            np.where(is_tradable, self.limits.upper, kept),
            self.options.cash_rate is not None,
        )

    def equal(self, row: int, held: np.ndarray) -> np.ndarray:
        is_tradable = self.is_tradable[row]
        kept = np.where(is_tradable, 0.0, self._kept(row, held))
        return kept + is_tradable * (1 - kept.sum()) / max(is_tradable.sum(), 1)

    def hold(self, row: int, held: np.ndarray) -> np.ndarray:
        """An asset that joins gets an equal weight, and the others make room in proportion.

        A halted one does so at its last price, or a holiday could keep a newcomer out for good.
        """
        is_new = self.joining_rows == row
        bought = is_new / np.count_nonzero(is_new | (held > 0))
        return bought + held * (1 - bought.sum())

    @cached_property
    def joining_rows(self) -> np.ndarray:
        """The row on which each asset can first be traded, or −1 if it never can."""
        return np.where(self.is_tradable.any(axis=0), self.is_tradable.argmax(axis=0), -1)

    def _kept(self, row: int, held: np.ndarray) -> np.ndarray:
        return held * (self.market.states[row] != DELISTED)
