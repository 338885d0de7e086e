"""Estimating from which time on a table's outcomes are not all in.

An outcome that is not yet reported is recorded as the usual one. So the rate of the others is level
among the old cases, and then falls to almost nothing at the newest. Such a *ramp* is fitted to the
periods' counts by Poisson likelihood. Drift does not end so low, a new level lasts, and seasons and
waves leave residuals that are as large as the fall.
"""

from dataclasses import dataclass

import numpy as np

_PERIODS = 40  # of about equal weight
_FEWEST_RIPE_PERIODS = 3
_FEWEST_EVENTS = 30
#: The shares of the old rate at which a ramp may end.
_FLOORS = np.array([0.001, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8])
_HIGHEST_FLOOR = 0.2  # a fall that ends higher is taken for drift
_LASTING = 0.25  # the share of the cases from which a low rate, if not nothing, is a new level
#: The deviance that a ramp must explain, in units of the periods' own long-run dispersion.
_LEAST_EVIDENCE = 18
_RIPE = 0.9  # the share of the old rate down to which a period is kept
_LEAST_KEPT = 0.2  # of the cases


@dataclass(frozen=True)
class UnripeTail:
    """The cases after the time `until`. The rates are those of the outcomes but the `usual` one."""

    until: float
    usual: int
    rate_before: float
    rate_after: float
    #: Whether the rate falls among the earlier cases too, which are kept as there are no others.
    starts_earlier: bool


@dataclass(frozen=True, eq=False)
class _Ramp:
    """Each period's `ripeness` is its rate as a share of the old one, down to the `floor`."""

    ripeness: np.ndarray
    floor: float


def find_unripe_tail(
    labels: np.ndarray, weight: np.ndarray, times: np.ndarray
) -> UnripeTail | None:
    """The tail, if there plainly is one. `labels` are positions, and a time may be NaN."""
    dated = np.isfinite(times)
    labels, weight, times = labels[dated].astype(np.intp), weight[dated], times[dated]
    if not len(labels):
        return None
    usual = int(np.bincount(labels, weight).argmax())
    is_event = labels != usual
    if is_event.sum() < _FEWEST_EVENTS or not _ends_low(is_event, weight, times):
        return None

    ends, period_of_row = _periods(times, weight)
    if len(ends) <= _FEWEST_RIPE_PERIODS:
        return None
    # Unequal weights are scaled so that the events add up to their effective number.
    scale = weight[is_event].sum() / (weight[is_event] ** 2).sum()
    cases = scale * np.bincount(period_of_row, weight)
    events = scale * np.bincount(period_of_row, weight * is_event)
    middles = np.array([np.median(times[period_of_row == own]) for own in range(len(ends))])
    ramp = _likeliest_ramp(events, cases, middles)
    if not _is_unripe(ramp, events, cases):
        return None

    ripe = int((ramp.ripeness >= _RIPE).sum())
    fewest = int(np.searchsorted(cases.cumsum(), _LEAST_KEPT * cases.sum())) + 1
    kept = max(ripe, fewest, _FEWEST_RIPE_PERIODS)
    if kept == len(ends) or not _has_same_outcomes(labels, weight, period_of_row < kept, usual):
        return None
    return UnripeTail(
        until=float(ends[kept - 1]),
        usual=usual,
        rate_before=events[:kept].sum() / cases[:kept].sum(),
        rate_after=events[kept:].sum() / cases[kept:].sum(),
        starts_earlier=ripe < kept,
    )


def _ends_low(is_event: np.ndarray, weight: np.ndarray, times: np.ndarray) -> bool:
    """A quick first look, which spares most tables the rest."""
    newest = times >= np.quantile(times, 0.9, method="higher")
    rate = np.average(is_event, weights=weight)
    return bool(np.average(is_event[newest], weights=weight[newest]) < 0.75 * rate)


def _periods(times: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each period's last time, and each row's period. Rows of one time stay together."""
    distinct, places = np.unique(times, return_inverse=True)
    running = np.bincount(places, weight).cumsum()
    cuts = np.searchsorted(running, np.arange(1, _PERIODS) * running[-1] / _PERIODS)
    ends = np.unique([*distinct[cuts], distinct[-1]])
    return ends, np.searchsorted(ends, times)


def _likeliest_ramp(events: np.ndarray, cases: np.ndarray, middles: np.ndarray) -> _Ramp:
    """Of all that are level to one period, fall in a line to a later one, and are level again."""
    starts, ends = np.triu_indices(len(middles), 1)
    lengths = middles[ends] - middles[starts]
    fallen = ((middles - middles[starts, None]) / lengths[:, None]).clip(0, 1)
    ripeness = 1 - (1 - _FLOORS[:, None, None]) * fallen  # (floors, ramps, periods)
    # The log likelihood, at the old rate that is best for each ramp.
    fits = np.log(ripeness) @ events - events.sum() * np.log(ripeness @ cases)
    floor, ramp = np.unravel_index(fits.argmax(), fits.shape)
    return _Ramp(ripeness[floor, ramp], float(_FLOORS[floor]))


def _is_unripe(ramp: _Ramp, events: np.ndarray, cases: np.ndarray) -> bool:
    """Whether the ramp has the shape of outcomes to come, and is beyond the periods' own noise."""
    if ramp.floor > _HIGHEST_FLOOR:
        return False
    at_floor = np.isclose(ramp.ripeness, ramp.floor)
    if ramp.floor > _FLOORS[0] and cases[at_floor].sum() > _LASTING * cases.sum():
        return False

    level = cases * events.sum() / cases.sum()
    expected = ramp.ripeness * cases * events.sum() / (ramp.ripeness @ cases)
    evidence = 2 * events @ np.log(expected / level)
    residuals = ((events - expected) / np.sqrt(expected))[ramp.ripeness > _HIGHEST_FLOOR]
    return bool(evidence > _LEAST_EVIDENCE * _long_run_dispersion(residuals))


def _long_run_dispersion(residuals: np.ndarray) -> float:
    """Pearson's dispersion, widened as for an AR(1) series, since neighbours may err alike."""
    squares = max(residuals @ residuals, 1e-300)
    correlation = np.clip(residuals[1:] @ residuals[:-1] / squares, 0, 0.9)
    dispersion = squares / max(len(residuals) - 2, 1)
    return max(dispersion * (1 + correlation) / (1 - correlation), 1.0)


def _has_same_outcomes(
    labels: np.ndarray, weight: np.ndarray, is_kept: np.ndarray, usual: int
) -> bool:
    """Classes that were gathered one after another also end in one, but did not begin with it."""
    totals = np.bincount(labels, weight)
    kept = np.bincount(labels[is_kept], weight[is_kept], len(totals))
    return bool(kept[usual] >= 0.25 * kept.sum() and kept[totals > 0].all())
