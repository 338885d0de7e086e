"""The one loop that runs every solver, and owns stopping and reporting."""

import math
from dataclasses import dataclass, field, replace
from typing import Protocol, TypeVar

import numpy as np

from weighup.optimize.curvature import Curvature


@dataclass(frozen=True, eq=False)
class Point:
    """An objective's value and gradient at x, and its curvature if that was asked for."""

    x: np.ndarray
    value: float
    gradient: np.ndarray
    curvature: Curvature | None = None


class Objective(Protocol):
    """A smooth function to minimise."""

    def at(self, x: np.ndarray, curvature: bool = False) -> Point: ...


@dataclass(frozen=True, eq=False)
class State:
    """Where a solver stands, the step it would try next, and whether it can still move."""

    point: Point
    direction: np.ndarray
    stuck: bool = False
    #: How far the value is above the minimum, if the direction is Newton's.
    gap: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "gap", -0.5 * float(self.point.gradient.dot(self.direction)))


Progress = TypeVar("Progress", bound=State)


class Solver(Protocol[Progress]):
    """A rule for moving downhill."""

    def init(self, objective: Objective, x: np.ndarray) -> Progress: ...

    def step(self, objective: Objective, state: Progress) -> Progress: ...


@dataclass(frozen=True, eq=False)
class Run:
    """A solver's last state, and the points and values on its way there."""

    state: State
    converged: bool
    values: list[float]
    path: list[np.ndarray]

    @property
    def steps(self) -> int:
        return len(self.values) - 1


def run(
    solver: Solver[Progress],
    objective: Objective,
    start: np.ndarray,
    *,
    gap: float,
    gradient: float | None = None,
    max_steps: int = 1000,
    keep_path: bool = False,
) -> Run:
    """Step until the estimated gap, or the gradient's largest entry, is as small as asked."""
    state = solver.init(objective, start)
    values, path = [], []
    while True:
        values.append(state.point.value)
        path += [state.point.x] if keep_path else []
        converged = state.gap <= gap
        if gradient is not None and not converged:
            converged = bool(np.abs(state.point.gradient).max() <= gradient)
        if converged or state.stuck or len(values) > max_steps or not math.isfinite(state.gap):
            return Run(state, converged, values, path)
        state = solver.step(objective, state)


def search_line(objective: Objective, state: State, curvature: bool = False) -> Point | None:
    """Shorten the step until the value falls enough (Armijo's rule). None if it never does."""
    here, slope, length = state.point, -2 * state.gap, 1.0
    for _ in range(50):
        point = objective.at(here.x + length * state.direction, curvature)
        rise = point.value - here.value
        # Close to the minimum the fall is lost in rounding, and the gradient must be trusted.
        if rise <= 1e-4 * length * slope + 1e-14 * abs(here.value):
            return point
        parabola = -slope * length / (2 * (rise - slope * length)) if math.isfinite(rise) else 0.0
        length *= min(max(parabola, 0.1), 0.5)
    return None


def give_up(state: Progress) -> Progress:
    return replace(state, stuck=True)
