"""Choosing the rows that one tree's splits are found from, and packing them for its histograms.

A row's chance of being chosen follows the size of its gradient and curvature, and a chosen row is
weighted by the inverse of its chance (minimal variance sampling: Ibragimov and Gusev, 2019).

A chosen row's gradient and curvature are rounded to whole units, and packed into the two halves
of one int64. One addition then updates a bin, and a sum is exact in any order, so a tree is the
same on any number of threads. A *channel* is one such pair: a tree with several outputs has a few,
whose gradients are mixtures of the outputs' and whose curvature is their mean.
"""

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.row_vectors import TILE
from weighup.supervised.trees.state import (
    CURVATURE_UNITS,
    GRADIENT_UNITS,
    GROUP,
    PER_CURVATURE,
    PER_GRADIENT,
    START,
    TOTAL_CURVATURE,
    Constants,
    Derivatives,
    Sample,
)

_GRADIENT_SHARE = 0.7  # of a sample's rows. The others are drawn by their curvature
_CHANCE_BITS = 16
_CERTAIN = 1 << _CHANCE_BITS
_LARGEST_SUM = 2.0**30  # half of an int32's range, which leaves room for the roundings


def spare_rows(rows: int, channels: int) -> int:
    """How many more of so many rows may be chosen than their chances add up to.

    Each channel's part of a chance is rounded up, and so is the curvature's.
    """
    return 3 + (channels + 2) * rows // _CERTAIN


@jit
def mix_outputs(
    gradient: np.ndarray,
    curvature: np.ndarray,
    mixtures: np.ndarray,
    mixed: np.ndarray,
    mean_curvature: np.ndarray,
) -> None:
    """Write the channels' gradients, `mixtures` @ `gradient`, and the outputs' mean curvature."""
    share = np.float32(1.0 / len(gradient))
    for start in range(0, len(mean_curvature), 4 * TILE):
        mean = mean_curvature[start : start + 4 * TILE]
        for k in range(len(gradient)):
            own = curvature[k, start:]
            for i in range(len(mean)):
                mean[i] = (mean[i] if k else np.float32(0)) + share * own[i]
            own = gradient[k, start:]
            for channel in range(len(mixed)):
                out = mixed[channel, start:]
                factor = mixtures[channel, k]
                for i in range(len(mean)):
                    out[i] = (out[i] if k else np.float32(0)) + factor * own[i]


@jit_inner
def magnitudes(gradient: np.ndarray, curvature: np.ndarray, out: np.ndarray) -> None:
    """Write the sums of the channels' absolute gradients, and of the curvature."""
    first = 0.0
    second = 0.0
    for channel in range(len(gradient)):
        for i in range(len(curvature)):
            first += abs(gradient[channel, i])
    for i in range(len(curvature)):
        second += curvature[i]
    out[0] = first
    out[1] = second


@jit_inner
def plan_sample(derivatives: Derivatives, constants: Constants, seed: int, sample: Sample) -> bool:
    """Set the sample's scales, and give each block a stretch as long as it could need.

    Returns whether the derivatives are finite.
    """
    sizes = derivatives.magnitudes
    blocks, block_rows = derivatives.mean_curvature.shape
    gradient = 1e-300
    curvature = 1e-300
    for block in range(blocks):
        gradient += sizes[block, 0]
        curvature += sizes[block, 1]
    if not gradient + curvature < np.inf:
        return False

    scales = sample.scales
    rows = constants.sampled_rows
    spare = constants.spare_rows
    scales[TOTAL_CURVATURE] = curvature
    scales[START] = seed & (_CERTAIN - 1)
    scales[PER_GRADIENT] = _GRADIENT_SHARE * rows / gradient if rows else np.inf
    scales[PER_CURVATURE] = (1 - _GRADIENT_SHARE) * rows / curvature if rows else np.inf
    # A row that was not certain to be drawn has a weighted gradient below 1 / PER_GRADIENT.
    most = rows + blocks * spare
    scales[GRADIENT_UNITS] = _LARGEST_SUM / max(gradient + most / scales[PER_GRADIENT], 1e-60)
    scales[CURVATURE_UNITS] = _LARGEST_SUM / max(curvature + most / scales[PER_CURVATURE], 1e-60)

    start = 0
    for block in range(blocks):
        sample.stretches[block, 0] = start
        expected = sizes[block, 0] * scales[PER_GRADIENT] + sizes[block, 1] * scales[PER_CURVATURE]
        start += min(block_rows, int(expected) + spare) if rows else block_rows
    return True


@jit_inner
def draw(
    tiles: np.ndarray, derivatives: Derivatives, block: int, columns: np.ndarray, sample: Sample
) -> None:
    """Copy a block's chosen rows, with these `columns` of its `tiles`, to the sample.

    The choice is systematic: a row is chosen whenever the running sum of the chances passes a
    whole number.
    """
    gradient = derivatives.channels[block]
    chances = sample.scratch[block, 0]
    chosen = sample.scratch[block, 1]
    per_gradient = np.float32(min(sample.scales[PER_GRADIENT] * _CERTAIN, 1e37))
    per_curvature = np.float32(min(sample.scales[PER_CURVATURE] * _CERTAIN, 1e37))
    gradient_units = sample.scales[GRADIENT_UNITS]
    curvature_units = sample.scales[CURVATURE_UNITS]
    running = np.int64(sample.scales[START])
    end = sample.stretches[block, 0]
    for t in range(len(tiles)):
        start = t * TILE
        curvature = derivatives.mean_curvature[block, start : start + TILE]
        for i in range(len(curvature)):
            chances[i] = _whole_chance(curvature[i] * per_curvature)
        for channel in range(len(gradient)):
            own = gradient[channel, start:]
            for i in range(len(curvature)):
                chances[i] = min(chances[i] + _whole_chance(abs(own[i]) * per_gradient), _CERTAIN)

        running &= _CERTAIN - 1
        for i in range(len(curvature)):
            chosen[np.uint64(running >> _CHANCE_BITS)] = i
            running += chances[i]
        count = int(running >> _CHANCE_BITS)

        for channel in range(len(gradient)):
            own = gradient[channel, start:]
            words = sample.packed[channel, end:]
            for j in range(count):
                i = chosen[j]
                weight = _CERTAIN / chances[i]
                high = np.int64(np.rint(own[i] * weight * gradient_units))
                low = np.int64(curvature[i] * weight * curvature_units + 0.5)
                words[j] = (high << 32) + low
        for place in range(len(columns)):
            source = tiles[t, columns[place]]
            target = sample.codes[place // GROUP, end:]
            lane = np.uint64(place % GROUP)
            for j in range(count):
                target[j, lane] = source[chosen[j]]
        end += count
    sample.stretches[block, 1] = end


@jit_inner
def _whole_chance(chance: np.float32) -> np.int32:
    """Rounded up, so that only a row with no derivatives at all is never drawn."""
    return np.int32(np.ceil(min(chance, np.float32(_CERTAIN))))
