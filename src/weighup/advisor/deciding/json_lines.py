"""Answering JSON Lines as they arrive. A bad line gets an error line, and the stream goes on."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator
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
    """With `watch`, a case gets an error while the recent ones would, as a file, be refused.

    With a `past`, a line may also bring a late outcome or a joined table's row.
    """
    single = SingleCaseDecider(decider)
    recent: deque[dict[str, Any]] = deque(maxlen=_WINDOW)
    shifts: list[str] = []
    seen, next_look = 0, _FIRST_LOOK

    def decide(case: Any) -> dict[str, Any]:
        nonlocal seen
        answer = None if shifts else single.decide(case, reasons, None)
        recent.append(case)
        seen += 1
        if answer is None:
            raise InputError(
                f"The recent cases are unlike the training data. In {'. In '.join(shifts[:5])}. "
                "Check the units and the feed, and send this case again. If the cases really are "
                "different, start again with --allow-shift."
            )
        return answer

    for row, line in enumerate(lines, 1):
        if not line.strip():
            continue
        yield _answer(row, line, decide, past)

        # Looking takes milliseconds, so it follows an answer, and grows rarer.
        if watch and seen >= next_look:
            shifts = _shifts(decider, list(recent), shifts)
            next_look = seen + (_FIRST_LOOK if seen < 100 else _WINDOW // 2)


def _answer(
    row: int, line: bytes, decide: Callable[[Any], dict[str, Any]], past: "RunningHistory | None"
) -> dict[str, Any]:
    try:
        case = json.loads(line)
        if not isinstance(case, dict):
            raise InputError("This is not a JSON object. Write one whole object on each line.")
        if past and (added := _add_to(past, case)):
            return {"row": row, "added": added}
        answer = past.answer(past.stamped(case), decide) if past else decide(case)
    except InputError as error:
        return {"row": row, "error": str(error)}
    except (ValueError, RecursionError, OverflowError):
        problem = "This line cannot be read as JSON. Write one whole object on each line."
        return {"row": row, "error": problem}
    has_id = next(iter(answer)) != "action"
    return answer if has_id else {"row": row} | answer


def _add_to(past: "RunningHistory", line: dict[str, Any]) -> str | None:
    """Take a line that is no case, and say what it was."""
    if isinstance(line.get("late_outcome"), dict):
        past.add_outcome(line["late_outcome"])
        return "late_outcome"
    if isinstance(line.get("joined_row"), dict):
        past.add_row(line["joined_row"], line.get("join", 0))
        return "joined_row"
    return None


def _shifts(decider: Decider, cases: list[dict[str, Any]], so_far: list[str]) -> list[str]:
    model = decider.model
    if any(column.is_slow_to_read for column in model.columns):
        cases = cases[-_FIRST_LOOK:]
    try:
        return model.shifts(model.read(cases), decider.costs)
    except InputError:  # cases that each could be read may still not make one table
        return so_far
