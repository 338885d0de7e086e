"""Limited-memory BFGS, on top of a first guess at the Hessian.

A good guess, such as the Hessian of a sample of the rows, leaves only a few steps to take. When
the steps taken have cost as much as the true Hessian would, and progress is slow, it is fetched.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from weighup.optimize.curvature import Curvature
from weighup.optimize.driver import Objective, Point, State, give_up, search_line

_MEMORY = 12
_SLOW = 0.05  # a step that leaves more than this share of the gap

#: A step, the change in the gradient over it, and their dot product.
Secant = tuple[np.ndarray, np.ndarray, float]


@dataclass(frozen=True, eq=False)
class Memory(State):
    guess: Curvature | np.ndarray | float = 1.0
    secants: tuple[Secant, ...] = ()
    age: int = 0
    gap_before: float = math.inf


@dataclass(frozen=True, eq=False)
class QuasiNewton:
    """`guess` is a factorised Hessian or its diagonal. `hessian_cost` is counted in gradients."""

    guess: Curvature | np.ndarray | float = 1.0
    hessian_cost: float = math.inf

    def init(self, objective: Objective, x: np.ndarray) -> Memory:
        point = objective.at(x)
        return Memory(point, _direction(point, self.guess, ()), guess=self.guess)

    def step(self, objective: Objective, state: Memory) -> Memory:
        refresh = state.age >= self.hessian_cost and state.gap > _SLOW * state.gap_before
        point = search_line(objective, state, curvature=refresh)
        if point is None:
            return give_up(state)
        guess, secants, age = state.guess, state.secants, state.age + 1
        move, change = point.x - state.point.x, point.gradient - state.point.gradient
        if point.curvature is not None:
            guess, secants, age = point.curvature, (), 0
        elif (bend := float(move.dot(change))) > 0:
            secants = (*secants[1 - _MEMORY :], (move, change, bend))
        direction = _direction(point, guess, secants)
        return Memory(point, direction, guess=guess, secants=secants, age=age, gap_before=state.gap)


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
