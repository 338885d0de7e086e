"""A network's weights, and the scaling of its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from weighup.data.source import Arrays
from weighup.errors import InputError, check_choice, check_range
from weighup.inference.scaling import moments
from weighup.neural.layers import ACTIVATIONS, IDENTITY, Net, predict
from weighup.numerics.finite import refuse_overflow
from weighup.numerics.gram import aligned_zeros
from weighup.numerics.products import as_rows, combine_lines, read_only
from weighup.numerics.threads import in_parallel, row_blocks, shares_of_pass

MOST_PARAMETERS = 200_000_000
_BATCH = 256  # rows that a prediction takes through the layers together


@dataclass(frozen=True, eq=False)
class Network:
    """See `layers`. An input is (x − scaling[0]) · scaling[1]."""

    sizes: np.ndarray
    kinds: np.ndarray
    parameters: np.ndarray
    scaling: np.ndarray

    def __post_init__(self) -> None:
        shapes = self.kinds.shape, self.parameters.shape, self.scaling.shape
        if self.sizes.min() < 1 or shapes != (
            (len(self.sizes) - 1,),
            (_count(self.sizes.tolist()),),
            (2, self.sizes[0]),
        ):
            raise ValueError("a network's weights do not match its layers")

    @classmethod
    def new(
        cls,
        inputs: int | np.ndarray,
        hidden: Any,
        outputs: int,
        activation: str,
        random: np.random.Generator,
        dtype: type = np.float32,
    ) -> "Network":
        """With Glorot's random weights, and a linear last layer. `inputs` is a count or a
        scaling."""
        check_choice("activation", activation, ACTIVATIONS)
        scaling = (
            inputs
            if isinstance(inputs, np.ndarray)
            else np.array([np.zeros(inputs), np.ones(inputs)])
        )
        inner = [
            check_range("a layer's size", size, 1, whole=True)
            for size in np.atleast_1d(hidden).tolist()
        ]
        sizes = [scaling.shape[1], *inner, outputs]
        check_range("the number of weights", _count(sizes), 1, MOST_PARAMETERS)
        parts = [
            random.uniform(-1, 1, (a + 1) * b) * np.sqrt(6 / (a + b)) for a, b in pairwise(sizes)
        ]
        kinds = [ACTIVATIONS.index(activation)] * len(inner) + [IDENTITY]
        parameters = aligned_zeros(_count(sizes), dtype)
        parameters[:] = np.concatenate(parts)
        return cls(np.array(sizes), np.array(kinds), parameters, scaling)

    def then(self, other: "Network") -> "Network":
        """This network with another after it."""
        joined = (
            np.append(self.sizes, other.sizes[1:]),
            np.append(self.kinds, other.kinds),
            np.append(self.parameters, other.parameters),
        )
        return Network(*joined, self.scaling)

    def split(self, layers: int) -> tuple["Network", "Network"]:
        """The first so many layers, and the rest."""
        cut = _count(self.sizes[: layers + 1].tolist())
        plain = np.repeat([[0.0], [1.0]], self.sizes[layers], axis=1)
        return (
            Network(
                self.sizes[: layers + 1], self.kinds[:layers], self.parameters[:cut], self.scaling
            ),
            Network(self.sizes[layers:], self.kinds[layers:], self.parameters[cut:], plain),
        )

    @property
    def net(self) -> Net:
        return self.sizes, self.kinds, self.parameters

    def tapes(self, rows: int, count: int = 2) -> np.ndarray:
        """Tapes for a batch of so many rows. Training needs two: for values and for derivatives."""
        length = -(-rows * int(self.sizes.max()) // 16) * 16
        memory = aligned_zeros(count * len(self.sizes) * length, self.parameters.dtype)
        return memory.reshape(count, -1, length)

    def matrices(self) -> list[np.ndarray]:
        """Each layer's weights with its biases as a last row, for inputs in the user's units."""
        shapes = [(a + 1, b) for a, b in pairwise(self.sizes)]
        parts = np.split(self.parameters.astype(float), np.cumsum([a * b for a, b in shapes])[:-1])
        first, *others = (part.reshape(shape) for part, shape in zip(parts, shapes, strict=True))
        first[:-1] *= self.scaling[1][:, None]
        first[-1] -= self.scaling[0] @ first[:-1]
        return [first, *others]

    def outputs(self, X: Any) -> np.ndarray:
        """For dense or CSR rows."""
        if X.shape[1] != self.sizes[0]:
            raise InputError(
                f"This takes rows of {self.sizes[0]} numbers, and was given {X.shape[1]}."
            )
        rows, out = as_rows(X), np.empty((X.shape[0], self.sizes[-1]))
        if not len(out):
            return out
        # A stored entry takes about five times as long as a cell of a matrix product.
        mostly_zeros = 6 * len(rows[0]) < X.shape[0] * X.shape[1]
        at_zero = self._sums_at_zero() if mostly_zeros else None

        def fill(block: slice) -> None:
            order = np.arange(block.start, block.stop)
            tape = self.tapes(min(_BATCH, len(order)), 1)[0]
            predict(self.net, rows, self.scaling, at_zero, order, tape, _BATCH, out[block].ravel())

        work = len(self.parameters) // 16
        list(in_parallel(fill, row_blocks(len(out), work, 2**24, shares_of_pass(len(out) * work))))
        if not np.isfinite(out.sum()):
            refuse_overflow(X)
        return out

    def _sums_at_zero(self) -> np.ndarray:
        """The first layer's sums for a row of zeros."""
        inputs, outputs = self.sizes[:2]
        layer = self.parameters[: (inputs + 1) * outputs].reshape(-1, outputs)
        sums = np.zeros(outputs)
        combine_lines(read_only(layer), np.append(-self.scaling[0] * self.scaling[1], 1), sums, 0)
        return sums


def _count(sizes: Sequence[int]) -> int:
    return sum((a + 1) * b for a, b in pairwise(sizes))


def scaling_of(X: Any, weight: np.ndarray | None = None, together: bool = False) -> np.ndarray:
    """Centre the columns, and scale each alone or all `together`.

    A column that is nearly always the same, such as a corner pixel, is not blown up.
    """
    mean, spread = moments(Arrays.of(X, weight))
    if not np.isfinite(spread).all():
        refuse_overflow(X)
    if together:
        spread = np.full(len(mean), np.sqrt(np.mean(spread**2)))
    else:
        sample = X[:: max(1, X.shape[0] // 2000)]
        reach = (
            np.ptp(sample, axis=0)
            if isinstance(X, np.ndarray)
            else abs(X).max(axis=0).toarray().ravel()
        )
        spread = np.maximum(spread, reach / 8)
    return np.array([mean, 1 / np.where(spread > 0, spread, np.abs(mean) + (mean == 0))])
