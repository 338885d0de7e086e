"""Rows of numbers of unequal lengths, in one flat array."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from weighup.numerics.jit import jit


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Where each row begins, and then where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def are_within(values: np.ndarray, low: int, high: int) -> bool:
    """Whether these are a vector of whole numbers from `low` up to, but not including, `high`."""
    if values.ndim != 1 or values.dtype.kind != "i":
        return False
    return not len(values) or bool(low <= values.min() and values.max() < high)


def are_starts(starts: np.ndarray, total: int) -> bool:
    """Whether these cut `total` items into rows."""
    rising = are_within(np.diff(starts), 0, total + 1)
    return rising and starts[0] == 0 and starts[-1] == total


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row i is `values[starts[i]:starts[i + 1]]`.

    >>> Ragged(np.array([1, 2, 3]), np.array([0, 1, 3])).reversed().tolist()
    [[1], [3, 2]]
    """

    values: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, rows: list) -> "Ragged":
        values = np.array([value for row in rows for value in row], np.int32)
        return cls(values, starts_of(np.array([len(row) for row in rows], np.int64)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def owners(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def offsets(self) -> np.ndarray:
        """The place of each value in its row."""
        return np.arange(len(self.values)) - np.repeat(self.starts[:-1], self.lengths)

    def with_values(self, values: np.ndarray) -> "Ragged":
        return Ragged(values, self.starts)

    def places(self, rows: np.ndarray) -> "Ragged":
        """Where the values of these rows are."""
        lengths = self.lengths[rows]
        starts = starts_of(lengths)
        shifts = np.repeat(self.starts[rows] - starts[:-1], lengths)
        return Ragged(np.arange(starts[-1]) + shifts, starts)

    def take(self, rows: np.ndarray) -> "Ragged":
        places = self.places(rows)
        return places.with_values(self.values[places.values])

    def followed_by(self, other: "Ragged") -> "Ragged":
        lengths = np.append(self.lengths, other.lengths)
        return Ragged(np.append(self.values, other.values), starts_of(lengths))

    def reversed(self) -> "Ragged":
        """Each row from right to left."""
        mirrors = np.repeat(self.starts[:-1] + self.starts[1:] - 1, self.lengths)
        return self.with_values(self.values[mirrors - np.arange(len(self.values))])

    def framed(self, first: int, last: int) -> "Ragged":
        """Each row between these two values."""
        starts = starts_of(self.lengths + 2)
        values = np.full(starts[-1], last, np.int32)
        values[starts[:-1]] = first
        values[np.arange(len(self.values)) + 2 * self.owners() + 1] = self.values
        return Ragged(values, starts)

    def sums(self) -> np.ndarray:
        return np.bincount(self.owners(), self.values, len(self))

    def hashes(self) -> np.ndarray:
        """A 64-bit number for each row, which is equal for equal rows."""
        hashes = np.empty(len(self), np.int64)
        _hash_rows(self.values, self.starts, hashes)
        return hashes

    def tolist(self) -> list[list]:
        values, starts = self.values.tolist(), self.starts.tolist()
        return [values[start:end] for start, end in pairwise(starts)]


@jit
def _hash_rows(values: np.ndarray, starts: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        digest = 0x5851F42D4C957F2D
        for at in range(starts[row], starts[row + 1]):
            digest = (digest ^ values[at]) * 0x2545F4914F6CDD1D
            digest ^= (digest >> 32) & 0xFFFFFFFF
        hashes[row] = digest
