"""What was seen of cases that take time: from when to when each was watched, and how it ended."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

#: The bits of a float64 that hold one time. Two times leave five bits for the ending.
TIME_BITS = 24
MOST_ENDINGS = 20

_DROPPED_BITS = 31 - TIME_BITS  # of a float32 without its sign, which leaves five digits
_ROUNDING = 2.0**-15  # the most by which the difference of two kept times is off, for a longer of 1


@dataclass(frozen=True, eq=False)
class Spells:
    """`ending` numbers the ways of ending from 1, and is 0 for a case that was still running.

    A case was watched from its `entry` to its `duration`, both counted from its start.

    >>> codes = Spells(np.array([0, 2]), np.array([36.0, 7.5]), np.array([12.0, 0.0])).codes()
    >>> codes.astype(int), Spells.of(codes).duration
    (array([0, 2]), array([36. ,  7.5]))
    """

    ending: np.ndarray
    duration: np.ndarray
    entry: np.ndarray

    def codes(self) -> np.ndarray:
        """One float for each case, as an outcome must be: the ending, and the times as a fraction.

        So equal spells have equal codes, and codes sort by the ending and then by the duration.
        """
        return pack(self.ending, _bits(self.duration), _bits(self.entry))

    @classmethod
    def of(cls, codes: np.ndarray) -> "Spells":
        bits = (codes * 4.0**TIME_BITS).astype(np.int64)
        mask = 2**TIME_BITS - 1
        return cls(bits >> 2 * TIME_BITS, _time(bits >> TIME_BITS & mask), _time(bits & mask))

    def take(self, rows: np.ndarray) -> "Spells":
        return Spells(self.ending[rows], self.duration[rows], self.entry[rows])

    def watched(self, horizon: float) -> np.ndarray:
        """For how long each case was watched. What is the horizon but for rounding is just that."""
        span = self.duration - self.entry
        return np.where(np.abs(span - horizon) <= _ROUNDING * self.duration, horizon, span)


def pack(ending: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The ending plus a fraction, whose digits are those of two whole numbers of `TIME_BITS`."""
    return ending + (first + second / 2.0**TIME_BITS) / 2.0**TIME_BITS


def rounded(times: ArrayLike) -> np.ndarray:
    """The times as a code keeps them. Whole numbers up to 131,072 stay as they are."""
    return _time(_bits(times))


def _bits(times: ArrayLike) -> np.ndarray:
    single = np.abs(np.atleast_1d(times)).astype(np.float32)
    return (single.view(np.int32) + 2 ** (_DROPPED_BITS - 1)) >> _DROPPED_BITS


def _time(bits: np.ndarray) -> np.ndarray:
    return (bits.astype(np.int32) << _DROPPED_BITS).view(np.float32).astype(float)
