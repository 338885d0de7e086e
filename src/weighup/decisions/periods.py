"""The groups of cases that share a capacity: those of one period, or of one value of a column.

Periods follow the wall clock, as each time is written. A week starts on Monday. A case without a
time belongs to the present.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from weighup.data.table import Table
from weighup.decisions.cost_cells import distinct_texts, group_key
from weighup.decisions.limits import Limit
from weighup.errors import InputError

_DAY = 86_400
_SECONDS = {"hour": 3600, "day": _DAY, "week": 7 * _DAY}
_SINCE_MONDAY = 3 * _DAY  # 1970 began on a Thursday


def now() -> float:
    """The local wall clock, in seconds since 1970."""
    return datetime.now().replace(tzinfo=UTC).timestamp()


def period_of(seconds: Any, period: str) -> tuple[Any, Any]:
    """The number of a moment's period, and the share of it that has passed. Also for arrays.

    >>> period_of(86_400 * 2.25, "day")
    (2.0, 0.25)
    """
    if period != "month":
        number, rest = divmod(seconds + _SINCE_MONDAY * (period == "week"), _SECONDS[period])
        return number, rest / _SECONDS[period]
    month = np.floor(seconds).astype(np.int64).astype("datetime64[s]").astype("datetime64[M]")
    start, end = (each.astype("datetime64[s]").astype(float) for each in (month, month + 1))
    return month.astype(float), (seconds - start) / (end - start)


@dataclass(frozen=True, eq=False)
class Groups:
    """`of_row` is each row's position among the `keys`, which are the same in any batch.

    `sizes` counts each group's cases in real life. Some of the rows get their part of its capacity.
    `passed` is the share of its period that had passed at each row, if the rows have times.
    """

    of_row: np.ndarray
    keys: list[Any]
    sizes: np.ndarray
    passed: np.ndarray | None = None

    @classmethod
    def of(cls, limit: Limit, table: Table | None, rows: int, time: str | None) -> "Groups":
        column = None if table is None else grouping_column(limit, table, time)
        if table is None or column is None:
            return cls(np.zeros(rows, np.intp), [None], np.array([float(rows)]))
        passed = None
        if limit.period and holds_times(table, column, time):
            seconds = table.clock(column).values
            numbers, passed = period_of(np.where(np.isnan(seconds), now(), seconds), limit.period)
            keys, of_row = np.unique(numbers, return_inverse=True)
        else:
            positions, texts = distinct_texts(table, column)
            spelled = np.array([group_key(text) for text in texts], dtype=object)
            keys, of_text = np.unique(spelled, return_inverse=True)
            of_row = of_text[positions]
        return cls(of_row, keys.tolist(), np.bincount(of_row).astype(float), passed)

    def take(self, rows: slice | np.ndarray) -> "Groups":
        passed = None if self.passed is None else self.passed[rows]
        return replace(self, of_row=self.of_row[rows], passed=passed)

    def counts(self, weight: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.of_row, weight, len(self.keys))

    def weighted(self, weight: np.ndarray) -> "Groups":
        """If each row stands for this many cases."""
        counts = self.counts()
        mean_weight = np.where(counts > 0, self.counts(weight) / counts.clip(1), 1)
        return replace(self, sizes=self.sizes * mean_weight)

    def rooms(self, count: int) -> np.ndarray:
        """Each group's places for the rows at hand. Fractions are carried to the next group."""
        counts = self.counts()
        places = np.minimum(count * (counts / self.sizes.clip(1e-300)), counts)
        return np.diff(np.floor(places.cumsum() + 1e-6), prepend=0).astype(np.intp)


def grouping_column(limit: Limit, table: Table, time: str | None) -> str | None:
    """The column that tells a row's group. None if the limit is per period and rows have no time.

    Without a time column of dates, a column with the period's own name, such as `week`, will do.
    """
    if limit.column:
        return table.require([limit.column], f'the capacity "{limit.written}" names')[0]
    assert limit.period is not None
    timed = table.find(time) if time else None
    if timed and table.kind(timed) != "number":
        return timed
    named = table.find(limit.period)
    if timed and not named:
        raise no_dates(limit, timed)
    return named


def holds_times(table: Table, column: str, time: str | None) -> bool:
    if time and table.find(time) == column:
        return table.kind(column) != "number"
    return table.kind(column) == "date"


def no_dates(limit: Limit, time: str) -> InputError:
    return InputError(
        f'The capacity "{limit.written}" needs dates, but the time column {time!r} holds numbers. '
        f'If each number is one {limit.period}, write "{limit.count} per {time}".'
    )
