"""Finding the column that says when each case happened."""

import numpy as np

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.features import column_names

_FEWEST_ROWS = 40
#: As a share of the rows, and under a name that says that it is the date of an event.
_MOST_UNDATED, _MOST_UNDATED_EVENTS = 0.1, 0.4
_DAY = 86_400
_YEAR = 365.2425 * _DAY
#: A period's number that never passes this is its place in a cycle, such as the month of the year.
_CYCLES = {"quarter": 4, "month": 12, "week": 53, "day": 31, "period": 0}


def find_time(table: Table, candidates: list[str]) -> str | None:
    """The candidate that dates the cases, if any does.

    A date comes before a period's number. Of several, the one with the likeliest name is taken,
    and then the latest, as a case follows the events that describe it. A date that follows the
    case's own, such as a due date, is the last resort.
    """
    if len(table) < _FEWEST_ROWS:
        return None
    ranks = {}
    for name in candidates:
        if (claim := column_names.claim_to_date_cases(name)) == column_names.NOT_THE_CASE:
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
        most_undated = _MOST_UNDATED_EVENTS if claim == 3 else _MOST_UNDATED
        if len(known) < (1 - most_undated) * len(times):
            continue
        if _are_case_dates(known, claim) if kind == "date" else _count_time(known, name):
            ranks[name] = (claim >= 0, kind == "date", claim, np.median(known), name)
    return max(ranks, key=ranks.__getitem__, default=None)


def moments(table: Table, name: str) -> np.ndarray:
    """Numbers in the order of time: a period's own number, or seconds since 1970."""
    if table.kind(name) == "number":
        return table.numbers(name, table.unit(name)).values
    return table.dates(name).values


def _are_case_dates(seconds: np.ndarray, claim: int) -> bool:
    """Dates that span a generation, under a name that says nothing, are taken for births.

    Two dates will do, such as two months of loans, if the name is plain and each has many cases.
    """
    counts = np.unique(seconds, return_counts=True)[1]
    if len(counts) == 2:
        return claim >= 2 and bool(counts.min() >= 0.2 * len(seconds))
    return len(counts) >= 3 and (claim > 0 or np.ptp(seconds) < 25 * _YEAR)


def _are_months(distinct: np.ndarray) -> bool:
    """Whether numbers spell a year and a month, as 202401 does."""
    years, months = np.divmod(distinct, 100)
    are_valid = (years >= 1900) & (years <= 2100) & np.isin(months, np.arange(1, 13))
    return len(distinct) >= 4 and bool(are_valid.all())


def _count_time(values: np.ndarray, name: str) -> bool:
    """Whether numbers under the name of a period are the calendar's, and no duration or cycle."""
    period = column_names.period_named(name)
    distinct, counts = np.unique(values, return_counts=True)
    low, high = distinct[0], distinct[-1]
    are_years = low >= 1800 and high <= 2200
    if period in ("date", "month", "period") and _are_months(distinct):
        return True
    if name.strip().lower() in ("vintage", "cohort"):  # a wine's or a birth's spans decades
        return bool(are_years and len(distinct) >= 3 and high - low <= 15 and _is_even(counts))
    if period == "date":
        is_unix_time = (low >= 5e8 and high <= 4e9) or (low >= 5e11 and high <= 4e12)
        if not column_names.names_a_moment(name):  # "sale" or "payment" may well be an amount
            return bool(is_unix_time and "created" in name.lower())
        is_sheet_date = low >= 20_000 and high <= 60_000 and "date" in name.lower()
        # A log may count its seconds from its own start. A duration would not be in order.
        is_elapsed = high - low > _DAY and len(distinct) >= 200 and (np.diff(values) >= 0).all()
        return len(distinct) >= 5 and bool(is_unix_time or is_sheet_date or are_years or is_elapsed)
    if column_names.claim_to_date_cases(name) == 3 and are_years:
        return len(distinct) >= 3

    steps = np.diff(distinct)
    is_regular = len(steps) > 0 and np.mean(steps == steps.min()) >= 0.8
    if period == "year":
        is_long = (are_years and len(distinct) >= 4) or (low >= 50 and len(distinct) >= 8)
    else:
        is_long = high > _CYCLES[period or ""] and len(distinct) >= 20
    return bool(is_long and _is_even(counts) and is_regular)


def _is_even(counts: np.ndarray) -> bool:
    """A car's model year or a patient's day in a trial thins out. A calendar does not."""
    return bool(np.quantile(counts, 0.25) + 2 >= 0.4 * np.quantile(counts, 0.9))
