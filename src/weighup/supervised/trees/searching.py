"""The work after each split: dividing its leaf's rows, and searching the new leaves' columns."""

import numpy as np

from weighup.numerics.jit import jit_inner
from weighup.numerics.routing import COLUMN, LIMIT, SHIFT, SOURCE
from weighup.supervised.trees.histograms import accumulate, add_gains, count, partition
from weighup.supervised.trees.state import (
    DEPTH,
    GROUP,
    L2,
    LEAST_CURVATURE,
    LIGHTER,
    PENDING,
    Sample,
    Workspace,
)


@jit_inner
def divide_rows(sample: Sample, work: Workspace, turn: int, shard: int) -> None:
    """Divide one shard's rows by the newest split, and count those of the lighter child.

    The split has created the leaf number `turn`. At turn 0 there is only the root.
    """
    ranges = work.ranges[shard]
    order = work.order
    if turn == 0:
        shards = len(work.ranges)
        first_block = shard * len(sample.stretches) // shards
        end = ranges[0, 0] = sample.stretches[first_block, 0]
        for block in range(first_block, (shard + 1) * len(sample.stretches) // shards):
            first = sample.stretches[block, 0]
            rows = order[end : end + sample.stretches[block, 1] - first]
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
            sample.codes[group],
            lane,
            step[SHIFT],
            step[LIMIT],
            order[start:end],
            work.spare[start:],
        )
        ranges[step[SOURCE], 1] = middle
        ranges[turn, 0] = middle
        ranges[turn, 1] = end
    lighter = work.counters[LIGHTER]
    rows = order[ranges[lighter, 0] : ranges[lighter, 1]]
    count(sample.codes, sample.packed, rows, work.counted[shard])


@jit_inner
def search_columns(work: Workspace, turn: int, share: int) -> None:
    """Complete both new leaves' histograms of some columns, and find the best splits of each.

    A symmetric tree's leaves are searched together, once their level is complete.
    """
    l2 = work.limits[L2]
    least_curvature = work.limits[LEAST_CURVATURE]
    is_symmetric = work.counters[DEPTH] > 0
    columns = len(work.code_counts)
    shares = len(work.counted)
    older = work.steps[turn - 1, SOURCE] if turn else 0
    lighter = work.sums[turn]
    heavier = work.sums[work.slots[older + turn - work.counters[LIGHTER]]]
    searches = 0 if work.counters[PENDING] else 2 if turn and not is_symmetric else 1
    for column in range(share * columns // shares, (share + 1) * columns // shares):
        codes = work.code_counts[column]
        for channel in range(len(lighter)):
            part = lighter[channel, column]
            accumulate(work.counted, channel, column, codes, part)
            rest = heavier[channel, column]
            for code in range(codes if turn else 0):
                rest[code] -= part[code]

        gains = work.gains[share, :codes]
        gain_bits = work.gain_bits[share, :codes]
        direction = np.float32(work.directions[column])
        for child in range(searches):
            last = older if child else turn
            ways = work.keys[child, column, 0]  # in which missing values may go, if it is marked
            missing_right = np.int64(0)
            while missing_right < ways:
                for code in range(codes):
                    gains[code] = 0
                for leaf in range(0 if is_symmetric else last, last + 1):
                    sums = work.sums[work.slots[leaf]]
                    if np.int32(sums[0, column, codes - 1]) < 2 * least_curvature:
                        continue
                    ways = 2 if sums[0, column, 0] else ways
                    low = work.bounds[0, leaf]
                    high = work.bounds[1, leaf]
                    limits = (l2, least_curvature, low, high, direction)
                    for channel in range(len(sums)):
                        add_gains(sums[channel, column], missing_right, limits, gains)
                gains[0] = 0  # missing values are split from all others by going right
                key = np.int32(0)
                for code in range(codes):
                    key = max(key, np.int32((gain_bits[code] & ~255) | code))
                work.keys[child, column, missing_right] = key
                missing_right += 1
