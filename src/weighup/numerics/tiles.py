"""Exact nearest points in many dimensions, at the speed of a float32 matrix product.

    ‖q − p‖² = ‖q‖² + 2 (‖p‖²/2 − q·p)

The bracket, for centred points in float32, is a *score*. Less a margin for its rounding, it rules
out nearly every point. The few that are left are measured in float64 from their own coordinates.
"""

from typing import Any

import numpy as np

from weighup.numerics.gram import aligned_zeros
from weighup.numerics.heap import replace_farthest, sort_heap
from weighup.numerics.jit import jit, jit_exact
from weighup.numerics.products import read_only
from weighup.numerics.simd import (
    LANES,
    WIDE,
    below,
    broadcast,
    broadcast_wide,
    fma,
    load,
    load_double,
    load_wide,
    store,
    total,
    trailing_zeros,
    transpose,
)
from weighup.numerics.threads import in_parallel, row_blocks

#: A tile of scores has this many queries, and this many points in its lanes.
TALL, PANEL = 6, 2 * LANES * WIDE


def rounding(columns: int) -> float:
    """Twice a score is out by less than this share of ‖q‖² + ‖p‖²."""
    return (columns + 8) * 2.0**-23


def frame_of(points: np.ndarray) -> tuple[np.ndarray, float]:
    """A centre, and a factor that brings the points well within float32's range."""
    sample = points[:: max(1, len(points) // 64)].astype(float, order="C")
    with np.errstate(all="ignore"):
        centre = np.sort(sample, axis=0)[len(sample) // 2]
        return centre, 2.0 ** -np.clip(np.frexp(np.abs(sample - centre).max())[1], -400, 400)


class Tiles:
    """Panels of points by column, each ending with the row ‖p‖²/2, less its margin."""

    def __init__(self, points: np.ndarray) -> None:
        rows, columns = points.shape
        self.points = read_only(np.ascontiguousarray(points))
        self.centre, self.factor = frame_of(points)
        count = -(-rows // PANEL)
        memory = aligned_zeros(count * (columns + 1) * PANEL, np.float32)
        self.panels = memory.reshape(count, columns + 1, PANEL)

        def pack(block: slice) -> bool:
            some = self.points[block.start * PANEL : block.stop * PANEL]
            kept = 1 - rounding(columns)
            scratch = np.empty(PANEL, np.int32), panel_scratch()
            return _pack(some, self.centre, self.factor, kept, self.panels[block], *scratch)

        self.sound = all(in_parallel(pack, row_blocks(count, columns * PANEL)))

    def blocks(self, queries: int, k: int) -> list[slice]:
        """Each block reads every panel, so blocks are few and large."""
        shares = min(len(row_blocks(queries, self.panels.size // 32, 2**62)), -(-queries // 48))
        count = max(1, 2 * -(-queries // 2048) if queries > 96 else shares)
        return [slice(queries * b // count, queries * (b + 1) // count) for b in range(count)]

    def search(self, queries: np.ndarray, distances: np.ndarray, found: np.ndarray) -> None:
        """Fill each query's heap with squared distances, and sort it."""
        count, columns = queries.shape
        padded = -(-count // TALL) * TALL
        singles, limits = np.zeros((padded, columns), np.float32), np.empty(padded, np.float32)
        frame = self.centre, self.factor, 1 - rounding(columns)
        scratch = singles, np.empty(count), limits
        _search(self.points, self.panels, *frame, queries, distances, found, *scratch)


def panel_scratch() -> tuple[np.ndarray, np.ndarray]:
    return np.empty((LANES, LANES)), np.empty(PANEL)


@jit
def fill_panel(
    points: np.ndarray,
    chosen: np.ndarray,
    centre: np.ndarray,
    factor: float,
    panel: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
) -> None:
    """Put the chosen points in a panel's lanes, and their squared lengths in the second scratch."""
    (square, lengths), columns = scratch, len(centre)
    for lane in range(0, len(chosen), LANES):
        squares = broadcast(0.0)
        for j in range(0, columns, LANES):
            origin = load_double(centre, (j,), columns - j)
            for k in range(LANES):
                x = load_double(points, (chosen[min(lane + k, len(chosen) - 1)], j), columns - j)
                store(square, (k, 0), (x - origin) * broadcast(factor), LANES)
            transpose(square)
            for k in range(min(LANES, columns - j)):
                x = load(square, (k, 0))
                store(panel, (j + k, lane), x, LANES)
                squares = fma(x, x, squares)
        store(lengths, (lane,), squares, LANES)


@jit
def _pack(
    points: np.ndarray,
    centre: np.ndarray,
    factor: float,
    kept: float,
    panels: np.ndarray,
    chosen: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray],
) -> bool:
    size = 0.0
    for panel in range(len(panels)):
        lanes = min(PANEL, len(points) - panel * PANEL)
        for lane in range(lanes):
            chosen[lane] = panel * PANEL + lane
        fill_panel(points, chosen[:lanes], centre, factor, panels[panel], scratch)
        for lane in range(PANEL):
            square = np.inf
            if lane < lanes:
                square = scratch[1][lane]
                size += square
                square = square if square < 1e30 else np.nan  # such a point is always measured
            panels[panel, len(centre), lane] = kept * square / 2
    return size / factor / factor < 1e300


@jit_exact
def tile_scores(negated: np.ndarray, first: int, panel: np.ndarray) -> Any:
    """Six wide vectors: a panel's scores for the rows of −q from `first` on."""
    columns = negated.shape[1]
    a = b = c = d = e = f = load_wide(panel, (columns, 0))
    rows = negated[first : first + TALL]
    for j in range(columns):
        p = load_wide(panel, (j, 0))
        a, b = fma(broadcast_wide(rows[0, j]), p, a), fma(broadcast_wide(rows[1, j]), p, b)
        c, d = fma(broadcast_wide(rows[2, j]), p, c), fma(broadcast_wide(rows[3, j]), p, d)
        e, f = fma(broadcast_wide(rows[4, j]), p, e), fma(broadcast_wide(rows[5, j]), p, f)
    return a, b, c, d, e, f


@jit_exact
def squared_distance(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    """‖a[i] − b[j]‖² in float64, always summed in the same order."""
    squares, columns = broadcast(0.0), a.shape[1]
    whole = columns - columns % LANES
    for at in range(0, whole, LANES):
        apart = load_double(a, (i, at), LANES) - load_double(b, (j, at), LANES)
        squares = fma(apart, apart, squares)
    if whole < columns:
        rest = columns - whole
        apart = load_double(a, (i, whole), rest) - load_double(b, (j, whole), rest)
        squares = fma(apart, apart, squares)
    return total(squares)


@jit
def _search(
    points: np.ndarray,
    panels: np.ndarray,
    centre: np.ndarray,
    factor: float,
    kept: float,
    queries: np.ndarray,
    distances: np.ndarray,
    found: np.ndarray,
    negated: np.ndarray,
    squares: np.ndarray,
    limits: np.ndarray,
) -> None:
    count, k = found.shape
    for q in range(len(limits)):
        limits[q] = np.inf if q < count else -np.inf
    for q in range(count):
        square = 0.0
        for j in range(len(centre)):
            x = (centre[j] - queries[q, j]) * factor
            negated[q, j], square = x, square + x * x
        squares[q] = kept * square - 1e-30 if square < 1e30 else np.nan
    for panel in range(len(panels)):
        for first in range(0, count, TALL):
            a, b, c, d, e, f = tile_scores(negated, first, panels[panel])
            limit = limits[first : first + TALL]
            close = (
                below(a, broadcast_wide(limit[0])),
                below(b, broadcast_wide(limit[1])),
                below(c, broadcast_wide(limit[2])),
                below(d, broadcast_wide(limit[3])),
                below(e, broadcast_wide(limit[4])),
                below(f, broadcast_wide(limit[5])),
            )
            if not (close[0] | close[1] | close[2] | close[3] | close[4] | close[5]):
                continue
            for q in range(first, min(first + TALL, count)):
                left = close[q - first]
                while left:
                    point, left = panel * PANEL + trailing_zeros(left), left & (left - 1)
                    if point < len(points):
                        distance = squared_distance(queries, q, points, point)
                        if distance < distances[q, 0]:
                            replace_farthest(distances[q], found[q], k, distance, point)
                            limits[q] = (distances[q, 0] * factor * factor - squares[q]) / 2
    for q in range(count):
        sort_heap(distances[q], found[q])
