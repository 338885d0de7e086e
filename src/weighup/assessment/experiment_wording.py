"""An experiment's result in plain words."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

from weighup.assessment.experiments import Comparison
from weighup.wording import amount

#: The headings of a table's last columns, whose cells `standing` gives.
LAST = ("chance of being best", "expected loss per case")


class Outlook(Protocol):
    """What a result says of the cases ahead."""

    @property
    def horizon_loss(self) -> float | None: ...

    @property
    def more_trials(self) -> int | None: ...

    @property
    def more_trials_gain(self) -> float | None: ...


def of_comparison(comparison: Comparison, in_money: bool) -> list[str]:
    options = comparison.options
    best = next(each for each in options if each.name == comparison.best)
    show = figures_like(min(each.high - each.low for each in options), is_rate=True)
    rows = [("", "successes", "rate", "90% interval", *LAST)]
    for each in options:
        counts = f"{each.successes:,} of {each.trials:,}"
        figures = show(each.mean), f"{show(each.low)} to {show(each.high)}"
        rows.append((each.name, counts, *figures, *standing(each.chance_best, each.expected_loss)))
    are_alike = {each.rate for each in options} in ({0}, {1})
    return [
        of_best(best.name, best.chance_best, are_alike),
        "",
        *aligned(rows),
        "",
        *of_losses(comparison, best.name, None if in_money else "successes"),
    ]


def of_best(name: str, chance: float, are_alike: bool) -> str:
    if are_alike:
        return f"The options did alike, so none is ahead. If one must be chosen now, it is {name}."
    return f"The best choice now is {name}. Its chance of truly being best is {_chance(chance)}."


def standing(chance_best: float, expected_loss: float) -> tuple[str, str]:
    return _chance(chance_best), amount(round(expected_loss, 9))


def _chance(share: float) -> str:
    if share > 0.999:
        return ">99.9%"
    return "<0.1%" if share < 0.001 else f"{share:.1%}"


def figures_like(width: float, is_rate: bool) -> Callable[..., str]:
    """Shows a figure, with a `sign` if asked, to the digits that an interval so wide needs."""
    if is_rate:
        digits = max(1, 1 - math.floor(math.log10(100 * width + 1e-12)))
        return lambda figure, sign="": f"{figure:{sign}.{digits}%}"
    digits = max(0, 1 - math.floor(math.log10(width + 1e-12)))
    return lambda figure, sign="": f"{figure:{sign},.{digits}f}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table's lines, with the first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        row[0].ljust(first)
        + "".join(cell.rjust(width + 2) for cell, width in zip(row[1:], widths, strict=True))
        for row in rows
    ]


def of_losses(outlook: Outlook, best: str, unit: str | None) -> list[str]:
    """What adopting the `best` risks, and whether to test on. Money has no `unit`."""
    measure = f"{unit}; --value turns it into money" if unit else "money"
    lines = [f"The expected loss is against knowing the best option, in {measure}."]
    if outlook.horizon_loss is None:
        return [
            *lines,
            "To learn whether more trials would pay, say how many cases lie ahead with --horizon.",
        ]
    unit = f" {unit}" if unit else ""
    lines.append(
        f"Over the horizon, adopting {best} now risks {amount(outlook.horizon_loss)}{unit}."
    )
    if not outlook.more_trials:
        return [*lines, f"More trials would cost more than they are worth. Adopt {best}."]
    return [
        *lines,
        f"Test on: about {outlook.more_trials:,} more trials of each option would gain "
        f"{amount(outlook.more_trials_gain or 0)}{unit}, after their cost.",
    ]
