"""Meeting the capacities when cases come one or a few at a time, and none can be taken back.

A limited action is charged a price from its `Demand`. For a share it is the same for every case,
unless clearly more or less than the share has been used. For a count per period it follows the
places that are left and the cases that are still to come, and is infinite once the places are gone.
"""

import math
import os
import threading
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from weighup.decisions.allocation import Allocation, Rationing, Together, closed, luck_of
from weighup.decisions.budget import Account
from weighup.decisions.costs import Costs
from weighup.decisions.demand import Demand, standing_prices
from weighup.decisions.limits import Limit
from weighup.decisions.periods import Groups
from weighup.errors import InputError

#: A batch in which a share comes to fewer places than this is decided case by case.
FEWEST_PLACES = 3
#: So is one of fewer cases than this, under a budget per case.
FEWEST_FOR_A_BUDGET = 30

_GOLDEN = (math.sqrt(5) - 1) / 2  # steps of this size cover the range from 0 to 1 most evenly
_QUIET = 0.15  # the quantile of the past periods' sizes that counts as a quiet one
_FEWEST_PERIODS, _RECENT_PERIODS = 3, 8  # from which the size of the next is foreseen

#: A case's group for each limited action that has groups: its key, and how far into its period.
Turn = Mapping[str, tuple[Any, float | None]]

_lock = threading.Lock()


def _unlock_in_child() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)


@dataclass(slots=True)
class Counter:
    """The cases that one group has had, and how many of them took the action."""

    #: The sizes that such a group may have in the end.
    sizes: list[float]
    #: The share of a period's cases that had usually come by the time of its first.
    began: float = 0.0
    seen: int = 0
    used: int = 0


class Usage:
    """What this process has handed out so far. It is never saved."""

    def __init__(self) -> None:
        self.counters: dict[tuple[str, int | str], dict[Any, Counter]] = {}
        self.luck: float | None = None
        self.account = Account()


class Rationer:
    """Inside `with rationer.lock`, call `prices`, choose, and then `record` the choice."""

    def __init__(
        self,
        costs: Costs,
        demand: dict[str, Demand],
        usage: Usage,
        budget_price: float | None = None,
    ) -> None:
        self.costs, self.demand, self.usage = costs, demand, usage
        self.budget_price = budget_price
        self.names = list(costs.actions)
        self.fixed = np.where(closed(costs), math.inf, 0.0).tolist()
        self.limited = [
            (self.names.index(action), action, limit)
            for action, limit in costs.limit_of.items()
            if not limit.is_zero
        ]
        self.shares = {action: float(limit.share or 0) for _, action, limit in self.limited}
        self.arrivals = {action: own.arrivals.tolist() for action, own in demand.items()}
        self.standing = standing_prices(demand, self.names)

    @property
    def lock(self) -> threading.Lock:
        return _lock

    @property
    def knows_prices(self) -> bool:
        """Whether `standing` says what each capacity is usually worth."""
        return all(
            action in self.demand and (limit.share or len(self.demand[action].sizes))
            for _, action, limit in self.limited
        )

    def for_batch(self, rows: int) -> Rationing:
        """How a batch of this many rows meets the capacities."""
        return InTurn(self, {}) if self.suits_batch(rows) else InBatches(self.costs, self.demand)

    def suits_batch(self, rows: int) -> bool:
        """Whether a batch is too small for its own best cases to stand for the best of all."""
        is_small = [0 < share * rows < FEWEST_PLACES - 1e-9 for share in self.shares.values()]
        if allowance := self.costs.allowance:
            is_priced = allowance.is_per_case and self.budget_price is not None
            is_small.append(is_priced and rows < FEWEST_FOR_A_BUDGET)
        return bool(is_small) and all(is_small) and self.knows_prices

    def check(self) -> None:
        """Refuse limits that cannot be met one case at a time."""
        if (allowance := self.costs.allowance) and not allowance.is_per_case:
            raise InputError(
                f"The budget is {allowance.amount:g} for a whole batch, which means nothing for "
                'one case. Write an average, such as "0.05 per case", or decide the cases together.'
            )
        if allowance and self.budget_price is None:
            raise InputError(
                "One case at a time, a budget is met by a price that is found at the fit. Fit with "
                "these costs, or give --out."
            )
        for _, action, limit in self.limited:
            if limit.is_bare_count:
                raise InputError(
                    f"The capacity of {action!r} is {limit.count}, a count for a whole batch, "
                    f'which means nothing for one case. Write "{limit.count} per day" (or per '
                    'hour, week or month), or a share like "5%". Or decide the cases together, as '
                    "a table or with --out."
                )
            if limit.share and action not in self.demand:
                raise InputError(
                    f"One case at a time, the share of {action!r} is met by a price that is found "
                    "at the fit. Fit with these costs, or give --out."
                )

    def prices(self, turn: Turn) -> tuple[list[float], list[Counter]]:
        """Each action's price for the next case, and the counters of its groups."""
        prices, counters = self.fixed.copy(), []
        luck = self.usage.luck = ((self.usage.luck or 0.0) + _GOLDEN) % 1
        for place, action, limit in self.limited:
            key, passed = turn.get(action, (None, None))
            arrived = self._arrived(action, passed)
            counter = self._counter(action, limit, key, arrived)
            surplus = 0.0
            if limit.is_grouped:
                share = _pace(counter, limit.count, arrived)
            else:
                share = _steered(counter, self.shares[action])
                surplus = counter.used - self.shares[action] * counter.seen
            if share <= 0:
                prices[place] = math.inf
            elif share < 1 and action in self.demand:
                # Tied cases are as good as each other, so they can make up for any surplus.
                prices[place] = self.demand[action].price(share, luck + surplus / 10)
            counters.append(counter)
        return prices, counters

    def budget_charges(self, charged: np.ndarray, uses: np.ndarray) -> np.ndarray:
        """What the budget adds to each action of the next case, whose other costs are `charged`."""
        assert self.costs.allowance is not None
        assert self.budget_price is not None
        price = self.usage.account.price(self.budget_price, self.costs.allowance.amount, uses)
        if price < math.inf:
            return price * uses
        least = uses.min(where=np.isfinite(charged), initial=math.inf)
        return np.where(uses > least, math.inf, 0.0)

    def record(self, counters: list[Counter], choice: int) -> None:
        for (place, _, _), counter in zip(self.limited, counters, strict=True):
            counter.seen += 1
            counter.used += place == choice

    def _arrived(self, action: str, passed: float | None) -> float | None:
        """The share of a period's cases that have usually come by now, if that is known."""
        arrivals = self.arrivals.get(action)
        if passed is None or not arrivals:
            return None
        after = bisect_left(arrivals, passed)
        earlier = arrivals[after - 1] if after else 0.0
        later = arrivals[after] if after < len(arrivals) else 1.0
        within = (passed - earlier) / (later - earlier) if later > earlier else 0.0
        return min(max((after - 0.5 + within) / len(arrivals), 0.0), 1.0)

    def _counter(self, action: str, limit: Limit, key: Any, arrived: float | None) -> Counter:
        own = self.usage.counters.setdefault((action, limit.written), {})
        if key not in own:
            sizes = self.demand[action].sizes.tolist() if action in self.demand else []
            if limit.period:
                recent = list(islice(reversed(own), _RECENT_PERIODS))
                if not sizes or _are_complete(recent, key):
                    sizes = [own[each].seen for each in recent]
            own[key] = Counter(sizes, arrived or 0.0)
        return own[key]


def _are_complete(recent: list[Any], key: Any) -> bool:
    """Whether enough periods have gone by in order, newest first, to say more than the fit did."""
    keys = [key, *recent]
    if len(recent) < _FEWEST_PERIODS or not all(isinstance(each, float) for each in keys):
        return False
    return keys == sorted(keys, reverse=True)


def _steered(counter: Counter, share: float) -> float:
    """The share to aim at, which is the stated one while chance explains how much has been used.

    Past that slack it falls, to nothing at twice the slack. Too little use is less urgent.
    """
    due = share * counter.seen
    excess = (counter.used - due) / (2 + 1.5 * math.sqrt(due))
    if excess > 1:
        return share * (2 - excess)
    return share * min(-1 - excess, 2.0) if excess < -2 else share


def _pace(counter: Counter, count: int, arrived: float | None) -> float:
    """The share of a group's remaining cases for which there is still room."""
    room, seen = count - counter.used, counter.seen
    if room <= 0 or not counter.sizes:
        return float(room > 0)
    larger = [size - seen for size in counter.sizes if size > seen]
    to_come = sum(larger) / len(larger) if larger else 1 + seen / 10
    if arrived is not None:
        usual, elapsed = sum(counter.sizes) / len(counter.sizes), arrived - counter.began
        # Cases that are replayed, or that all carry one time, say nothing by the clock.
        if 20 * elapsed * usual >= seen:
            # A busy or a quiet period shows in its own pace, to which the past adds a fifth.
            size = (seen + usual / 5) / (elapsed + 1 / 5)
            to_come = 1 + size * (1 - arrived)
    return room / to_come


@dataclass(frozen=True, eq=False)
class InTurn:
    """The rows are decided one after another, each in the groups of `turn`."""

    rationer: Rationer
    turn: Turn
    #: Under a budget, what each row's actions would use of it.
    uses: np.ndarray | None = None

    def choose(self, offers: np.ndarray, groups: Mapping[str, Groups]) -> Allocation:
        rationer = self.rationer
        choice, prices = np.empty(len(offers), np.intp), np.empty(offers.shape)
        with rationer.lock:
            if rationer.usage.luck is None:  # so that many short runs do not all start alike
                rationer.usage.luck = luck_of(offers)
            for row, own in enumerate(offers):
                prices[row], counters = rationer.prices(self.turn)
                if self.uses is not None:
                    prices[row] += rationer.budget_charges(own + prices[row], self.uses[row])
                charged = own + prices[row]
                choice[row] = charged.argmin() if charged.min() < math.inf else -1
                rationer.record(counters, int(choice[row]))
                if self.uses is not None and (allowance := rationer.costs.allowance):
                    used = self.uses[row, choice[row]] if choice[row] >= 0 else 0.0
                    rationer.usage.account.record(allowance.amount, used)
        return Allocation(choice, prices, rationer.standing)


@dataclass(frozen=True, eq=False)
class InBatches:
    """The rows are decided together, but may be only a part of their period's cases.

    Such a part must leave places for the other parts, of which it knows nothing. So it is charged
    the price at which a usual period just fills its places.
    """

    costs: Costs
    demand: dict[str, Demand]

    def choose(self, offers: np.ndarray, groups: Mapping[str, Groups]) -> Allocation:
        together, charges = Together(self.costs, fair=True), {}
        for place, action in enumerate(self.costs.actions):
            demand = self.demand.get(action)
            if demand is None or not self.costs.limit_of[action].period:
                continue
            if (is_part := _are_parts(groups[action], demand)).any():
                price = demand.price(demand.share, luck_of(offers))
                charges[place] = price * is_part[groups[action].of_row]
        if not charges:
            return together.choose(offers, groups)

        charged = np.zeros(offers.shape)
        for place, charge in charges.items():
            charged[:, place] = charge
        choice, prices, values = together.choose(offers + charged, groups)
        return Allocation(choice, prices + charged, values + charged.mean(axis=0))


def _are_parts(periods: Groups, demand: Demand) -> np.ndarray:
    """Which of a batch's periods are clearly not whole. A batch of three or more has whole ones."""
    counts = periods.counts()
    if len(counts) > 2 or not len(demand.sizes):
        return np.zeros(len(counts), bool)
    quiet = np.quantile(demand.sizes, _QUIET)
    are_parts = counts < quiet / 3
    if periods.passed is None or not periods.passed.any() or not len(demand.arrivals):
        return are_parts
    # Times of day tell a quiet day, whose cases are spread over it, from an hour of a usual one.
    for period in range(len(counts)):
        passed = periods.passed[periods.of_row == period]
        spanned = np.mean((demand.arrivals >= passed.min()) & (demand.arrivals <= passed.max()))
        are_parts[period] = spanned < 0.7 and counts[period] < 0.7 * np.median(demand.sizes)
    return are_parts
