"""Choosing one tree's splits from a packed sample of rows.

Each split is a round of three phases:

1. One task chooses the split.
2. A task for each shard of the rows divides that leaf's rows, and counts the lighter child's.
3. A task for each share of the columns adds up the shards, and finds the columns' best splits.

A phase takes microseconds, which is too short to hand out from Python. So any number of threads
run `grow` together, and each takes the next task whose phase has begun. None waits for another
to arrive, and one that has waited long for a task leaves the rest to the others.
"""

import numpy as np

from weighup.numerics.atomics import increment, increment_from, read_counter
from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.routing import COLUMN, LIMIT, SHIFT, SOURCE
from weighup.supervised.trees.choosing import choose_split
from weighup.supervised.trees.histograms import accumulate, add_gains, count, partition
from weighup.supervised.trees.sampling import GROUP
from weighup.supervised.trees.workspace import (
    CLAIMED,
    FINISHED,
    LIGHTER,
    PENDING,
    STOPPED,
    Rules,
    Workspace,
)

_PATIENCE = 2_000_000  # looks at a counter, which take about a millisecond


@jit
def grow(work: Workspace, rules: Rules) -> None:
    """Grow a tree, once the counters are cleared and RANDOM is seeded."""
    counters = work.counters
    shards = len(work.counted)
    waited = 0
    while waited < _PATIENCE:
        ticket = read_counter(counters, CLAIMED)
        turn, task = divmod(ticket, 1 + 2 * shards)
        place_in_phase = (task - 1) % shards if task else 0
        has_begun = read_counter(counters, FINISHED) >= ticket - place_in_phase
        if read_counter(counters, STOPPED):
            return
        if not (has_begun and increment_from(counters, CLAIMED, ticket)):
            waited += 1
            continue
        if task == 0:
            choose_split(work, rules, turn)
        elif task <= shards:
            _divide_rows(work, turn, place_in_phase)
        else:
            _search_columns(work, rules, turn, place_in_phase)
        increment(counters, FINISHED)
        waited = 0


@jit_inner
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
    lighter = work.counters[LIGHTER]
    rows = order[ranges[lighter, 0] : ranges[lighter, 1]]
    count(work.codes, work.packed, rows, work.counted[shard])


@jit_inner
def _search_columns(work: Workspace, rules: Rules, turn: int, share: int) -> None:
    """Complete both new leaves' histograms of some columns, and find the best splits of each.

    A symmetric tree's leaves are searched together, once their level is complete.
    """
    columns = len(work.code_counts)
    shares = len(work.counted)
    older = work.steps[turn - 1, SOURCE] if turn else 0
    lighter = work.sums[turn]
    heavier = work.sums[work.slots[older + turn - work.counters[LIGHTER]]]
    searches = 0 if work.counters[PENDING] else 2 if turn and not rules.depth else 1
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
                for leaf in range(0 if rules.depth else last, last + 1):
                    sums = work.sums[work.slots[leaf]]
                    if np.int32(sums[0, column, codes - 1]) < 2 * rules.least_curvature:
                        continue
                    ways = 2 if sums[0, column, 0] else ways
                    low = work.bounds[0, leaf]
                    high = work.bounds[1, leaf]
                    limits = (rules.l2, rules.least_curvature, low, high, direction)
                    for channel in range(len(sums)):
                        add_gains(sums[channel, column], missing_right, limits, gains)
                gains[0] = 0  # missing values are split from all others by going right
                key = np.int32(0)
                for code in range(codes):
                    key = max(key, np.int32((gain_bits[code] & ~255) | code))
                work.keys[child, column, missing_right] = key
                missing_right += 1
