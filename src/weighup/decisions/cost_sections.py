"""Checks each section of the costs as the user wrote it, and gives it its one plain form."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from weighup.data.names import label_key, match_labels
from weighup.decisions.budget import Allowance
from weighup.decisions.choice import checked_choice
from weighup.decisions.formula import Formula
from weighup.decisions.limits import Limit
from weighup.errors import InputError, listing

SECTIONS = ("actions", "quantity", "choice", "capacity", "forbid", "budget")
EXAMPLE = "Write, for example, [actions] and below it: approve = { good = 0, bad = 5 }"

Entry = float | str


def checked_sections(written: Mapping[str, Any], otherwise: Any) -> dict[str, Any]:
    """The fields of a `Costs`, from what is `written` in each of the sections."""
    sections = {name: named_values(written[name], f"[{name}]") for name in SECTIONS}
    stray = _take_stray_otherwise(sections)
    otherwise = stray if otherwise is None else otherwise
    if bool(sections["actions"] or sections["choice"]) == bool(sections["quantity"]):
        raise InputError(f"Costs need either [actions] or [quantity], and not both. {EXAMPLE}")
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
    return checked


def named_values(content: Any, what: str) -> dict[str, Any]:
    """A mapping whose names are distinct and not empty. `what` names it in a message."""
    if not isinstance(content, Mapping):
        raise InputError(f"{what} must give names with values. {EXAMPLE}")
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
    entries = named_values(given, f"The action {action!r}")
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
    for name, entry in named_values(budget["uses"], "The budget's uses").items():
        uses[_action_named(name, actions, "[budget] names")] = _cost(entry, name)
    return {"total": budget["total"] if allowance.is_per_case else allowance.amount, "uses": uses}


def _otherwise(given: Any, actions: dict[str, Any]) -> str | float | None:
    if given is None:
        return None
    if actions:
        return _action_named(given, actions, "otherwise is")
    if isinstance(given, bool) or not isinstance(given, Real) or not math.isfinite(given):
        raise InputError(f"otherwise is {given!r}. With [quantity], give a number.")
    return float(given)
