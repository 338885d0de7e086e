"""Decisions, errors and costs within each value of a protected column."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from weighup.assessment.intervals import FEWEST_PEOPLE, Sample
from weighup.assessment.rules import Ledger, Rule
from weighup.data.table import Table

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
    values = None
    if table.kind(column) == "number":
        values = table.numbers(column, table.unit(column)).values
    if values is not None and len(np.unique(values)) > _MOST_GROUPS:
        positions, names = _quarters(values)
    else:
        positions, names = table.labels(column)
    return np.where(positions < 0, len(names), positions), [*names, "blank"]


def _quarters(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Named by the cuts between them, since the least and the greatest value are someone's own."""
    known = np.isfinite(values)
    cuts = np.unique(np.quantile(values[known], [0.25, 0.5, 0.75]))
    shown = [f"{cut:,.0f}" if abs(cut) >= 1e6 else f"{cut:,.6g}" for cut in cuts]
    between = [f"over {low}, up to {high}" for low, high in pairwise(shown)]
    names = [f"up to {shown[0]}", *between, f"over {shown[-1]}"]
    return np.where(known, np.searchsorted(cuts, values), -1), names


def groups(
    column: str,
    split: tuple[np.ndarray, list[str]],
    sample: Sample,
    outcomes: np.ndarray,
    predictions: np.ndarray,
    decided: tuple[Ledger, np.ndarray] | None,
) -> list[Group]:
    results = []
    for value, rows in large_enough(*split, sample):
        shares = sample.weight * rows / (sample.weight @ rows)
        actions, record = {}, None
        if decided:
            ledger, taken = decided
            names = ledger.cases.costs.actions
            actions = {name: float(shares @ (taken == a)) for a, name in enumerate(names)}
            if not names:
                actions = {"quantity": float(shares @ taken)}
            record = ledger.rule("model", "weighup", taken, rows)
        outcome = float(shares @ outcomes)
        predicted = float(shares @ predictions)
        results.append(Group(column, value, int(rows.sum()), outcome, predicted, actions, record))
    return results


def large_enough(
    positions: np.ndarray, names: list[str], sample: Sample
) -> list[tuple[str, np.ndarray]]:
    """The largest groups' names and rows, and then all the others together.

    A group of very few people would tell their outcomes. So would a small remainder, which can be
    worked out from the total, and which therefore takes in the smallest of the named groups.
    """
    people = sample.people_in(positions, len(names))
    largest = np.argsort(-people, kind="stable")[:_MOST_GROUPS]
    named = [place for place in largest if people[place] >= FEWEST_PEOPLE]
    others = ~np.isin(positions, named)
    if named and 0 < sample.people_in(others, 2)[1] < FEWEST_PEOPLE:
        others |= positions == named.pop()
    found = [(names[place], positions == place) for place in sorted(named)]
    if sample.people_in(others, 2)[1] >= FEWEST_PEOPLE:
        found.append(("all others", others))
    return found
