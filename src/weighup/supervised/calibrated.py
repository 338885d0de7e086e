"""Probabilities that can be trusted with money, from any classifier."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, _safe_indexing, get_tags, indexable

from weighup.core.estimator import Estimator, ProbabilityClassifier
from weighup.core.validation import check_classes, check_weights, computed
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError
from weighup.supervised.calibration import Calibration, dealt_folds, out_of_fold, unit_of
from weighup.supervised.svm import LinearSVC


class Calibrated(MetaEstimatorMixin, ProbabilityClassifier):
    """A classifier fitted to all rows, and a curve from its scores to probabilities.

    The curve is learned out of fold. `estimator` has `decision_function` or `predict_proba`, and is
    a `LinearSVC` by default. `cv` is a number of folds, a scikit-learn splitter or its splits.

    >>> X = np.linspace(-3, 3, 20_000)[:, None]
    >>> y = np.random.default_rng(0).random(20_000) < 1 / (1 + np.exp(-X[:, 0]))
    >>> Calibrated().fit(X, y).predict_proba([[-2.0], [2.0]])[:, 1].round(1)
    array([0.1, 0.9])
    """

    fitted_state = (*Estimator.fitted_state, "estimator_", "calibration_")

    def __init__(self, estimator: Any = None, *, cv: Any = 5) -> None:
        self.estimator = estimator
        self.cv = cv

    def _scorer(self) -> Any:
        return LinearSVC() if self.estimator is None else clone(self.estimator)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._scorer()).input_tags
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y, sample_weight = computed(X, y, sample_weight)
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.estimator_ = self._scorer().fit(X, y, **options)
        for name in Estimator.fitted_state:
            self.__dict__.pop(name, None)
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        (X,), scores = indexable(X), _scores(self.estimator_, X)
        weight = check_weights(sample_weight, len(scores))
        labels, positions = check_classes(y, weight)
        y, positions = labels[positions.astype(np.intp)], positions.astype(np.intp)

        def score_all(train: np.ndarray) -> np.ndarray:
            weighed = dict.fromkeys(options, weight[train])
            return _scores(self._scorer().fit(_safe_indexing(X, train), y[train], **weighed), X)

        folds = [(train[weight[train] > 0], test) for train, test in self._folds(positions, groups)]
        rows, held_out = out_of_fold(score_all, positions, len(labels), folds)
        self.calibration_ = Calibration.of(
            held_out, positions[rows], weight[rows], unit_of(scores), labels
        )
        return self

    def _folds(self, y: np.ndarray, groups: Any) -> Any:
        if not isinstance(self.cv, Integral):
            return self.cv.split(y, y, groups) if hasattr(self.cv, "split") else self.cv
        if int(self.cv) < 2:
            raise InputError(f"cv={self.cv} must be 2 folds or more.")
        if groups is None:
            return dealt_folds(y, int(self.cv))
        from sklearn.model_selection import StratifiedGroupKFold

        return StratifiedGroupKFold(self.cv).split(y, y, groups)

    @property
    def classes_(self) -> np.ndarray:
        return self.calibration_.labels

    def predict_dist(self, X: Any) -> Categorical:
        self._check_fitted()
        scores = _scores(self.estimator_, X)
        return self.calibration_.distribution(scores)


def _scores(model: Any, X: Any) -> np.ndarray:
    if hasattr(model, "decision_function"):
        scores = np.asarray(model.decision_function(X), dtype=float)
    elif hasattr(model, "predict_proba"):
        chances = np.asarray(model.predict_proba(X), dtype=float)
        rest = chances[:, ::-1] if chances.shape[1] == 2 else 1 - chances
        scores = np.log((chances + 1e-9) / (np.maximum(rest, 0) + 1e-9))
    else:
        raise InputError(
            f"{type(model).__name__} gives no scores to calibrate. Use a classifier with "
            "decision_function or predict_proba."
        )
    scores = scores.reshape(len(scores), -1)
    return scores[:, 1:] - scores[:, :1] if scores.shape[1] == 2 else scores
