"""The effects of the calendar and of regressors on one series, around a moving level.

It is a classical decomposition, by backfitting. A season is a factor: each period has a level of
it, such as its hour on the wall clock, so a peak may be as sharp as one period. Effects add to the
level or multiply it. Each is shrunk towards none by empirical Bayes, and old cycles count for less.
"""

import math
from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit_inner
from weighup.tasks.forecasting.models.moving_level import moving_level
from weighup.tasks.forecasting.models.slopes import Regression, fit_slopes, prepare_slopes

#: The sums that are kept for each level of a factor.
_WEIGHT, _TOTAL, _SQUARES, _COUNT, _SPREAD, _CHANGE = range(6)
LEVEL_SUMS = 6

_LEAST_FACTOR = 1e-3  # a multiplying effect stays above this, so that it can be divided out
_SHARING = 8.0  # the prior precision of a series' multiple of the shared effects
_SPIKE = 14.0  # squared standard errors, beyond which an effect stands even if no other does


class Factors(NamedTuple):
    """`codes` has shape (factors, periods), and the other arrays an entry for each factor.

    `window` is the length of the moving average that is blind to the factor, and `least` how long
    a series must be to show it. An observation's weight falls by e in `memory` periods. Neighbours
    with one code are one observation, of at most `run` periods. Level 0 of an event is "none".
    A factor counts only by what its levels show beyond `doubt` standard errors of chance.
    """

    codes: np.ndarray
    levels: np.ndarray
    window: np.ndarray
    least: np.ndarray
    memory: np.ndarray
    run: np.ndarray
    is_event: np.ndarray
    doubt: np.ndarray


class Shared(NamedTuple):
    """What other series show, as a prior for effects that multiply.

    `tables` has each factor's effects at each level, as shares of the series' own level. `slopes`
    has a row for each regressor, as `slopes.pool` gives it.
    """

    tables: np.ndarray
    slopes: np.ndarray

    @classmethod
    def none(cls, factors: Factors, regressors: int) -> "Shared":
        tables = np.zeros((len(factors.levels), factors.levels.max(initial=1)))
        return cls(tables, np.full((regressors, 4), np.nan))


class Scratch(NamedTuple):
    """Space for one series: rows as long as it, sums for each level, and the regression's."""

    level: np.ndarray
    running: np.ndarray
    tables: np.ndarray
    sums: np.ndarray
    regression: Regression

    @classmethod
    def of(cls, periods: int, factors: Factors, regressors: int) -> "Scratch":
        levels = int(factors.levels.max(initial=1))
        return cls(
            np.empty(periods),
            np.empty((2, periods + 1)),
            np.empty((len(factors.levels), levels)),
            np.empty((LEVEL_SUMS, levels)),
            Regression.of(periods, regressors),
        )


@jit_inner
def _sum_by_level(
    y: np.ndarray,
    level: np.ndarray,
    effect: np.ndarray,
    multiplies: bool,
    codes: np.ndarray,
    run: int,
    memory: float,
    sums: np.ndarray,
) -> None:
    """Weighted sums of the residuals, which are shares of the fit where effects multiply."""
    weight, decay = 1.0, math.exp(-1 / memory)
    residual = exposure = 0.0
    length = 0
    for t in range(len(y) - 1, -1, -1):
        fit = level[t] * effect[t] if multiplies else level[t] + effect[t]
        if not math.isnan(y[t] - fit):
            residual += y[t] - fit
            exposure += fit if multiplies else 1.0
        length += 1
        if t == 0 or length == run or codes[t - 1] != codes[t]:
            if exposure > 0:
                code = codes[t]
                sums[_WEIGHT, code] += weight * exposure
                sums[_TOTAL, code] += weight * residual
                sums[_SQUARES, code] += weight * residual * residual / exposure
                sums[_COUNT, code] += weight
                sums[_SPREAD, code] += weight * weight * exposure
            residual = exposure = 0.0
            length = 0
        weight = max(weight * decay, 1e-9)


@jit_inner
def _estimate(sums: np.ndarray, table: np.ndarray, multiplies: bool) -> float:
    """Turn the sums into each level's whole effect and its variance, for a noise of 1.

    Returns the variance of the noise, which is the scatter within levels.
    """
    scatter = freedom = 0.0
    for code in range(len(table)):
        weight = sums[_WEIGHT, code]
        if weight > 0:
            # The residuals are around the effect so far, so their sizes are brought to no effect.
            scale = table[code] if multiplies else 1.0
            residual = sums[_TOTAL, code] / weight
            sums[_SQUARES, code] = scale * max(sums[_SQUARES, code] - weight * residual**2, 0)
            sums[_COUNT, code] = max(sums[_COUNT, code] - sums[_SPREAD, code] / weight, 0)
            sums[_SPREAD, code] *= scale / weight**2
            sums[_TOTAL, code] = table[code] + scale * residual - multiplies
            scatter += sums[_SQUARES, code]
            freedom += sums[_COUNT, code]
    return scatter / freedom if freedom > 0.5 else math.inf


@jit_inner
def _shrink(
    sums: np.ndarray,
    table: np.ndarray,
    shared: np.ndarray,
    multiplies: bool,
    is_event: bool,
    doubt: float,
) -> bool:
    """Revise each level's effect in `table`, and note the change. Returns whether any has one.

    The prior mean is a multiple of the `shared` effects, which is itself drawn towards 1.
    """
    noise, first = _estimate(sums, table, multiplies), int(is_event)
    agreement = evidence = 0.0
    for code in range(first, len(table)):
        if sums[_WEIGHT, code] > 0:
            agreement += (sums[_TOTAL, code] - shared[code]) * shared[code] / sums[_SPREAD, code]
            evidence += shared[code] ** 2 / sums[_SPREAD, code]
    multiple = max(1 + agreement / (evidence + _SHARING * noise), 0.0) if evidence else 1.0

    signal = chance = seen = 0.0
    for code in range(first, len(table)):
        if sums[_WEIGHT, code] > 0:
            signal += (sums[_TOTAL, code] - multiple * shared[code]) ** 2
            chance += noise * sums[_SPREAD, code]
            seen += 1
    prior = 0.0
    if seen:
        # Where a level has only a few sales, chance has long tails.
        kurtosis = 2 + 4 * chance / seen * multiplies
        prior = (signal - chance * (1 + doubt * math.sqrt(kurtosis / seen))) / seen

    has_effect = False
    for code in range(len(table)):
        kept = multiple * shared[code]
        own = sums[_TOTAL, code] - kept
        if sums[_WEIGHT, code] > 0 and code >= first and own != 0:
            spread = sums[_SPREAD, code]
            share = prior / (prior + noise * spread) if prior > 0 else 0.0
            if sums[_COUNT, code] > 0.1 or is_event:
                # One wild value is no spike: it shows in its level's own scatter.
                scatter = max(noise, sums[_SQUARES, code] / max(sums[_COUNT, code], 0.1))
                if own**2 > _SPIKE * scatter * spread and not (multiplies and noise * spread > 0.5):
                    share = max(share, 1 - _SPIKE / 2 * scatter * spread / own**2)
            kept += share * own
        has_effect |= kept != 0
        new = max(1 + kept, _LEAST_FACTOR) if multiplies else kept
        sums[_CHANGE, code] = new / table[code] if multiplies else new - table[code]
        table[code] = new
    return has_effect


@jit_inner
def _apply(changes: np.ndarray, codes: np.ndarray, multiplies: bool, effect: np.ndarray) -> None:
    for t in range(len(effect)):
        effect[t] = effect[t] * changes[codes[t]] if multiplies else effect[t] + changes[codes[t]]


@jit_inner
def fit_effects(
    y: np.ndarray,
    start: int,
    factors: Factors,
    shared: Shared,
    X: np.ndarray,
    regressor_window: int,
    multiplies: bool,
    scratch: Scratch,
    effect: np.ndarray,
) -> None:
    """Fill `effect`, which runs on beyond y into the coming periods.

    y begins at period `start` of the factors, and NaN in it is a gap. X has shape (regressors,
    len(effect)).
    """
    n, level, sums = len(y), scratch.level, scratch.sums
    for t in range(len(effect)):
        effect[t] = multiplies
    for factor in range(len(factors.levels)):
        table, has_effect = scratch.tables[factor], False
        for code in range(factors.levels[factor]):
            table[code] = multiplies + shared.tables[factor, code]
            has_effect |= shared.tables[factor, code] != 0
        if has_effect:
            _apply(table, factors.codes[factor, start:], multiplies, effect)
    if len(X):
        prepare_slopes(y, X, regressor_window, scratch.running, level, scratch.regression)
    sweeps = 5 if len(X) else 2
    idle = 0  # a bit for each factor that showed nothing
    for sweep in range(sweeps):
        if len(X):
            moving_level(y, effect, multiplies, regressor_window, scratch.running, level)
            is_last = sweep == sweeps - 1
            fit_slopes(y, level, X, effect, multiplies, is_last, shared.slopes, scratch.regression)
        window = 0  # of the level, while that is up to date
        for factor in range(len(factors.levels)):
            # A regressor's effect may hide a season's at first.
            if n < factors.least[factor] or (idle >> factor & 1 and not len(X)):
                continue
            if window != factors.window[factor]:
                window = factors.window[factor]
                moving_level(y, effect, multiplies, window, scratch.running, level)
            codes, table = (
                factors.codes[factor, start:],
                scratch.tables[factor, : factors.levels[factor]],
            )
            for row in range(LEVEL_SUMS):
                for code in range(len(table)):
                    sums[row, code] = 0.0
            run, memory = factors.run[factor], factors.memory[factor]
            _sum_by_level(y, level, effect, multiplies, codes, run, memory, sums)
            is_event, doubt = factors.is_event[factor], factors.doubt[factor]
            if not _shrink(sums, table, shared.tables[factor], multiplies, is_event, doubt):
                idle |= 1 << factor
            _apply(sums[_CHANGE], codes, multiplies, effect)
