"""The report on an advisor."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from markupsafe import Markup

from weighup.advisor import sentences
from weighup.advisor.advisor import Advisor
from weighup.advisor.deciding.tally import Tally
from weighup.assessment import findings
from weighup.assessment.assessment import Assessment
from weighup.assessment.what_if import HARMLESS, CapacityCurve
from weighup.data.files import FilePath
from weighup.data.read import open_table
from weighup.errors import InputError, check_choice
from weighup.explain.effects import Effect
from weighup.history.join import OtherTables
from weighup.plots import lines
from weighup.reporting.actions import ActionSections
from weighup.reporting.survival import SurvivalSection
from weighup.reporting.templates import write_page
from weighup.wording import amount, counted, percent

_OTHER_PAGES = ("Exploration", "Forecast", "Monitoring", "Trading")


def report(
    advisor: Any,
    out: FilePath,
    data: Any = None,
    costs: Any = None,
    *,
    for_: str = "manager",
    challenger: Any = None,
    by: str | Iterable[str] = (),
    every: str | None = None,
    past: Any = None,
    join: Any = None,
    as_of: Any = None,
    allow_shift: bool = False,
    allow_seen: bool = False,
    **reading: Any,
) -> None:
    """Write the report on an advisor's own held-out test, or on `data`.

    Parameters
    ----------
    advisor : An advisor, or the result of `explore`, `forecast`, `monitor` or `trade`, which gets
        its own page. For a validator it may be a model's file, whose ID is then on the page.
    out : The HTML file to write.
    data : If it has outcomes, the figures are measured on it. If not, the page adds the actions
        that its cases get.
    costs : Costs to measure under, in place of the fit's. They need `data` with outcomes.
    for_ : Who reads it: a "manager" or a "validator". The next three are for a validator.
    challenger : Another advisor, or its file, to test beside this one on the `data`.
    by : Columns of the `data` by whose groups to report, beside the protected ones.
    every : "day", "week", "month", "quarter" or "year". By default months, if they are not many.
    past, join, as_of, allow_shift, allow_seen : As in `Advisor.evaluate`.
    reading : The options of `read_table`.
    """
    if type(advisor).__name__ in _OTHER_PAGES:
        import_module(f"weighup.reporting.{type(advisor).__name__.lower()}").write(advisor, out)
        return
    check_choice("for_", for_, ("manager", "validator"))
    if data is None and any(given is not None for given in (past, join, as_of)):
        raise InputError("--past, --join and --as-of describe new cases. Give DATA too.")
    if for_ == "validator":
        from weighup.advisor.new_cases import NewCaseOptions
        from weighup.reporting import validator
        from weighup.tasks.validation import Request, dossier

        request = Request(costs, challenger, [by] if isinstance(by, str) else list(by), every)
        options = NewCaseOptions(
            allow_shift, allow_seen, None, reading, OtherTables(past, join, as_of)
        )
        validator.write(dossier(advisor, data, request, options), out)
        return
    if challenger is not None or by or every:
        raise InputError("--challenger, --by and --every are for --for validator. Add that.")
    result, tested, batch = advisor.summary.assessment, advisor.summary.tested, []
    table = None if data is None else open_table(data, advisor.model.given_names, **reading)
    if (
        table is not None
        and (target := table.find(advisor.outcome.name))
        and table.kind(target) != "empty"
    ):
        result = advisor.evaluate(
            table,
            costs,
            past=past,
            join=join,
            as_of=as_of,
            allow_shift=allow_shift,
            allow_seen=allow_seen,
            **reading,
        )
        tested = f"{counted(result.rows, 'case')} of {Path(table.name).name}"
    elif costs is not None:
        raise InputError(
            f"New costs need cases with a known {advisor.outcome.name!r}, since the model file "
            "keeps no rows. Give a table that has that column."
        )
    elif table is not None:
        decision = advisor.advise(
            table, reasons=0, past=past, join=join, allow_shift=allow_shift, **reading
        ).decision
        batch = [
            f"New cases in {Path(table.name).name}:",
            *Tally.of(decision).sentences(),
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
    saving = result.saving_per_case
    curves = [
        (curve, Markup(_capacity_chart(curve, saving.value)))
        for curve in result.capacity_curves
        if saving
    ]
    budget_chart = None
    if budget := result.budget:
        curve = budget.budgets, budget.savings, budget.limit
        budget_chart = Markup(lines.savings_along(*curve, "budget per case"))
    feasible = [rule for rule in result.rules if rule.kind != "infeasible"]
    own_test = advisor.summary.assessment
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
        budget_chart=budget_chart,
        harmless=HARMLESS,
        has_costs=advisor.costs is not None,
        of_actions=ActionSections.of(result),
        survival=SurvivalSection.of(result.curves, result.focus),
        calibration=Markup(lines.calibration(result.accuracy.promised, result.accuracy.observed)),
        panels=_panels(advisor.summary.effects, result.focus is not None),
        # The others are compared with weighup, so it stands first wherever it ranks.
        rules=sorted(feasible, key=lambda rule: (rule.kind != "model", rule.cost_per_case)),
        simple=next((rule for rule in own_test.rules if rule.kind == "simple"), None),
    )


def _capacity_chart(curve: CapacityCurve, saving: float) -> str:
    """Without a limit, the quoted saving is where the curve first levels off at it."""
    share = curve.limit
    if share is None:
        points = zip(curve.shares, curve.savings, strict=True)
        share = next((x for x, y in points if math.isclose(y, saving)), None)
    label = "as decided" if curve.limit is None else "your limit"
    return lines.capacity(curve.shares, curve.savings, share, label)


def _panels(effects: list[Effect], is_chance: bool) -> list[_Panel]:
    drawn = [effect for effect in effects if effect.values]
    if not drawn:  # text and media have no curve
        return []
    drawn.sort(key=lambda effect: -effect.importance)
    predictions = [value for effect in drawn for value in effect.predictions]
    low, high = 0 if is_chance else min(predictions), max(predictions)
    high += 0.05 * (high - low) or 1
    return [_panel(effect, low, high, is_chance) for effect in drawn]


def _panel(effect: Effect, low: float, high: float, is_chance: bool) -> _Panel:
    if effect.kind == "category":
        show = percent if is_chance else amount
        ranked = sorted(zip(effect.predictions, effect.shown, strict=True), reverse=True)
        levels = [(level, show(value), (value - low) / (high - low)) for value, level in ranked]
        return _Panel(effect, None, levels)
    ticks = None
    if effect.cycle:
        step = -(-len(effect.values) // 4)
        ticks = dict(zip(effect.values[::step], effect.shown[::step], strict=True))
    elif effect.kind == "date":
        ticks = {effect.values[end]: effect.shown[end] for end in (0, -1)}
    y_format = lines.share if is_chance else lines.number
    chart = lines.effect(effect.values, effect.predictions, (low, high), y_format, ticks)
    return _Panel(effect, Markup(chart), [])
