"""Reading a table's endings and times, with the checks that a wrong flag would fail."""

from numbers import Real

import numpy as np
import polars as pl

from weighup.data import units
from weighup.data.names import label_key, match_labels
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.distributions.spells import MOST_ENDINGS, rounded
from weighup.errors import InputError, listing
from weighup.features.column_names import words_of
from weighup.outcomes.base import Span
from weighup.outcomes.labelled import NO_OUTCOME
from weighup.wording import counted

#: The value of `--ongoing` that stands for an empty cell.
BLANK = "blank"

_LARGEST = 1e30
_UNITS_IN_NAMES = ("seconds", "minutes", "hours", "days", "weeks", "months", "quarters", "years")
#: Rows without a duration may be left out up to the first share of the running cases and of the
#: ended ones. Up to the second they may if the two shares differ by under so many standard errors.
_FEW_BLANK, _MOST_BLANK, _ALIKE = 0.01, 0.2, 3


def split_labels(table: Table, name: str, ongoing: list[str]) -> tuple[list[str], list[str]]:
    """The ongoing values as the table spells them, and the ways of ending."""
    positions, written = table.labels(name)
    if not ongoing:
        raise InputError(
            f"--duration needs --ongoing: the value of {name!r} for a case that had not ended. It "
            f"holds {listing(written)}. If such a case's cell is empty, say --ongoing {BLANK!r}."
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
                f"{listing(written, 12)}. Name one of those, or say --ongoing {BLANK!r} for an "
                "empty cell."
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


def unit_of(table: Table, duration: str) -> str:
    """The unit that a column's cells show, or days if its type is a span of time."""
    return "day" if table.column(duration).dtype == pl.Duration else table.unit(duration)


def read_horizon(within: Span, duration: str, unit: str) -> float:
    """In the `unit` of the column `duration`, or else in the one that its name says.

    >>> read_horizon("2 years", "months_on_book", ""), read_horizon("36h", "stay", "day")
    (24.0, 1.5)
    """
    if isinstance(within, Real):
        span = float(within)
    else:
        words = words_of(duration)
        named = [word for word in _UNITS_IN_NAMES if {word, word[:-1]} & words]
        if not unit and len(named) == 1:
            unit = units.commonest({units.Marks("", named[0]): 1})
        span = open_table({"within": [within]}).numbers("within", unit).values.item()
    if not 0 < span < np.inf:
        own = f"{unit}s" if unit else f"the units of {duration!r}"
        raise InputError(f"--within is {within!r}. Give a span of time above 0, in {own}.")
    return span


def read_times(
    table: Table, name: str, unit: str, role: str, needed: np.ndarray, may_lack: bool = False
) -> np.ndarray:
    """A span of time for each of the rows that are `needed`, and 0 for the others.

    If they `may_lack` one, a blank is NaN.
    """
    (column,) = table.require([name], f"holds {role}")
    if table.kind(column) == "date":
        raise InputError(
            f"{table.name}, column {column!r} holds dates, but {role} is a span of time. Add a "
            "column of the days or months from each case's start."
        )
    times = np.where(needed, table.strict_numbers(column, role, unit), 0.0)
    is_blank = np.isnan(times)
    is_wrong = (times < 0) | (times >= _LARGEST) | (is_blank & (not may_lack))
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise InputError(f"{table.where(row, column)}: {role} must be a number of 0 or more.")
    return np.where(is_blank, np.nan, rounded(np.nan_to_num(times)))


def check_blank_durations(
    table: Table, name: str, is_blank: np.ndarray, ending: np.ndarray
) -> None:
    """Rows without a duration can be left out only if that does not favour either kind of case."""
    kinds = [own for own in (is_blank[ending == 0], is_blank[ending > 0]) if len(own)]
    shares = [own.mean() for own in kinds]
    if max(shares, default=0) <= _FEW_BLANK:
        return
    pooled = is_blank[ending >= 0].mean()
    error = np.sqrt(pooled * (1 - pooled) * sum(1 / len(own) for own in kinds))
    if max(shares) > _MOST_BLANK or np.ptp(shares) > _ALIKE * error:
        raise InputError(
            f"{table.where(int(is_blank.argmax()), table.find(name) or name)}: the duration is "
            f"blank, as it is for {is_blank[ending == 0].sum():,} running and "
            f"{is_blank[ending > 0].sum():,} ended cases. Leaving those out would distort when "
            "the rest end. Fill it in: for a running case, it is the time up to today."
        )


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
