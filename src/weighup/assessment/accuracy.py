"""How well probabilities match outcomes, whatever the costs."""

from dataclasses import dataclass

import numpy as np

from weighup.assessment.intervals import FEWEST_PEOPLE, Interval, Sample
from weighup.distributions.base import Distribution
from weighup.distributions.categorical import Categorical

_LEVELS = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
#: Among more classes, any one has a chance near 0 in nearly every case, which would flatter.
_MANY_CLASSES = 20


@dataclass(frozen=True)
class Accuracy:
    """Classes are scored by log loss, and numbers by the median's absolute error.

    `skill` is the share of a constant forecast's loss that is avoided. `promised` and `observed`
    are the calibration curve: of the outcome in focus, or of falling below a number's quantiles.
    Of many classes it is the curve `of_likeliest`: of each case's likeliest one.
    `coverage` is how often a number fell in its 90% interval.
    """

    skill: Interval
    log_loss: float | None
    absolute_error: float | None
    coverage: float | None
    calibration_error: float
    promised: list[float]
    observed: list[float]
    of_likeliest: bool = False


def accuracy(belief: Distribution, y: np.ndarray, sample: Sample, focus: int) -> Accuracy:
    if isinstance(belief, Categorical):
        return _of_classes(belief.probabilities, y.astype(np.intp), sample, focus)
    quantiles = belief.quantiles(_LEVELS[None])
    error = np.abs(y - quantiles[:, 5])
    constant = np.abs(y - np.median(y))
    covered = sample.mean((quantiles[:, 0] <= y) & (y <= quantiles[:, -1]))
    # An outcome equal to a quantile, as in a point mass, counts for whichever side it should.
    below = np.array([sample.mean(y < quantile) for quantile in quantiles.T])
    up_to = np.array([sample.mean(y <= quantile) for quantile in quantiles.T])
    observed = _LEVELS.clip(below, up_to)
    gap = float(np.abs(observed - _LEVELS).mean())
    return Accuracy(
        _skill(error, constant, sample),
        None,
        sample.mean(error),
        covered,
        gap,
        _LEVELS.tolist(),
        observed.tolist(),
    )


def _of_classes(probabilities: np.ndarray, y: np.ndarray, sample: Sample, focus: int) -> Accuracy:
    loss = -np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-15))
    constant = -np.log(np.bincount(y, sample.weight)[y] / sample.weight.sum())
    of_likeliest = probabilities.shape[1] > _MANY_CLASSES
    checked = probabilities.argmax(axis=1) if of_likeliest else np.full(len(y), focus)
    chance = probabilities[np.arange(len(y)), checked]
    count = int(np.clip(len(y) // 40, 2, 10))
    edges = np.quantile(chance, np.arange(1, count) / count).tolist()
    # Bins of equal size would hide a rare outcome's high chances, so those get their own.
    for edge in (0.5, 0.8):
        above = chance > edge
        if above.sum() >= 30 and above.mean() < 0.5 / count:
            edges.append(edge)
    bins = np.unique(np.searchsorted(np.unique(edges), chance), return_inverse=True)[1]
    weights = np.bincount(bins, sample.weight)
    promised = np.bincount(bins, sample.weight * chance) / weights
    observed = np.bincount(bins, sample.weight * (y == checked)) / weights
    gap = float(np.abs(promised - observed) @ weights / weights.sum())
    shown = sample.people_in(bins, len(weights)) >= FEWEST_PEOPLE
    return Accuracy(
        _skill(loss, constant, sample),
        sample.mean(loss),
        None,
        None,
        gap,
        promised[shown].tolist(),
        observed[shown].tolist(),
        of_likeliest,
    )


def _skill(loss: np.ndarray, constant: np.ndarray, sample: Sample) -> Interval:
    return sample.interval(constant - loss, constant) if constant.any() else Interval(0.0, 0.0, 0.0)
