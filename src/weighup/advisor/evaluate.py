"""Setting a new labelled table up as a trial of a model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from weighup.advisor.new_cases import read_new_cases
from weighup.assessment.assessment import Assessment, Trial, assess
from weighup.assessment.groups import split_by
from weighup.assessment.intervals import Sample
from weighup.data.names import match_labels
from weighup.data.table import Table
from weighup.dataset.batch import Batch
from weighup.dataset.roles import Roles
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.distributions.base import Distribution
from weighup.errors import InputError, listing
from weighup.outcomes.base import Outcome

if TYPE_CHECKING:
    from weighup.advisor.advisor import Advisor


def evaluate(
    advisor: "Advisor",
    data: Any,
    costs: Any,
    current: str | None,
    allow_shift: bool,
    allow_seen: bool,
    sample_rows: int | None,
    **reading: Any,
) -> Assessment:
    new = read_new_cases(advisor, data, sample_rows, allow_seen, **reading)
    batch, drawn = new.batch, new.drawn
    costs = advisor.costs if costs is None else Costs.of(costs)
    if not allow_shift:
        advisor.check(advisor.read(drawn.even()) if new.is_sample else batch, costs)
    cases = costs and advisor.case_costs(costs, batch.table)
    belief = advisor.believe(batch)[0]
    result = assess(
        trial_on(batch, belief, cases, new.outcome, advisor.roles, current, drawn.weight)
    )
    result = replace(result, notes=[*new.notes, *result.notes])
    return replace(result, sampled_from=drawn.rows) if new.is_sample else result


def trial_on(
    batch: Batch,
    belief: Distribution,
    cases: CaseCosts | None,
    outcome: Outcome,
    roles: Roles,
    current: str | None,
    stands_for: np.ndarray,
) -> Trial:
    """The rows that have an outcome, with the weights, groups and protected columns of the fit."""
    table = batch.table
    y, weight, groups = outcome.read(table), roles.weights(table) * stands_for, roles.groups(table)
    rows = np.flatnonzero(~np.isnan(y) & (weight > 0))
    if not len(rows):
        raise InputError(
            f"{table.name} has no row with an outcome in {outcome.name!r}. Give cases whose "
            "outcome is known."
        )
    protected = {name: split_by(table, own) for name in roles.protect if (own := table.find(name))}
    actions = None if current is None else _current_actions(table, current, cases, rows)
    sample = Sample(weight, np.arange(len(table)) if groups is None else groups)
    return Trial(
        outcome.name, outcome.focus, belief, y, sample, cases, None, actions, protected
    ).take(rows)


def _current_actions(
    table: Table, name: str, cases: CaseCosts | None, rows: np.ndarray
) -> np.ndarray:
    if cases is None:
        raise InputError(
            "--current compares costs, and this model has none. Give them with --costs."
        )
    (column,) = table.require([name], "--current names")
    if cases.costs.quantity:
        actions, wanted = table.strict_numbers(column, "a quantity"), "a number"
    else:
        positions, labels = table.labels(column)
        places = np.array([*match_labels(labels, cases.costs.actions), -1])[positions]
        actions, wanted = (
            np.where(places < 0, np.nan, places),
            f"one of the actions {listing(cases.costs.actions)}",
        )
    for row in rows[np.isnan(actions[rows])][:1]:
        raise InputError(
            f"{table.where(row, column)}: {table.text(column)[int(row)] or ''!r} is not {wanted}. "
            "Correct it."
        )
    return actions
