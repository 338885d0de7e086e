"""The tables that `decide` and `predict` return."""

from typing import Any

import numpy as np
import polars as pl

from weighup.data.names import find_name
from weighup.data.table import Table
from weighup.decisions.decide import Decision
from weighup.distributions.base import Distribution
from weighup.distributions.categorical import Categorical
from weighup.guards.screening import is_id_name


def id_columns(columns: list[str], learned: list[str], hidden: list[str]) -> list[str]:
    found, excluded = ({find_name(name, columns) for name in names} for names in (learned, hidden))
    return [
        name for name in columns if name in found or (is_id_name(name) and name not in excluded)
    ]


def ids(table: Table, learned: list[str], hidden: list[str]) -> pl.DataFrame:
    """The columns that name the cases, exactly as given, or else the rows' numbers from 1."""
    columns = [table.cells.get_column(name) for name in id_columns(table.columns, learned, hidden)]
    return pl.DataFrame(columns or {"row": table.row_numbers()})


def choices(decision: Decision) -> dict[str, Any]:
    costs = zip(decision.actions, decision.costs.T, strict=True)
    return {"action": decision.action, "expected_cost": decision.expected_cost} | {
        f"cost_{name}": each for name, each in costs
    }


def figures(decision: Decision, belief: Distribution) -> dict[str, Any]:
    doubts = {"confidence": decision.confidence, "information_value": decision.information_value}
    return choices(decision) | beliefs(belief) | doubts


def decisions(
    names: pl.DataFrame,
    decision: Decision,
    belief: Distribution,
    reasons: pl.Series,
    notes: pl.Series,
) -> pl.DataFrame:
    return beside(names, figures(decision, belief) | {"reasons": reasons, "notes": notes})


def predictions(names: pl.DataFrame, belief: Distribution, notes: pl.Series) -> pl.DataFrame:
    return beside(names, {**beliefs(belief), "notes": notes})


def beliefs(belief: Distribution) -> dict[str, np.ndarray]:
    if isinstance(belief, Categorical):
        return {
            f"p_{label}": p for label, p in zip(belief.labels, belief.probabilities.T, strict=True)
        }
    return dict(zip(("mean", "low", "high"), (belief.mean(), *belief.interval(0.9)), strict=True))


def beside(names: pl.DataFrame, columns: dict) -> pl.DataFrame:
    """The results' names are fixed, so an ID that has one of them gives way."""
    names = names.rename({name: f"{name} (given)" for name in names.columns if name in columns})
    texts = {
        name: pl.Series(values.tolist(), dtype=pl.String)
        for name, values in columns.items()
        if isinstance(values, np.ndarray) and values.dtype.kind == "O"
    }
    return names.hstack(pl.DataFrame(columns | texts, nan_to_null=True))
