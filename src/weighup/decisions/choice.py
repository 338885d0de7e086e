"""`[choice]`: one cost for an action that is a number, such as a price or a dose.

Once the action's column is known, each value becomes an ordinary action whose formulas have the
number in place of the column. Rules, capacities and budgets then need nothing of their own.
"""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from weighup.data.names import find_name, label_key
from weighup.decisions.formula import substituted
from weighup.errors import InputError, listing

MOST_VALUES = 200
_MOST_STEPS = 60  # across a range
_EXAMPLE = (
    'Write values = [1.99, 2.49] or between = [1.5, 3.5], and cost = "(unit_cost - price) * units".'
)


def checked_choice(given: dict[str, Any]) -> dict[str, Any]:
    """The section with its `cost`, and either `values` or `between`."""
    choice = {label_key(name): value for name, value in given.items()}
    if choice.keys() not in ({"values", "cost"}, {"between", "cost"}):
        raise InputError(f"[choice] has {listing(given)}. {_EXAMPLE}")
    key = "values" if "values" in choice else "between"
    numbers = _numbers(choice[key], key)
    if key == "between" and not (len(numbers) == 2 and numbers[0] < numbers[1]):
        raise InputError(f"In [choice], between takes the lowest and the highest value. {_EXAMPLE}")
    if len({*map(name_of, numbers)}) != len(numbers) or not 2 <= len(numbers) <= MOST_VALUES:
        raise InputError(f"In [choice], give from 2 to {MOST_VALUES} different values.")
    return {key: numbers, "cost": choice["cost"]}


def _numbers(given: Any, key: str) -> list[float]:
    is_list = isinstance(given, list | tuple | range | np.ndarray)
    if not is_list or not all(isinstance(x, Real) and math.isfinite(x) for x in given):
        raise InputError(f"In [choice], {key} is {given!r}, and must list numbers. {_EXAMPLE}")
    return [float(number) for number in given]


def name_of(value: float) -> str:
    """The name of the action that a value becomes."""
    return f"{value + 0.0:.12g}"


def rounded_inwards(low: float, high: float) -> tuple[float, float]:
    """The ends of a range, without the digits that are too fine to matter in it.

    >>> rounded_inwards(1.002715, 2.99)
    (1.003, 2.99)
    """
    unit = 10.0 ** (math.floor(math.log10(high - low)) - 3)
    ends = math.ceil(low / unit - 1e-6), math.floor(high / unit + 1e-6)
    return float(name_of(ends[0] * unit)), float(name_of(ends[1] * unit))


def steps_between(low: float, high: float) -> list[float]:
    """The two ends, and round numbers between them.

    >>> steps_between(1.49, 3.5)[:3]
    [1.49, 1.5, 1.55]
    """
    power = 10.0 ** math.floor(math.log10((high - low) / _MOST_STEPS))
    step = next(k * power for k in (1, 2, 5, 10) if (high - low) / (k * power) <= _MOST_STEPS)
    inner = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
    return sorted({float(name_of(value)) for value in (low, *inner, high)})


def entry_at(entry: Any, column: str, value: float) -> Any:
    """A cost, one for each outcome, or a rule, with the value in place of the column."""
    if isinstance(entry, Mapping):
        return {outcome: entry_at(each, column, value) for outcome, each in entry.items()}
    if isinstance(entry, list | tuple):
        return [entry_at(each, column, value) for each in entry]
    return substituted(entry, column, value) if isinstance(entry, str) else entry


def rules_at(forbid: dict[str, Any], column: str, values: list[float]) -> dict[str, list[Any]]:
    """Each value's conditions. A rule under "choice", or the column's name, is for them all."""
    rules: dict[str, list[Any]] = {}
    for key, rule in forbid.items():
        conditions = list(rule) if isinstance(rule, list | tuple) else [rule]
        if label_key(key) == "choice" or find_name(key, [column]):
            own = values
        elif not (own := [value for value in values if label_key(key) == name_of(value)]):
            raise InputError(
                f"[forbid] names {key!r}, which is no value of [choice]. For a rule on every "
                f'value, write: choice = "{column} < unit_cost"'
            )
        for value in own:
            rules.setdefault(name_of(value), []).extend(entry_at(conditions, column, value))
    return rules
