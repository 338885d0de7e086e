"""Decisions, errors and costs within each value of a protected column."""

from dataclasses import dataclass

import numpy as np

from weighup.data.table import Table
from weighup.evaluation.rules import Ledger, Rule

_MOST_GROUPS = 12


@dataclass(frozen=True)
class Group:
    """`actions` holds each action's share, or the mean quantity. `outcome` is the mean outcome, or
    the share of the one in focus, and `predicted` what the model expected of that."""

    column: str
    value: str
    rows: int
    outcome: float
    predicted: float
    actions: dict[str, float]
    record: Rule | None


def split_by(table: Table, column: str) -> tuple[np.ndarray, list[str]]:
    """Each row's group, and the groups' names. A number with many values is cut into quarters."""
    if (
        table.kind(column) == "number"
        and len(np.unique(values := table.numbers(column).values)) > _MOST_GROUPS
    ):
        known = np.isfinite(values)
        positions = np.where(
            known, np.searchsorted(np.quantile(values[known], [0.25, 0.5, 0.75]), values), -1
        )
        names = [
            f"{own.min():,.6g} to {own.max():,.6g}" if len(own := values[positions == k]) else ""
            for k in range(4)
        ]
    else:
        positions, names = table.labels(column)
        if len(names) > _MOST_GROUPS:
            kept = np.sort(
                np.argsort(-np.bincount(positions + 1)[1:], kind="stable")[: _MOST_GROUPS - 1]
            )
            positions = np.where(
                positions < 0,
                -1,
                np.where(np.isin(positions, kept), np.searchsorted(kept, positions), len(kept)),
            )
            names = [*(names[k] for k in kept), "all others"]
    return np.where(positions < 0, len(names), positions), [*names, "blank"]


def groups(
    column: str,
    split: tuple[np.ndarray, list[str]],
    weight: np.ndarray,
    outcomes: np.ndarray,
    predictions: np.ndarray,
    decided: tuple[Ledger, np.ndarray] | None,
) -> list[Group]:
    results = []
    for position in np.unique(split[0]):
        rows = split[0] == position
        shares, actions, record = weight * rows / (weight @ rows), {}, None
        if decided:
            ledger, taken = decided
            names = ledger.cases.costs.actions
            actions = {name: float(shares @ (taken == a)) for a, name in enumerate(names)} or {
                "quantity": float(shares @ taken)
            }
            record = ledger.rule("model", "weighup", taken, rows)
        results.append(
            Group(
                column,
                split[1][position],
                int(rows.sum()),
                float(shares @ outcomes),
                float(shares @ predictions),
                actions,
                record,
            )
        )
    return results
