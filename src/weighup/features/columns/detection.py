"""Choosing a column's kind among those in the catalog, and learning it."""

import numpy as np

from weighup import catalog
from weighup.data.table import Table
from weighup.features import column_names
from weighup.features.association import are_codes
from weighup.features.columns.base import Column, RawColumn
from weighup.features.columns.category import CategoryColumn


def special_kind(table: Table, name: str) -> str | None:
    """The kind that recognises the column, if it is more than numbers, dates or categories."""
    raw = RawColumn(table, name)
    for kind, encoder in catalog.COLUMNS.items():
        if encoder.detects(raw):
            return kind if encoder.can_read(raw) else None
    return None


def plain_kind(table: Table, name: str, outcome_scores: np.ndarray | None = None) -> str:
    """One of "number", "date" and "category".

    Given `outcome_scores`, numbers that only name things, as postcodes do, are a category.
    """
    kind = table.kind(name)
    if kind not in ("number", "date"):
        return "category"
    if outcome_scores is None:
        return kind
    if column_names.is_id_name(name):
        return "category"
    return "category" if kind == "number" and are_codes(table, name, outcome_scores) else kind


def learn_column(
    table: Table,
    name: str,
    weight: np.ndarray,
    kind: str | None = None,
    outcome_scores: np.ndarray | None = None,
) -> Column:
    """The column as this `kind`, by default its plain one, or else as a category."""
    encoder = catalog.COLUMNS[kind or plain_kind(table, name)]
    column = encoder.learn(table, name, weight, outcome_scores)
    return column or CategoryColumn.learn(table, name, weight)
