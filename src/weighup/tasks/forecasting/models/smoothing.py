"""Exponential smoothing with a damped trend and a season, averaged over its parameters.

    error = y − (level + φ·trend + season)
    level ← level + φ·trend + α·error,  trend ← φ·trend + β·error,  season ← season + γ·error

The series comes without its fixed effects, so the season follows only how those drift. Each vector
lane runs one candidate. Near forecasts weigh the candidates by their errors one step ahead, and far
ones by their errors at the horizon.
"""

import math
from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.simd import ALL_LANES, broadcast_wide, load_wide, store
from weighup.tasks.forecasting.models.lanes import (
    GROUP,
    line_through,
    log_fit,
    to_weights,
    weighted,
)

CANDIDATES = 64
#: The last periods whose one-step forecasts are kept, and the longest lead that is scored.
FITTED, LONGEST_LEAD = 192, 64

_ALPHA, _BETA, _GAMMA, _PHI, _PRIOR = range(5)
_LEVEL, _TREND, _NEAR, _FAR, _NEAR_WEIGHT, _FAR_WEIGHT, _REACH, _AHEAD, _GROWTH = range(9)


def _candidates() -> np.ndarray:
    shapes = [  # β / α, γ / (1 − α), φ, and the log prior
        (0.0, 0.0, 0.0, 0.0),
        (0.0, 0.1, 0.0, -0.5),
        (0.0, 0.35, 0.0, -0.5),
        (0.0, 0.0, 1.0, -0.7),
        (0.05, 0.0, 0.98, -1.0),
        (0.15, 0.0, 0.9, -1.0),
        (0.4, 0.0, 0.8, -1.0),
        (0.03, 0.2, 0.95, -1.5),
    ]
    rows = [
        (alpha, beta * alpha, gamma * (1 - alpha), phi, prior)
        for beta, gamma, phi, prior in shapes
        for alpha in (0.02, 0.06, 0.12, 0.2, 0.35, 0.55, 0.75, 0.97)
    ]
    return np.ascontiguousarray(np.transpose(rows))


class Smoother(NamedTuple):
    """The candidates, and space for their states, seasons and recent forecasts."""

    parameters: np.ndarray
    state: np.ndarray
    season: np.ndarray
    pending: np.ndarray
    fits: np.ndarray

    @classmethod
    def of(cls, season_levels: int) -> "Smoother":
        rows = (9, season_levels, LONGEST_LEAD, FITTED + 1)
        return cls(_PARAMETERS, *(np.empty((count, CANDIDATES)) for count in rows))


_PARAMETERS = _candidates()


@jit_inner
def _start(y: np.ndarray, trust: np.ndarray, lead: int, model: Smoother) -> None:
    """A level starts at the mean of as many values as it remembers, and a trend at the series'."""
    slope = line_through(y, trust)[0]
    for lane in range(CANDIDATES):
        phi = model.parameters[_PHI, lane]
        trend = slope if phi > 0 else 0.0
        total = count = 0.0
        for t in range(len(y)):
            total += trust[t] * (y[t] - trend * (t + 1))
            count += trust[t]
            if count * model.parameters[_ALPHA, lane] >= 1:
                break
        model.state[_LEVEL, lane] = total / count
        model.state[_TREND, lane] = trend
        model.state[_REACH, lane] = lead if phi == 1 else phi * (1 - phi**lead) / (1 - phi)


@jit_inner
def _run(
    y: np.ndarray, trust: np.ndarray, codes: np.ndarray, lead: int, first: int, model: Smoother
) -> None:
    """Filter the series with the group of candidates from `first` on."""
    n, state = len(y), model.state
    alpha = load_wide(model.parameters, (_ALPHA, first))
    beta = load_wide(model.parameters, (_BETA, first))
    gamma = load_wide(model.parameters, (_GAMMA, first))
    phi = load_wide(model.parameters, (_PHI, first))
    level = load_wide(state, (_LEVEL, first))
    trend = load_wide(state, (_TREND, first))
    reach = load_wide(state, (_REACH, first))
    near = far = zero = broadcast_wide(0.0)
    for code in range(len(model.season)):
        store(model.season, (code, first), zero, ALL_LANES)
    fading = broadcast_wide(1 - 1 / FITTED)
    slot = 0
    for t in range(n):
        weight = broadcast_wide(trust[t])
        season = load_wide(model.season, (codes[t], first))
        value = broadcast_wide(y[t]) - season
        trend = phi * trend
        level = level + trend
        store(model.fits, (min(n - 1 - t, FITTED), first), level + season, ALL_LANES)
        error = weight * (value - level)
        near = fading * near + error * error
        if t >= lead:
            miss = weight * (value - load_wide(model.pending, (slot, first)))
            far = fading * far + miss * miss
        level = level + alpha * error
        trend = trend + beta * error
        if len(model.season) > 1:
            store(model.season, (codes[t], first), season + gamma * error, ALL_LANES)
        store(model.pending, (slot, first), level + reach * trend, ALL_LANES)
        slot = slot + 1 if slot + 1 < lead else 0
    store(state, (_LEVEL, first), level, ALL_LANES)
    store(state, (_TREND, first), trend, ALL_LANES)
    store(state, (_NEAR, first), near, ALL_LANES)
    store(state, (_FAR, first), far, ALL_LANES)


@jit
def smooth(
    y: np.ndarray,
    trust: np.ndarray,
    codes: np.ndarray,
    floor: float,
    model: Smoother,
    ahead: np.ndarray,
    growth: np.ndarray,
    fitted: np.ndarray,
) -> tuple[float, float]:
    """Fill `ahead` with forecasts, and `fitted` with the last periods' own, the latest first.

    `trust` is each value's weight, 0 for a gap, and `codes` the season's levels, which run on into
    the coming periods. `floor` is a sum of squares that counts as none. `growth` gets what each
    step adds to the one-step variance, as a multiple of it. Returns that addition per step as the
    past errors show it, and the mean α.
    """
    n, state, parameters = len(y), model.state, model.parameters
    lead = max(min(len(ahead), n // 3, LONGEST_LEAD), 1)
    _start(y, trust, lead, model)
    for first in range(0, CANDIDATES, GROUP):
        _run(y, trust, codes, lead, first, model)

    near_count = far_count = 0.0
    for t in range(n):
        near_count = near_count * (1 - 1 / FITTED) + trust[t]
        far_count = far_count * (1 - 1 / FITTED) + (trust[t] if t >= lead else 0.0)
    near_weights, far_weights = state[_NEAR_WEIGHT], state[_FAR_WEIGHT]
    for lane in range(CANDIDATES):
        near = log_fit(state[_NEAR, lane], floor, near_count)
        far = log_fit(state[_FAR, lane], floor, far_count / lead)  # its errors overlap
        near_weights[lane] = parameters[_PRIOR, lane] + 0.7 * near
        far_weights[lane] = parameters[_PRIOR, lane] + 0.7 * (near / lead + far)
        state[_REACH, lane] = state[_GROWTH, lane] = 0.0
    to_weights(near_weights)
    to_weights(far_weights)

    for back in range(min(n, FITTED)):
        fitted[back] = weighted(near_weights, model.fits[back])
    for step in range(len(ahead)):
        growth[step] = weighted(near_weights, state[_GROWTH])
        season = model.season[codes[n + step]]
        for lane in range(CANDIDATES):
            reach = parameters[_PHI, lane] * (1 + state[_REACH, lane])
            state[_REACH, lane] = reach
            state[_AHEAD, lane] = state[_LEVEL, lane] + reach * state[_TREND, lane] + season[lane]
            state[_GROWTH, lane] += (
                parameters[_ALPHA, lane] + parameters[_BETA, lane] * reach
            ) ** 2
        share = min(math.sqrt(step / max(lead - 1, 1)), 1.0)
        ahead[step] = (1 - share) * weighted(near_weights, state[_AHEAD])
        ahead[step] += share * weighted(far_weights, state[_AHEAD])

    near_variance = (weighted(near_weights, state[_NEAR]) + floor) / near_count
    far_variance = weighted(far_weights, state[_FAR]) / max(far_count, 1.0)
    shown = max(far_variance / near_variance - 1, 0.0) / max(lead - 1, 1)
    return shown, weighted(near_weights, parameters[_ALPHA])
