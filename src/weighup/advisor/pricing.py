"""What an advisor must remember of its past cases in order to decide new ones without them."""

from dataclasses import replace

import numpy as np

from weighup.advisor import cost_columns
from weighup.advisor.advisor import Advisor
from weighup.advisor.fitting.past_cases import Past
from weighup.assessment.assessment import Trial
from weighup.data.table import Table
from weighup.dataset.batch import Batch, owners
from weighup.decisions.allocation import make_offers
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.decide import expected_costs
from weighup.decisions.demand import Demand, learn_demand, move_demand
from weighup.features.columns import gaps
from weighup.features.columns.base import Column
from weighup.features.privacy import with_blurred_extremes, without_rare
from weighup.guards import shared_values

_MOST_ROWS = 50_000  # from which a demand curve is drawn
_ENOUGH_PLACES = 50  # among an update's rows, for a new curve to be better than the old one moved


def ready_to_decide(advisor: Advisor, past: Past, batch: Batch, trial: Trial) -> Advisor:
    """A newly fitted advisor, completed from its past cases.

    `batch` has them as the model reads them, and `trial` those that were held out.
    """
    table, weight, rows = past.table, past.rows.weight, advisor.summary.rows
    unreadable = [
        column.name
        for column, reading in zip(batch.columns, batch.readings, strict=True)
        if not column.levels
        and gaps.is_common(weight[reading.unreadable].sum() / weight.sum(), rows)
    ]
    advisor = replace(advisor, cost_columns=_cost_columns(past, batch), often_unreadable=unreadable)
    advisor = replace(advisor, shared=_shared_columns(advisor, batch))
    if (costs := advisor.costs) is None or not (costs.columns or costs.capacity):
        return advisor

    cases = advisor.policy(costs).priced(table)
    cautions = cost_columns.cautions(costs, table, advisor.outcome, cases)
    summary = replace(advisor.summary, cautions=[*advisor.summary.cautions, *cautions])
    if not costs.capacity:
        return replace(advisor, summary=summary)
    if real := advisor.summary.real_shares:
        weight = weight * (np.array(real) / past.class_shares)[past.rows.y.astype(np.intp)]
    sample = _sample(np.arange(len(table)))
    cases = cases.take(sample)
    demand = learn_demand(_offers(advisor, batch, sample, cases), cases, weight[sample])
    return replace(advisor, summary=summary, demand=_redrawn(demand, trial))


def _redrawn(demand: dict[str, Demand], trial: Trial) -> dict[str, Demand]:
    """Each curve, or that of the held-out cases if its price is lower.

    Both spread the gains too widely, and so set the price too high: a model is surer of its own
    rows than of new ones, and the models that were tested are noisier than the final one. Only the
    final model shows the exact gain of tied cases, so a curve that ends among many stays.
    """
    trial = trial.take(_sample(np.arange(len(trial.y))))
    assert trial.cases is not None
    offers = make_offers(expected_costs(trial.belief, trial.cases), trial.cases)[0]
    held_out = learn_demand(offers, trial.cases, trial.sample.weight, demand)
    return {
        action: own if own.is_coarse else min(own, held_out[action], key=Demand.usual_price)
        for action, own in demand.items()
    }


def repriced(old: Advisor, new: Advisor, table: Table, weight: np.ndarray) -> Advisor:
    """An updated advisor whose capacities are priced for its changed chances.

    `table` has the update's rows, and `weight` is how many cases each stands for in real life.
    """
    costs = new.costs
    if not old.demand or costs is None or not all(map(table.find, costs.columns)):
        return new
    rows = _sample(np.flatnonzero(weight > 0))
    cases = new.policy(costs).priced(table).take(rows)
    before, after = (
        _offers(each, Batch.of(table, each.columns, each.roles), rows, cases) for each in (old, new)
    )
    demand = move_demand(old.demand, before, after, cases)
    for action, fresh in learn_demand(after, cases, weight[rows], old.demand).items():
        if fresh.share * len(rows) >= _ENOUGH_PLACES:
            demand[action] = fresh
    prices = {action: own.usual_price() for action, own in demand.items()}
    summary = replace(new.summary, prices=new.summary.prices | prices)
    return replace(new, demand=demand, summary=summary)


def _sample(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= _MOST_ROWS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False))


def _offers(advisor: Advisor, batch: Batch, rows: np.ndarray, cases: CaseCosts) -> np.ndarray:
    inputs = batch.inputs.take(rows, axis=1)
    scores = advisor.stack.reading(batch.contents).scores(inputs)
    belief = advisor.stack.distribution(scores, inputs, batch.offset[rows])
    return make_offers(expected_costs(belief, cases), cases)[0]


def _cost_columns(past: Past, batch: Batch) -> list[Column]:
    """The exposure, and the columns that the costs or the rules read and the model does not."""
    table, columns = past.table, []
    for name in sorted({*past.priced, *filter(None, [past.roles.exposure])} - set(batch.names)):
        column = Column.learn(table, name, past.rows.weight)
        column = with_blurred_extremes(column, table, past.holders)
        if kept := without_rare(column, table, past.holders):
            columns.append(kept)
    return columns


def _shared_columns(advisor: Advisor, batch: Batch) -> list[str]:
    """The numbers of many values that whole groups of cases have in common."""
    table, owner = batch.table, owners(batch.columns)
    columns = [
        column
        for column in (*advisor.columns, *advisor.cost_columns)
        if 20 < column.distinct <= len(table) / 2
    ]
    if not columns:
        return []
    rows = slice(0, _MOST_ROWS)  # one stretch, so that neighbours stay neighbours
    times, groups = advisor.roles.times(table), advisor.roles.groups(table)
    inputs = batch.inputs[:, rows][: shared_values.COMPARED]
    shared = []
    for column in columns:
        is_other = [batch.columns[place] is not column for place in owner[: shared_values.COMPARED]]
        others = [x for x, other in zip(inputs, is_other, strict=True) if other]
        others += [] if groups is None else [groups[rows]]
        values = column.read(table, column.name).values[rows]
        if shared_values.is_shared(values, others, None if times is None else times[rows]):
            shared.append(column.name)
    return shared
