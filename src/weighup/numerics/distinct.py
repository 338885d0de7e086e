"""The distinct rows of a table, by hashing."""

from typing import Any

import numpy as np

from weighup.numerics.jit import jit, jit_exact
from weighup.numerics.products import Rows, as_rows
from weighup.numerics.simd import reinterpret


def distinct_rows(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each kind, and each row's kind. X is dense or CSR.

    >>> distinct_rows(np.array([[2.0], [1.0], [2.0]]))
    (array([0, 1]), array([0, 1, 0]))
    """
    rows = X.shape[0]
    if not isinstance(X, np.ndarray):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    first, kinds = np.empty((2, rows), np.intp)
    slots = np.full(1 << (2 * rows).bit_length(), -1, np.int32)
    return first[: _number(*as_rows(X), slots, first, kinds)], kinds


@jit_exact
def _same(rows: Rows, i: int, j: int) -> bool:
    values, indices, ends = rows
    if ends[i + 1] - ends[i] != ends[j + 1] - ends[j]:
        return False
    for at in range(ends[i], ends[i + 1]):
        other = at + ends[j] - ends[i]
        if values[at] != values[other] or (len(indices) and indices[at] != indices[other]):
            return False
    return True


@jit
def _number(
    values: np.ndarray,
    indices: np.ndarray,
    ends: np.ndarray,
    slots: np.ndarray,
    first: np.ndarray,
    kinds: np.ndarray,
) -> int:
    count, mask = 0, len(slots) - 1
    for i in range(len(kinds)):
        digest = 0
        for at in range(ends[i], ends[i + 1]):
            column = indices[at] if len(indices) else at - ends[i]
            bits = reinterpret(np.float64(values[at]) + 0.0)
            bits = (bits ^ (bits >> 32) ^ (np.int64(column) << 20)) * 0x2545F4914F6CDD1D
            digest += (bits ^ (bits >> 29)) * 0x5851F42D4C957F2D
        kinds[i] = (digest >> 30) & mask
    for i in range(len(kinds)):
        slot = kinds[i]
        while slots[slot] >= 0 and not _same((values, indices, ends), i, first[slots[slot]]):
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], first[count], count = count, i, count + 1
        kinds[i] = slots[slot]
    return count
