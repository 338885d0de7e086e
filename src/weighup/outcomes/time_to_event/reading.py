"""Reading a table's endings and times, with the checks that a wrong flag would fail."""

import numpy as np

from weighup.data.names import label_key, match_labels
from weighup.data.table import Table
from weighup.distributions.spells import MOST_ENDINGS, rounded
from weighup.errors import InputError, listing
from weighup.outcomes.labelled import NO_OUTCOME
from weighup.wording import counted

#: The value of `--ongoing` that stands for an empty cell.
BLANK = "blank"

_LARGEST = 1e30


def split_labels(table: Table, name: str, ongoing: list[str]) -> tuple[list[str], list[str]]:
    """The ongoing values as the table spells them, and the ways of ending."""
    positions, written = table.labels(name)
    if not ongoing:
        raise InputError(
            f"--duration needs --ongoing: the value of {name!r} for a case that had not ended. It "
            f"holds {listing(written)}. If such a case's cell is empty, say --ongoing {BLANK}."
        )
    ongoing = [given.strip() or BLANK for given in ongoing]
    places = match_labels(ongoing, written)
    endings = [
        label
        for place, label in enumerate(written)
        if place not in places and label.casefold() not in NO_OUTCOME
    ]
    for given, place in zip(ongoing, places, strict=True):
        # A misspelt value would turn every running case into one that ended.
        is_blank = label_key(given) == BLANK and (positions < 0).any()
        if place < 0 and not is_blank and (len(written) > 1 or (positions < 0).any()):
            raise InputError(
                f"--ongoing names {given!r}, but {table.name}, column {name!r} holds "
                f"{listing(written, 12)}. Name one of those, or say --ongoing {BLANK} for an empty "
                "cell."
            )
    if not 1 <= len(endings) <= MOST_ENDINGS:
        raise InputError(
            f"{table.name}, column {name!r} has {counted(len(endings), 'way')} of ending, and it "
            f"takes 1 to {MOST_ENDINGS}. The target says how a case ended, and --duration when."
        )
    spelt = [
        written[place] if place >= 0 else given
        for given, place in zip(ongoing, places, strict=True)
    ]
    return list(dict.fromkeys(spelt)), endings


def read_endings(table: Table, column: str, ongoing: list[str], endings: list[str]) -> np.ndarray:
    """0 for a case still running, an ending's position from 1, and −1 for a row without either."""
    positions, written = table.labels(column)
    places = np.array(match_labels(written, [*ongoing, *endings]), dtype=np.intp)
    for position in np.flatnonzero(places < 0):
        if written[position].casefold() not in NO_OUTCOME:
            raise InputError(
                f"{table.where(int((positions == position).argmax()), column)}: the model knows "
                f"{listing([*ongoing, *endings])}, but not {written[position]!r}. Correct it, or "
                "fit again."
            )
    if_blank = 0 if BLANK in map(label_key, ongoing) else -1
    numbers = np.where(places < 0, if_blank, np.maximum(places - len(ongoing) + 1, 0))
    return np.append(numbers, if_blank)[positions]


def read_times(table: Table, name: str, unit: str, role: str, needed: np.ndarray) -> np.ndarray:
    """A span of time for each of the rows that are `needed`, and 0 for the others."""
    (column,) = table.require([name], f"holds {role}")
    if table.kind(column) == "date":
        raise InputError(
            f"{table.name}, column {column!r} holds dates, but {role} is a span of time. Add a "
            "column of the days or months from each case's start."
        )
    times = np.where(needed, table.strict_numbers(column, role, unit), 0.0)
    for row in np.flatnonzero(~((times >= 0) & (times < _LARGEST)))[:1]:
        raise InputError(
            f"{table.where(row, column)}: {role} must be a number of 0 or more. Every case needs "
            "one, also while it is still running: leaving those out would make the rest seem to "
            "end sooner."
        )
    return rounded(times)


def check_entries(
    table: Table, name: str, entry: np.ndarray, duration: np.ndarray, has_ended: np.ndarray
) -> None:
    is_wrong = (entry > duration) | (has_ended & (entry == duration) & (entry > 0))
    for row in np.flatnonzero(is_wrong)[:1]:
        raise InputError(
            f"{table.where(row, table.find(name) or name)}: the case enters at {entry[row]:g}, but "
            f"its duration is {duration[row]:g}. Count both from the case's start, so that the "
            "entry comes first."
        )
