"""The posterior's mode, which under the flat prior is the maximum-likelihood estimate.

A tall table is first solved on two growing samples. The larger one's Hessian then guides a few
gradient passes over all rows, and one exact Hessian both finishes the fit and gives its errors.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.inference.likelihood import Likelihood
from weighup.inference.objective import LogPosterior
from weighup.inference.priors import Prior
from weighup.optimize.curvature import Curvature
from weighup.optimize.driver import Solver, run
from weighup.optimize.gradient import GradientDescent, Stochastic
from weighup.optimize.newton import Newton
from weighup.optimize.quasi_newton import QuasiNewton

#: The most parameters for which a Hessian is ever formed.
LARGEST_HESSIAN = 4000

_SAMPLE_ROWS_PER_COLUMN = (40, 320)
_TOLERANCE = 1e-11  # of the objective, for each unit of its size


@dataclass(frozen=True, eq=False)
class Mode:
    """θ, the curvature there if it was asked for, and the solver's last step."""

    theta: np.ndarray
    curvature: Curvature | None
    last_step: np.ndarray
    steps: int
    converged: bool


def hessian_cost(likelihood: Likelihood) -> float:
    """Roughly how many gradients take as long as forming and factorising one Hessian."""
    design, source = likelihood.design, likelihood.source
    if design.size > LARGEST_HESSIAN:
        return math.inf
    gradient = source.rows * (source.width + 16) * design.vectors + 2e5  # a call's fixed cost
    entries = source.width * design.vectors
    if source.width == source.columns:  # they are packed, and then multiplied in vector lanes
        per_row = 2.5 * entries + entries**2 / 20
    else:
        per_row = entries + entries**2
    return (source.rows * per_row + design.size**3 / 8) / gradient


def find_mode(
    likelihood: Likelihood,
    prior: Prior,
    *,
    curvature: bool,
    start: Mode | None = None,
    solver: str = "auto",
    seed: int | None = None,
) -> Mode:
    """Minimise a smooth objective. `start` is the mode of a similar one."""
    # A Hessian that gives the errors needs more digits than one that only guides the steps.
    objective = LogPosterior(likelihood, prior, single_above=1e-3 if curvature else 1e-5)
    theta = likelihood.baseline() if start is None else start.theta
    size, diagonal = _sizes(likelihood, prior)
    if solver not in ("auto", "newton", "quasi-newton"):
        return _by_gradients(objective, theta, diagonal, size, solver, seed, curvature)
    guess: Curvature | np.ndarray = diagonal
    if start is not None and start.curvature is not None:
        guess = start.curvature
    elif start is None and solver == "auto":
        theta, guess = _solve_samples(likelihood, prior, theta, diagonal)
    cost, steps = hessian_cost(likelihood) if solver == "auto" else math.inf, 0
    if solver == "quasi-newton" or (solver == "auto" and (cost > 0.5 or not curvature)):
        # With an exact Newton step still to come, the gradient passes can stop early, though not
        # so early that it would take a second one.
        gap = size * _TOLERANCE * (20 * _slack(likelihood) if curvature else 1)
        result = run(QuasiNewton(guess, cost, gap), objective, theta, gap=gap, max_steps=5000)
        _check_finite(likelihood, result.values[0], result.state.gap)
        theta = result.state.point.x + result.converged * result.state.direction
        steps = result.steps
        if not curvature:
            return Mode(theta, None, result.state.direction, steps, result.converged)
    # The Hessian is that of the last point but one, so the two must be very close.
    result = run(
        Newton(), objective, theta, gap=size * _TOLERANCE * _slack(likelihood), max_steps=200
    )
    _check_finite(likelihood, result.values[0], result.state.gap)
    point, step = result.state.point, result.state.direction
    return Mode(
        point.x + result.converged * step,
        point.curvature,
        step,
        steps + result.steps + 1,
        result.converged,
    )


def _by_gradients(
    objective: LogPosterior,
    theta: np.ndarray,
    diagonal: np.ndarray,
    size: float,
    solver: str,
    seed: int | None,
    curvature: bool,
) -> Mode:
    """A first-order solver, which stops sooner since each further digit costs it as much as the
    first."""
    method: Solver[Any] = GradientDescent(scale=diagonal)
    if solver != "gradient-descent":
        # No eigenvalue of a scaled Hessian is much above its size, so that rate is safe for SGD.
        rate = 0.02 if solver == "adam" else 1 / (len(theta) + 1)
        batch_size = max(32, objective.rows // 100)
        method = Stochastic(
            rate, np.random.default_rng(seed), solver == "adam", batch_size, scale=diagonal
        )
    result = run(method, objective, theta, gap=size * _TOLERANCE * 100, max_steps=10_000)
    _check_finite(objective.likelihood, result.values[0])
    point = objective.at(objective.likelihood.design.centred(result.state.point.x), curvature)
    step = (
        result.state.direction
        if point.curvature is None
        else -point.curvature.solve(point.gradient)
    )
    return Mode(point.x, point.curvature, step, result.steps, result.converged)


def _slack(likelihood: Likelihood) -> float:
    """A further Hessian is worth its time on a small table, and would change nothing on a large."""
    return min(max((likelihood.source.rows / 5e3) ** 2, 1), 2000)


def _sizes(likelihood: Likelihood, prior: Prior) -> tuple[float, np.ndarray]:
    """The size of the objective, and a guess at its Hessian's diagonal."""
    curvature = likelihood.weight * likelihood.design.family.typical_curvature(likelihood.totals)
    return min(
        curvature, likelihood.weight
    ) * likelihood.design.vectors, curvature + prior.precision


def _solve_samples(
    likelihood: Likelihood, prior: Prior, theta: np.ndarray, diagonal: np.ndarray
) -> tuple[np.ndarray, Curvature | np.ndarray]:
    guess: Curvature | np.ndarray = diagonal
    rows = likelihood.source.rows
    columns = likelihood.design.columns
    cost = hessian_cost(likelihood)
    for sampled in (max(columns, 25) * each for each in _SAMPLE_ROWS_PER_COLUMN):
        if 8 * sampled > rows or cost * sampled / rows > 3:
            break
        sample = likelihood.sample(sampled)
        # A tether worth one row keeps a sample's fit finite where a rare class or flag is missing.
        objective = LogPosterior(sample, prior.tethered(diagonal / sampled, theta))
        noise = sample.multiple * likelihood.weight / rows * likelihood.design.size
        result = run(
            QuasiNewton(guess, hessian_cost(sample)), objective, theta, gap=noise / 20, max_steps=50
        )
        _check_finite(likelihood, result.values[0], result.state.gap)
        point = objective.at(result.state.point.x, curvature=True)
        assert point.curvature is not None
        theta, guess = point.x - point.curvature.solve(point.gradient), point.curvature
    return theta, guess


def _check_finite(likelihood: Likelihood, *values: float) -> None:
    if not all(map(math.isfinite, values)):
        likelihood.source.check_finite()


def separating_columns(likelihood: Likelihood, mode: Mode) -> np.ndarray:
    """The columns along which the loss keeps falling, so that no finite estimate is the best.

    At a true minimum the last step is tiny. Here it still moves some row's predictor by about 1.
    """
    design = likelihood.design
    sizes = np.abs(mode.last_step[design.intercepts :]).reshape(design.vectors, -1).max(axis=0)
    if sizes.max(initial=0) > 1e-4:
        moves = likelihood.source.map(
            lambda block: np.abs(
                likelihood.eta(replace(block, offset=None), mode.last_step) * (block.weight > 0)
            ).max()
        )
        if max(moves) > 0.2:
            order = np.argsort(-sizes)
            return order[sizes[order] > 0.05 * sizes.max()]
    return np.empty(0, dtype=int)
