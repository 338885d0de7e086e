"""Dealing rows, or whole groups of them, into folds."""

import numpy as np


def deal(strata: np.ndarray, count: int, seed: int, shuffle_rounds: bool = False) -> np.ndarray:
    """Each item's fold. Items are dealt round in the order of their `strata`, ties at random.

    Every fold so gets a like share of each class, or of each range of a number, however rare. With
    `shuffle_rounds` each round goes in an order of its own, so no fold always gets its lowest.

    >>> np.bincount(deal(np.arange(12) // 6, 3, seed=0)[:6])
    array([2, 2, 2])
    """
    size = len(strata)
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(size), strata))
    rounds = np.tile(np.arange(count), (-(-size // count), 1))
    if shuffle_rounds:
        rounds = random.permuted(rounds, axis=1)
    folds = np.empty(size, np.intp)
    folds[order] = rounds.ravel()[:size]
    return folds


def deal_groups(groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold, given the number of its group. Numbers that no row has take no turn.

    >>> np.bincount(deal_groups(np.repeat([0, 3, 6, 9, 12, 15], 2), 3, seed=0))
    array([4, 4, 4])
    """
    present = np.flatnonzero(np.bincount(groups))
    folds = np.empty(present[-1] + 1, np.intp)
    folds[np.random.default_rng(seed).permutation(present)] = np.arange(len(present)) % count
    return folds[groups]


def deal_by_position(start: int, size: int, count: int) -> np.ndarray:
    """The folds of a stretch of rows, in a table that is never held whole.

    The golden ratio spreads neighbours, and any period in the rows, evenly.
    """
    positions = np.arange(start, start + size)
    return (positions * 0.6180339887498949 % 1 * count).astype(np.intp)
