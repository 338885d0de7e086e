"""From expected costs to actions: the rules first, and then the capacities.

An *offer* is an action's expected cost for a row, or infinity if the row may not have it. A row
that cannot be decided is offered `otherwise` alone, so it has the first claim on that action's
capacity, and is never given it against a rule.
"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from weighup.decisions.capacity import cheapest
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.periods import Groups


class Allocation(NamedTuple):
    """`choice` is each row's action, or −1. `prices` broadcast to (rows, actions).

    `values` has what one more place would save, for each action: on average, if it has groups.
    """

    choice: np.ndarray
    prices: np.ndarray
    values: np.ndarray


class Rationing(Protocol):
    """A way of meeting the capacities."""

    def choose(self, offers: np.ndarray, groups: Mapping[str, Groups]) -> Allocation: ...


def allocate(expected: np.ndarray, cases: CaseCosts) -> Allocation:
    """The cheapest actions that the rules allow, if these cases are one batch."""
    return Together(cases.costs).choose(make_offers(expected, cases)[0], cases.groups)


def make_offers(expected: np.ndarray, cases: CaseCosts) -> tuple[np.ndarray, np.ndarray]:
    """The offers, of shape (rows, actions), and the rows that cannot be decided."""
    costs, offers = cases.costs, expected
    if cases.can_forbid:
        possible = possible_costs(expected, cases)
        best = possible.argmin(axis=1)[:, None]  # or the first that is NaN
        hangs_on_a_rule = np.isnan(np.take_along_axis(cases.forbidden, best, axis=1)[:, 0])
        withheld = hangs_on_a_rule | ~np.isfinite(np.take_along_axis(possible, best, axis=1)[:, 0])
        offers = np.where((cases.forbidden == 0) & ~np.isnan(expected), expected, np.inf)
    else:
        withheld = np.isnan(expected).any(axis=1)
    if cases.doubtful is not None:
        withheld = withheld | cases.doubtful
    if withheld.any():
        offers = np.where(withheld[:, None], np.inf, offers)
        if isinstance(costs.otherwise, str):
            place = list(costs.actions).index(costs.otherwise)
            offers[withheld & (cases.forbidden[:, place] == 0), place] = 0.0
    return offers, withheld


def possible_costs(expected: np.ndarray, cases: CaseCosts) -> np.ndarray:
    """The expected costs, with infinity where an action is surely forbidden or has no capacity."""
    return np.where((cases.forbidden == 1) | closed(cases.costs), np.inf, expected)


def closed(costs: Costs) -> np.ndarray:
    """Which actions have a limit of 0."""
    return np.array([a in costs.limit_of and costs.limit_of[a].is_zero for a in costs.actions])


def luck_of(offers: np.ndarray) -> float:
    """A number from 0 to 1 that is as good as random, but always the same for one batch."""
    return zlib.crc32(np.ascontiguousarray(offers, np.float32).data) / 2**32


@dataclass(frozen=True, eq=False)
class Together:
    """The rows are one batch, and get the assignment of least total cost.

    A share of the rows is rounded down. If that would cost more than a twentieth of its places and
    the rounding is `fair`, it is rounded up as often as makes the share hold on average.
    """

    costs: Costs
    fair: bool = False

    def choose(self, offers: np.ndarray, groups: Mapping[str, Groups]) -> Allocation:
        if not self.costs.capacity or not len(offers):
            free = np.zeros(offers.shape[1])
            return Allocation(cheapest(offers), free, free)
        from weighup.decisions.places import Places, assign_places, entry_prices

        limits = self.costs.limits(len(offers), luck_of(offers) if self.fair else 0.0)
        places = {}
        for place, (action, limit) in enumerate(zip(self.costs.actions, limits, strict=True)):
            if action in groups:
                rooms = groups[action].rooms(self.costs.limit_of[action].count)
                places[place] = Places(groups[action].of_row, rooms)
            elif limit is not None:
                places[place] = Places.for_all(len(offers), limit)
        choice, by_group = assign_places(offers, places)
        prices, values = np.zeros(offers.shape), np.zeros(offers.shape[1])
        for place, own in places.items():
            prices[:, place] = by_group[place][own.of_row]
            values[place] = by_group[place][np.bincount(own.of_row).nonzero()].mean()
        if not groups:
            return Allocation(choice, values, values)
        entries = entry_prices(offers, choice, places, by_group)
        for place, action in enumerate(self.costs.actions):
            if action in groups:
                without = choice != place
                prices[without, place] = entries[place][groups[action].of_row[without]]
        return Allocation(choice, prices, values)
