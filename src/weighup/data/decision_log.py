"""The log that `weighup serve` keeps, and how it is read as a table.

It is JSON Lines, to which lines are only ever added. A decision's line has its ID, its moment, the
case and the action, and last the rest of the answer. An outcome that came later has a line of its
own, which names the decision:

    {"decision_id":"9f…","decided_at":"…","income":2100,"action":"approve",…,"weighup":{…}}
    {"outcome_of":"9f…","risk":"good"}

As a table it has a row for each decision, with its latest outcome. The rest of the answer is left
out, as a model that is fitted to the log must not take the last model's figures for inputs.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from weighup.data.folders import File
from weighup.data.left_out import tell
from weighup.errors import InputError
from weighup.wording import counted

DECISION_ID = "decision_id"
DECIDED_AT = "decided_at"
OUTCOME_OF = "outcome_of"
ACTION = "action"
PROPENSITY = "propensity"
ANSWER = "weighup"
ID_LENGTH = 32

_DECISION_START = f'{{"{DECISION_ID}":"'.encode()
_OUTCOME_START = f'{{"{OUTCOME_OF}":"'.encode()
_ANSWER_START = f',"{ANSWER}":{{'.encode()


def is_log(path: Path) -> bool:
    """Whether a file starts with a line of such a log."""
    with suppress(OSError), path.open("rb") as file:  # its reader will say what is wrong with it
        start = file.read(len(_DECISION_START))
        if start.startswith(_OUTCOME_START):
            return True
        return start == _DECISION_START and _ANSWER_START in file.readline()
    return False


def second_name(name: str) -> str:
    """What the log calls its `ACTION` or `PROPENSITY` if the cases have a column of that name."""
    return f"{name} (decided)"


def added_columns(columns: Collection[str]) -> set[str]:
    """Those of a table's columns that a server added to its cases. No new case has them."""
    if DECISION_ID not in columns or DECIDED_AT not in columns:
        return set()
    own = [
        second_name(name) if second_name(name) in columns else name for name in (ACTION, PROPENSITY)
    ]
    return {DECIDED_AT, *own}.intersection(columns)


def as_table(logs: list[File], name: str, path: Path) -> File:
    """Write the decisions of the `logs` to `path` as plain JSON Lines, with their outcomes.

    An outcome may be in a later file than its decision. Its own line is left blank, so that the
    rows of one log keep their numbers.
    """
    outcomes = {}
    for _, _, line in _whole_lines(logs):
        if line.startswith(_OUTCOME_START):
            outcomes[_id_in(line, _OUTCOME_START)] = line

    with path.open("wb") as table:
        for log, number, line in _whole_lines(logs):
            if line.startswith(_OUTCOME_START) or not line.strip():
                table.write(b"\n")
                continue
            try:
                outcome = outcomes.pop(_id_in(line, _DECISION_START), None)
                table.write(_row(line, outcome))
            except ValueError:
                raise InputError(
                    f"{log.name}, row {number} is not a line that 'weighup serve' wrote. Delete it."
                ) from None
    if outcomes:
        tell(f"Left out {counted(len(outcomes), 'outcome')} of decisions that are not in {name}.")
    return replace(logs[0], path=path, name=name, partitions={})


def _whole_lines(logs: list[File]) -> Iterator[tuple[File, int, bytes]]:
    """A last line without its end is still being written, and no client has had its answer."""
    for log in logs:
        with log.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line.endswith(b"\n"):
                    yield log, number, line


def _id_in(line: bytes, start: bytes) -> bytes:
    return line[len(start) : len(start) + ID_LENGTH]


def _row(decision: bytes, outcome: bytes | None) -> bytes:
    row = decision[: decision.rindex(_ANSWER_START)] + b"}"
    if outcome is None:
        return row + b"\n"
    cells = json.loads(row) | json.loads(outcome)
    del cells[OUTCOME_OF]
    return json.dumps(cells, ensure_ascii=False).encode() + b"\n"
