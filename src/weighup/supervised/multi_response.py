"""Several outcomes at once, each with a model of its own kind."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from weighup.core.estimator import Estimator
from weighup.core.validation import check_features, computed
from weighup.data.names import declared_order
from weighup.distributions.base import Distribution
from weighup.errors import InputError, listing
from weighup.supervised.linear import LinearRegression, LogisticRegression, OrdinalRegression


class MultiResponse(Estimator):
    """One model for each column of y, numbers and classes mixed. They are independent given X.

    `models` maps some columns' names, or positions in an array, to their models. Any other column
    gets `OrdinalRegression` if it is an ordered categorical, `LogisticRegression` if it is text or
    has two values, and else `LinearRegression`, each with the `prior` and `inference` given here.

    >>> y = {"spend": [1.0, 3.2, 4.8, 7.0], "stays": ["no", "yes", "no", "yes"]}
    >>> beliefs = MultiResponse().fit([[0.0], [1.0], [2.0], [3.0]], y).predict_dist([[3.0]])
    >>> beliefs["spend"].mean().round(2), beliefs["stays"].prob("yes").round(2)
    (array([6.94]), array([0.8]))
    """

    fitted_state = (*Estimator.fitted_state, "names_", "models_")

    def __init__(
        self, models: dict[Any, Any] | None = None, *, prior: str = "flat", inference: str = "point"
    ) -> None:
        self.models = models
        self.prior = prior
        self.inference = inference

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, sample_weight = computed(X, y, sample_weight)
        check_features(self, X, reset=True)
        columns, chosen = _columns(y), self.models or {}
        if unknown := [name for name in chosen if name not in columns]:
            raise InputError(f"models names {listing(unknown)}, but y has {listing(columns)}.")
        self.names_ = list(columns)
        self.models_ = []
        for name, column in columns.items():
            model = clone(chosen[name]) if name in chosen else self._model_for(column)
            try:
                self.models_.append(model.fit(X, column, sample_weight=sample_weight))
            except InputError as error:
                raise InputError(f"For the outcome {name!r}: {error}") from error
        return self

    def _model_for(self, column: Any) -> Any:
        kind: type = OrdinalRegression
        if declared_order(column) is None:
            values = np.array(np.asarray(column).tolist())
            is_number = values.dtype.kind in "iuf" and (
                len(np.unique(values)) != 2 or (values % 1 != 0).any()
            )
            kind = LinearRegression if is_number else LogisticRegression
        return kind(self.prior, inference=self.inference)

    def predict_dist(self, X: Any) -> dict[Any, Distribution]:
        """Each outcome's distribution, by its name."""
        check_is_fitted(self)
        return {
            name: model.predict_dist(X)
            for name, model in zip(self.names_, self.models_, strict=True)
        }

    def predict(self, X: Any) -> np.ndarray:
        """One column for each outcome, in the order of `names_`."""
        check_is_fitted(self)
        columns = [model.predict(X) for model in self.models_]
        numeric = all(column.dtype.kind in "iuf" for column in columns)
        return np.array(columns, dtype=None if numeric else object).T


def _columns(y: Any) -> dict[Any, Any]:
    if y is None:
        raise InputError("This model requires y to be passed, but the target y is None.")
    if isinstance(y, dict) or hasattr(y, "columns"):
        return {name: y[name] for name in getattr(y, "columns", y)}
    y = check_array(y, dtype=None, ensure_2d=False, ensure_all_finite=False)
    return dict(enumerate(np.array(column.tolist()) for column in y.reshape(len(y), -1).T))
