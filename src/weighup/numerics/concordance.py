"""Harrell's concordance index, in O(n log n)."""

import numpy as np

from weighup.numerics.jit import jit


def concordance(risk: np.ndarray, duration: np.ndarray, ended: np.ndarray) -> float:
    """Of the pairs in which one case is known to have ended first, the share in which it had the
    higher risk. Equal risks count half.

    >>> concordance(np.array([3.0, 1.0, 2.0]), np.array([1.0, 2.0, 3.0]), np.array([True] * 3))
    0.6666666666666666
    """
    order = np.lexsort((ended, -duration))  # the longest first, and of equals those still running
    ranks = np.unique(risk, return_inverse=True)[1][order]
    is_new = np.append(True, (np.diff(duration[order]) != 0) | np.diff(ended[order]))
    tree = np.zeros(ranks.max() + 2, np.int64)
    agreeing, pairs = _count_pairs(ranks, ended[order], is_new, tree)
    return agreeing / pairs if pairs else np.nan


@jit
def _count_pairs(
    ranks: np.ndarray, ended: np.ndarray, is_new: np.ndarray, tree: np.ndarray
) -> tuple[float, float]:
    """`tree` is a Fenwick tree of the ranks of the cases that outlasted the present one."""
    agreeing = pairs = 0.0
    added = 0
    for i in range(len(ranks)):
        while is_new[i] and added < i:
            node = ranks[added] + 1
            while node < len(tree):
                tree[node] += 1
                node += node & -node
            added += 1
        if ended[i]:
            agreeing += (_count_below(tree, ranks[i]) + _count_below(tree, ranks[i] + 1)) / 2
            pairs += added
    return agreeing, pairs


@jit
def _count_below(tree: np.ndarray, rank: int) -> int:
    count = 0
    while rank > 0:
        count += tree[rank]
        rank -= rank & -rank
    return count
