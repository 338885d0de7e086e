"""Tests of a batch's numbers against the quantiles that their column had in training."""

import numpy as np

from weighup.features.columns.continuous import MEDIAN, Q10, Q25, Q75, SHARES
from weighup.features.columns.frequencies import dominant_value, is_most


def are_years(values: np.ndarray, quantiles: np.ndarray) -> bool:
    """Calendar years move on, and that is no drift."""
    return bool(
        min(quantiles[0], values.min()) >= 1800 and max(quantiles[-1], values.max()) <= 2200
    )


def is_rescaled(sizes: np.ndarray, quantiles: np.ndarray) -> bool:
    """New units move every size by one factor. A mere selection of cases is also narrower."""
    if len(sizes) < 3:
        return False
    low, middle, high = np.log(np.quantile(sizes, [0.25, 0.5, 0.75]))
    old = np.log(quantiles)
    factor = np.exp(abs(middle - old[MEDIAN]))
    is_as_wide = high > low and high - low >= 0.6 * (old[Q75] - old[Q25])
    if not is_as_wide or factor < 1.5:
        return False
    return _mostly_beyond(sizes, quantiles, Q25 if factor >= 5 else Q10)


def is_moved(values: np.ndarray, quantiles: np.ndarray) -> bool:
    """Whether they are as widely spread as before, but somewhere else."""
    low, high = np.quantile(values, [0.25, 0.75])
    is_as_wide = high - low >= 0.7 * (quantiles[Q75] - quantiles[Q25]) > 0
    return bool(is_as_wide and _mostly_beyond(values, quantiles, Q10 - 1))


def _mostly_beyond(values: np.ndarray, quantiles: np.ndarray, innermost: int) -> bool:
    """Whether most values lie past an outer quantile, up to `innermost` from either end."""
    for place in range(innermost + 1):
        usual = max(SHARES[place], 0.005)
        for side in (values < quantiles[place], values > quantiles[-1 - place]):
            if is_most(np.count_nonzero(side), len(values), usual):
                return True
    return False


def dominant_rare_value(values: np.ndarray, quantiles: np.ndarray) -> tuple[float, int] | None:
    """A value that was rare in training and that nearly every row holds, with its count."""
    found = dominant_value(values)
    if found is None:
        return None
    value, count = found
    held = SHARES[quantiles == value]
    was_rare = not len(held) or np.ptp(held) <= 0.05 + 1e-9
    return (value, count) if was_rare else None
