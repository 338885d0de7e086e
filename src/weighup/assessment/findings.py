"""An assessment in plain words, for the terminal, the notebook and the report alike."""

import math
from dataclasses import astuple

from weighup.assessment.figures import Figures
from weighup.assessment.intervals import Interval
from weighup.assessment.lottery import AT_RANDOM
from weighup.assessment.rules import RANDOM_PLACES
from weighup.decisions.price_wording import budget_value, capacity_values
from weighup.wording import amount, counted, outcome_label, percent

_LEAST_SKILL = 0.0005  # less would be printed as 0%


def amounts(interval: Interval) -> list[str]:
    """The value and the ends, all to the same digits."""
    width = interval.high - interval.low
    like = max(abs(interval.value), width if math.isfinite(width) else 0)
    shown = [amount(end, like) for end in astuple(interval)]
    if interval.low > 0 and not shown[1].strip("0."):  # the verdict turns on this end's sign
        shown[1] = _first_digit(interval.low)
    return shown


def percents(interval: Interval) -> list[str]:
    """With a decimal if the ends would otherwise look the same."""
    narrow = interval.high - interval.low < 0.02
    shown = [f"{share:.1%}" if narrow else percent(share) for share in astuple(interval)]
    if 0 < interval.low < 0.001:
        shown[1] = f"{_first_digit(100 * interval.low)}%"
    return shown


def _first_digit(value: float) -> str:
    return f"{value:.{max(0, -math.floor(math.log10(value)))}f}"


def constant_action(result: Figures) -> str:
    """The best constant action, to follow "than" or "against"."""
    if result.best_constant in ("a random mix", RANDOM_PLACES):
        return "choosing at random within the capacities"
    has_rule = f"always {result.best_constant} where allowed" in result.saving_over
    return f"always choosing {result.best_constant}{' where allowed' if has_rule else ''}"


def comparison(saving: Interval) -> str:
    """A paired saving, such as "12 (-3 to 27)"."""
    return "{} ({} to {})".format(*amounts(saving))


def verdict(result: Figures) -> str | None:
    """The warning that comes before everything else, if the model has not proved its worth."""
    if result.beats_constant:
        return None
    rival = "a constant forecast" if result.best_constant is None else constant_action(result)
    if result.of_actions and result.saving_per_case:
        return (
            f"This model is no better than {rival}, as far as these cases can show: they do not "
            "prove that some cases do better with another action."
        )
    if (result.saving_per_case or result.accuracy.skill).value <= 0:
        return f"This model is no better than {rival}. Do not rely on it."
    return (
        f"This model is no better than {rival}, as far as these cases can show: its gain could be "
        "luck, or could pass."
    )


def targeting(result: Figures) -> list[str]:
    """How much of the saving is due to the choice of cases, if limited places pay in any case."""
    saving = result.saving_over.get(AT_RANDOM)
    if saving is None:
        return []
    value, low, high = amounts(saving)
    sentence = f"Saving per case over {AT_RANDOM}: {value} (90% interval {low} to {high})."
    if saving.low <= 0:
        sentence += " So these cases do not prove that it matters who gets the action."
    return [sentence]


def money(result: Figures) -> list[str]:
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
    rival = f"the best constant action ({result.best_constant})"
    if result.best_constant == RANDOM_PLACES:
        rival = RANDOM_PLACES
    lines = [
        f"Cost per case: {amount(result.cost_per_case, size)}, against "
        f"{amount(result.best_constant_cost, size)} for {rival}.",
        f"{saving}.",
        *targeting(result),
    ]
    if result.saving_over_current:
        names = [rule.name for rule in result.rules if rule.kind == "current"]
        current = names[-1] if names else "the current rule"
        value, low, high = amounts(result.saving_over_current)
        lines.append(f"Saving per case over {current}: {value} (90% interval {low} to {high}).")
    lines += capacity_values(result.capacity_value)
    if budget := result.budget:
        lines.append(f"The actions use {amount(budget.used)} a case of the budget.")
        lines.append(budget_value(budget.value))
    if result.rows_without_cost:
        lines.append(
            "Left out of the savings, as their costs cannot be computed: "
            f"{counted(result.rows_without_cost, 'row')}."
        )
    return lines


def ranking(result: Figures) -> list[str]:
    if (found := result.ranking) is None:
        return []
    top, ten = found.ndcg["3"], found.ndcg["10"]
    lines = [
        f"Ranked within each {found.among} by {found.ranked_by}: NDCG at 10 is {ten.value:.3f} "
        f"(90% interval {ten.low:.3f} to {ten.high:.3f}) and at 3 is {top.value:.3f}, against "
        f"{found.at_random['10']:.3f} and {found.at_random['3']:.3f} in a random order."
    ]
    if found.lead and found.lead.low <= 0:
        lines.append("That is no better than a random order, as far as these cases can show.")
    return lines


def predictions(result: Figures) -> str:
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
    if abs(fit.skill.value) < _LEAST_SKILL:  # as when most outcomes are 0, and so every median is
        better = "the same as a constant forecast's (it judges only the median)"
    return (
        f"Mean absolute error: {amount(fit.absolute_error or 0)}, {better}. The 90% intervals "
        f"held {percent(fit.coverage or 0)} of outcomes."
    )


def by_group(result: Figures) -> list[str]:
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


def figures(result: Figures) -> list[str]:
    """The indented lines that follow "Tested on ...:"."""
    lines = [
        *money(result),
        *ranking(result),
        predictions(result),
        *by_group(result),
        *result.notes,
    ]
    return [f"  {line}" for line in lines]


def in_full(result: Figures) -> list[str]:
    """The verdict, the figures, and the table of every way of deciding."""
    sample = f", sampled from {result.sampled_from:,}" if result.sampled_from else ""
    lines = [
        f"Tested on {counted(result.rows, 'case')} with a known {result.target}{sample}:",
        *figures(result),
    ]
    if warning := verdict(result):
        lines.insert(0, warning)
    if result.rules:
        lines += ["", *_table_of_rules(result)]
    return lines


def _table_of_rules(result: Figures) -> list[str]:
    size = max(abs(result.cost_per_case or 0), abs(result.best_constant_cost or 0))
    has_errors = any(rule.false_positive_rate is not None for rule in result.rules)
    headings = ["", "cost per case"]
    if has_errors:
        headings += ["false positives", "false negatives"]
    rows = [[*headings, "weighup saves (90% interval)"]]
    for rule in result.rules:
        row = [rule.name, amount(rule.cost_per_case, size)]
        if has_errors:
            rates = rule.false_positive_rate, rule.false_negative_rate
            row += ["" if rate is None else percent(rate) for rate in rates]
        saving = result.saving_over.get(rule.name)
        rows.append([*row, comparison(saving) if saving else ""])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = []
    for name, *cells in rows:
        aligned = "".join(cell.rjust(width + 2) for cell, width in zip(cells, widths, strict=True))
        lines.append(f"{name:{first}}{aligned}".rstrip())
    if has_errors:
        lines.append(f"A positive is {outcome_label(result.target, result.focus)}.")
    return lines
