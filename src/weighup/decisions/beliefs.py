"""A predictive distribution from any model, weighup's or scikit-learn's."""

import warnings
from typing import Any

from weighup.distributions.base import Distribution
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError, WeighupWarning


def predict_dist(model: Any, X: Any) -> Distribution:
    """A fitted `model`'s belief about each row of `X`, with its probabilities tied to their labels.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[0], [0], [1]], ["good", "bad", "good"])
    >>> predict_dist(tree, [[0]]).prob("bad")
    array([0.5])
    """
    if hasattr(model, "predict_dist"):
        return model.predict_dist(X)
    if hasattr(model, "best_estimator_"):  # a search
        return predict_dist(model.best_estimator_, X)
    if hasattr(model, "steps"):  # a pipeline
        return predict_dist(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if hasattr(model, "predict_proba"):
        if getattr(model, "class_weight", None) is not None:
            warnings.warn(
                "This model was fitted with class weights, which distort its probabilities, so "
                "costs would be counted twice. Refit it with class_weight=None.",
                WeighupWarning,
                stacklevel=2,
            )
        return Categorical(model.predict_proba(X), model.classes_)
    raise InputError(
        f"{type(model).__name__} gives no probabilities. Wrap a classifier in weighup.Calibrated, "
        "or use one of weighup's models."
    )
