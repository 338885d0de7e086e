"""The decision rule in words."""

from dataclasses import replace

import numpy as np

from weighup.decisions.allocation import closed
from weighup.decisions.case_costs import CaseCosts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import Decision
from weighup.wording import counted, outcome_label


def rule_in_words(cases: CaseCosts, target: str, focus: int, decision: Decision) -> list[str]:
    """Where costs vary by case, the rule is that of a case with the median of each column."""
    costs = cases.costs
    typical, varies = _typical(cases)
    caveat = (
        [f"This is for a typical case, where {varies}. Each case is weighed with its own costs."]
        if varies
        else []
    )
    if costs.quantity:
        under, over = (rate.item() for rate in typical.rates())
        return [
            f"Set the quantity so that {target} has a {under / (under + over):.0%} chance of "
            f"being at or below it, since a unit too low costs {under:,.6g} and a unit too high "
            f"{over:,.6g}.",
            *caveat,
            *_restrictions(costs),
        ]
    limits = _restrictions(costs)
    if (
        cases.labels is None
        or len(cases.labels) > 2
        or cases.duration_names
        or any(limit.column for limit in costs.limit_of.values())  # each group has its threshold
        or np.isnan(by_class := typical.by_class()[:, 0]).any()
    ):
        return [
            f"Weigh each action's cost by how likely each {target} is for the case, and take the "
            "cheapest.",
            *limits,
        ]
    if decision.budget_value:
        by_class = by_class + decision.budget_value * typical.of_budget().by_class()[:, 0]
    prices = [decision.capacity_value.get(name, 0.0) for name in costs.actions]
    start = by_class[:, 1 - focus] + prices
    slope = by_class[:, focus] - by_class[:, 1 - focus]
    offered = np.flatnonzero(~closed(costs))
    ranges = _cheapest_ranges(start[offered], slope[offered]) if len(offered) else []
    names = [list(costs.actions)[place] for place in offered]
    outcome = outcome_label(target, cases.labels[focus])
    choices = [f"Choose {names[a]} {_when(low, high, outcome)}." for a, low, high in ranges]
    return choices + caveat + limits


def _typical(cases: CaseCosts) -> tuple[CaseCosts, str]:
    """One case with the median of each number, and those in words."""
    values, matches, words = {}, {}, []
    for name, column in cases.values.items():
        known = column[~np.isnan(column)]
        values[name] = np.full((1, 1), np.median(known) if len(known) else np.nan)
        if len(known):
            words.append(f"{name} is {values[name].item():,.6g}")
    for match, column in cases.matches.items():
        holds = (column == 1).sum() > (column == 0).sum()
        matches[match] = np.full((1, 1), float(holds))
        words.append(f"{match.column} is {'' if holds else 'not '}{match.label or 'blank'}")
    return replace(cases.take(slice(1)), values=values, matches=matches), ", ".join(words)


def _restrictions(costs: Costs) -> list[str]:
    lines = []
    for name, limit in costs.limit_of.items():
        if limit.is_grouped:
            cases = f"{counted(limit.count, 'case')} per {limit.period or limit.column}"
            lines.append(f"Choose {name} for at most {cases}, where it saves most.")
        else:
            most = f"At most {limit.written} of the cases get {name}"
            lines.append(f"{most}: those where it saves most.")
    if allowance := costs.allowance:
        span = "a case, on average" if allowance.is_per_case else "in all"
        lines.append(
            f"Use at most {allowance.amount:,.6g} of the budget {span}, where a unit saves most."
        )
    lines += [f"Never choose {name} when {rule}." for name, rule in costs.forbid.items()]
    if costs.otherwise is not None:
        given = costs.otherwise if costs.actions else f"{costs.otherwise:,.6g}"
        lines.append(f"A case that cannot be decided gets {given}.")
    return lines


def undecided_notes(decision: Decision, cases: CaseCosts) -> list[str]:
    """How the savings count the cases that the model did not decide."""
    notes = []
    if fallen_back := int((decision.withheld & (decision.choice >= 0)).sum()):
        notes.append(
            f"{counted(fallen_back, 'case')} could not be decided, and got `otherwise`, "
            f"{cases.costs.otherwise}, at its cost."
        )
    if empty := int((decision.choice < 0).sum()):
        notes.append(f"No action was given to {counted(empty, 'case')}, on which nothing is saved.")
    return notes


def _cheapest_ranges(start: np.ndarray, slope: np.ndarray) -> list[tuple[int, float, float]]:
    """The lower envelope of the lines start + slope · p, for p from 0 to 1."""
    action, low, ranges = int(np.lexsort((slope, start))[0]), 0.0, []
    while True:
        flatter = np.flatnonzero(slope < slope[action])
        crossings = (start[flatter] - start[action]) / (slope[action] - slope[flatter])
        high = float(crossings.min(initial=1.0))
        ranges += [(action, low, high)] if high > low else []
        if high >= 1:
            return ranges
        action, low = int(flatter[crossings.argmin()]), high


def _when(low: float, high: float, outcome: str) -> str:
    low_text, high_text = (f"{100 * end:.3g}%" for end in (low, high))
    if low == 0:
        return "always" if high == 1 else f"when the chance of {outcome} is below {high_text}"
    return f"when the chance of {outcome} is " + (
        f"above {low_text}" if high == 1 else f"between {low_text} and {high_text}"
    )
