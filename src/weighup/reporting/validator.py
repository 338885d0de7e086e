"""The validator's report."""

from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from weighup.advisor import scorecard
from weighup.assessment.findings import amounts
from weighup.assessment.intervals import Interval
from weighup.assessment.performance import Validation
from weighup.data.files import FilePath
from weighup.plots import lines
from weighup.plots.periods import over_periods, roc
from weighup.reporting.monitoring import Figure
from weighup.reporting.templates import write_page
from weighup.tasks.validation import Dossier
from weighup.wording import amount, percent


@dataclass(frozen=True)
class _Wording:
    """Figures as the page's cells. An interval is its value, and its two ends."""

    is_chance: bool

    def level(self, value: float) -> str:
        return f"{100 * value:.1f}%" if self.is_chance and value >= 0.01 else self._small(value)

    def _small(self, value: float) -> str:
        return f"{100 * value:.2g}%" if self.is_chance else amount(value)

    def observed(self, figures: Any) -> list[str]:
        low, high = figures.predicted + figures.gap.low, figures.predicted + figures.gap.high
        if self.is_chance:
            low, high = max(low, 0.0), min(high, 1.0)
        return [self.level(value) for value in (figures.observed, low, high)]

    @staticmethod
    def measure(interval: Interval | None) -> list[str] | None:
        return [f"{x:.3f}" for x in astuple(interval)] if interval else None

    @staticmethod
    def money(interval: Interval | None) -> list[str] | None:
        return amounts(interval) if interval else None


def write(found: Dossier, out: FilePath) -> None:
    advisor = found.advisor
    focus = advisor.summary.assessment.focus
    cards = None
    if found.scorecard is not None:
        cards = found.scorecard.partition_by("column", maintain_order=True)
    write_page(
        "validator.html",
        out,
        found=found,
        summary=advisor.summary,
        target=advisor.outcome.name,
        focus=focus,
        costs=found.policy.costs,
        say=_Wording(focus is not None),
        charts=[_figures(test.figures, focus is not None) for test in found.tests],
        cards=cards,
        scale=scorecard,
        effects=sorted(advisor.summary.effects, key=lambda effect: -effect.importance),
        percent=percent,
        today=datetime.now(UTC).date().isoformat(),
        version=version("weighup"),
    )


def _figures(figures: Validation, is_chance: bool) -> list[Figure]:
    charts = []
    if figures.true_positives:
        charts.append(Figure("ROC curve", roc(figures.false_positives, figures.true_positives)))
    if is_chance:
        predicted = [band.predicted for band in figures.bands]
        observed = [band.observed for band in figures.bands]
        charts.append(Figure("Calibration", lines.calibration(predicted, observed)))
    periods = figures.periods
    if len(periods) < 2:
        return charts
    names = [period.name for period in periods]
    for caption, intervals, whole in (
        ("AUC", [each.auc for each in periods], figures.overall.auc),
        (
            "Rank correlation",
            [each.rank_correlation for each in periods],
            figures.overall.rank_correlation,
        ),
        (
            "Saving per case",
            [each.saving_per_case for each in periods],
            figures.overall.saving_per_case,
        ),
    ):
        if whole is None:
            continue
        chart = over_periods(
            names,
            [[own.value if own else None for own in intervals]],
            lines.number,
            band=(
                [own.low if own else None for own in intervals],
                [own.high if own else None for own in intervals],
            ),
            levels=[whole.value],
        )
        remark = "Bars: 90% intervals. Dashed: all the cases."
        charts.append(Figure(f"{caption} by period", chart, remark))
    return charts
