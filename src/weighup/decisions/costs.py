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
from weighup.data.names import label_key, match_labels
from weighup.decisions.budget import Allowance
from weighup.decisions.choice import (
    checked_choice,
    entry_at,
    name_of,
    rounded_inwards,
    rules_at,
    steps_between,
)
from weighup.decisions.formula import Formula
from weighup.decisions.limits import Limit
from weighup.errors import InputError, listing

_SECTIONS = ("actions", "quantity", "choice", "capacity", "forbid", "budget")
_EXAMPLE = "Write, for example, [actions] and below it: approve = { good = 0, bad = 5 }"

Entry = float | str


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
        sections = {name: _named(getattr(self, name), f"[{name}]") for name in _SECTIONS}
        stray = _take_stray_otherwise(sections)
        otherwise = stray if self.otherwise is None else self.otherwise
        if bool(sections["actions"] or sections["choice"]) == bool(sections["quantity"]):
            raise InputError(f"Costs need either [actions] or [quantity], and not both. {_EXAMPLE}")
        actions = _actions(sections["actions"])
        checked: dict[str, Any] = {**sections, "otherwise": otherwise}
        if sections["choice"]:
            checked["choice"] = checked_choice(sections["choice"])
            _cost(checked["choice"]["cost"], "choice")
        if actions or sections["quantity"]:  # a choice has its actions only after `spelled_out`
            checked |= {
                "actions": actions,
                "quantity": _quantity(sections["quantity"]),
                "capacity": _capacity(sections["capacity"], actions),
                "forbid": _forbid(sections["forbid"], actions),
                "budget": _budget(sections["budget"], actions),
                "otherwise": _otherwise(otherwise, actions),
            }
        for name, value in checked.items():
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
        sections = {label_key(name): value for name, value in _named(content, "The file").items()}
        if unknown := sections.keys() - {*_SECTIONS, "otherwise"}:
            raise InputError(
                f"{listing(sorted(unknown))} is not one of the sections {listing(_SECTIONS)}, "
                f"nor 'otherwise'. {_EXAMPLE}"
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
        content = _named(costs, "costs")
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


def _named(content: Any, what: str) -> dict[str, Any]:
    if not isinstance(content, Mapping):
        raise InputError(f"{what} must give names with values. {_EXAMPLE}")
    keys = [label_key(name) for name in content]
    if "" in keys or len(set(keys)) < len(keys):
        raise InputError(
            f"{what} has an empty name, or the same name twice: {listing(content)}. Keep each once."
        )
    return {str(name).strip(): value for name, value in content.items()}


def _take_stray_otherwise(sections: dict[str, dict[str, Any]]) -> Any:
    """TOML puts an `otherwise` that is not at the top of the file into the section above it."""

    def key_in(section: str) -> str | None:
        return next((key for key in sections[section] if label_key(key) == "otherwise"), None)

    actions = sections["actions"]
    if (key := key_in("actions")) is not None:
        names_an_action = match_labels([actions[key]], actions)[0] >= 0
        # Anything else is the cost of an action that is itself called "otherwise".
        return actions.pop(key) if isinstance(actions[key], str) and names_an_action else None
    for section, entries in sections.items():
        if (key := key_in(section)) is not None:
            return entries.pop(key)
    return None


def _actions(given: dict[str, Any]) -> dict[str, Any]:
    if len(given) == 1:
        raise InputError(
            f"There is only one action, {listing(given)}. Add another, such as doing "
            "nothing at a cost of 0."
        )
    return {name: _cost(cost, name) for name, cost in given.items()}


class _CheckedEntries(dict[str, Entry]):
    """An action's entries, which a copy of the costs with another capacity need not check again."""


def _cost(given: Any, action: str) -> Entry | dict[str, Entry]:
    """One entry, or one for each outcome."""
    if isinstance(given, _CheckedEntries):
        return given
    if not isinstance(given, Mapping):
        return _entry(given, repr(action))
    entries = _named(given, f"The action {action!r}")
    return _CheckedEntries(
        (name, _entry(entry, f"{action!r} for {name!r}")) for name, entry in entries.items()
    )


def _entry(given: Any, where: str) -> Entry:
    if isinstance(given, str):
        try:
            Formula(given)
        except InputError as error:
            raise InputError(f"In the cost of {where}: {error}") from error
        return given
    if isinstance(given, bool) or not isinstance(given, Real) or not abs(given) < 1e300:  # type: ignore[operator]
        raise InputError(
            f"The cost of {where} is {given!r}. Give a finite number, or a formula in quotes."
        )
    return float(given)


def _quantity(given: dict[str, Any]) -> dict[str, Entry]:
    entries = {label_key(name): _entry(entry, repr(name)) for name, entry in given.items()}
    if entries and entries.keys() != {"under", "over"}:
        raise InputError(
            f"[quantity] has {listing(given)}. Give 'under' and 'over': the cost of a unit too "
            "low and too high."
        )
    if any(not isinstance(entry, str) and entry <= 0 for entry in entries.values()):
        raise InputError(
            "In [quantity], 'under' and 'over' must be above 0, or the best quantity has no end."
        )
    return entries


def _action_named(name: Any, actions: dict[str, Any], where: str) -> str:
    """An action's own spelling of its name."""
    (place,) = match_labels([name], actions)
    if place < 0:
        raise InputError(
            f"{where} {name!r}, which is no action. The actions are {listing(actions) or 'none'}."
        )
    return list(actions)[place]


def _capacity(given: dict[str, Any], actions: dict[str, Any]) -> dict[str, int | str]:
    return {
        _action_named(name, actions, "[capacity] limits"): Limit.of(limit, name).written
        for name, limit in given.items()
    }


def _forbid(given: dict[str, Any], actions: dict[str, Any]) -> dict[str, str]:
    """Each rule as one condition. Of a list of conditions, any one forbids."""
    rules = {}
    for name, rule in given.items():
        conditions = rule if isinstance(rule, list | tuple) else [rule]
        if not conditions or not all(isinstance(each, str) for each in conditions):
            raise InputError(
                f'The rule for {name!r} is {rule!r}. Give a condition in quotes: "age < 18".'
            )
        text = conditions[0]
        if len(conditions) > 1:
            text = " or ".join(f"({each})" for each in conditions)
        try:
            Formula(text)
        except InputError as error:
            raise InputError(f"In the rule for {name!r}: {error}") from error
        rules[_action_named(name, actions, "[forbid] names")] = text
    return rules


def _budget(given: dict[str, Any], actions: dict[str, Any]) -> dict[str, Any]:
    """With an entry in `uses` for every action, of which one that is not named uses nothing.

    Without actions, it has one entry for a unit of the "quantity".
    """
    budget = {label_key(name): value for name, value in given.items()}
    if not budget:
        return {}
    if not actions:
        actions = {"quantity": 0.0}
        if "uses" in budget and not isinstance(budget["uses"], Mapping):
            budget["uses"] = {"quantity": budget["uses"]}
    if budget.keys() != {"total", "uses"} or not isinstance(budget["uses"], Mapping):
        raise InputError(
            f"[budget] has {listing(given)}. Give its total, and what each action uses: "
            'total = 500 and uses = { mail = 0.1, coupon = "0.2 * spend" }'
        )
    allowance = Allowance.of(budget["total"])
    uses: dict[str, Any] = dict.fromkeys(actions, 0.0)
    for name, entry in _named(budget["uses"], "The budget's uses").items():
        uses[_action_named(name, actions, "[budget] names")] = _cost(entry, name)
    return {"total": budget["total"] if allowance.is_per_case else allowance.amount, "uses": uses}


def _nothing_seen(column: str, low: float, high: float) -> InputError:
    return InputError(
        f"[choice] offers nothing within the values of {column!r} that past cases got, which run "
        f"from {low:.6g} to {high:.6g}. Nothing is known beyond them. Check the units."
    )


def _otherwise(given: Any, actions: dict[str, Any]) -> str | float | None:
    if given is None:
        return None
    if actions:
        return _action_named(given, actions, "otherwise is")
    if isinstance(given, bool) or not isinstance(given, Real) or not math.isfinite(given):
        raise InputError(f"otherwise is {given!r}. With [quantity], give a number.")
    return float(given)
