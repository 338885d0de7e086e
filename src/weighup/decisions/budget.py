"""A budget: a limit on the expected total of what the chosen actions use.

It is met by a price on each unit used (a Lagrange multiplier). In a batch that is the lowest price
at which the total fits. Cases that come one at a time pay the price that the fit found, and an
`Account` keeps their running total near the allowance.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from weighup.errors import InputError
from weighup.wording import amount

_PER_CASE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:per\s+|/\s*)case", re.IGNORECASE)
_GOLDEN = (math.sqrt(5) - 1) / 2
#: Cases that gain alike are told apart by prices that differ by this share.
_TIE = 1e-6
_HALVINGS = 64


@dataclass(frozen=True)
class Allowance:
    """An `amount` for a whole batch, or on average for each case.

    >>> Allowance.of("0.05 per case").for_cases(200), Allowance.of(500).for_cases(200)
    (10.0, 500.0)
    """

    amount: float
    is_per_case: bool

    @classmethod
    def of(cls, given: Any) -> "Allowance":
        if isinstance(given, str) and (found := _PER_CASE.fullmatch(given.strip())):
            return cls(float(found[1]), True)
        if isinstance(given, Real) and not isinstance(given, bool) and 0 <= float(given) < 1e300:
            return cls(float(given), False)
        raise InputError(
            f"The budget's total is {given!r}. Give an amount of 0 or more for a whole batch, or "
            'an average such as "0.05 per case".'
        )

    def for_cases(self, count: int) -> float:
        return self.amount * count if self.is_per_case else self.amount


def total_used(uses: np.ndarray, choice: np.ndarray) -> float:
    """`uses` has shape (rows, actions). A row without an action uses nothing."""
    return float(uses[np.arange(len(choice)), choice][choice >= 0].sum())


def budget_prices(
    offers: np.ndarray, uses: np.ndarray, total: float, choose: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Each row's price for a unit used, at which what `choose` picks just fits in the total."""
    ties = 1 + _TIE * (np.arange(len(offers)) * _GOLDEN % 1)
    total += 1e-9 * abs(total)

    def used_at(price: float) -> tuple[float, np.ndarray]:
        choice = choose(offers + (price * ties)[:, None] * uses)
        return total_used(uses, choice), choice

    used, too_dear = used_at(0.0)
    if used <= total:
        return np.zeros(len(offers))
    low = 0.0
    high = (np.ptp(offers[np.isfinite(offers)]) or 1.0) / (np.ptp(uses) or 1.0)
    for _ in range(10):
        used, affordable = used_at(high)
        if used <= total:
            break
        low, high = high, 16 * high
    else:
        raise InputError(
            f"The budget allows {amount(total)} for these cases, but the most frugal actions that "
            f"they may get use {amount(used)}. Raise it, or add an action that uses less."
        )
    for _ in range(_HALVINGS):
        if np.count_nonzero(too_dear != affordable) <= 1:
            break
        middle = (low + high) / 2
        used, choice = used_at(middle)
        if used <= total:
            high, affordable = middle, choice
        else:
            low, too_dear = middle, choice
    return high * ties


@dataclass(slots=True)
class Account:
    """What the cases so far were allowed, less what they used."""

    balance: float = 0.0
    seen: int = 0
    #: The most that an action of one case could have used.
    largest: float = 0.0

    def price(self, usual: float, per_case: float, uses: np.ndarray) -> float:
        """The price of a unit for the next case, whose actions have these `uses`.

        Within what chance explains, the balance only settles ties. Past that a debt closes the
        budget, and a surplus lowers the price.
        """
        self.largest = max(self.largest, float(np.abs(uses).max()))
        slack = 2 * self.largest + 1.5 * math.sqrt(per_case * self.seen * self.largest)
        if self.balance < -slack or not per_case:
            return math.inf
        if self.balance > 2 * slack:
            return usual * 2 * slack / self.balance
        return usual * (1 - 10 * _TIE if self.balance >= 0 else 1 + 10 * _TIE)

    def record(self, per_case: float, used: float) -> None:
        self.balance += per_case - used
        self.seen += 1
