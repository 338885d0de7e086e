"""Keeping what only a few people's outcomes say out of a forest's leaves.

The value of a leaf that one person reaches has their residual's sign, which tells their outcome.
"""

from dataclasses import replace

import numpy as np

from weighup.features.extremes import FEWEST_SHARING
from weighup.numerics.jit import jit
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.supervised.forest import Forest

_BLOCK_ROWS = 1024  # whose leaves stay in the cache while a tree's splits go over them


def without_rare_leaves(
    forest: Forest, features: np.ndarray, units: np.ndarray, directions: np.ndarray
) -> Forest:
    """The forest with a value of 0 in each leaf that under five `units` reach.

    `features` has shape (features, rows), and holds the rows that the forest learned from. Where
    0 would go against one of the features' `directions`, a leaf takes another leaf's value.
    """
    features = np.ascontiguousarray(features, dtype=float)
    counts = np.zeros(len(forest.values), np.int64)
    holders = np.empty((len(counts), FEWEST_SHARING), np.int64)
    units = units.astype(np.int64)
    splits = forest.sizes, forest.parent, forest.feature, forest.threshold, forest.missing_right

    def count(trees: slice) -> None:
        leaves = np.empty(_BLOCK_ROWS, np.int32)
        flags = np.empty((2, forest.sizes.max(initial=0) + 1), bool)
        _count_holders(
            trees.start, trees.stop, features, units, *splits, leaves, *flags, holders, counts
        )

    list(in_parallel(count, row_blocks(len(forest.sizes), len(units), largest=2**24)))
    is_shared = counts == FEWEST_SHARING
    neutral = np.zeros(len(counts))
    if directions.any():
        neutral = np.clip(neutral, *_monotone_bounds(forest, is_shared, directions))
    return replace(forest, values=np.where(is_shared[:, None], forest.values, neutral[:, None]))


def _monotone_bounds(
    forest: Forest, is_shared: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value that the shared leaves allow each leaf.

    At a split on a feature with a direction, no leaf on one side is above any on the other.
    """
    first_leaf = np.cumsum(forest.sizes + 1) - (forest.sizes + 1)
    first_split = first_leaf - np.arange(len(first_leaf))
    # For each place in a tree, the splits of all the trees, and the leaves left and right of them.
    steps = []
    for place in range(forest.sizes.max(initial=0)):
        trees = np.flatnonzero(forest.sizes > place)
        splits = first_split[trees] + place
        left, right = first_leaf[trees] + forest.parent[splits], first_leaf[trees] + place + 1
        steps.append((left, right, directions[forest.feature[splits]]))

    # From the last split to the first, gather the extremes of the shared leaves on each side.
    highest = np.where(is_shared, forest.values[:, 0], -np.inf)
    lowest = np.where(is_shared, forest.values[:, 0], np.inf)
    limits = []
    for left, right, direction in reversed(steps):
        lower, upper = np.where(direction > 0, (left, right), (right, left))
        floor = np.where(direction != 0, highest[lower], -np.inf)
        ceiling = np.where(direction != 0, lowest[upper], np.inf)
        limits.append((lower, upper, floor, ceiling))
        highest[left] = np.maximum(highest[left], highest[right])
        lowest[left] = np.minimum(lowest[left], lowest[right])

    # From the first split to the last, hand the bounds down.
    low, high = np.full(len(is_shared), -np.inf), np.full(len(is_shared), np.inf)
    for (left, right, _), (lower, upper, floor, ceiling) in zip(steps, limits[::-1], strict=True):
        low[right] = low[left]
        high[right] = high[left]
        low[upper] = np.maximum(low[upper], floor)
        high[lower] = np.minimum(high[lower], ceiling)
    return low, high


@jit
def _count_holders(
    first_tree: int,
    end_tree: int,
    features: np.ndarray,
    units: np.ndarray,
    sizes: np.ndarray,
    parent: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_right: np.ndarray,
    leaves: np.ndarray,
    is_open: np.ndarray,
    matters: np.ndarray,
    holders: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Note each leaf's first distinct units in `holders`. A tree is done once all its are full.

    Each split looks at every row, which vector instructions make quicker than a walk for each row.
    A split with only full leaves below it is skipped, and its rows stay in one of those.
    """
    enough = holders.shape[1]
    first_split = 0
    for tree in range(first_tree):
        first_split += sizes[tree]
    for tree in range(first_tree, end_tree):
        wanted = enough * (sizes[tree] + 1)
        start = 0
        while wanted and start < len(units):
            rows = min(len(leaves), len(units) - start)
            for i in range(rows):
                leaves[i] = 0
            for own in range(sizes[tree] + 1):
                is_open[own] = counts[first_split + tree + own] < enough
            for place in range(sizes[tree] - 1, -1, -1):
                divided = parent[first_split + place]
                is_open[divided] |= is_open[place + 1]
                matters[place] = is_open[divided]
            for place in range(sizes[tree]):
                if not matters[place]:
                    continue
                split = first_split + place
                x = features[feature[split], start:]
                cut = threshold[split]
                takes_missing = missing_right[split]
                divided = parent[split]
                for i in range(rows):
                    goes_right = (x[i] > cut) | ((x[i] != x[i]) & takes_missing)
                    moves = goes_right & (leaves[i] == divided)
                    leaves[i] = np.int32(place + 1) if moves else leaves[i]
            for i in range(rows):
                leaf = np.uint64(first_split + tree + leaves[i])
                if counts[leaf] == enough:
                    continue
                is_new = True
                for earlier in range(counts[leaf]):
                    is_new &= holders[leaf, earlier] != units[start + i]
                if is_new:
                    holders[leaf, counts[leaf]] = units[start + i]
                    counts[leaf] += 1
                    wanted -= 1
            start += rows
        first_split += sizes[tree]
