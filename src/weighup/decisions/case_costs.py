"""Costs joined to particular cases: their columns' values, and their outcomes matched by name."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.data.names import find_name, match_labels
from weighup.data.table import Table
from weighup.decisions.costs import Costs
from weighup.decisions.formula import Formula
from weighup.distributions.base import QUADRATURE_NODES, Distribution
from weighup.errors import InputError, WeighupWarning, listing


@dataclass(frozen=True, eq=False)
class CaseCosts:
    """`values` holds each column that the formulas read, with shape (rows, 1).

    `outcome_names` are the formulas' spellings of the outcome itself, which is never read from the
    table. `formulas` has, for each action, one formula or one for each of the `labels`.
    """

    costs: Costs
    rows: int
    values: dict[str, np.ndarray]
    outcome_names: list[str]
    labels: Sequence[Any] | None
    formulas: list[list[Formula]]

    @classmethod
    def of(
        cls,
        costs: Costs,
        table: Table | None,
        rows: int,
        target: str | None,
        labels: Sequence[Any] | None,
    ) -> "CaseCosts":
        """`labels` are the classes, or None if the outcome is a number."""
        is_outcome = [name for name in costs.columns if target and find_name(name, [target])]
        needed = [name for name in costs.columns if name not in is_outcome]
        if needed and table is None:
            raise InputError(f"The costs read {listing(needed)}. Pass the cases' columns as data=.")
        values = {}
        if table is not None:
            found = table.require(needed, "the costs read")
            values = {
                name: _cost_column(table, column)[:, None]
                for name, column in zip(needed, found, strict=True)
            }
        _check_kind(costs, labels, is_outcome)
        formulas = [_by_label(costs, action, labels) for action in costs.actions]
        _warn_of_spare_outcomes(costs, labels or [])
        return cls(costs, rows, values, is_outcome, labels, formulas)

    @classmethod
    def without_values(cls, costs: Costs, target: str, labels: Sequence[Any] | None) -> "CaseCosts":
        """For one row, whose values are still to come."""
        is_outcome = [name for name in costs.columns if find_name(name, [target])]
        _check_kind(costs, labels, is_outcome)
        return cls(
            costs, 1, {}, is_outcome, labels, [_by_label(costs, a, labels) for a in costs.actions]
        )

    def take(self, rows: slice | np.ndarray) -> "CaseCosts":
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        return replace(
            self, rows=count, values={name: column[rows] for name, column in self.values.items()}
        )

    def for_share(self, share: float) -> "CaseCosts":
        """With the limits that are counts scaled to this share of the cases."""
        return replace(self, costs=self.costs.for_sample(share))

    def _value(self, formula: Formula, outcomes: Any) -> np.ndarray:
        value = formula(self.values | dict.fromkeys(self.outcome_names, outcomes))
        return np.broadcast_to(value, np.broadcast_shapes(value.shape, (self.rows, 1)))

    def by_class(self) -> np.ndarray:
        """The cost of each action under each class: (actions, rows, classes)."""
        assert self.labels is not None
        numbers = [_label_number(label) for label in self.labels]
        return np.array(
            [
                np.hstack(
                    [self._value(f, number) for f, number in zip(action, numbers, strict=True)]
                )
                for action in self.formulas
            ]
        )

    def by_outcome(self, outcomes: np.ndarray) -> np.ndarray:
        """The cost of each action under numeric outcomes of shape (rows, k): (actions, rows, k)."""
        shape = (self.rows, outcomes.shape[1])
        return np.array(
            [np.broadcast_to(self._value(formula, outcomes), shape) for (formula,) in self.formulas]
        )

    def realised(self, y: np.ndarray) -> np.ndarray:
        """What each action did cost: (rows, actions). A class is given by its position."""
        if self.labels is None:
            return self.by_outcome(y[:, None])[:, :, 0].T
        return self.by_class()[:, np.arange(self.rows), y.astype(np.intp)].T

    def scenarios(
        self, belief: Distribution, nodes: int = QUADRATURE_NODES
    ) -> tuple[np.ndarray, np.ndarray]:
        """Costs of shape (actions, rows, k) under k outcomes, and those outcomes' probabilities."""
        outcomes, probabilities = belief.nodes(nodes)
        return self.by_outcome(outcomes) if self.labels is None else self.by_class(), probabilities

    @property
    def is_linear(self) -> bool:
        """Whether the outcome is a number of which only the mean matters."""
        return (
            self.labels is None
            and len(self.outcome_names) < 2
            and all(
                formula.is_linear_in(name)
                for (formula,) in self.formulas
                for name in self.outcome_names
            )
        )

    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        """A quantity's costs for a unit too low and too high. NaN where they make no sense."""
        under, over = (
            self._value(self.costs.formulas[self.costs.quantity[side]], None)[:, 0]
            for side in ("under", "over")
        )
        usable = (under >= 0) & (over >= 0) & (under + over > 0)
        return np.where(usable, under, np.nan), np.where(usable, over, np.nan)

    def missing(self) -> dict[str, np.ndarray]:
        """For each column that the formulas read, the rows that have no number in it."""
        return {name: ~np.isfinite(column[:, 0]) for name, column in self.values.items()}


def _label_number(label: Any) -> float:
    if (flag := match_labels([label], ["0", "1"])[0]) >= 0:
        return float(flag)
    try:
        return float(label)
    except ValueError:
        return np.nan


def _cost_column(table: Table, column: str) -> np.ndarray:
    if table.kind(column) == "text":
        positions, labels = table.labels(column)
        flags = np.array([*match_labels(labels, ["0", "1"]), np.nan])
        if not (flags < 0).any():
            return flags[positions]
    reading = table.numbers(column)
    if len(reading.unreadable) > max(1, len(table) / 2):
        table.strict_numbers(column, "a value in a cost formula")
    return reading.values


def _check_kind(costs: Costs, labels: Sequence[Any] | None, outcome_names: list[str]) -> None:
    if costs.quantity and outcome_names:
        raise InputError(
            f"[quantity] reads {listing(outcome_names)}, which is not known when deciding. Use "
            "other columns."
        )
    if labels is None and costs.outcomes:
        raise InputError(
            f"The costs name the outcomes {listing(costs.outcomes)}, but the outcome is a number. "
            "Write each action as one formula that names the target, or use [quantity]."
        )
    if labels is not None and (
        costs.quantity or (outcome_names and np.isnan([*map(_label_number, labels)]).any())
    ):
        raise InputError(
            f"The costs treat the outcome as a number, but it is one of {listing(labels)}. "
            "Give each action a cost for each outcome: approve = { good = 0, bad = 5 }"
        )


def _warn_of_spare_outcomes(costs: Costs, labels: Sequence[Any]) -> None:
    places = match_labels(costs.outcomes, labels)
    if len(places) > len(labels) and (
        spare := [name for name, place in zip(costs.outcomes, places, strict=True) if place < 0]
    ):
        warnings.warn(
            f"The costs name {listing(spare)}, which the model never saw, so it gets no "
            "probability.",
            WeighupWarning,
            stacklevel=2,
        )


def _by_label(costs: Costs, action: str, labels: Sequence[Any] | None) -> list[Formula]:
    given = costs.actions[action]
    if labels is None or not isinstance(given, dict):
        return [costs.formulas[given]] * (1 if labels is None else len(labels))
    places, entries = match_labels(labels, given), list(given.values())
    if unnamed := [label for label, place in zip(labels, places, strict=True) if place < 0]:
        raise InputError(
            f"The action {action!r} has no cost for the outcome {listing(unnamed)}. It names "
            f"{listing(given) or 'none'}. Add the missing one to the costs, or correct it in the "
            "table."
        )
    return [costs.formulas[entries[place]] for place in places]
