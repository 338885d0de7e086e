"""A cell as a reason quotes it: in the user's spelling, without digits that only a machine wrote.

Each rule is given for a column of texts and for one text, as a single case may not use Polars.
"""

import re

import numpy as np
import polars as pl

_LONG_NUMBER = r"^-?[0-9]{1,15}[.,][0-9]{7,24}([eE]-?0?[0-9]|[eE]-1[0-6])?$"
_WHOLE_NUMBER = r"^(-?[0-9]+)\.0$"  # as pandas writes whole numbers in a column with blanks
_SIGNIFICANT_DIGITS = 6
_FEWEST_DECIMALS = 2  # so that a large amount keeps its cents
_IDLE_TIME = r"([ T]00:00:00(\.0+)?|\.000+)$"  # midnight, or no fraction of a second


def short_numbers(cells: pl.Series) -> pl.Series:
    """Numbers with over six decimals are rounded, 17.0 is 17, and other cells are left alone."""
    cells = cells.str.replace(_WHOLE_NUMBER, "${1}")
    rows = cells.str.contains(_LONG_NUMBER).arg_true()
    if rows.is_empty():
        return cells
    long = cells.gather(rows)
    values = long.str.replace(",", ".", literal=True).cast(pl.Float64).to_numpy()
    short = pl.Series(_rounded(values)).cast(pl.String).str.strip_suffix(".0")
    has_comma = long.str.contains(",", literal=True)
    short = short.str.replace(".", ",", literal=True).zip_with(has_comma, short)
    return cells.clone().scatter(rows, short)


def short_number(cell: str) -> str:
    """The same for one cell.

    >>> short_number("0.8370000000000001"), short_number("1234567,8912345"), short_number("1.50")
    ('0.837', '1234567,89', '1.50')
    """
    if not re.match(_LONG_NUMBER, cell):
        return re.sub(_WHOLE_NUMBER, r"\1", cell)
    value = _rounded(np.array([float(cell.replace(",", "."))])).item()
    if value == 0 or 1e-5 <= abs(value) < 1e16:  # where Polars writes no exponent
        short = np.format_float_positional(value, trim="-")
    else:
        short = np.format_float_scientific(value, trim="-", exp_digits=1)
    return short.replace(".", ",") if "," in cell else short


def short_moments(cells: pl.Series) -> pl.Series:
    return cells.str.replace(_IDLE_TIME, "")


def short_moment(cell: str) -> str:
    """The same for one cell.

    >>> short_moment("2024-01-31 00:00:00"), short_moment("2024-01-31 09:30:00.000000")
    ('2024-01-31', '2024-01-31 09:30:00')
    """
    return re.sub(_IDLE_TIME, "", cell)


def _rounded(values: np.ndarray) -> np.ndarray:
    sizes = np.floor(np.log10(np.where(values == 0, 1, np.abs(values))))
    decimals = np.maximum(_SIGNIFICANT_DIGITS - 1 - sizes, _FEWEST_DECIMALS)
    scale = 10.0**decimals
    return np.round(values * scale) / scale + 0.0
