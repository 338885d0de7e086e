"""A log of past cases: their inputs, what was done to each, and with what known chance."""

from dataclasses import dataclass, replace

import numpy as np

from weighup.causal.actions import FEWEST_CASES, Action, NamedAction
from weighup.causal.assignment import FittedAssignment, fit_assignment
from weighup.causal.regressions import Splits
from weighup.dataset.batch import Batch, first_inputs, inputs_of, owners
from weighup.dataset.cases import Cases
from weighup.dataset.dataset import Dataset
from weighup.errors import InputError, listing
from weighup.features.columns.base import Column
from weighup.features.columns.detection import learn_column
from weighup.wording import counted, percent

#: A log is refused if fewer of its cases than this could have got more than one action.
_LEAST_OVERLAP = 0.4
_FEWEST_MOMENTS = 25
_MOST_NAMED = 3  # columns, in a refusal
_SURPRISE = 5  # standard errors, beyond which logged chances cannot be what they claim


@dataclass(frozen=True, eq=False)
class Log:
    """The `cases` have the inputs of the `columns`, and `adjusted` also those of the `controls`.

    A control is no input of the decision, but may have swayed both the action and the outcome: the
    time, or a protected column. `taken` and `logged` have an entry for each case.
    """

    action: Action
    cases: Cases
    columns: list[Column]
    adjusted: Cases
    controls: list[Column]
    taken: np.ndarray
    logged: np.ndarray | None

    @classmethod
    def of(cls, action: Action, dataset: Dataset, batch: Batch, weight: np.ndarray) -> "Log":
        """The dataset's rows are all labelled, and `batch` has them."""
        taken = action.read(dataset.table)
        logged = logged_chances(action, dataset, weight)
        controls = _controls(dataset, batch.columns)
        parts = [batch.inputs]
        if controls:
            parts.append(Batch.of(dataset.table, controls).inputs)
        parts += [taken, np.ones(len(taken)) if logged is None else logged]
        rows = replace(dataset.block, weight=weight)
        whole = Cases.of(
            np.vstack(parts), rows, _clusters(dataset), dataset.test_times, batch.embeddings
        )
        whole = replace(whole, known_after=dataset.roles.known_after)
        return cls(
            action=action,
            cases=replace(whole, inputs=whole.inputs[: len(batch.inputs)]),
            columns=batch.columns,
            adjusted=replace(whole, inputs=whole.inputs[:-2]),
            controls=controls,
            taken=whole.inputs[-2],
            logged=None if logged is None else whole.inputs[-1],
        )

    @property
    def usual_controls(self) -> np.ndarray:
        if not self.controls:
            return np.empty(0)
        return inputs_of(self.controls, [column.typical for column in self.controls])

    @property
    def was_certain(self) -> np.ndarray:
        """Marks the cases that are known to have had no chance of another action."""
        return np.zeros(len(self.taken), bool) if self.logged is None else self.logged > 1 - 1e-6

    def balanced_weight(self, assigned: FittedAssignment) -> np.ndarray:
        """The weights in learning an effect. A case that was sure of its action has none."""
        weight = self.cases.weight * assigned.balancing(self.taken, self.logged)
        return np.where(self.was_certain, 1e-6, 1) * weight

    def assignment(self, splits: Splits) -> FittedAssignment:
        """Given all that is known of the cases. Without enough overlap the log is refused."""
        columns = [*self.columns, *self.controls]
        splits = replace(splits, forward=[])
        fitted = fit_assignment(
            self.action, self.adjusted, columns, self.taken, self.logged, splits
        )
        has_choice = fitted.assignment.has_choice(fitted.held_out) & ~self.was_certain
        overlap = np.average(has_choice, weights=self.cases.weight)
        if overlap < (_LEAST_OVERLAP if self.logged is None else 1e-9):
            strongest = listing(self._strongest(fitted, columns)) or "the other columns"
            raise InputError(
                f"There is too little overlap to tell what {self.action.column!r} does: for "
                f"{percent(1 - overlap)} of the cases, the action is all but settled by "
                f"{strongest}. A comparison would show how the cases differ, and not what the "
                "action did. Keep only the kinds of case that could have got either, or give some "
                "cases a random action. If a column describes the action or came after it, leave "
                "it out with --drop. If it is the action's chance, name it with --propensity."
            )
        return fitted

    def _strongest(self, fitted: FittedAssignment, columns: list[Column]) -> list[str]:
        """The few columns that say most of the action."""
        if fitted.is_experiment:
            return []
        inputs = self.adjusted.inputs[:, :: 1 + len(self.cases) // 1000].copy()
        usual = inputs_of(columns, [column.usual for column in columns])
        plan = fitted.stacks[0][0].plan
        changes = plan.changes(inputs, self.cases.embeddings, usual, owners(columns))
        sizes = changes.var(axis=2).sum(axis=1)
        ranked = np.argsort(-sizes, kind="stable")[:_MOST_NAMED]
        return [columns[place].name for place in ranked if sizes[place] >= sizes.max() / 10]

    def lasting_assignment(
        self, known: FittedAssignment, time: str | None, splits: Splits
    ) -> FittedAssignment:
        """Given only the columns of a new case, and at any time: what was once tried stays so."""
        names = [column.name for column in self.columns]
        if known.is_experiment or not (self.controls or time in names):
            return known
        inputs = self.cases.inputs.copy()
        if time in names:
            place = names.index(time)
            first = first_inputs(self.columns)[place]
            inputs[first : first + self.columns[place].width] = 0
        cases = replace(self.cases, inputs=inputs)
        splits = replace(splits, forward=[])
        return fit_assignment(self.action, cases, self.columns, self.taken, self.logged, splits)

    def require_every_action(self) -> None:
        if not isinstance(self.action, NamedAction):
            return
        for place, name in enumerate(self.action.names):
            count = len(np.unique(self.cases.unit[self.taken == place]))
            if count < FEWEST_CASES:
                raise InputError(
                    f"Only {counted(count, 'distinct case')} with an outcome got {name!r}, and it "
                    f"takes {FEWEST_CASES} to learn and test an effect. Give more, or leave that "
                    "action out of the table and the costs."
                )


def _clusters(dataset: Dataset) -> np.ndarray | None:
    """The rows that stay together: one person's, or else those of one moment, if many share each.

    An action is often set for a whole week. A model that had seen part of the week would take that
    for a rule, and the rows would pass for far more evidence than they are.
    """
    if dataset.groups is not None or dataset.times is None:
        return dataset.groups
    moments, places = np.unique(dataset.times, return_inverse=True)
    is_even = np.bincount(places).max() <= len(places) / 5
    return places if is_even and _FEWEST_MOMENTS <= len(moments) <= len(places) / 3 else None


def _controls(dataset: Dataset, columns: list[Column]) -> list[Column]:
    table, roles = dataset.table, dataset.roles
    names = list(roles.protect)
    if roles.time and not any(each.name == roles.time and each.has_trend for each in columns):
        names.append(roles.time)
    controls = []
    for name in filter(None, map(table.find, names)):
        column = learn_column(table, name, dataset.weight)
        if name == table.find(roles.time or "") and column.can_trend:
            column = column.with_trend(table, 0.0)
        if not column.is_constant and (kept := column.without_rare(table, dataset.holders)):
            controls.append(kept)
    return controls


def logged_chances(action: Action, dataset: Dataset, weight: np.ndarray) -> np.ndarray | None:
    """Each row's known chance of the action that it got, if the table has that column.

    They are checked against how often the actions occur, by each row's `weight` in real life.
    """
    table, name = dataset.table, dataset.roles.propensity
    if name is None or (column := table.find(name)) is None:
        return None
    if not isinstance(action, NamedAction):
        raise InputError(
            "--propensity is for named actions. For a number, leave it out: how the values were "
            "set is learned from the other columns. A few values can also be named under [actions]."
        )
    chances = table.strict_numbers(column, "a propensity")
    is_usable = (chances > 0) & (chances <= 1)
    if not is_usable.all():
        row = int(is_usable.argmin())
        raise InputError(
            f"{table.where(row, column)}: the propensity is {table.text(column)[row] or 'blank'}. "
            "It is the chance with which the case was given the action that it got, so it must be "
            "above 0 and at most 1. Correct it."
        )
    if wrong := _miscalibrated(action, action.read(table), chances, weight):
        raise InputError(
            f"{table.name}, column {column!r} does not match how often the cases got "
            f"{listing(wrong)}. A propensity is the chance of the action that the row got: for an "
            "untreated case, that of not being treated. Correct it, or leave out --propensity."
        )
    return chances


def _miscalibrated(
    action: NamedAction, taken: np.ndarray, chances: np.ndarray, weight: np.ndarray
) -> list[str]:
    """The actions whose counts chance cannot square with their logged propensities."""

    def excess(errors: np.ndarray) -> float:
        """Their mean, if it is beyond doubt."""
        mean = float(np.average(errors, weights=weight))
        error = np.sqrt(weight**2 @ (errors - mean) ** 2) / weight.sum()
        return mean if abs(mean) > _SURPRISE * error else 0.0

    if len(action.names) == 2:  # the chance of one action gives that of the other
        second = np.where(taken == 1, chances, 1 - chances)
        slant = (second - second.mean()) / max(second.std(), 0.01)
        misses = [excess((taken - second) * factor) for factor in (1, slant)]
        return action.names if max(map(abs, misses)) > 0.03 else []
    # Inverse propensities add up to the number of cases that could have got the action.
    named = enumerate(action.names)
    return [name for place, name in named if excess((taken == place) / chances - 1) > 0.1]
