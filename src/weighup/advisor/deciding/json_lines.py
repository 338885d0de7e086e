"""Answering JSON Lines as they arrive. A bad line gets an error line, and the stream goes on."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from weighup.advisor.deciding.decider import Decider
from weighup.advisor.deciding.single_case import SingleCaseDecider
from weighup.errors import InputError

if TYPE_CHECKING:
    from weighup.history.running import RunningHistory

_WINDOW = 200  # recent cases in which a shift is sought
_FIRST_LOOK = 10  # cases


def answers(
    decider: Decider,
    lines: Iterable[bytes],
    reasons: int,
    watch: bool,
    past: "RunningHistory | None" = None,
) -> Iterator[dict[str, Any]]:
    """With `watch`, a shift in the recent cases is added to each answer's notes.

    With a `past`, a line may also bring a late outcome or a joined table's row.
    """
    single = SingleCaseDecider(decider)
    recent: deque[dict[str, Any]] = deque(maxlen=_WINDOW)
    shifts: list[str] = []
    decided = 0

    def decide(case: Any) -> dict[str, Any]:
        answer = single.decide(case, reasons, None)
        recent.append(case)
        return answer

    for row, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            case = json.loads(line)
            if not isinstance(case, dict):
                raise InputError("This is not a JSON object. Write one whole object on each line.")
            if past and (added := _add_to(past, case)):
                yield {"row": row, "added": added}
                continue
            answer = past.answer(past.stamped(case), decide) if past else decide(case)
        except InputError as error:
            yield {"row": row, "error": str(error)}
            continue
        except (ValueError, RecursionError, OverflowError):
            problem = "This line cannot be read as JSON. Write one whole object on each line."
            yield {"row": row, "error": problem}
            continue
        if next(iter(answer)) == "action":  # the case has no ID
            answer = {"row": row} | answer
        yield answer | {"notes": "; ".join(filter(None, [answer["notes"], *shifts])) or None}

        decided += 1
        # Looking takes milliseconds, so it follows an answer, and grows rarer.
        if watch and decided % (_FIRST_LOOK if decided < 100 else _WINDOW // 2) == 0:
            shifts = _shifts(decider, list(recent))


def _add_to(past: "RunningHistory", line: dict[str, Any]) -> str | None:
    """Take a line that is no case, and say what it was."""
    if isinstance(line.get("late_outcome"), dict):
        past.add_outcome(line["late_outcome"])
        return "late_outcome"
    if isinstance(line.get("joined_row"), dict):
        past.add_row(line["joined_row"], line.get("join", 0))
        return "joined_row"
    return None


def _shifts(decider: Decider, cases: list[dict[str, Any]]) -> list[str]:
    model = decider.model
    if any(column.is_slow_to_read for column in model.columns):
        cases = cases[-_FIRST_LOOK:]
    try:
        found = model.shifts(model.read(cases), decider.costs)
    except InputError:  # cases that each could be read may still not make one table
        return []
    return [f"recent cases are unlike the training data in {each}" for each in found]
