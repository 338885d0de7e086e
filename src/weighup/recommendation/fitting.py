"""From rows of ratings or purchases to the recommender that suits them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.errors import InputError
from weighup.recommendation.factorization import Factorization
from weighup.recommendation.gibbs import Side, sample
from weighup.recommendation.id_map import IdMap, names_of
from weighup.recommendation.purchase_fitting import fit_purchases
from weighup.recommendation.purchase_log import MOST_LEVELS, PurchaseLog, are_quantities
from weighup.recommendation.purchase_model import PurchaseModel

_RATING_FACTORS = 7


@dataclass(frozen=True, eq=False)
class Feedback:
    """Who rated or took what. The numbers, of which any may be None, have one for each row."""

    users: Any
    items: Any
    ratings: np.ndarray | None = None
    quantities: np.ndarray | None = None
    times: np.ndarray | None = None
    user_features: Any = None
    item_features: Any = None


def ratings_or_quantities(
    ratings: np.ndarray | None, quantities: np.ndarray | None, name: str, as_rating: bool
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The two as they are to be used. `name` is that of the ratings' column, if they have one."""
    if ratings is not None and quantities is not None:
        raise InputError("Give ratings or quantities, not both.")
    if ratings is None or not np.ptp(ratings):  # ratings that are all alike are likes
        return None, quantities
    if not as_rating and are_quantities(ratings, name):
        return None, ratings
    return ratings, None


def fit_recommender(
    feedback: Feedback,
    again: bool = False,
    factors: int | None = None,
    sweeps: int = 60,
    seed: int | None = 0,
) -> Factorization | PurchaseModel:
    """The options are `Recommender`'s. A pair that is rated twice has its last rating."""
    users, items = names_of(feedback.users, "user"), names_of(feedback.items, "item")
    if len(users) != len(items) or not len(users):
        raise InputError(
            f"There are {len(users):,} users and {len(items):,} items. Give one of each for every "
            "rating, and at least one."
        )
    user_map, user, about_users = IdMap.of(users, feedback.user_features, "user")
    item_map, item, about_items = IdMap.of(items, feedback.item_features, "item")
    random = np.random.default_rng(seed)
    if feedback.ratings is None:
        shape = len(about_users), len(about_items)
        log = PurchaseLog.of(user, item, shape, feedback.quantities, feedback.times)
        sides = (user_map, about_users), (item_map, about_items)
        return fit_purchases(log, *sides, again, factors, random)
    if again:
        raise InputError("Offering an item again is for purchases. Leave out the ratings.")

    rows = np.arange(len(user))
    if feedback.times is not None:
        rows = np.argsort(feedback.times, kind="stable")
    rows = rows[::-1]
    last = rows[np.unique((user * len(about_items) + item)[rows], return_index=True)[1]]
    user, item, values = user[last], item[last], feedback.ratings[last]
    level, unit = float(values.mean()), float(values.std())
    standard = (values - level) / (unit or 1)
    size = 1 + (_RATING_FACTORS if factors is None else factors)
    of_users = Side(user, item, standard, about_users, size, random)
    of_items = Side(item, user, standard, about_items, size, random)
    noise = sample(of_users, of_items, sweeps, random)
    levels, shares = _scale_of(values)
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
        odds=None,
        ends=of_users.ends,
        seen=of_users.other,
    )


def _scale_of(ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ratings that occur and their shares or, if they are many, the two ends and no shares."""
    levels, counts = np.unique(ratings, return_counts=True)
    if len(levels) > MOST_LEVELS:
        return levels[[0, -1]], np.empty(0)
    return levels, counts / len(ratings)
