"""Lines for people, and JSON for scripts."""

import dataclasses
import json
import math
import re
from collections.abc import Iterable
from typing import Any


def printable(text: str) -> str:
    """A cell's control characters must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def say(lines: list[str], stream: Any = None) -> None:
    print("\n".join(map(printable, lines)), file=stream)


def print_json(result: Any, **more: Any) -> None:
    """A number that is not finite becomes null. Fields that a repr hides are left out."""

    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            shown = (field.name for field in dataclasses.fields(value) if field.repr)
            return {name: plain(getattr(value, name)) for name in shown}
        if isinstance(value, dict):
            return {key: plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [plain(part) for part in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(plain(more) | plain(result), indent=2))


def print_lines(records: Iterable[dict[str, Any]]) -> None:
    """JSON Lines, each sent at once."""
    for record in records:
        print(json.dumps(record, default=str), flush=True)
