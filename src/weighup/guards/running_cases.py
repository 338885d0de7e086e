"""Cases that have already run for a while, which a model of time to an event would take for new."""

import numpy as np

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.outcomes.base import Outcome

_FEWEST_ROWS = 20  # fewer past cases may all be running by chance


def check_not_running(table: Table, outcome: Outcome) -> list[str]:
    """Refuse a table of nothing but running cases. For one that may be such, give a sentence.

    A table in which some cases have ended is one of past cases, and is scored from their start.
    """
    duration = outcome.duration and table.find(outcome.duration)
    if not duration or not (table.numbers(duration, outcome.duration_unit).values > 0).any():
        return []
    advice = f"For their chances from now on, give --elapsed {duration!r}."
    if len(table) >= _FEWEST_ROWS and _are_all_running(table, outcome):
        raise InputError(
            f"Every case of {table.name} is still running, and {duration!r} says for how long. "
            f"{advice} To take them for new cases, go on with --allow-shift."
        )
    return [f"The cases are taken for new ones, though they have a {duration!r}. {advice}"]


def _are_all_running(table: Table, outcome: Outcome) -> bool:
    try:
        spells = outcome.read(table)
    except InputError:  # new cases need no outcome, nor a readable one
        return False
    known = spells[~np.isnan(spells)]
    return bool(len(known) and (known < 1).all())  # the whole part is the ending
