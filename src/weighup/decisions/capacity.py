"""The cheapest assignment of rows to actions when some actions are limited, exactly.

One limit is a sort. Several make a transport problem, solved by successive shortest paths on the
small graph of actions: every row starts on its cheapest action, and while an action is over its
limit, one row moves along each edge of the cheapest chain to an action with room. The edge a → b
costs the least that any row on a would lose by moving to b, which a heap keeps at hand.
"""

from collections.abc import Sequence

import numpy as np

from weighup.errors import InputError
from weighup.numerics.jit import jit


def assign(costs: np.ndarray, limits: Sequence[int | None]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's action, and how much one more unit of each action's capacity would save.

    >>> assign(np.array([[9.0, 1.0], [5.0, 1.0], [3.0, 1.0]]), [None, 1])
    (array([1, 0, 0]), array([0., 4.]))
    """
    rows, actions = costs.shape
    room = np.array([rows if limit is None else min(limit, rows) for limit in limits])
    if room.sum() < rows:
        raise InputError(
            f"The capacities allow {room.sum():,} actions in all, for {rows:,} cases. "
            "Raise one, or leave an action without a limit."
        )
    chosen = costs.argmin(axis=1)
    if (np.bincount(chosen, minlength=actions) <= room).all():
        return chosen, np.zeros(actions)
    if len(limited := np.flatnonzero(room < rows)) == 1:
        _evict(costs, chosen, limited[0], room[limited[0]])
    else:
        movable = room[chosen] < rows  # a row whose first choice has no limit keeps it
        moved = chosen[movable]
        _transport(np.ascontiguousarray(costs[movable]), moved, np.minimum(room, len(moved)))
        chosen[movable] = moved
    return chosen, unit_values(costs, chosen)


def cheapest(charged: np.ndarray) -> np.ndarray:
    """Each row's cheapest action, or −1 if it has none."""
    choice = charged.argmin(axis=1)
    least = np.take_along_axis(charged, choice[:, None], axis=1)[:, 0]
    return np.where(np.isfinite(least), choice, -1)


def _evict(costs: np.ndarray, chosen: np.ndarray, action: int, room: int) -> None:
    members = np.flatnonzero(chosen == action)
    losses = costs[members] - costs[members, action, None]
    losses[:, action] = np.inf
    leaving = np.argsort(-losses.min(axis=1), kind="stable")[room:]
    chosen[members[leaving]] = losses[leaving].argmin(axis=1)


def unit_values(costs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """A new place is filled by the chain of moves that gains most (Bellman and Ford)."""
    actions = costs.shape[1]
    edges = np.array(
        [
            (costs[chosen == a] - costs[chosen == a, a, None]).min(axis=0, initial=np.inf)
            for a in range(actions)
        ]
    )
    values = np.zeros(actions)
    for _ in range(actions):
        values = np.maximum(values, (values[:, None] - edges).max(axis=0))
    return values


def _transport(costs: np.ndarray, chosen: np.ndarray, room: np.ndarray) -> None:
    rows, actions = costs.shape
    # Heap (a, b) is keys[b] and members[b] from starts[a] on. place[row, b] is a row's slot in it.
    sizes = np.maximum(np.bincount(chosen, minlength=actions), room) + 1
    starts, slots = sizes.cumsum() - sizes, (actions, sizes.sum())
    heaps = (
        np.empty(slots),
        np.empty(slots, np.int32),
        np.empty((rows, actions), np.int32),
        starts,
        np.zeros(actions, np.intp),
    )
    _relieve(costs, chosen, room, heaps, np.zeros((2, actions)), np.zeros((2, actions), np.intp))


@jit
def _relieve(
    costs: np.ndarray,
    chosen: np.ndarray,
    room: np.ndarray,
    heaps: tuple,
    floats: np.ndarray,
    integers: np.ndarray,
) -> None:
    keys, members, _, starts, counts = heaps
    price, distance, previous, settled = floats[0], floats[1], integers[0], integers[1]
    actions = len(room)
    for row in range(len(chosen)):
        _join(costs, heaps, row, chosen[row])
    for full in range(actions):
        while counts[full] > room[full]:
            for b in range(actions):
                distance[b], settled[b] = np.inf, 0
            at, distance[full] = full, 0.0
            while counts[at] >= room[at]:  # Dijkstra's search; the prices keep every edge positive
                settled[at], nearest = 1, -1
                for b in range(actions):
                    if not settled[b]:
                        edge = keys[b, starts[at]] + price[b] - price[at] if counts[at] else np.inf
                        if distance[at] + edge < distance[b]:
                            distance[b], previous[b] = distance[at] + edge, at
                        if nearest < 0 or distance[b] < distance[nearest]:
                            nearest = b
                at = nearest
            for b in range(actions):
                price[b] += distance[at] - distance[b] if settled[b] else 0.0
            while at != full:
                moved = np.intp(members[at, starts[previous[at]]])
                _leave(heaps, moved, previous[at])
                _join(costs, heaps, moved, at)
                chosen[moved], at = at, previous[at]


@jit
def _join(costs: np.ndarray, heaps: tuple, row: int, action: int) -> None:
    counts = heaps[4]
    counts[action] += 1
    for b in range(len(counts)):
        if b != action:
            _sift(heaps, action, b, counts[action] - 1, costs[row, b] - costs[row, action], row)


@jit
def _leave(heaps: tuple, row: int, action: int) -> None:
    keys, members, place, starts, counts = heaps
    counts[action] -= 1
    last = starts[action] + counts[action]
    for b in range(len(counts)):
        if b != action and place[row, b] != counts[action]:
            _sift(
                heaps, action, b, np.intp(place[row, b]), keys[b, last], np.intp(members[b, last])
            )


@jit
def _sift(heaps: tuple, action: int, b: int, hole: int, key: float, row: int) -> None:
    """Put a row in a heap's hole, which first moves up or down to where the key belongs."""
    keys, members, place, starts, counts = heaps
    start = starts[action]
    while True:
        other = 2 * hole + 1
        if hole > 0 and keys[b, start + (hole - 1) // 2] > key:
            other = (hole - 1) // 2
        else:
            if other + 1 < counts[action] and keys[b, start + other + 1] < keys[b, start + other]:
                other += 1
            if other >= counts[action] or keys[b, start + other] >= key:
                break
        keys[b, start + hole] = keys[b, start + other]
        members[b, start + hole] = members[b, start + other]
        place[members[b, start + hole], b], hole = hole, other
    keys[b, start + hole], members[b, start + hole], place[row, b] = key, row, hole
