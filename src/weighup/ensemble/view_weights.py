"""How much each view of a column counts: the stretches with the least held-out loss."""

import numpy as np

from weighup.data.source import Block
from weighup.inference.families.base import Family

_SHIFT_SPREAD = 0.3  # the prior standard deviation of a class's own intercept
#: A stretch in standard deviations of its scores has this prior one, which keeps it finite where
#: the held-out cases are told apart without an error.
_STRETCH_SPREAD = 5.0
_MOST_SCORES, _FEWEST_ROWS = 8_000_000, 300


def most_weighing_rows(views: int, outputs: int) -> int:
    """More would take much memory, and a few weights have no need of them."""
    return max(_MOST_SCORES // (max(views, 1) * outputs), _FEWEST_ROWS)


def weigh_views(
    family: Family, scores: np.ndarray, eta: np.ndarray, rows: Block, are_classes: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A stretch of 0 or more for each view, and a shift for each output, to be added to `eta`.

    `scores` are held out, with shape (views, outputs, rows). A classifier's margins have their
    own idea of each class's rate, so for classes the rates in `eta` may be scaled or moved.
    """
    from scipy.optimize import minimize

    views, outputs = scores.shape[:2]
    spreads = np.sqrt(scores.var(axis=2).mean(axis=1)).clip(1e-9)
    standard = scores / spreads[:, None, None]
    # The shift is a mixture of these directions.
    rates = eta.mean(axis=1)
    free = np.array([rates, np.ones(outputs)])
    total = rows.weight.sum()
    # In these units, every parameter moves the mean loss about as much.
    own_unit = np.sqrt(outputs)
    precisions = np.full(views, _STRETCH_SPREAD**-2)
    if are_classes:
        precisions = np.append(precisions, [_STRETCH_SPREAD**-2] * len(free))
        precisions = np.append(precisions, [(own_unit / _SHIFT_SPREAD) ** 2] * outputs)

    def shift_at(x: np.ndarray) -> np.ndarray:
        if not are_classes:
            return np.zeros(outputs)
        return x[views : views + len(free)] @ free + own_unit * x[-outputs:]

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        moved = eta + np.tensordot(x[:views], standard, 1) + shift_at(x)[:, None]
        loss, slope = family.loss(moved, rows.y, rows.weight)
        gradient = np.tensordot(standard, slope, 2)
        if are_classes:
            by_output = slope.sum(axis=1)
            gradient = np.concatenate([gradient, free @ by_output, own_unit * by_output])
        return (loss + precisions @ x**2 / 2) / total, (gradient + precisions * x) / total

    bounds = [(0, 4 * _STRETCH_SPREAD)] * views + [(None, None)] * (len(precisions) - views)
    options = {"maxiter": 50, "ftol": 1e-6}
    with np.errstate(over="ignore", invalid="ignore"):  # a trial step may overflow a count's rate
        start = np.zeros(len(precisions))
        x = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        ).x
    return x[:views] / spreads, shift_at(x)
