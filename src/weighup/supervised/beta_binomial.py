"""Proportions: a Beta(a, b) prior and s successes in n trials give Beta(a + s, b + n − s)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from weighup.core.estimator import Estimator
from weighup.distributions.beta import Beta, Successes, check_trials


class BetaBinomial(Estimator):
    """One proportion, or one for each entry of two lists. The default prior is flat.

    After `fit`, `posterior_` is a `Beta`, `mle_` the share of successes and `map_` the posterior's
    mode. Each has one entry for each proportion.

    >>> model = BetaBinomial().fit(9, 12)
    >>> model.mle_, model.posterior_.mean().round(3)
    (array([0.75]), array([0.714]))
    >>> np.exp(model.predict_dist(7).log_prob(4)).round(5)
    array([0.18447])
    """

    fitted_state = ("posterior_", "trials_", "mle_", "map_")

    def __init__(self, a: float = 1, b: float = 1) -> None:
        self.a = a
        self.b = b

    def fit(self, successes: ArrayLike, trials: ArrayLike) -> Self:
        successes, trials = check_trials(successes, trials)
        self.posterior_ = Beta(np.asarray(self.a), np.asarray(self.b)).after(successes, trials)
        self.trials_ = np.array(trials)
        wins, losses = np.maximum(self.posterior_.a - 1, 0), np.maximum(self.posterior_.b - 1, 0)
        with np.errstate(invalid="ignore"):  # with no trials there is no estimate
            self.mle_, self.map_ = successes / trials, wins / (wins + losses)
        return self

    def predict_dist(self, trials: ArrayLike) -> Successes:
        """The number of successes in so many further trials."""
        check_is_fitted(self)
        return Successes(self.posterior_.a, self.posterior_.b, np.asarray(trials))
