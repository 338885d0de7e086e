"""Every aggregate, written once: a batch and a single case both call `describe`.

One key's *ledger* has a line for each of its rows, in the order of time. A line holds the row's
time, a mark that is the caller's own, and for each quantity its value, the running count of its
values, and their running total. A window's aggregate is the difference of two lines, so it takes
the same time however many rows the window holds.
"""

import numpy as np

from weighup.history.recipe import STATISTICS
from weighup.numerics.jit import jit_exact

COUNT, NEW, SINCE_FIRST, SINCE_LAST, TOTAL, MEAN, SHARE, RATIO, EXCESS, LAST = range(10)
LAST_SHARE, SINCE_MARKED, SINCE_FIRST_MARKED = range(10, len(STATISTICS))

#: A line's first places, and the three that each quantity has from `first_place` on.
TIME, MARK = 0, 1
VALUE, SEEN, SUM = 0, 1, 2

#: The places of a row in `describe`'s `windows`, and in its `features`.
LENGTH, IS_DELAYED = 0, 1
STATISTIC, QUANTITY, WINDOW = 0, 1, 2

#: A total that is this small beside the running totals is their rounding error.
_ROUNDING = 1e-13


def line_width(quantities: int) -> int:
    return 2 + 3 * quantities


@jit_exact
def first_place(quantity: int) -> int:
    return 2 + 3 * quantity


@jit_exact
def accumulate(ledger: np.ndarray, start: int, stop: int) -> None:
    """Work out the running counts and totals of some lines, from their values."""
    for place in range(first_place(0), ledger.shape[1], 3):
        seen = ledger[start - 1, place + SEEN] if start else 0.0
        total = ledger[start - 1, place + SUM] if start else 0.0
        for line in range(start, stop):
            value = ledger[line, place + VALUE]
            if value == value:
                seen += 1.0
                total += value
            ledger[line, place + SEEN] = seen
            ledger[line, place + SUM] = total


@jit_exact
def lines_below(ledger: np.ndarray, place: int, lines: int, limit: float, guess: int) -> int:
    """How many of the first `lines` are below the `limit` at a place where they never fall.

    The answer for the previous case is a good `guess`, as cases mostly come in order.
    """
    low, high = 0, lines
    if guess <= lines and (guess == 0 or ledger[guess - 1, place] < limit):
        low = guess
        for _ in range(4):
            if low == lines or ledger[low, place] >= limit:
                return low
            low += 1
    while low < high:
        middle = (low + high) // 2
        if ledger[middle, place] < limit:
            low = middle + 1
        else:
            high = middle
    return low


@jit_exact
def just_after(time: float) -> float:
    """A limit below which this very time is, and no later one that a clock could tell from it."""
    return time + 4e-16 * abs(time) + 1e-9


@jit_exact
def _between(ledger: np.ndarray, place: int, start: int, stop: int) -> float:
    """How much a running count or total grows over some lines."""
    if stop <= start:
        return 0.0
    after = ledger[stop - 1, place]
    growth = after - ledger[start - 1, place] if start else after
    return growth if abs(growth) > _ROUNDING * abs(after) else 0.0


@jit_exact
def _mean(ledger: np.ndarray, place: int, start: int, stop: int) -> float:
    seen = _between(ledger, place + SEEN, start, stop)
    return _between(ledger, place + SUM, start, stop) / seen if seen else np.nan


@jit_exact
def _statistic(
    ledger: np.ndarray, statistic: int, place: int, start: int, stop: int, time: float, own: float
) -> float:
    """Of the lines from `start` to `stop`, for a case at this `time` that has its `own` value."""
    if statistic == COUNT:
        return float(stop - start)
    if statistic == TOTAL:
        return _between(ledger, place + SUM, start, stop)
    if statistic == NEW:
        return 1.0 if stop == start else 0.0
    if stop == start:
        return np.nan
    if statistic in (LAST, LAST_SHARE):
        start = lines_below(ledger, TIME, stop, ledger[stop - 1, TIME], stop - 1)
    if statistic in (MEAN, LAST):
        return _mean(ledger, place, start, stop)
    if statistic in (SHARE, LAST_SHARE):
        return _between(ledger, place + SUM, start, stop) / (stop - start)
    if statistic == RATIO:
        mean = _mean(ledger, place, start, stop)
        return min(max(own / mean, -1e30), 1e30) if mean > 0 and own == own else np.nan
    if statistic == EXCESS:
        return own - _mean(ledger, place, start, stop)
    if statistic == SINCE_FIRST:
        return time - ledger[start, TIME]
    if statistic == SINCE_LAST:
        return time - ledger[stop - 1, TIME]

    # A flag's running total goes up by 1 at each marked line.
    marked = _between(ledger, place + SUM, start, stop)
    if marked == 0:
        return np.nan
    total = ledger[stop - 1, place + SUM]
    if statistic == SINCE_FIRST_MARKED:
        total -= marked - 1
    return time - ledger[lines_below(ledger, place + SUM, stop, total, stop + 1), TIME]


@jit_exact
def describe(
    ledger: np.ndarray,
    lines: int,
    time: float,
    cutoff: float,
    own: np.ndarray,
    windows: np.ndarray,
    features: np.ndarray,
    constants: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    """A case's features, from those of the ledger's first `lines` that are before it.

    A window holds the rows from its length before the case's `time`, up to but not at that time. A
    delayed window ends at the `cutoff` instead, and holds the rows at it. `own` has the case's
    quantities. `constants` has, for each feature, the unit by which it is divided and the time
    before which it is unknown. `bounds` is scratch space, two longer than `windows`.
    """
    before = bounds[0] = lines_below(ledger, TIME, lines, time, bounds[0])
    known = before
    if cutoff < time:
        known = bounds[1] = lines_below(ledger, TIME, before, just_after(cutoff), bounds[1])
    for window in range(len(windows)):
        if windows[window, IS_DELAYED]:
            opening = cutoff - windows[window, LENGTH]
            opening = just_after(opening) if cutoff < time else opening
            bounds[2 + window] = lines_below(ledger, TIME, known, opening, bounds[2 + window])
        else:
            opening = time - windows[window, LENGTH]
            bounds[2 + window] = lines_below(ledger, TIME, before, opening, bounds[2 + window])

    for feature in range(len(features)):
        window, quantity = features[feature, WINDOW], features[feature, QUANTITY]
        stop = known if windows[window, IS_DELAYED] else before
        value = _statistic(
            ledger,
            features[feature, STATISTIC],
            first_place(quantity),
            bounds[2 + window],
            stop,
            time,
            own[quantity] if len(own) else np.nan,
        )
        out[feature] = value / constants[feature, 0] if time >= constants[feature, 1] else np.nan
