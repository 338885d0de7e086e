"""Solvers that use the gradient alone: gradient descent, SGD and Adam."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from weighup.numerics.jit import jit, jit_exact
from weighup.optimize.driver import Objective, State, give_up, search_line


@dataclass(frozen=True, eq=False)
class Descent(State):
    rate: float = 1.0


@dataclass(frozen=True, eq=False)
class GradientDescent:
    """Steps of a fixed `rate`, or without one, of the length that a line search finds.

    `scale` is a guess at the Hessian's diagonal, and divides the gradient.
    """

    rate: float | None = None
    scale: np.ndarray | float = 1.0

    def init(self, objective: Objective, x: np.ndarray) -> Descent:
        point = objective.at(x)
        return Descent(point, -point.gradient / self.scale, rate=self.rate or 1.0)

    def step(self, objective: Objective, state: Descent) -> Descent:
        here, step, rate = state.point, state.rate * state.direction, state.rate
        point = (
            objective.at(here.x + step) if self.rate else search_line(objective, State(here, step))
        )
        if point is None:
            return give_up(state)
        if not self.rate:  # the next search starts from Barzilai and Borwein's length
            move, change = point.x - here.x, point.gradient - here.gradient
            rate = (
                move @ change / (change @ (change / self.scale)) if move @ change > 0 else 2 * rate
            )
        return Descent(point, -point.gradient / self.scale, rate=rate)


@runtime_checkable
class Sum(Objective, Protocol):
    """An objective that is a sum, or a mean, over `rows`."""

    @property
    def rows(self) -> int: ...

    def estimate_gradient(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The gradient, as estimated from these rows."""


@dataclass(frozen=True, eq=False)
class Epoch(State):
    """`moments` are Adam's running means of the gradient and of its square."""

    moments: np.ndarray | None = None
    epochs: int = 0
    updates: int = 0


@dataclass(frozen=True, eq=False)
class Stochastic:
    """SGD, or with `adam` Kingma and Ba's method. A step is one pass over the shuffled rows.

    Batches grow by `growth` each pass, which quiets the noise as a falling rate would, and ends in
    exact steps. An objective that is no `Sum` takes one exact step each time.
    """

    rate: float
    random: np.random.Generator
    adam: bool = False
    batch_size: int = 32
    growth: float = 1.05
    scale: np.ndarray | float = 1.0

    def init(self, objective: Objective, x: np.ndarray) -> Epoch:
        point = objective.at(x)
        return Epoch(point, -point.gradient / self.scale, moments=np.zeros((2, len(x))))

    def step(self, objective: Objective, state: Epoch) -> Epoch:
        assert state.moments is not None
        x, moments, updates = state.point.x.copy(), state.moments.copy(), state.updates
        for gradient in self._gradients(objective, state, x):
            updates += 1
            if self.adam:
                adam_update(x, gradient / self.scale, moments, self.rate, updates, 0.9)
            else:
                sgd_update(x, gradient / self.scale, moments[0], self.rate, 0.0)
        point = objective.at(x)
        return Epoch(
            point,
            -point.gradient / self.scale,
            moments=moments,
            epochs=state.epochs + 1,
            updates=updates,
        )

    def _gradients(self, objective: Objective, state: Epoch, x: np.ndarray) -> Iterator[np.ndarray]:
        """Each is taken at x as it then stands."""
        size = self.batch_size * self.growth ** min(state.epochs, 1000)
        if not isinstance(objective, Sum) or objective.rows < 2 * size:
            yield state.point.gradient
        else:
            for rows in np.array_split(
                self.random.permutation(objective.rows), int(objective.rows // size)
            ):
                yield objective.estimate_gradient(x, rows)


@jit
def sgd_update(
    x: np.ndarray, gradient: np.ndarray, velocity: np.ndarray, rate: float, momentum: float
) -> None:
    """With Nesterov's momentum, which may be 0."""
    step, kept = x.dtype.type(rate), x.dtype.type(momentum)
    for j in range(len(x)):
        velocity[j] = _flushed(kept * velocity[j] - step * gradient[j])
        x[j] = _flushed(x[j] + kept * velocity[j] - step * gradient[j])


@jit
def adam_update(
    x: np.ndarray,
    gradient: np.ndarray,
    moments: np.ndarray,
    rate: float,
    count: int,
    momentum: float,
) -> None:
    """`count` numbers the updates from 1. The arithmetic is in x's own precision."""
    cast, seen = x.dtype.type, np.sqrt(1 - 0.999**count)
    step = cast(rate * seen / (1 - momentum**count))
    least = cast(1e-8 * seen)
    fresh = cast(1 - momentum)
    means, squares = moments[0], moments[1]
    for j in range(len(x)):
        slope = _flushed(gradient[j])
        mean = _flushed(means[j] + fresh * (slope - means[j]))
        square = squares[j] + cast(0.001) * (slope * slope + cast(1e-30) - squares[j])
        means[j], squares[j], x[j] = (
            mean,
            square,
            _flushed(x[j] - step * mean / (np.sqrt(square) + least)),
        )


@jit_exact
def _flushed(value: float) -> float:
    """Numbers that fade towards 0 would turn subnormal, which a CPU is very slow at."""
    return value - value if abs(value) < np.float32(1e-15) else value
