"""How one series scatters around its one-step forecasts: its zeros, and the size of its errors.

Sales come in lumps of some size at random, so a period with the mean m has none with the chance
exp(−m / lump). What is not 0 is about normal in its cube root (Wilson and Hilferty, 1931), with a
spread that grows as some power of the mean. A series that can be negative is simply normal.
"""

import math

import numpy as np

from weighup.numerics.jit import jit_inner

_ZERO_MEMORY, _ERROR_MEMORY = 40.0, 60.0  # periods in which an observation's weight falls by e


@jit_inner
def lump_size(y: np.ndarray, fitted: np.ndarray, least: float) -> float:
    """The lump with which the `fitted` means, latest first, explain the zeros of y. Else 0.

    A fitted mean counts as `least` or more.
    """
    n, decay = len(y), math.exp(-1 / _ZERO_MEMORY)
    weight = 1.0
    zeros = count = total = 0.0
    for back in range(len(fitted)):
        if not math.isnan(y[n - 1 - back]):
            zeros += weight * (y[n - 1 - back] == 0)
            total += weight * max(fitted[back], least)
            count += weight
        weight *= decay
    if zeros == 0:
        return 0.0
    zeros = min(zeros, count - 0.1)
    # The expected zeros are convex in 1 / lump. Equal means give a start that Newton never passes.
    rate = -math.log(zeros / count) * count / total
    for _ in range(4):
        weight = 1.0
        expected = slope = 0.0
        for back in range(len(fitted)):
            if not math.isnan(y[n - 1 - back]):
                mean = max(fitted[back], least)
                chance = weight * math.exp(-rate * mean)
                expected += chance
                slope += chance * mean
            weight *= decay
        step = math.log(expected / zeros) * expected / slope
        rate += step
        if step < 0.01 * rate:
            break
    return 1 / rate


@jit_inner
def error_size(
    y: np.ndarray, fitted: np.ndarray, least: float, lump: float, is_signed: bool
) -> tuple[float, float, float, float]:
    """The errors' standard deviation at a usual size, that size, the power, and their count.

    Only values other than 0 count, unless the series `is_signed`. Absolute errors are averaged, as
    one wild value would rule their squares.
    """
    n, decay = len(y), math.exp(-1 / _ERROR_MEMORY)
    weight = 1.0
    count = log_size = flat = by_root = by_size = 0.0
    for back in range(len(fitted)):
        value = y[n - 1 - back]
        if not math.isnan(value) and (is_signed or value > 0):
            size, error = 1.0, abs(value - fitted[back])
            if not is_signed:
                size = max(fitted[back], least)
                if lump > 0:
                    size /= -math.expm1(-size / lump)
                size = max(size, value / 30)
                error = 3 * size * abs((value / size) ** (1 / 3) - 1)
            count += weight
            log_size += weight * math.log(size)
            flat += weight * error
            by_root += weight * error / math.sqrt(size)
            by_size += weight * error / size
        weight *= decay
    if count == 0:
        return 0.0, least, 1.0, 0.0
    usual = math.exp(log_size / count)
    if is_signed or flat == 0:
        return 1.25 * flat / count, usual, 0.0, count
    # Each power's Laplace likelihood, against that of the square root.
    by_root *= math.sqrt(usual)
    by_size *= usual
    flat_odds = math.exp(min(count * math.log(by_root / flat), 50.0) - 1)
    size_odds = math.exp(min(count * math.log(by_root / by_size), 50.0))
    total = flat_odds + 1 + size_odds
    spread = (flat_odds * flat + by_root + size_odds * by_size) / total
    return 1.25 * spread / count, usual, (0.5 + size_odds) / total, count
