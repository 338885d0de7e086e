"""The page of `weighup monitor`."""

from dataclasses import dataclass, field

from markupsafe import Markup

from weighup.data.files import FilePath
from weighup.plots import lines
from weighup.plots.periods import over_periods
from weighup.plots.style import PALETTE
from weighup.reporting.templates import write_page
from weighup.tasks.monitoring.result import Monitoring
from weighup.wording import outcome_label

_MOST_COLUMNS, _MOST_PERIODS = 25, 12  # in the table of the columns' drift
_MOST_ACTIONS = 6


@dataclass(frozen=True)
class Figure:
    """`keys` name the chart's lines, in the order of the palette."""

    caption: str
    chart: str
    remark: str = ""
    keys: list[str] = field(default_factory=list)

    @property
    def svg(self) -> Markup:
        return Markup(self.chart)

    @property
    def legend(self) -> list[tuple[str, str]]:
        return list(zip(self.keys, PALETTE, strict=False))


def write(found: Monitoring, out: FilePath) -> None:
    def urgency(name: str) -> tuple[bool, float]:
        has_drifted = any(name in period.drifted for period in (*found.periods, found.overall))
        return not has_drifted, -found.weights[name]

    write_page(
        "monitoring.html",
        out,
        found=found,
        figures=_figures(found) if len(found.periods) > 1 else [],
        columns=sorted(found.weights, key=urgency)[:_MOST_COLUMNS],
        latest=found.periods[-_MOST_PERIODS:],
        actions=list(found.overall.actions)[:_MOST_ACTIONS],
    )


def _figures(found: Monitoring) -> list[Figure]:
    periods = found.periods
    names = [period.name for period in periods]
    figures = [
        Figure(
            "Drift of the scores (PSI)",
            over_periods(
                names,
                [[period.score_psi for period in periods]],
                lines.number,
                levels=[0.1, 0.25],
                marked=[period.scores_drifted for period in periods],
                from_zero=True,
            ),
            "Dashed: the usual limits, 0.1 and 0.25. Orange: beyond chance and the usual swings.",
        )
    ]
    if actions := list(found.overall.actions)[:_MOST_ACTIONS]:
        is_quantity = actions == ["quantity"]
        quoted = [found.quoted_actions[name] for name in actions if name in found.quoted_actions]
        chart = over_periods(
            names,
            [[period.actions[name] for period in periods] for name in actions],
            lines.number if is_quantity else lines.share,
            levels=quoted,
            from_zero=True,
        )
        caption = "The mean quantity" if is_quantity else "The actions' shares"
        remark = "Dashed: in the fit's test." if quoted else ""
        figures.append(Figure(caption, chart, remark, [] if is_quantity else actions))
    if not any(period.outcomes for period in periods):
        return figures

    ripe = [period.outcomes for period in periods]
    chart = over_periods(
        names,
        [
            [own.observed if own else None for own in ripe],
            [own.predicted if own else None for own in ripe],
        ],
        lines.share if found.focus else lines.number,
        band=(
            [own.predicted + own.gap.low if own else None for own in ripe],
            [own.predicted + own.gap.high if own else None for own in ripe],
        ),
    )
    subject = f"The mean {found.target}"
    if found.focus:
        subject = f"The share that are {outcome_label(found.target, found.focus)}"
    figures.append(Figure(subject, chart, "Bars: 90% intervals.", ["observed", "predicted"]))
    if found.saving_per_case:
        saved = [own.saving_per_case if own else None for own in ripe]
        chart = over_periods(
            names,
            [[own.value if own else None for own in saved]],
            lines.number,
            band=(
                [own.low if own else None for own in saved],
                [own.high if own else None for own in saved],
            ),
            levels=[found.quoted_saving.value] if found.quoted_saving else [],
            from_zero=True,
        )
        figures.append(Figure("Saving per case", chart, "Bars: 90% intervals. Dashed: as quoted."))
    return figures
