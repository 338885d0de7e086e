"""Numbers as people read them, and an experiment's result in plain words."""

import math

from weighup.assessment.experiments import Comparison


def amount(value: float, like: float | None = None) -> str:
    """Three significant digits or whole units, as suits `like`.

    >>> amount(0.51234), amount(12345.6), amount(3.14159, like=120)
    ('0.512', '12,346', '3')
    """
    size = abs(value if like is None else like)
    digits = max(0, 2 - math.floor(math.log10(size))) if 0 < size < math.inf else 0
    return f"{round(value, digits) + 0.0:,.{min(digits, 12)}f}"


def percent(share: float) -> str:
    return f"{100 * share + 0.0:.{0 if 0.095 <= abs(share) <= 0.99 or share in (0, 1) else 1}f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def of_comparison(comparison: Comparison, in_money: bool) -> list[str]:
    options, unit = comparison.options, "" if in_money else " successes"
    best = next(o for o in options if o.name == comparison.best)
    width = max(len(o.name) for o in options)
    digits = max(
        1, 2 - math.floor(math.log10(100 * min(o.high - o.low for o in options) + 1e-12)) - 1
    )

    def chance(share: float) -> str:
        return ">99.9%" if share > 0.999 else "<0.1%" if share < 0.001 else f"{share:.1%}"

    rows = [
        ("", "successes", "rate", "90% interval", "chance of being best", "expected loss per case")
    ]
    rows += [
        (
            o.name,
            f"{o.successes:,} of {o.trials:,}",
            f"{o.mean:.{digits}%}",
            f"{o.low:.{digits}%} to {o.high:.{digits}%}",
            chance(o.chance_best),
            amount(o.expected_loss),
        )
        for o in options
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        row[0].ljust(width)
        + "".join(cell.rjust(w + 2) for cell, w in zip(row[1:], widths[1:], strict=True))
        for row in rows
    ]
    lines = [
        f"The best choice now is {best.name}. Its chance of truly being best is "
        f"{chance(best.chance_best)}.",
        "",
        *table,
        "",
    ]
    lines.append(
        "The expected loss is against knowing the best option, in "
        f"{'money' if in_money else 'successes; --value turns it into money'}."
    )
    if comparison.horizon_loss is None:
        return [
            *lines,
            "To learn whether more trials would pay, say how many cases lie ahead with --horizon.",
        ]
    lines.append(
        f"Over the horizon, adopting {best.name} now risks {amount(comparison.horizon_loss)}{unit}."
    )
    if not comparison.more_trials:
        return [*lines, f"More trials would cost more than they are worth. Adopt {best.name}."]
    return [
        *lines,
        f"Test on: about {comparison.more_trials:,} more trials of each option would gain "
        f"{amount(comparison.more_trials_gain or 0)}{unit}, after their cost.",
    ]
