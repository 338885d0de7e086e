"""The combined forecast, learned origin by origin.

At each test origin, and last at the series' end, the weights, the trees and the calibration are
learned from the outcomes known by then. So the test origins' forecasts are honest, and the
calibration sees only errors that were made without hindsight.
"""

from dataclasses import dataclass

import numpy as np

from weighup.tasks.forecasting.models import local
from weighup.tasks.forecasting.models.boosted import Boosted
from weighup.tasks.forecasting.models.calibration import Calibration
from weighup.tasks.forecasting.models.cases import Cases, History
from weighup.tasks.forecasting.models.combination import Combination
from weighup.tasks.forecasting.models.dependence import Scores, lasting_share
from weighup.tasks.forecasting.models.distribution import Demand
from weighup.tasks.forecasting.models.moments import error_scale

_MANY = 12  # series, from which the trees are grown
_LEARNING_CELLS = 25_000_000  # periods that are filtered for the origins that only teach
_LEARNING_STEPS = 500_000  # and the steps that they forecast
_TESTED_STEPS = 2_000_000
_CALIBRATING_STEPS = 80_000
_JOINT_STEPS = 30_000
_LIKE, _ENOUGH_CASES = 0.7, 500  # the least share of a series' present length, and of such cases
_USUAL_TRUST = 0.5


@dataclass(frozen=True, eq=False)
class Origin:
    """The forecasts of some `series` from `back` periods before their ends.

    The `belief` has a row for each series and step. `actual` and seasonal `naive` have shape
    (series, steps), and `facts` (facts, series). `lasting` is as in `dependence`.
    """

    back: int
    series: np.ndarray
    belief: Demand
    actual: np.ndarray
    naive: np.ndarray
    facts: np.ndarray
    lasting: float


@dataclass(frozen=True, eq=False)
class Rolled:
    """The `coming` forecast, and the `tests` from the earliest on. `weights` are the models' mean
    ones, and `trust` is how much of the trees' correction was taken."""

    coming: Origin
    tests: list[Origin]
    weights: np.ndarray
    trust: float


def roll(history: History, steps: int, stride: int, joint: bool = False) -> Rolled:
    """Forecast `steps` ahead, with test origins that are `stride` periods apart.

    How the steps go together is learned only for `joint` forecasts.
    """
    usable = np.flatnonzero(history.starts < history.ends)
    tests, wanted = _origins(history, usable, steps, stride)
    cases = history.cases(wanted, steps)
    scale = error_scale(cases, cases.members.mean(axis=0))
    # The forecasts as they were made, each with what had been learned before its origin.
    combined, corrections = np.zeros((2, *scale.shape))
    random_order = np.random.default_rng(0).permutation(len(cases))

    origins, cuts = [], [*tests, 0]
    for cut, next_cut in zip(cuts, [*cuts[1:], -1], strict=True):
        # The cases are in order of their origins, the earliest first.
        start, now, stop = np.searchsorted(-cases.back, [-cut, -cut + 1, -next_cut])
        past, due = cases[:start], cases[start:stop]
        known = past.known_at(cut)
        combination = Combination.fit(past, scale[:start], known, len(history.ends))
        combined[start:stop] = combination.combine(due)
        if cut == cuts[0]:
            combined[:start] = combination.combine(past)

        trust = _trust(past.actual - combined[:start], corrections[:start], scale[:start], known)
        trees = None
        if len(usable) >= _MANY:
            trees = Boosted.fit(history.series, past, combined[:start], known)
        if trees is not None:
            corrections[start:stop] = trees.correction(history.series, due, combined[start:stop])
        means = combined[:now] + trust * corrections[:now]
        means = np.maximum(means, np.where(cases.is_signed[:now], -np.inf, combined[:now] / 4))

        own = cases[start:now]
        sample = _like(own, past, random_order[random_order < start])
        calibration = Calibration.fit(past[sample], means[sample], known[sample])
        belief = calibration.belief(own, means[start:now])
        naive, facts = own.forecasts[local.NAIVE].copy(), own.facts[:, :, 0].copy()
        lasting = 0.0
        if joint and start:
            few = sample[:: 1 + len(sample) * steps // _JOINT_STEPS]
            outcomes = np.where(known[few], past.actual[few], np.nan)
            scores = Scores.of(calibration.belief(past[few], means[few]), outcomes)
            lasting = lasting_share(scores, past.facts[local.ALPHA, few, 0])
        origins.append(Origin(cut, own.series, belief, own.actual, naive, facts, lasting))
    weights = combination.weights(own).mean(axis=(0, 1))
    return Rolled(origins[-1], origins[:-1], weights, trust if trees else 0.0)


def _origins(
    history: History, usable: np.ndarray, steps: int, stride: int
) -> tuple[list[int], list[tuple[int, np.ndarray]]]:
    """The test origins, and every origin with its series, from the earliest on.

    Among very many series, the origins that only teach take a sample of them.
    """
    lengths = (history.ends - history.starts)[usable]
    length = int(np.quantile(lengths, 0.75))
    is_many = len(usable) >= _MANY
    furthest = length - max(length // 4, 3)
    most_tests = min(3 if is_many else 8, max(_TESTED_STEPS // (len(usable) * steps), 1))
    tests = [back for k in range(most_tests) if (back := steps + k * stride) <= furthest]

    cycle = history.series.cycle_lengths[0]
    count = min(16 if is_many else 32, _LEARNING_STEPS // steps)
    reach = min(furthest, max(6 * steps, 2 * count, length // 2 if length < 1500 else 0))
    apart = max(reach // count, 1)
    apart += apart > 1 and cycle > 1 and np.gcd(apart, cycle) > 1  # to start at every phase
    backs = [back for back in range(1, reach + 1, apart) if back not in tests]
    room = min(_LEARNING_CELLS // length, _LEARNING_STEPS // steps) // max(len(backs), 1)
    sample = usable
    if room < len(usable):
        sample = np.sort(np.random.default_rng(0).choice(usable, max(room, 1), replace=False))
    wanted = [(back, sample) for back in backs] + [(back, usable) for back in (*tests, 0)]
    return tests[::-1], sorted(wanted, key=lambda origin: -origin[0])


def _like(due: Cases, past: Cases, order: np.ndarray) -> np.ndarray:
    """Some past cases to calibrate on, taken in this order.

    Forecasts from a much shorter past err more, so where there are enough others they are left out.
    """
    counts = past.facts[local.COUNT, order, 0]
    shortest, short = np.quantile(due.facts[local.COUNT], [0.02, 0.1])
    is_like = counts >= _LIKE * short
    if shortest >= 6:  # or else new series are due, and the others' starts are like them
        is_like &= counts >= _LIKE * (counts + past.back[order] - due.back[0])
    if is_like.sum() >= _ENOUGH_CASES:
        order = order[is_like]
    return np.sort(order[: _CALIBRATING_STEPS // past.actual.shape[1] + 1])


def _trust(
    errors: np.ndarray, corrections: np.ndarray, scale: np.ndarray, known: np.ndarray
) -> float:
    """The share of the trees' past corrections that would have been best, drawn to the usual."""
    tried = known & (corrections != 0)
    if tried.sum() < 200:
        return _USUAL_TRUST
    error, correction = errors[tried] / scale[tried], corrections[tried] / scale[tried]
    best = error.clip(-4, 4) @ correction / (correction @ correction)
    return float(np.clip(0.7 * best + 0.3 * _USUAL_TRUST, 0, 1))
