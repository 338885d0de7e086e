"""What the perceptron and the SVM share: one line for each class against the rest, and chances.

Their scores become probabilities by `Calibration`. That takes five more fits, so it waits until a
distribution is asked for or the model is saved, and until then the model holds a copy of its rows.
A table so tall that a line cannot overfit it needs no refits, and only some scores are kept.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone

from weighup.core.deferred import Deferring, deferred
from weighup.core.estimator import Estimator
from weighup.core.validation import check_classes, check_features, check_weights, computed
from weighup.data.source import Block
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError, listing
from weighup.inference.predictor import linear_scores
from weighup.supervised.calibration import Calibration, dealt_folds, out_of_fold, unit_of

_TALL = 20_000  # rows, and 200 for each column


class MarginModel(ClassifierMixin, Deferring):
    takes_sparse = True
    fitted_state = (
        *Estimator.fitted_state,
        "classes_",
        "coef_",
        "intercept_",
        "n_iter_",
        "calibration_",
    )
    class_weight: Any
    coef_: np.ndarray
    intercept_: np.ndarray

    def _learn(self, rows: Block, class_weights: np.ndarray) -> None:
        """Set `coef_`, `intercept_` and `n_iter_`. An outcome is its class's position."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=True)
        weight = check_weights(sample_weight, X.shape[0])
        self.classes_, positions = check_classes(y, weight)
        self._learn(rows := Block(X, positions, weight), self._class_weights(rows))
        self._remember(rows)
        return self

    def _class_weights(self, rows: Block) -> np.ndarray:
        labels, given = self.classes_.tolist(), self.class_weight
        if given == "balanced":
            totals = np.bincount(rows.y.astype(np.intp), rows.weight, len(labels))
            return totals.mean() / np.maximum(totals, 1e-300)
        if not isinstance(given or {}, dict):
            raise InputError("class_weight is None, 'balanced' or a dict of each class's weight.")
        if (unknown := set(given or ()) - set(labels)) and not set(labels) <= set(given):
            raise InputError(f"class_weight names {listing(unknown)}, but y has {listing(labels)}.")
        return np.array([(given or {}).get(label, 1.0) for label in labels], dtype=float)

    def _remember(self, rows: Block, unseen: bool = False) -> None:
        """Keep what calibration will need. `unseen` rows say that they hold scores, not X."""
        y = rows.y.astype(np.intp)
        sizes = np.bincount(y)
        if (
            not unseen
            and len(y) >= max(_TALL, 200 * rows.X.shape[1])
            and sizes.min() > 2 * rows.X.shape[1]
        ):
            steps = np.maximum(sizes * len(sizes) // _TALL, 1)[y]
            kept = np.flatnonzero(np.random.default_rng(0).random(len(y), np.float32) * steps < 1)
            rows = Block(self._scores(rows.X[kept]), rows.y[kept], (rows.weight * steps)[kept])
            unseen = True
        self._defer("calibration_", (rows.take(np.flatnonzero(rows.weight)), unseen))

    @deferred
    def calibration_(self, evidence: tuple[Block, bool]) -> Calibration:
        rows, unseen = evidence
        y = rows.y.astype(np.intp)

        def score_all(train: np.ndarray) -> np.ndarray:
            model = clone(self).fit(rows.X[train], self.classes_[y[train]], rows.weight[train])
            return model._scores(rows.X)

        if unseen:
            tested, scores, unit = np.arange(len(y)), rows.X, 1.0
        else:
            tested, scores = out_of_fold(score_all, y, len(self.classes_), dealt_folds(y, 5))
            unit = unit_of(self._scores(rows.X))
        return Calibration.of(scores, y[tested], rows.weight[tested], unit, self.classes_)

    def _scores(self, X: Any) -> np.ndarray:
        return linear_scores(X, self.coef_, self.intercept_).T

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's score, or of two classes the second's."""
        scores = self._scores(self._features(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(1)]

    def predict_dist(self, X: Any) -> Categorical:
        """Calibrated probabilities, which class weights do not distort."""
        scores = self._scores(self._features(X))
        return self.calibration_.distribution(scores)


def signs_of(classes: int) -> np.ndarray:
    """For each line and class, +1 if the line is for that class and else −1."""
    return (2 * np.eye(classes) - 1)[classes == 2 :]
