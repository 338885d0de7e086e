"""Objects to JSON and arrays, and back, without running any code from the file.

A dataclass is its catalog name and its fields. An estimator is its catalog name, its parameters
and its declared fitted state. On the way back, each field is checked against its annotation, and
the class's own constructor checks shapes and indices.
"""

import dataclasses
import math
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from weighup import catalog
from weighup.errors import InputError


def encode(value: Any, keep: Callable[[np.ndarray], str]) -> Any:
    """JSON for a value. `keep` stores an array and returns its name."""

    def each(named: dict[str, Any]) -> dict[str, Any]:
        return {name: encode(part, keep) for name, part in named.items()}

    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(part, keep) for part in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), keep)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": each(value)}
    if isinstance(value, dict):
        return {"pairs": encode([list(pair) for pair in value.items()], keep)}
    if isinstance(value, np.ndarray):
        return (
            {"objects": encode(value.tolist(), keep)}
            if value.dtype == object
            else {"array": keep(value)}
        )
    if getattr(value, "format", None) == "csr":
        parts = [value.data, value.indices, value.indptr, *map(int, value.shape)]
        return {"sparse": encode(parts, keep)}
    name = _catalog_name(value)
    if dataclasses.is_dataclass(value):
        return {
            "class": name,
            "fields": each({f: getattr(value, f) for f in _fields(catalog.resolve(name))}),
        }
    state = {part: getattr(value, part) for part in value.fitted_state if hasattr(value, part)}
    return {"class": name, "parameters": each(value.get_params(deep=False)), "state": each(state)}


def _catalog_name(value: Any) -> str:
    name = type(value).__name__
    storable = dataclasses.is_dataclass(value) or hasattr(value, "fitted_state")
    if (
        not storable
        or name not in catalog.PUBLIC | catalog.PARTS
        or catalog.resolve(name) is not type(value)
    ):
        raise InputError(f"A {name} cannot be saved. A model file holds weighup's own models only.")
    return name


def decode(content: Any, fetch: Callable[[str], np.ndarray]) -> Any:
    """The value that `encode` described. Anything else raises an ordinary exception."""

    def each(named: dict[str, Any]) -> dict[str, Any]:
        return {name: decode(part, fetch) for name, part in named.items()}

    match content:
        case None | bool() | int() | float() | str():
            return content
        case list():
            return [decode(part, fetch) for part in content]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(parts)}:
            return tuple(decode(parts, fetch))
        case {"dict": dict(named)}:
            return each(named)
        case {"pairs": list(pairs)}:
            return dict(decode(pairs, fetch))
        case {"objects": list(parts)}:
            return np.array(decode(parts, fetch), dtype=object)
        case {"array": str(name)}:
            return fetch(name)
        case {"sparse": list(parts)}:
            return _sparse(*decode(parts, fetch))
        case {"class": str(name), "fields": dict(named)}:
            return _build(catalog.resolve(name), each(named))
        case {"class": str(name), "parameters": dict(parameters), "state": dict(state)}:
            kind = catalog.resolve(name)
            if not state.keys() <= set(kind.fitted_state):
                raise ValueError(f"a {name} with unknown parts")
            estimator = kind(**each(parameters))
            vars(estimator).update(each(state))
            return estimator
    raise ValueError("an entry of unknown kind")


def _sparse(data: np.ndarray, indices: np.ndarray, ends: np.ndarray, *shape: int) -> Any:
    from scipy.sparse import csr_array

    matrix = csr_array((data, indices, ends), shape=shape)
    matrix.check_format(full_check=True)
    return matrix


@cache
def _fields(kind: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {
        f.name: hints[f.name]
        for f in dataclasses.fields(kind)
        if f.init and f.metadata.get("stored", True)
    }


def _build(kind: Any, given: dict[str, Any]) -> Any:
    hints = _fields(kind)
    if given.keys() != hints.keys() or not all(
        _conforms(given[name], hints[name]) for name in hints
    ):
        raise ValueError(f"a {kind.__name__} with the wrong parts")
    return kind(**given)


def _conforms(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return any(_conforms(value, part) for part in parts)
    if origin is dict:
        return isinstance(value, dict) and all(_conforms(each, parts[1]) for each in value.values())
    if origin is list:
        return isinstance(value, list) and all(_conforms(each, parts[0]) for each in value)
    return hint is Any or isinstance(value, (int, float) if hint is float else origin or hint)
