"""What a recommender learns, and the predictions and rankings that follow from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.data.read import open_table
from weighup.distributions.base import Distribution
from weighup.distributions.categorical import Categorical
from weighup.distributions.levels import Levels
from weighup.distributions.normal import Normal
from weighup.errors import InputError
from weighup.numerics.heap import replace_farthest, sort_heap
from weighup.numerics.jit import jit
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.recommendation.gibbs import Side, Traits, sample
from weighup.recommendation.roster import Roster, names_of

_MOST_LEVELS = 21  # with more different ratings, they are taken for a continuous scale
_LIKE, _NO_LIKE = 30.0, 300.0  # the precision of a like, and of all the other pairs for each like


@dataclass(frozen=True, eq=False)
class Tastes:
    """A score is `level + unit · (biases + taste · taste)`, and `noise` its variance in units.

    `levels` and `shares` are the ratings that occur, if they are few. For likes there are none, and
    `odds` has scores and the log odds of a like at each. `seen[ends[u]:ends[u + 1]]` are user u's.
    """

    users: Roster
    items: Roster
    of_users: Traits
    of_items: Traits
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

    def traits(
        self, names: Any, of_users: bool, side: Any = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each name's place or −1, and its traits' means and variances."""
        roster, known = (self.users, self.of_users) if of_users else (self.items, self.of_items)
        if side is not None or (places := roster.find_plain(names)) is None:
            places = roster.find(names := names_of(names, "user" if of_users else "item"))
        means, variances, new = known.means[places], known.variances[places], places < 0
        means[new], variances[new] = known.slopes[0], known.spread
        if side is not None and new.any():
            table = open_table(side)
            listed = names_of(table.column(table.columns[0]), "name").to_numpy()
            rows = Roster(listed, None).find(names)
            described = new & (rows >= 0)
            means[described] = (
                roster.information(np.zeros(len(table)), table)[rows[described]] @ known.slopes
            )
        return places, means, variances

    def belief(
        self, u: np.ndarray, u_variance: np.ndarray, v: np.ndarray, v_variance: np.ndarray
    ) -> Distribution:
        """Of pairs with these traits."""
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

    def top(self, users: Any, count: int, side: Any = None) -> pl.DataFrame:
        """Each user's best items among those not seen: user, rank, item, and what to expect."""
        names = names_of(users, "user")
        places, means, variances = self.traits(names, True, side)
        count, columns = (
            min(count, len(self.items.names)),
            np.ascontiguousarray(self.of_items.means.T, np.float32),
        )

        def of_block(rows: slice) -> pl.DataFrame:
            size = rows.stop - rows.start
            costs, found = np.full((size, count), np.inf), np.full((size, count), -1)
            _rank(
                means[rows].astype(np.float32),
                places[rows].copy(),
                columns,
                self.ends,
                self.seen,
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
                expected = dict(
                    zip(
                        ("mean", "low", "high"), (belief.mean(), *belief.interval(0.9)), strict=True
                    )
                )
            return pl.DataFrame(
                {"user": names[user], "rank": rank + 1, "item": self.items.series[item], **expected}
            )

        return pl.concat(
            list(
                in_parallel(
                    of_block, row_blocks(len(names), columns.shape[1] + 1000 * count, 2**26)
                )
            )
        )


def learn_tastes(
    users: Any,
    items: Any,
    ratings: np.ndarray | None,
    user_features: Any,
    item_features: Any,
    factors: int = 7,
    sweeps: int = 60,
    seed: int | None = 0,
) -> Tastes:
    """Without `ratings`, each row is a like. A pair that is rated twice counts as its last
    rating."""
    users, items = names_of(users, "user"), names_of(items, "item")
    if len(users) != len(items) or not len(users):
        raise InputError(
            f"There are {len(users):,} users and {len(items):,} items. Give one of each for every "
            "rating, and at least one."
        )
    (people, u, about_users), (things, v, about_items) = (
        Roster.of(users, user_features, "user"),
        Roster.of(items, item_features, "item"),
    )
    last = len(u) - 1 - np.unique((u * len(things.names) + v)[::-1], return_index=True)[1]
    u, v, random = u[last], v[last], np.random.default_rng(seed)

    def fitted(rows: Any, values: np.ndarray, likes: Any = None) -> tuple[Side, Side, float]:
        sides = (
            Side(u[rows], v[rows], values, about_users, factors + 1, random),
            Side(v[rows], u[rows], values, about_items, factors + 1, random),
        )
        return *sides, sample(*sides, sweeps, random, likes)

    if ratings is None:
        level, unit, levels, shares = 0.0, 1.0, np.array([0.0, 1.0]), np.empty(0)
        pairs, held = (
            len(about_users) * len(about_items),
            random.random(len(u)) < min(0.1, 20_000 / len(u)),
        )
        held[0], likes = False, (_LIKE, min(_NO_LIKE * len(u) / pairs, _LIKE))
        pilot = fitted(~held, np.ones(np.count_nonzero(~held)), likes)
        odds = _odds(
            pilot[0].posterior().means,
            pilot[1].posterior().means,
            u[held],
            v[held],
            len(u) / pairs,
            random,
        )
        mine, theirs, noise = fitted(slice(None), np.ones(len(u)), likes)
    else:
        values, odds = ratings[last], None
        level, unit, (levels, counts) = (
            float(values.mean()),
            float(values.std()),
            np.unique(values, return_counts=True),
        )
        levels, shares = (
            (levels, counts / len(values))
            if len(levels) <= _MOST_LEVELS
            else (levels[[0, -1]], np.empty(0))
        )
        mine, theirs, noise = fitted(slice(None), (values - level) / (unit or 1))
    return Tastes(
        people,
        things,
        mine.posterior(),
        theirs.posterior(),
        level,
        unit,
        noise,
        levels,
        shares,
        odds,
        mine.ends,
        mine.other,
    )


def _odds(
    users: np.ndarray,
    items: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    rate: float,
    random: np.random.Generator,
) -> np.ndarray:
    """Scores, and the rising log odds that a pair with each is a like, from likes held out."""
    from scipy.optimize import isotonic_regression

    def scores(u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return users[u, 0] + items[v, 0] + np.vecdot(users[u, 1:], items[v, 1:])

    liked, any_pair = (
        scores(u, v),
        scores(*(random.integers(len(side), size=200_000) for side in (users, items))),
    )
    edges = np.quantile(
        liked if len(liked) else any_pair, np.linspace(0, 1, 2 + min(len(liked) // 50, 18))[1:-1]
    )
    bins = [np.searchsorted(edges, part) for part in (liked, any_pair)]
    hits, draws = (np.bincount(part, minlength=len(edges) + 1) + 0.5 for part in bins)
    chance = isotonic_regression(
        (rate * hits / hits.sum() / (draws / draws.sum())).clip(1e-9, 0.99), weights=draws
    ).x
    middles = np.bincount(np.concatenate(bins), np.append(liked, any_pair), len(hits)) / (
        hits + draws - 1
    ).clip(1)
    return np.array([np.maximum.accumulate(middles), np.log(chance / (1 - chance))])


@jit
def _rank(
    users: np.ndarray,
    places: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
    seen: np.ndarray,
    costs: np.ndarray,
    found: np.ndarray,
    scores: np.ndarray,
) -> None:
    for u in range(len(users)):
        for i in range(len(scores)):
            scores[i] = -columns[0, i]
        for k in range(1, len(columns)):
            taste = users[u, k]
            for i in range(len(scores)):
                scores[i] -= taste * columns[k, i]
        if places[u] >= 0:
            for at in range(ends[places[u]], ends[places[u] + 1]):
                scores[seen[at]] = np.inf
        worst = costs[u, 0]
        for i in range(len(scores)):
            if scores[i] < worst:
                replace_farthest(costs[u], found[u], found.shape[1], scores[i], i)
                worst = costs[u, 0]
        sort_heap(costs[u], found[u])
