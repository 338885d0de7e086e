"""Cox regression: proportional hazards, on the linear models' implementation."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from weighup.core.validation import check_features, check_numbers, check_weights, computed
from weighup.data.source import Arrays, Block
from weighup.distributions.base import Distribution
from weighup.errors import InputError
from weighup.inference.families.cox import ProportionalHazards
from weighup.inference.scaling import moments
from weighup.numerics.concordance import concordance
from weighup.supervised.linear_model import LinearModel


class CoxRegression(LinearModel):
    """The hazard of ending at time t is baseline(t) · exp(x·β). Ties are by Efron's method.

    y has two columns: how long each case was watched, and 1 if it then ended or 0 if it was still
    running. The baseline takes the place of an intercept, so `fit_intercept` changes nothing. A
    ridge's "auto" strength is chosen by five folds.

    >>> X = [[0.0], [1.0], [0.0], [1.0], [0.0], [1.0]]
    >>> y = [[5, 1], [2, 1], [9, 0], [4, 1], [3, 1], [6, 1]]
    >>> model = CoxRegression().fit(X, y)
    >>> model.coef_.round(2), model.predict_dist([[1.0]]).survival([4]).round(2)
    (array([0.63]), array([[0.44]]))
    """

    takes_sparse = False
    fitted_state = (*LinearModel.fitted_state, "mean_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.two_d_labels = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, entry: Any = None) -> Self:
        """Learn the coefficients and the baseline.

        Parameters
        ----------
        X : The cases' columns.
        y : Their durations and events: two columns, or a structured array with two fields.
        sample_weight : Their weights. Cases that end together count once each, at their mean
            weight, as in R's `coxph`.
        entry : How long each had already run when it came to be watched, if that was late.
        """
        settings = replace(self._settings(), fit_intercept=False)
        if settings.solver in ("sgd", "adam"):
            raise InputError(
                "Cox's likelihood compares each case with all the others, so it has no small "
                "batches. Use solver='auto'."
            )
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=True)
        weight = check_weights(sample_weight, len(X))
        duration, ended = _durations_and_events(y, len(X))
        if not weight @ ended:
            raise InputError(
                "No case has ended, so there is no hazard to learn. Give some that did."
            )
        family = ProportionalHazards.of(duration, ended)
        codes = family.codes(duration, ended, _entries(entry, duration, ended))

        # The baseline is that of the mean case, so that no risk overflows.
        given = Arrays(Block(X, codes, weight))
        mean = moments(given)[0]
        if not np.isfinite(mean).all():
            given.check_finite()
        rows = Block(np.subtract(X, mean, order="C"), codes, weight)
        self._solve(family, Arrays(rows), settings)
        family = family.with_baseline(self.predictor_.eta(rows.X), rows)
        design = replace(self.predictor_.design, family=family)
        self.predictor_ = replace(self.predictor_, design=design)
        self.mean_ = mean
        return self

    @staticmethod
    def _shaped(intercepts: np.ndarray, slopes: np.ndarray) -> tuple[Any, np.ndarray]:
        return 0.0, slopes[0]

    def predict(self, X: Any) -> np.ndarray:
        """Each row's risk score x·β, the logarithm of its hazard ratio. A high one ends soon."""
        X = self._features(X)
        return self.predictor_.eta(X)[0]

    def predict_dist(self, X: Any) -> Distribution:
        """Each row's duration. Its `survival(times)` gives the curves."""
        return self.predictor_.distribution(self._features(X) - self.mean_)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's concordance index: 1 if the riskier case always ends first, 0.5 by chance."""
        risk = self.predict(X)
        return concordance(risk, *_durations_and_events(y, len(risk)))


def _durations_and_events(y: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    y = np.asarray(y)
    if len(y.dtype.names or ()) == 2:  # scikit-survival's form, in which the event is the boolean
        columns = sorted((y[name] for name in y.dtype.names), key=lambda each: each.dtype == bool)
    elif y.ndim == 2 and y.shape[1] == 2:
        columns = list(y.T)
    else:
        raise InputError(
            "y must have two columns: how long each case was watched, and 1 if it then ended or 0 "
            "if it was still running."
        )
    duration = check_numbers(columns[0], rows, "The duration in y", least=0)
    event = check_numbers(columns[1], rows, "The event in y")
    for row in np.flatnonzero((event != 0) & (event != 1))[:1]:
        raise InputError(
            f"The event in y is {event[row]:g} in row {row} (counting from 0). Give the duration "
            "first, and then 1 if the case ended or 0 if it was still running."
        )
    return duration, event == 1


def _entries(entry: Any, duration: np.ndarray, ended: np.ndarray) -> np.ndarray | None:
    if entry is None:
        return None
    entry = check_numbers(entry, len(duration), "entry", least=0)
    is_late = entry > 0
    for row in np.flatnonzero((entry > duration) | (is_late & ended & (entry == duration)))[:1]:
        raise InputError(
            f"Row {row} (counting from 0) enters at {entry[row]:g}, but its duration is "
            f"{duration[row]:g}. Count both from the case's start, so that the entry comes first."
        )
    return np.where(is_late, entry, -1.0)  # one that was watched from its start may end at once
