"""A leaf's histograms: for each column and code, the sum of its rows' packed derivatives.

A leaf's histograms are kept as running sums over the codes, so an entry is the left side of a
split. Only the lighter child of a split is counted. The other is its parent less that one.
"""

import numpy as np

from weighup.numerics.bins import CODES
from weighup.numerics.jit import jit
from weighup.supervised.trees.sampling import GROUP

#: A histogram's length in memory. At a power of two, all columns would share a few cache sets.
STRIDE = CODES + 8


@jit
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


@jit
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


@jit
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


@jit
def best_split(
    sums: np.ndarray,
    column: int,
    codes: int,
    missing_right: int,
    l2: float,
    least_curvature: float,
    low: float,
    high: float,
    direction: int,
    gains: np.ndarray,
    gain_bits: np.ndarray,
) -> int:
    """A key to a column's best split, from a leaf's running `sums` (channels, columns, STRIDE).

    A split's gain is twice the fall in the loss's quadratic approximation, if each side's value is
    kept between `low` and `high`. The key is the bits of that float32, which order as it does, with
    the last code that goes left in the lowest byte. It is 0 or less if no split gains anything.
    `gain_bits` is the scratch space `gains`, seen as int32.
    """
    penalty = np.float32(l2)
    least = np.float32(least_curvature)
    lowest = np.float32(low)
    highest = np.float32(high)
    sign = np.float32(direction)
    for channel in range(len(sums)):
        running = sums[channel, column]
        total = running[codes - 1]
        moved = running[0] if missing_right else 0
        # The margin keeps rounding errors from splitting a leaf whose rows are all alike.
        unsplit = np.float32(1.00001) * side(total, penalty, lowest, highest)[1]
        for code in range(codes):
            left = running[code] - moved
            right = total - left
            left_value, left_gain = side(left, penalty, lowest, highest)
            right_value, right_gain = side(right, penalty, lowest, highest)
            allowed = (
                (np.float32(np.int32(left)) >= least)
                & (np.float32(np.int32(right)) >= least)
                & (sign * left_value <= sign * right_value)
            )
            gain = left_gain + right_gain - unsplit if allowed else np.float32(-np.inf)
            gains[code] = gain + (gains[code] if channel else np.float32(0))
    gains[0] = 0.0  # missing values alone go right instead, past the last code
    best = np.int32(0)
    for code in range(codes):
        best = max(best, np.int32((gain_bits[code] & ~255) | code))
    return int(best) if best > 255 else 0


@jit
def side(word: int, l2: np.float32, low: np.float32, high: np.float32) -> tuple[np.float32, ...]:
    """The value and the gain of a leaf with these packed sums, in float32."""
    gradient = np.float32(np.int32(word >> 32))
    curvature = np.float32(np.int32(word)) + l2
    value = -gradient / curvature
    value = low if value < low else value
    value = high if value > high else value
    return value, -value * (gradient + gradient + curvature * value)
