"""The stack's weights: those that minimise the log loss of predictions on held-out rows."""

from dataclasses import dataclass

import numpy as np

from weighup.data.source import Block
from weighup.inference.families.base import Family
from weighup.optimize.driver import Point, run
from weighup.optimize.quasi_newton import QuasiNewton

# Prior standard deviations, which keep a few held-out rows from overruling the members.
_SHARE_SPREAD, _TOTAL_SPREAD, _INTERCEPT_SPREAD = 0.25, 0.12, 0.1
_FREE_SPREAD = 2.0
#: A later member with less of the weight is not worth its time in every decision, and gets none.
_LEAST_SHARE = 0.04


@dataclass(frozen=True, eq=False)
class _HeldOutLoss:
    """x holds the logarithms of the weights, so that none is negative, and then the intercepts."""

    family: Family
    scores: np.ndarray
    rows: Block
    usual: np.ndarray
    intercept_spread: float

    def at(self, x: np.ndarray, curvature: bool = False) -> Point:
        members = len(self.scores)
        weights = np.exp(x[:members].clip(max=5))
        intercepts = x[members:]
        eta = np.tensordot(weights, self.scores, 1) + intercepts[:, None]
        if self.rows.offset is not None:
            eta = eta + self.rows.offset
        loss, slope = self.family.loss(eta, self.rows.y, self.rows.weight)

        # The slopes of three priors: for even weights, for a total of 1, and for usual intercepts.
        uneven = (weights - weights.mean()) / _SHARE_SPREAD**2 / 2
        excess = (weights.sum() - 1) / _TOTAL_SPREAD**2
        shift = intercepts - self.usual
        moved = shift / self.intercept_spread**2
        if self.family.shares_slopes:  # thresholds are free
            moved = np.zeros(len(shift))
        loss += (uneven @ weights + excess * (weights.sum() - 1) + moved @ shift) / 2

        # A line search may try a step at which a count's rate overflows. Its loss rules it out.
        with np.errstate(over="ignore", invalid="ignore"):
            by_weight = (self.scores * slope).sum(axis=(1, 2)) + uneven + excess
            gradient = np.append(weights * by_weight, slope.sum(axis=1) + moved)
        return Point(x, loss, gradient)


def fit_blend(
    family: Family, scores: np.ndarray, rows: Block, same_rate: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and intercepts for held-out `scores` of shape (members, outputs, rows).

    Unless the rows have the `same_rate` of each outcome as those learned from, the intercepts are
    left free to make up the difference.
    """
    members, weight = len(scores), rows.weight
    centre = np.average(scores.mean(axis=0), axis=1, weights=weight)
    usual = family.baseline(family.totals(rows.y, weight)) if family.shares_slopes else centre
    eta = scores.mean(axis=0) + (0 if rows.offset is None else rows.offset)
    weight = weight / family.dispersion(eta, rows.y, weight)  # which makes the loss a log loss
    # The weights stretch the scores about their centre, and so leave the outcome's rate alone.
    objective = _HeldOutLoss(
        family,
        scores - centre[:, None],
        Block(None, rows.y, weight, rows.offset),
        usual,
        _INTERCEPT_SPREAD if same_rate else _FREE_SPREAD,
    )
    start = np.append(np.full(members, -np.log(members)), usual)
    x = run(QuasiNewton(weight.sum()), objective, start, gap=1e-4, max_steps=200).state.point.x
    weights = np.exp(x[:members].clip(max=5))
    total = weights.sum()
    weights[1:][weights[1:] < _LEAST_SHARE * total] = 0
    return weights * (total / weights.sum()), x[members:] - total * centre


@dataclass(frozen=True, eq=False)
class _InterceptLoss:
    """A wide prior around the `start` keeps the intercept of a class without rows finite."""

    family: Family
    score: np.ndarray
    rows: Block
    start: np.ndarray

    def at(self, x: np.ndarray, curvature: bool = False) -> Point:
        loss, slope = self.family.loss(self.score + x[:, None], self.rows.y, self.rows.weight)
        pull = (x - self.start) / _FREE_SPREAD**2
        return Point(x, loss + pull @ (x - self.start) / 2, slope.sum(axis=1) + pull)


def fit_intercepts(family: Family, score: np.ndarray, rows: Block) -> np.ndarray:
    """The intercepts with which a blended `score` gives each class its rate in these rows."""
    start = np.zeros(family.predictors)
    if family.shares_slopes:
        start = family.baseline(family.totals(rows.y, rows.weight))
    objective = _InterceptLoss(family, score, rows, start)
    solver = QuasiNewton(rows.weight.sum())
    return run(solver, objective, start, gap=1e-4, max_steps=200).state.point.x
