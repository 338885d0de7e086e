"""The cheapest assignment where limits hold for groups of rows, and some actions are not allowed.

A row's *gain* from a limited action is what it saves over the row's best action without a limit.
With one limited action, each group's places go to its largest gains. With several, it is a
transport problem: `capacity.assign` solves it if there are no groups, and else `Claims`.
"""

from dataclasses import dataclass

import numpy as np

from weighup.decisions.capacity import assign, cheapest, unit_values
from weighup.decisions.transport import Claims, ranks_within


@dataclass(frozen=True, eq=False)
class Places:
    """One action's capacity: each row's group, and how many rows of each group may take it."""

    of_row: np.ndarray
    rooms: np.ndarray

    @classmethod
    def for_all(cls, rows: int, room: int) -> "Places":
        return cls(np.zeros(rows, np.intp), np.array([room]))

    def is_enough_for(self, taken: np.ndarray) -> bool:
        wanted = np.bincount(self.of_row[taken], minlength=len(self.rooms))
        return bool((wanted <= self.rooms).all())


def assign_places(
    offers: np.ndarray, places: dict[int, Places]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Each row's action, or −1, and for each limited action what one more place saves each group.

    As many rows as possible get an action. `offers` are infinite where an action is not allowed.
    """
    choice = cheapest(offers)
    if all(own.is_enough_for(choice == action) for action, own in places.items()):
        return choice, {action: np.zeros(len(own.rooms)) for action, own in places.items()}
    if len(places) > 1 and all(len(own.rooms) == 1 for own in places.values()):
        return _without_groups(offers, choice >= 0, places)

    is_limited = np.isin(np.arange(offers.shape[1]), list(places))
    unlimited = np.where(is_limited, np.inf, offers)
    fallback = cheapest(unlimited)
    if len(places) == 1:
        ((action, own),) = places.items()
        rows = np.flatnonzero(choice == action)
        gains = unlimited[rows].min(axis=1) - offers[rows, action]
        loses = ranks_within(own.of_row[rows], gains) >= own.rooms[own.of_row[rows]]
        choice[rows[loses]] = fallback[rows[loses]]
        return choice, {action: _best_left_out(own, rows[loses], gains[loses])}
    return _with_groups(offers, fallback, places)


def entry_prices(
    offers: np.ndarray,
    choice: np.ndarray,
    places: dict[int, Places],
    prices: dict[int, np.ndarray],
) -> dict[int, np.ndarray]:
    """For each limited action and group, the gain that a row must pass to take another's place.

    A row with a place keeps it while it beats the best one left out, whose gain is the group's
    price. One without must beat the weakest that has one. In a small group the two are far apart.
    """
    charged = offers.copy()
    for action, own in places.items():
        charged[:, action] += prices[action][own.of_row]
    entries = {}
    for action, own in places.items():
        rows = np.flatnonzero(choice == action)
        others = np.delete(charged[rows], action, axis=1).min(axis=1, initial=np.inf)
        weakest = np.full(len(own.rooms), np.inf)
        np.minimum.at(weakest, own.of_row[rows], others - offers[rows, action])
        is_full = np.bincount(own.of_row[rows], minlength=len(own.rooms)) >= own.rooms
        entries[action] = np.where(is_full & np.isfinite(weakest), weakest, prices[action])
    return entries


def _best_left_out(own: Places, rows: np.ndarray, gains: np.ndarray) -> np.ndarray:
    prices, finite = np.zeros(len(own.rooms)), np.isfinite(gains)
    np.maximum.at(prices, own.of_row[rows[finite]], gains[finite])
    return prices


def _regrets(offers: np.ndarray) -> tuple[np.ndarray, float]:
    """Each offer less its row's best, and a cost of no action that no chain of moves can reach."""
    best = offers.min(axis=1, keepdims=True)
    regrets = offers - np.where(np.isfinite(best), best, 0)
    largest = regrets.max(initial=0, where=np.isfinite(regrets))
    return regrets, (largest or 1.0) * 2 * offers.shape[1]


def _without_groups(
    offers: np.ndarray, open_rows: np.ndarray, places: dict[int, Places]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    actions, offers = offers.shape[1], offers[open_rows]
    limits = [int(places[a].rooms[0]) if a in places else None for a in range(actions)]
    if np.isfinite(offers).all():
        chosen, values = assign(offers, limits)
    else:
        # A last column stands for no action, and is cheaper than one that is not allowed.
        regrets, penalty = _regrets(offers)
        padded = np.c_[np.minimum(regrets, 2 * penalty), np.full(len(offers), penalty)]
        chosen = assign(padded, [*limits, None])[0]
        chosen[chosen == actions] = -1
        values = unit_values(offers, chosen)
    choice = np.full(len(open_rows), -1)
    choice[open_rows] = chosen
    return choice, {action: values[[action]] for action in places}


def _with_groups(
    offers: np.ndarray, fallback: np.ndarray, places: dict[int, Places]
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Each group of each limited action is a pool of places."""
    regrets, penalty = _regrets(offers)
    without = np.where(fallback < 0, penalty, regrets[np.arange(len(offers)), fallback])
    limited = np.array(list(places))
    gains = without[:, None] - regrets[:, limited]
    rows = np.flatnonzero((gains > 0).any(axis=1))
    firsts = np.cumsum([0, *(len(own.rooms) for own in places.values())])
    rooms = np.concatenate([own.rooms for own in places.values()])

    choice, prices = fallback.copy(), np.zeros(len(rooms))
    if len(rows):
        pools = np.transpose([own.of_row[rows] for own in places.values()]) + firsts[:-1]
        winners, prices = Claims(gains[rows], pools, rooms).settle()
        winning_rows, actions = winners.nonzero()
        choice[rows[winning_rows]] = limited[actions]
    # A place that only a row with no other action is waiting for has no price in money.
    prices = np.where(prices < penalty / 2, prices, 0.0)
    return choice, dict(zip(places, np.split(prices, firsts[1:-1]), strict=True))
