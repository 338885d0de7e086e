"""Columns of a joined table that may have been filled in after the case, and so are set aside.

An export has each cell as it is today, and a row's time says only when the row began. Once every
row has run its course, no figure can tell a final status from a fact that was known at the start.
So a column that describes a state is not trusted, whatever its figures show.
"""

import numpy as np
from scipy.special import bdtr

from weighup.data.names import find_name, match_labels
from weighup.data.source import uniforms
from weighup.data.table import Table
from weighup.features import column_names
from weighup.history.planning import Log
from weighup.history.times import extent
from weighup.wording import percent

#: The stretches of newest rows that are compared with the older half, as shares of the table.
_NEWEST_SHARES = (0.02, 0.06, 0.15)
_FEWEST_NEWEST = 30
#: How much larger the share of waiting cells must be in the newest rows than in the older half.
_CLEAR_RISE = 0.4
#: The newest rows lack something if they have under this part of the older rows' share of it.
_CLEAR_FALL, _BY_CHANCE = 1 / 3, 1e-4
_MOST_LEVELS = 30  # of a column whose values may be states


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WAITING = ("pending", "open", "current", "active", "ongoing", "outstanding", "in progress")
_ENDINGS = _words(
    "closed cancelled canceled churned defaulted refunded returned reversed disputed terminated "
    "repaid settled resolved completed finished lapsed recovered foreclosed suspended deceased "
    "chargedoff writtenoff"
)
_STATES = _ENDINGS | _words(
    "status outcome result resolution disposition verdict final default churn fraud fraudulent bad "
    "chargeback active ever lifetime current latest"
)
#: What a row that begins or falls due has still to show.
_PROGRESS = _words(
    "paid late overdue arrears dpd delinquent delinquency delay balance outstanding remaining "
    "duration close resolve actual"
)
#: With one of these, a name is that of a person's standing or of what came before the row.
_NO_STATES = _words(
    "marital civil employment residential residence housing smoking prior previous prev initial "
    "original"
)
#: The values of such a column say what happened at the row's time, as "cancelled" may.
_EVENT_KINDS = _words("type kind event action activity")
#: Times at which a row is complete, and those from which it has its course still to run.
_ENDS = _ENDINGS | _words("end ended close closing cleared paid updated modified changed snapshot")
_STARTS = _words(
    "start started open opened issue issued applied application originated origination funded "
    "disbursed admitted admission booked signed due scheduled"
)


def late_in(log: Log, kept: list[str]) -> dict[str, str]:
    """In words, why each doubtful column of a joined log is so. The user vouches for `kept`."""
    signs = {}
    for column in dict.fromkeys(each.column for each in log.quantities):
        if find_name(column, kept):
            continue
        sign = _waiting_sign(log, column) if log.scale else None
        if sign := sign or state_sign(log.table, column, log.time):
            signs[column] = sign
    return signs


def state_sign(table: Table, column: str, time: str | None) -> str | None:
    """In words, why the column looks like a state that changes. `time` dates the table's rows."""
    name = column_names.words_of(column)
    moment = column_names.words_of(time or "")
    if moment & _ENDS or name & _NO_STATES:
        return None
    has_just_begun = bool(moment & _STARTS)
    if name & _STATES or column_names.names_a_loss(column) or (has_just_begun and name & _PROGRESS):
        return "its name is that of a state that can change"
    if table.kind(column) == "date" or table.column(column).n_unique() > _MOST_LEVELS:
        return None
    labels = table.labels(column)[1]
    if has_just_begun and len(labels) == 2 and _is_flag(labels):
        return f"it says yes or no of something that only began at {time!r}"
    ending = next(filter(_is_ending, labels), None)
    if ending and not name & _EVENT_KINDS:
        return f"it has the value {ending!r}, which says how something ended"
    return None


def _is_flag(labels: list[str]) -> bool:
    return sorted(match_labels(labels, ["0", "1"])) == [0, 1]


def _is_ending(label: str) -> bool:
    words = column_names.words_of(label)
    return bool(words & _ENDINGS) or column_names.names_a_loss(label) or label.lower() == "default"


def _waiting_sign(log: Log, column: str) -> str | None:
    """In words, what the newest rows of a dated table still lack in the column, if anything."""
    assert log.scale is not None
    times = log.scale.read(log.table, str(log.time))
    dated = np.flatnonzero(np.isfinite(times))
    if len(dated):
        dated = dated[times[dated] <= extent(times[dated])[1]]
    if len(dated) < 4 * _FEWEST_NEWEST:
        return None
    # The rows of one moment are shuffled, as the file may have them sorted by this very column.
    by_time = dated[np.lexsort((uniforms(0, 0, len(dated)), times[dated]))]
    counts = [max(int(share * len(by_time)), _FEWEST_NEWEST) for share in _NEWEST_SHARES]

    quantity = next(each for each in log.quantities if each.column == column)
    values = quantity.read(log.table, column)[by_time]
    words = log.table.text(column).str.strip_chars().str.to_lowercase()
    waits = words.is_in(_WAITING).fill_null(False).to_numpy()[by_time] | np.isnan(values)
    newest, older = waits[-counts[0] :].mean(), waits[: len(waits) // 2].mean()
    if newest - older >= _CLEAR_RISE:
        return f"it is blank or still open in {_compared(newest, older)}"

    if quantity.levels:
        values = log.table.labels(column)[0][by_time]
    for count in counts:
        # What a row starts with, such as 0 or "issued", is the commonest value of the newest.
        distinct, sizes = np.unique(values[-count:], return_counts=True)
        first = distinct[sizes.argmax()]
        has_moved = ~np.isnan(values) if np.isnan(first) else values != first
        if shares := _fall(has_moved, count):
            return f"it has left its first value in {_compared(*shares)}"
        is_total = not quantity.levels and not np.isnan(values).all() and not (values < 0).any()
        if is_total and (shares := _fall(values > np.nanmedian(values), count)):
            return f"it has grown past its median in {_compared(*shares)}"
    return None


def _fall(marked: np.ndarray, count: int) -> tuple[float, float] | None:
    """The marked share of the last `count` rows and of the older half, if it has clearly fallen.

    It must be lower than in any older stretch of that length, as it is not in a mere dry spell.
    """
    newest, older = marked[-count:], marked[: len(marked) // 2]
    stretches = older[: len(older) // count * count].reshape(-1, count)
    if newest.mean() > _CLEAR_FALL * older.mean() or newest.sum() >= stretches.sum(axis=1).min():
        return None
    is_sure = bdtr(newest.sum(), count, older.mean()) < _BY_CHANCE
    return (newest.mean(), older.mean()) if is_sure else None


def _compared(newest: float, older: float) -> str:
    return f"{percent(newest)} of the newest rows, against {percent(older)} of the older ones"
