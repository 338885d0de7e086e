"""Capacity for more rows than memory holds, still exactly.

A sample gives rough prices. At those, most rows have an action that is cheapest by a wide margin,
and only the rest are held and assigned. If the exact prices then differ by less than that margin,
no other row would have moved. Otherwise the margin is widened.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from weighup.decisions.capacity import assign
from weighup.decisions.decide import Given

HELD = 100_000  # rows, at first


@dataclass(frozen=True, eq=False)
class Assignment:
    """For each part, the rows that were held and their actions. The rest follow the rough
    prices."""

    prices: np.ndarray
    rough: np.ndarray
    rows: list[np.ndarray]
    choices: list[np.ndarray]

    def of_part(self, number: int) -> Given:
        return Given(self.prices, self.rough, self.rows[number], self.choices[number])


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
