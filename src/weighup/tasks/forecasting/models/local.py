"""Every model that is fitted to one series alone, for many series at many origins.

Each fit starts afresh from the values before its origin, so a past origin's forecasts are those
that could have been made then.
"""

import math
from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.tasks.forecasting.models.damped_trend import DampedTrend, follow_trend
from weighup.tasks.forecasting.models.discounting import Discounts, sparse_rate, theta
from weighup.tasks.forecasting.models.effects import Factors, Scratch, Shared, fit_effects
from weighup.tasks.forecasting.models.lanes import line_through
from weighup.tasks.forecasting.models.noise import error_size, lump_size
from weighup.tasks.forecasting.models.smoothing import FITTED, Smoother, smooth
from weighup.tasks.forecasting.models.wild_values import cap, tame

#: The members, in the order of their forecasts.
MEMBERS = (
    "exponential smoothing, with effects that multiply",
    "exponential smoothing, with effects that add",
    "a damped trend in logarithms",
    "a damped trend",
    "Theta",
    "the count model",
    "the last long cycle",
    "the last short cycle",
)
_SMOOTHED, _SMOOTHED_ADDING, _LOG_TREND, _TREND, _THETA, _SPARSE, _LONG_CYCLE, _SHORT_CYCLE = range(
    8
)

#: The other rows of a forecast: the variance's growth, the effects, and seasonal naive's values.
GROWTH, EFFECT, NAIVE = range(8, 11)
ROWS = 11

#: What is noted of a series at an origin.
(
    COUNT,
    GAP,
    LEAST,
    MOST,
    RATE,
    LUMP,
    NOISE,
    USUAL,
    POWER,
    ERRORS,
    SHOWN_GROWTH,
    ALPHA,
    NAIVE_NOISE,
    SINCE_SALE,
    RECENT_CHANCE,
    CHANCE,
    LAST,
    RECENT_MEAN,
    MIDDLE_MEAN,
    LONG_MEAN,
    WILD,
) = range(21)
FACTS = 21

_SMOOTHED_PERIODS = 1024  # and at least six cycles


class Series(NamedTuple):
    """`values` has shape (series, periods), with NaN for a gap, and `regressors` (series, columns,
    periods and the coming ones). `cycles` has the codes of the shortest and the longest season
    that drifts, and `cycle_levels` their counts. A series `is_signed` if it can be negative."""

    values: np.ndarray
    regressors: np.ndarray
    is_signed: np.ndarray
    factors: Factors
    cycles: np.ndarray
    cycle_levels: np.ndarray
    cycle_lengths: np.ndarray
    regressor_window: int


class Workspace(NamedTuple):
    effects: Scratch
    short_smoother: Smoother
    long_smoother: Smoother
    trend: DampedTrend
    discounts: Discounts
    no_sharing: Shared
    rows: np.ndarray
    last_seen: np.ndarray
    ahead: np.ndarray

    @classmethod
    def of(cls, series: Series, horizon: int) -> "Workspace":
        periods = series.values.shape[1] + horizon
        return cls(
            Scratch.of(periods, series.factors, series.regressors.shape[1]),
            Smoother.of(series.cycle_levels[0]),
            Smoother.of(series.cycle_levels[1]),
            DampedTrend.of(),
            Discounts.of(periods),
            Shared.none(series.factors, series.regressors.shape[1]),
            np.empty((7, max(periods, FITTED))),
            np.empty(series.cycle_levels.max(), np.intp),
            np.empty((ROWS, periods)),
        )


@jit_inner
def _adjust(
    y: np.ndarray, effect: np.ndarray, multiplies: bool, adjusted: np.ndarray, trust: np.ndarray
) -> None:
    """y without its effects. A period that is usually next to nothing says little of the level."""
    total = 0.0
    for t in range(len(y)):
        total += effect[t]
    usual = total / len(y)
    for t in range(len(y)):
        is_known = not math.isnan(y[t])
        value = y[t] / effect[t] if multiplies else y[t] - effect[t]
        weight = min(2 * effect[t] / usual, 1.0) if multiplies else 1.0
        adjusted[t] = value if is_known else 0.0
        trust[t] = weight if is_known else 0.0


@jit_inner
def _last_cycle(
    y: np.ndarray, codes: np.ndarray, last_seen: np.ndarray, sources: np.ndarray
) -> float:
    """Fill `sources` with each coming period's last like period. Returns such repeats' error."""
    for code in range(len(last_seen)):
        last_seen[code] = -1
    squares = count = 0.0
    for t in range(len(y)):
        if not math.isnan(y[t]):
            if last_seen[codes[t]] >= 0 and t >= len(y) - FITTED:
                squares += (y[t] - y[last_seen[codes[t]]]) ** 2
                count += 1
            last_seen[codes[t]] = t
    for step in range(len(sources)):
        source = last_seen[codes[len(y) + step]]
        sources[step] = source if source >= 0 else len(y) - 1
    return math.sqrt(squares / max(count, 1.0))


@jit_inner
def _cycle_drift(y: np.ndarray, trust: np.ndarray, length: int) -> float:
    """The last cycles' rise for each period, as far as it stands out from their noise."""
    total = squares = count = 0.0
    for t in range(max(len(y) - max(4 * length, 16), length), len(y)):
        if trust[t] > 0 and trust[t - length] > 0:
            change = y[t] - y[t - length]
            total += change
            squares += change * change
            count += 1
    return total**3 / (count**2 * squares * length) if squares > 0 else 0.0


@jit_inner
def _describe(y: np.ndarray, adjusted: np.ndarray, trust: np.ndarray, facts: np.ndarray) -> None:
    """Recent means of the adjusted values, and how often and how lately anything was sold."""
    total = mass = sales = count = 0.0
    since = -1
    for back in range(min(len(y), FITTED)):
        t = len(y) - 1 - back
        if trust[t] > 0:
            total += trust[t] * adjusted[t]
            mass += trust[t]
            sales += y[t] != 0
            count += 1
            if since < 0 and y[t] != 0:
                since = back
        if back < 1:
            facts[LAST] = total / mass
        if back < 4:
            facts[RECENT_MEAN] = total / mass
        if back < 12:
            facts[MIDDLE_MEAN] = total / mass
            facts[RECENT_CHANCE] = (sales + 0.25) / (count + 0.5)
        if back < 48:
            facts[LONG_MEAN] = total / mass
            facts[CHANCE] = (sales + 0.25) / (count + 0.5)
    facts[SINCE_SALE] = since if since >= 0 else min(len(y), FITTED)


@jit_inner
def _note_noise(
    y: np.ndarray,
    effect: np.ndarray,
    multiplies: bool,
    is_signed: bool,
    least: float,
    fitted: np.ndarray,
    facts: np.ndarray,
) -> None:
    """Note the noise around a smoother's `fitted` values, unless another's was less."""
    # The first fit is little more than the first value itself, so it is not counted.
    fitted = fitted[: max(min(len(y) - 1, FITTED), 1)]
    for back in range(len(fitted)):
        own = effect[len(y) - 1 - back]
        fitted[back] = fitted[back] * own if multiplies else fitted[back] + own
    lump = 0.0 if is_signed else lump_size(y, fitted, least)
    noise, usual, power, errors = error_size(y, fitted, least, lump, is_signed)
    if noise < facts[NOISE]:
        facts[LUMP], facts[NOISE], facts[USUAL] = lump, noise, usual
        facts[POWER], facts[ERRORS] = power, errors


@jit_inner
def _forecast_one(
    y: np.ndarray,
    start: int,
    X: np.ndarray,
    is_signed: bool,
    shared: Shared,
    series: Series,
    work: Workspace,
    steps: int,
    facts: np.ndarray,
) -> None:
    """Fill the first `steps` of `work.ahead`. y begins at period `start`, and ends in a value."""
    n, out = len(y), work.ahead
    least, most = math.inf, -math.inf
    count = size = 0.0
    for value in y:
        if not math.isnan(value):
            least, most = min(least, value), max(most, value)
            size += abs(value)
            count += 1
    size = max(size / count, 1e-100)
    floor = (1e-9 * size) ** 2
    facts[COUNT], facts[LEAST], facts[MOST], facts[RATE] = count, least, most, 0.0

    # The smoothers see the recent periods alone.
    skip = max(n - max(_SMOOTHED_PERIODS, 6 * series.cycle_lengths[1]), 0)
    recent = y[skip:]
    effect, fitted, sources = work.rows[0, : n + steps], work.rows[1], work.rows[2, :steps]
    adjusted, trust = work.rows[3, : n - skip], work.rows[4, : n - skip]
    spare, coming = work.rows[5], effect[n:]
    short_codes, long_codes = series.cycles[0, start + skip :], series.cycles[1, start + skip :]

    multiplies = not is_signed
    window, factors = series.regressor_window, series.factors
    fit_effects(
        y,
        start,
        factors,
        shared if multiplies else work.no_sharing,
        X,
        window,
        multiplies,
        work.effects,
        effect,
    )
    _adjust(recent, effect[skip:n], multiplies, adjusted, trust)
    if multiplies:
        cap(adjusted, trust)
    _describe(recent, adjusted, trust, facts)

    smoothed, growth = out[_SMOOTHED, :steps], out[GROWTH, :steps]
    facts[SHOWN_GROWTH], facts[ALPHA] = smooth(
        adjusted, trust, short_codes, floor, work.short_smoother, smoothed, growth, fitted
    )
    theta(adjusted, trust, floor, work.discounts, out[_THETA, :steps])
    rate = sparse_rate(adjusted, trust, floor, work.discounts)
    cycle = long_codes if n >= series.cycle_lengths[1] else short_codes
    facts[NAIVE_NOISE] = _last_cycle(recent, cycle, work.last_seen, sources)
    if least > 0:
        logs = spare[: len(adjusted)]
        for t in range(len(logs)):
            logs[t] = math.log(adjusted[t]) if trust[t] > 0 else 0.0
        follow_trend(logs, trust, 1e-18, work.trend, out[_LOG_TREND, :steps])
        for step in range(steps):
            out[_LOG_TREND, step] = math.exp(min(out[_LOG_TREND, step], 300.0))
        slope, error = line_through(logs, trust)
        facts[RATE] = max(slope - 4 * error, 0.0) if count >= 8 else 0.0
    else:
        follow_trend(adjusted, trust, floor, work.trend, out[_LOG_TREND, :steps])
    for step in range(steps):
        out[_SPARSE, step] = rate
        # Whether a rare sale fell in the last cycle's like period is mere chance.
        out[_LONG_CYCLE, step] = adjusted[int(sources[step])] if facts[CHANCE] > 0.6 else rate
        out[NAIVE, step] = recent[int(sources[step])]
        for member in (_SMOOTHED, _LOG_TREND, _THETA, _SPARSE, _LONG_CYCLE):
            value = out[member, step]
            out[member, step] = value * coming[step] if multiplies else value + coming[step]
        out[_SMOOTHED_ADDING, step] = out[_SMOOTHED, step]
        out[_TREND, step] = out[_LOG_TREND, step]
        out[_SHORT_CYCLE, step] = out[_LONG_CYCLE, step]
        out[EFFECT, step] = coming[step]

    facts[NOISE] = math.inf
    _note_noise(recent, effect[skip:n], multiplies, is_signed, 0.01 * size, fitted, facts)

    # Effects that add make no sense of many zeros, and cannot be borrowed from other series.
    borrows = False
    for k in range(len(X)):
        borrows |= not math.isnan(shared.slopes[k, 0])
    if multiplies and facts[CHANCE] > 0.9 and not borrows:
        # For a literal False, Numba would compile each of these helpers a second time.
        multiplies = np.bool_(False)  # type: ignore[assignment]
        fit_effects(y, start, factors, work.no_sharing, X, window, multiplies, work.effects, effect)
        _adjust(recent, effect[skip:n], multiplies, adjusted, trust)
        smoothed = out[_SMOOTHED_ADDING, :steps]
        model = work.long_smoother
        smooth(adjusted, trust, long_codes, floor, model, smoothed, spare, fitted)
        _note_noise(recent, effect[skip:n], multiplies, is_signed, 0.01 * size, fitted, facts)
        follow_trend(adjusted, trust, floor, work.trend, out[_TREND, :steps])
        _last_cycle(recent, short_codes, work.last_seen, sources)
        drift = _cycle_drift(adjusted, trust, series.cycle_lengths[0])
        for step in range(steps):
            source = int(sources[step])
            repeated = adjusted[source] + drift * (len(recent) + step - source)
            out[_SHORT_CYCLE, step] = repeated + coming[step]
            smoothed[step] += coming[step]
            out[_TREND, step] += coming[step]


@jit
def forecast_locally(
    series: Series,
    which: np.ndarray,
    origins: np.ndarray,
    shared: Shared,
    work: Workspace,
    forecasts: np.ndarray,
    facts: np.ndarray,
) -> None:
    """Forecast series `which[k]` from the periods before `origins[k]`, which must hold a value.

    `forecasts` has shape (ROWS, k, horizon), and `facts` (k, FACTS).
    """
    horizon = forecasts.shape[2]
    for k in range(len(which)):
        values = series.values[which[k]]
        start, stop = 0, origins[k]
        while math.isnan(values[start]):
            start += 1
        while math.isnan(values[stop - 1]):
            stop -= 1
        gap = origins[k] - stop
        X = series.regressors[which[k], :, start:]
        is_signed = series.is_signed[which[k]]
        y = work.rows[6, : stop - start]
        facts[k, WILD] = tame(values[start:stop], y)
        _forecast_one(y, start, X, is_signed, shared, series, work, gap + horizon, facts[k])
        facts[k, GAP] = gap
        for row in range(ROWS):
            for step in range(horizon):
                forecasts[row, k, step] = work.ahead[row, gap + step]
