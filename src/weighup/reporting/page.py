"""The report on an advisor."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

from markupsafe import Markup

from weighup.data.files import FilePath
from weighup.data.read import open_table
from weighup.errors import InputError
from weighup.evaluation import findings
from weighup.evaluation.assessment import Assessment
from weighup.evaluation.wording import amount, counted, percent
from weighup.plots import lines
from weighup.reporting.templates import write_page
from weighup.workflow import sentences
from weighup.workflow.advisor import Advisor
from weighup.workflow.effects import Effect
from weighup.workflow.streaming import Tally

_OTHER_PAGES = ("Exploration", "Forecast")


def report(
    advisor: Any,
    out: FilePath,
    data: Any = None,
    costs: Any = None,
    *,
    allow_shift: bool = False,
    **reading: Any,
) -> None:
    """Write the report on an advisor's own held-out test, or on `data`.

    If `data` has outcomes, the figures are measured on it, under `costs` if those are given. If it
    has none, the page adds the actions that its cases get. The result of `explore` or of
    `forecast` may stand in place of the advisor, and gets its own page.
    """
    if type(advisor).__name__ in _OTHER_PAGES:
        import_module(f"weighup.reporting.{type(advisor).__name__.lower()}").write(advisor, out)
        return
    result, tested, batch = advisor.summary.assessment, advisor.summary.tested, []
    table = (
        None
        if data is None
        else open_table(data, [column.name for column in advisor.columns], **reading)
    )
    if (
        table is not None
        and (target := table.find(advisor.outcome.name))
        and table.kind(target) != "empty"
    ):
        result = advisor.evaluate(table, costs, allow_shift=allow_shift)
        tested = f"{counted(result.rows, 'case')} of {Path(table.name).name}"
    elif costs is not None:
        raise InputError(
            f"New costs need cases with a known {advisor.outcome.name!r}, since the model file "
            "keeps no rows. Give a table that has that column."
        )
    elif table is not None:
        decision = advisor.advise(table, reasons=0, allow_shift=allow_shift).decision
        batch = [
            f"New cases in {Path(table.name).name}:",
            *sentences.of_decision(Tally.of(decision)),
        ]
    _write(advisor, result, tested, batch, out)


@dataclass(frozen=True)
class _Panel:
    """A column's effect: a chart, or for a category (level, prediction, position from 0 to 1)."""

    effect: Effect
    chart: Markup | None
    levels: list[tuple[str, str, float]]


def _write(
    advisor: Advisor, result: Assessment, tested: str, batch: list[str], out: FilePath
) -> None:
    curves = [
        (curve, Markup(lines.capacity(curve.shares, curve.savings, curve.limit, lines.number)))
        for curve in result.capacity_curves
    ]
    write_page(
        "report.html",
        out,
        summary=advisor.summary,
        result=result,
        tested=tested,
        batch=batch,
        say=sentences,
        findings=findings,
        curves=curves,
        calibration=Markup(lines.calibration(result.accuracy.promised, result.accuracy.observed)),
        panels=_panels(advisor.summary.effects, result.focus is not None),
        rules=sorted(
            (rule for rule in result.rules if rule.kind != "infeasible"),
            key=lambda rule: rule.cost_per_case,
        ),
        simple=next(
            (rule for rule in advisor.summary.assessment.rules if rule.kind == "simple"), None
        ),
    )


def _panels(effects: list[Effect], is_chance: bool) -> list[_Panel]:
    drawn = sorted(
        (effect for effect in effects if effect.values), key=lambda effect: -effect.importance
    )
    predictions = [value for effect in drawn for value in effect.predictions]
    low, high = 0 if is_chance else min(predictions), max(predictions)
    high, panels = high + (0.05 * (high - low) or 1), []
    for effect in drawn:
        if effect.kind == "category":
            show = percent if is_chance else amount
            ranked = sorted(zip(effect.predictions, effect.shown, strict=True), reverse=True)
            panels.append(
                _Panel(
                    effect,
                    None,
                    [(level, show(value), (value - low) / (high - low)) for value, level in ranked],
                )
            )
        else:
            formats = (
                (_day if effect.kind == "date" else lines.number),
                (lines.share if is_chance else lines.number),
            )
            panels.append(
                _Panel(
                    effect,
                    Markup(lines.effect(effect.values, effect.predictions, (low, high), *formats)),
                    [],
                )
            )
    return panels


def _day(seconds: float) -> str:
    return (
        (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=min(max(seconds, -6e10), 2.5e11)))
        .date()
        .isoformat()
    )
