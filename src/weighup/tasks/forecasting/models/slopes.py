"""The regressors' slopes in one series, and what many series show of them together.

A slope is estimated from how the series and the regressor move around their own moving averages
(Speckman, 1988), so a wandering level does not mislead it. It is drawn towards the other series'
slopes, or else towards 0.
"""

import math
from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit_inner
from weighup.tasks.forecasting.models.moving_level import moving_level

#: What is kept of each regressor. A slope is the effect of one width of its past range. FOUND is
#: that before any shrinking, and VARIANCE its own.
_SLOPE, _STEP, _SIZE, LEAST, WIDTH, FOUND, VARIANCE = range(7)
FACTS = 7
#: The pooled slope of a regressor, its variance between series, the largest effect that it may
#: have, and whether it is an elasticity.
_MEAN, _BETWEEN, _LARGEST, _IS_RELATIVE = range(4)
_FEWEST_SERIES = 5


class Regression(NamedTuple):
    detrended: np.ndarray
    gram: np.ndarray
    facts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, periods: int, regressors: int) -> "Regression":
        shapes = (regressors, periods), (regressors, regressors + 1), (FACTS, regressors)
        return cls(*map(np.empty, (*shapes, (2, periods))))


def pool(facts: np.ndarray) -> np.ndarray:
    """From some series' facts of one regressor, of shape (FACTS, series), by random effects.

    A regressor that is always positive, such as a price, is pooled as an elasticity.
    """
    facts = facts[:, np.isfinite(facts[VARIANCE])]
    if facts.shape[1] < _FEWEST_SERIES:
        return np.full(4, np.nan)
    is_relative = bool((facts[LEAST] > 0).all())
    per_width = facts[WIDTH] / (facts[LEAST] + facts[WIDTH] / 2 if is_relative else 1)
    slopes, variances = facts[FOUND] / per_width, facts[VARIANCE] / per_width**2
    apart = np.median(np.abs(slopes - np.median(slopes)))
    between = max((1.48 * apart) ** 2 - np.median(variances), 0.1 * np.median(variances), 1e-200)
    weights = 1 / (variances + between)
    mean = weights @ slopes / weights.sum()
    return np.array([mean, between, 2 * abs(mean) * np.median(per_width), is_relative])


@jit_inner
def prepare_slopes(
    y: np.ndarray,
    X: np.ndarray,
    window: int,
    running: np.ndarray,
    level: np.ndarray,
    work: Regression,
) -> None:
    """Note each regressor's past range, and take its moving average from it."""
    n, no_effect = len(y), work.rows[0]
    for k in range(len(X)):
        x = work.detrended[k, :n]
        least, most = math.inf, -math.inf
        for t in range(n):
            x[t] = math.nan if math.isnan(y[t]) else X[k, t]
            no_effect[t] = 0.0
            if not math.isnan(x[t]):
                least, most = min(least, x[t]), max(most, x[t])
        moving_level(x, no_effect, False, window, running, level)
        varies = most - least > 1e-6 * max(abs(least), abs(most))
        for t in range(n):
            apart = (x[t] - level[t]) / (most - least)
            x[t] = apart if varies and not math.isnan(apart) else 0.0
        work.facts[_SLOPE, k] = 0.0
        work.facts[LEAST, k] = least
        work.facts[WIDTH, k] = most - least if varies else 0.0


@jit_inner
def _newton_step(
    y: np.ndarray, level: np.ndarray, effect: np.ndarray, multiplies: bool, work: Regression
) -> None:
    """Note each slope's step and variance. One that follows from earlier ones gets no step."""
    n, gram, x = len(y), work.gram, work.detrended
    count, steps, sizes = len(gram), work.facts[_STEP], work.facts[_SIZE]
    weights, residuals = work.rows[0], work.rows[1]
    squares = seen = 0.0
    for t in range(n):
        fit = level[t] * effect[t] if multiplies else level[t] + effect[t]
        counts = not math.isnan(y[t] - fit) and (fit > 0 or not multiplies)
        weights[t] = (fit if multiplies else 1.0) if counts else 0.0
        residuals[t] = y[t] - fit if counts else 0.0
        if counts:
            squares += residuals[t] ** 2 / weights[t]
            seen += 1
    for k in range(count):
        for j in range(k, count):
            total = 0.0
            for t in range(n):
                total += weights[t] * x[k, t] * x[j, t]
            gram[k, j] = total
        total = 0.0
        for t in range(n):
            total += residuals[t] * x[k, t]
        gram[k, count] = total
        sizes[k] = gram[k, k]

    noise = squares / max(seen - count - 1, 1)
    for k in range(count):  # Gaussian elimination, in the user's order
        work.facts[VARIANCE, k] = noise / gram[k, k]
        if gram[k, k] <= 1e-6 * sizes[k] or seen < k + 4:
            gram[k, k] = work.facts[VARIANCE, k] = math.inf
        for j in range(k + 1, count):
            for column in range(j, count + 1):
                gram[j, column] -= gram[k, j] / gram[k, k] * gram[k, column]
        if seen < k + 4:
            sizes[k] = 0.0
    for k in range(count - 1, -1, -1):
        total = gram[k, count]
        for j in range(k + 1, count):
            total -= gram[k, j] * steps[j]
        steps[k] = total / gram[k, k]


@jit_inner
def fit_slopes(
    y: np.ndarray,
    level: np.ndarray,
    X: np.ndarray,
    effect: np.ndarray,
    multiplies: bool,
    is_last: bool,
    pooled: np.ndarray,
    work: Regression,
) -> None:
    """Take one Newton step, and put it into `effect`. The last one is drawn to the prior."""
    _newton_step(y, level, effect, multiplies, work)
    facts = work.facts
    for k in range(len(X)):
        least, width, variance = facts[LEAST, k], facts[WIDTH, k], facts[VARIANCE, k]
        step = min(max(facts[_STEP, k], -1.0), 1.0) if multiplies else facts[_STEP, k]
        slope = facts[FOUND, k] = facts[_SLOPE, k] + step
        unit = least + width / 2 if pooled[k, _IS_RELATIVE] == 1 else 1.0
        if is_last and not math.isnan(pooled[k, _MEAN]) and unit > 0:
            usual, largest = pooled[k, _MEAN] / unit, pooled[k, _LARGEST]
            if facts[_SIZE, k] == 0:  # the series' own past says nothing
                for t in range(len(effect)):
                    effect[t] *= math.exp(min(max(usual * (X[k, t] - least), -largest), largest))
            elif math.isfinite(variance):
                between = pooled[k, _BETWEEN] * (width / unit) ** 2
                slope += (usual * width - slope) * variance / (variance + between)
        elif is_last and slope != 0:
            slope *= max(1 - 2 * variance / slope**2, 0.0)
        step, facts[_SLOPE, k] = slope - facts[_SLOPE, k], slope
        if step == 0:
            continue
        # An effect is followed for one more width of the range than it was seen.
        for t in range(len(effect)):
            change = step * (min(max((X[k, t] - least) / width, -1.0), 2.0) - 0.5)
            effect[t] = effect[t] * math.exp(change) if multiplies else effect[t] + change
