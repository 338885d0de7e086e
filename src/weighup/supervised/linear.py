"""The linear models: a family each, on one implementation. Their parameters are `LinearModel`'s."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from weighup.core.estimator import ProbabilityClassifier
from weighup.core.validation import (
    check_classes,
    check_features,
    check_labels,
    check_numbers,
    check_weights,
    computed,
)
from weighup.data.names import declared_order
from weighup.data.source import Block
from weighup.distributions.base import Distribution
from weighup.distributions.beta import check_trials
from weighup.errors import InputError, WeighupWarning, listing
from weighup.inference.families.base import Family
from weighup.inference.families.classes import Binomial, ClassFamily, Multinomial, Ordinal
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.supervised.counts import count_rows, log_exposure
from weighup.supervised.linear_model import LinearModel


class _Regressor(RegressorMixin, LinearModel):
    @staticmethod
    def _shaped(intercepts: np.ndarray, slopes: np.ndarray) -> tuple[Any, np.ndarray]:
        return float(intercepts[0]), slopes[0]

    @available_if(lambda self: self._can_update())
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, forget: float = 0.0, **exposure: Any
    ) -> Self:
        """Learn from more rows. `forget` is the share of the earlier rows' weight to drop.

        Least squares gives exactly the fit to all the rows. A Poisson fit comes close.
        """
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=not self.__sklearn_is_fitted__())
        options = exposure | ({} if isinstance(self, LinearRegression) else {"updating": True})
        return self._update(
            *self._outcomes(X, y, check_weights(sample_weight, X.shape[0]), **options), forget
        )


class LinearRegression(_Regressor):
    """Least squares: the loss is half the squared error.

    >>> model = LinearRegression().fit([[0.0], [1.0], [2.0], [3.0]], [1.0, 3.2, 4.8, 7.0])
    >>> model.coef_.round(2), round(model.intercept_, 2)
    (array([1.96]), 1.06)
    >>> model.predict_dist([[4.0]]).quantile(0.95).round(2)
    array([9.21])
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)

    def _can_update(self) -> bool:
        return self.prior != "lasso"

    def _outcomes(self, X: Any, y: Any, weights: np.ndarray) -> tuple[Family, Block]:
        return Gaussian(), Block(X, check_numbers(y, len(weights), "y"), weights)

    def predict(self, X: Any) -> np.ndarray:
        X = self._features(X)
        return self.predictor_.eta(X)[0]


class PoissonRegression(_Regressor):
    """Counts whose mean is exposure · exp(intercept + x·β).

    >>> claims = PoissonRegression().fit([[0.0], [1.0]], [3, 12], exposure=[10, 20])
    >>> claims.predict([[1.0]], exposure=[5]).round(6)
    array([3.])
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, exposure: Any = None) -> Self:
        return self._fit(X, y, sample_weight, exposure=exposure)

    def _outcomes(
        self, X: Any, y: Any, weights: np.ndarray, exposure: Any = None, updating: bool = False
    ) -> tuple[Family, Block]:
        return Poisson(), count_rows(X, y, weights, exposure, needs_events=not updating)

    def predict_dist(self, X: Any, exposure: Any = None) -> Distribution:
        """Poisson counts, or negative binomial ones where the rate is uncertain."""
        X = self._features(X)
        return self.predictor_.distribution(X, log_exposure(exposure, X.shape[0]))

    def predict(self, X: Any, exposure: Any = None) -> np.ndarray:
        return self.predict_dist(X, exposure).mean()


class _Classifier(ProbabilityClassifier, LinearModel):
    @property
    def classes_(self) -> np.ndarray:
        family = self.predictor_.design.family
        assert isinstance(family, ClassFamily)
        return family.labels

    @available_if(lambda self: self._can_update())
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, forget: float = 0.0
    ) -> Self:
        """Learn from more rows, with the fit so far as their prior. It comes close to a fit to all.

        The first call names all the `classes`, in their order if they have one. `forget` is the
        share of the earlier rows' weight to drop.
        """
        fitted = self.__sklearn_is_fitted__()
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=not fitted)
        labels = check_labels(y, X.shape[0], classes, self.classes_ if fitted else None)[0]
        order = {"order": classes} if isinstance(self, OrdinalRegression) else {}
        family = (
            self.predictor_.design.family
            if fitted
            else self._outcomes(None, labels, np.ones(len(labels)), **order)[0]
        )
        positions = check_labels(y, X.shape[0], None, family.labels)[1]  # type: ignore[attr-defined]
        return self._update(
            family, Block(X, positions, check_weights(sample_weight, len(positions))), forget
        )


class LogisticRegression(_Classifier):
    """Logistic regression of two classes or many. With `trials`, y counts their successes.

    >>> X, y = [[1.0], [2.0], [3.0], [4.0]], ["good", "bad", "good", "bad"]
    >>> LogisticRegression().fit(X, y).predict_dist([[4.0]]).prob("bad").round(2)
    array([0.8])
    >>> LogisticRegression().fit([[0.0], [1.0]], [2, 9], trials=10).predict_proba([[1.0]]).round(6)
    array([[0.1, 0.9]])
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, trials: Any = None) -> Self:
        return self._fit(X, y, sample_weight, trials=trials)

    def _outcomes(
        self, X: Any, y: Any, weights: np.ndarray, trials: Any = None
    ) -> tuple[Family, Block]:
        if trials is not None:  # each row becomes its successes and its failures
            successes, trials = check_trials(check_numbers(y, len(weights), "y"), trials)
            both = Block.join(
                [
                    Block(X, np.full(len(weights), outcome), weights * count)
                    for outcome, count in ((1.0, successes), (0.0, trials - successes))
                ]
            )
            check_classes(both.y.astype(int), check_weights(both.weight, len(both)))
            return Binomial(np.arange(2)), both
        labels, positions = check_classes(y, weights)
        return Binomial(labels) if len(labels) == 2 else Multinomial(labels), Block(
            X, positions, weights
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class, or of more classes each one's score."""
        if self.inference != "point":
            logs = self.predict_log_proba(X)
            return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs
        X = self._features(X)
        eta = self.predictor_.eta(X)
        return eta[0] if len(eta) == 1 else eta.T

    def _terms(self) -> dict[str, list[Any]]:
        if len(self.classes_) == 2:
            return super()._terms()
        labels, names = self.classes_.tolist(), self._column_names()
        intercepts = labels[: self.predictor_.design.intercepts]
        return {
            "outcome": intercepts + [label for label in labels for _ in names],
            "term": ["intercept"] * len(intercepts) + names * len(labels),
        }


class OrdinalRegression(_Classifier):
    """Ordered classes, by proportional odds: P(y > class k) = σ(intercept_[k] + x·coef_).

    Classes run in the `order` given to `fit`, else that of an ordered categorical, else sorted.

    >>> X, y = np.arange(6.0)[:, None], ["low", "mid", "low", "high", "mid", "high"]
    >>> OrdinalRegression().fit(X, y, order=["low", "mid", "high"]).predict([[0.0], [5.0]]).tolist()
    ['low', 'high']
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, order: Any = None) -> Self:
        return self._fit(X, y, sample_weight, order=order)

    def _outcomes(
        self, X: Any, y: Any, weights: np.ndarray, order: Any = None
    ) -> tuple[Family, Block]:
        if not self.fit_intercept:
            raise InputError(
                "An ordinal model's intercepts are its thresholds, so fit_intercept must be True."
            )
        labels, positions = check_classes(y, weights)
        order = declared_order(y) if order is None else list(order)
        if order is not None:
            if missing := [label for label in labels.tolist() if label not in order]:
                raise InputError(
                    f"The order leaves out {listing(missing)}. List every class, from lowest to "
                    "highest."
                )
            ranked = np.argsort([order.index(label) for label in labels.tolist()])
            labels, positions = labels[ranked], ranked.argsort()[positions.astype(np.intp)] * 1.0
        elif isinstance(labels[0], str) and len(labels) > 2:
            warnings.warn(
                f"The classes are taken in the order {listing(labels)}. If that is wrong, give "
                "fit an order=.",
                WeighupWarning,
                stacklevel=4,
            )
        return Ordinal(labels), Block(X, positions, weights)

    @staticmethod
    def _shaped(intercepts: np.ndarray, slopes: np.ndarray) -> tuple[Any, np.ndarray]:
        return intercepts, slopes[0]

    @property
    def thresholds_(self) -> np.ndarray:
        """The rising points at which x·coef_ passes from one class to the next."""
        return -self.intercept_

    def _terms(self) -> dict[str, list[Any]]:
        return {"term": [f"above {label}" for label in self.classes_[:-1]] + self._column_names()}
