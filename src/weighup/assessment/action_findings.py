"""What a test found of an action's effects, in plain words."""

import math
from dataclasses import astuple

from weighup.assessment.action_figures import ActionFigures
from weighup.assessment.figures import Figures
from weighup.assessment.findings import amounts
from weighup.assessment.intervals import Interval
from weighup.wording import percent

_MOST_LINES = 8  # of effects


def effect(interval: Interval, is_chance: bool) -> str:
    """Such as "+4.5 points (3.9 to 5.1)"."""
    if math.isnan(interval.value):
        return "unknown, as few kinds of case got both"
    if is_chance:
        interval = Interval(*(100 * end for end in astuple(interval)))
    value, low, high = amounts(interval)
    sign = "+" if interval.value > 0 else ""
    return f"{sign}{value}{' points' if is_chance else ''} ({low} to {high})"


def of_effects(result: Figures) -> list[str]:
    figures = result.of_actions
    assert figures is not None
    first, *others = figures.average_effects
    prefix = f"{figures.column} " if figures.is_number or first[:1].isdigit() else ""
    return [
        f"Average effect of {prefix}{name} over {first} on {figures.subject}: "
        f"{effect(figures.average_effects[name], result.focus is not None)}."
        for name in others[:_MOST_LINES]
    ]


def of_assignment(figures: ActionFigures) -> str:
    if figures.assignment == "logged":
        return "The figures rest on the logged propensities."
    if figures.assignment == "experiment":
        return (
            f"This looks like an experiment: no column predicts {figures.column!r}. If it was not "
            "given by chance, a cause that the table lacks could still bias the figures."
        )
    return (
        f"This is no experiment: the columns predict {figures.column!r}. The figures allow for "
        "that, and hold if nothing else swayed both the action and the outcome."
    )


def of_hidden_cause(figures: ActionFigures) -> list[str]:
    if figures.assignment != "observed" or not figures.hidden_cause:
        return []
    shares = " or ".join(
        f"{percent(share)} over {name}" for name, share in figures.hidden_cause.items()
    )
    return [
        "To undo the saving, a hidden cause would have to explain this share of what the columns "
        f"leave unexplained, in both the action and the outcome: {shares}."
    ]


def of_overlap(figures: ActionFigures) -> list[str]:
    if figures.is_number:
        if min(each.tried for each in figures.overlap) > 0.99:
            return []
        return [
            f"A case gets only a {figures.column} that cases like it got. In the effects and the "
            "constants, the nearest such value stands in for any other."
        ]
    return [
        f"For {percent(1 - each.tried)} of the cases, hardly any like them got {each.action}. It "
        "is not recommended for those, and its effect on them is a guess."
        for each in figures.overlap
        if each.tried < 0.99
    ]


def sentences(result: Figures) -> list[str]:
    figures = result.of_actions
    assert figures is not None
    return [
        *of_effects(result),
        *of_overlap(figures),
        of_assignment(figures),
        *of_hidden_cause(figures),
    ]
