"""Pricing a policy's capacities from past cases, so that a case can be decided without a batch."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from weighup.advisor.deciding.decider import Decider
from weighup.advisor.model import Model
from weighup.advisor.policy import Policy
from weighup.assessment.assessment import Trial
from weighup.dataset.batch import Batch
from weighup.decisions.allocation import make_offers
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import expected_costs
from weighup.decisions.demand import Demand, learn_demand, move_demand

if TYPE_CHECKING:
    from weighup.assessment.action_trial import ActionTrial

_MOST_ROWS = 50_000  # from which a demand curve is drawn
_ENOUGH_PLACES = 50  # among an update's rows, for a new curve to be better than the old one moved


def first_demand(
    model: Model, batch: Batch, cases: CaseCosts, weight: np.ndarray, trial: "Trial | ActionTrial"
) -> dict[str, Demand]:
    """From the training rows, their costs and their weights in real life, and the held-out ones."""
    rows = _sample(np.arange(len(weight)))
    cases = cases.take(rows)
    return _redrawn(learn_demand(_offers(model, batch, rows, cases), cases, weight[rows]), trial)


def _redrawn(demand: dict[str, Demand], trial: "Trial | ActionTrial") -> dict[str, Demand]:
    """Each curve, or that of the held-out cases if its price is lower.

    Both spread the gains too widely, and so set the price too high: a model is surer of its own
    rows than of new ones, and the models that were tested are noisier than the final one. Only the
    final model shows the exact gain of tied cases, so a curve that ends among many stays.
    """
    trial = trial.take(_sample(np.arange(len(trial.y))))
    assert trial.cases is not None
    offers = make_offers(
        expected_costs(trial.belief, trial.cases), trial.cases.given(trial.belief)
    )[0]
    held_out = learn_demand(offers, trial.cases, trial.sample.weight, demand)
    return {
        action: own if own.is_coarse else min(own, held_out[action], key=Demand.usual_price)
        for action, own in demand.items()
    }


def repriced(
    policy: Policy, old: Model, new: Model, old_batch: Batch, new_batch: Batch, weight: np.ndarray
) -> Policy:
    """The policy, with its capacities priced for an updated model's changed chances.

    The batches have the update's rows as each model reads them, and `weight` is how many cases each
    stands for in real life.
    """
    rows = _sample(np.flatnonzero(weight > 0))
    cases = Decider(new, policy).priced(new_batch.table).take(rows)
    before = _offers(old, old_batch, rows, cases)
    after = _offers(new, new_batch, rows, cases)
    demand = move_demand(policy.demand, before, after, cases)
    for action, fresh in learn_demand(after, cases, weight[rows], policy.demand).items():
        if fresh.share * len(rows) >= _ENOUGH_PLACES:
            demand[action] = fresh
    return replace(policy, demand=demand)


def _sample(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= _MOST_ROWS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))


def _offers(model: Model, batch: Batch, rows: np.ndarray, cases: CaseCosts) -> np.ndarray:
    inputs = np.array(batch.input_lines(rows))
    belief = model.plan.believe(inputs, batch.embeddings, batch.offset[rows])
    return make_offers(expected_costs(belief, cases), cases.given(belief))[0]
