"""The recommender, as an estimator."""

from typing import Any, Self

import numpy as np

from weighup.core.estimator import Estimator
from weighup.core.validation import check_numbers, seed_of
from weighup.data.read import open_table
from weighup.distributions.base import Distribution
from weighup.errors import InputError, check_range
from weighup.recommendation.fitting import Feedback, fit_recommender, ratings_or_quantities
from weighup.recommendation.purchase_model import Recall


class Recommender(Estimator):
    """Learns from ratings, or from purchases or likes, and tunes itself. It keeps who took what.

    Ratings get a Bayesian matrix factorisation. Purchases get a blend of factors, item neighbours
    and recency, and `recall_` says how that fared on held-out ones.

    Parameters
    ----------
    n_factors : The number of latent factors. By default 7 for ratings, and chosen for purchases.
    n_iter : For ratings, the number of Gibbs sweeps, of which the first third are dropped.
    again : For purchases, whether a user may be offered an item that they have taken before.
    random_state : Seeds the sampler, and which purchases are held out.

    >>> model = Recommender().fit(["ann", "ann", "bo", "bo", "cy"], list("ABABA"), [5, 1, 5, 2, 4])
    >>> model.recommend("cy", 3)
    ['B']
    """

    fitted_state = (*Estimator.fitted_state, "factorization_")

    def __init__(
        self,
        n_factors: int | None = None,
        *,
        n_iter: int = 60,
        again: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_factors = n_factors
        self.n_iter = n_iter
        self.again = again
        self.random_state = random_state

    def fit(
        self,
        users: Any,
        items: Any,
        ratings: Any = None,
        *,
        quantities: Any = None,
        times: Any = None,
        as_rating: bool = False,
        user_features: Any = None,
        item_features: Any = None,
    ) -> Self:
        """Without `ratings`, each row is a purchase or a like.

        Parameters
        ----------
        users, items : Each row's names.
        ratings : Numbers on a scale. Those that look like quantities are taken for such.
        quantities : How much was taken, as strength of evidence. A negative one is a return.
        times : Dates or numbers. Recent purchases then count for more, and the test is forward.
        as_rating : Take the `ratings` for ratings, whatever they look like.
        user_features, item_features : Tables whose first column has the names. Given here they are
            learned from, and given later they describe newcomers.
        """
        name, rows = str(getattr(ratings, "name", "")), len(users)
        ratings, quantities = ratings_or_quantities(
            None if ratings is None else check_numbers(ratings, rows, "ratings"),
            None if quantities is None else check_numbers(quantities, rows, "quantities"),
            name,
            as_rating,
        )
        times = None if times is None else _moments(times, rows)
        feedback = Feedback(users, items, ratings, quantities, times, user_features, item_features)
        factors = self.n_factors
        if factors is not None:
            factors = check_range("n_factors", factors, 0, 200, whole=True)
        sweeps = check_range("n_iter", self.n_iter, 1, whole=True)
        seed = seed_of(self.random_state)
        self.factorization_ = fit_recommender(feedback, bool(self.again), factors, sweeps, seed)
        return self

    @property
    def recall_(self) -> Recall | None:
        """Recall at ten, beside that of popularity. None for ratings, or too few purchases."""
        self._check_fitted()
        return getattr(self.factorization_, "recall", None)

    def predict_dist(
        self, users: Any, items: Any, *, user_features: Any = None, item_features: Any = None
    ) -> Distribution:
        """Each pair's rating or, for purchases, whether the user takes the item: True or False."""
        self._check_fitted()
        return self.factorization_.believe(users, items, user_features, item_features)

    def predict(self, users: Any, items: Any, **features: Any) -> np.ndarray:
        """The expected rating, or the chance of a purchase."""
        mean = self.predict_dist(users, items, **features).mean()
        return mean if mean.ndim == 1 else mean[:, 1]

    def recommend(self, user: Any, n: int = 10, **options: Any) -> list[Any]:
        """One user's best items, the best first. The `options` are those of `top`."""
        return self.top([user], n, **options)["item"].to_list()

    def top(
        self,
        users: Any = None,
        n: int = 10,
        *,
        user_features: Any = None,
        exclude: Any = None,
        worth: Any = None,
    ) -> Any:
        """The best items that each user has not had, as a Polars frame with what to expect.

        Parameters
        ----------
        users : Their names. By default, all that the fit had. Anyone unknown is a newcomer.
        n : How many items for each.
        user_features : A table that describes newcomers.
        exclude : Items to offer nobody, or a table of users and the items not to offer them.
        worth : For purchases, what each item earns: a dict, or a table of items and numbers. The
            order is then by chance times worth, and an item worth 0 or less is not offered.
        """
        self._check_fitted()
        users = self.factorization_.users.series if users is None else users
        count = check_range("n", n, 1, whole=True)
        return self.factorization_.top(users, count, user_features, exclude, worth)


def _moments(times: Any, rows: int) -> np.ndarray:
    table = open_table({"times": times})
    kind = table.kind("times")
    if kind not in ("date", "number"):
        raise InputError("The times are neither dates nor numbers. Give one for every row.")
    reading = table.dates("times") if kind == "date" else table.numbers("times")
    return check_numbers(reading.values, rows, "times")
