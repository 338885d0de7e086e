"""From format 1 to format 2. Each function changes the records of one tag."""

from collections.abc import Callable

from weighup.storage.tree import Record

CHANGES: dict[str, Callable[[Record], None]] = {}
