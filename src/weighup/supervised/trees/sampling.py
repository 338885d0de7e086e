"""Choosing the rows that one tree's splits are found from, and packing them for its histograms.

A row's chance of being chosen follows the size of its gradient and curvature, and a chosen row is
weighted by the inverse of its chance (minimal variance sampling: Ibragimov and Gusev, 2019).

A chosen row's gradient and curvature are rounded to whole units, and packed into the two halves
of one int64. One addition then updates a bin, and a sum is exact in any order, so a tree is the
same on any number of threads. A *channel* is one such pair: a tree with several outputs has a few,
whose gradients are mixtures of the outputs' and whose curvature is their mean.
"""

from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.row_vectors import TILE

#: The columns whose codes lie side by side in a sample.
GROUP = 8

_CHANCE_BITS = 16
_CERTAIN = 1 << _CHANCE_BITS
_LARGEST_SUM = 2.0**30  # half of an int32's range, which leaves room for the roundings


class Scales(NamedTuple):
    """A row's chance is |gradient| × `per_gradient` + curvature × `per_curvature`, up to 1.

    The units say how many whole units stand for a gradient, or a curvature, of 1.
    """

    per_gradient: float
    per_curvature: float
    gradient_units: float
    curvature_units: float


def scales_for(gradient: float, curvature: float, rows: float | None, spare: float) -> Scales:
    """The scales for a sample of at most so many `rows`, or of all, and `spare` rows by rounding.

    `gradient` and `curvature` are the sums of their absolute values over all the rows.
    """
    if rows is None:
        return Scales(np.inf, np.inf, _LARGEST_SUM / gradient, _LARGEST_SUM / curvature)
    per_gradient = 0.7 * rows / gradient
    per_curvature = 0.3 * rows / curvature
    # A row that was not certain to be chosen has a weighted gradient below 1 / per_gradient.
    largest_gradient = gradient + (rows + spare) / per_gradient
    largest_curvature = curvature + (rows + spare) / per_curvature
    return Scales(
        per_gradient,
        per_curvature,
        _LARGEST_SUM / largest_gradient,
        _LARGEST_SUM / largest_curvature,
    )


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


@jit
def magnitudes(gradient: np.ndarray, curvature: np.ndarray) -> tuple[float, float]:
    """The sums of the channels' absolute gradients, and of the curvature."""
    first = 0.0
    second = 0.0
    for channel in range(len(gradient)):
        for i in range(len(curvature)):
            first += abs(gradient[channel, i])
    for i in range(len(curvature)):
        second += curvature[i]
    return first, second


@jit
def draw(
    tiles: np.ndarray,
    columns: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    scales: Scales,
    phase: float,
    codes: np.ndarray,
    packed: np.ndarray,
    first: int,
    scratch: np.ndarray,
) -> int:
    """Copy the chosen rows to `codes` and `packed` from the row `first` on, and say where they end.

    `codes` has shape (groups, rows, GROUP), and takes these `columns` of the tiles. `packed` has
    shape (channels, rows). The choice is systematic: a row is chosen whenever the running sum of
    the chances, which starts at `phase`, passes a whole number.
    """
    chances = scratch[0]
    chosen = scratch[1]
    running = np.int64(phase * _CERTAIN)
    end = first
    for t in range(len(tiles)):
        start = t * TILE
        second = curvature[start : start + TILE]
        for i in range(len(second)):
            chances[i] = _whole_chance(second[i], scales.per_curvature)
        for channel in range(len(gradient)):
            own = gradient[channel, start:]
            for i in range(len(second)):
                chance = chances[i] + _whole_chance(abs(own[i]), scales.per_gradient)
                chances[i] = min(chance, _CERTAIN)

        running &= _CERTAIN - 1
        for i in range(len(second)):
            chosen[np.uint64(running >> _CHANCE_BITS)] = i
            running += chances[i]
        count = int(running >> _CHANCE_BITS)

        for channel in range(len(gradient)):
            own = gradient[channel, start:]
            words = packed[channel, end:]
            for j in range(count):
                i = chosen[j]
                weight = _CERTAIN / chances[i]
                high = np.int64(np.rint(own[i] * weight * scales.gradient_units))
                low = np.int64(second[i] * weight * scales.curvature_units + 0.5)
                words[j] = (high << 32) + low
        for place in range(len(columns)):
            source = tiles[t, columns[place]]
            target = codes[place // GROUP, end:]
            lane = np.uint64(place % GROUP)
            for j in range(count):
                target[j, lane] = source[chosen[j]]
        end += count
    return end


@jit_inner
def _whole_chance(size: float, factor: float) -> np.int32:
    """size × factor in units of 1 / _CERTAIN, rounded up so that only a size of 0 has no chance."""
    chance = np.float32(size) * np.float32(min(factor * _CERTAIN, 1e37))
    return np.int32(np.ceil(min(chance, np.float32(_CERTAIN))))
