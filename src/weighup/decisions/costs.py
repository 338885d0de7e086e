"""What each action costs under each outcome, as the user states it. A gain is a negative cost."""

import math
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from numbers import Real
from typing import Any

from weighup.data.files import FilePath, decode, display_name, read_bytes
from weighup.data.names import label_key, match_labels
from weighup.decisions.formula import Formula
from weighup.errors import InputError, listing

_SECTIONS = ("actions", "quantity", "capacity")
_EXAMPLE = "Write, for example, [actions] and below it: approve = { good = 0, bad = 5 }"

Entry = float | str


@dataclass(frozen=True)
class Costs:
    """Either `actions` to choose from, or a `quantity` to set. An entry is a number or a formula.

    An action has an entry for each outcome, by name, or one entry for all. A quantity has the
    costs of a unit `under` and `over`. `capacity` limits actions to a count, or a share like "10%".

    >>> costs = Costs({"approve": {"good": 0, "bad": "0.8 * amount"}, "review": 120})
    >>> costs.outcomes, costs.columns
    (['good', 'bad'], ['amount'])
    """

    actions: dict[str, Any] = field(default_factory=dict)
    quantity: dict[str, Any] = field(default_factory=dict, kw_only=True)
    capacity: dict[str, Any] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        actions, quantity, capacity = (_named(getattr(self, s), f"[{s}]") for s in _SECTIONS)
        if bool(actions) == bool(quantity):
            raise InputError(f"Costs need either [actions] or [quantity], and not both. {_EXAMPLE}")
        if len(actions) == 1:
            raise InputError(
                f"There is only one action, {listing(actions)}. Add another, such as doing "
                "nothing at a cost of 0."
            )
        for name, given in actions.items():
            if isinstance(given, Mapping):
                entries = _named(given, f"The action {name!r}")
                actions[name] = {o: _entry(e, f"{name!r} for {o!r}") for o, e in entries.items()}
            else:
                actions[name] = _entry(given, repr(name))
        for section, value in zip(
            _SECTIONS, (actions, _quantity(quantity), _capacity(capacity, actions)), strict=True
        ):
            object.__setattr__(self, section, value)

    @classmethod
    def read(cls, path: FilePath) -> "Costs":
        """Read a TOML costs file."""
        name = display_name(path)
        text = decode(read_bytes(path), name)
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
        if unknown := sections.keys() - _SECTIONS:
            raise InputError(
                f"{listing(sorted(unknown))} is not one of the sections {listing(_SECTIONS)}. "
                f"{_EXAMPLE}"
            )
        return cls(**sections)

    @classmethod
    def of(cls, costs: "Costs | FilePath | Mapping[str, Any]") -> "Costs":
        """Costs from a file's path, from its sections as a dict, or from a dict of actions."""
        if isinstance(costs, Costs):
            return costs
        if isinstance(costs, str | os.PathLike):
            return cls.read(costs)
        content = _named(costs, "costs")
        return (
            cls._of_sections(content) if {"actions", "quantity"} & content.keys() else cls(content)
        )

    @cached_property
    def outcomes(self) -> list[str]:
        """The outcomes that the actions name."""
        named = (o for given in self.actions.values() if isinstance(given, dict) for o in given)
        return list({label_key(outcome): outcome for outcome in named}.values())

    @cached_property
    def formulas(self) -> dict[Entry, Formula]:
        """Every entry, parsed."""
        groups = [
            given.values() if isinstance(given, dict) else [given]
            for given in (*self.actions.values(), self.quantity)
        ]
        return {entry: Formula(str(entry)) for group in groups for entry in group}

    @cached_property
    def columns(self) -> list[str]:
        """The names that the formulas read."""
        return list(
            dict.fromkeys(name for formula in self.formulas.values() for name in formula.columns)
        )

    def for_sample(self, share: float) -> "Costs":
        """The costs for this share of the cases: limits that are counts shrink or grow with
        them."""
        scaled = {
            a: limit if isinstance(limit, str) else math.ceil(limit * share - 1e-9)
            for a, limit in self.capacity.items()
        }
        return replace(self, capacity=scaled)

    def limits(self, rows: int) -> list[int | None]:
        """For each action, how many of this many rows may take it."""
        given = [self.capacity.get(action) for action in self.actions]
        return [
            math.floor(Fraction(g[:-1]) * rows / 100) if isinstance(g, str) else g for g in given
        ]


def _named(content: Any, what: str) -> dict[str, Any]:
    if not isinstance(content, Mapping):
        raise InputError(f"{what} must give names with values. {_EXAMPLE}")
    keys = [label_key(name) for name in content]
    if "" in keys or len(set(keys)) < len(keys):
        raise InputError(
            f"{what} has an empty name, or the same name twice: {listing(content)}. Keep each once."
        )
    return {str(name).strip(): value for name, value in content.items()}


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


def _capacity(given: dict[str, Any], actions: dict[str, Any]) -> dict[str, int | str]:
    """Each limit as a count, or as a share like "10%", under its action's own name."""
    limits: dict[str, int | str] = {}
    for (name, limit), place in zip(given.items(), match_labels(given, actions), strict=True):
        if place < 0:
            raise InputError(
                f"[capacity] limits {name!r}, which is no action. The actions are "
                f"{listing(actions) or 'none'}."
            )
        text = (
            f"{100 * limit:.12f}".rstrip("0").rstrip(".") + "%"
            if isinstance(limit, float) and 0 < limit < 1
            else str(limit)
        )
        if (share := re.fullmatch(r"\s*(\d{1,3}(?:[.,]\d{1,12})?)\s*%\s*", text)) and float(
            share[1].replace(",", ".")
        ) <= 100:
            limits[list(actions)[place]] = share[1].replace(",", ".") + "%"
        elif (count := re.fullmatch(r"\s*(\d{1,15})\s*", text)) or (
            isinstance(limit, float)
            and limit != 1
            and (count := re.fullmatch(r"(\d{1,15})\.0", text))
        ):
            limits[list(actions)[place]] = int(count[1])
        else:
            raise InputError(
                f"The capacity of {name!r} is {limit!r}. Give a whole number of cases, or a share "
                'like "10%".'
            )
    return limits
