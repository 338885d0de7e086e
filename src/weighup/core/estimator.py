"""The base of every estimator: a thin scikit-learn shell around what a fit leaves."""

from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from weighup.core.sources import labels_of, streamed, with_outcomes
from weighup.core.validation import check_classes, check_features, check_weights, computed
from weighup.data.source import Arrays, Block, Source


class Estimator(BaseEstimator):
    """Constructors only store. `fitted_state` names all that `fit` sets, and a model file keeps.

    What can be worked out from that state, such as a search index, is a private cached property.
    """

    fitted_state: ClassVar[tuple[str, ...]] = ("n_features_in_", "feature_names_in_")

    takes_sparse: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.takes_sparse
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return not self.__dict__.keys().isdisjoint(self.fitted_state[len(Estimator.fitted_state) :])

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _features(self, X: Any) -> Any:
        """New rows for a fitted model."""
        self._check_fitted()
        return check_features(self, X, reset=False)

    def _unlabelled(self, X: Any, sample_weight: Any = None, reset: bool = True) -> Source:
        if source := streamed(self, X, None, sample_weight, reset):
            return source
        X = check_features(self, X, reset)
        return Arrays.of(
            X, None if sample_weight is None else check_weights(sample_weight, X.shape[0])
        )

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> tuple[Source, np.ndarray]:
        """The rows to fit, whose outcomes are positions among the labels, and those labels."""
        if source := streamed(self, X, y, sample_weight):
            return with_outcomes(source, labels := labels_of(source)), labels
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=True)
        weight = check_weights(sample_weight, X.shape[0])
        labels, positions = check_classes(y, weight)
        return Arrays(Block(X, positions, weight)), labels

    def _derived(self) -> list[str]:
        cached = (
            n for n in vars(self) if isinstance(getattr(type(self), n, None), cached_property)
        )
        return [name for name in cached if name not in self.fitted_state]

    def _forget_derived(self) -> None:
        for name in self._derived():
            del self.__dict__[name]

    def __getstate__(self) -> dict[str, Any]:
        derived = self._derived()
        return {name: part for name, part in super().__getstate__().items() if name not in derived}

    def _column_names(self) -> list[str]:
        names = getattr(self, "feature_names_in_", None)
        return [f"x{j}" for j in range(self.n_features_in_)] if names is None else list(names)


class ProbabilityClassifier(ClassifierMixin, Estimator):
    """A classifier all of whose predictions come from its `predict_dist`."""

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.predict_dist(X).mean()

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class. Where mistakes differ in cost, use `weighup.decide`."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
