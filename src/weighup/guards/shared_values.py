"""A dead feed: a measurement that has one value, rare in training, on nearly every row of a batch.

An honest selection can look the same. The flats with two rooms differ from a dead feed in that
rooms take few values. One week's cases, which all have that week's interest rate, differ in that
cases shared their rate in training too.
"""

import re

import numpy as np

from weighup.features.columns.base import SHARES, Column

_FEWEST_ROWS = 10
_NEARLY_ALL = 0.9
_PAIRS = 300  # of rows with the same value, in which to look for what else they share
COMPARED = 200  # other inputs, at most
_OF_TIME = re.compile(r"(?i)(?<![a-z])(hour|day|week|month|quarter|year|period|wave)(?![a-z])")


def stuck_value(column: Column, values: np.ndarray) -> tuple[float, int] | None:
    """The value at which a column seems to be stuck, and the number of rows that hold it."""
    if column.kind != "number" or len(values) < _FEWEST_ROWS:
        return None
    # A value that nearly all the rows hold is also the commonest among a few of them.
    few, counts = np.unique(values[:: max(len(values) // 20, 1)], return_counts=True)
    value = float(few[counts.argmax()])
    if 2 * counts.max() < counts.sum():
        return None
    count = int(np.count_nonzero(values == value))
    if count < _NEARLY_ALL * len(values):
        return None
    held = SHARES[column.profile == value]
    was_rare = not len(held) or np.ptp(held) <= 0.05 + 1e-9
    return (value, count) if was_rare and _is_measurement(column, value) else None


def _is_measurement(column: Column, value: float) -> bool:
    """Nobody selects by one exact value out of hundreds. Zero, what a dead feed mostly sends, is
    suspect in a column of fewer."""
    if _OF_TIME.search(column.name) and column.distinct <= 366:
        return False
    if not column.distinct:  # an old model knows only its quantiles
        return value == 0 and len(np.unique(column.profile)) >= len(SHARES) - 2
    return column.distinct > (20 if value == 0 else 100)


def is_shared(values: np.ndarray, others: list[np.ndarray], times: np.ndarray | None) -> bool:
    """Whether a column belongs to something that cases share, such as a week or a shop.

    Rows with the same value then tend to be neighbours, in the table or in time, or to agree in
    one of the `others`.
    """
    order = np.argsort(values, kind="stable") if times is None else np.lexsort((times, values))
    order = order[np.isfinite(values[order])]
    repeats = np.flatnonzero(values[order[1:]] == values[order[:-1]])
    if 2 * len(repeats) < len(order) or not len(repeats):
        return False
    # One pair for each value, so that a heap of zeros does not speak for the whole column.
    _, firsts, counts = np.unique(values[order[repeats]], return_index=True, return_counts=True)
    pairs = repeats[firsts + counts // 2]
    pairs = pairs[:: -(-len(pairs) // _PAIRS)]
    first, second = order[pairs], order[pairs + 1]
    stranger = np.random.default_rng(0).choice(order, len(pairs))

    if np.mean(np.abs(second - first) == 1) > 0.5:
        return True
    if times is not None:
        usual_gap = np.ptp(times) / (counts.mean() + 1)
        if np.median(np.abs(times[second] - times[first])) < usual_gap / 10:
            return True
    for other in others:
        agree = np.mean(other[first] == other[second])
        if agree >= 0.25 and agree > 5 * np.mean(other[first] == other[stranger]) + 0.1:
            return True
    return False
