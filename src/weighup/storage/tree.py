"""A model file's content as plain data, and its spelling as JSON with arrays beside it.

The plain tree is made of None, numbers, text, lists, tuples, dicts, NumPy arrays, `Sparse` matrices
and `Record`s. It holds no live class of weighup's, so a migration can read a file of any age.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Record:
    """One stored object: its class's permanent tag, and its fields.

    An estimator's `fields` are its parameters, and its `state` is what the fit learned.
    """

    tag: str
    fields: dict[str, Any]
    state: dict[str, Any] | None = None


@dataclass
class Sparse:
    """The arrays of a matrix in compressed sparse row form."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    rows: int
    columns: int


def map_children(node: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a list, tuple, dict or record with each child changed. A leaf is left as it is."""
    if isinstance(node, list):
        return [change(child) for child in node]
    if isinstance(node, tuple):
        return tuple(change(child) for child in node)
    if isinstance(node, dict):
        return {key: change(child) for key, child in node.items()}
    if isinstance(node, Record):
        return Record(node.tag, map_children(node.fields, change), map_children(node.state, change))
    return node


def to_json(node: Any, keep: Callable[[np.ndarray], str]) -> Any:
    """What `json.dumps` can write. `keep` stores an array and returns its name."""

    def of(child: Any) -> Any:
        return to_json(child, keep)

    if isinstance(node, np.generic):
        node = node.item()
    match node:
        case float() if not math.isfinite(node):
            return {"float": repr(node)}
        case None | bool() | int() | float() | str():
            return node
        case list():
            return map_children(node, of)
        case tuple():
            return {"tuple": of(list(node))}
        case dict() if all(isinstance(key, str) for key in node):
            return {"dict": map_children(node, of)}
        case dict():
            return {"pairs": of([list(pair) for pair in node.items()])}
        case np.ndarray() if node.dtype == object:
            return {"objects": of(node.tolist())}
        case np.ndarray():
            return {"array": keep(node)}
        case Sparse():
            return {"sparse": of([node.data, node.indices, node.indptr, node.rows, node.columns])}
        case Record(tag, fields, None):
            return {"class": tag, "fields": map_children(fields, of)}
        case Record(tag, fields, state):
            parameters = map_children(fields, of)
            return {"class": tag, "parameters": parameters, "state": map_children(state, of)}
    raise TypeError(f"a {type(node).__name__} is not plain data")


def from_json(content: Any, fetch: Callable[[str], np.ndarray]) -> Any:
    """The tree that `to_json` described. Anything else raises an ordinary exception."""

    def of(child: Any) -> Any:
        return from_json(child, fetch)

    match content:
        case None | bool() | int() | float() | str():
            return content
        case list():
            return map_children(content, of)
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(parts)}:
            return tuple(of(parts))
        case {"dict": dict(named)}:
            return map_children(named, of)
        case {"pairs": list(pairs)}:
            return dict(of(pairs))
        case {"objects": list(parts)}:
            return np.array(of(parts), dtype=object)
        case {"array": str(name)}:
            return fetch(name)
        case {"sparse": list(parts)}:
            return Sparse(*of(parts))
        case {"class": str(tag), "fields": dict(fields)}:
            return Record(tag, map_children(fields, of))
        case {"class": str(tag), "parameters": dict(parameters), "state": dict(state)}:
            return Record(tag, map_children(parameters, of), map_children(state, of))
    raise ValueError("an entry of unknown kind")
