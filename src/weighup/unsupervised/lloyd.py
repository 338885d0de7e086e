"""Lloyd's k-means: give each row to its nearest centre, move each centre to its rows' mean.

Rows are scored in float32 tiles, and one too close to call is settled in float64. In memory, each
row also keeps its *slack*, how much nearer its centre is than any other. Until the centres' moves
have used that up, the row is skipped (Hamerly, 2010), and sums change only for rows that move.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.source import Arrays, Block, Source
from weighup.numerics.finite import refuse_non_finite
from weighup.numerics.gram import aligned_zeros
from weighup.numerics.jit import jit, jit_exact, jit_inner
from weighup.numerics.products import Rows, add_row, as_rows, read_only
from weighup.numerics.simd import (
    ALL_LANES,
    LANES,
    broadcast,
    broadcast_wide,
    choose_below,
    fma,
    load,
    prefetch,
    store,
)
from weighup.numerics.tiles import (
    PANEL,
    TALL,
    fill_panel,
    frame_of,
    panel_scratch,
    rounding,
    squared_distance,
    tile_scores,
)

#: An origin and a factor, a score's rounding error, and the centres' `negated` and `halves`.
Frame = tuple[np.ndarray, float, float, np.ndarray, np.ndarray]
#: A panel, its lanes' ranks, a square to transpose in, and the lanes' slacks.
Scratch = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Centres:
    """Centres, made ready for the tiles. `moves` is how far each has just come."""

    points: np.ndarray
    moves: np.ndarray
    origin: np.ndarray
    factor: float
    negated: np.ndarray
    halves: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, before: "Centres | None" = None) -> "Centres":
        origin, factor = frame_of(points) if before is None else (before.origin, before.factor)
        points, padded = np.ascontiguousarray(points, float), -(-len(points) // TALL) * TALL
        moves = np.empty(len(points))
        negated = np.zeros((padded, points.shape[1]), np.float32)
        halves = np.empty(padded, np.float32)
        earlier = points if before is None else before.points
        _prepare(read_only(points), read_only(earlier), origin, factor, moves, negated, halves)
        return cls(points, moves, origin, factor, negated, halves)

    def for_kernel(self) -> tuple[Frame, Scratch]:
        """What `_rank_panel` needs to know of them, and new scratch space for it."""
        columns = len(self.origin)
        frame = self.origin, self.factor, rounding(columns), self.negated, self.halves
        panel = aligned_zeros((columns + 1) * PANEL, np.float32).reshape(-1, PANEL)
        return frame, (panel, np.empty((3, PANEL), np.float32), *panel_scratch())


class Membership:
    """A block's labels and slacks, and for each centre Σ w·(x − origin), Σ w and a count."""

    def __init__(self, block: Block, centres: int) -> None:
        dense = isinstance(block.X, np.ndarray)
        self.X = read_only(np.ascontiguousarray(block.X)) if dense else block.X
        self.weight, self.start = read_only(np.ascontiguousarray(block.weight)), block.start
        self.labels, self.slack = np.full(len(block), -1, np.int32), np.full(len(block), -1.0)
        self.sums = np.zeros((centres, block.X.shape[1] + 2))

    def update(self, centres: Centres) -> "Membership":
        if not isinstance(self.X, np.ndarray):
            return self._update_sparse(centres)
        rows = self.X, self.weight, self.labels, self.slack, self.sums
        doubtful = np.empty(len(self.X), np.int32)
        _update(*rows, centres.points, centres.moves, doubtful, *centres.for_kernel())
        return self

    def _update_sparse(self, centres: Centres) -> "Membership":
        labels = nearest_to_sparse(self.X, centres.points, self.start)
        change = np.zeros(self.sums.shape)
        _move_members(as_rows(self.X), self.weight, self.labels, labels, change)
        change[:, :-2] -= np.outer(change[:, -2], centres.origin)
        self.labels, self.sums = labels, self.sums + change
        return self

    def squares(self, centres: Centres) -> np.ndarray:
        """Each row's squared distance from its centre."""
        if isinstance(self.X, np.ndarray):
            _squares(self.X, centres.points, self.labels, out := np.empty(len(self.X)))
            return out
        X = self.X
        if not X.has_canonical_format:  # two entries of one cell must be squared together
            X = X.copy()
            X.sum_duplicates()
        out = np.vecdot(centres.points, centres.points)[self.labels]
        _add_sparse_squares(as_rows(X), centres.points, self.labels, out)
        return np.maximum(out, 0)


@dataclass(frozen=True, eq=False)
class Clustering:
    centres: np.ndarray
    weights: np.ndarray
    labels: np.ndarray
    inertia: float
    steps: int


def lloyd(source: Source, start: np.ndarray, tolerance: float, most: int) -> Clustering:
    """Stop once the centres' squared moves add up to `tolerance` or less."""
    kept: dict[int, Membership] | None = {} if isinstance(source, Arrays) else None
    centres, steps = Centres.of(start), 0

    def members(block: Block, centres: Centres) -> Membership:
        if kept is None:
            return Membership(block, len(start)).update(centres)
        if block.start not in kept:
            kept[block.start] = Membership(block, len(start))
        return kept[block.start].update(centres)

    while steps < most:
        sums = source.sum(lambda block, now=centres: members(block, now).sums.copy())  # type: ignore[misc]
        if not np.isfinite(sums).all():
            source.check_finite()
        empty = np.flatnonzero(sums[:, -1] <= 0)
        sums[empty, -2] = 1
        points = centres.origin + sums[:, :-2] / sums[:, -2:-1]
        if len(empty):  # such a cluster starts again at the row that fits worst
            points[empty] = centres.points[empty]
            far = _farthest(source, centres, len(empty))
            points[empty[: len(far)]] = far
        centres, steps = Centres.of(points, centres), steps + 1
        if centres.moves @ centres.moves <= tolerance:
            break

    def finish(block: Block) -> tuple[np.ndarray, float, np.ndarray]:
        last = members(block, centres)
        return (
            last.labels[: len(block) * (kept is not None)],  # a table on disk has too many
            float(block.weight @ last.squares(centres)),
            last.sums[:, -2] * (last.sums[:, -1] > 0),
        )

    labels, squares, weights = zip(*source.map(finish), strict=True)
    if not np.isfinite(sum(squares)):
        source.check_finite()
    return Clustering(
        centres.points, np.sum(weights, axis=0), np.concatenate(labels), sum(squares), steps
    )


def _farthest(source: Source, centres: Centres, count: int) -> np.ndarray:
    def of_block(block: Block) -> tuple[np.ndarray, np.ndarray]:
        squares = squares_to(block, centres.points) * (block.weight > 0)
        rows = np.argsort(-squares, kind="stable")[:count]
        return squares[rows], dense(block.X[rows])

    squares, rows = (np.concatenate(parts) for parts in zip(*source.map(of_block), strict=True))
    order = np.argsort(-squares, kind="stable")[:count]
    return rows[order[squares[order] > 0]]


def squares_to(block: Block, points: np.ndarray) -> np.ndarray:
    """Each row's squared distance from the nearest of these points."""
    centres = Centres.of(points)
    return Membership(block, len(points)).update(centres).squares(centres)


def nearest_centres(block: Block, centres: Centres) -> np.ndarray:
    """Each row's nearest centre, and nothing more."""
    if not isinstance(block.X, np.ndarray):
        return nearest_to_sparse(block.X, centres.points, block.start)
    X, labels = read_only(np.ascontiguousarray(block.X)), np.empty(len(block), np.int32)
    if not _label(X, centres.points, labels, np.empty(PANEL, np.int32), *centres.for_kernel()):
        refuse_non_finite(block.X, block.start)
    return labels


def nearest_to_sparse(X: Any, points: np.ndarray, start: int = 0) -> np.ndarray:
    """The position of the point nearest to each sparse row."""
    width = -(-len(points) // LANES) * LANES
    table = np.zeros((points.shape[1] + 1, width))
    table[:-1, : len(points)], table[-1, : len(points)] = -points.T, np.vecdot(points, points) / 2
    labels, scores = np.empty(X.shape[0], np.int32), np.empty(width)
    if not np.isfinite(_least_scores(as_rows(X), table, scores[: len(points)], labels)):
        refuse_non_finite(X, start)
    return labels


def dense(X: Any) -> np.ndarray:
    return np.asarray(X if isinstance(X, np.ndarray) else X.toarray(), dtype=float)


@jit
def _prepare(
    points: np.ndarray,
    before: np.ndarray,
    origin: np.ndarray,
    factor: float,
    moves: np.ndarray,
    negated: np.ndarray,
    halves: np.ndarray,
) -> None:
    """Fill in the last three arrays of `Centres`. Those that pad a tile are infinitely far."""
    for c in range(len(points)):
        moves[c] = np.sqrt(squared_distance(points, c, before, c))
        square = 0.0
        for j in range(len(origin)):
            x = (origin[j] - points[c, j]) * factor
            negated[c, j] = x
            square += x * x
        halves[c] = square / 2
    for c in range(len(points), len(halves)):
        halves[c] = np.inf


@jit
def _update(
    X: np.ndarray,
    weight: np.ndarray,
    labels: np.ndarray,
    slack: np.ndarray,
    sums: np.ndarray,
    centres: np.ndarray,
    moves: np.ndarray,
    doubtful: np.ndarray,
    frame: Frame,
    scratch: Scratch,
) -> None:
    columns, origin, ranks, slacks = X.shape[1], frame[0], scratch[1], scratch[3]
    count, largest, runner_up = 0, 0.0, 0.0
    for c in range(len(moves)):
        largest, runner_up = max(largest, moves[c]), max(runner_up, min(largest, moves[c]))
    for i in range(len(X)):
        own = moves[labels[i]]
        slack[i] -= own + (runner_up if own == largest else largest)
        doubtful[count] = i
        count += not slack[i] > 0
    for start in range(0, count, PANEL):
        lanes = min(PANEL, count - start)
        _rank_panel(X, doubtful[start : start + lanes], centres, frame, scratch)
        skipping = count < len(X)  # the CPU fetches rows itself if they come in order
        for lane in range(lanes):
            row = np.uintp(doubtful[start + lane])
            for j in range(0, min(columns, 128) if skipping else 0, 8):
                prefetch(X, (doubtful[min(start + lane + PANEL, count - 1)], j))
            label, slack[row] = int(ranks[2, lane]), slacks[lane]
            if label != labels[row] and weight[row]:
                for c, sign in ((label, 1.0), (labels[row] + 0, -1.0)):
                    if c >= 0:
                        for j in range(columns):
                            sums[c, j] += sign * weight[row] * (X[row, j] - origin[j])
                        sums[c, columns] += sign * weight[row]
                        sums[c, columns + 1] += sign
            labels[row] = label


@jit
def _label(
    X: np.ndarray,
    centres: np.ndarray,
    labels: np.ndarray,
    chosen: np.ndarray,
    frame: Frame,
    scratch: Scratch,
) -> bool:
    """Write each row's nearest centre. False if some distance was not a number."""
    ranks, slacks, check = scratch[1], scratch[3], 0.0
    for start in range(0, len(X), PANEL):
        own = labels[start : start + PANEL]
        for lane in range(len(own)):
            chosen[lane] = start + lane
        _rank_panel(X, chosen[: len(own)], centres, frame, scratch)
        for lane in range(len(own)):
            own[lane] = ranks[2, lane]
            check += slacks[lane]
    return not np.isnan(check)


@jit_inner
def _rank_panel(
    X: np.ndarray, chosen: np.ndarray, centres: np.ndarray, frame: Frame, scratch: Scratch
) -> None:
    """Leave the chosen rows' nearest centres in the last of the ranks, and their slacks."""
    origin, factor, error, negated, halves = frame
    panel, ranks, square, slacks = scratch
    columns, longest = len(origin), 0.0
    for c in range(len(centres)):
        longest = max(longest, halves[c])
    fill_panel(X, chosen, origin, factor, panel, (square, slacks))  # squared lengths go in slacks
    for lane in range(len(chosen)):
        panel[columns, lane] = slacks[lane] / 2
    _two_nearest(negated, halves, panel, ranks)
    close_calls = 0
    for lane in range(len(chosen)):
        margin = 2 * error * (panel[columns, lane] + longest) + 1e-30
        near, far = 2 * ranks[0, lane] + margin, 2 * ranks[1, lane] - margin
        slacks[lane] = (np.sqrt(far) - np.sqrt(max(near, 0.0))) / factor if near < far else -1.0
        close_calls += not near < far
    for lane in range(len(chosen) if close_calls else 0):
        if slacks[lane] < 0:
            ranks[2, lane], slacks[lane] = _measured(X, chosen[lane], centres)


@jit
def _least_scores(rows: Rows, table: np.ndarray, scores: np.ndarray, labels: np.ndarray) -> float:
    """Label each sparse row by the least of (row, 1) @ table. The sum returned reveals a NaN."""
    (values, indices, ends), check = rows, 0.0
    for i in range(len(labels)):
        for first in range(0, len(scores), LANES):
            score = load(table, (len(table) - 1, first))
            for at in range(np.uintp(ends[i]), np.uintp(ends[i + 1])):
                score = fma(
                    broadcast(np.float64(values[at])), load(table, (indices[at], first)), score
                )
            store(scores, (first,), score, LANES)
        label, least = 0, scores[0]
        for c in range(1, len(scores)):
            label, least = c if scores[c] < least else label, min(least, scores[c])
        labels[i], check = label, check + scores[0]
    return check


@jit
def _move_members(
    rows: Rows, weight: np.ndarray, before: np.ndarray, after: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(after)):
        if before[i] != after[i] and weight[i]:
            for c, sign in ((after[i], 1.0), (before[i], -1.0)):
                if c >= 0:
                    add_row(rows, i, sign * weight[i], sums[c])
                    sums[c, -2] += sign * weight[i]
                    sums[c, -1] += sign


@jit_exact
def _two_nearest(
    negated: np.ndarray, halves: np.ndarray, panel: np.ndarray, ranks: np.ndarray
) -> None:
    """For each lane: half the two least squared distances, and the nearest centre's number."""
    best = second = broadcast_wide(np.float32(np.inf))
    label = broadcast_wide(np.float32(0))
    for first in range(0, len(halves), TALL):
        c = first
        for score in tile_scores(negated, first, panel):
            half = score + broadcast_wide(halves[c])
            label = choose_below(half, best, broadcast_wide(np.float32(c)), label)
            worse = choose_below(half, best, best, half)
            best = choose_below(half, best, half, best)
            second = choose_below(worse, second, worse, second)
            c += 1
    store(ranks, (0, 0), best, ALL_LANES)
    store(ranks, (1, 0), second, ALL_LANES)
    store(ranks, (2, 0), label, ALL_LANES)


@jit
def _measured(X: np.ndarray, i: int, centres: np.ndarray) -> tuple[int, float]:
    label, best, second = 0, np.inf, np.inf
    for c in range(len(centres)):
        square = squared_distance(X, i, centres, c)
        label = c if square < best else label
        second = min(second, max(square, best))
        best = min(best, square)
    return label, np.sqrt(second) - np.sqrt(best)


@jit
def _squares(X: np.ndarray, centres: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(X)):
        out[i] = squared_distance(X, i, centres, labels[i])


@jit
def _add_sparse_squares(
    rows: Rows, centres: np.ndarray, labels: np.ndarray, out: np.ndarray
) -> None:
    """Add ‖x‖² − 2 x·c for each sparse row x and its centre c."""
    values, indices, ends = rows
    for i in range(len(labels)):
        centre = centres[labels[i]]
        for at in range(np.uintp(ends[i]), np.uintp(ends[i + 1])):
            out[i] += values[at] * (values[at] - 2 * centre[np.uintp(indices[at])])
