"""Training by minibatches. A whole epoch is one compiled call."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from weighup.errors import InputError, check_choice, check_range
from weighup.neural.layers import SQUARED, Net, backward, forward, gather, lose
from weighup.neural.network import Network
from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, as_rows
from weighup.numerics.threads import serial_blas
from weighup.optimize.gradient import adam_update, sgd_update

_THREADED = 2**23  # products in a batch, from which BLAS's own threads pay


@dataclass(frozen=True, eq=False)
class Optimizer:
    """`settings` are whether it is Adam, the rate, the momentum, the weight decay and the updates
    so far. `state` has the gradient and two running means."""

    settings: np.ndarray
    state: np.ndarray

    @classmethod
    def of(
        cls,
        network: Network,
        rate: float,
        decay: float = 0.0,
        solver: str = "adam",
        momentum: float = 0.9,
    ) -> "Optimizer":
        check_choice("solver", solver, ("adam", "sgd"))
        checked = (
            check_range("learning_rate_init", rate, 1e-100),
            check_range("momentum", momentum, 0, 0.9999),
            check_range("alpha", decay, 0),
        )
        return cls(
            np.array([solver == "adam", *checked, 0.0]),
            np.zeros((3, len(network.parameters)), network.parameters.dtype),
        )

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.settings, self.state


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows, their `targets` for the `loss` as a matrix, and weights. With no targets, a row is its
    own."""

    X: Any
    targets: np.ndarray
    weight: np.ndarray
    loss: int = SQUARED

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.X[rows], self.targets[rows], self.weight[rows], self.loss)

    def loss_of(self, network: Network) -> float:
        out = network.outputs(self.X)
        shares, flat = self.weight / self.weight.sum(), self.targets.astype(float).ravel()
        return lose(self.loss, out.ravel(), out.shape[1], flat, shares, np.empty(out.size))


@dataclass(eq=False)
class Trainer:
    """Changes the network in place."""

    network: Network
    optimizer: Optimizer
    examples: Examples
    batch: int
    random: np.random.Generator
    shuffle: bool = True
    losses: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        kind, self._order = self.network.parameters.dtype, np.flatnonzero(self.examples.weight)
        if self.optimizer.state.shape != (3, len(self.network.parameters)):
            raise ValueError("an optimizer does not match its network")
        self.batch = min(check_range("batch_size", self.batch, 1, whole=True), len(self._order))
        self._data = (
            as_rows(self.examples.X),
            self.network.scaling,
            np.array(self.examples.targets, kind, order="C"),
            np.array(self.examples.weight),
        )
        self._scratch = (
            self.network.tapes(self.batch),
            np.empty((2, self.batch * max(self.examples.targets.shape[1], 1)), kind),
        )

    def epoch(self) -> float:
        """One pass. Returns its mean loss."""
        if self.shuffle:
            self.random.shuffle(self._order)
        with threads_for(self.network, self.batch):
            loss = _epoch(
                self.network.net,
                self.optimizer.arrays,
                self.examples.loss,
                *self._data,
                self._order,
                self.batch,
                *self._scratch,
            )
        self.losses.append(checked_loss(loss, self.network))
        return loss

    def run(
        self, most: int, tolerance: float, patience: int, held_out: Examples | None = None
    ) -> list[float]:
        """Until the loss stops falling. With rows `held_out` it is theirs, which is returned for
        each epoch, and the best weights are kept."""
        watched, best, stale, kept = list[float](), np.inf, 0, self.network.parameters.copy()
        while len(watched) < most and stale <= patience:
            loss = self.epoch()
            watched.append(loss if held_out is None else held_out.loss_of(self.network))
            stale = stale + 1 if watched[-1] > best - tolerance else 0
            if watched[-1] < best:
                best = watched[-1]
                kept = kept if held_out is None else self.network.parameters.copy()
        if held_out is not None:
            self.network.parameters[:] = kept
        return watched


def threads_for(network: Network, batch: int) -> Any:
    return serial_blas(batch * len(network.parameters) < _THREADED)


def checked_loss(loss: float, network: Network) -> float:
    if not (abs(loss) < 1e12 and np.abs(network.parameters).max() < 1e6):
        raise InputError(
            "The network diverged: its loss grew without bound. Lower learning_rate_init."
        )
    return loss


@jit
def step(parameters: np.ndarray, optimizer: tuple) -> None:
    """Follow the gradient that stands in the optimizer's state."""
    settings, state = optimizer
    settings[4] += 1
    if settings[0]:
        adam_update(parameters, state[0], state[1:], settings[1], int(settings[4]), settings[2])
    else:
        sgd_update(parameters, state[0], state[1], settings[1], settings[2])


@jit
def _epoch(
    net: Net,
    optimizer: tuple,
    loss: int,
    rows: Rows,
    scaling: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    order: np.ndarray,
    batch: int,
    tapes: np.ndarray,
    scratch: np.ndarray,
) -> float:
    tape, slopes, total, seen, width = tapes[0], tapes[1], 0.0, 0.0, targets.shape[1]
    for start in range(0, len(order), batch):
        some, mass = order[start : start + batch], 0.0
        wanted, shares = scratch[0] if width else tape[0], scratch[1][: len(some)]
        for i in some:
            mass += weight[i]
        for turn in range(len(some)):
            shares[turn] = weight[some[turn]] / mass
            for j in range(width):
                wanted[turn * width + j] = targets[some[turn], j]
        gather(rows, some, scaling, tape[0])
        forward(net, tape, len(some))
        total = total + mass * lose(loss, tape[-1], net[0][-1], wanted, shares, slopes[-1])
        seen = seen + mass
        backward(net, tape, slopes, len(some), optimizer[0][3] / mass, optimizer[1][0], False)
        step(net[2], optimizer)
    return total / seen
