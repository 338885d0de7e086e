"""The k nearest points so far, as a heap with the farthest on top.

A heap is one row of `distances`, all infinite at first, and the same row of `found`.
"""

import numpy as np

from weighup.numerics.jit import jit, jit_exact

_SORTED = 32  # a heap no larger is kept in falling order, which has fewer branches to guess


@jit_exact
def replace_farthest(
    distances: np.ndarray, found: np.ndarray, size: int, distance: float, point: int
) -> None:
    hole, one = np.uintp(0), np.uintp(1)
    if len(found) <= _SORTED:
        while hole + one < size and distances[hole + one] > distance:
            distances[hole], found[hole], hole = (
                distances[hole + one],
                found[hole + one],
                hole + one,
            )
    else:
        while hole + hole + one < size:
            child = hole + hole + one
            child += np.uintp(distances[min(child + one, np.uintp(size - 1))] > distances[child])
            if distances[child] <= distance:
                break
            distances[hole], found[hole], hole = distances[child], found[child], child
    distances[hole], found[hole] = distance, point


@jit
def sort_heap(distances: np.ndarray, found: np.ndarray) -> None:
    """Put the nearest first."""
    last = len(found) - 1
    for size in range(last, last // 2 if last < _SORTED else 0, -1):
        first = last - size if last < _SORTED else 0
        distance, point = distances[size], found[size]
        distances[size], found[size] = distances[first], found[first]
        if last < _SORTED:
            distances[first], found[first] = distance, point
        else:
            replace_farthest(distances, found, size, distance, point)


@jit
def open_heaps(coordinates: np.ndarray, distances: np.ndarray) -> bool:
    """Make every distance infinite, and say whether the coordinates can safely be squared."""
    for q in range(len(distances)):
        for place in range(distances.shape[1]):
            distances[q, place] = np.inf
    sound = True
    for q in range(len(coordinates)):
        for j in range(coordinates.shape[1]):
            sound &= abs(coordinates[q, j]) < 1e148
    return sound
