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
        if dates := [name for name, kind in frame.schema.items() if kind.is_temporal()]:
            raise InputError(
                f"X has dates or times in {listing(dates)}. Turn them into numbers, or use "
                "weighup.fit, which reads them and tests on later rows."
            )
        text = (nw.String, nw.Categorical, nw.Enum)
        names = [name for name, kind in frame.schema.items() if kind in text]
    else:
        names = [name for name in frame.columns if str(name) in known]
    labels: Labels = {}
    columns = []
    for name in names:
        positions, found = _labels_of(frame.get_column(name).to_native())
        own = sorted(set(found) - {""}) if known is None else known[str(name)]
        labels[str(name)] = own
        code_of = {label: code for code, label in enumerate(own)}
        codes = np.array([*(code_of.get(label, np.nan) for label in found), np.nan])
        columns.append(nw.new_series(name, codes[positions], backend=frame.implementation))
    return frame.with_columns(columns).to_native() if columns else X, labels


def _labels_of(cells: Any) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the distinct ones, or −1 if it is null, and their keys.

    As in the main job, spellings that differ in case or padding have one key.
    """
    if hasattr(cells, "factorize"):  # pandas
        positions, distinct = cells.factorize()
    else:
        import polars as pl

        text = cells.cast(pl.String)
        distinct = text.drop_nulls().unique()
        positions = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
    return np.asarray(positions), [label_key(label) for label in distinct.to_list()]
