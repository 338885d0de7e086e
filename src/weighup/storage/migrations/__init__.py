"""Bringing the plain tree of an older file up to the current format.

A migration uses NumPy and the standard library alone. It imports none of weighup's classes or
formulas, as those go on changing, and it states every value that an old file left unsaid. Only
the card's new fields may be left to their defaults, as no answer depends on them.
"""

from collections.abc import Callable, Mapping
from typing import Any

from weighup.storage.migrations import format_1
from weighup.storage.tree import Record, map_children

FORMAT = 2

#: For each older format, by tag, a function that turns a record into the next format's, in place.
MIGRATIONS: dict[int, Mapping[str, Callable[[Record], None]]] = {1: format_1.CHANGES}


def migrate(tree: Record, version: int) -> Record:
    """The tree of a file of that version, in the current format."""
    for older in range(version, FORMAT):
        tree = _changed(tree, MIGRATIONS[older])
    return tree


def _changed(node: Any, changes: Mapping[str, Callable[[Record], None]]) -> Any:
    """A record's children are changed before it is."""
    node = map_children(node, lambda child: _changed(child, changes))
    if isinstance(node, Record) and node.tag in changes:
        changes[node.tag](node)
    return node
