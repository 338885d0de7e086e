"""Dividing dated rows into days, weeks, months, quarters or years, to report on each."""

import numpy as np

from weighup.data.table import Table
from weighup.dataset.time_column import moments
from weighup.decisions.periods import period_of

#: From the shortest. A week starts on Monday, and is named by that day.
LENGTHS = ("day", "week", "month", "quarter", "year")
UNDATED = "undated"

#: Each row's position among the names, which are in the order of time.
Split = tuple[np.ndarray, list[str]]


def case_times(table: Table, column: str) -> tuple[np.ndarray, bool]:
    """Each row's time or NaN, and whether those are seconds by the clock and not a mere count."""
    if table.kind(column) == "number":
        return moments(table, column), False
    return table.clock(column).values, True


def by_calendar(seconds: np.ndarray, length: str) -> Split:
    """Rows without a time come last, by themselves."""
    is_dated = np.isfinite(seconds)
    numbers, positions = np.unique(_numbers(seconds[is_dated], length), return_inverse=True)
    return _with_undated(positions, [_name(number, length) for number in numbers], is_dated)


def by_count(times: np.ndarray, most: int) -> Split:
    """For a time that is a number, such as a week's: each value, or `most` runs of values."""
    is_dated = np.isfinite(times)
    values, places = np.unique(times[is_dated], return_inverse=True)
    run_of_value = np.arange(len(values)) * min(most, len(values)) // max(len(values), 1)
    names = []
    for run in np.unique(run_of_value):
        first, last = values[run_of_value == run][[0, -1]]
        names.append(f"{first:.12g}" if first == last else f"{first:.12g} to {last:.12g}")
    return _with_undated(run_of_value[places], names, is_dated)


def fitting_length(seconds: np.ndarray, most: int, lengths: tuple[str, ...] = LENGTHS) -> str:
    """The shortest length that gives no more than `most` periods, or else the longest."""
    days = np.unique(seconds[np.isfinite(seconds)] // 86_400) * 86_400
    for length in lengths:
        if len(np.unique(_numbers(days, length))) <= most:
            return length
    return lengths[-1]


def _numbers(seconds: np.ndarray, length: str) -> np.ndarray:
    if length in ("day", "week"):
        return period_of(seconds, length)[0].astype(np.int64)
    months = period_of(seconds, "month")[0].astype(np.int64)
    return months // {"month": 1, "quarter": 3, "year": 12}[length]


def _name(number: int, length: str) -> str:
    if length == "quarter":
        return f"{1970 + number // 4}-Q{1 + number % 4}"
    if length == "week":
        return str(np.datetime64(int(7 * number - 3), "D"))  # 1970 began on a Thursday
    unit = {"day": "D", "month": "M", "year": "Y"}[length]
    return str(np.array(number).astype(f"datetime64[{unit}]"))


def _with_undated(positions: np.ndarray, names: list[str], is_dated: np.ndarray) -> Split:
    of_row = np.full(len(is_dated), len(names))
    of_row[is_dated] = positions
    return of_row, names if is_dated.all() else [*names, UNDATED]
