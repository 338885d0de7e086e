"""A quadratic's minimum when some coordinates may not be negative."""

import numpy as np

from weighup.optimize.curvature import Curvature


def solve_signed(
    hessian: np.ndarray, pull: np.ndarray, signed: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Curvature]:
    """Minimise xᵀHx/2 − pull·x with x ≥ 0 where `signed`, by block pivoting (Júdice and Pires).

    At least one coordinate is not signed. `free` guesses which coordinates are off their bound.
    Returns x, the true such set, and the curvature on that set.

    >>> solve_signed(np.eye(2), np.array([1.0, -1.0]), np.ones(2, bool), np.ones(2, bool))[0]
    array([1., 0.])
    """
    free, fewest, chances = free | ~signed, len(pull) + 1, 3
    for _ in range(10 * len(pull)):
        x = np.zeros(len(pull))
        curvature = Curvature.of(hessian if free.all() else hessian[np.ix_(free, free)])
        x[free] = curvature.solve(pull[free])
        wrong = np.flatnonzero(
            signed & np.where(free, x < 0, hessian @ x - pull < -1e-10 * np.abs(pull).max())
        )
        if not len(wrong):
            break
        # Swapping every wrong coordinate is quick but can cycle. Swapping only the last cannot.
        fewest, chances = (len(wrong), 3) if len(wrong) < fewest else (fewest, chances - 1)
        solved, free = free, free.copy()
        free[wrong if chances >= 0 else wrong[-1:]] ^= True
    else:
        free = solved
    return np.where(signed, np.maximum(x, 0), x), free, curvature
