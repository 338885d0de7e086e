"""The linear models: a family each, on one implementation."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from weighup.core.validation import check_classes, check_features, check_numbers, check_weights
from weighup.data.source import Block
from weighup.inference.families.classes import Binomial, ClassFamily, Multinomial
from weighup.inference.families.numbers import Gaussian
from weighup.supervised.linear_model import LinearModel


class LinearRegression(RegressorMixin, LinearModel):
    """Least squares: the loss is half the squared error. The parameters are `LinearModel`'s.

    >>> model = LinearRegression().fit([[0.0], [1.0], [2.0], [3.0]], [1.0, 3.2, 4.8, 7.0])
    >>> model.coef_.round(2), round(model.intercept_, 2)
    (array([1.96]), 1.06)
    >>> model.predict_dist([[4.0]]).quantile(0.95).round(2)
    array([9.21])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = check_features(self, X, reset=True)
        rows = X.shape[0]
        return self._fit(
            Gaussian(), Block(X, check_numbers(y, rows, "y"), check_weights(sample_weight, rows))
        )

    @property
    def coef_(self) -> np.ndarray:
        return self.predictor_.slopes[0]

    @property
    def intercept_(self) -> float:
        return float(self.predictor_.intercepts[0])

    def predict(self, X: Any) -> np.ndarray:
        X = self._features(X)
        return self.predictor_.eta(X)[0]


class LogisticRegression(ClassifierMixin, LinearModel):
    """Logistic regression of two classes or many. The parameters are `LinearModel`'s.

    >>> X, y = [[1.0], [2.0], [3.0], [4.0]], ["good", "bad", "good", "bad"]
    >>> LogisticRegression().fit(X, y).predict_dist([[4.0]]).prob("bad").round(2)
    array([0.8])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = check_features(self, X, reset=True)
        weights = check_weights(sample_weight, X.shape[0])
        labels, positions = check_classes(y, weights)
        family = Binomial(labels) if len(labels) == 2 else Multinomial(labels)
        return self._fit(family, Block(X, positions, weights))

    @property
    def classes_(self) -> np.ndarray:
        family = self.predictor_.design.family
        assert isinstance(family, ClassFamily)
        return family.labels

    @property
    def coef_(self) -> np.ndarray:
        return self.predictor_.slopes

    @property
    def intercept_(self) -> np.ndarray:
        return self.predictor_.intercepts

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class, or of more classes each one's score."""
        if self.inference != "point":
            logs = self.predict_log_proba(X)
            return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs
        X = self._features(X)
        eta = self.predictor_.eta(X)
        return eta[0] if len(eta) == 1 else eta.T

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.predict_dist(X).mean()

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class. Where mistakes differ in cost, use `weighup.decide`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _terms(self) -> dict[str, list[Any]]:
        if len(self.classes_) == 2:
            return super()._terms()
        labels, names = self.classes_.tolist(), self._column_names()
        intercepts = labels[: self.predictor_.design.intercepts]
        return {
            "outcome": intercepts + [label for label in labels for _ in names],
            "term": ["intercept"] * len(intercepts) + names * len(labels),
        }
