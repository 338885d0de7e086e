"""The base of the encoders that take one item for each row: a text, a file, a set."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from weighup.core.estimator import Estimator
from weighup.errors import InputError


class ItemEncoder(TransformerMixin, Estimator):
    """X is a list, an array or a series of items, or a frame with one column."""

    fitted_state = (*Estimator.fitted_state, "n_features_out_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags

    def _learn(self, items: list[Any]) -> Any:
        """Set `n_features_out_`, and return the items encoded if that has been done anyway."""
        raise NotImplementedError

    def _encode(self, items: list[Any]) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(items_of(X))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        encoded = self._learn(items := items_of(X))
        return self._encode(items) if encoded is None else encoded

    def transform(self, X: Any) -> Any:
        self._check_fitted()
        return self._encode(items_of(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._check_fitted()
        prefix = type(self).__name__.removesuffix("Encoder").lower()
        return np.array([f"{prefix}{k}" for k in range(self.n_features_out_)], dtype=object)


def items_of(X: Any) -> list[Any]:
    """A missing item is None."""
    if hasattr(X, "columns") and len(X.columns) == 1:
        X = X[X.columns[0]]
    if isinstance(X, str | bytes | os.PathLike) or hasattr(X, "columns") or not np.iterable(X):
        raise InputError("Give a list or one column, with an item for each row.")
    X = X[:, 0] if isinstance(X, np.ndarray) and X.shape[1:] == (1,) else X
    items = X.to_list() if hasattr(X, "to_list") else list(X)
    if not items:
        raise InputError("X is empty. Give at least one row.")
    return [
        None
        if (isinstance(item, float) and item != item) or type(item).__name__ == "NAType"
        else item
        for item in items
    ]
