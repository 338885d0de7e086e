"""The recommender, as an estimator."""

from typing import Any, Self

import numpy as np

from weighup.core.estimator import Estimator
from weighup.core.validation import check_numbers, seed_of
from weighup.distributions.base import Distribution
from weighup.errors import InputError, check_range
from weighup.recommendation.fitting import fit_factorization


class Recommender(Estimator):
    """Matrix factorisation with biases, which tunes itself. The model keeps who rated what.

    `user_features` and `item_features` are tables whose first column has the names. Given to `fit`
    they are learned from, and given later they describe newcomers. Anyone else unknown is taken
    for an average newcomer.

    `n_factors` is the number of latent factors beside the bias. `n_iter` is the number of Gibbs
    sweeps, of which the first third are dropped, and `random_state` seeds them.

    >>> model = Recommender().fit(["ann", "ann", "bo", "bo", "cy"], list("ABABA"), [5, 1, 5, 2, 4])
    >>> model.recommend("cy", 3)
    ['B']
    """

    fitted_state = (*Estimator.fitted_state, "factorization_")

    def __init__(self, n_factors: int = 7, *, n_iter: int = 60, random_state: Any = 0) -> None:
        self.n_factors = n_factors
        self.n_iter = n_iter
        self.random_state = random_state

    def fit(
        self,
        users: Any,
        items: Any,
        ratings: Any = None,
        *,
        user_features: Any = None,
        item_features: Any = None,
    ) -> Self:
        """Without `ratings`, each row is a like."""
        if ratings is not None:
            ratings = check_numbers(ratings, len(users), "ratings")
            ratings = ratings if np.ptp(ratings) else None
        sizes = (
            check_range("n_factors", self.n_factors, 0, 200, whole=True),
            check_range("n_iter", self.n_iter, 1, whole=True),
        )
        self.factorization_ = fit_factorization(
            users, items, ratings, user_features, item_features, *sizes, seed_of(self.random_state)
        )
        return self

    def predict_dist(
        self, users: Any, items: Any, *, user_features: Any = None, item_features: Any = None
    ) -> Distribution:
        """Each pair's rating, or for likes whether it is one: True or False."""
        self._check_fitted()
        parts = (
            *self.factorization_.factors(users, True, user_features)[1:],
            *self.factorization_.factors(items, False, item_features)[1:],
        )
        if len({len(part) for part in parts} - {1}) > 1:
            raise InputError("Give as many users as items, or just one of either.")
        return self.factorization_.belief(*np.broadcast_arrays(*parts))

    def predict(self, users: Any, items: Any, **features: Any) -> np.ndarray:
        """The expected rating, or the chance of a like."""
        mean = self.predict_dist(users, items, **features).mean()
        return mean if mean.ndim == 1 else mean[:, 1]

    def recommend(self, user: Any, n: int = 10, *, user_features: Any = None) -> list[Any]:
        """The best items that this user has not rated, the best first."""
        return self.top([user], n, user_features=user_features)["item"].to_list()

    def top(self, users: Any = None, n: int = 10, *, user_features: Any = None) -> Any:
        """`recommend` for some users or all, as a Polars frame with what to expect of each item."""
        self._check_fitted()
        users = self.factorization_.users.series if users is None else users
        return self.factorization_.top(users, check_range("n", n, 1, whole=True), user_features)
