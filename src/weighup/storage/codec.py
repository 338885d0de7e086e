"""Objects to a plain tree and back, without running any code from the file.

A dataclass is its tag and its fields. An estimator is its tag, its parameters and its declared
fitted state. On the way back, each field is checked against its annotation, and the class's own
constructor checks shapes and indices.
"""

import dataclasses
import types
import typing
from functools import cache
from typing import Any

import numpy as np

from weighup import catalog
from weighup.errors import InputError
from weighup.storage.tree import Record, Sparse, map_children

_LEAVES = (type(None), bool, int, float, str, np.generic, np.ndarray)


def encode(value: Any) -> Any:
    """The plain tree of a value."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.array(encode(value.tolist()), dtype=object)
    if isinstance(value, _LEAVES):
        return value
    if isinstance(value, list | tuple | dict):
        return map_children(value, encode)
    if getattr(value, "format", None) == "csr":
        return Sparse(value.data, value.indices, value.indptr, *map(int, value.shape))

    tag = catalog.tag_of(type(value))
    if tag is not None and dataclasses.is_dataclass(value):
        kind: type = type(value)
        return Record(tag, {name: encode(getattr(value, name)) for name in _fields(kind)})
    if tag is not None and hasattr(value, "fitted_state"):
        state = {name: getattr(value, name) for name in value.fitted_state if hasattr(value, name)}
        return Record(tag, encode(value.get_params(deep=False)), encode(state))
    raise InputError(
        f"A {type(value).__name__} cannot be saved. A model file holds weighup's own models only."
    )


def decode(node: Any) -> Any:
    """The value that `encode` described. Anything else raises an ordinary exception."""
    match map_children(node, decode):
        case Sparse() as parts:
            return _sparse(parts)
        case Record(tag, fields, None):
            kind = catalog.resolve(tag)
            return _build(kind, _as_known_now(kind, fields) if tag in catalog.CARD else fields)
        case Record(tag, parameters, dict(state)):
            kind = catalog.resolve(tag)
            if not state.keys() <= set(kind.fitted_state):
                raise ValueError(f"a {tag} with unknown parts")
            estimator = kind(**parameters)
            vars(estimator).update(state)
            return estimator
        case value:
            return value


def decode_without_card(record: Record) -> Record:
    """The record with its fields decoded, but for the card, whose classes are then not imported."""
    fields = {
        name: decode(node)
        for name, node in record.fields.items()
        if not (isinstance(node, Record) and node.tag in catalog.CARD)
    }
    return Record(record.tag, fields)


def _sparse(parts: Sparse) -> Any:
    from scipy.sparse import csr_array

    matrix = csr_array((parts.data, parts.indices, parts.indptr), shape=(parts.rows, parts.columns))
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


def _as_known_now(kind: Any, given: dict[str, Any]) -> dict[str, Any]:
    """A card's fields, without those that the class has lost, and with the defaults of new ones."""
    fields = {}
    for each in dataclasses.fields(kind):
        if each.name in given:
            fields[each.name] = given[each.name]
        elif each.default is not dataclasses.MISSING:
            fields[each.name] = each.default
        elif each.default_factory is not dataclasses.MISSING:
            fields[each.name] = each.default_factory()
    return fields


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
