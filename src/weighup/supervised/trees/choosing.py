"""Choosing the next split from the columns' best, in a tree of either shape.

In a tree that grows *best first*, each leaf has its own best split, and the one that gains most is
made next. In a *symmetric* tree, all the leaves of a level share the split whose gains add up to
most. A leaf that it would not improve, or would leave with too light a side, stays whole.
"""

import numpy as np

from weighup.numerics.bins import CODES
from weighup.numerics.jit import jit_inner
from weighup.numerics.routing import COLUMN, LIMIT, SHIFT, SOURCE, TARGET
from weighup.supervised.trees.histograms import side, split_gain
from weighup.supervised.trees.state import (
    DEPTH,
    L2,
    LEAST_CURVATURE,
    LEVELS,
    LIGHTER,
    PENDING,
    RANDOM,
    SPLITS,
    Workspace,
)


@jit_inner
def choose_split(work: Workspace, columns_tried: int, turn: int) -> bool:
    """Make the split that creates the leaf number `turn`. At turn 0 that is the root.

    Returns whether the tree may grow further, and so needs its new leaves searched.
    """
    best = work.best
    counters = work.counters
    depth = counters[DEPTH]
    if turn == 0:
        work.bounds[0, 0] = -np.inf
        work.bounds[1, 0] = np.inf
        work.slots[0] = 0
    elif counters[PENDING] == 0:
        for child in range(2 if turn > 1 and not depth else 1):
            leaf = work.steps[turn - 2, SOURCE] if child else turn - 1
            _note_best(work.keys[child], best[:, leaf])
        if depth:
            _begin_level(work, turn)

    leaves = turn
    while leaves:
        chosen = np.int64(0)
        for leaf in range(leaves):
            chosen = np.int64(leaf) if best[0, leaf] > best[0, chosen] else chosen
        if best[0, chosen] == 0 or leaves == len(work.slots):
            return False
        _record_split(work, leaves, chosen, work.limits[L2])
        best[0, chosen] = 0
        best[0, leaves] = 0
        counters[PENDING] -= depth > 0
        leaves += 1
        # The splits of the last level need no histograms after them, so they are made at once.
        if leaves < len(work.slots) and not 0 < depth <= counters[LEVELS]:
            break
    if counters[PENDING] == 0:
        _mark_columns(work.keys, columns_tried, counters)
    return True


@jit_inner
def _note_best(keys: np.ndarray, best: np.ndarray) -> None:
    """Write the best of some `keys` (columns, 2), its column, and where missing values go."""
    best[0] = 0
    for column in range(len(keys)):
        for missing_right in range(2):
            if keys[column, missing_right] >> 8 > best[0] >> 8:
                best[0] = keys[column, missing_right]
                best[1] = column
                best[2] = missing_right


@jit_inner
def _begin_level(work: Workspace, leaves: int) -> None:
    """Give the level's split, noted as the newest leaf's best, to each leaf that gains by it."""
    best = work.best
    key = best[0, leaves - 1]
    column = best[1, leaves - 1]
    missing_right = best[2, leaves - 1]
    direction = np.float32(work.directions[column])
    work.counters[LEVELS] += 1
    for leaf in range(leaves if key else 0):
        low = work.bounds[0, leaf]
        high = work.bounds[1, leaf]
        limits = (work.limits[L2], work.limits[LEAST_CURVATURE], low, high, direction)
        gain = np.float32(0)
        for channel in range(work.sums.shape[1]):
            running = work.sums[work.slots[leaf], channel, column]
            left = running[key & 255] - missing_right * running[0]
            gain += split_gain(left, running[work.code_counts[column] - 1], limits)
        best[0, leaf] = key if gain > 0 else 0
        best[1, leaf] = column
        best[2, leaf] = missing_right
        work.counters[PENDING] += gain > 0


@jit_inner
def _mark_columns(keys: np.ndarray, tried: int, counters: np.ndarray) -> None:
    """Give a key of 1 to so many columns, to have them searched. This is selection sampling."""
    columns = keys.shape[1]
    for child in range(2):
        wanted = tried
        for column in range(columns):
            counters[RANDOM] = counters[RANDOM] * 6364136223846793005 + 1442695040888963407
            uniform = (counters[RANDOM] >> 40) & 0xFFFFFF
            is_tried = (uniform * (columns - column)) >> 24 < wanted
            wanted -= is_tried
            keys[child, column, 0] = is_tried
            keys[child, column, 1] = 0


@jit_inner
def _record_split(work: Workspace, new: int, leaf: np.int64, l2: np.float32) -> None:
    """Write the step that splits `leaf`, and hand its bounds and its histograms on."""
    code = work.best[0, leaf] & 255
    column = work.best[1, leaf]
    missing_right = work.best[2, leaf]
    running = work.sums[work.slots[leaf], 0, column]
    total = running[work.code_counts[column] - 1]
    left = running[code] - missing_right * running[0]
    right = total - left
    right_is_lighter = np.int32(right) < np.int32(left)
    if running[0] == 0:  # no value was missing, so one that is will join the majority
        missing_right = 0 if right_is_lighter else 1
    if running[code] == total:  # missing values against all others, however large
        code = CODES - 1
    else:  # the cut goes halfway across any codes that the leaf has no rows of
        lowest = code
        while lowest > 1 and running[lowest - 1] == running[code]:
            lowest -= 1
        code = (lowest + code) // 2

    step = work.steps[new - 1]
    step[SOURCE] = leaf
    step[TARGET] = new
    step[COLUMN] = column
    step[SHIFT] = missing_right
    step[LIMIT] = code - missing_right
    work.counters[SPLITS] = new

    # Under a monotone split, each side's values stay on their own side of the two's midpoint.
    bounds = work.bounds
    low = bounds[0, new] = bounds[0, leaf]
    high = bounds[1, new] = bounds[1, leaf]
    if work.directions[column]:
        middle = (side(left, l2, low, high)[0] + side(right, l2, low, high)[0]) / 2
        rises = work.directions[column] > 0
        bounds[1, leaf if rises else new] = middle
        bounds[0, new if rises else leaf] = middle

    # The heavier child takes over its parent's histograms.
    work.counters[LIGHTER] = new if right_is_lighter else leaf
    work.slots[leaf if right_is_lighter else new] = work.slots[leaf]
    work.slots[new if right_is_lighter else leaf] = new
