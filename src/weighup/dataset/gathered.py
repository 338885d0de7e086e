"""A matrix of some rows of a table's columns, which is not copied out of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from weighup.numerics.threads import in_parallel, row_blocks


@dataclass(frozen=True, eq=False)
class Gathered(NDArrayOperatorsMixin):
    """It reads as the array `np.array(lines)[:, rows]`, and cannot be written.

    Indexing and `take` gather only what they ask for. Any other use builds the whole array.

    >>> Gathered([np.arange(4.0), np.arange(4.0) * 10], np.array([3, 1, 0]))[:, 1:]
    array([[ 1.,  0.],
           [10.,  0.]])
    """

    lines: list[np.ndarray]
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.lines), len(self.rows)

    def __getitem__(self, index: Any) -> np.ndarray:
        which, places = index if isinstance(index, tuple) else (index, slice(None))
        if isinstance(which, int | np.integer):
            return self.lines[which][self.rows[places]]
        if isinstance(which, slice) and isinstance(rows := self.rows[places], np.ndarray):
            return gather(self.lines[which], rows)
        return np.asarray(self)[index]

    def take(self, places: Any, axis: int, out: Any = None, mode: str = "raise") -> np.ndarray:
        if axis != 1:
            return np.asarray(self).take(places, axis, out)
        return gather(self.lines, self.rows[places], out)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(gather(self.lines, self.rows), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = [np.asarray(each) if isinstance(each, Gathered) else each for each in inputs]
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)


def gather(lines: list[np.ndarray], rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """These rows of each line, as an array of shape (lines, rows)."""
    taken = np.empty((len(lines), len(rows))) if out is None else out

    def take(some: slice) -> None:
        for line, own in zip(lines[some], taken[some], strict=True):
            line.take(rows, out=own, mode="clip")  # under "raise", NumPy writes through a buffer

    list(in_parallel(take, row_blocks(*taken.shape)))
    return taken
