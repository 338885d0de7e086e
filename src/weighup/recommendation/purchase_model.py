"""A recommender that was fitted to purchases or likes, and the lists and chances that follow.

The factors pick a shortlist for each user, and a blend of all the signals puts it in order.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.distributions.categorical import Categorical
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.recommendation.blending import Chances
from weighup.recommendation.id_map import IdMap, names_of, paired
from weighup.recommendation.item_lists import ItemLists
from weighup.recommendation.offers import Offers
from weighup.recommendation.signals import USUAL_WEIGHTS, Signals, shortlist

SHORTLIST = 60  # items, beyond those that are asked for


@dataclass(frozen=True)
class Recall:
    """The share of a user's held-out items that were among their top ten, averaged over `users`.

    `of_popular` is the same for the most popular items. The difference between the two has the 90%
    interval from `least_lead` to `most_lead`. `held_out` says which purchases those were.
    """

    value: float
    of_popular: float
    least_lead: float
    most_lead: float
    users: int
    held_out: str


@dataclass(frozen=True, eq=False)
class PurchaseModel:
    """The slopes lead from a newcomer's side information to their factors.

    With `again`, an item that a user has taken may be offered to them.
    """

    users: IdMap
    items: IdMap
    signals: Signals
    weights: np.ndarray
    chances: Chances
    user_slopes: np.ndarray
    item_slopes: np.ndarray
    #: The users without a history whom the fit's side information described, and their tastes.
    described: np.ndarray
    described_tastes: np.ndarray
    again: bool
    recall: Recall | None

    def __post_init__(self) -> None:
        sizes = len(self.signals.histories.taken), len(self.signals.candidates), len(self.weights)
        if sizes != (len(self.users.names), len(self.items.names), len(USUAL_WEIGHTS)):
            raise ValueError("a recommender's parts do not match")

    @property
    def factor_count(self) -> int:
        return self.signals.candidates.shape[1]

    def believe(self, users: Any, items: Any, user_side: Any, item_side: Any) -> Categorical:
        """Whether each user will take each item. Either may be one name for all."""
        user, new_tastes = self._find_users(users, user_side)
        item, described, information = self.items.look_up(items, "item", item_side)
        signals = self.signals
        if len(unknown := np.flatnonzero(item < 0)):
            factors = np.tile(self.item_slopes[0], (len(item), 1))
            factors[described] = information @ self.item_slopes
            signals = signals.with_new_items(factors[unknown])
            item = item.copy()
            item[unknown] = len(self.items.names) + np.arange(len(unknown))

        # The pairs are grouped by user, and each newcomer is a user apart.
        asked, item = paired(np.arange(len(user)), item)
        keys = np.where(user < 0, -1 - np.arange(len(user)), user)
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        owners = group[asked]
        lists = ItemLists.of(owners, item, len(first))

        def of_block(rows: slice) -> np.ndarray:
            own, own_lists = user[first[rows]], lists.take(np.arange(rows.start, rows.stop))
            tastes = signals.tastes(own, new_tastes(first[rows]))
            scores = signals.of_pairs(own, tastes, own_lists) @ self.weights
            return self.chances.of(scores, signals.pair_traits(own, own_lists))

        chance = np.empty(len(item))
        blocks = row_blocks(len(first), 1000 + 20 * len(item) // max(len(first), 1), 2**22)
        chance[np.argsort(owners, kind="stable")] = np.concatenate([*in_parallel(of_block, blocks)])
        return Categorical(np.c_[1 - chance, chance], np.array([False, True]))

    def top(
        self, users: Any, count: int, side: Any = None, exclude: Any = None, worth: Any = None
    ) -> pl.DataFrame:
        """Each user's best items: user, rank, item, the chance, and perhaps the worth."""
        names = names_of(users, "user")
        user, new_tastes = self._find_users(names, side)
        offers = Offers.of(names, self.items, exclude, worth)
        signals, weights = self.signals, self.weights.astype(np.float32)
        factors = signals.shortlisting_factors(1.0 if offers.worth is None else offers.worth)
        withdrawn = np.flatnonzero(offers.withdrawn | self._only_returned)
        size = SHORTLIST + count if offers.worth is None else 3 * SHORTLIST + count

        def of_block(rows: slice) -> tuple[np.ndarray, ...]:
            asked = np.arange(rows.start, rows.stop)
            own = user[rows]
            tastes = signals.tastes(own, new_tastes(asked))
            taken, barred = signals.histories.taken.take(own), offers.barred.take(asked)
            lists = shortlist(tastes[0], factors, taken.joined(barred), size, withdrawn)
            if self.again:
                allowed = ~taken.are_in(barred) & ~offers.withdrawn[taken.items]
                lists = lists.joined(taken.keeping(allowed))
            scores = signals.of_pairs(own, tastes, lists) @ weights
            chance = self.chances.of(scores, signals.pair_traits(own, lists))
            merits = chance if offers.worth is None else chance * offers.worth[lists.items]
            best, entries = lists.best(merits, count)
            ranks = 1 + np.arange(len(entries)) - best.ends[best.owners]
            return asked[best.owners], ranks, best.items, chance[entries]

        parts = in_parallel(of_block, user_blocks(len(names), len(self.items.names)))
        asked, ranks, item, chance = map(np.concatenate, zip(*parts, strict=True))
        columns = {"user": names[asked], "rank": ranks, "item": self.items.series[item]}
        columns["p_like"] = chance
        if offers.worth is not None:
            columns["expected_worth"] = chance * offers.worth[item]
        return pl.DataFrame(columns)

    @property
    def _only_returned(self) -> np.ndarray:
        """Marks the items that nobody kept, such as a discount's line in a till's export.

        With side information they may be new ones instead, which are to be offered.
        """
        return ~self.signals.is_taken & (self.items.coordinates is None)

    def _find_users(self, names: Any, side: Any) -> tuple[np.ndarray, Any]:
        """Each name's place or −1, and a function from some of them to newcomers' tastes."""
        user, described, information = self.users.look_up(names, "user", side)
        known = np.vstack([self.described_tastes, information @ self.user_slopes])
        table = np.vstack([known, self.signals.usual_taste])
        row = np.full(len(user), -1)
        listed = np.isin(user, self.described)
        row[listed] = self.described.searchsorted(user[listed])
        row[described] = len(self.described) + np.arange(len(information))
        return user, lambda asked: table[row[asked]]


def user_blocks(users: int, items: int) -> list[slice]:
    """Blocks whose scores of all the items stay near the cache, but enough for a matrix product."""
    return row_blocks(users, items, max(2**20, 64 * items))
