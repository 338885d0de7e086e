"""Leaving out the newest cases if their outcomes are plainly not all in, and nobody said so."""

from dataclasses import replace
from functools import partial

import numpy as np

from weighup.advisor.fitting.options import FitOptions
from weighup.advisor.fitting.past_cases import PastCases
from weighup.data.pieces import Pieces
from weighup.data.table import Spelling, Table
from weighup.guards.ripeness import unripe_rows
from weighup.history.times import Timescale


def ripe_pieces(past: PastCases, pieces: Pieces, options: FitOptions) -> tuple[Pieces, str] | None:
    """The pieces without their unripe tail, and a sentence on it. None if they have none.

    Stated rates set the level themselves, and a stated delay of 0 says that every row is ripe.
    """
    dataset = past.dataset
    is_stated = options.rates or options.known_after is not None
    unripe = None if is_stated else unripe_rows(dataset)
    if unripe is None:
        return None
    time = str(dataset.roles.time)
    step = partial(_up_to, time, unripe.scale, Spelling(**dataset.table.found), unripe.tail.until)
    sentence = unripe.sentence(
        "If you know how long an outcome takes, say --known-after SPAN. If the fall is real, say "
        f"--keep {time!r}."
    )
    return pieces.through(lambda number: step), sentence


def _up_to(time: str, scale: Timescale, spelling: Spelling, until: float, table: Table) -> Table:
    """A piece's rows up to a time, and those without one. It may not show its own spelling."""
    spelled = replace(table, assumed=spelling)
    reading = spelled.dates(time) if scale.dated else spelled.numbers(time, spelled.unit(time))
    return table.take(np.flatnonzero(~(reading.values > until)))
