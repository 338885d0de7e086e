"""What the models with a parameter candidate in each vector lane have in common."""

import math

import numpy as np

from weighup.numerics.jit import jit_inner
from weighup.numerics.simd import LANES, WIDE

#: The candidates that one wide vector holds. Every model's count is a multiple of it.
GROUP = LANES * WIDE


@jit_inner
def log_fit(squares: float, floor: float, count: float) -> float:
    """The Gaussian log likelihood of `count` errors, with their variance at its best."""
    return -0.5 * count * math.log(squares + floor)


@jit_inner
def to_weights(logs: np.ndarray) -> None:
    """Turn log weights into weights that add up to 1, in place."""
    largest = -math.inf
    for value in logs:
        largest = max(largest, value)
    total = 0.0
    for lane in range(len(logs)):
        logs[lane] = math.exp(logs[lane] - largest)
        total += logs[lane]
    for lane in range(len(logs)):
        logs[lane] /= total


@jit_inner
def weighted(weights: np.ndarray, values: np.ndarray) -> float:
    total = 0.0
    for lane in range(len(weights)):
        total += weights[lane] * values[lane]
    return total


@jit_inner
def line_through(y: np.ndarray, trust: np.ndarray) -> tuple[float, float]:
    """The weighted least-squares slope of y on time, and its standard error."""
    count = times = values = 0.0
    for t in range(len(y)):
        count += trust[t]
        times += trust[t] * t
        values += trust[t] * y[t]
    middle, mean = times / count, values / count
    spread = product = squares = 0.0
    for t in range(len(y)):
        spread += trust[t] * (t - middle) ** 2
        product += trust[t] * (t - middle) * (y[t] - mean)
        squares += trust[t] * (y[t] - mean) ** 2
    if count < 3:
        return 0.0, math.inf
    slope = product / spread
    return slope, math.sqrt(max(squares - slope * product, 0.0) / (count - 2) / spread)
