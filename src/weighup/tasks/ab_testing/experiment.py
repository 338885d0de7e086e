"""The result of an experiment on a table of cases, as data and in words."""

from dataclasses import dataclass

from weighup.assessment import experiment_wording as words
from weighup.assessment.intervals import Interval
from weighup.errors import listing
from weighup.flags import for_caller
from weighup.guards.screening import SetAside
from weighup.tasks.ab_testing.split import Split
from weighup.wording import percent


@dataclass(frozen=True)
class Variant:
    """`observed` is the plain mean of its `cases`, and `mean`, `low` and `high` the estimate with
    its 90% interval. `difference` is from the control, and `expected_loss` is per case."""

    name: str
    cases: int
    observed: float
    mean: float
    low: float
    high: float
    difference: Interval | None
    chance_best: float
    expected_loss: float


@dataclass(frozen=True, repr=False)
class Findings:
    """`best` is None if the split is not the one that was given as planned.

    `success` is the outcome that is counted, if the target is a rate. The columns `adjusted_for`
    made the differences' intervals narrower by the share `narrowed_by`. The figures for a horizon
    are those of `compare_options`.
    """

    target: str
    success: str | None
    options: list[Variant]
    best: str | None
    control: str
    split: Split
    adjusted_for: list[str]
    narrowed_by: float
    set_aside: list[SetAside]
    notes: list[str]
    in_money: bool
    horizon_loss: float | None
    more_trials: int | None
    more_trials_gain: float | None


class Experiment(Findings):
    """The `Findings` of `weighup.ab`, which print as the command prints them."""

    def __repr__(self) -> str:
        return for_caller("\n".join(self.sentences()))

    def sentences(self) -> list[str]:
        lines = self._of_split()
        if self.best is not None:
            chance = next(each.chance_best for each in self.options if each.name == self.best)
            are_alike = len({each.observed for each in self.options}) == 1
            lines.append(words.of_best(self.best, chance, are_alike))
        lines += ["", *self._table(), "", *self._of_columns(), *self.notes]
        unit = "successes" if self.success else f"units of {self.target}"
        if self.best is not None:
            lines += words.of_losses(self, self.best, None if self.in_money else unit)
        return lines

    def _of_split(self) -> list[str]:
        split = self.split
        if split.is_as_planned:
            return []
        observed = ", ".join(f"{name} {share:.1%}" for name, share in split.observed.items())
        cause = "Cases may have been lost or wrongly assigned, which would bias every figure below."
        if not split.was_given:
            return [
                f"The split is {observed}: too uneven for chance, if an even one was planned. "
                f"{cause} If another split was planned, give it with --split."
            ]
        planned = ", ".join(f"{name} {share:.1%}" for name, share in split.planned.items())
        return [
            f"No choice is made: the split is {observed}, too far for chance from the planned "
            f"{planned}. {cause} Find the cause first."
        ]

    def _table(self) -> list[str]:
        narrowest = min(each.high - each.low for each in self.options)
        show = words.figures_like(narrowest, is_rate=self.success is not None)

        def against(apart: Interval | None) -> str:
            if apart is None:
                return ""
            value, low, high = (show(end, "+") for end in (apart.value, apart.low, apart.high))
            if self.success is None:
                return f"{value} ({low} to {high})"
            # "+3%" would be read as a relative lift.
            return f"{value} points ({low} to {high})".replace("%", "")

        measure = "rate" if self.success else "mean"
        rows = [("", "cases", measure, "90% interval", f"against {self.control}", *words.LAST)]
        for each in self.options:
            interval = f"{show(each.low)} to {show(each.high)}"
            figures = show(each.mean), interval, against(each.difference)
            standing = words.standing(each.chance_best, each.expected_loss)
            rows.append((each.name, f"{each.cases:,}", *figures, *standing))
        return words.aligned(rows)

    def _of_columns(self) -> list[str]:
        lines = []
        if self.adjusted_for:
            lines.append(
                f"Allowing for {listing(self.adjusted_for, 40)} narrows the differences' intervals "
                f"by {percent(self.narrowed_by)}. If one of them was not settled before the "
                "variant was given, leave it out with --drop."
            )
        lines += [
            f"Did not use {each.column!r}, which may be a result of the variant: {each.reason}."
            for each in self.set_aside
        ]
        if self.set_aside:
            lines.append("--keep brings back a column that was known before.")
        return lines
