"""Keeping what only a few people's outcomes say out of a forest's leaves."""

from dataclasses import replace

import numpy as np

from weighup.features.extremes import FEWEST_SHARING
from weighup.numerics.jit import jit
from weighup.supervised.forest import Forest


def without_rare_leaves(forest: Forest, features: np.ndarray, units: np.ndarray) -> Forest:
    """The forest with a value of 0 in each leaf that under five `units` reach.

    `features` has shape (features, rows), and holds the rows that the forest learned from.
    """
    order = np.argsort(units, kind="stable")
    features = np.ascontiguousarray(features.take(order, axis=1), dtype=float)
    holders = np.zeros(len(forest.values), np.int64)
    latest = np.full(len(forest.values), -1, np.int64)
    leaves = np.empty(len(order), np.int32)
    splits = forest.sizes, forest.parent, forest.feature, forest.threshold, forest.missing_right
    _count_holders(features, units[order].astype(np.int64), *splits, leaves, latest, holders)
    is_shared = holders >= FEWEST_SHARING
    return replace(forest, values=np.where(is_shared[:, None], forest.values, 0.0))


@jit
def _count_holders(
    features: np.ndarray,
    units: np.ndarray,
    sizes: np.ndarray,
    parent: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_right: np.ndarray,
    leaves: np.ndarray,
    latest: np.ndarray,
    holders: np.ndarray,
) -> None:
    """The rows come sorted by unit, so a leaf need only remember the `latest` unit that it had.

    Each split looks at every row, which vector instructions make quicker than a walk for each row.
    """
    first_split = 0
    for tree in range(len(sizes)):
        for i in range(len(leaves)):
            leaves[i] = 0
        for place in range(sizes[tree]):
            split = first_split + place
            x = features[feature[split]]
            cut = threshold[split]
            takes_missing = missing_right[split]
            divided = parent[split]
            for i in range(len(leaves)):
                goes_right = (x[i] > cut) | ((x[i] != x[i]) & takes_missing)
                moves = goes_right & (leaves[i] == divided)
                leaves[i] = np.int32(place + 1) if moves else leaves[i]
        for i in range(len(leaves)):
            leaf = np.uint64(first_split + tree + leaves[i])
            holders[leaf] += latest[leaf] != units[i]
            latest[leaf] = units[i]
        first_split += sizes[tree]
