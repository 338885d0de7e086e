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
    rows = np.ascontiguousarray(features.T[order], dtype=float)
    holders = np.zeros(len(forest.values), np.int64)
    latest = np.full(len(forest.values), -1, np.int64)
    splits = forest.feature, forest.threshold, forest.missing_right
    _count_holders(rows, units[order].astype(np.int64), *forest.links, *splits, latest, holders)
    is_shared = holders >= FEWEST_SHARING
    return replace(forest, values=np.where(is_shared[:, None], forest.values, 0.0))


@jit
def _count_holders(
    rows: np.ndarray,
    units: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_right: np.ndarray,
    latest: np.ndarray,
    holders: np.ndarray,
) -> None:
    """The rows come sorted by unit, so a leaf need only remember the `latest` unit that it had."""
    for root in roots:
        for i in range(len(rows)):
            node = root
            while node >= 0:
                x = rows[i, feature[node]]
                goes_right = (x > threshold[node]) | ((x != x) & missing_right[node])
                node = children[node, np.int64(goes_right)]
            holders[~node] += latest[~node] != units[i]
            latest[~node] = units[i]
