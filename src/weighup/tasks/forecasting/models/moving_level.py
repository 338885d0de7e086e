"""The level around which a series' effects are measured."""

import math

import numpy as np

from weighup.numerics.jit import jit_inner


@jit_inner
def moving_level(
    y: np.ndarray,
    effect: np.ndarray,
    multiplies: bool,
    window: int,
    running: np.ndarray,
    level: np.ndarray,
) -> None:
    """The centred moving average of y without its effects, carried on straight at both ends."""
    n, totals, counts = len(y), running[0], running[1]
    total = count = totals[0] = counts[0] = 0.0
    for t in range(n):
        if not math.isnan(y[t]):
            total += y[t] if multiplies else y[t] - effect[t]
            count += effect[t] if multiplies else 1.0
        totals[t + 1], counts[t + 1] = total, count
    half = window // 2
    inside = n - 2 * half
    if inside < 2:
        for t in range(n):
            level[t] = total / count
        return
    # An even window is the mean of two, so that it has a centre.
    even = 1 - window % 2
    _window_means(totals, counts, 2 * half, even, level[half : n - half])
    reach = min(window, inside - 1)
    for edge, way in ((half, -1), (n - half - 1, 1)):
        anchor = level[edge]
        slope = (anchor - level[edge - way * reach]) / reach
        for step in range(1, half + 1):
            value = anchor + slope * step
            level[edge + way * step] = (
                min(max(value, anchor / 2), 2 * anchor) if multiplies else value
            )


@jit_inner
def _window_means(
    totals: np.ndarray, counts: np.ndarray, span: int, even: int, means: np.ndarray
) -> None:
    """From running sums. The slices start where the loop does, so that it vectorises."""
    total_end, total_inner, total_start = (
        totals[span + 1 :],
        totals[span + 1 - even :],
        totals[even:],
    )
    count_end, count_inner, count_start = (
        counts[span + 1 :],
        counts[span + 1 - even :],
        counts[even:],
    )
    for t in range(len(means)):
        total = (total_end[t] - totals[t]) + (total_inner[t] - total_start[t])
        count = (count_end[t] - counts[t]) + (count_inner[t] - count_start[t])
        means[t] = total / count
