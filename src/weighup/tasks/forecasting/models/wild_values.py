"""Values that would rule a series' forecast: a mistyped cell, or one huge order."""

import math

import numpy as np

from weighup.numerics.jit import jit_inner

_FEWEST = 8  # values other than 0, before any is judged


@jit_inner
def _largest(y: np.ndarray, weights: np.ndarray) -> tuple[float, float, int]:
    """The second and third largest weighted sizes, and how many are not 0. NaN counts as 0."""
    first = second = third = 0.0
    count = 0
    for t in range(len(y)):
        size = abs(y[t]) * weights[t]
        count += size > 0
        if size > third:
            third = min(size, second)
            second = max(min(size, first), second)
            first = max(size, first)
    return second, third, count


@jit_inner
def tame(values: np.ndarray, y: np.ndarray) -> float:
    """Copy the values into y, but for one that is 8 times any other, or two that are 30 times.

    Those become the series' mean without them. Returns the largest of them, or 0.
    """
    for t in range(len(y)):
        y[t] = 1.0
    second, third, count = _largest(values, y)
    has_moved = len(y) > 1 and min(abs(values[-1]), abs(values[-2])) > 30 * third
    limit = min(8 * second, 30 * third) if count >= _FEWEST and not has_moved else math.inf
    total = known = wildest = 0.0
    for t in range(len(y)):
        y[t] = values[t]
        if abs(y[t]) <= limit:
            total += y[t]
            known += y[t] != 0
        elif abs(y[t]) > abs(wildest):
            wildest = y[t]
    for t in range(len(y) if wildest else 0):
        if abs(y[t]) > limit:
            y[t] = total / known
    return wildest


@jit_inner
def cap(y: np.ndarray, trust: np.ndarray) -> None:
    """No value counts for more than three times the third largest, unless the series ends so."""
    _, third, count = _largest(y, trust)
    has_moved = len(y) > 1 and min(y[-1], y[-2]) > 3 * third
    if count >= _FEWEST and not has_moved:
        for t in range(len(y)):
            y[t] = min(y[t], 3 * third / max(trust[t], 1e-9))
