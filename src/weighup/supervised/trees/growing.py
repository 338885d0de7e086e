"""Choosing one tree's splits, best first, from a packed sample of rows.

Each split is a round of three phases:

1. One task picks the leaf whose best split gains most.
2. A task for each shard of the rows divides that leaf's rows, and counts the lighter child's.
3. A task for each share of the columns adds up the shards, and finds both children's best splits.

A phase takes microseconds, which is too short to hand out from Python. So any number of threads
run `grow` together, and each takes the next task whose phase has begun. None waits for another
to arrive, and one that has waited long for a task leaves the rest to the others.
"""

from typing import NamedTuple

import numpy as np

from weighup.numerics.atomics import increment, increment_from, read_counter
from weighup.numerics.bins import CODES
from weighup.numerics.jit import jit
from weighup.numerics.routing import COLUMN, LIMIT, SHIFT, SOURCE, STEP_FIELDS, TARGET
from weighup.supervised.trees.histograms import (
    STRIDE,
    accumulate,
    best_split,
    count,
    partition,
    side,
)
from weighup.supervised.trees.sampling import GROUP

# The counters. Those that threads contend for have a cache line each.
_CLAIMED, _FINISHED, _STOPPED, SPLITS, _LIGHTER, RANDOM = 0, 8, 16, 24, 25, 26
_PATIENCE = 2_000_000  # looks at a counter, which take about a millisecond


class Workspace(NamedTuple):
    """All that `grow` reads and writes. A *column* here is a place in the sample."""

    #: The sample, as `sampling.draw` leaves it, and where each block's rows start and end in it.
    codes: np.ndarray
    packed: np.ndarray
    blocks: np.ndarray
    #: Each column's number of codes, and 1, −1 or 0 for the way in which the values must run.
    code_counts: np.ndarray
    directions: np.ndarray
    #: The sample's rows, by shard and leaf, and where each (leaf, shard) starts and ends.
    order: np.ndarray
    spare: np.ndarray
    ranges: np.ndarray
    #: Each shard's plain histograms; running sums; and which of the latter is each leaf's.
    counted: np.ndarray
    sums: np.ndarray
    slots: np.ndarray
    #: For the two newest leaves, each column's best key for missing values left and right.
    keys: np.ndarray
    gains: np.ndarray
    gain_bits: np.ndarray
    #: Each leaf's best key, with its column and whether missing values go right.
    best: np.ndarray
    #: The results: the tree as `routing` steps, and each leaf's least and greatest value.
    steps: np.ndarray
    bounds: np.ndarray
    counters: np.ndarray

    @classmethod
    def of_size(
        cls, rows: int, columns: int, channels: int, leaves: int, blocks: int, shards: int
    ) -> "Workspace":
        """For samples of up to so many `rows`, which come in `blocks`."""
        gains = np.zeros((shards, CODES), np.float32)
        return cls(
            codes=np.zeros((-(-columns // GROUP), rows, GROUP), np.uint8),
            packed=np.empty((channels, rows), np.int64),
            blocks=np.zeros((blocks, 2), np.int64),
            code_counts=np.zeros(columns, np.int64),
            directions=np.zeros(columns, np.int64),
            order=np.empty(rows, np.uint32),
            spare=np.empty(rows, np.uint32),
            ranges=np.zeros((shards, leaves, 2), np.int64),
            counted=np.zeros((shards, channels, columns, STRIDE), np.int64),
            sums=np.empty((leaves, channels, columns, STRIDE), np.int64),
            slots=np.zeros(leaves, np.int64),
            keys=np.zeros((2, columns, 2), np.int64),
            gains=gains,
            gain_bits=gains.view(np.int32),
            best=np.zeros((3, leaves), np.int64),
            steps=np.zeros((leaves, STEP_FIELDS), np.int32),
            bounds=np.zeros((2, leaves), np.float32),
            counters=np.zeros(32, np.int64),
        )


@jit
def grow(work: Workspace, l2: float, least_curvature: float, columns_tried: int) -> None:
    """Grow a tree, once the counters are cleared and RANDOM is seeded. Sizes are in packed units.

    Each leaf may split on a random choice of so many `columns_tried`.
    """
    counters = work.counters
    shards = len(work.counted)
    waited = 0
    while waited < _PATIENCE:
        ticket = read_counter(counters, _CLAIMED)
        turn, task = divmod(ticket, 1 + 2 * shards)
        place_in_phase = (task - 1) % shards if task else 0
        has_begun = read_counter(counters, _FINISHED) >= ticket - place_in_phase
        if read_counter(counters, _STOPPED):
            return
        if not (has_begun and increment_from(counters, _CLAIMED, ticket)):
            waited += 1
            continue
        if task == 0:
            _choose_split(work, turn, np.float32(l2), columns_tried)
        elif task <= shards:
            _divide_rows(work, turn, place_in_phase)
        else:
            _search_columns(work, turn, place_in_phase, l2, least_curvature)
        increment(counters, _FINISHED)
        waited = 0


@jit
def _choose_split(work: Workspace, turn: int, l2: float, columns_tried: int) -> None:
    """Make the split that creates the leaf number `turn`. At turn 0 that is the root."""
    best = work.best
    keys = work.keys
    counters = work.counters
    if turn == 0:
        work.bounds[0, 0] = -np.inf
        work.bounds[1, 0] = np.inf
        work.slots[0] = 0
    else:
        for child in range(2 if turn > 1 else 1):
            leaf = work.steps[turn - 2, SOURCE] if child else turn - 1
            best[0, leaf] = 0
            for column in range(keys.shape[1]):
                for missing_right in range(2):
                    if keys[child, column, missing_right] >> 8 > best[0, leaf] >> 8:
                        best[0, leaf] = keys[child, column, missing_right]
                        best[1, leaf] = column
                        best[2, leaf] = missing_right
        chosen = 0
        for leaf in range(turn):
            chosen = leaf if best[0, leaf] > best[0, chosen] else chosen
        if best[0, chosen] > 0:
            _record_split(work, turn, chosen, l2)
        if best[0, chosen] == 0 or turn + 1 == len(work.slots):
            increment(counters, _STOPPED)

    # A key of 1 marks a column to be searched. Selection sampling marks exactly so many.
    for child in range(2):
        wanted = columns_tried
        for column in range(keys.shape[1]):
            counters[RANDOM] = counters[RANDOM] * 6364136223846793005 + 1442695040888963407
            uniform = (counters[RANDOM] >> 40) & 0xFFFFFF
            is_tried = (uniform * (keys.shape[1] - column)) >> 24 < wanted
            wanted -= is_tried
            keys[child, column, 0] = is_tried
            keys[child, column, 1] = 0


@jit
def _record_split(work: Workspace, new: int, leaf: int, l2: float) -> None:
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
    work.counters[_LIGHTER] = new if right_is_lighter else leaf
    work.slots[leaf if right_is_lighter else new] = work.slots[leaf]
    work.slots[new if right_is_lighter else leaf] = new


@jit
def _divide_rows(work: Workspace, turn: int, shard: int) -> None:
    """Divide one shard's rows by the newest split, and count those of the lighter child."""
    ranges = work.ranges[shard]
    order = work.order
    if turn == 0:
        shards = len(work.ranges)
        first_block = shard * len(work.blocks) // shards
        end = ranges[0, 0] = work.blocks[first_block, 0]
        for block in range(first_block, (shard + 1) * len(work.blocks) // shards):
            first = work.blocks[block, 0]
            rows = order[end : end + work.blocks[block, 1] - first]
            for j in range(len(rows)):
                rows[j] = first + j
            end += len(rows)
        ranges[0, 1] = end
    else:
        step = work.steps[turn - 1]
        start = ranges[step[SOURCE], 0]
        end = ranges[step[SOURCE], 1]
        group, lane = divmod(step[COLUMN], GROUP)
        middle = start + partition(
            work.codes[group], lane, step[SHIFT], step[LIMIT], order[start:end], work.spare[start:]
        )
        ranges[step[SOURCE], 1] = middle
        ranges[turn, 0] = middle
        ranges[turn, 1] = end
    lighter = work.counters[_LIGHTER]
    rows = order[ranges[lighter, 0] : ranges[lighter, 1]]
    count(work.codes, work.packed, rows, work.counted[shard])


@jit
def _search_columns(
    work: Workspace, turn: int, share: int, l2: float, least_curvature: float
) -> None:
    """Complete both new leaves' histograms of some columns, and find their best splits."""
    columns = len(work.code_counts)
    shares = len(work.counted)
    older = work.steps[turn - 1, SOURCE] if turn else 0
    lighter = work.sums[turn]
    heavier = work.sums[work.slots[older + turn - work.counters[_LIGHTER]]]
    for column in range(share * columns // shares, (share + 1) * columns // shares):
        codes = work.code_counts[column]
        for channel in range(len(lighter)):
            part = lighter[channel, column]
            accumulate(work.counted, channel, column, codes, part)
            rest = heavier[channel, column]
            for code in range(codes if turn else 0):
                rest[code] -= part[code]
        for child in range(2 if turn else 1):
            leaf = older if child else turn
            sums = work.sums[work.slots[leaf]]
            is_large = np.int32(sums[0, column, codes - 1]) >= 2 * least_curvature
            ways = 2 if sums[0, column, 0] else 1  # in which missing values may go
            for missing_right in range(ways if work.keys[child, column, 0] and is_large else 0):
                work.keys[child, column, missing_right] = best_split(
                    sums,
                    column,
                    codes,
                    missing_right,
                    l2,
                    least_curvature,
                    work.bounds[0, leaf],
                    work.bounds[1, leaf],
                    work.directions[column],
                    work.gains[share],
                    work.gain_bits[share],
                )
