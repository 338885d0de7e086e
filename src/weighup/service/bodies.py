"""Reading a request's records within limits. No message here quotes a value."""

import json
import math
from typing import Any

MOST_BYTES = 4 * 2**20
MOST_RECORDS = 1000
MOST_KEYS = 4000
MOST_CHARACTERS = 100_000  # of one text
MOST_ITEMS = 1000  # of one list of tags
LARGEST_INTEGER = 2**63 - 1

Record = dict[str, Any]


class RefusalError(Exception):
    """What a client is told. `index` is the record's place in a list of them."""

    def __init__(
        self, message: str, column: str | None = None, status: int = 422, index: int | None = None
    ) -> None:
        super().__init__(message)
        self.column = column
        self.status = status
        self.index = index

    def as_json(self) -> Record:
        body = {"error": str(self), "column": self.column}
        return body if self.index is None else body | {"index": self.index}


def records_in(body: bytes) -> tuple[list[Record], bool]:
    """The body's objects, and whether they came as a list."""
    try:
        content = json.loads(body)
    except (ValueError, RecursionError):
        raise RefusalError("The body is not JSON. Send one object, or a list of them.") from None
    is_list = type(content) is list
    records = content if is_list else [content]
    if len(records) > MOST_RECORDS:
        raise RefusalError(f"A list may hold {MOST_RECORDS:,} objects. Send fewer.", status=413)
    for index, record in enumerate(records):
        place = index if is_list else None
        if type(record) is not dict:
            raise RefusalError("Send an object of columns and their values.", index=place)
        if len(record) > MOST_KEYS:
            raise RefusalError(f"An object may have {MOST_KEYS:,} keys.", status=413, index=place)
    return records, is_list


def checked_cell(value: Any, column: str, may_be_list: bool) -> Any:
    """A value that can be decided and logged. NaN, which Python writes for a blank, is one."""
    kind = type(value)
    if kind is float:
        if math.isfinite(value):
            return value
        if math.isnan(value):
            return None
        problem = "is infinite. Send a finite number, or null"
    elif kind is int:
        if abs(value) <= LARGEST_INTEGER:
            return value
        problem = "is too large a whole number. Send it as text"
    elif kind is str:
        if len(value) > MOST_CHARACTERS:
            problem = f"is longer than {MOST_CHARACTERS:,} characters. Shorten it"
        elif is_unicode(value):
            return value
        else:
            problem = "holds half of a surrogate pair. Send whole characters"
    elif value is None or kind is bool:
        return value
    elif not may_be_list:
        problem = "is a list or an object. Send a number, a text, true, false or null"
    elif kind is list and len(value) <= MOST_ITEMS and all(type(item) is str for item in value):
        return [checked_cell(item, column, may_be_list=False) for item in value]
    else:
        problem = f"is not a text, nor a list of up to {MOST_ITEMS:,} texts. Send one of those"
    raise RefusalError(f"The value of {column!r} {problem}.", column)


def is_unicode(text: str) -> bool:
    """JSON can spell a lone surrogate, which no file can hold."""
    return text.isascii() or text.encode(errors="replace").decode() == text
