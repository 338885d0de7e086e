"""Checking an estimator's input without a pass over X, which can cost more than the fit."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn.utils import check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from weighup.data.source import is_lazy
from weighup.errors import InputError, listing

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def computed(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """The arguments of a fit in memory. Dask collections are worked out together."""
    if not any(is_lazy(table) for table in (X, y, sample_weight)):
        return [X, y, sample_weight]
    from weighup.data.partitions import in_memory

    return in_memory(X, y, sample_weight)


def _computed_alone(table: Any, name: str) -> Any:
    """A Dask collection whose rows must match those of something that was worked out apart."""
    from weighup.data.partitions import in_memory, shuffles

    if shuffles(table):
        raise InputError(
            f"The rows of {name} cannot be matched to any others: after a merge or a shuffle, Dask "
            "gives rows in a new order each time. Call persist() on the frame first."
        )
    return in_memory(table)[0]


def check_features(estimator: Any, X: Any, reset: bool) -> Any:
    """X as float32 or float64, dense or CSR. NaN is left for the first real pass to reveal."""
    if type(X) is not np.ndarray and is_lazy(X):
        X = computed(X, None, None)[0] if reset else _computed_alone(X, "X")
    # scikit-learn's search for column names takes longer than a prediction, so the usual inputs
    # go round it.
    plain, names = _of_frame(X) or (X, None)
    usual = type(plain) is np.ndarray or (
        type(plain) in (csr_array, csr_matrix) and get_tags(estimator).input_tags.sparse
    )
    if usual and plain.ndim == 2 and plain.size and plain.dtype in _FLOATS:
        if reset:
            estimator.n_features_in_ = plain.shape[1]
            if names:
                estimator.feature_names_in_ = np.array(names, dtype=object)
        known = getattr(estimator, "feature_names_in_", None)
        if (
            names == (None if known is None else list(known))
            and plain.shape[1] == estimator.n_features_in_
        ):
            return plain
    options: dict[str, Any] = {
        "accept_sparse": get_tags(estimator).input_tags.sparse and "csr",
        "dtype": [np.float64, np.float32],
        "ensure_all_finite": False,
    }
    return validate_data(estimator, X, reset=reset, **options)


def _of_frame(X: Any) -> tuple[np.ndarray, list[str]] | None:
    """The values and names of a pandas or Polars frame of plain numbers."""
    if type(X).__name__ != "DataFrame" or not hasattr(X, "to_numpy"):
        return None
    names = list(np.asarray(X.columns, dtype=object))
    kinds = {str(kind).lower() for kind in set(X.dtypes)}
    named = set(map(type, names)) == {str} and len(set(names)) == len(names)
    numbers = kinds <= {"float64", "float32", "int64", "int32"}
    return (X.to_numpy(), names) if named and numbers else None


def _one_per_row(values: Any, rows: int, name: str) -> np.ndarray:
    if values is None:
        raise InputError("This model requires y to be passed, but the target y is None.")
    if not (type(values) is np.ndarray and values.ndim == 1):
        if is_lazy(values):
            values = _computed_alone(values, name)
        values = column_or_1d(np.asarray(values), warn=True, input_name=name)
    if len(values) != rows:
        raise InputError(
            f"X has {rows:,} rows but {name} has {len(values):,}. Give one for each row."
        )
    return values


def check_numbers(values: Any, rows: int, name: str, least: float = -np.inf) -> np.ndarray:
    """One finite float64 for each row, none of them below `least`."""
    values = _one_per_row(values, rows, name)
    if values.dtype.kind not in "fiub":
        values = check_array(values, ensure_2d=False, dtype=float, ensure_all_finite=False)
    values = np.ascontiguousarray(values, dtype=float)
    if not (values.min() >= max(least, -1e300) and values.max() <= 1e300):
        row = int((~np.isfinite(values) | (values < least) | (np.abs(values) > 1e300)).argmax())
        found = (
            "NaN" if np.isnan(values[row]) else "infinity" if np.isinf(values[row]) else values[row]
        )
        wanted = "a finite number" + (f" of {least:g} or more" if least > -np.inf else "")
        raise InputError(
            f"{name} contains {found} in row {row} (counting from 0). Give {wanted}, or drop the "
            "row."
        )
    return values


def check_outcomes(y: Any, rows: int) -> np.ndarray:
    """A copy of one number for each row, or of a row of them."""
    if y is None or (y := np.asarray(y)).ndim != 2:
        return check_numbers(y, rows, "y").copy()
    columns = check_array(y, ensure_all_finite=False).T
    return np.stack([check_numbers(column, rows, "y") for column in columns], axis=1)


def check_weights(weights: Any, rows: int) -> np.ndarray:
    if weights is None:
        return np.ones(rows)
    if np.ndim(weights := np.asarray(weights)) > 1:
        raise InputError("sample_weight must be 1D: give one weight for each row.")
    weights = check_numbers(
        np.full(rows, weights) if weights.ndim == 0 else weights, rows, "sample_weight", 0
    )
    if not weights.any():
        raise InputError("Every sample weight is zero. At least one weight must be non-zero.")
    return weights


def check_classes(y: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted labels, and each row's position among them as a float."""
    y = _one_per_row(y, len(weights), "y")
    if y.dtype.kind == "f":
        check_numbers(y, len(y), "y")
    if y.dtype.kind in "fiub":  # two classes, the usual case, need no sort
        low, high = y.min(), y.max()
        if low % 1 == high % 1 == 0 and low != high and ((upper := y == high) | (y == low)).all():
            return _with_two_classes(np.array([low, high]), upper.astype(float), weights)
    if (
        y.dtype.kind == "O"
        and (missing := np.array([v is None or v != v for v in y.tolist()])).any()
    ):
        raise InputError(
            f"y has no label in row {missing.argmax()} (counting from 0). Drop the row."
        )
    if y.dtype.kind not in "iubU":
        check_classification_targets(y)
    labels, positions = np.unique(y, return_inverse=True)
    return _with_two_classes(labels, positions.astype(float), weights)


def _with_two_classes(
    labels: np.ndarray, positions: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if not weights.all():  # a weight of 0 deletes its row, and a class's last row takes the class
        present = np.bincount(positions.astype(np.intp), weights) > 0
        labels = labels[present]
        positions = np.maximum(present.cumsum() - 1.0, 0)[positions.astype(np.intp)]
    if len(labels) < 2:
        raise InputError(
            f"y has only one class, {listing(labels)}. Give rows of two or more classes."
        )
    return labels, positions


def check_labels(y: Any, rows: int, named: Any, known: Any) -> tuple[np.ndarray, np.ndarray]:
    """`check_classes` for one of many batches. Labels are `known`, or else the caller `named`
    them."""
    y = _one_per_row(y, rows, "y")
    if known is None:
        given = y if named is None else np.asarray(named)
        known = check_classes(given, np.ones(len(given)))[0]
    elif named is not None and set(np.asarray(named).tolist()) != set(known.tolist()):
        raise InputError(f"classes differs from the first call's, {listing(known)}. Leave it out.")
    matches = y[:, None] == known
    if not matches.any(axis=1).all():
        raise InputError(
            f"y has {listing(dict.fromkeys(y[~matches.any(axis=1)].tolist()))}, but the classes "
            f"are {listing(known)}. Name them all in the first call, with classes=."
        )
    return known, matches.argmax(axis=1).astype(float)


def check_start(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A copy of the starting values that a user gave."""
    start = np.array(value, dtype=float, order="C")
    if start.shape != shape or not np.isfinite(start).all():
        raise InputError(f"{name} must be finite numbers of shape {shape}. It has {start.shape}.")
    return start


def seed_of(random_state: Any) -> int | None:
    """A seed from whatever scikit-learn takes for a `random_state`."""
    if random_state is None or isinstance(random_state, Integral):
        return None if random_state is None else int(random_state)
    return int(np.random.default_rng(random_state).integers(2**31))
