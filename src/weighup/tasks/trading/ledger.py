"""A portfolio through time: its weights drift with prices, and its trades pay fees."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from weighup.errors import InputError
from weighup.numerics.jit import jit

#: Given a row and the weights held at its close, the weights to move to.
Rule = Callable[[int, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Record:
    """For each period after the first trade: its net return, and the turnover at its start.

    Turnover is what was bought plus what was sold, as a share of the portfolio. `targets` has the
    weights that were chosen on each of the `rows`, and `held` those at the end.
    """

    returns: np.ndarray
    turnover: np.ndarray
    rows: np.ndarray
    targets: np.ndarray
    held: np.ndarray


def walk(
    rule: Rule, returns: np.ndarray, is_trading: np.ndarray, fee: float, cash: float
) -> Record:
    """Start in cash, which earns `cash` a row, and follow the rule on each row that `is_trading`.

    The last row has no period after it, and so no trade.
    """
    last = len(returns) - 1
    rows = np.flatnonzero(is_trading[:last])
    net, turnover = np.zeros(last + 1), np.zeros(last + 1)
    held = np.zeros(returns.shape[1])
    targets = np.empty((len(rows), len(held)))
    ends = [*rows[1:].tolist(), last]
    for place, (row, end) in enumerate(zip(rows.tolist(), ends, strict=False)):
        targets[place] = rule(row, held)
        span = slice(row + 1, end + 1)
        turnover[row + 1] = _trade_and_hold(
            held, targets[place], returns[span], fee, cash, net[span]
        )
        if turnover[row + 1] < 0:
            raise InputError(
                "In the backtest the portfolio lost all that it had. Limit its positions with "
                "--min-weight and --max-weight, and check the prices for zeros."
            )
    first = rows[0] + 1 if len(rows) else last + 1
    return Record(net[first:], turnover[first:], rows, targets, held)


@jit
def purchases_after_fees(bought: float, sold: float, fee: float) -> float:
    """Fees come out of the purchases, so an asset that is not traded is not touched to pay them."""
    return max(bought - fee * sold, 0.0) / (1 + fee)


@jit
def _trade_and_hold(
    held: np.ndarray,
    target: np.ndarray,
    returns: np.ndarray,
    fee: float,
    cash_return: float,
    net: np.ndarray,
) -> float:
    """Update `held` and fill `net`. Return the turnover, or −1 if nothing is left."""
    bought = sold = 0.0
    for i in range(len(held)):
        bought += max(target[i] - held[i], 0.0)
        sold += max(held[i] - target[i], 0.0)
    afforded = purchases_after_fees(bought, sold, fee)
    share = afforded / bought if bought > 0 else 0.0
    cash = 1 - fee * (afforded + sold)
    for i in range(len(held)):
        held[i] = held[i] + share * (target[i] - held[i]) if target[i] > held[i] else target[i]
        cash -= held[i]

    for row in range(len(returns)):
        cash *= 1 + cash_return
        wealth = cash
        for i in range(len(held)):
            held[i] *= 1 + returns[row, i]
            wealth += held[i]
        if not wealth > 1e-12:
            return -1.0
        net[row] = wealth - 1
        cash /= wealth
        for i in range(len(held)):
            held[i] /= wealth
    return afforded + sold
