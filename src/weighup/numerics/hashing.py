"""A hash of each row of numbers. Model files depend on it, so it must never change."""

from collections.abc import Iterable

import numpy as np


def row_hashes(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Unsigned 64-bit numbers that are equal for equal rows. NaN equals NaN, and −0 equals 0.

    >>> row_hashes([np.array([0.0, -0.0, 1.0]), np.array([2, 2, 2])]).tolist()
    [18421198078484279380, 18421198078484279380, 14292289495013978625]
    """
    digest = np.zeros(1, dtype=np.uint64)
    for column in columns:
        values = np.nan_to_num(np.asarray(column, dtype=float) + 0.0, nan=np.inf)
        bits = values.view(np.uint64)
        digest = (digest ^ bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(29)
    return digest
