"""Sending a tile of rows down a tree without branches, and adding up what they reach.

A tree is a list of steps, one for each split, with parents before their children. All rows start
in leaf 0. A step moves the rows that go right from the leaf SOURCE to the leaf TARGET, by
comparing every row's byte code at once. So a split costs a few instructions for each 64 rows.

A row goes right if its code in the column COLUMN, less SHIFT, is over LIMIT. A missing value's
code is 0, so with a SHIFT of 1 it wraps round to 255 and goes right.
"""

import numpy as np

from weighup.numerics.bins import encode
from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.row_vectors import (
    TILE,
    WORD,
    at_root,
    differences,
    load_tile,
    move_above,
    move_range,
    store_tile,
)
from weighup.numerics.simd import ALL_LANES, LANES, load, store, trailing_zeros

#: The fields of a step. Only `add_changes` reads LAST, the last leaf below the split.
SOURCE, TARGET, COLUMN, SHIFT, LIMIT, LAST = range(6)
STEP_FIELDS = 6


def leaf_type(leaves: int) -> type:
    """The narrowest integer that can number so many leaves."""
    return np.uint8 if leaves <= 256 else np.uint16


@jit_inner
def route(tile: np.ndarray, steps: np.ndarray, leaves: np.ndarray) -> None:
    """Write the leaf of each row of a tile, whose shape is (columns, TILE)."""
    at = at_root(leaves)
    for s in range(len(steps)):
        codes = load_tile(tile[np.uint32(steps[s, COLUMN])])
        at = move_above(
            at, steps[s, SOURCE], steps[s, TARGET], codes, steps[s, SHIFT], steps[s, LIMIT]
        )
    store_tile(leaves, at)


@jit
def add_scores(
    features: np.ndarray,
    feature: np.ndarray,
    table: np.ndarray,
    steps: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    first_output: np.ndarray,
    out: np.ndarray,
    tile: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Add every tree's values to `out` (outputs, rows).

    Tree t has the steps from starts[t] on, and its leaves are the columns of `values` (width,
    leaves) from starts[t] + t on. `feature` and `table` say how to `encode` the features.
    """
    for start in range(0, features.shape[1], TILE):
        encode(features, feature, table, tile, start)
        for t in range(len(first_output)):
            route(tile, steps[starts[t] : starts[t + 1]], leaves)
            for k in range(len(values)):
                own = values[k, starts[t] + t :]
                total = out[first_output[t] + k, start : start + TILE]
                for i in range(len(total)):
                    total[i] += own[leaves[i]]


@jit
def add_vector_scores(
    features: np.ndarray,
    feature: np.ndarray,
    table: np.ndarray,
    steps: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
    tile: np.ndarray,
    leaves: np.ndarray,
    totals: np.ndarray,
) -> None:
    """`add_scores` for trees that each add to all of many outputs, which then fill the lanes.

    `values` has shape (leaves, outputs), padded to whole vectors, and `totals` is scratch space for
    TILE such rows.
    """
    for start in range(0, features.shape[1], TILE):
        rows = min(TILE, features.shape[1] - start)
        encode(features, feature, table, tile, start)
        for i in range(rows):
            for k in range(totals.shape[1]):
                totals[i, k] = 0.0
        for t in range(len(starts) - 1):
            route(tile, steps[starts[t] : starts[t + 1]], leaves)
            own = values[starts[t] + t :]
            for k in range(0, totals.shape[1], LANES):
                for i in range(rows):
                    store(
                        totals, (i, k), load(totals, (i, k)) + load(own, (leaves[i], k)), ALL_LANES
                    )
        for k in range(len(out)):
            for i in range(rows):
                out[k, start + i] += totals[i, k]


@jit
def add_changes(
    features: np.ndarray,
    feature: np.ndarray,
    table: np.ndarray,
    steps: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    first_output: np.ndarray,
    owner: np.ndarray,
    typical_right: np.ndarray,
    by_owner: np.ndarray,
    scale: float,
    out: np.ndarray,
    tile: np.ndarray,
    leaves: np.ndarray,
    others: np.ndarray,
) -> None:
    """Add to out[c] the scaled change in the scores if c's splits all went their typical way.

    `owner` and `typical_right` have an entry for each step, and `by_owner` lists each tree's steps
    by owner, in their order. The steps must be in preorder and the leaves numbered from left to
    right, so that a subtree is a run of steps and a range of leaves. Only the subtrees below an
    owner's splits are run again, and only the rows that reach another leaf are looked up.
    """
    for start in range(0, features.shape[1], TILE):
        rows = min(TILE, features.shape[1] - start)
        encode(features, feature, table, tile, start)
        for t in range(len(first_output)):
            route(tile, steps[starts[t] : starts[t + 1]], leaves)
            place = starts[t]
            while place < starts[t + 1]:
                current = owner[by_owner[place]]
                at = load_tile(leaves)
                s = 0
                while place < starts[t + 1] and owner[by_owner[place]] == current:
                    top = by_owner[place]
                    place += 1
                    if top < s:  # it is within the subtree that was last run
                        continue
                    at = move_range(at, steps[top, SOURCE], steps[top, LAST], steps[top, SOURCE])
                    s = top
                    while s < top + steps[top, LAST] - steps[top, SOURCE]:
                        source = steps[s, SOURCE]
                        target = steps[s, TARGET]
                        if owner[s] != current:
                            codes = load_tile(tile[np.uint32(steps[s, COLUMN])])
                            shift = steps[s, SHIFT]
                            at = move_above(at, source, target, codes, shift, steps[s, LIMIT])
                        elif typical_right[s]:
                            at = move_range(at, source, source, target)
                            s += target - source - 1  # past the left subtree, which is now empty
                        s += 1
                store_tile(others, at)
                for k in range(len(values)):
                    own = values[k, starts[t] + t :]
                    change = out[current, first_output[t] + k, start:]
                    _add_differences(leaves, others, rows, own, scale, change)


@jit_inner
def _add_differences(
    leaves: np.ndarray,
    others: np.ndarray,
    rows: int,
    values: np.ndarray,
    scale: float,
    out: np.ndarray,
) -> None:
    for first in range(0, rows, WORD):
        moved = differences(leaves, others, first)
        if rows - first < WORD:
            moved &= ~(-1 << (rows - first))
        while moved:
            i = np.uint64(first + trailing_zeros(moved))
            out[i] += scale * (values[others[i]] - values[leaves[i]])
            moved &= moved - 1
