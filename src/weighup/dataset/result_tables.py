"""A result's table: the columns that name the cases, and the results beside them."""

from typing import Any

import numpy as np
import polars as pl

from weighup.data.names import find_name
from weighup.data.table import Table
from weighup.decisions.decide import Decision
from weighup.features.column_names import is_id_name


def id_columns(columns: list[str], learned: list[str], hidden: list[str]) -> list[str]:
    """Those that were IDs in training, and any other that is named as one and is not `hidden`."""
    found = {find_name(name, columns) for name in learned}
    excluded = {find_name(name, columns) for name in hidden}
    return [
        name for name in columns if name in found or (is_id_name(name) and name not in excluded)
    ]


def ids(table: Table, names: list[str]) -> pl.DataFrame:
    """These columns exactly as given, or without any the rows' numbers from 1."""
    return pl.DataFrame(
        [table.cells.get_column(name) for name in names] or {"row": table.row_numbers()}
    )


def choices(decision: Decision) -> dict[str, Any]:
    columns = {"action": decision.action, "expected_cost": decision.expected_cost}
    for name, costs in zip(decision.listed_actions, decision.costs.T, strict=False):
        columns[f"cost_{name}"] = costs
    return columns


def beside(names: pl.DataFrame, columns: dict) -> pl.DataFrame:
    """The results' names are fixed, so an ID that has one of them gives way."""
    names = names.rename({name: f"{name} (given)" for name in names.columns if name in columns})
    texts = {
        name: pl.Series(values.tolist(), dtype=pl.String)
        for name, values in columns.items()
        if isinstance(values, np.ndarray) and values.dtype.kind == "O"
    }
    return names.hstack(pl.DataFrame(columns | texts, nan_to_null=True))
