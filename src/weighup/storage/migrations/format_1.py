"""From format 1 to format 2. Each function changes the records of one tag."""

from collections.abc import Callable

from weighup.storage.tree import Record


def _assessment(record: Record) -> None:
    record.fields["notes"] = []


CHANGES: dict[str, Callable[[Record], None]] = {
    "Assessment": _assessment,
}
