"""A table of any columns as a matrix of numbers, for scikit-learn pipelines."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from weighup.core.estimator import Estimator
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features.columns.base import Column
from weighup.features.columns.detection import learn_column


class TableEncoder(TransformerMixin, Estimator):
    """Numbers, categories, flags, dates and missing values, as finite floats.

    - A number stays itself. A gap gets the median, and a flag if the training data had gaps.
    - A date becomes days since 1970, with a sine and a cosine for each cycle that the data shows.
    - A category gets a 0/1 column for each common level, or just one if it has two levels. Rare and
      unseen levels share a last column. With more levels than `max_levels`, another column holds
      the logarithm of how often the level was seen.

    A frame's columns are matched by name, and its categories whatever their case or padding.

    >>> encoder = TableEncoder().fit({"rent": ["$900", "$1,200"], "pets": ["None", "cats"]})
    >>> encoder.get_feature_names_out().tolist()
    ['rent', 'pets=None']
    >>> encoder.transform({"pets": ["NONE"], "rent": [1000]}).tolist()
    [[1000.0, 1.0]]
    """

    fitted_state = (*Estimator.fitted_state, "columns_")

    def __init__(self, *, max_levels: int = 50, min_count: int = 3) -> None:
        self.max_levels = max_levels
        self.min_count = min_count

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.max_levels < 1:
            raise InputError(f"max_levels={self.max_levels!r} must be 1 or more.")
        table, named = _as_table(X)
        if not len(table) or not table.columns:
            raise InputError(f"{table.name} is empty. Give at least one row and one column.")
        self.columns_ = [learn_column(table, name, np.ones(len(table))) for name in table.columns]
        self.n_features_in_ = len(self.columns_)
        if named:
            self.feature_names_in_ = np.array(table.columns, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table, named = _as_table(X)
        names = table.columns
        if named and hasattr(self, "feature_names_in_"):
            names = table.require(self.feature_names_in_, "the encoder was fitted on")
        elif len(names) != self.n_features_in_:
            raise InputError(
                f"X has {len(names)} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input."
            )
        encoded = (
            self._encode(column, column.read(table, name).values)
            for column, name in zip(self.columns_, names, strict=True)
        )
        return np.array([values for parts in encoded for values in parts.values()], dtype=float).T

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        names = self._column_names() if input_features is None else list(input_features)
        if len(names) != self.n_features_in_:
            raise InputError(
                f"input_features should have length equal to the {self.n_features_in_} columns."
            )
        endings = (self._encode(column, np.empty(0)) for column in self.columns_)
        return np.array(
            [name + ending for name, own in zip(names, endings, strict=True) for ending in own],
            dtype=object,
        )

    def _encode(self, column: Column, values: np.ndarray) -> dict[str, np.ndarray]:
        """A column's outputs, by the endings of their names."""
        if column.level_count:
            return self._encode_levels(column, values)
        return column.linear_features(values)

    def _encode_levels(self, column: Column, codes: np.ndarray) -> dict[str, np.ndarray]:
        counts = column.level_weights
        if len(counts) == 2:  # what is neither level lies between them, by how often each was seen
            return {
                f"={column.show(1)}": np.where(np.isnan(codes), counts[1] / counts.sum(), codes)
            }
        commonest = np.argsort(-counts, kind="stable")[: self.max_levels]
        common = np.sort(commonest[counts[commonest] >= self.min_count])
        parts = {f"={column.show(level)}": codes == level for level in common}
        if len(common) < len(counts):
            parts[" other"] = ~np.isin(codes, common)
        if len(counts) > self.max_levels:
            seen = np.append(counts, 1)[np.nan_to_num(codes, nan=len(counts)).astype(np.intp)]
            parts[" frequency"] = np.log(seen)
        return parts


def _as_table(X: Any) -> tuple[Table, bool]:
    """The table, and whether its columns have names."""
    records = isinstance(X, list) and len(X) > 0 and isinstance(X[0], dict)
    if records or type(X) in (dict, str) or hasattr(X, "columns") or hasattr(X, "__fspath__"):
        return open_table(X), all(isinstance(name, str) for name in getattr(X, "columns", ()))
    # Keeps None and NaN as they are.
    mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
    return open_table(
        check_array(np.array(X, dtype=object) if mixed else X, dtype=None, ensure_all_finite=False)
    ), False
