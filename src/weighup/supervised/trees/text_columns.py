"""A data frame's columns of text or categories, as the whole numbers that an estimator takes."""

from typing import Any

import numpy as np

from weighup.data.names import label_key
from weighup.errors import InputError, listing

#: For each column of text, by its name, the labels that its codes stand for.
Labels = dict[str, list[str]]


def with_codes(X: Any, known: Labels | None = None) -> tuple[Any, Labels]:
    """X with each label's position in its place, and NaN for a blank or unseen one.

    Without the `known` labels of a fit, the columns and their labels are found.
    """
    is_frame = type(X).__name__ == "DataFrame" and not hasattr(X, "dask")
    if known and not (is_frame and known.keys() <= set(map(str, X.columns))):
        raise InputError(
            f"The model was fitted to a data frame with the text columns {listing(known)}. Give "
            "a pandas or Polars frame that has them."
        )
    if not is_frame or known == {}:
        return X, {}
    import narwhals as nw

    frame = nw.from_native(X, eager_only=True)
    if known is None:
        text = (nw.String, nw.Categorical, nw.Enum)
        names = [name for name, kind in frame.schema.items() if kind in text]
    else:
        names = [name for name in frame.columns if str(name) in known]
    labels: Labels = {}
    for name in names:
        positions, found = _labels_of(frame.get_column(name).to_native())
        labels[str(name)] = found if known is None else known[str(name)]
        code_of = {label: code for code, label in enumerate(labels[str(name)])}
        codes = np.array([*(code_of.get(label, np.nan) for label in found), np.nan])
        column = nw.new_series(name, codes[positions], backend=frame.implementation)
        frame = frame.with_columns(column)
    return frame.to_native(), labels


def _labels_of(cells: Any) -> tuple[np.ndarray, list[str]]:
    """As the main job reads them, so that spellings which differ in case or padding are one."""
    from weighup.data.read import open_table

    positions, labels = open_table({"labels": cells}).labels("labels")
    return positions, [label_key(label) for label in labels]
