"""Purchases, plays or likes: rows that say who took what, and perhaps how much and when."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.features.column_names import words_of
from weighup.recommendation.item_lists import ItemLists

HELD_OUT_SHARE = 0.15

_FEWEST_RETURNING = 200  # users, for one date to divide the whole log
_LEAST_RETURNING_SHARE = 0.05  # of the users, for their latest purchases to be the test
MOST_LEVELS = 21  # with more different ratings, they are taken for a continuous scale
_QUANTITY_WORDS = frozenset(["quantity", "qty", "units", "plays", "clicks", "views", "purchases"])


def are_quantities(values: np.ndarray, name: str = "") -> bool:
    """Whether numbers count or measure how much was taken, where ratings would lie on a scale.

    Quantities are mostly small and have a long tail. A table's column may also say so by its name.
    """
    if words_of(name) & _QUANTITY_WORDS:
        return True
    if len(values) < 100 or np.mean(values > 0) < 0.5:
        return False
    positive = values[values > 0]
    levels, counts = np.unique(positive, return_counts=True)
    if len(levels) <= MOST_LEVELS:
        thin_out = len(levels) > 3 and counts[0] > len(positive) / 2 and counts[1] > 2 * counts[-1]
        return bool(levels[0] == 1 and thin_out)
    low, middle, high = np.quantile(positive, [0.1, 0.5, 0.9])
    return bool(high - middle > 2 * (middle - low))


@dataclass(frozen=True, eq=False)
class Histories:
    """What each user took. The arrays have a number for each entry of `taken`.

    A `strength` is 1 for one row with the item's usual quantity. An `age` is the share of the log
    that came after the pair's last row. A `freshness` is larger for the user's latest items.
    """

    taken: ItemLists
    strength: np.ndarray
    age: np.ndarray
    freshness: np.ndarray

    def __post_init__(self) -> None:
        if any(
            part.shape != self.taken.items.shape
            for part in (self.strength, self.age, self.freshness)
        ):
            raise ValueError("a recommender's histories do not match")


@dataclass(frozen=True, eq=False)
class PurchaseLog:
    """Rows in the order of their `pair`, which is a position among the entries of `pairs`."""

    pairs: ItemLists
    item_count: int
    pair: np.ndarray
    evidence: np.ndarray
    #: Each row's place among the sorted times, or None without times.
    turn: np.ndarray | None

    @classmethod
    def of(
        cls,
        user: np.ndarray,
        item: np.ndarray,
        shape: tuple[int, int],
        quantities: np.ndarray | None,
        times: np.ndarray | None,
    ) -> "PurchaseLog":
        """A negative quantity is a return. A pair with nothing left is no purchase."""
        user_count, item_count = shape
        keys = user * item_count + item
        rows = np.argsort(keys)
        evidence = np.ones(len(rows))
        if quantities is not None:
            pair = np.cumsum(np.diff(keys[rows], prepend=-1) > 0) - 1
            net = np.bincount(pair, quantities[rows])
            rows = rows[(quantities[rows] > 0) & (net[pair] > 0)]
            # Screws come by the hundred and sofas singly, so each item has its own usual quantity.
            logs, own = np.log(quantities[rows]), item[rows]
            usual = np.bincount(own, logs)[own] / np.bincount(own)[own]
            evidence = np.log2(1 + np.exp(logs - usual))
        keys = keys[rows]
        is_first = np.diff(keys, prepend=-1) > 0
        owners, items = np.divmod(keys[is_first], item_count)
        pairs = ItemLists.of(owners, items, user_count)
        turn = None
        if times is not None and len(rows) and np.ptp(times[rows]):
            _, moment, counts = np.unique(times[rows], return_inverse=True, return_counts=True)
            turn = counts.cumsum()[moment]
        return cls(pairs, item_count, is_first.cumsum() - 1, evidence, turn)

    @cached_property
    def user(self) -> np.ndarray:
        return self.pairs.owners[self.pair]

    def pairs_of(self, rows: np.ndarray) -> np.ndarray:
        """Marks the pairs that have any of the marked rows."""
        marked = np.zeros(len(self.pairs.items), bool)
        marked[self.pair[rows]] = True
        return marked

    def histories(self, rows: np.ndarray) -> Histories:
        """From the rows that are marked."""
        kept, pair = self.pairs_of(rows), self.pair[rows]
        taken = self.pairs.keeping(kept)
        strength = np.sqrt(np.bincount(pair, self.evidence[rows], len(kept))[kept])
        age, freshness = np.zeros(len(strength)), np.ones(len(strength))
        if self.turn is not None:
            last = np.maximum.reduceat(self.turn[rows], np.flatnonzero(np.diff(pair, prepend=-1)))
            age = 1 - last / last.max()
            freshness = (4 + _later_ones(taken.owners, last)) ** -1.5
        return Histories(taken, *(part.astype(np.float32) for part in (strength, age, freshness)))

    def held_out(self, again: bool, random: np.random.Generator) -> tuple[np.ndarray, str]:
        """Marks the rows to test on, and says which they are.

        They are the latest, if users came back. Else, as without times or where each user is one
        basket, they are whole pairs at random, or single rows if taking an item `again` counts.
        """
        if self.turn is not None:
            held = self.turn > np.quantile(self.turn, 1 - HELD_OUT_SHARE)
            if self._returning(held) >= _FEWEST_RETURNING:
                return held, "the latest purchases"
            held = self._latest_of_each_user(self.turn)
            if self._returning(held) >= _LEAST_RETURNING_SHARE * len(self.pairs):
                return held, "each user's latest purchases"
        lots = random.random(len(self.pair))
        return (lots if again else lots[self.pair]) < HELD_OUT_SHARE, "purchases held out at random"

    def _latest_of_each_user(self, turn: np.ndarray) -> np.ndarray:
        """A user's last visit is among them, however large, unless it is their only one."""
        first, last = np.full(len(self.pairs), turn.max()), np.zeros(len(self.pairs), turn.dtype)
        np.minimum.at(first, self.user, turn)
        np.maximum.at(last, self.user, turn)
        shares = (_later_ones(self.user, turn) + 0.5) / np.bincount(self.user)[self.user]
        is_late = (shares < HELD_OUT_SHARE) | (turn == last[self.user])
        return is_late & (turn > first[self.user])

    def _returning(self, held: np.ndarray) -> int:
        """How many users have both rows that are `held` and rows that are not."""
        later = np.bincount(self.user, held)
        return int(np.count_nonzero((later > 0) & (later < np.bincount(self.user))))


def _later_ones(owners: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """For each entry, how many of its owner's are later, with half of the others that tie."""
    keys = owners * (turns.max() + 1) + turns
    _, moment, counts = np.unique(keys, return_inverse=True, return_counts=True)
    up_to = counts.cumsum()[moment]
    return np.bincount(owners).cumsum()[owners] - up_to + (counts[moment] - 1) / 2
