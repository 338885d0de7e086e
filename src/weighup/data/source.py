"""Re-readable blocks of rows.

Every fit is written as *summarise a block, add the summaries, update*. It then runs unchanged on
arrays cut up for the thread pool and on batches that arrive one at a time.
"""

import operator
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np

from weighup.errors import InputError
from weighup.numerics.finite import TOO_LARGE, refuse_non_finite
from weighup.numerics.threads import in_parallel, row_blocks, shares_of_pass

Result = TypeVar("Result")


@dataclass(frozen=True)
class Block:
    """Some rows: X (dense or CSR), outcomes, weights, and an offset to the linear predictor.

    `start` is the position of the first row in its source.
    """

    X: Any
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None = None
    start: int = 0

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: slice | np.ndarray, start: int = 0) -> "Block":
        offset = None if self.offset is None else self.offset[rows]
        X = None if self.X is None else _rows_of(self.X, rows)
        return Block(X, self.y[rows], self.weight[rows], offset, start)

    @staticmethod
    def join(blocks: list["Block"]) -> "Block":
        """The blocks' rows, one after another."""
        if isinstance(blocks[0].X, np.ndarray):
            X = np.concatenate([block.X for block in blocks])
        else:
            from scipy.sparse import vstack

            X = vstack([block.X for block in blocks], format="csr")
        offsets = [block.offset for block in blocks if block.offset is not None]
        y = np.concatenate([b.y for b in blocks])
        weight = np.concatenate([b.weight for b in blocks])
        return Block(X, y, weight, np.concatenate(offsets) if offsets else None)

    def dense_parts(self) -> Iterator["Block"]:
        """The same rows with a dense X, in parts that stay in the cache."""
        for rows in row_blocks(
            len(self), self.X.shape[1], largest=max(2**16, self.X.shape[1] * 256)
        ):
            part = self.take(rows)
            X = part.X if isinstance(part.X, np.ndarray) else part.X.toarray()
            yield Block(X, part.y, part.weight, part.offset, self.start + rows.start)


def _rows_of(X: Any, rows: slice | np.ndarray) -> Any:
    """X[rows]. To slice a CSR table SciPy tests each entry's column, which outlasts two passes."""
    if not (isinstance(rows, slice) and rows.step is None and getattr(X, "format", "") == "csr"):
        return X[rows]
    start, stop, _ = rows.indices(X.shape[0])
    ends = X.indptr[start : max(start, stop) + 1]
    entries = slice(ends[0], ends[-1])
    # Copies, since SciPy may sort a part's entries in place.
    parts = X.data[entries].copy(), X.indices[entries].copy(), ends - ends[0]
    return type(X)(parts, shape=(len(ends) - 1, X.shape[1]))


def is_lazy(table: Any) -> bool:
    """Whether this is one of Dask's collections, which can be told without importing Dask."""
    return hasattr(type(table), "__dask_graph__")


def uniforms(seed: int, start: int, count: int) -> np.ndarray:
    """A random number from 0 to 1 for each of some rows, the same however a table is cut up."""
    # A stream of its own: with a plain seed they would equal a column simulated from that seed.
    stream = np.random.PCG64(seed).jumped()
    return np.random.Generator(stream.advance(int(start))).random(count)


def raw_block(X: Any, y: Any = None, weight: Any = None, start: int = 0) -> Block:
    """A block of a user's own batch. Its outcomes are still as they were given."""
    X = X.tocsr() if hasattr(X, "tocsr") else np.asarray(X)
    X = X if X.dtype in (np.float32, np.float64) else X.astype(float)
    y, weight = (
        np.ones(X.shape[0]) if part is None else np.asarray(part).ravel() for part in (y, weight)
    )
    if (
        X.ndim != 2
        or not X.shape[0] == len(y) == len(weight)
        or not ((weight >= 0) & (weight < np.inf)).all()
    ):
        raise InputError(
            "Each batch needs a matrix X, and for each row one outcome and one weight of 0 or more."
        )
    return Block(X, y, weight.astype(float, copy=False), None, start)


class Source(ABC):
    """A table of `rows` by `columns` that can be read in blocks, any number of times."""

    rows: int
    columns: int
    #: The numbers stored for an average row: fewer than `columns` if the table is sparse.
    width: float

    @abstractmethod
    def map(self, f: Callable[[Block], Result]) -> Iterator[Result]:
        """Yield f(block) for each block, in the order of the rows."""

    def sum(self, f: Callable[[Block], Result]) -> Result:
        """Add f(block) over the blocks, always in the same order."""
        return reduce(operator.add, self.map(f))

    def __getstate__(self) -> dict[str, Any]:
        """A function that goes to a worker may refer to its source, but has no use for the rows."""
        return {name: part for name, part in vars(self).items() if not name.startswith("_")}

    def sample(self, rows: int, seed: int = 0) -> "Arrays":
        """At least this many rows in memory, evenly spaced from a random start.

        They are the same rows however the source is cut up.
        """
        step = max(1, (self.rows // rows - 1) | 1)  # odd, in case the rows come in pairs
        return Arrays(self._every(step, random.Random(seed).randrange(step)))

    def _every(self, step: int, first: int) -> Block:
        return Block.join(
            list(self.map(lambda b: b.take(np.arange((first - b.start) % step, len(b), step))))
        )

    def check_finite(self) -> None:
        """Name the first NaN or infinity. Fits call this once a sum has revealed that there is
        one."""
        list(self.map(lambda block: refuse_non_finite(block.X, block.start)))
        raise InputError(TOO_LARGE)


class Arrays(Source):
    """A table in memory, whose slices go to the thread pool. A dense one is not copied."""

    def __init__(self, whole: Block) -> None:
        self.whole = whole
        self.rows, self.columns = whole.X.shape
        self.width = whole.X.size / max(self.rows, 1)

    @classmethod
    def of(cls, X: Any, weight: np.ndarray | None = None) -> "Arrays":
        """Rows without outcomes."""
        ones = np.ones(X.shape[0])
        return cls(Block(X, ones, ones if weight is None else weight))

    @cached_property
    def _blocks(self) -> list[Block]:
        # A row's loss takes about as long as reading 16 numbers. Blocks keep enough rows for a
        # summary as large as the Gram matrix to be worth making.
        largest, width = max(2**23, 512 * self.columns), int(self.width) + 16
        cuts = row_blocks(self.rows, width, largest, shares_of_pass(self.rows * width))
        return (
            [self.whole] if len(cuts) == 1 else [self.whole.take(rows, rows.start) for rows in cuts]
        )

    def map(self, f: Callable[[Block], Result]) -> Iterator[Result]:
        return in_parallel(f, self._blocks)

    def _every(self, step: int, first: int) -> Block:
        if step == 1:
            return self.whole
        rows = self.whole.take(slice(first, None, step))  # whole rows of X stay where they are
        scattered = isinstance(rows.X, np.ndarray) and rows.X.itemsize not in rows.X.strides
        offset = None if rows.offset is None else rows.offset.copy()
        return Block(
            rows.X.copy(order="F") if scattered else rows.X,
            rows.y.copy(),
            rows.weight.copy(),
            offset,
        )


class Batches(Source):
    """A table too large for memory, which estimators take in place of X and y.

    Each call of `read` starts over, and yields X, (X, y) or (X, y, weights) for some rows at a
    time.

    >>> import weighup as wu
    >>> def read():
    ...     for start in (0, 10, 20):
    ...         X = np.arange(start, min(start + 10, 21.0))[:, None]
    ...         yield X, 2 * X[:, 0]
    >>> wu.LinearRegression().fit(Batches(read)).coef_.round(9)
    array([2.])
    """

    def __init__(
        self, read: Callable[[], Iterable[Any]], shape: tuple[int, int] | None = None
    ) -> None:
        """A dense table's `shape`, if it is known, saves a pass."""
        if not callable(read):
            raise InputError(
                "Batches takes a function that yields the batches, since they are read many times."
            )
        self._read = read
        shapes = (
            [(*shape, shape[0] * shape[1])]
            if shape
            else [(*b.X.shape, b.X.size) for b in self._batches()]
        )
        if not shapes or len({each[1] for each in shapes}) > 1:
            raise InputError(
                "The batches hold no rows, or differ in their columns. Give some, all of one width."
            )
        self.rows, self.columns = sum(each[0] for each in shapes), shapes[0][1]
        self.width = sum(each[2] for each in shapes) / self.rows

    def _batches(self) -> Iterator[Block]:
        for given in self._read():
            batch = (
                given
                if isinstance(given, Block)
                else raw_block(*given)
                if isinstance(given, tuple)
                else raw_block(given)
            )
            yield from [batch] if len(batch) else []

    def map(self, f: Callable[[Block], Result]) -> Iterator[Result]:
        start = 0
        for batch in self._batches():
            yield from in_parallel(
                f, [batch.take(rows, start + rows.start) for rows in row_blocks(*batch.X.shape)]
            )
            start += len(batch)
        if start != self.rows:
            raise InputError(
                f"The batches had {self.rows:,} rows, and then {start:,}. Each call of read must "
                "start over."
            )


class Converted(Source):
    """Another source, with a function applied to each block."""

    def __init__(self, source: Source, convert: Callable[[Block], Block]) -> None:
        self._source, self._convert = source, convert
        self.rows, self.columns, self.width = source.rows, source.columns, source.width

    def map(self, f: Callable[[Block], Result]) -> Iterator[Result]:
        return self._source.map(lambda block, convert=self._convert: f(convert(block)))  # type: ignore[misc]

    def sum(self, f: Callable[[Block], Result]) -> Result:
        return self._source.sum(lambda block, convert=self._convert: f(convert(block)))  # type: ignore[misc]
