"""An assessment in plain words, for the terminal, the notebook and the report alike."""

import math
from dataclasses import astuple
from typing import TYPE_CHECKING

from weighup.evaluation.intervals import Interval
from weighup.evaluation.wording import amount, counted, percent

if TYPE_CHECKING:
    from weighup.evaluation.assessment import Assessment


def amounts(interval: Interval) -> tuple[str, str, str]:
    size = max(
        abs(interval.value),
        min(interval.high - interval.low, 1e300) if math.isfinite(interval.high) else 0,
    )
    return amount(interval.value, size), amount(interval.low, size), amount(interval.high, size)


def percents(interval: Interval) -> list[str]:
    """With a decimal if the ends would otherwise look the same."""
    narrow = interval.high - interval.low < 0.02
    return [f"{share:.1%}" if narrow else percent(share) for share in astuple(interval)]


def verdict(result: "Assessment") -> str | None:
    """The warning that comes before everything else, if the model has not proved its worth."""
    if result.beats_constant:
        return None
    rival = (
        "a constant forecast"
        if result.best_constant is None
        else f"always choosing {result.best_constant}"
    )
    if (result.saving_per_case or result.accuracy.skill).value <= 0:
        return f"This model is no better than {rival}. Do not rely on it."
    return (
        f"This model is no better than {rival}, as far as these cases can show: its gain could be "
        "luck, or could pass."
    )


def money(result: "Assessment") -> list[str]:
    if (
        result.saving_per_case is None
        or result.cost_per_case is None
        or result.best_constant_cost is None
    ):
        return []
    size = max(abs(result.cost_per_case), abs(result.best_constant_cost))
    value, low, high = amounts(result.saving_per_case)
    saving = f"Saving per case: {value} (90% interval {low} to {high})"
    if share := result.savings:
        saving += ", or {} ({} to {})".format(*percents(share))
    lines = [
        f"Cost per case: {amount(result.cost_per_case, size)}, against "
        f"{amount(result.best_constant_cost, size)} for the best constant action "
        f"({result.best_constant}).",
        f"{saving}.",
    ]
    if result.saving_over_current:
        lines.append(
            "Saving per case over the current rule: {} (90% interval {} to {}).".format(
                *amounts(result.saving_over_current)
            )
        )
    lines += capacity_values(result.capacity_value)
    if result.rows_without_cost:
        lines.append(
            "Left out of the savings, as their costs cannot be computed: "
            f"{counted(result.rows_without_cost, 'row')}."
        )
    return lines


def capacity_values(values: dict[str, float]) -> list[str]:
    return [
        f"Capacity for one more {action} would save {amount(value)}."
        if value
        else f"More capacity for {action} would save nothing."
        for action, value in values.items()
    ]


def predictions(result: "Assessment") -> str:
    fit = result.accuracy
    better = (
        f"{percent(abs(fit.skill.value))} {'better' if fit.skill.value >= 0 else 'worse'} than a "
        "constant forecast"
    )
    if fit.log_loss is not None:
        return (
            f"Log loss: {fit.log_loss:.3f}, {better}. Chances are off by "
            f"{100 * fit.calibration_error:.1f} points on average."
        )
    return (
        f"Mean absolute error: {amount(fit.absolute_error or 0)}, {better}. The 90% intervals "
        f"held {percent(fit.coverage or 0)} of outcomes."
    )


def by_group(result: "Assessment") -> list[str]:
    lines = []
    for group in result.groups:
        parts = [
            f"{name} {amount(v) if name == 'quantity' and len(group.actions) == 1 else percent(v)}"
            for name, v in group.actions.items()
        ]
        if record := group.record:
            rates = {
                "false positives": record.false_positive_rate,
                "false negatives": record.false_negative_rate,
            }
            parts += [f"{name} {percent(rate)}" for name, rate in rates.items() if rate is not None]
            parts.append(f"cost per case {amount(record.cost_per_case)}")
        else:
            show = percent if result.focus else amount
            parts.append(
                f"{result.target}{f' = {result.focus} in' if result.focus else ''} "
                f"{show(group.outcome)}, predicted "
                f"{show(group.predicted)}"
            )
        lines.append(
            f"{group.column} = {group.value} ({counted(group.rows, 'row')}): {', '.join(parts)}."
        )
    return lines


def figures(result: "Assessment") -> list[str]:
    """The indented lines that follow "Tested on ...:"."""
    lines = [*money(result), predictions(result), *by_group(result), *result.notes]
    return [f"  {line}" for line in lines]


def in_full(result: "Assessment") -> list[str]:
    sample = f", sampled from {result.sampled_from:,}" if result.sampled_from else ""
    lines = [
        verdict(result),
        f"Tested on {counted(result.rows, 'case')} with a known {result.target}{sample}:",
        *figures(result),
    ]
    if not result.rules:
        return list(filter(None, lines))
    size = max(abs(rule.cost_per_case) for rule in result.rules[:2])
    width = max(len(rule.name) for rule in result.rules)
    has_errors = any(rule.false_positive_rate is not None for rule in result.rules)
    table = [f"{'':{width}}  cost per case" + "  false positives  false negatives" * has_errors]
    for rule in result.rules:
        rates = (rule.false_positive_rate, rule.false_negative_rate) if has_errors else ()
        errors = "".join(f"{'' if rate is None else percent(rate):>17}" for rate in rates)
        table.append(f"{rule.name:{width}}{amount(rule.cost_per_case, size):>15}{errors}")
    return [*filter(None, lines), "", *table, *[f"A positive is {result.focus}."] * has_errors]
