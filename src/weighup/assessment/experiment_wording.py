"""An experiment's result in plain words."""

import math

from weighup.assessment.experiments import Comparison
from weighup.wording import amount


def of_comparison(comparison: Comparison, in_money: bool) -> list[str]:
    options = comparison.options
    unit = "" if in_money else " successes"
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
