"""A fitted matrix factorisation, and the predictions and rankings that follow from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.distributions.base import Distribution
from weighup.distributions.categorical import Categorical
from weighup.distributions.levels import Levels
from weighup.distributions.normal import Normal
from weighup.errors import InputError
from weighup.numerics.heap import replace_farthest, sort_heap
from weighup.numerics.jit import jit
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.recommendation.gibbs import FactorPosterior
from weighup.recommendation.id_map import IdMap, names_of, paired
from weighup.recommendation.item_lists import ItemLists
from weighup.recommendation.offers import Offers


@dataclass(frozen=True, eq=False)
class Factorization:
    """A score is `level + unit · (both biases + user's factors · item's factors)`.

    `noise` is a rating's variance about its score, in units.
    `levels` and `shares` are the ratings that occur, if they are few. A format-1 model of likes has
    none, and `odds` has scores and the log odds of a like at each. `seen[ends[u]:ends[u + 1]]` are
    user u's items.
    """

    users: IdMap
    items: IdMap
    of_users: FactorPosterior
    of_items: FactorPosterior
    level: float
    unit: float
    noise: float
    levels: np.ndarray
    shares: np.ndarray
    odds: np.ndarray | None
    ends: np.ndarray
    seen: np.ndarray

    def __post_init__(self) -> None:
        users, items, size = len(self.users.names), len(self.items.names), len(self.of_users.spread)
        sound = (self.of_users.means.shape, self.of_items.means.shape) == (
            (users, size),
            (items, size),
        )
        runs = (
            self.ends.shape == (users + 1,)
            and (np.diff(self.ends, prepend=0, append=len(self.seen)) >= 0).all()
        )
        if not (sound and runs and 0 <= self.seen.min() <= self.seen.max() < items):
            raise ValueError("a recommender's parts do not match")

    def factors(
        self, names: Any, of_users: bool, side: Any = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each name's place or −1, and its factors' means and variances."""
        id_map, known = (self.users, self.of_users) if of_users else (self.items, self.of_items)
        places, described, information = id_map.look_up(names, "user" if of_users else "item", side)
        means, variances, new = known.means[places], known.variances[places], places < 0
        means[new], variances[new] = known.slopes[0], known.spread
        means[described] = information @ known.slopes
        return places, means, variances

    def believe(self, users: Any, items: Any, user_side: Any, item_side: Any) -> Distribution:
        """Each user's rating of each item. Either may be one name for all."""
        _, u, u_variance = self.factors(users, True, user_side)
        _, v, v_variance = self.factors(items, False, item_side)
        user, item = paired(np.arange(len(u)), np.arange(len(v)))
        return self.belief(u[user], u_variance[user], v[item], v_variance[item])

    def belief(
        self, u: np.ndarray, u_variance: np.ndarray, v: np.ndarray, v_variance: np.ndarray
    ) -> Distribution:
        """Of pairs with these factors."""
        score = self.level + self.unit * (u[:, 0] + v[:, 0] + np.vecdot(u[:, 1:], v[:, 1:]))
        if self.odds is not None:
            chance = 1 / (1 + np.exp(-np.interp(score, *self.odds)))
            return Categorical(np.c_[1 - chance, chance], np.array([False, True]))
        doubt = u_variance * (v**2 + v_variance) + v_variance * u**2
        spread = self.unit * np.sqrt(
            self.noise + u_variance[:, 0] + v_variance[:, 0] + doubt[:, 1:].sum(axis=1)
        )
        if len(self.shares):
            return Levels.near(score, spread, self.levels, self.shares)
        return Normal(score.clip(*self.levels), spread)

    def top(
        self, users: Any, count: int, side: Any = None, exclude: Any = None, worth: Any = None
    ) -> pl.DataFrame:
        """Each user's best items among those not seen: user, rank, item, and what to expect."""
        if worth is not None:
            raise InputError(
                "A worth multiplies the chance of a purchase, which this model does not give. Fit "
                "one without ratings, or pass predict_dist to weighup.decide with your costs."
            )
        names = names_of(users, "user")
        places, means, variances = self.factors(names, True, side)
        count = min(count, len(self.items.names))
        columns = np.ascontiguousarray(self.of_items.means.T, np.float32)
        offers = Offers.of(names, self.items, exclude, None)
        columns[0, offers.withdrawn] = -np.inf
        seen = ItemLists(self.ends, self.seen)

        def of_block(rows: slice) -> pl.DataFrame:
            size = rows.stop - rows.start
            costs, found = np.full((size, count), np.inf), np.full((size, count), -1)
            excluded = offers.barred.take(np.arange(rows.start, rows.stop))
            barred = seen.take(places[rows]).joined(excluded)
            _rank(
                means[rows].astype(np.float32),
                columns,
                barred.ends,
                barred.items,
                costs,
                found,
                np.empty(columns.shape[1], np.float32),
            )
            user, rank = np.nonzero(found >= 0)
            item, user = found[user, rank], user + rows.start
            belief = self.belief(
                means[user],
                variances[user],
                self.of_items.means[item],
                self.of_items.variances[item],
            )
            if isinstance(belief, Categorical):
                expected = {"p_like": belief.mean()[:, 1]}
            else:
                low, high = belief.interval(0.9)
                expected = {"mean": belief.mean(), "low": low, "high": high}
            return pl.DataFrame(
                {"user": names[user], "rank": rank + 1, "item": self.items.series[item], **expected}
            )

        blocks = row_blocks(len(names), columns.shape[1] + 1000 * count, 2**26)
        return pl.concat(list(in_parallel(of_block, blocks)))


@jit
def _rank(
    users: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
    barred: np.ndarray,
    costs: np.ndarray,
    found: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `found` with each user's best items not `barred`. A heap keeps the least costs."""
    for u in range(len(users)):
        for i in range(len(scores)):
            scores[i] = -columns[0, i]
        for k in range(1, len(columns)):
            factor = users[u, k]
            for i in range(len(scores)):
                scores[i] -= factor * columns[k, i]
        for at in range(ends[u], ends[u + 1]):
            scores[barred[at]] = np.inf
        worst = costs[u, 0]
        for i in range(len(scores)):
            if scores[i] < worst:
                replace_farthest(costs[u], found[u], found.shape[1], scores[i], i)
                worst = costs[u, 0]
        sort_heap(costs[u], found[u])
