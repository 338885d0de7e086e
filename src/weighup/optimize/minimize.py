"""The solvers, for a function of the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from weighup.errors import InputError, listing
from weighup.optimize.curvature import Curvature
from weighup.optimize.driver import Point, run
from weighup.optimize.gradient import GradientDescent, Stochastic
from weighup.optimize.newton import Newton
from weighup.optimize.quasi_newton import QuasiNewton

SOLVERS = ("quasi-newton", "newton", "gradient-descent", "sgd", "adam")


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where a solver ended. `path` and `values` are its trace: the start, and then each step."""

    x: np.ndarray
    value: float
    gradient: np.ndarray
    converged: bool
    steps: int
    path: np.ndarray
    values: np.ndarray


def minimize(
    f: Callable[[np.ndarray], float],
    x0: ArrayLike,
    solver: str = "quasi-newton",
    *,
    gradient: Callable[..., ArrayLike] | None = None,
    hessian: Callable[[np.ndarray], ArrayLike] | None = None,
    rate: float | None = None,
    rows: int | None = None,
    batch_size: int = 32,
    tol: float = 1e-6,
    max_steps: int = 1000,
    random_state: int | None = None,
) -> Minimum:
    """Go downhill from x0 until no entry of the gradient is larger than `tol`.

    Parameters
    ----------
    f, x0 : The function of a vector, and the vector to start from.
    solver : "quasi-newton", "newton", "gradient-descent", "sgd" or "adam".
    gradient, hessian : The derivatives of f. One that is not given is found by differences.
    rate : The step size. By default gradient descent has a line search, and SGD and Adam take 0.01.
    rows : If f is a mean over some rows, their number. SGD and Adam then work in batches, and call
        `gradient(x, rows)` with an array of their positions.
    batch_size : The rows in one such batch.
    max_steps : The most steps to take.
    random_state : Fixes the batches.

    >>> found = minimize(lambda x: (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2, [-1.2, 1.0])
    >>> found.x.round(4), found.converged
    (array([1., 1.]), True)
    """
    if solver not in SOLVERS:
        raise InputError(f"There is no solver {solver!r}. Choose one of {listing(SOLVERS)}.")
    if rate is not None and (not rate > 0 or "newton" in solver):
        raise InputError("A rate is a number above 0, for 'gradient-descent', 'sgd' or 'adam'.")
    if rows is not None and (gradient is None or min(rows, batch_size) < 1):
        raise InputError("With rows=, give gradient(x, rows), and at least one row in a batch.")
    start, function = np.array(x0, dtype=float, ndmin=1), _Function(f, gradient, hessian, rows or 0)
    if start.ndim != 1 or not len(start) or not np.isfinite(function.at(start).value):
        raise InputError(
            "x0 must be a flat list of numbers at which f and its gradient are finite."
        )
    method: Any
    if "newton" in solver:
        method = Newton() if solver == "newton" else QuasiNewton()
    elif solver == "gradient-descent":
        method = GradientDescent(rate)
    else:
        method = Stochastic(
            rate or 0.01, np.random.default_rng(random_state), solver == "adam", batch_size
        )
    with np.errstate(all="ignore"):  # a rate that is too large ends in a run that did not converge
        result = run(
            method, function, start, gap=-np.inf, gradient=tol, max_steps=max_steps, keep_path=True
        )
    end = result.state.point
    return Minimum(
        end.x,
        end.value,
        end.gradient,
        result.converged,
        result.steps,
        np.array(result.path),
        np.array(result.values),
    )


@dataclass(eq=False)
class _Function:
    f: Callable[[np.ndarray], float]
    gradient: Callable[..., ArrayLike] | None
    hessian: Callable[[np.ndarray], ArrayLike] | None
    rows: int

    def at(self, x: np.ndarray, curvature: bool = False) -> Point:
        value = np.asarray(self.f(x), dtype=float)
        if value.size != 1:
            raise InputError(f"f must return one number, but it returned shape {value.shape}.")
        slope = self._gradient(x)
        if not np.isfinite(value.item() + slope.sum()):
            return Point(x, np.inf, np.full(len(x), np.nan))
        if not curvature:
            return Point(x, value.item(), slope)
        bends = (
            _differences(self._gradient, x, 1e-4)
            if self.hessian is None
            else np.reshape(self.hessian(x), (len(x), len(x)))
        )
        # A little damping keeps Newton's method moving where the function is straight.
        damping = 1e-10 * np.abs(bends.diagonal()) + 1e-10 * np.abs(slope) / (1 + np.abs(x))
        return Point(x, value.item(), slope, Curvature.of((bends + bends.T) / 2 + np.diag(damping)))

    def _gradient(self, x: np.ndarray) -> np.ndarray:
        return (
            _differences(self.f, x, 6e-6).ravel()
            if self.gradient is None
            else self.estimate_gradient(x, np.arange(self.rows))
        )

    def estimate_gradient(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        assert self.gradient is not None
        slope = np.array(
            self.gradient(x, rows) if self.rows else self.gradient(x), dtype=float, ndmin=1
        )
        if slope.shape != x.shape:
            raise InputError(
                f"The gradient has shape {slope.shape}, but x has {x.shape}. Return one entry for "
                "each."
            )
        return slope


def _differences(f: Callable[[np.ndarray], Any], x: np.ndarray, step: float) -> np.ndarray:
    def along(j: int) -> Any:
        move = np.zeros(len(x))
        move[j] = step * max(abs(x[j]), 1)
        return (f(x + move) - f(x - move)) / (2 * move[j])

    return np.array([along(j) for j in range(len(x))])
