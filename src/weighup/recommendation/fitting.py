"""Fitting a matrix factorisation to ratings, or to likes alone."""

from typing import Any

import numpy as np

from weighup.errors import InputError
from weighup.recommendation.factorization import Factorization
from weighup.recommendation.gibbs import Side, sample
from weighup.recommendation.id_map import IdMap, names_of

_MOST_LEVELS = 21  # with more different ratings, they are taken for a continuous scale
#: With likes alone, a like is a 1 of this precision, and every other pair a weak 0. Those zeros
#: together have `_NO_LIKE_PRECISION` for each like.
_LIKE_PRECISION, _NO_LIKE_PRECISION = 30.0, 300.0
_MOST_HELD_OUT = 20_000  # likes that turn scores into chances
_RANDOM_PAIRS = 200_000  # with which they are compared


def fit_factorization(
    users: Any,
    items: Any,
    ratings: np.ndarray | None,
    user_features: Any,
    item_features: Any,
    factors: int = 7,
    sweeps: int = 60,
    seed: int | None = 0,
) -> Factorization:
    """Without `ratings`, each row is a like. A pair that is rated twice has its last rating."""
    users, items = names_of(users, "user"), names_of(items, "item")
    if len(users) != len(items) or not len(users):
        raise InputError(
            f"There are {len(users):,} users and {len(items):,} items. Give one of each for every "
            "rating, and at least one."
        )
    user_map, user, about_users = IdMap.of(users, user_features, "user")
    item_map, item, about_items = IdMap.of(items, item_features, "item")
    pairs = user * len(item_map.names) + item
    last = len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1]
    user, item = user[last], item[last]
    random = np.random.default_rng(seed)

    def sampled(rows: Any, values: np.ndarray, likes: Any = None) -> tuple[Side, Side, float]:
        """The users' side, the items' side, and the noise's variance."""
        of_users = Side(user[rows], item[rows], values, about_users, factors + 1, random)
        of_items = Side(item[rows], user[rows], values, about_items, factors + 1, random)
        return of_users, of_items, sample(of_users, of_items, sweeps, random, likes)

    if ratings is None:
        level, unit = 0.0, 1.0
        levels, shares = np.array([0.0, 1.0]), np.empty(0)
        like_rate = len(user) / (len(about_users) * len(about_items))
        precisions = _LIKE_PRECISION, min(_NO_LIKE_PRECISION * like_rate, _LIKE_PRECISION)

        # A pilot fit without some of the likes shows how a score translates into a chance.
        held_out = random.random(len(user)) < min(0.1, _MOST_HELD_OUT / len(user))
        held_out[0] = False  # so that the pilot has something to learn from
        of_users, of_items, _ = sampled(~held_out, np.ones(np.count_nonzero(~held_out)), precisions)
        means = of_users.posterior().means, of_items.posterior().means
        odds = _calibrated_odds(*means, user[held_out], item[held_out], like_rate, random)
        of_users, of_items, noise = sampled(slice(None), np.ones(len(user)), precisions)
    else:
        values, odds = ratings[last], None
        level, unit = float(values.mean()), float(values.std())
        levels, shares = _scale_of(values)
        of_users, of_items, noise = sampled(slice(None), (values - level) / (unit or 1))

    return Factorization(
        users=user_map,
        items=item_map,
        of_users=of_users.posterior(),
        of_items=of_items.posterior(),
        level=level,
        unit=unit,
        noise=noise,
        levels=levels,
        shares=shares,
        odds=odds,
        ends=of_users.ends,
        seen=of_users.other,
    )


def _scale_of(ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ratings that occur and their shares or, if they are many, the two ends and no shares."""
    levels, counts = np.unique(ratings, return_counts=True)
    if len(levels) > _MOST_LEVELS:
        return levels[[0, -1]], np.empty(0)
    return levels, counts / len(ratings)


def _calibrated_odds(
    user_factors: np.ndarray,
    item_factors: np.ndarray,
    user: np.ndarray,
    item: np.ndarray,
    like_rate: float,
    random: np.random.Generator,
) -> np.ndarray:
    """Two rows: scores, and the rising log odds that a pair with each score is a like.

    `user` and `item` are held-out likes. By Bayes' rule, a bin's chance is the `like_rate` times
    its share of those likes over its share of random pairs.
    """
    from scipy.optimize import isotonic_regression

    def scores(user: np.ndarray, item: np.ndarray) -> np.ndarray:
        biases = user_factors[user, 0] + item_factors[item, 0]
        return biases + np.vecdot(user_factors[user, 1:], item_factors[item, 1:])

    liked = scores(user, item)
    any_user = random.integers(len(user_factors), size=_RANDOM_PAIRS)
    any_item = random.integers(len(item_factors), size=_RANDOM_PAIRS)
    any_pair = scores(any_user, any_item)

    # Up to 19 bins of at least 50 likes. Each count gets half a pair more, so that none is 0.
    cuts = np.linspace(0, 1, 2 + min(len(liked) // 50, 18))[1:-1]
    edges = np.quantile(liked if len(liked) else any_pair, cuts)
    bins = [np.searchsorted(edges, part) for part in (liked, any_pair)]
    likes, pairs = (np.bincount(part, minlength=len(edges) + 1) + 0.5 for part in bins)
    chance = like_rate * likes / likes.sum() / (pairs / pairs.sum())
    chance = isotonic_regression(chance.clip(1e-9, 0.99), weights=pairs).x

    totals = np.bincount(np.concatenate(bins), np.append(liked, any_pair), len(likes))
    mean_scores = totals / (likes + pairs - 1).clip(1)
    return np.array([np.maximum.accumulate(mean_scores), np.log(chance / (1 - chance))])
