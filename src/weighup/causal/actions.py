"""What was done to each past case: one of some named actions, or a number such as a price.

A row's action is one float, its *value*: a name's position, or the number itself. Under the value
a, a case x has the scores  level(x) + Σ_k basis_k(a) · effect_k(x).  The first `varying` effects
may differ between cases, and the others are the same for all.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.polynomial import legendre

from weighup.data.names import find_name, label_key, match_labels
from weighup.data.table import Table
from weighup.decisions.choice import name_of, rounded_inwards, steps_between
from weighup.decisions.costs import Costs
from weighup.errors import InputError, listing
from weighup.features.column_names import words_of
from weighup.features.extremes import shared_edge
from weighup.wording import counted

MOST_NAMES = 30
#: An action that fewer past cases got cannot be both learned and tested.
FEWEST_CASES = 10

_MOST_NUMBERS_AS_NAMES = 10  # without costs, a column with more values than this is a number
_HIGHEST_DEGREE = 5  # of the curve along a number
_PASSIVE = frozenset(
    ["0", "no", "not", "none", "nothing", "false", "control", "placebo", "holdout", "untreated"]
)


@dataclass(frozen=True, eq=False)
class Options:
    """The actions on offer: their names in the costs, and their values."""

    names: list[str]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Action(ABC):
    #: Whether its values lie on a line, so that one that was never seen may be offered.
    is_number: ClassVar[bool] = False

    column: str

    @abstractmethod
    def read(self, table: Table) -> np.ndarray:
        """Each row's value. Every row must have one."""

    @abstractmethod
    def bound(self, costs: Costs) -> Costs:
        """The costs with an entry for each action on offer, if they suit this column."""

    @abstractmethod
    def options(self, costs: Costs | None) -> Options:
        """The actions of some `bound` costs, or without any some usual ones."""

    @property
    @abstractmethod
    def varying(self) -> int:
        """How many of the effects may differ between cases."""

    @abstractmethod
    def basis(self, values: np.ndarray) -> np.ndarray:
        """Shape (effects, *values.shape)."""

    @abstractmethod
    def inputs(self, values: np.ndarray) -> np.ndarray:
        """The values as an outcome model reads them: (inputs, rows)."""

    def compared(self, effect: int, values: np.ndarray) -> np.ndarray:
        """Marks the values from whose comparison one of the varying effects is learned."""
        return np.ones(values.shape, bool)

    def basis_steps(self) -> np.ndarray:
        """How the basis changes in small steps along the values, if those lie on a line."""
        return np.empty((self.varying, 0))

    def on_link(self, link: str | None) -> "Action":
        """The action on the scale that suits an outcome with this link."""
        return self

    def cautions(self, costs: Costs | None) -> list[str]:
        """What `fit` tells the user of the actions in some `bound` costs."""
        return []

    def rows_with_one(self, table: Table) -> tuple[np.ndarray, list[str]]:
        """The rows that say what was done, and a sentence on any others."""
        rows = np.flatnonzero(table.labels(self._own_column(table))[0] >= 0)
        if not len(rows):
            raise InputError(
                f"{table.name} has no row with both an outcome and an action in {self.column!r}."
            )
        if len(rows) == len(table):
            return rows, []
        return rows, [
            f"Left out {counted(len(table) - len(rows), 'row')} with a blank {self.column!r}. If a "
            "blank means that nothing was done, write that in."
        ]

    def _own_column(self, table: Table) -> str:
        return table.require([self.column], "says what was done to each case")[0]


@dataclass(frozen=True, eq=False)
class NamedAction(Action):
    """Each of the `names` but the first has an effect: its difference from the first."""

    names: list[str]

    @property
    def passive(self) -> int | None:
        """The action that does nothing, if just one has a name such as "control" or "no mail"."""
        found = [place for place, name in enumerate(self.names) if is_passive(name)]
        return found[0] if len(found) == 1 else None

    def read(self, table: Table) -> np.ndarray:
        column = self._own_column(table)
        positions, labels = table.labels(column)
        places = np.array(match_labels(labels, self.names))[positions]
        if (places < 0).any():
            row = int(places.argmin())
            raise InputError(
                f"{table.where(row, column)}: the model knows the actions {listing(self.names)}, "
                f"but not {labels[positions[row]]!r}. Correct it, or fit again."
            )
        return places.astype(float)

    def bound(self, costs: Costs) -> Costs:
        if costs.choice or costs.quantity:
            raise InputError(
                f"The actions in {self.column!r} are {listing(self.names)}. Give each its cost "
                "under [actions]. For a number, fit with costs that have a [choice]."
            )
        places = match_labels(costs.actions, self.names)
        if unseen := [name for name, place in zip(costs.actions, places, strict=True) if place < 0]:
            raise InputError(
                f"The costs have the action {listing(unseen)}, which no past case got, so its "
                f"effect is unknown. {self.column!r} holds {listing(self.names)}. Correct its name "
                "or take it out of the costs. For a number, use [choice]."
            )
        if unpriced := [name for place, name in enumerate(self.names) if place not in places]:
            raise InputError(
                f"{self.column!r} holds the action {listing(unpriced)}, which the costs do not "
                "have. Give it a cost, and a capacity of 0 if it is no longer on offer."
            )
        if any(find_name(name, [self.column]) for name in costs.columns):
            raise InputError(
                f"The costs read {self.column!r}, which a new case does not have yet. Write each "
                "action's own cost instead."
            )
        return costs

    def options(self, costs: Costs | None) -> Options:
        names = list(costs.actions) if costs else sorted(self.names, key=_passive_first)
        return Options(names, np.array(match_labels(names, self.names), dtype=float))

    @property
    def varying(self) -> int:
        return len(self.names) - 1

    def basis(self, values: np.ndarray) -> np.ndarray:
        return np.array([values == place for place in range(1, len(self.names))], dtype=float)

    def inputs(self, values: np.ndarray) -> np.ndarray:
        return self.basis(values)

    def compared(self, effect: int, values: np.ndarray) -> np.ndarray:
        return (values == 0) | (values == effect + 1)


@dataclass(frozen=True, eq=False)
class NumericAction(Action):
    """The values seen run from `low` to `high`. Along them the scores follow a polynomial, in the
    logarithm if `is_logged`. Its slope may differ between cases, and its bends are shared."""

    is_number: ClassVar[bool] = True

    unit: str
    low: float
    high: float
    degree: int
    is_logged: bool = False

    def __post_init__(self) -> None:
        if not (self.low < self.high and self.degree > 0 and (self.low > 0 or not self.is_logged)):
            raise ValueError("a numeric action has no range")

    def read(self, table: Table) -> np.ndarray:
        return table.strict_numbers(self._own_column(table), "the action", self.unit)

    def bound(self, costs: Costs) -> Costs:
        if not costs.choice:
            raise InputError(
                f"The action {self.column!r} is a number, so the costs need a [choice], with its "
                "values and one cost."
            )
        return costs.spelled_out(self.column, self.low, self.high)

    def options(self, costs: Costs | None) -> Options:
        if costs:
            names = list(costs.actions)
        else:
            steps = steps_between(*rounded_inwards(self.low, self.high))
            names = [
                name_of(steps[place]) for place in np.linspace(0, len(steps) - 1, 5, dtype=int)
            ]
        return Options(names, np.array([*map(float, names)]))

    def on_link(self, link: str | None) -> Action:
        """With the logarithm of both, a slope is an elasticity."""
        return replace(self, is_logged=link == "log" and self.low > 0)

    def cautions(self, costs: Costs | None) -> list[str]:
        asked = costs.choice.get("values") or costs.choice["between"] if costs else []
        if all(self.low <= value <= self.high for value in asked):
            return []
        return [
            f"Past cases got a {self.column!r} from {self.low:.6g} to {self.high:.6g}, so no value "
            "outside that is recommended."
        ]

    @property
    def varying(self) -> int:
        return 1

    def position(self, values: np.ndarray) -> np.ndarray:
        """From −1 at the lowest value to 1 at the highest. A wild value counts as a little past."""
        low, high = self.low, self.high
        if self.is_logged:
            values, low, high = np.log(np.maximum(values, 1e-300)), np.log(low), np.log(high)
        return (2 * (values - low) / (high - low) - 1).clip(-2, 2)

    def value_at(self, position: np.ndarray) -> np.ndarray:
        share = (position + 1) / 2
        if self.is_logged:
            return self.low * (self.high / self.low) ** share
        return self.low + (self.high - self.low) * share

    def basis(self, values: np.ndarray) -> np.ndarray:
        position = self.position(values)
        polynomials = legendre.legvander(position.clip(-1, 1), self.degree)
        return np.concatenate([position[None], np.moveaxis(polynomials, -1, 0)[2:]])

    def basis_steps(self) -> np.ndarray:
        return np.diff(self.basis(self.value_at(np.linspace(-1, 1, 41))), axis=1)

    def inputs(self, values: np.ndarray) -> np.ndarray:
        return values[None]


def is_passive(name: str) -> bool:
    return label_key(name) in _PASSIVE or bool(words_of(name) & (_PASSIVE - {"0"}))


def _passive_first(name: str) -> tuple[bool, str]:
    return not is_passive(name), name


def learn_action(table: Table, column: str, costs: Costs | None) -> Action:
    """The costs say whether it is a number. Without them, a number has many values."""
    positions, labels = table.labels(column)
    if len(labels) < 2:
        raise InputError(
            f"{table.name}, column {column!r} has only one action, {listing(labels) or 'blank'}, "
            "so there is nothing to compare it with. Give past cases that got another too. If a "
            "blank means that nothing was done, write that in."
        )
    has_many_numbers = table.kind(column) == "number" and len(labels) > _MOST_NUMBERS_AS_NAMES
    if (costs and costs.choice) or (has_many_numbers and not _names_all(costs, labels)):
        return _numeric(table, column)
    if len(labels) > MOST_NAMES:
        raise InputError(
            f"{table.name}, column {column!r} has {len(labels):,} different actions, such as "
            f"{listing(labels, 3)}, and the limit is {MOST_NAMES}. Group them."
        )
    counts = np.bincount(positions[positions >= 0])
    # The others are compared with the first, which must therefore be common.
    is_common = counts >= counts.max() / 2
    first = max(
        range(len(labels)), key=lambda k: (is_common[k] and is_passive(labels[k]), counts[k])
    )
    return NamedAction(column, [labels[first], *labels[:first], *labels[first + 1 :]])


def _names_all(costs: Costs | None, labels: list[str]) -> bool:
    return costs is not None and min(match_labels(labels, costs.actions)) >= 0


def _numeric(table: Table, column: str) -> NumericAction:
    unit = table.unit(column)
    values = table.strict_numbers(column, "the action of a [choice]", unit)
    values = values[~np.isnan(values)]
    # A value that hardly any case got, perhaps a mistyped one, does not count as seen.
    low = max(-shared_edge(-values), float(np.quantile(values, 0.002, method="lower")))
    high = min(shared_edge(values), float(np.quantile(values, 0.998, method="higher")))
    low, high = (float(f"{end:.7g}") for end in (low, high))  # as every file format keeps them
    if low >= high:
        raise InputError(
            f"{table.name}, column {column!r} is {np.median(values):g} in nearly every row, so "
            "there is only one action. Give past cases that got others too."
        )
    distinct = len(np.unique(values.clip(low, high).astype(np.float32)))
    return NumericAction(column, unit, low, high, min(distinct - 1, _HIGHEST_DEGREE))
