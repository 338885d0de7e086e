"""A leaf's histograms: for each column and code, the sum of its rows' packed derivatives.

A leaf's histograms are kept as running sums over the codes, so an entry is the left side of a
split. Only the lighter child of a split is counted. The other is its parent less that one.
"""

import numpy as np

from weighup.numerics.jit import jit_inner
from weighup.supervised.trees.state import GROUP, STRIDE


@jit_inner
def partition(
    codes: np.ndarray, lane: int, shift: int, limit: int, order: np.ndarray, spare: np.ndarray
) -> int:
    """Put first in `order` the rows that go left, keeping each side's order, and count them."""
    left = np.uint64(0)
    right = np.uint64(0)
    for j in range(len(order)):
        row = order[j]
        goes_right = np.uint64(((codes[row, np.uint64(lane)] - shift) & 255) > limit)
        order[left] = row
        spare[right] = row
        left += np.uint64(1) - goes_right
        right += goes_right
    for j in range(right):
        order[left + np.uint64(j)] = spare[j]
    return len(order) - int(np.int64(right))


@jit_inner
def count(codes: np.ndarray, packed: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Add these rows of a sample to `out`, of shape (channels, columns, STRIDE)."""
    columns = out.shape[1]
    for channel in range(len(packed)):
        words = packed[channel]
        for first in range(0, columns, GROUP):
            group = codes[first // GROUP].flat
            bins = out[channel, first:].flat
            lanes = columns - first
            for j in range(len(rows)):
                word = words[rows[j]]
                start = np.uint64(rows[j]) * np.uint64(GROUP)
                for lane in range(GROUP):  # unrolled, so that each lane's place is a constant
                    if lane < lanes:
                        code = group[start + np.uint64(lane)]
                        bins[np.uint64(lane * STRIDE) + code] += word


@jit_inner
def accumulate(counted: np.ndarray, channel: int, column: int, codes: int, out: np.ndarray) -> None:
    """Write the running sums of one histogram over all the shards, and clear what they counted."""
    first = counted[0, channel, column]
    for shard in range(1, len(counted)):
        other = counted[shard, channel, column]
        for code in range(codes):
            first[code] += other[code]
            other[code] = 0
    running = 0
    for code in range(codes):
        running += first[code]
        first[code] = 0
        out[code] = running


@jit_inner
def add_gains(
    running: np.ndarray,
    missing_right: np.int64,
    limits: tuple[np.float32, ...],
    gains: np.ndarray,
) -> None:
    """Add to `gains` that of a split after each code, from one histogram's `running` sums."""
    total = running[len(gains) - 1]
    moved = running[0] if missing_right else 0
    for code in range(len(gains)):
        gains[code] += split_gain(running[code] - moved, total, limits)


@jit_inner
def split_gain(left: int, total: int, limits: tuple[np.float32, ...]) -> np.float32:
    """Twice the fall in the loss's quadratic approximation, or 0 if the split is not allowed.

    `left` and `total` are packed sums. The `limits` are the l2 penalty, the least curvature of a
    side, the least and the greatest value, and 1, −1 or 0 for the way in which values must run.
    """
    l2, least_curvature, low, high, direction = limits
    right = total - left
    left_value, left_gain = side(left, l2, low, high)
    right_value, right_gain = side(right, l2, low, high)
    # The margin keeps rounding errors from splitting a leaf whose rows are all alike.
    gain = left_gain + right_gain - np.float32(1.00001) * side(total, l2, low, high)[1]
    is_allowed = (
        (np.float32(np.int32(left)) >= least_curvature)
        & (np.float32(np.int32(right)) >= least_curvature)
        & (direction * left_value <= direction * right_value)
    )
    return gain if is_allowed else np.float32(0)


@jit_inner
def side(word: int, l2: np.float32, low: np.float32, high: np.float32) -> tuple[np.float32, ...]:
    """The value and the gain of a leaf with these packed sums."""
    gradient = np.float32(np.int32(word >> 32))
    curvature = np.float32(np.int32(word)) + l2
    value = -gradient / curvature
    value = low if value < low else value
    value = high if value > high else value
    return value, -value * (gradient + gradient + curvature * value)
