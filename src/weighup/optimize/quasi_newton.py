"""Limited-memory BFGS, on top of a first guess at the Hessian.

A good guess, such as the Hessian of a sample of the rows, leaves only a few steps to take. When
the steps taken have cost as much as the true Hessian would, and those to come would too, it is
fetched.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from weighup.optimize.curvature import Curvature
from weighup.optimize.driver import Objective, Point, State, give_up, search_line

_MEMORY = 12
_SLOW = 0.05  # a step that leaves more than this share of the gap
_RECENT = 5  # steps by which the rate of progress is judged

#: A step, the change in the gradient over it, and their dot product.
Secant = tuple[np.ndarray, np.ndarray, float]


@dataclass(frozen=True, eq=False)
class Memory(State):
    guess: Curvature | np.ndarray | float = 1.0
    secants: tuple[Secant, ...] = ()
    age: int = 0
    #: The gaps of the last few states before this one, the oldest first.
    gaps: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class QuasiNewton:
    """`guess` is a factorised Hessian or its diagonal.

    `hessian_cost` is counted in gradients, and `last_gap` is the gap at which the run will stop.
    """

    guess: Curvature | np.ndarray | float = 1.0
    hessian_cost: float = math.inf
    last_gap: float = 0.0

    def init(self, objective: Objective, x: np.ndarray) -> Memory:
        point = objective.at(x)
        return Memory(point, _direction(point, self.guess, ()), guess=self.guess)

    def step(self, objective: Objective, state: Memory) -> Memory:
        point = search_line(objective, state, curvature=self._wants_hessian(state))
        if point is None:
            return give_up(state)
        guess, secants, age = state.guess, state.secants, state.age + 1
        move, change = point.x - state.point.x, point.gradient - state.point.gradient
        if point.curvature is not None:
            guess, secants, age = point.curvature, (), 0
        elif (bend := float(move.dot(change))) > 0:
            secants = (*secants[1 - _MEMORY :], (move, change, bend))
        direction = _direction(point, guess, secants)
        gaps = (*state.gaps[1 - _RECENT :], state.gap)
        return Memory(point, direction, guess=guess, secants=secants, age=age, gaps=gaps)

    def _wants_hessian(self, state: Memory) -> bool:
        if state.age < self.hessian_cost or not state.gaps or state.gap <= _SLOW * state.gaps[-1]:
            return False
        if not 0 < state.gap < state.gaps[0]:
            return True
        rate = (state.gap / state.gaps[0]) ** (1 / len(state.gaps))
        return state.gap * rate**self.hessian_cost > self.last_gap


def _direction(
    point: Point, guess: Curvature | np.ndarray | float, secants: tuple[Secant, ...]
) -> np.ndarray:
    """Nocedal's two-loop recursion. BLAS's own calls take a third of the time of NumPy's."""
    dot, add_multiple = scipy.linalg.blas.ddot, scipy.linalg.blas.daxpy
    direction, shares, size = -point.gradient, [], len(point.gradient)
    for move, change, bend in reversed(secants):
        shares.append(dot(move, direction) / bend)
        direction = add_multiple(change, direction, size, -shares[-1])
    if isinstance(guess, Curvature):
        direction = guess.solve(direction)
    else:
        direction /= guess
        if secants:  # a diagonal knows the columns' proportions, but not their overall size
            _, change, bend = secants[-1]
            direction *= bend / change.dot(change / guess)
    for (move, change, bend), share in zip(secants, reversed(shares), strict=True):
        direction = add_multiple(move, direction, size, share - dot(change, direction) / bend)
    return direction
