"""Costs joined to particular cases: their columns' values, and their outcomes matched by name."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from weighup.data.names import find_name, match_labels
from weighup.data.table import Table
from weighup.decisions.cost_cells import Known, matcher, read_match, read_numbers, without_codes
from weighup.decisions.costs import Costs
from weighup.decisions.formula import Formula, Match
from weighup.decisions.periods import Groups
from weighup.distributions.base import QUADRATURE_NODES, Distribution
from weighup.distributions.by_action import ByAction
from weighup.distributions.event_times import EventTimes
from weighup.errors import InputError, WeighupWarning, listing

#: With more classes than the first, the actions × classes may be at most the second.
_MANY_CLASSES, _MOST_ENTRIES = 100, 100_000


class FormulaTable(list[list[Formula]]):
    """A row for each action. Every block of cases shares it, so its constants are found once."""

    @cached_property
    def constants(self) -> np.ndarray:
        """NaN where a formula reads a column."""
        found = [[np.nan if f.columns else f.of_floats({}) for f in own] for own in self]
        return np.array(found, float)


@dataclass(frozen=True, eq=False)
class CaseCosts:
    """`values` holds each column that the formulas read as a number, with shape (rows, 1).

    `outcome_names` are the formulas' spellings of the outcome itself, which is never read from the
    table. `formulas` has, for each action, one formula or one for each of the `labels`.
    """

    costs: Costs
    rows: int
    values: dict[str, np.ndarray]
    outcome_names: list[str]
    labels: Sequence[Any] | None
    formulas: FormulaTable
    #: The formulas' comparisons with a category's name, each with shape (rows, 1).
    matches: dict[Match, np.ndarray] = field(default_factory=dict)
    #: The numbers and matches that the rules read, each with shape (rows,).
    rule_values: dict[str | Match, np.ndarray] = field(default_factory=dict)
    #: For each action with a limit per period or per column, the rows that share it.
    groups: dict[str, Groups] = field(default_factory=dict)
    #: The rows whose action hangs on a cell that is unknown, if there are any.
    doubtful: np.ndarray | None = None
    #: If the action changes the outcome, those that cases like a row never got: (rows, actions).
    untried: np.ndarray | None = None
    #: Those of the `outcome_names` that stand for how long a case runs.
    duration_names: list[str] = field(default_factory=list)
    #: In a test of costs that name it, how long each case did run, and what was believed of that.
    durations: np.ndarray | None = None
    believed: Distribution | None = None

    @classmethod
    def of(
        cls,
        costs: Costs,
        table: Table | None,
        rows: int,
        target: str | None,
        labels: Sequence[Any] | None,
        known: Mapping[str, Known] | None = None,
        time: str | None = None,
        duration: str | None = None,
    ) -> "CaseCosts":
        """`labels` are the classes, or None if the outcome is a number.

        `known` is what training showed of the columns that the costs name, and `time` is the column
        that dates the cases. `duration` is the name of how long a case runs, if that is uncertain.
        """
        is_outcome = _outcome_names(costs, target) + _outcome_names(costs, duration)
        needed = [name for name in costs.columns if name not in is_outcome]
        if needed and table is None:
            raise InputError(f"The costs read {listing(needed)}. Pass the cases' columns as data=.")
        values, matches, rule_values = {}, {}, {}
        if table is not None:
            table.require(needed, "the costs read")
            for key in keys_of(costs.formulas.values(), is_outcome):
                column = _read(table, key, known or {}, in_rule=False)[:, None]
                if isinstance(key, Match):
                    matches[key] = column
                else:
                    values[key] = column
            for key in keys_of(costs.rules.values(), is_outcome):
                rule_values[key] = _read(table, key, known or {}, in_rule=True)
        groups = {
            action: Groups.of(limit, table, rows, time)
            for action, limit in costs.limit_of.items()
            if limit.is_grouped
        }
        empty = cls.without_values(costs, target, labels, duration)
        _warn_of_spare_outcomes(costs, labels or [])
        return replace(
            empty, rows=rows, values=values, matches=matches, rule_values=rule_values, groups=groups
        )

    @classmethod
    def without_values(
        cls,
        costs: Costs,
        target: str | None,
        labels: Sequence[Any] | None,
        duration: str | None = None,
    ) -> "CaseCosts":
        """For one row, whose values are still to come."""
        is_outcome, is_duration = _outcome_names(costs, target), _outcome_names(costs, duration)
        _check_kind(costs, labels, is_outcome, is_duration)
        formulas = _formulas(costs, costs.actions, labels)
        return cls(
            costs, 1, {}, is_outcome + is_duration, labels, formulas, duration_names=is_duration
        )

    def with_durations(self, durations: np.ndarray | None, believed: Distribution) -> "CaseCosts":
        """For a test, in which each row's duration is known."""
        if not self.duration_names:
            return self
        return replace(self, durations=durations, believed=believed)

    def given(self, belief: Distribution) -> "CaseCosts":
        """With the actions ruled out of which the belief knows nothing."""
        return replace(self, untried=~belief.tried) if isinstance(belief, ByAction) else self

    def of_action(self, place: int) -> "CaseCosts":
        """With only the formulas of the action at this place."""
        return replace(self, formulas=FormulaTable([self.formulas[place]]))

    def of_budget(self) -> "CaseCosts":
        """With what each action uses of the budget in place of its cost."""
        return replace(self, formulas=_formulas(self.costs, self.costs.budget["uses"], self.labels))

    def take(self, rows: slice | np.ndarray) -> "CaseCosts":
        return replace(
            self,
            rows=len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows),
            values={name: column[rows] for name, column in self.values.items()},
            matches={match: column[rows] for match, column in self.matches.items()},
            rule_values={key: column[rows] for key, column in self.rule_values.items()},
            groups={action: groups.take(rows) for action, groups in self.groups.items()},
            doubtful=None if self.doubtful is None else self.doubtful[rows],
            untried=None if self.untried is None else self.untried[rows],
            durations=None if self.durations is None else self.durations[rows],
            believed=None if self.believed is None else self.believed[rows],
        )

    def for_share(self, share: float) -> "CaseCosts":
        """With the counts for a whole batch scaled to this share of it.

        A limit per period or per column follows the rows that are taken, by itself.
        """
        return replace(self, costs=self.costs.for_sample(share))

    def weighted(self, weight: np.ndarray) -> "CaseCosts":
        """If each row stands for this many cases, which all compete for its period's places."""
        return replace(self, groups={a: own.weighted(weight) for a, own in self.groups.items()})

    def limits(self) -> list[int | None]:
        """For each action, how many of these rows may take it in all."""
        totals = dict(zip(self.costs.actions, self.costs.limits(self.rows), strict=True))
        for action, groups in self.groups.items():
            totals[action] = int(groups.rooms(self.costs.limit_of[action].count).sum())
        return list(totals.values())

    def with_limit(self, action: str, count: int) -> "CaseCosts":
        """If about `count` of these rows could take the action. Groups keep their proportions."""
        groups = dict(self.groups)
        present = self.limits()[list(self.costs.actions).index(action)]
        if action in groups and present and count:
            groups[action] = replace(groups[action], sizes=groups[action].sizes * present / count)
            return replace(self, groups=groups)
        groups.pop(action, None)
        costs = replace(self.costs, capacity=self.costs.capacity | {action: int(count)})
        return replace(self, costs=costs, groups=groups)

    @property
    def can_forbid(self) -> bool:
        """Whether some row may be denied an action."""
        return bool(self.costs.forbid) or self.untried is not None

    @cached_property
    def forbidden(self) -> np.ndarray:
        """(rows, actions): 1 if a rule forbids or it is untried, 0 if neither, NaN if unknown."""
        verdicts = np.zeros((self.rows, len(self.costs.actions)))
        for place, action in enumerate(self.costs.actions):
            if rule := self.costs.rules.get(action):
                verdicts[:, place] = np.abs(np.sign(rule(self.rule_values)))
        return verdicts if self.untried is None else np.where(self.untried, 1.0, verdicts)

    def _value(
        self, formula: Formula, outcomes: Any, label: int | None = None, durations: Any = None
    ) -> np.ndarray:
        """`outcomes` are the outcome as a number, and `label` is its position if it is a class."""
        values: dict[Any, Any] = {**self.values, **dict.fromkeys(self.outcome_names, outcomes)}
        values |= dict.fromkeys(self.duration_names, durations)
        for match in formula.matches:
            if match.column in self.outcome_names:
                values[match] = match_labels([match.label], self.labels or [])[0] == label
            else:
                values[match] = self.matches[match]
        value = formula(values)
        return np.broadcast_to(value, np.broadcast_shapes(value.shape, (self.rows, 1)))

    def by_class(self, belief: Distribution | None = None) -> np.ndarray:
        """The cost of each action under each class: (actions, rows, classes).

        One that depends on the duration is averaged over the times at which the class may come.
        """
        if not self.duration_names:
            return self._by_class_at(None)
        belief = self.believed if belief is None else belief
        assert isinstance(belief, EventTimes)
        assert self.labels is not None
        costs = np.empty((len(self.formulas), self.rows, len(self.labels)))
        for rows, timings in belief.timings():
            own = self.take(rows)
            for k, (label, (times, shares)) in enumerate(zip(self.labels, timings, strict=True)):
                for a, action in enumerate(self.formulas):
                    values = own._value(action[k], label_number(label), k, times)
                    costs[a, rows, k] = _averaged(values, shares)
        return costs

    def _by_class_at(self, durations: np.ndarray | None) -> np.ndarray:
        assert self.labels is not None
        fixed = self.formulas.constants
        shape = len(fixed), self.rows, len(self.labels)
        costs = np.broadcast_to(fixed[:, None], shape)
        if not np.isnan(fixed).any():  # so the rows share one matrix, which is not copied
            return costs
        costs = costs.copy()
        for action, k in np.argwhere(np.isnan(fixed)).tolist():
            number = label_number(self.labels[k])
            costs[action, :, k] = self._value(self.formulas[action][k], number, k, durations)[:, 0]
        return costs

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
        durations = None if self.durations is None else self.durations[:, None]
        return self._by_class_at(durations)[:, np.arange(self.rows), y.astype(np.intp)].T

    def scenarios(
        self, belief: Distribution, nodes: int = QUADRATURE_NODES
    ) -> tuple[np.ndarray, np.ndarray]:
        """Costs of shape (actions, rows, k) under k outcomes, and those outcomes' probabilities."""
        outcomes, probabilities = belief.nodes(nodes)
        costs = self.by_outcome(outcomes) if self.labels is None else self.by_class(belief)
        return costs, probabilities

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

    def unit_uses(self) -> np.ndarray:
        """What one unit of each row's quantity uses of the budget."""
        return self._value(self.costs.formulas[self.costs.budget["uses"]["quantity"]], None)[:, 0]

    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        """A quantity's costs for a unit too low and too high. NaN where they make no sense."""
        under, over = (
            self._value(self.costs.formulas[self.costs.quantity[side]], None)[:, 0]
            for side in ("under", "over")
        )
        usable = (under >= 0) & (over >= 0) & (under + over > 0)
        return np.where(usable, under, np.nan), np.where(usable, over, np.nan)


def _averaged(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each row's mean over some times. A formula need not be defined at one that has no share."""
    if values.shape[1] == 1:
        return values[:, 0]
    with np.errstate(invalid="ignore"):
        means = np.einsum("rk,rk->r", values, shares)
    if np.isfinite(means).all():
        return means
    return np.einsum("rk,rk->r", np.where(shares > 0, values, 0), shares)


def keys_of(formulas: Iterable[Formula], outcome_names: list[str]) -> list[str | Match]:
    """The numbers and matches that these formulas need from a case."""
    keys: list[str | Match] = []
    for formula in formulas:
        keys += [*formula.numbers, *formula.matches]
    return [key for key in dict.fromkeys(keys) if column_of(key) not in outcome_names]


def column_of(key: str | Match) -> str:
    return key.column if isinstance(key, Match) else key


def _outcome_names(costs: Costs, target: str | None) -> list[str]:
    return [name for name in costs.columns if target and find_name(name, [target])]


def _read(table: Table, key: str | Match, known: Mapping[str, Known], in_rule: bool) -> np.ndarray:
    (column,) = table.require([column_of(key)], "the costs read")
    seen = known.get(column_of(key), Known())
    if isinstance(key, Match):
        return read_match(table, column, matcher(key.label, seen, in_rule))
    codes = seen.rule_codes if in_rule else seen.codes
    return without_codes(read_numbers(table, column, seen), codes)


@lru_cache(maxsize=1024, typed=True)
def label_number(label: Any) -> float:
    """What a class stands for where a formula uses it as a number, or NaN."""
    if (flag := match_labels([label], ["0", "1"])[0]) >= 0:
        return float(flag)
    try:
        return float(label)
    except ValueError:
        return np.nan


def _check_kind(
    costs: Costs, labels: Sequence[Any] | None, outcome_names: list[str], duration_names: list[str]
) -> None:
    if costs.quantity and outcome_names:
        raise InputError(
            f"[quantity] reads {listing(outcome_names)}, which is not known when deciding. Use "
            "other columns."
        )
    grouping = [limit.column for limit in costs.limit_of.values()]
    if unknowable := [
        name for name in outcome_names + duration_names if name in (*costs.ruled, *grouping)
    ]:
        raise InputError(
            f"A rule or a capacity reads {listing(unknowable)}, which is not known when deciding. "
            "Use other columns."
        )
    for match in (match for formula in costs.formulas.values() for match in formula.matches):
        if match.column in duration_names:
            raise InputError(f"The costs compare {match.column!r} with a name, but it is a number.")
        if match.column in outcome_names and match_labels([match.label], labels or [])[0] < 0:
            raise InputError(
                f"The costs compare {match.column!r} with {match.label!r}, but the outcome is "
                f"{f'one of {listing(labels)}' if labels else 'a number'}. Correct the formula."
            )
    numbers = {name for formula in costs.formulas.values() for name in formula.numbers}
    as_number = numbers.intersection(outcome_names)
    if labels is None and costs.outcomes:
        raise InputError(
            f"The costs name the outcomes {listing(costs.outcomes)}, but the outcome is a number. "
            "Write each action as one formula that names the target, or use [quantity]."
        )
    if labels is not None and (
        costs.quantity or (as_number and np.isnan([*map(label_number, labels)]).any())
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


def _formulas(costs: Costs, entries: dict[str, Any], labels: Sequence[Any] | None) -> FormulaTable:
    classes = 0 if labels is None else len(labels)
    if classes > _MANY_CLASSES and classes * len(entries) > _MOST_ENTRIES:
        raise InputError(
            f"With {classes:,} outcomes there may be {_MOST_ENTRIES // classes:,} actions, and the "
            f"costs have {len(entries):,}. Group the actions, or use 'weighup predict' for the "
            "likeliest outcome."
        )
    return FormulaTable(_by_label(costs, name, given, labels) for name, given in entries.items())


def _by_label(costs: Costs, action: str, given: Any, labels: Sequence[Any] | None) -> list[Formula]:
    if labels is None or not isinstance(given, dict):
        return [costs.formulas[given]] * (1 if labels is None else len(labels))
    places, entries = match_labels(labels, given), list(given.values())
    if unnamed := [label for label, place in zip(labels, places, strict=True) if place < 0]:
        remedy = "Add it to the costs, or correct it in the table."
        if len(unnamed) > 1:
            remedy = (
                "Add them to the costs. If several cost the same, the action can be one formula "
                f'that names the target: "COST if TARGET in ({unnamed[0]!r}, ...) else OTHER_COST".'
            )
        raise InputError(
            f"The action {action!r} has no cost for the outcome{'s' if len(unnamed) > 1 else ''} "
            f"{listing(unnamed)}. It names {listing(given) or 'none'}. {remedy} If an outcome "
            "means that a case has not ended yet, say so with --ongoing VALUE, and name the column "
            "of how long each case was watched with --duration. The first such value needs a cost "
            "too."
        )
    return [costs.formulas[entries[place]] for place in places]
