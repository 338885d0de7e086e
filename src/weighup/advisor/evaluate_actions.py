"""Testing a policy on a new log, if its action changes the outcome.

The model has seen none of these cases, so its own beliefs are the outcome model. How the new log's
actions were assigned is learned from that log, since it need not be as it was at the fit.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup import catalog
from weighup.advisor.action_model import ActionModel
from weighup.advisor.cost_columns import costs_at_fit
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.model import Model
from weighup.advisor.policy import Policy
from weighup.assessment.action_trial import ActionTrial
from weighup.assessment.assessment import Assessment
from weighup.assessment.policy_value import assess_actions
from weighup.causal.log import Log
from weighup.causal.regressions import Splits
from weighup.causal.trials import Evidence
from weighup.dataset.batch import Batch
from weighup.dataset.dataset import Dataset
from weighup.dataset.splits import random_splits
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.errors import InputError


@dataclass(frozen=True, eq=False)
class JudgedLog:
    """The `evidence` has the rows that say what was done, and `trial` is of them all."""

    evidence: Evidence
    trial: ActionTrial
    assessment: Assessment


def evaluate_actions(
    model: Model, policy: Policy, dataset: Dataset, current: np.ndarray | None
) -> JudgedLog:
    """The model offers the policy's actions. `current` has the labelled rows' other ones."""
    assert isinstance(model, ActionModel)
    plan, action = model.plan, model.stack.action
    rows, notes = action.rows_with_one(dataset.table)
    dataset = dataset.take(rows)
    current = None if current is None else current[rows]
    batch = Batch.of(dataset.table, model.columns, model.roles)
    log = Log.of(action, dataset, batch, dataset.weight)
    if not np.ptp(log.taken):
        raise InputError(
            f"{dataset.table.name}, column {action.column!r} has only one action, so the policy "
            "has nothing to be compared with. Give a log in which cases got different ones."
        )
    assigned = log.assignment(Splits(random_splits(log.cases, 0), [], catalog.MODELS["best"], 0))

    scores = plan.scores(batch.inputs, batch.embeddings)
    belief = plan.distribution(scores, batch.inputs, batch.offset)
    of_cases = np.zeros((scores.shape[1], len(log.cases)))
    of_cases[:, log.cases.of_row] = scores.mean(axis=0)

    def price(costs: Costs) -> CaseCosts:
        return costs_at_fit(costs, dataset.table, model.outcome, model.roles.time)

    evidence = Evidence(dataset, batch, dataset.weight, log, plan, assigned, of_cases, price)
    cases = Decider(model, policy).case_costs(batch, belief) if policy.costs else None
    trial = evidence.trial(np.arange(len(dataset)), belief, cases)
    # What was really done has its own line, and needs no estimate.
    if current is not None and not np.array_equal(current, trial.taken):
        trial = replace(trial, current=current)
    result = assess_actions(trial, action.column, model.outcome.subject, evidence.assignment)
    return JudgedLog(evidence, trial, replace(result, notes=[*result.notes, *notes]))
