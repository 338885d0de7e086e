"""The decision rule in words."""

import numpy as np

from weighup.decisions.case_costs import CaseCosts


def rule_in_words(cases: CaseCosts, target: str, focus: int, prices: dict[str, float]) -> list[str]:
    """Where costs vary by case, the rule is that of a case with the median of each column."""
    costs = cases.costs
    medians = {name: np.nanmedian(column, keepdims=True) for name, column in cases.values.items()}
    typical = CaseCosts(costs, 1, medians, cases.outcome_names, cases.labels, cases.formulas)
    varies = ", ".join(f"{name} is {value.item():,.6g}" for name, value in medians.items())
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
        ]
    limits = [
        f"At most {limit} of the cases get {name}: those where it saves most."
        for name, limit in costs.capacity.items()
    ]
    if (
        cases.labels is None
        or len(cases.labels) > 2
        or np.isnan(by_class := typical.by_class()[:, 0]).any()
    ):
        return [
            f"Weigh each action's cost by how likely each {target} is for the case, and take the "
            "cheapest.",
            *limits,
        ]
    start = by_class[:, 1 - focus] + [prices.get(name, 0.0) for name in costs.actions]
    ranges = _cheapest_ranges(start, by_class[:, focus] - by_class[:, 1 - focus])
    names = list(costs.actions)
    return (
        [f"Choose {names[a]} {_when(low, high, cases.labels[focus])}." for a, low, high in ranges]
        + caveat
        + limits
    )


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
