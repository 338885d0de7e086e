"""Answering JSON Lines as they arrive. A bad line gets an error line, and the stream goes on."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from weighup.advisor.advisor import Advisor
from weighup.errors import InputError

_WINDOW, _FIRST_LOOK = 200, 10  # recent cases in which a shift is sought


def answers(
    advisor: Advisor, lines: Iterable[bytes], reasons: int, watch: bool
) -> Iterator[dict[str, Any]]:
    """With `watch`, a shift in the recent cases is added to each answer's notes."""
    recent, shifts, decided = deque[dict[str, Any]](maxlen=_WINDOW), list[str](), 0
    for row, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            case = json.loads(line)
            if not isinstance(case, dict):
                raise InputError("This is not a JSON object. Write one whole object on each line.")
            answer = advisor.decide_one(case, reasons=reasons)
        except (ValueError, RecursionError, OverflowError) as error:
            yield {
                "row": row,
                "error": str(error)
                if isinstance(error, InputError)
                else "This line cannot be read as JSON. Write one whole object on each line.",
            }
            continue
        answer = {"row": row} | answer if next(iter(answer)) == "action" else answer
        yield answer | {"notes": "; ".join(filter(None, [answer["notes"], *shifts])) or None}
        recent.append(case)
        decided += 1
        # Looking takes milliseconds, so it follows an answer, and grows rarer.
        if watch and decided % (_FIRST_LOOK if decided < 100 else _WINDOW // 2) == 0:
            shifts = _shifts(advisor, list(recent))


def _shifts(advisor: Advisor, cases: list[dict[str, Any]]) -> list[str]:
    if any(column.content and not column.content.vocabularies for column in advisor.columns):
        cases = cases[-_FIRST_LOOK:]  # their files are read again
    try:
        found = advisor.shifts(advisor.read(cases), advisor.costs)
    except InputError:  # cases that each could be read may still not make one table
        return []
    return [f"recent cases are unlike the training data in {each}" for each in found]
