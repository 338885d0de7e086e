"""Batches and Dask collections, given to an estimator in place of an array."""

from dataclasses import replace
from typing import Any

import numpy as np

from weighup.core.validation import check_classes, check_labels, check_numbers
from weighup.data.source import Block, Converted, Source, is_lazy
from weighup.errors import InputError, listing


def streamed(estimator: Any, X: Any, y: Any, weight: Any, reset: bool = True) -> Source | None:
    """X as a source whose outcomes are as they were given, or None if it is an ordinary table."""
    if type(X) is np.ndarray or not (isinstance(X, Source) or is_lazy(X)):
        return None
    columns = getattr(X, "columns", None)  # a source's is a number
    names = list(columns) if np.iterable(columns) else []
    named = bool(names) and all(isinstance(name, str) for name in names)
    known = getattr(estimator, "feature_names_in_", None)
    if not reset and named and known is not None and names != list(known):
        raise InputError(
            f"X has the columns {listing(names)}, and the model {listing(known)}. Give the same "
            "ones, in the same order."
        )
    if not isinstance(X, Source):
        from weighup.data.partitions import Partitions

        X = Partitions(X, y, weight)
    elif y is not None or weight is not None:
        raise InputError(
            "Batches hold their own outcomes and weights. Leave out y and sample_weight."
        )
    if reset:
        estimator.n_features_in_ = X.columns
        vars(estimator).pop("feature_names_in_", None)
        if named:
            estimator.feature_names_in_ = np.array(names, dtype=object)
    elif X.columns != estimator.n_features_in_:
        raise InputError(
            f"X has {X.columns} columns, and the model {estimator.n_features_in_}. Give the same "
            "ones."
        )
    return X


def labels_of(source: Source) -> np.ndarray:
    """The sorted classes, each of which has some weight."""

    def of_block(block: Block) -> np.ndarray:
        if block.y.dtype.kind == "O" and any(v is None or v != v for v in block.y.tolist()):
            raise InputError("y has a row without a label. Drop it.")
        return np.unique(block.y[block.weight > 0])

    found = np.concatenate(list(source.map(of_block)))
    return check_classes(found, np.ones(len(found)))[0]


def with_outcomes(source: Source, labels: np.ndarray | None, least: float = -np.inf) -> Source:
    """Outcomes as positions among the labels, or else as checked numbers."""

    def convert(block: Block) -> Block:
        if labels is None:
            return replace(
                block, y=check_numbers(block.y, len(block), f"y, from row {block.start} on,", least)
            )
        known = np.where(block.weight > 0, block.y, labels[0])
        return replace(block, y=check_labels(known, len(block), None, labels)[1])

    return Converted(source, convert)
