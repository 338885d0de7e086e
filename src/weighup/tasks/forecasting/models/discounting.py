"""Forecasts from discounted means: the Theta method, and a count model for sparse demand.

A discounted mean is simple exponential smoothing that needs no starting value. Each vector lane
has one rate of forgetting, and the one-step errors weigh them.

Theta (Assimakopoulos and Nikolopoulos, 2000) is that mean with half the series' linear trend. The
count model (Teunter, Syntetos and Babai, 2011) is the chance of a sale times a sale's size, so its
forecast falls while nothing sells.
"""

import math
from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit_inner
from weighup.numerics.simd import ALL_LANES, broadcast_wide, load_wide, store
from weighup.tasks.forecasting.models.lanes import (
    GROUP,
    line_through,
    log_fit,
    to_weights,
    weighted,
)

CANDIDATES = 32

_KEPT, _LOG_ALPHA = range(2)
_MEAN, _AGE, _SQUARES, _WEIGHT = range(4)


def _candidates() -> np.ndarray:
    alphas = np.geomspace(0.01, 0.99, CANDIDATES)
    return np.array([1 - alphas, np.log(alphas)])


class Discounts(NamedTuple):
    """The candidates, and space for their states and for two more rows of the series."""

    parameters: np.ndarray
    state: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, periods: int) -> "Discounts":
        return cls(_PARAMETERS, np.empty((4, CANDIDATES)), np.empty((2, periods)))


_PARAMETERS = _candidates()


@jit_inner
def _discounted_mean(
    y: np.ndarray, trust: np.ndarray, floor: float, usual: float, doubt: float, model: Discounts
) -> tuple[float, float]:
    """The mean, averaged over the candidates, and the mean age of the values in it.

    The prior of log α is normal, around the log of the `usual` one, with the deviation `doubt`.
    """
    state, weights = model.state, model.state[_WEIGHT]
    start = 0
    while trust[start] == 0:
        start += 1
    count = 0.0
    for t in range(start + 1, len(y)):
        count += trust[t]
    for first in range(0, CANDIDATES, GROUP):
        kept = load_wide(model.parameters, (_KEPT, first))
        mean = broadcast_wide(y[start])
        mass = broadcast_wide(trust[start])
        age = squares = broadcast_wide(0.0)
        one = broadcast_wide(1.0)
        for t in range(start + 1, len(y)):
            mass = kept * mass
            age = age + one
            if trust[t] > 0:
                weight = broadcast_wide(trust[t])
                error = broadcast_wide(y[t]) - mean
                squares = squares + weight * error * error
                mass = mass + weight
                gain = weight / mass
                mean = mean + gain * error
                age = age - gain * age
        store(state, (_MEAN, first), mean, ALL_LANES)
        store(state, (_AGE, first), age, ALL_LANES)
        store(state, (_SQUARES, first), squares, ALL_LANES)
    for lane in range(CANDIDATES):
        weights[lane] = -0.5 * ((model.parameters[_LOG_ALPHA, lane] - math.log(usual)) / doubt) ** 2
        weights[lane] += log_fit(state[_SQUARES, lane], floor, 0.7 * count)
    to_weights(weights)
    return weighted(weights, state[_MEAN]), weighted(weights, state[_AGE])


@jit_inner
def theta(
    y: np.ndarray, trust: np.ndarray, floor: float, model: Discounts, ahead: np.ndarray
) -> None:
    """Fill `ahead`. `trust` is 0 for a gap, and `floor` a sum of squares that counts as none."""
    mean, age = _discounted_mean(y, trust, floor, 0.6, 2.0, model)
    drift = line_through(y, trust)[0] / 2
    for step in range(len(ahead)):
        ahead[step] = mean + drift * (age + step + 1)


@jit_inner
def sparse_rate(y: np.ndarray, trust: np.ndarray, floor: float, model: Discounts) -> float:
    """The chance of a value other than 0, times the mean of such values."""
    occurs, size_trust = model.rows[0, : len(y)], model.rows[1, : len(y)]
    sales = count = 0.0
    for t in range(len(y)):
        occurs[t] = y[t] != 0
        size_trust[t] = trust[t] * occurs[t]
        sales += size_trust[t]
        count += trust[t]
    if sales == 0:
        return 0.0
    usual = min(0.25 * sales / count, 0.1)  # it remembers a few sales, however rare they are
    chance = _discounted_mean(occurs, trust, 1e-9, usual, 0.8, model)[0]
    return chance * _discounted_mean(y, size_trust, floor, 0.08, 1.0, model)[0]
