"""A forecast in sentences."""

import math
from pathlib import Path

from weighup.tasks.forecasting.models.local import MEMBERS
from weighup.tasks.forecasting.models.rolling import Rolled
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.panel import Panel
from weighup.tasks.forecasting.savings import CURRENT, Backtest, Saving
from weighup.tasks.forecasting.seasons import Season
from weighup.wording import amount, counted, percent


def in_a_list(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def subject(panel: Panel, seasons: list[Season], options: ForecastOptions) -> str:
    rows, values = panel.rows, counted(int(panel.counts.sum()), "value")
    source = f"{values} of {Path(rows.name).name}"
    if options.by:
        source += f", in {len(panel.values):,} series"
    periods = panel.values.shape[1]
    parts = [each.name for each in seasons if periods >= 0.99 * each.length * each.cycles_needed]
    parts += [repr(name) for name in options.regressors]
    # Each effect is shrunk towards none, so being listed here does not show that it exists.
    listed = in_a_list(list(dict.fromkeys(parts)))
    allowing = f", allowing for any effect of {listed}" if parts else ""
    return f"Forecast {rows.names[options.target]} from {source}{allowing}."


def cover(options: ForecastOptions) -> list[str]:
    if options.lead_time is None:
        return []
    sentence = (
        f"Each row's figures are the total of the next {counted(options.steps, 'period')}: "
        f"{options.lead_time:,} until an order arrives, and {options.horizon:,} after."
    )
    if options.lead_time and options.costs and not options.lost_sales:
        sentence += " Demand waits for the order; if it would be lost, give --lost-sales."
    return [sentence]


def models(rolled: Rolled) -> str:
    weights = sorted(zip(rolled.weights, MEMBERS, strict=True), reverse=True)
    parts = [f"{name} ({percent(weight)})" for weight, name in weights if weight >= 0.05]
    trees = " Boosted trees across the series correct them." if rolled.trust else ""
    return f"By their record, the models weigh: {'; '.join(parts)}.{trees}"


def rival_name(saving: Saving, options: ForecastOptions) -> str:
    return f"your {options.current!r}" if saving.rival == CURRENT else saving.rival


def record(tested: Backtest | None, options: ForecastOptions) -> list[str]:
    if tested is None:
        return ["The past is too short to test forecasts so far ahead, so no saving is given."]
    lines = []
    for saving in tested.savings.values():
        own, size = saving.per_action, max(abs(saving.cost), abs(saving.rival_cost))
        ours, theirs = amount(saving.cost, size), amount(saving.rival_cost, size)
        start = (
            f"its median was off by {ours}" if options.costs is None else f"an action cost {ours}"
        )
        interval = "too few tests for an interval"
        if not math.isnan(own.low):
            interval = f"90% interval {amount(own.low, size)} to {amount(own.high, size)}"
        gain = "a gain" if options.costs is None else "a saving"
        lines.append(
            f"From {counted(tested.origins, 'past origin')}, {start} on average, against {theirs} "
            f"for {rival_name(saving, options)}: {gain} of {amount(own.value, size)} ({interval})."
        )
    if options.costs is not None and options.costs.allowance is not None:
        lines.append("Those past orders were not held to the budget.")
    return [*lines, f"Its 90% intervals held {percent(tested.held)} of those periods' values."]


def notes(panel: Panel, options: ForecastOptions) -> list[str]:
    if not options.by:
        return panel.notes[0]
    count = sum(map(bool, panel.notes.values()))
    return [f"Series that need a look, as their notes say: {count:,}."] if count else []
