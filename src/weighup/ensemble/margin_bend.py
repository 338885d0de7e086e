"""From the margins of many classes to scores whose softmax is calibrated.

Each margin is fitted against all the other classes. Once a class is far ahead, more margin says
less than the first did, so one stretch alone leaves high chances too high and low ones too low.
Beyond a knee, the scores therefore rise more slowly, by a share that held-out cases choose. The
order of a row's classes stays as it was.
"""

import numpy as np

from weighup.data.source import Block
from weighup.inference.families.base import Family

#: At the knee a class has these log odds, if all the others have the row's mean score. Saved
#: models rely on it.
_KNEE_LOG_ODDS = 2.0
_MOST_BEND = 0.75
_LOG_STRETCH_SPREAD = 0.5  # a prior, for held-out cases that are told apart without an error
_MOST_SCORES, _FEWEST_ROWS = 1_000_000, 1000


def bent(scores: np.ndarray, bend: float) -> np.ndarray:
    """Scores of shape (classes, rows), whose slope falls smoothly from 1 to 1 − `bend`."""
    if not bend:
        return scores
    centred = scores - scores.mean(axis=0)
    return centred - bend * _beyond_knee(centred)


def fit_bend(
    family: Family, scores: np.ndarray, eta: np.ndarray, rows: Block
) -> tuple[float, float]:
    """The stretch and the bend for which `eta + bent(stretch * scores, bend)` loses least.

    The `scores` are held out, and have already been stretched as well as they can be unbent.
    """
    from scipy.optimize import minimize

    step = -(-len(rows) // max(_MOST_SCORES // len(scores), _FEWEST_ROWS))
    rows = rows.take(slice(None, None, step))
    eta = eta[:, ::step]
    centred = scores[:, ::step] - scores[:, ::step].mean(axis=0, dtype=float)
    total = rows.weight.sum()

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        log_stretch, bend = x
        stretched = np.exp(log_stretch) * centred
        beyond = _beyond_knee(stretched)
        loss, slope = family.loss(eta + stretched - bend * beyond, rows.y, rows.weight)
        steepness = 1 + bend * np.expm1(-beyond)  # of the bent score, in the stretched one
        pull = log_stretch / _LOG_STRETCH_SPREAD**2
        gradient = [np.vdot(slope, steepness * stretched) + pull, -np.vdot(slope, beyond)]
        return (loss + pull * log_stretch / 2) / total, np.array(gradient) / total

    bounds = [(-1, 1), (0, _MOST_BEND)]
    options = {"maxiter": 20, "ftol": 1e-5}
    log_stretch, bend = minimize(
        objective, np.zeros(2), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    ).x
    return float(np.exp(log_stretch)), float(bend)


def _beyond_knee(centred: np.ndarray) -> np.ndarray:
    """The softplus of the distance: nearly 0 below the knee, and the distance itself above it."""
    return np.logaddexp(0, centred - (np.log(len(centred)) + _KNEE_LOG_ODDS))
