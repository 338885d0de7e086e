"""The report's survival curves."""

from dataclasses import dataclass

from markupsafe import Markup

from weighup.assessment.censoring import SurvivalCurves
from weighup.plots import lines
from weighup.plots.style import PALETTE

_MOST_ENDINGS = 3  # that get a chart


@dataclass(frozen=True)
class SurvivalSection:
    """A caption and a chart for running on and for some endings, and each group's colour."""

    charts: list[tuple[str, Markup]]
    legend: list[tuple[str, int, str]]

    @classmethod
    def of(cls, curves: SurvivalCurves | None, focus: str | None) -> "SurvivalSection | None":
        if curves is None or not curves.groups:
            return None
        groups = curves.groups
        running, *endings = groups[0].expected
        captions = {running: f"Still running ({running})"}
        if len(endings) > 1:  # one ending's curve is only the first upside down
            endings.sort(key=lambda ending: ending != focus)
            captions |= {ending: f"Ended as {ending}" for ending in endings[:_MOST_ENDINGS]}
        charts = []
        for label, caption in captions.items():
            drawn = [(each.times, each.expected[label], each.observed[label]) for each in groups]
            charts.append((caption, Markup(lines.over_time(drawn, curves.within))))
        legend = [(each.name, each.cases, PALETTE[place]) for place, each in enumerate(groups)]
        return cls(charts, legend)
