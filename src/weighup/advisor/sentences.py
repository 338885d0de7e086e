"""A fit in plain words."""

from weighup.advisor.summary import Summary
from weighup.assessment import findings
from weighup.errors import listing
from weighup.wording import counted

_WORTH_NAMING = 0.02  # a smaller importance could be chance


def _classes(outcomes: dict[str, int]) -> str:
    if len(outcomes) >= 7:
        return f"{len(outcomes)} outcomes"
    counts = []
    for label, count in outcomes.items():
        counts.append(f"{count:,} of {label}" if label[:1].isdigit() else f"{count:,} {label}")
    return ", ".join(counts)


def learned(summary: Summary) -> list[str]:
    ranked = sorted(summary.effects, key=lambda effect: -effect.importance)
    strongest = [effect.column for effect in ranked[:3] if effect.importance >= _WORTH_NAMING]
    lines = [
        f"Learned {summary.assessment.target} ({_classes(summary.outcomes) or 'a number'}) from "
        f"{counted(summary.rows, 'row')} and {counted(len(summary.effects), 'column')} of "
        f"{summary.table}."
    ]
    if summary.assessment.beats_constant and len(summary.effects) > 3 and strongest:
        lines.append(f"It relies most on {listing(strongest)}.")
    return lines + left_out(summary)


def left_out(summary: Summary) -> list[str]:
    count = summary.rows_without_outcome
    return [f"Left out, as they have no outcome: {counted(count, 'row')}."] if count else []


def set_aside(summary: Summary) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for each in summary.set_aside:
        by_reason.setdefault(each.reason, []).append(each.column)
    lines = []
    for reason, columns in by_reason.items():
        if len(columns) > 1 and reason.startswith("it "):
            reason = "each " + reason.removeprefix("it ")
        lines.append(f"Set aside {listing(columns, 30)}: {reason}.")
    if any(each.kind == "leak" for each in summary.set_aside):
        lines.append("If such a column is truly known when you decide, bring it back with --keep.")
    return lines


def of_fit(summary: Summary) -> list[str]:
    result = summary.assessment
    lines = [
        findings.verdict(result),
        *learned(summary),
        *set_aside(summary),
        *summary.cautions,
        *summary.news,
        f"Tested on {summary.tested}:",
    ]
    return [*filter(None, lines), *findings.figures(result)]
