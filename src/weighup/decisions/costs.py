"""What each action costs under each outcome, as the user states it. A gain is a negative cost."""

import math
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

from weighup.data.files import FilePath, decode, display_name, read_bytes
from weighup.data.names import label_key
from weighup.decisions.budget import Allowance
from weighup.decisions.choice import entry_at, name_of, rounded_inwards, rules_at, steps_between
from weighup.decisions.cost_sections import EXAMPLE, SECTIONS, Entry, checked_sections, named_values
from weighup.decisions.formula import Formula
from weighup.decisions.limits import Limit
from weighup.errors import InputError, listing


@dataclass(frozen=True)
class Costs:
    """Either `actions` to choose from, or a `quantity` to set. An entry is a number or a formula.

    An action has an entry for each outcome, by name, or one entry for all. A quantity has the
    costs of a unit `under` and `over`. `capacity` limits actions to a count, a share like "10%", or
    a count like "200 per day" or "3 per branch". `forbid` has, for an action, the condition under
    which it is never chosen. `otherwise` is the action, or the quantity, for a case that cannot be
    decided.

    Two more are for an action that changes the outcome. A `choice` stands in place of the actions
    if the action is a number: its `values`, or a range `between` two, and one `cost`. A `budget`
    has what each action `uses`, and the `total` that they may use.

    >>> costs = Costs({"approve": {"good": 0, "bad": "0.8 * amount"}, "review": 120})
    >>> costs.outcomes, costs.columns
    (['good', 'bad'], ['amount'])
    """

    actions: dict[str, Any] = field(default_factory=dict)
    quantity: dict[str, Any] = field(default_factory=dict, kw_only=True)
    capacity: dict[str, Any] = field(default_factory=dict, kw_only=True)
    forbid: dict[str, Any] = field(default_factory=dict, kw_only=True)
    otherwise: str | float | None = field(default=None, kw_only=True)
    choice: dict[str, Any] = field(default_factory=dict, kw_only=True)
    budget: dict[str, Any] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        written = {name: getattr(self, name) for name in SECTIONS}
        for name, value in checked_sections(written, self.otherwise).items():
            object.__setattr__(self, name, value)

    @classmethod
    def read(cls, path: FilePath) -> "Costs":
        """Read a TOML costs file."""
        name = display_name(path)
        text = decode(read_bytes(path, "costs file"), name)
        try:
            return cls._of_sections(
                tomllib.loads(re.sub(r"\r\n?", "\n", text).replace("\u00a0", " "))
            )
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(
                f"{name} is not valid TOML: {error}. Write numbers like 1200.5, and put formulas, "
                "shares "
                'and names with spaces in straight double quotes: "0.8 * amount".'
            ) from error
        except ValueError as error:
            raise InputError(f"{name}: {error}") from error

    @classmethod
    def _of_sections(cls, content: Mapping[str, Any]) -> "Costs":
        sections = {
            label_key(name): value for name, value in named_values(content, "The file").items()
        }
        if unknown := sections.keys() - {*SECTIONS, "otherwise"}:
            raise InputError(
                f"{listing(sorted(unknown))} is not one of the sections {listing(SECTIONS)}, "
                f"nor 'otherwise'. {EXAMPLE}"
            )
        if {"actions", "choice"} <= sections.keys():
            raise InputError("Costs have either [actions] or a [choice]. Leave one of them out.")
        return cls(**sections)

    @classmethod
    def of(cls, costs: "Costs | FilePath | Mapping[str, Any]") -> "Costs":
        """Costs from a file's path, from its sections as a dict, or from a dict of actions."""
        if isinstance(costs, Costs):
            return costs
        if isinstance(costs, str | os.PathLike):
            return cls.read(costs)
        content = named_values(costs, "costs")
        has_choice = isinstance(content.get("choice"), Mapping) and "cost" in content["choice"]
        if has_choice or {"actions", "quantity"} & content.keys():
            return cls._of_sections(content)
        return cls(content)

    def spelled_out(self, column: str, low: float, high: float) -> "Costs":
        """The choice of a value for this column, with an action for each value.

        A range is cut to the values that were seen, which run from `low` to `high`.
        """
        if self.actions:
            return self
        values = self.choice.get("values")
        if values is None:
            start, end = self.choice["between"]
            low, high = rounded_inwards(low, high)
            if max(start, low) >= min(end, high):
                raise _nothing_seen(column, low, high)
            values = steps_between(max(start, low), min(end, high))
            if isinstance(self.otherwise, Real):
                values = sorted({*values, float(self.otherwise)})
        elif not any(low <= value <= high for value in values):
            raise _nothing_seen(column, low, high)

        def for_each_value(entry: Any) -> dict[str, Any]:
            return {name_of(value): entry_at(entry, column, value) for value in values}

        budget = {label_key(name): value for name, value in self.budget.items()}
        if "uses" in budget:
            budget["uses"] = for_each_value(budget["uses"])
        return replace(
            self,
            actions=for_each_value(self.choice["cost"]),
            forbid=rules_at(self.forbid, column, values),
            budget=budget,
        )

    def refuse_effects(self) -> None:
        """Refuse a choice, which needs a model of what each action does, and a quantity's budget,
        which only a forecast can divide."""
        if self.choice:
            raise InputError(
                "[choice] is for an action that changes the outcome. Fit with --action, naming "
                "the column that says what was done to each past case."
            )
        if self.budget and self.quantity:
            raise InputError(
                "Only `forecast` divides a [budget] among quantities. Here, give a few quantities "
                "as [actions], or leave the budget out."
            )

    @property
    def is_limited(self) -> bool:
        """Whether the cases compete, for a capacity or a budget."""
        return bool(self.capacity or self.budget)

    @property
    def is_range(self) -> bool:
        """Whether the actions are only steps across a range of numbers."""
        return "between" in self.choice

    @cached_property
    def allowance(self) -> Allowance | None:
        """The budget's total, parsed."""
        return Allowance.of(self.budget["total"]) if self.budget else None

    @cached_property
    def outcomes(self) -> list[str]:
        """The outcomes that the actions name."""
        named = (o for given in self.actions.values() if isinstance(given, dict) for o in given)
        return list({label_key(outcome): outcome for outcome in named}.values())

    @cached_property
    def formulas(self) -> dict[Entry, Formula]:
        """Every entry, parsed."""
        uses = self.budget.get("uses", {})
        groups = [
            given.values() if isinstance(given, dict) else [given]
            for given in (*self.actions.values(), self.quantity, *uses.values())
        ]
        distinct = dict.fromkeys(entry for group in groups for entry in group)
        return {entry: Formula(str(entry)) for entry in distinct}

    @cached_property
    def rules(self) -> dict[str, Formula]:
        """The conditions of `forbid`, parsed."""
        return {action: Formula(text) for action, text in self.forbid.items()}

    @cached_property
    def limit_of(self) -> dict[str, Limit]:
        """The entries of `capacity`, parsed."""
        return {action: Limit.of(written) for action, written in self.capacity.items()}

    @cached_property
    def priced(self) -> list[str]:
        """The names that the entries' formulas read."""
        return _names_in(self.formulas.values())

    @cached_property
    def ruled(self) -> list[str]:
        """The names that the rules read."""
        return _names_in(self.rules.values())

    @cached_property
    def columns(self) -> list[str]:
        """Every name that the formulas, the rules and the capacities read."""
        grouping = [limit.column for limit in self.limit_of.values() if limit.column]
        return list(dict.fromkeys([*self.priced, *self.ruled, *grouping]))

    def for_sample(self, share: float) -> "Costs":
        """The costs for this share of a batch: a count for the batch shrinks or grows with it."""
        scaled = {
            a: limit if isinstance(limit, str) else math.ceil(limit * share - 1e-9)
            for a, limit in self.capacity.items()
        }
        budget = self.budget
        if self.allowance and not self.allowance.is_per_case:
            budget = budget | {"total": self.allowance.amount * share}
        return replace(self, capacity=scaled, budget=budget)

    def limits(self, rows: int, rounding: float = 0.0) -> list[int | None]:
        """For each action, how many of a batch of this many rows may take it.

        A limit per period or per column needs the rows themselves: see `CaseCosts.limits`.
        """
        given = [self.limit_of.get(action) for action in self.actions]
        return [
            None if limit is None or limit.is_grouped else limit.places(rows, rounding)
            for limit in given
        ]


def _names_in(formulas: Iterable[Formula]) -> list[str]:
    return list(dict.fromkeys(name for formula in formulas for name in formula.columns))


def _nothing_seen(column: str, low: float, high: float) -> InputError:
    return InputError(
        f"[choice] offers nothing within the values of {column!r} that past cases got, which run "
        f"from {low:.6g} to {high:.6g}. Nothing is known beyond them. Check the units."
    )
