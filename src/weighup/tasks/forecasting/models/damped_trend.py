"""The dynamic linear model with a damped trend, averaged over its variances.

    y = level + noise,  level′ = level + φ·slope + disturbance,  slope′ = φ·slope + disturbance

Each vector lane runs the Kalman filter of one candidate, and the likelihoods weigh their forecasts.
Unlike smoothing, it knows how little a short or broken series tells of its level and slope.
"""

import math
from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.simd import ALL_LANES, broadcast_wide, load_wide, store
from weighup.tasks.forecasting.models.lanes import GROUP, log_fit, to_weights, weighted

CANDIDATES = 32
#: The last periods that are filtered. The product of so many variances cannot overflow.
WINDOW = 256

_NOISE, _LEVEL_VARIANCE, _SLOPE_VARIANCE, _PHI, _FIRST_SLOPE_VARIANCE = range(5)
_LEVEL, _SLOPE, _SQUARES, _PRODUCT, _WEIGHT = range(5)


def _candidates() -> np.ndarray:
    slopes = [(0.0, 1.0, 10.0), (0.001, 0.98, 0.1), (0.02, 0.9, 0.3), (0.0, 0.0, 0.0)]
    rows = [
        (1 - share, share, *slope)
        for slope in slopes
        for share in (0.0, 0.003, 0.015, 0.05, 0.15, 0.4, 0.7, 0.99)
    ]
    return np.ascontiguousarray(np.transpose(rows))


class DampedTrend(NamedTuple):
    """The candidates, and space for their states."""

    parameters: np.ndarray
    state: np.ndarray

    @classmethod
    def of(cls) -> "DampedTrend":
        return cls(_PARAMETERS, np.empty((5, CANDIDATES)))


_PARAMETERS = _candidates()


@jit_inner
def _filter(y: np.ndarray, trust: np.ndarray, first: int, model: DampedTrend) -> None:
    """The group of candidates from `first` on. The level starts at y[0]."""
    noise = load_wide(model.parameters, (_NOISE, first))
    level_step = load_wide(model.parameters, (_LEVEL_VARIANCE, first))
    slope_step = load_wide(model.parameters, (_SLOPE_VARIANCE, first))
    phi = load_wide(model.parameters, (_PHI, first))
    slope = covariance = squares = broadcast_wide(0.0)
    product = one = broadcast_wide(1.0)
    level = broadcast_wide(y[0])
    level_variance = noise / broadcast_wide(trust[0])
    slope_variance = load_wide(model.parameters, (_FIRST_SLOPE_VARIANCE, first))
    for t in range(1, len(y)):
        slope = phi * slope
        level = level + slope
        slope_variance = phi * phi * slope_variance
        covariance = phi * covariance
        level_variance = level_variance + covariance + covariance + slope_variance + level_step
        covariance = covariance + slope_variance
        slope_variance = slope_variance + slope_step
        if trust[t] > 0:
            weight = broadcast_wide(trust[t])
            variance = weight * level_variance + noise
            precision = weight / variance
            error = broadcast_wide(y[t]) - level
            squares = squares + error * error * precision
            product = product * variance
            level = level + level_variance * precision * error
            slope = slope + covariance * precision * error
            slope_variance = slope_variance - covariance * covariance * precision
            left = one - level_variance * precision
            covariance = covariance * left
            level_variance = level_variance * left
    store(model.state, (_LEVEL, first), level, ALL_LANES)
    store(model.state, (_SLOPE, first), slope, ALL_LANES)
    store(model.state, (_SQUARES, first), squares, ALL_LANES)
    store(model.state, (_PRODUCT, first), product, ALL_LANES)


@jit
def follow_trend(
    y: np.ndarray, trust: np.ndarray, floor: float, model: DampedTrend, ahead: np.ndarray
) -> None:
    """Fill `ahead`. `trust` is 0 for a gap, and `floor` a sum of squares that counts as none."""
    start = max(len(y) - WINDOW, 0)
    while trust[start] == 0:  # the last value is never a gap
        start += 1
    state, weights = model.state, model.state[_WEIGHT]
    for first in range(0, CANDIDATES, GROUP):
        _filter(y[start:], trust[start:], first, model)
    count = 0.0
    for t in range(start + 1, len(y)):
        count += trust[t] > 0
    for lane in range(CANDIDATES):
        weights[lane] = log_fit(state[_SQUARES, lane], floor, count)
        weights[lane] -= 0.5 * math.log(max(state[_PRODUCT, lane], 1e-300))
    to_weights(weights)
    for step in range(len(ahead)):
        for lane in range(CANDIDATES):
            state[_SLOPE, lane] *= model.parameters[_PHI, lane]
            state[_LEVEL, lane] += state[_SLOPE, lane]
        ahead[step] = weighted(weights, state[_LEVEL])
