"""Signs that a column ran on with the case, as a total paid or a present age does.

Such a column is recorded when the watching stops, so it tells how long that was.
"""

import numpy as np

from weighup.distributions.spells import Spells
from weighup.numerics.order_statistics import rank_correlation

_FEWEST_ROWS, _FEWEST_VALUES = 30, 13
#: Rank correlations with the duration that no honest column has among the cases that ended, and
#: that one hardly has among those still running too, whose durations say when they began.
_SAME, _GROWING = 0.97, 0.75
_EXPLAINED = 0.93  # the share of the duration's variance that two columns give away
_MOST_COLUMNS = 200
#: A later reading is missing for at least so many short cases, with at most this share of misfits.
_FEWEST_SHORT, _MISFITS = 3, 0.05


def running_columns(columns: dict[str, np.ndarray], spells: Spells, name: str) -> dict[str, str]:
    """For each of these numbers that follows the duration, called `name`, that sign in words."""
    duration, has_ended = spells.duration, spells.ending > 0
    columns = {
        each: values for each, values in columns.items() if len(np.unique(values)) >= _FEWEST_VALUES
    }
    signs, follows = {}, {}
    for each, values in columns.items():
        ended, running = (_correlation(values, duration, rows) for rows in (has_ended, ~has_ended))
        follows[each] = np.nan_to_num(ended)
        if abs(ended) >= _SAME or (ended >= _GROWING and running >= _GROWING):
            signs[each] = f"it runs on with {name!r}"

    # A total is a rate times the duration, and a last date is the first plus the duration.
    whole = [each for each in columns if np.isfinite(columns[each]).mean() > 0.9]
    whole = [each for each in whole if each not in signs][:_MOST_COLUMNS]
    table = np.array([duration, *(columns[each] for each in whole)])
    for in_logs in (False, True):
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.log(table) if in_logs else table
        of_ended, of_running = (_explained(values[:, rows]) for rows in (has_ended, ~has_ended))
        is_telling = (of_ended >= _EXPLAINED) & ~(of_running < _EXPLAINED)
        for first, second in np.argwhere(np.triu(is_telling, 1)):
            other, blamed = sorted((whole[first], whole[second]), key=follows.__getitem__)
            if other not in signs:
                signs.setdefault(blamed, f"beside {other!r} it gives {name!r} away")
    return signs


def later_readings(columns: dict[str, np.ndarray], spells: Spells, name: str) -> dict[str, str]:
    """The same for columns such as "paid in month 6", which only cases that got so far have."""
    places = np.unique(spells.duration, return_inverse=True)[1]
    has_ended = spells.ending > 0
    signs = {}
    for each, values in columns.items():
        for state, is_empty in (("blank", np.isnan(values)), ("0", values == 0)):
            if _marks_the_shortest(is_empty, places, has_ended):
                signs[each] = f"it is {state} for just the cases with the shortest {name!r}"
    return signs


def _marks_the_shortest(marked: np.ndarray, places: np.ndarray, has_ended: np.ndarray) -> bool:
    """`places` are the durations' ranks. A column that was given up is missing for the newest
    cases, which are short too, but an older case that ended early has it."""
    count = np.count_nonzero(marked)
    fewer = min(count, len(marked) - count)
    if fewer < _FEWEST_SHORT:
        return False
    # For each cut: the unmarked rows up to it, and the marked ones beyond it.
    misfits = count + np.bincount(places, np.where(marked, -1, 1)).cumsum()
    if misfits.min() > _MISFITS * fewer:
        return False
    early = marked[has_ended & (places <= misfits.argmin())]
    return len(early) >= _FEWEST_SHORT and early.mean() >= 1 - _MISFITS


def _correlation(values: np.ndarray, duration: np.ndarray, rows: np.ndarray) -> float:
    rows = rows & np.isfinite(values)
    if rows.sum() < _FEWEST_ROWS or not np.ptp(values[rows]) or not np.ptp(duration[rows]):
        return np.nan
    return rank_correlation(values[rows], duration[rows])


def _explained(table: np.ndarray) -> np.ndarray:
    """For each pair of the later lines, the first line's R² on them, or NaN if it is unknown."""
    table = table[:, np.isfinite(table[0])]
    count = len(table) - 1
    if table.shape[1] < _FEWEST_ROWS:
        return np.full((count, count), np.nan)
    is_known = np.isfinite(table)
    filled = np.where(is_known, table, 0)
    means = filled.sum(axis=1) / is_known.sum(axis=1).clip(1)
    centred = (filled - means[:, None]) * is_known
    with np.errstate(divide="ignore", invalid="ignore"):
        centred /= np.linalg.norm(centred, axis=1, keepdims=True)
        together, own = centred[1:] @ centred[1:].T, centred[1:] @ centred[0]
        shared = np.add.outer(own**2, own**2) - 2 * together * np.outer(own, own)
        return np.where(np.abs(together) < 1 - 1e-9, shared / (1 - together**2), np.nan)
