"""Why a row has no action, or `otherwise`, or not the action that would have cost least."""

from collections.abc import Iterator

import numpy as np

from weighup.decisions.allocation import possible_costs
from weighup.decisions.case_costs import CaseCosts, column_of, keys_of
from weighup.decisions.decide import Decision

Marked = tuple[np.ndarray, str]


def action_notes(decision: Decision, cases: CaseCosts) -> list[Marked]:
    """Rows, each lot with its note."""
    notes, has_action = [], decision.choice >= 0
    if decision.withheld.any():
        for marked, cause in _causes(decision, cases):
            notes.append((marked & ~has_action, f"no action: {cause}"))
            notes.append((marked & has_action, f"not weighed, so it gets `otherwise`: {cause}"))
        if isinstance(otherwise := cases.costs.otherwise, str):
            left = decision.withheld & ~has_action
            barred = cases.forbidden[:, decision.actions.index(otherwise)] != 0
            notes.append((left & barred, f"{otherwise} is not allowed by its rule"))
            notes.append((left & ~barred, f"no capacity is left for {otherwise}"))
    full = ~decision.withheld & ~has_action
    notes.append((full, "no action: those that are allowed have no capacity left"))
    if cases.costs.forbid:
        cheapest = decision.costs.argmin(axis=1)
        for action in cases.costs.forbid:
            place = decision.actions.index(action)
            overruled = (cheapest == place) & (cases.forbidden[:, place] == 1) & ~decision.withheld
            if cases.untried is not None:
                overruled &= ~cases.untried[:, place]
            notes.append((overruled, forbidden_note(action)))
    if cases.untried is not None:
        notes += _untried_notes(decision, cases.untried)
    return [(np.flatnonzero(marked), note) for marked, note in notes if marked.any()]


def _untried_notes(decision: Decision, untried: np.ndarray) -> list[Marked]:
    if decision.is_range:
        cheapest = decision.costs.argmin(axis=1)
        at_edge = untried[np.arange(len(cheapest)), cheapest] & ~decision.withheld
        return [(at_edge, "the best value may lie beyond those that cases like this one got")]
    if decision.action.dtype.kind == "f":  # of many values, only the one that looked best matters
        untried = untried & (decision.costs == decision.costs.min(axis=1, keepdims=True))
    return [
        (untried[:, place] & ~decision.withheld, f"hardly any case like this one got {action}")
        for place, action in enumerate(decision.actions)
    ]


def forbidden_note(action: str) -> str:
    return f"{action} is forbidden by its rule"


def _causes(decision: Decision, cases: CaseCosts) -> Iterator[Marked]:
    """Why rows were withheld. Each gets the first kind of cause that applies to it."""
    left, costs = decision.withheld, cases.costs
    if costs.quantity:
        uncomputable = np.isnan(cases.rates()[0])
    else:
        possible = possible_costs(decision.costs, cases)
        uncomputable = np.isnan(possible).any(axis=1)
    unknown = [(column, f"a number in {name}") for name, column in cases.values.items()]
    compared = {match.column: column for match, column in cases.matches.items() if match.label}
    unknown += [(column, f"a value in {name}") for name, column in compared.items()]
    for column, needed in unknown:
        marked = decision.withheld & uncomputable & np.isnan(column[:, 0])
        left = left & ~marked
        yield marked, f"the costs need {needed}"

    if not costs.quantity:
        left_to_rules = left & ~uncomputable
        barred = left_to_rules & np.isinf(possible).all(axis=1)
        left = left & ~barred
        if cases.untried is not None:
            unknown_ground = barred & cases.untried.any(axis=1)
            barred = barred & ~unknown_ground
            yield unknown_ground, "cases like this one got none of the actions that are allowed"
        yield barred, "every action is forbidden"
        best = possible.argmin(axis=1)
        for action, rule in costs.rules.items():
            place = decision.actions.index(action)
            unsure = left_to_rules & ~barred & (best == place) & np.isnan(cases.forbidden[:, place])
            blank = {
                column_of(key): np.isnan(cases.rule_values[key]) for key in keys_of([rule], [])
            }
            for name, marked in blank.items():
                left = left & ~(unsure & marked)
                yield unsure & marked, f"the rule for {action} needs a value in {name}"

    if cases.doubtful is not None:
        yield left & cases.doubtful, "the action depends on what a missing or unreadable cell holds"
        left = left & ~cases.doubtful
    yield left, "a cost formula gives no usable number"
