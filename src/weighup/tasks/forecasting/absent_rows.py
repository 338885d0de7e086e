"""Whether a period without a row sold nothing, or was not measured."""

import numpy as np

from weighup.errors import InputError
from weighup.wording import percent

_SAMPLED_CELLS = 2_000_000
_BUSY = 20  # series or rows in a usual period, so that a period with none may have been closed
_MOST_CLOSED = 0.2  # of the periods, where the number of rows is the only evidence


def refuse_staggered_series(has_row: np.ndarray, source: str) -> None:
    """Weekly or monthly series that are dated on different days seem to miss each other's periods.

    `has_row` has shape (series, periods).
    """
    gaps = [np.diff(np.flatnonzero(own)) for own in has_row[:: 1 + len(has_row) // 200]]
    are_staggered = [
        own.min() > 1 and np.mean(own == own.min()) > 0.8 for own in gaps if len(own) > 5
    ]
    if len(are_staggered) > 1 and all(are_staggered):
        raise InputError(
            f"The series of {source} are dated on different days of the week or month. To put them "
            "on one calendar, give --every week or --every month. If the days between had no "
            "sales, give --missing zero."
        )


def closing_zeros(values: np.ndarray) -> int:
    """How many periods end the table with 0 in every series, if it never did anything like that.

    A spreadsheet's formulas write such zeros for the periods that are still to come.
    """
    if np.nan_to_num(values[:, -1]).any():
        return 0
    selling = np.count_nonzero(np.abs(values) > 0, axis=0)
    active = np.flatnonzero(selling)
    if len(active) < 4 or np.median(selling[active]) < 3:
        return 0
    count = int(len(selling) - 1 - active[-1])
    return count if count > 2 * np.diff(active).max() else 0


def closed_periods(series_counts: np.ndarray, row_counts: np.ndarray) -> np.ndarray:
    """Which periods have no row because the business was closed, and not for want of a customer.

    The arguments count, for each period, the series that have a row, and the rows.
    """
    is_idle = row_counts == 0
    if np.median(series_counts) >= _BUSY:
        return is_idle
    # Among few series, the rows may be the lines of a few large orders, and some periods have no
    # order. So none at all must also be three standard deviations under the usual number.
    one_deviation_down, usual = np.quantile(row_counts[~is_idle], [0.16, 0.5])
    is_steady = usual >= _BUSY and usual > 3 * (usual - one_deviation_down)
    return is_idle & (is_steady and is_idle.mean() <= _MOST_CLOSED)


def absent_means_zero(values: np.ndarray, absent: np.ndarray, source: str) -> bool:
    """`values` has shape (series, periods), and `absent` marks the periods without a row that lie
    between a series' first and last. Where the values leave it open, the user is asked."""
    step = max(values.size // _SAMPLED_CELLS, 1)
    values, absent = values[::step], absent[::step]
    gaps = int(absent.sum())
    known = values[~np.isnan(values)]
    if not gaps or not len(known):
        return False
    if np.count_nonzero(known == 0) > 0.02 * gaps or np.mean(known < 0) > 0.1:
        return False  # a table that writes its zeros, or a measure that has no floor

    gappy = values[absent.any(axis=1) & (~np.isnan(values)).any(axis=1)]
    known = gappy[~np.isnan(gappy)]
    are_whole = not (known % 1).any()
    ones = np.count_nonzero(known == 1)
    if are_whole and ones >= max(2, 0.03 * min(gaps, len(known))):
        return True  # counts that come right down to 1, and never reach 0

    gap_share = gaps / (gaps + len(known))
    if gaps < 5 or gap_share < 0.1:
        return False
    least, usual = np.nanquantile(gappy[:200], [0.05, 0.5], axis=1)
    come_near_zero = np.mean(least < 0.35 * usual) > 0.3
    are_packs = are_whole and np.ptp(known) > 0 and not (known % max(known.min(), 1)).any()
    if come_near_zero or are_packs or (are_whole and gap_share > 0.5):
        raise InputError(
            f"{source} has no row for {percent(gap_share)} of the periods, and its values do not "
            "show why. If nothing was sold then, give --missing zero. If the values are not known, "
            "give --missing unknown."
        )
    return False
