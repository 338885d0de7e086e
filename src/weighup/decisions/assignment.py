"""Capacity for more rows than memory holds, still exactly.

A sample gives rough prices. At those, most rows have an action that is cheapest by a wide margin,
and only the rest are held and assigned. If the exact prices then differ by less than that margin,
no other row would have moved. Otherwise the margin is widened.

With rules, or with limits per period, every row whose cheapest action is a limited one is held.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from weighup.decisions.allocation import Allocation, luck_of
from weighup.decisions.capacity import assign, cheapest
from weighup.decisions.costs import Costs
from weighup.decisions.periods import Groups
from weighup.decisions.places import Places, assign_places, entry_prices

HELD = 100_000  # rows, at first


@dataclass(frozen=True, eq=False)
class Assignment:
    """Capacities that were settled over all the parts of a table.

    Each part has the `rows` that were held, with their `choices`. Any other row takes its cheapest
    action at the `rough` prices. `by_group` has the prices of each action whose limit has groups:
    its position, and for each group's key its price and its entry price.
    """

    prices: np.ndarray
    rough: np.ndarray
    rows: list[np.ndarray]
    choices: list[np.ndarray]
    by_group: dict[str, tuple[int, dict[Any, tuple[float, float]]]] = field(default_factory=dict)

    def of_part(self, number: int) -> "Assignment":
        return replace(self, rows=[self.rows[number]], choices=[self.choices[number]])

    def choose(self, offers: np.ndarray, groups: Mapping[str, Groups] | None = None) -> Allocation:
        """For the rows of the first part."""
        choice = cheapest(offers + self.rough)
        choice[self.rows[0]] = self.choices[0]
        if not groups:
            return Allocation(choice, self.prices, self.prices)
        prices = np.tile(self.prices, (len(offers), 1))
        for action, own in groups.items():
            place, prices_of = self.by_group[action]
            both = np.array([prices_of.get(key, (0.0, 0.0)) for key in own.keys]).reshape(-1, 2)
            prices[:, place] = np.where(choice == place, *both[own.of_row].T)
        return Allocation(choice, prices, self.prices)


def assign_contenders(
    parts: Iterable[tuple[np.ndarray, Mapping[str, Groups]]], costs: Costs
) -> Assignment:
    """Each of the `parts` has its rows' offers and groups. One pass is enough."""
    names = list(costs.actions)
    limited = {action: names.index(action) for action in costs.capacity}
    number_of: dict[str, dict[Any, int]] = {}  # each group's number in the whole table
    held_groups: dict[str, list[np.ndarray]] = {}
    total, rows, held = 0, [], []
    for offers, groups in parts:
        total += len(offers)
        rows.append(np.flatnonzero(np.isin(cheapest(offers), list(limited.values()))))
        held.append(offers[rows[-1]])
        for action, own in groups.items():
            known = number_of.setdefault(action, {})
            numbers = np.array([known.setdefault(key, len(known)) for key in own.keys], np.intp)
            held_groups.setdefault(action, []).append(numbers[own.of_row[rows[-1]]])

    offers, places = np.concatenate(held), {}
    for action, place in limited.items():
        room = costs.limit_of[action].places(total, luck_of(offers))
        if action in held_groups:
            rooms = np.full(len(number_of[action]), room)
            places[place] = Places(np.concatenate(held_groups[action]), rooms)
        else:
            places[place] = Places.for_all(len(offers), room)
    choice, found = assign_places(offers, places)
    prices = np.array([found[a].mean() if a in found else 0.0 for a in range(len(names))])
    entries, by_group = entry_prices(offers, choice, places, found), {}
    for action, known in number_of.items():
        place = limited[action]
        both = zip(found[place].tolist(), entries[place].tolist(), strict=True)
        by_group[action] = place, dict(zip(known, both, strict=True))
    choices = np.split(choice, np.cumsum([*map(len, rows)])[:-1])
    return Assignment(prices, np.zeros(len(names)), rows, choices, by_group)


def assign_in_parts(
    parts: Callable[[], Iterable[np.ndarray]], limits_for: Callable[[int], list[int | None]]
) -> Assignment:
    """`parts()` yields expected costs of shape (rows, actions). A row with NaN gets no action."""
    total = sum(map(len, parts()))
    limits = np.array([total if limit is None else limit for limit in limits_for(total)])
    share, random = min(HELD / max(total, 1), 1), np.random.default_rng(0)
    sample = np.concatenate(
        [part[(random.random(len(part)) < share) & ~np.isnan(part).any(axis=1)] for part in parts()]
    )
    rough = assign(
        sample,
        np.ceil(limits * (len(sample) + 1) / max(total, 1) * max(total / max(limits.sum(), 1), 1))
        .astype(int)
        .tolist(),
    )[1]
    while True:
        margin = (
            np.inf
            if share >= 1 or not len(sample)
            else np.quantile(_margins(sample + rough), share)
        )
        rows, held, room = [], [], limits.copy()
        for part in parts():
            margins = _margins(part + rough)
            rows.append(np.flatnonzero(margins <= margin))
            held.append(part[rows[-1]])
            room -= np.bincount(
                (part + rough)[margins > margin].argmin(axis=1), minlength=len(room)
            )
        if room.min() >= 0 and (room.sum() >= sum(map(len, rows)) or margin == np.inf):
            choice, prices = assign(np.concatenate(held), room.tolist())
            if np.ptp(prices - rough) <= margin:
                return Assignment(
                    prices, rough, rows, np.split(choice, np.cumsum([*map(len, rows)])[:-1])
                )
        share *= 4


def _margins(charged: np.ndarray) -> np.ndarray:
    """How much dearer each row's second action is than its first, or NaN."""
    ranked = np.sort(charged, axis=1)
    return ranked[:, min(1, charged.shape[1] - 1)] - ranked[:, 0] + 0 * ranked[:, -1]
