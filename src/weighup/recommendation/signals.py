"""The signals that a user will take an item: factors, item neighbours, popularity and recency."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.numerics.jit import jit
from weighup.recommendation.item_factors import weighted_sums
from weighup.recommendation.item_lists import ItemLists, highest
from weighup.recommendation.purchase_log import Histories

#: Each signal, with the weight that it has until held-out purchases say otherwise.
USUAL_WEIGHTS = {
    "factors": 0.0,
    "factors, by strength": 0.0,
    "factors, by freshness": 0.0,
    "neighbours of the user's items": 0.7,
    "neighbours of the user's fresh items": 0.0,
    "the user's items among its neighbours": 1.0,
    "taken before": 0.0,
    "strength before": 0.0,
    "age of the last time": 0.0,
    "logarithm of the factors": 0.8,
    "popularity": 0.0,
    "short trend": 0.0,
    "long trend": 0.0,
}
_OF_KERNEL = 9  # the first signals
_TREND_SPANS = 0.03, 0.2  # as shares of the log
#: Tastes are scaled so that a user's scores of all the items have this length.
_SCORE_LENGTH = 15.0


@dataclass(frozen=True, eq=False)
class Signals:
    """`evidence` and `candidates` are the items' factors, as `Spectrum.factors` gives them.

    `traits` has each item's popularity and trends. `usual_taste` is that of a user with no history.
    """

    histories: Histories
    evidence: np.ndarray
    candidates: np.ndarray
    neighbors: np.ndarray
    neighbor_weights: np.ndarray
    traits: np.ndarray
    usual_taste: np.ndarray

    def __post_init__(self) -> None:
        items, factors = self.candidates.shape
        taken = self.histories.taken
        sound = (
            taken.is_sound(len(taken), len(self.evidence))
            and len(self.evidence) <= items == len(self.neighbors)
            and self.evidence.shape[1:] == self.usual_taste.shape == (factors,)
            and self.traits.shape == (items, len(USUAL_WEIGHTS) - _OF_KERNEL - 1)
            and self.neighbors.shape == self.neighbor_weights.shape
            and 0 <= self.neighbors.min() <= self.neighbors.max() < items
        )
        if not sound:
            raise ValueError("a recommender's parts do not match")

    @classmethod
    def of(
        cls,
        histories: Histories,
        factors: tuple[np.ndarray, np.ndarray],
        neighbors: tuple[np.ndarray, np.ndarray],
    ) -> "Signals":
        evidence, candidates = factors
        items = histories.taken.items
        counts = np.bincount(items, minlength=len(evidence))
        traits = [np.log(counts + 1)]
        for span in _TREND_SPANS:
            recent = np.exp(-histories.age / span)
            expected = counts * recent.mean(dtype=float)
            traits.append(np.log((np.bincount(items, recent, len(counts)) + 1) / (expected + 1)))
        usual_taste = counts.astype(np.float32) @ evidence
        table = np.column_stack(traits).astype(np.float32)
        return cls(histories, evidence, candidates, *neighbors, table, usual_taste)

    def with_new_items(self, candidates: np.ndarray) -> "Signals":
        """With further items that nobody has taken."""
        more = ((0, len(candidates)), (0, 0))
        return replace(
            self,
            candidates=np.vstack([self.candidates, candidates.astype(np.float32)]),
            neighbors=np.pad(self.neighbors, more),
            neighbor_weights=np.pad(self.neighbor_weights, more),
            traits=np.pad(self.traits, more),
        )

    @property
    def is_taken(self) -> np.ndarray:
        """For each item, whether anyone has it in their history."""
        return self.traits[:, 0] > 0

    @cached_property
    def _gram(self) -> np.ndarray:
        known = self.candidates[: len(self.evidence)]
        return known.T @ known

    def tastes(self, users: np.ndarray, otherwise: np.ndarray | None = None) -> np.ndarray:
        """Of shape (3, users, factors): from all their items alike, by strength and by freshness.

        A user with no history, such as −1, has their row of `otherwise`, or else the usual taste.
        """
        histories = self.histories
        own = histories.taken.take(users)
        entries = self._entries.take(users).items
        alike = np.ones(len(entries), np.float32)
        weights = alike, histories.strength[entries], histories.freshness[entries]
        tastes = np.array([weighted_sums(own, each, self.evidence) for each in weights])
        is_new = ~tastes[0].any(axis=1)
        tastes[:, is_new] = self.usual_taste if otherwise is None else otherwise[is_new]
        lengths = np.sqrt(np.vecdot(tastes @ self._gram, tastes).clip(1e-30))
        return tastes * (_SCORE_LENGTH / lengths)[:, :, None]

    @cached_property
    def _entries(self) -> ItemLists:
        """Each user's positions in the histories."""
        taken = self.histories.taken
        return ItemLists(taken.ends, np.arange(len(taken.items)))

    def shortlisting_factors(self, worth: np.ndarray | float = 1.0) -> np.ndarray:
        """The candidates' factors, of shape (factors, items), leaning to what is in fashion."""
        lean = np.exp(0.5 * self.traits[:, -1]) * worth
        return np.ascontiguousarray(self.candidates.T * lean, np.float32)

    def of_pairs(self, users: np.ndarray, tastes: np.ndarray, lists: ItemLists) -> np.ndarray:
        """A row of signals for each item in each user's list."""
        histories = self.histories
        signals = np.zeros((len(lists.items), len(USUAL_WEIGHTS)), np.float32)
        history = histories.strength, histories.age, histories.freshness
        _fill(
            users.astype(np.int64),
            tastes,
            lists.ends,
            lists.items,
            histories.taken.ends,
            histories.taken.items,
            *history,
            self.candidates,
            self.neighbors,
            self.neighbor_weights,
            np.zeros((len(self.candidates), 2), np.float32),
            np.full(len(self.candidates), -1),
            signals,
        )
        signals[:, _OF_KERNEL] = np.log(signals[:, 0].clip(0) + 0.1)
        signals[:, _OF_KERNEL + 1 :] = self.traits.take(lists.items, axis=0)
        return signals

    def pair_traits(self, users: np.ndarray, lists: ItemLists) -> np.ndarray:
        """What bears on a chance, beside the score, for each item in each user's list.

        It is the item's popularity, and the user's number of items and absence.
        """
        sizes = np.where(users < 0, 0, self.histories.taken.sizes[users])
        absences = np.where(sizes > 0, self._absences[users], 0)
        of_users = np.c_[np.log(np.maximum(sizes, 1)), absences]
        return np.c_[self.traits[lists.items, 0] - self._usual_popularity, of_users[lists.owners]]

    @cached_property
    def _usual_popularity(self) -> float:
        """That of the item in an average purchase."""
        popularity = self.traits[: len(self.evidence), 0]
        return float(np.average(popularity, weights=np.exp(popularity)))

    @cached_property
    def _absences(self) -> np.ndarray:
        absences = np.ones(len(self.histories.taken), np.float32)
        np.minimum.at(absences, self.histories.taken.owners, self.histories.age)
        return np.sqrt(absences)


def shortlist(
    tastes: np.ndarray,
    factors: np.ndarray,
    barred: ItemLists,
    count: int,
    withdrawn: np.ndarray | None = None,
) -> ItemLists:
    """About `count` items for each taste, without those `barred` to it or `withdrawn` from all."""
    scores = tastes @ factors
    scores[barred.owners, barred.items] = -np.inf
    if withdrawn is not None:
        scores[:, withdrawn] = -np.inf
    return highest(scores, count)


@jit
def _fill(
    users: np.ndarray,
    tastes: np.ndarray,
    ends: np.ndarray,
    items: np.ndarray,
    taken_ends: np.ndarray,
    taken: np.ndarray,
    strength: np.ndarray,
    age: np.ndarray,
    freshness: np.ndarray,
    candidates: np.ndarray,
    neighbors: np.ndarray,
    weights: np.ndarray,
    votes: np.ndarray,
    entry_of: np.ndarray,
    signals: np.ndarray,
) -> None:
    """For one user at a time, `votes` has what their items give their neighbours, and `entry_of`
    each of their items' entry in the histories. Both are cleared for the next user."""
    for place in range(len(users)):
        user = users[place]
        first, last = (taken_ends[user], taken_ends[user + 1]) if user >= 0 else (0, 0)
        total_freshness = 1e-30
        for entry in range(first, last):
            item = taken[entry]
            entry_of[item] = entry
            total_freshness += freshness[entry]
            for k in range(neighbors.shape[1]):
                neighbor = np.uint32(neighbors[item, k])
                votes[neighbor, 0] += weights[item, k]
                votes[neighbor, 1] += weights[item, k] * freshness[entry]

        plain, strong, fresh = tastes[0, place], tastes[1, place], tastes[2, place]
        for pair in range(ends[place], ends[place + 1]):
            item, row = items[pair], signals[pair]
            factors = candidates[item]
            by_plain = by_strong = by_fresh = among = np.float32(0)
            for k in range(len(factors)):
                by_plain += plain[k] * factors[k]
                by_strong += strong[k] * factors[k]
                by_fresh += fresh[k] * factors[k]
            for k in range(neighbors.shape[1]):
                among += weights[item, k] * np.float32(entry_of[np.uint32(neighbors[item, k])] >= 0)
            row[0], row[1], row[2] = by_plain, by_strong, by_fresh
            row[3] = np.sqrt(votes[item, 0])
            row[4] = np.sqrt(votes[item, 1] / total_freshness)
            row[5] = np.sqrt(among)
            if entry_of[item] >= 0:
                row[6] = 1
                row[7] = np.log(strength[entry_of[item]])
                row[8] = np.sqrt(age[entry_of[item]])

        for entry in range(first, last):
            item = taken[entry]
            entry_of[item] = -1
            for k in range(neighbors.shape[1]):
                neighbor = np.uint32(neighbors[item, k])
                votes[neighbor, 0] = votes[neighbor, 1] = 0
