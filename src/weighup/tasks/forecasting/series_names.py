"""Which rows are of one series, however its name was typed."""

from collections import defaultdict

import numpy as np
import polars as pl

from weighup.data.names import label_key


def series_of(
    names: pl.DataFrame, codes: np.ndarray, times: np.ndarray
) -> tuple[pl.DataFrame, np.ndarray, dict[str, str]]:
    """Each series' names in order, each row's series, and the spellings that were replaced.

    Row i has the `names` in place `codes[i]`, and a time whose code is `times[i]`. Text that is
    all digits sorts as numbers.
    """
    by = names.columns
    # The user's column names could be taken for patterns, or clash with those made here.
    names = names.rename({name: str(place) for place, name in enumerate(by)})
    categorical = {name: kind for name, kind in names.schema.items() if kind == pl.Categorical}
    names = names.with_columns(pl.col(name).cast(pl.String) for name in categorical)
    names = names.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    order = []
    respelled: dict[str, str] = {}
    for column in names.columns:
        if names[column].dtype == pl.String:
            if usual := _usual_spellings(names, column, codes, times):
                names = names.with_columns(pl.col(column).replace(usual))
                respelled |= usual
            order.append(pl.col(column).cast(pl.Int64, strict=False))
        order.append(pl.col(column))
    distinct = names.unique().sort(order, nulls_last=True)
    places = names.join(
        distinct.with_row_index(), on=names.columns, nulls_equal=True, maintain_order="left"
    )["index"]
    distinct = distinct.with_columns(pl.col(name).cast(kind) for name, kind in categorical.items())
    distinct.columns = by
    return distinct, places.to_numpy().astype(np.min_scalar_type(len(distinct)))[codes], respelled


def _usual_spellings(
    names: pl.DataFrame, column: str, codes: np.ndarray, times: np.ndarray
) -> dict[str, str]:
    """For each rarer spelling of a name, the commonest one.

    Spellings that mostly have rows side by side, at the same times, name different series.
    """
    alike = defaultdict(list)
    for spelling in names[column].drop_nulls().unique():
        alike[label_key(spelling)].append(spelling)
    key_of = {
        spelling: key
        for key, spellings in alike.items()
        if len(spellings) > 1 and not _are_codes(spellings)
        for spelling in spellings
    }
    if not key_of:
        return {}
    chosen = names[column].is_in(list(key_of)).fill_null(False).to_numpy()[codes]
    rows = names[codes[chosen]].with_columns(
        time=times[chosen], key=pl.col(column).replace_strict(key_of)
    )
    others = [name for name in rows.columns if name != column]
    counts = (
        rows.unique()
        .with_columns(is_beside=pl.len().over(others) > 1)
        .group_by("key", column)
        .agg(count=pl.len(), beside=pl.col("is_beside").mean())
        .sort("count", column, descending=[True, False])
        .with_columns(usual=pl.col(column).first().over("key"))
    )
    rarer = counts.filter(pl.col(column) != pl.col("usual"), pl.col("beside") <= 0.5)
    return dict(rarer.select(column, "usual").rows())


def _are_codes(spellings: list[str]) -> bool:
    """Whether letter case is part of them, as in the IDs "a0Xb" and "a0XB"."""
    odd = {
        "".join(text.split())
        for text in spellings
        if text not in (text.lower(), text.upper(), text.title(), text.capitalize())
    }
    return len(odd) > 1
