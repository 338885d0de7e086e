"""The training rows without their duplicates.

Copies of a row are merged into one with their total weight, so they cannot straddle a split, and
a weight of 3 is exactly three copies. Rows that are alike only because the columns have few values
are different cases, and stay apart.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np

from weighup.data.source import Block
from weighup.dataset.batch import Batch, Embeddings
from weighup.dataset.dataset import Dataset
from weighup.dataset.gathered import Gathered, gather
from weighup.numerics.hashing import row_hashes
from weighup.numerics.threads import in_parallel, row_blocks

#: A matrix of shape (columns, rows), or its lines, which then need not be copied into one.
Columns = np.ndarray | list[np.ndarray]

FEWEST_CASES = 10

_MOST_UNPACKED = 50_000  # rows into which a table of counts is spread
_HASHED_AT_ONCE = 2**15  # rows, which stay in the cache
_MOST_COPIED = 2**22  # cells


@dataclass(frozen=True, eq=False)
class Cases:
    """`inputs` has shape (inputs, cases). Cases of one `unit` stay on one side of every split.

    The weights average 1 over the independent cases. `of_row` is each given row's case. The
    inputs of a large table are `Gathered`: they stay in its columns until some are asked for.
    """

    inputs: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None
    unit: np.ndarray
    time: np.ndarray | None
    of_row: np.ndarray
    embeddings: Embeddings
    #: How long after its `time` a case's outcome is known, in the units of that time.
    known_after: float = 0.0

    @classmethod
    def of(
        cls,
        inputs: Columns,
        rows: Block,
        group: np.ndarray | None,
        time: np.ndarray | None,
        embeddings: Embeddings | None = None,
    ) -> "Cases":
        # Rows with the same inputs have one pattern. They are copies if all else is the same too.
        extras = [part for part in (rows.offset, group, time) if part is not None]
        pattern = _numbered(inputs)
        merged = _numbered([pattern, rows.y, *extras])
        first = _one_of_each(merged)
        weight = np.bincount(merged, rows.weight)

        # Those alike only by chance are spread out again, into cases of about equal weight.
        by_chance = _alike_by_chance(inputs, pattern, rows.weight)[first]
        step = max(1.0, weight[by_chance].sum() / max(len(merged), _MOST_UNPACKED))
        copies = np.where(by_chance, np.maximum(np.floor(weight / step), 1), 1).astype(np.intp)
        chosen = np.repeat(first, copies)
        weight = np.repeat(weight / copies, copies)

        own_units = len(merged) + np.arange(len(chosen))
        unit = np.where(np.repeat(by_chance, copies), own_units, pattern[chosen])
        if group is not None:
            unit = _joined(unit, group[chosen])

        # Each row stands for its own copy where it has one, so that all the folds are heard from.
        repeated = np.flatnonzero(copies[merged] > 1)
        order = repeated[np.argsort(merged[repeated], kind="stable")]
        turn = np.zeros(len(merged), dtype=np.intp)
        turn[order] = np.arange(len(order)) - np.searchsorted(merged[order], merged[order])
        return cls(
            inputs=_taken(inputs, chosen),
            y=rows.y[chosen],
            weight=weight * weight.sum() / (weight @ weight),
            offset=None if rows.offset is None else rows.offset[chosen],
            unit=_numbered([unit]),
            time=None if time is None else time[chosen],
            of_row=(copies.cumsum() - copies)[merged] + turn % copies[merged],
            embeddings=embeddings or {},
        )

    @classmethod
    def of_dataset(cls, dataset: Dataset, batch: Batch) -> "Cases":
        """`batch` has the dataset's rows, all of which are labelled."""
        inputs = batch.input_lines()
        return cls.of(inputs, dataset.block, dataset.groups, dataset.test_times, batch.embeddings)

    def __len__(self) -> int:
        return len(self.y)

    def offsets(self, cases: np.ndarray) -> np.ndarray:
        return np.zeros(len(cases)) if self.offset is None else self.offset[cases]

    @property
    def block(self) -> Block:
        return Block(None, self.y, self.weight, self.offset)


def _numbered(columns: Columns) -> np.ndarray:
    """Equal numbers for equal rows, from 0, in an order that does not depend on the rows' order."""

    def of_block(rows: slice) -> np.ndarray:
        return row_hashes(column[rows] for column in columns)

    blocks = row_blocks(len(columns[0]), 1, largest=_HASHED_AT_ONCE)
    hashes = np.concatenate(list(in_parallel(of_block, blocks)))
    return np.unique(hashes, return_inverse=True)[1]


def _one_of_each(numbers: np.ndarray) -> np.ndarray:
    """For each number from 0 up, a row that has it."""
    rows = np.empty(numbers.max() + 1, np.intp)
    rows[numbers[::-1]] = np.arange(len(numbers))[::-1]
    return rows


def _taken(inputs: Columns, rows: np.ndarray) -> np.ndarray:
    lines = [np.asarray(line, float) for line in inputs]
    if len(lines) * len(rows) <= _MOST_COPIED:
        return gather(lines, rows)
    return cast(np.ndarray, Gathered(lines, rows))


def _alike_by_chance(inputs: Columns, pattern: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Whether each row's inputs recur about as often as independent columns would make them.

    A column that follows from others, as a category's own flags do, is no further coincidence.
    """
    count, total = np.bincount(pattern, weight)[pattern], weight.sum()
    if count.max() <= 1:
        return np.zeros(len(pattern), dtype=bool)
    expected = np.full(len(pattern), total)
    first = _one_of_each(pattern)
    judged = first[:: -(-len(first) // _MOST_UNPACKED)]
    known = np.zeros(len(first), np.intp)
    for j in np.argsort([-len(np.unique(column[judged])) for column in inputs], kind="stable"):
        if known.max() + 1 == len(first):  # every other column follows from those so far
            break
        if (finer := _numbered([known, inputs[j][first]])).max() > known.max():
            known, value = finer, np.unique(inputs[j], return_inverse=True)[1]
            # A row's own copies would make any rare value look likely, so they are not counted.
            expected *= (np.bincount(value, weight)[value] - count * (len(inputs) > 1)) / total
    return (count > 1) & ((expected > 0.1 * (count - 1)) | (count > max(total / 20, 10)))


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Labels under which rows that share either kind of label stay together.

    If that would chain most of the rows into one, the `second` kind stands alone.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    other = first.max() + 1 + second.astype(np.intp)
    links = coo_array(
        (np.ones(len(first), dtype=bool), (first, other)), shape=(other.max() + 1,) * 2
    )
    joined = connected_components(links, directed=False)[1][first]
    sizes = np.bincount(joined)
    is_chained = np.count_nonzero(sizes) < FEWEST_CASES or sizes.max() > len(joined) / 2
    return second if is_chained else joined
