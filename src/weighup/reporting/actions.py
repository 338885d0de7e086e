"""The report's sections on an action that changes the outcome."""

import math
from dataclasses import dataclass

from weighup.assessment import action_findings
from weighup.assessment.action_figures import ActionFigures, Responders
from weighup.assessment.figures import Figures
from weighup.assessment.intervals import Interval
from weighup.wording import amount

_FIFTHS = ("least", "second", "middle", "fourth", "most")


@dataclass(frozen=True)
class Estimate:
    """One line of a forest plot. The places run from 0 to 100, and are None if it is unknown."""

    name: str
    shown: str
    #: Those of the value, the low end, the high end, and zero.
    places: tuple[float, ...] | None
    foreseen: str = ""


@dataclass(frozen=True)
class ActionSections:
    figures: ActionFigures
    #: The notes of the assessment that these sections say in their own places.
    sentences: list[str]
    first: str
    effects: list[Estimate]
    responders: list[tuple[Responders, list[Estimate]]]
    trust: list[str]

    @classmethod
    def of(cls, result: Figures) -> "ActionSections | None":
        figures = result.of_actions
        if figures is None:
            return None
        is_chance = result.focus is not None
        first, *others = figures.average_effects
        effects = [figures.average_effects[name] for name in others]
        responders = [
            (each, _estimates(list(_FIFTHS), each.measured, is_chance, each.foreseen))
            for each in figures.responders
        ]
        return cls(
            figures=figures,
            sentences=action_findings.sentences(result),
            first=first,
            effects=_estimates(others, effects, is_chance),
            responders=responders,
            trust=[
                action_findings.of_assignment(figures),
                *action_findings.of_hidden_cause(figures),
                *action_findings.of_overlap(figures),
            ],
        )


def _estimates(
    names: list[str],
    intervals: list[Interval],
    is_chance: bool,
    foreseen: list[float] | None = None,
) -> list[Estimate]:
    ends = [end for each in intervals for end in (each.low, each.high) if math.isfinite(end)]
    low, high = min([0.0, *ends]), max([0.0, *ends])
    found = []
    for place, (name, each) in enumerate(zip(names, intervals, strict=True)):
        places = None
        if math.isfinite(each.high - each.low):
            marks = each.value, each.low, each.high, 0.0
            places = tuple(round(100 * (mark - low) / (high - low or 1), 1) for mark in marks)
        expected = amount(foreseen[place] * (100 if is_chance else 1)) if foreseen else ""
        found.append(Estimate(name, action_findings.effect(each, is_chance), places, expected))
    return found
