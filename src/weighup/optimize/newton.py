"""Newton's method: step by −H⁻¹g, shortened until the value falls."""

from dataclasses import dataclass

import numpy as np

from weighup.optimize.driver import Objective, Point, State, give_up, search_line


@dataclass(frozen=True)
class Newton:
    """Few steps, each needing the Hessian."""

    def init(self, objective: Objective, x: np.ndarray) -> State:
        return _aim(objective.at(x, curvature=True))

    def step(self, objective: Objective, state: State) -> State:
        point = search_line(objective, state, curvature=True)
        return give_up(state) if point is None else _aim(point)


def _aim(point: Point) -> State:
    assert point.curvature is not None
    return State(point, -point.curvature.solve(point.gradient))
