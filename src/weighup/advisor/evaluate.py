"""Testing a model and its policy on a new labelled table."""

from dataclasses import replace
from typing import Any

import numpy as np

from weighup.advisor.deciding.decider import Decider
from weighup.advisor.model import Model
from weighup.advisor.new_cases import NewCaseOptions, read_new_cases
from weighup.advisor.policy import Policy
from weighup.advisor.summary import Summary
from weighup.assessment.assessment import Assessment, assess
from weighup.data.names import match_labels
from weighup.dataset.dataset import Dataset
from weighup.decisions.costs import Costs
from weighup.errors import InputError, listing
from weighup.ranking.ndcg import with_ranking


def evaluate(
    model: Model,
    policy: Policy,
    summary: Summary,
    data: Any,
    current: str | None,
    options: NewCaseOptions,
) -> Assessment:
    """`current` names the column of the user's own actions, if there is one."""
    if policy.costs:
        model, costs = model.offering(policy.costs)
        policy = replace(policy, costs=costs)
    new = read_new_cases(model, data, options)
    if not options.allow_shift:
        even = new.representative()
        model.refuse_shift(new.batch if even is None else model.read(even), policy.costs)
        new = new.without_unripe_tail(model).at_real_rates(summary)

    new.require_outcomes()
    theirs = None if current is None else _current_actions(new.dataset, current, policy.costs)
    if model.roles.action:
        from weighup.advisor.evaluate_actions import evaluate_actions

        result = evaluate_actions(model, policy, new.dataset.labelled(), theirs).assessment
    else:
        belief = model.believe(new.batch)
        cases = Decider(model, policy).case_costs(new.batch, belief) if policy.costs else None
        trial = replace(new.trial(belief, cases, new.dataset.weight), current=theirs)
        result = assess(trial)
        if model.rivals:
            table = new.dataset.table.take(new.dataset.labelled_rows)
            result = with_ranking(result, model.rivals.among, table, model.outcome, trial)
    return replace(result, notes=[*new.notes, *result.notes], sampled_from=new.sampled_from)


def _current_actions(dataset: Dataset, name: str, costs: Costs | None) -> np.ndarray:
    """Each labelled row's quantity, or its action's position."""
    if costs is None:
        raise InputError(
            "--current compares costs, and this model has none. Give them with --costs."
        )
    table, rows = dataset.table, dataset.labelled_rows
    (column,) = table.require([name], "--current names")
    if costs.quantity:
        actions = table.strict_numbers(column, "a quantity")
        wanted = "a number"
    else:
        positions, labels = table.labels(column)
        places = np.array([*match_labels(labels, costs.actions), -1])[positions]
        actions = np.where(places < 0, np.nan, places)
        wanted = f"one of the actions {listing(costs.actions)}"

    unknown = rows[np.isnan(actions[rows])]
    if len(unknown):
        row = int(unknown[0])
        raise InputError(
            f"{table.where(row, column)}: {table.text(column)[row] or ''!r} is not {wanted}. "
            "Correct it."
        )
    return actions[rows]
