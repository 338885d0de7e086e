"""The target column: what kind of outcome it is, and its values as a model sees them."""

from dataclasses import dataclass, field, replace

import numpy as np

from weighup.data.names import match_labels
from weighup.data.table import Table
from weighup.decisions.costs import Costs
from weighup.errors import InputError, listing
from weighup.features.missing_codes import coded_rows, missing_codes
from weighup.features.spellings import spellings

KINDS = ("class", "ordered", "count", "number")
MOST_CLASSES = 100

_NO_OUTCOME = {"nan", "#n/a", "n/a", "na", "null", "?", "-"}


@dataclass(frozen=True)
class Outcome:
    """A class is the position of its label. NaN is a row without an outcome.

    `focus` is the class that results speak of, such as "bad": as a rule the rarest.
    """

    name: str
    kind: str
    labels: list[str] = field(default_factory=list)
    focus: int = 0
    #: The unit in which a number was written, as `Column` has it.
    unit: str | None = None
    #: Numbers that are no outcomes, such as −999 for "no reading".
    missing_codes: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.kind not in KINDS or not 0 <= self.focus < max(len(self.labels), 1):
            raise ValueError("an outcome's parts do not match")

    def with_focus(self, y: np.ndarray, weight: np.ndarray) -> "Outcome":
        """Of two classes that are yes and no, or 1 and 0, the focus is the yes. Of ordered ones, it
        is the highest."""
        if not self.labels:
            return self
        if self.kind == "ordered":
            return replace(self, focus=len(self.labels) - 1)
        if sorted(flags := match_labels(self.labels, ["0", "1"])) == [0, 1]:
            return replace(self, focus=flags.index(1))
        return replace(self, focus=int(np.bincount(y.astype(np.intp), weight).argmin()))

    @classmethod
    def learn(
        cls, table: Table, name: str, costs: Costs | None, kind: str | None, order: list[str]
    ) -> "Outcome":
        if order and kind not in (None, "ordered"):
            raise InputError(
                "--order is for an ordered outcome. Leave out --outcome, or make it ordered."
            )
        kind = "ordered" if order else kind
        if kind not in (None, *KINDS):
            raise InputError(f"The outcome cannot be {kind!r}. Choose one of {listing(KINDS)}.")
        named, holds = costs.outcomes if costs else [], table.kind(name)
        if holds == "empty":
            raise InputError(
                f"{table.name}, column {name!r} is empty. Give past cases whose outcome is known."
            )
        numbers = table.numbers(name).values if holds == "number" else None
        distinct = None if numbers is None else len(np.unique(numbers[~np.isnan(numbers)]))
        if kind is None:
            is_class = distinct is None or bool(named) or distinct <= 2
            kind = "class" if is_class and not (costs and costs.quantity) else "number"
        if kind in ("count", "number"):
            if distinct == 1:
                raise _one_outcome(table, name, table.labels(name)[1][:1])
            return cls(name, kind, unit=table.unit(name))
        labels = table.labels(name)[1]
        if _case_matters(written := spellings(table, name)[1], labels, order or named):
            labels = written
        # "NA" is a class only where the costs say so.
        labels = [
            label
            for label, place in zip(labels, match_labels(labels, order or named), strict=True)
            if place >= 0 or label.casefold() not in _NO_OUTCOME
        ]
        if len(labels) < 2:
            raise _one_outcome(table, name, labels)
        if len(labels) > MOST_CLASSES:
            raise InputError(
                f"{table.name}, column {name!r} has {len(labels):,} different outcomes, such as "
                f"{listing(labels, 3)}, and the limit is {MOST_CLASSES}. Group them, or if it is a "
                "number, use --outcome number."
            )
        if holds == "number" and not order:
            return cls(name, kind, sorted(labels, key=_number_or_text))
        return cls(name, kind, _in_order(labels, order or named) if kind == "ordered" else labels)

    def with_codes_of(self, table: Table) -> "Outcome":
        """An outcome that also takes for missing what this table uses for it, such as −999."""
        if self.labels:
            return self
        (column,) = table.require([self.name], "holds the outcome")
        values = table.numbers(column, self.unit).values
        found = missing_codes(values[~np.isin(values, self.missing_codes)], self.name)
        return replace(self, missing_codes=sorted([*self.missing_codes, *found]))

    def left_out(self, table: Table) -> list[str]:
        """A sentence that names the rows whose outcomes are codes, if there are any."""
        if not self.missing_codes:
            return []
        (column,) = table.require([self.name], "holds the outcome")
        if not (rows := coded_rows(table, column, self.unit, self.missing_codes)):
            return []
        return [
            f"Left out {rows} is taken for no real {self.name}. If it is one, fit with "
            f"--keep {self.name}."
        ]

    def read(self, table: Table) -> np.ndarray:
        """Each row's outcome."""
        (column,) = table.require([self.name], "holds the outcome")
        if not self.labels:
            y = table.strict_numbers(column, "the outcome", self.unit)
            if self.missing_codes:
                y = np.where(np.isin(y, self.missing_codes), np.nan, y)
            for row in np.flatnonzero((self.kind == "count") & ((y < 0) | (np.floor(y) < y)))[:1]:
                raise InputError(
                    f"{table.where(row, column)}: {y[row]:g} is not a count. Give whole numbers "
                    "of 0 or more, or use --outcome number."
                )
            return y
        positions, labels = spellings(table, column)
        places = match_labels(labels, self.labels)
        for position, (label, place) in enumerate(zip(labels, places, strict=True)):
            if place < 0 and label.casefold() not in _NO_OUTCOME:
                raise InputError(
                    f"{table.where(int((positions == position).argmax()), column)}: the model "
                    f"knows the outcomes {listing(self.labels)}, but not {label!r}. Correct it, "
                    "or fit again."
                )
        return np.array([np.nan if place < 0 else place for place in [*places, -1]])[positions]


def _case_matters(written: list[str], labels: list[str], named: list[str]) -> bool:
    """Whether the user names outcomes that differ only in their letter case, as AA and aa."""
    return len(labels) < len(written) and set(written) <= set(named)


def _in_order(labels: list[str], order: list[str]) -> list[str]:
    places = match_labels(labels, order)
    if unplaced := [label for label, place in zip(labels, places, strict=True) if place < 0]:
        raise InputError(
            f"The order of the outcomes {listing(unplaced)} is not known. List them all, lowest "
            "first: --order low,medium,high"
        )
    return [label for _, label in sorted(zip(places, labels, strict=True))]


def _number_or_text(label: str) -> tuple[float, str]:
    try:
        return float(label), label
    except ValueError:
        return np.inf, label


def _one_outcome(table: Table, name: str, labels: list[str]) -> InputError:
    return InputError(
        f"{table.name}, column {name!r} has only one outcome, {listing(labels) or 'blank'}, so "
        "there is nothing to learn. Give past cases that ended differently too."
    )
