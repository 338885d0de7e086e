"""Leaving out the newest cases if their outcomes are plainly not all in, and nobody said so."""

from dataclasses import replace
from functools import partial

import numpy as np

from weighup.advisor.fitting.options import FitOptions
from weighup.advisor.fitting.past_cases import PastCases
from weighup.data.pieces import Pieces
from weighup.data.table import Spelling, Table
from weighup.dataset.dataset import Dataset
from weighup.dataset.time_column import moments
from weighup.guards.unripe_tail import UnripeTail, find_unripe_tail
from weighup.history.times import Timescale
from weighup.wording import counted, percent


def ripe_pieces(past: PastCases, pieces: Pieces, options: FitOptions) -> tuple[Pieces, str] | None:
    """The pieces without their unripe tail, and a sentence on it. None if they have none."""
    dataset = past.dataset
    table, time = dataset.table, dataset.roles.time
    if time is None or not dataset.outcome.can_be_unripe or _is_explained(dataset, options):
        return None
    times = moments(table, time)
    tail = find_unripe_tail(dataset.y, dataset.weight, times)
    if tail is None:
        return None

    scale = Timescale(dated=table.kind(time) != "number")
    step = partial(_up_to, time, scale, Spelling(**table.found), tail.until)
    rows = round(dataset.stands_for[times > tail.until].sum())
    return pieces.through(lambda number: step), _sentence(dataset, tail, rows, scale)


def _is_explained(dataset: Dataset, options: FitOptions) -> bool:
    """Whether the user has stated the delay or the rates, or has asked for a trend in time."""
    roles = dataset.roles
    has_trend = roles.time in (*roles.keep, *roles.increasing, *roles.decreasing)
    return has_trend or options.known_after is not None or bool(options.rates)


def _up_to(time: str, scale: Timescale, spelling: Spelling, until: float, table: Table) -> Table:
    """A piece's rows up to a time, and those without one. It may not show its own spelling."""
    spelled = replace(table, assumed=spelling)
    reading = spelled.dates(time) if scale.dated else spelled.numbers(time, spelled.unit(time))
    return table.take(np.flatnonzero(~(reading.values > until)))


def _sentence(dataset: Dataset, tail: UnripeTail, rows: int, scale: Timescale) -> str:
    words = dataset.outcome.label_words
    late = words[1 - tail.usual] if len(words) == 2 else f"other than {words[tail.usual]}"
    sentence = (
        f"Left out, as their outcomes seem not to be all in: the {counted(rows, 'row')} after "
        f"{scale.show(tail.until)}, which are {percent(tail.rate_after)} {late} against "
        f"{percent(tail.rate_before)} before. If you know how long an outcome takes, say "
        f"--known-after SPAN. If the fall is real, say --keep {dataset.roles.time!r}."
    )
    if tail.starts_earlier:
        sentence += (
            " The rate falls among the oldest cases too, so the chances may still be too low. "
            "--duration can learn from cases that are still running."
        )
    return sentence
