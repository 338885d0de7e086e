"""Setting up the test of a policy on a log: the fit's own, or a new one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from weighup.assessment.action_trial import ActionTrial
from weighup.assessment.groups import split_by
from weighup.assessment.intervals import Sample
from weighup.assessment.short_rule import Trait
from weighup.causal.action_stack import ActionPlan
from weighup.causal.actions import is_passive
from weighup.causal.assignment import FittedAssignment
from weighup.causal.log import Log
from weighup.dataset.batch import Batch
from weighup.dataset.dataset import Dataset
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import expected_costs
from weighup.distributions.by_action import ByAction


@dataclass(frozen=True, eq=False)
class Evidence:
    """A log with all that it takes to judge a policy on it.

    The `dataset`, the `batch` and the `weight` have the log's rows. `assigned` and `coefficients`
    have its cases, each by models that did not see it.
    """

    dataset: Dataset
    batch: Batch
    weight: np.ndarray
    log: Log
    plan: ActionPlan
    assigned: FittedAssignment
    coefficients: np.ndarray
    #: Joins any costs to the rows.
    price: Callable[[Costs], CaseCosts]

    @property
    def assignment(self) -> str:
        if self.log.logged is not None:
            return "logged"
        return "experiment" if self.assigned.is_experiment else "observed"

    def trial(
        self,
        rows: np.ndarray,
        belief: ByAction,
        cases: CaseCosts | None,
        periods: np.ndarray | None = None,
    ) -> ActionTrial:
        """Of these rows, on which the policy has this `belief` and these costs."""
        log, plan, outcome = self.log, self.plan, self.dataset.outcome
        own = log.cases.of_row[rows]
        taken, options = log.taken[own], plan.options
        scores, assigned = self.coefficients[:, own], self.assigned.held_out[:, own]
        inputs, offset = log.cases.inputs[:, own], log.cases.offsets(own)

        assignment = self.assigned.assignment
        tried = assignment.tried(assigned, options.values)
        tried &= ~log.was_certain[own, None] | (taken[:, None] == options.values)
        adjusted = plan.beliefs(scores, plan.contexts(scores, inputs, offset), tried)
        nearest = np.abs(taken[:, None] - options.values).argmin(axis=1)
        is_number = log.action.is_number
        as_done = (
            plan.belief_under(scores, inputs, offset, taken)
            if is_number
            else adjusted.taking(nearest)
        )
        weights = assignment.weights(assigned, taken, options.values)
        weights *= self.assigned.balancing(log.taken, log.logged)[own, None]

        y = self.dataset.y[rows]
        belief, adjusted = (
            replace(each, beliefs=[outcome.as_watched(own, y) for own in each.beliefs])
            for each in (belief, adjusted)
        )
        as_done = outcome.as_watched(as_done, y)
        settled = outcome.settlement(y, self.weight[rows], as_done, nearest)
        y, known = settled.y, settled.factor
        cases = cases and cases.with_durations(settled.durations, as_done)
        table = self.dataset.table.take(rows)
        trial = ActionTrial(
            target=outcome.name,
            focus=outcome.focus,
            belief=belief,
            adjusted=adjusted,
            as_done=as_done,
            y=y,
            sample=Sample(self.weight[rows], log.cases.unit[own], periods),
            weights=weights,
            known=known,
            predicted=adjusted.each(outcome.prediction),
            expected=outcome.prediction(as_done),
            observed=outcome.observed(y).astype(float),
            foreseen=belief.each(outcome.prediction),
            taken=nearest,
            numbers=options.values if is_number else None,
            passive=int(np.argmax([is_passive(name) for name in options.names])),
            traits=[trait.take(rows) for trait in _traits(self.batch)],
            cases=cases,
            notes=settled.notes,
            curves=settled.curves,
            protected={
                name: split_by(table, column)
                for name in self.dataset.roles.protect
                if (column := table.find(name))
            },
        )
        if cases is None:
            return trial
        if not is_number:
            return replace(trial, paid=_paid(trial, cases)[np.arange(len(rows)), nearest])
        # The choice's own formula reads the value that each case got.
        at_own_value = Costs(dict.fromkeys(["as done", "the same"], cases.costs.choice["cost"]))
        cases = self.price(at_own_value).take(rows).with_durations(settled.durations, as_done)
        return replace(trial, paid=_paid(trial, cases)[:, 0])


def _paid(trial: ActionTrial, cases: CaseCosts) -> np.ndarray:
    """Each formula at the outcome that was seen or, if that is censored, as was to be expected."""
    seen = cases.realised(trial.y)
    if (trial.known == 1).all():
        return seen
    expected = expected_costs(trial.as_done, cases)
    return expected + trial.known[:, None] * np.nan_to_num(seen - expected)


def _traits(batch: Batch) -> list[Trait]:
    return [
        Trait(column.name, cells.values, column.level_names, column.show)
        for column, cells in batch.by_column()
        if column.level_count or (column.can_trend and not column.holds_moments)
    ]
