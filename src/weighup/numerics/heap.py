"""The k nearest points so far, as a heap with the farthest on top.

A heap is one row of `distances`, all infinite at first, and the same row of `found`.
"""

import numpy as np

from weighup.numerics.jit import jit, jit_exact


@jit_exact
def replace_farthest(
    distances: np.ndarray, found: np.ndarray, size: int, distance: float, point: int
) -> None:
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += distances[min(child + 1, size - 1)] > distances[child]
        if distances[child] <= distance:
            break
        distances[hole], found[hole], hole = distances[child], found[child], child
    distances[hole], found[hole] = distance, point


@jit
def sort_heap(distances: np.ndarray, found: np.ndarray) -> None:
    """Put the nearest first."""
    for size in range(len(found) - 1, 0, -1):
        distance, point = distances[size], found[size]
        distances[size], found[size] = distances[0], found[0]
        replace_farthest(distances, found, size, distance, point)
