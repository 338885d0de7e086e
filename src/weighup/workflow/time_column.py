"""Finding the column that says when each case happened."""

import numpy as np

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.workflow import column_names

_FEWEST_ROWS = 40
_MOST_UNDATED = 0.1  # as a share of the rows
_YEAR = 365.2425 * 86_400
#: A period's number that never passes this is its place in a cycle, such as the month of the year.
_CYCLES = {"quarter": 4, "month": 12, "week": 53, "day": 31, "period": 0}


def find_time(table: Table, candidates: list[str]) -> str | None:
    """The candidate that dates the cases, if any does.

    A date comes before a period's number. Of several, the one with the likeliest name is taken,
    and then the latest, as a case follows the events that describe it.
    """
    if len(table) < _FEWEST_ROWS:
        return None
    ranks = {}
    for name in candidates:
        if (claim := column_names.claim_to_date_cases(name)) < 0:
            continue
        try:
            kind = table.kind(name)
        except InputError:  # an unusable column is complained of only if the model needs it
            continue
        if kind not in ("date", "number"):
            continue
        if kind == "number" and not column_names.period_named(name):
            continue
        times = moments(table, name)
        known = times[np.isfinite(times)]
        if len(known) < (1 - _MOST_UNDATED) * len(times):
            continue
        if _are_case_dates(known, claim) if kind == "date" else _count_time(known, name):
            ranks[name] = (kind == "date", claim, np.median(known), name)
    return max(ranks, key=ranks.__getitem__, default=None)


def moments(table: Table, name: str) -> np.ndarray:
    """Numbers in the order of time: a period's own number, or seconds since 1970."""
    if table.kind(name) == "number":
        return table.numbers(name, table.unit(name)).values
    return table.dates(name).values


def _are_case_dates(seconds: np.ndarray, claim: int) -> bool:
    """Dates that span a generation, under a name that says nothing, are taken for births."""
    return len(np.unique(seconds)) >= 3 and (claim > 0 or np.ptp(seconds) < 25 * _YEAR)


def _count_time(values: np.ndarray, name: str) -> bool:
    """Whether numbers under the name of a period are the calendar's, and no duration or cycle."""
    period = column_names.period_named(name)
    distinct, counts = np.unique(values, return_counts=True)
    low, high = distinct[0], distinct[-1]
    are_years = low >= 1800 and high <= 2200
    if period == "date":
        is_unix_time = (low >= 5e8 and high <= 4e9) or (low >= 5e11 and high <= 4e12)
        is_sheet_date = low >= 20_000 and high <= 60_000 and "date" in name.lower()
        return len(distinct) >= 5 and (is_unix_time or is_sheet_date or are_years)
    if column_names.claim_to_date_cases(name) == 3 and are_years:
        return len(distinct) >= 3

    # A car's model year or a patient's day in a trial thins out at one end. A calendar does not.
    is_even = np.quantile(counts, 0.25) + 2 >= 0.4 * np.quantile(counts, 0.9)
    steps = np.diff(distinct)
    is_regular = len(steps) > 0 and np.mean(steps == steps.min()) >= 0.8
    if period == "year":
        is_long = (are_years and len(distinct) >= 4) or (low >= 50 and len(distinct) >= 8)
    else:
        is_long = high > _CYCLES[period or ""] and len(distinct) >= 20
    return bool(is_long and is_even and is_regular)
