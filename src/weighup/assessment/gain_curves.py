"""How the saving of a policy depends on the share treated or on a capacity."""

import numpy as np

from weighup.assessment.action_trial import ActionLedger
from weighup.assessment.what_if import CapacityCurve, capacity_curves
from weighup.decisions.allocation import make_offers
from weighup.decisions.decide import Decision


def gain_curves(ledger: ActionLedger, decision: Decision, baseline: float) -> list[CapacityCurve]:
    """The saving against each capacity or, without any, against the share that gets an action."""
    cases, trial = ledger.cases, ledger.trial
    if cases.costs.budget or (trial.numbers is not None and not cases.costs.capacity):
        return []
    if cases.costs.capacity:
        return capacity_curves(ledger, decision, baseline, is_one_batch=trial.folds is None)
    offers = make_offers(decision.costs, cases)[0]
    idle = ledger.constants()[decision.actions[trial.passive]]
    active = np.where(np.arange(offers.shape[1]) == trial.passive, np.inf, offers)
    can_move = np.isfinite(active).any(axis=1) & (idle == trial.passive) & ~decision.withheld
    losses = active.min(axis=1, where=can_move[:, None], initial=np.inf)
    losses[can_move] -= offers[can_move, trial.passive]
    is_treated = decision.choice != trial.passive
    treated, spared = (np.flatnonzero(can_move & side) for side in (is_treated, ~is_treated))
    movers = np.concatenate([trial.in_order(rows, losses[rows]) for rows in (treated, spared)])

    untreated = np.where(can_move, trial.passive, decision.choice)
    steps = ledger.paid(untreated) - ledger.paid(
        np.where(can_move, active.argmin(axis=1), untreated)
    )
    weight = ledger.sample.weight / ledger.sample.weight.sum()
    start = baseline - weight @ ledger.paid(untreated)
    savings = start + np.append(0, np.cumsum((weight * steps)[movers]))
    shares = weight @ (untreated != trial.passive) + np.append(0, np.cumsum(weight[movers]))
    points = np.unique([*np.linspace(0, len(movers), 21, dtype=int), len(treated)])
    others = [name for place, name in enumerate(decision.actions) if place != trial.passive]
    name = others[0] if len(others) == 1 else f"anything but {decision.actions[trial.passive]}"
    return [CapacityCurve(name, None, shares[points].tolist(), savings[points].tolist())]
