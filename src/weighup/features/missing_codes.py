"""Numbers that are no measurements: a code for "missing" such as −999, or an impossible size.

Each must stand far apart from all the other values. A large value with no such sign is real.
"""

import re
from functools import lru_cache

import numpy as np

from weighup.data.table import Table
from weighup.features import column_names

_NINES = re.compile(r"9+(\.9+)?|9{2,}[78]|2147483647|2147483648|32767|32768|65535")
_ALL_NINES = [10.0**digits - 1 for digits in range(1, 13)]
_FEWEST_OTHERS = 15
_MOST_CODES = 4
_MOST_IMPOSSIBLE = 5  # different sizes in one column
_NAMED_ROWS = 5
#: No real value is this many times the next largest, unless the name says that it is a claim.
_IMPOSSIBLE = 1000


def missing_codes(values: np.ndarray, name: str) -> list[float]:
    """The values of the column `name` that stand for no value."""
    values = values[np.isfinite(values)]
    codes: list[float] = []
    while len(values) > _FEWEST_OTHERS and len(codes) < _MOST_CODES:
        low, high = float(values.min()), float(values.max())
        found = _code_above(values, high) or _code_below(values, low, name)
        found = found or _impossible(values, name)
        if not found:
            break
        codes += found
        values = values[~np.isin(values, found)]
    return sorted(codes)


def coded_rows(table: Table, column: str, unit: str | None, codes: list[float]) -> str | None:
    """The rows that hold one of the codes, as in "rows 7, 9, where -999"."""
    values = table.numbers(column, unit).values
    rows = np.flatnonzero(np.isin(values, codes))
    if not len(rows):
        return None
    lines = ", ".join(str(table.line(row)) for row in rows[:_NAMED_ROWS])
    more = f" and {len(rows) - _NAMED_ROWS:,} more" if len(rows) > _NAMED_ROWS else ""
    found = " or ".join(f"{code:,.15g}" for code in np.unique(values[rows]))
    return f"{'row' if len(rows) == 1 else 'rows'} {lines}{more}, where {found}"


def _is_nines(value: float) -> bool:
    return abs(value) >= 9 and bool(_NINES.fullmatch(f"{abs(value):.15g}"))


def _code_above(values: np.ndarray, high: float) -> list[float]:
    """The highest value and those just under it, as in 997, 998 and 999, if they are codes."""
    if high < 99 or not _is_nines(high):
        return []
    is_top = values >= high - 2
    others = values[~is_top]
    if len(others) < _FEWEST_OTHERS or high < 2 * np.abs(others).max():
        return []
    top = np.unique(values[is_top]).tolist()
    sizes = np.abs(others[others != 0])
    if len(sizes) < _FEWEST_OTHERS // 3:
        return []
    are_prices = np.mean(np.floor(sizes) % 10 == 9) > 0.3 or np.mean(sizes % 1 > 0.985) > 0.3
    return [] if are_prices else top


def _impossible(values: np.ndarray, name: str) -> list[float]:
    """The few largest values, of either sign, if a vast gap parts them from all the others."""
    if column_names.may_be_negative(name) and -values.min() >= values.max():
        return []  # a vast loss may well be real
    sizes = np.abs(values[values != 0])
    if column_names.may_be_catastrophic(name) or not len(sizes):
        return []
    floor = sizes.max()
    if floor < _IMPOSSIBLE * sizes.min():
        return []
    for _ in range(_MOST_IMPOSSIBLE):
        sizes = sizes[sizes < floor]
        if floor < 99 or len(sizes) < _FEWEST_OTHERS // 3:
            return []
        largest, is_beyond = sizes.max(), np.abs(values) >= floor
        # Among sizes that span many orders of magnitude, one more is not impossible.
        if floor >= _IMPOSSIBLE * largest and np.log(floor / largest) > 6 * np.log(sizes).std():
            has_others = np.count_nonzero(~is_beyond) >= _FEWEST_OTHERS
            return np.unique(values[is_beyond]).tolist() if has_others else []
        floor = largest
    return []


def _code_below(values: np.ndarray, low: float, name: str) -> list[float]:
    """The lowest value and those just over it, as in −9, −8 and −7, if they are codes."""
    if low > -1:
        return []
    is_bottom = values <= min(low + 2, -1)
    others = values[~is_bottom]
    if len(others) < _FEWEST_OTHERS:
        return []
    bottom = np.unique(values[is_bottom]).tolist()
    if len(bottom) > 3 or not (_is_nines(low) or low % 100 == 0 or low == -1):
        return []
    # A total loss is a real outcome, however far it lies from the gains.
    if column_names.may_be_negative(name) and not (_is_nines(low) and low <= -999):
        return []
    gap = others.min() - bottom[-1]
    spread = np.ptp(np.quantile(others, [0.01, 0.99]))
    if not spread:
        return []
    if others.min() >= 0 and (_is_nines(low) or is_bottom.sum() >= 3):
        # −1 beside 0, 1 and 2 is one more step of a scale.
        stands_apart = low <= -99 or (gap > 5 and gap > 0.2 * spread)
    else:
        stands_apart = gap > 2 * spread
    return bottom if stands_apart else []


@lru_cache(maxsize=4096)
def codes_outside(low: float, high: float) -> tuple[float, ...]:
    """The usual codes for "no value" that cannot be real in a column of this range."""
    width = high - low
    if low >= 0:
        below = [-1.0, *(-nines for nines in _ALL_NINES)]
    else:
        below = [-nines for nines in _ALL_NINES if -nines < low - width]
    # A person may be 99, and a price 999, so a positive code must be well past the largest value.
    above = [nines for nines in _ALL_NINES[1:] if nines > max(2 * high, high + width)]
    if low >= max(width / 2, 100):  # a scale that keeps far from zero, as a credit score does
        below += [0.0, *(-float(digit) for digit in range(2, 9))]
        above = [nines for nines in _ALL_NINES[1:] if nines > high + width / 5]
    return (*below, *above)
