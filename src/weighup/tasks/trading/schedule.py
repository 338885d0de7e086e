"""How long a row's period is, and on which rows to trade."""

import numpy as np

from weighup.errors import InputError, check_range
from weighup.tasks.trading.options import PER_YEAR
from weighup.tasks.trading.quotes import DAY, Quotes

TRADING_DAYS = 252
FEWEST_ROWS = 24

_USUAL = np.array([1, 2, 4, 12, 26, 52, TRADING_DAYS, 365])


def periods_per_year(quotes: Quotes, stated: float | None) -> tuple[float, bool]:
    """How many rows make a year, and whether that is only assumed.

    The first rows settle it, so that no later row can change an earlier trade.
    """
    if stated is not None:
        return float(check_range("periods_per_year", stated, 0.1, 1e6)), False
    gaps = np.diff(quotes.moments)
    first = gaps[:FEWEST_ROWS]
    step = float(np.median(first))
    if not 0.3 < np.median(gaps[-FEWEST_ROWS:]) / step < 3:
        raise InputError(
            "The first rows and the last are not equally far apart, as when monthly prices are "
            "followed by daily ones. Keep rows of one kind."
        )
    if quotes.is_dated:
        if step < 0.8 * DAY:
            raise InputError(
                "The rows are less than a day apart. Give one closing price a day, or say how "
                "many rows make a year with --periods-per-year."
            )
        if step < 1.5 * DAY:
            return (365.0 if first.max() < 1.5 * DAY else float(TRADING_DAYS)), False
        count = 365.25 * DAY / step
    elif 1600 < quotes.moments[0] < 2200 and (step < 1 or "year" in quotes.times.name.lower()):
        count = 1 / step
    elif 160_000 < quotes.moments[0] < 220_000 and set(first) == {1, 89}:  # such as 202412
        count = 12
    else:
        named = [count for unit, count in PER_YEAR.items() if unit in quotes.times.name.lower()]
        return float(named[0] if named else TRADING_DAYS), True
    nearest = _USUAL[np.abs(np.log(_USUAL / count)).argmin()]
    return float(nearest if abs(np.log(nearest / count)) < 0.15 else count), False


def rows_in(every: str | int, per_year: float) -> int:
    """About how many rows there are from one chance to trade to the next."""
    if isinstance(every, int):
        return every
    return max(1, round(per_year / PER_YEAR.get(every, TRADING_DAYS)))


def trading_rows(quotes: Quotes, every: str | int, per_year: float, start: int) -> np.ndarray:
    """Whether each row is one to trade on: the `start`, and then the first of each week, say.

    The last row of a week would need the next row's date to be recognised.
    """
    rows = np.arange(len(quotes.moments))
    if isinstance(every, int) or not quotes.is_dated:
        spans = (rows - start) // rows_in(every, per_year)
    else:
        days = (quotes.moments // DAY).astype(np.int64)
        months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
        weeks = (days + 3) // 7  # day 0 was a Thursday
        by_unit = {"day": days, "week": weeks, "month": months, "quarter": months // 3}
        spans = by_unit.get(every, months // 12)
    is_first = np.diff(spans, prepend=spans[0]) != 0
    return (is_first & (rows > start)) | (rows == start)
