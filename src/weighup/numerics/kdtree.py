"""Exact nearest points in a few dimensions, by a kd-tree.

The points are stored by column, in the tree's order, so that a leaf is a few vectors. A node is
split at a sample's mean along its widest column. A search skips a node if the query's distance to
its cell, updated one column at a time (Arya and Mount, 1993), is already too large.
"""

import threading

import numpy as np

from weighup.numerics.heap import open_heaps, replace_farthest, sort_heap
from weighup.numerics.jit import jit
from weighup.numerics.simd import LANES, below, broadcast, fma, load, store, trailing_zeros
from weighup.numerics.threads import in_parallel, row_blocks

_LEAF = 64
_SMALLEST = _LEAF // 8  # no child has less than an eighth of its parent
_DEPTH = 400  # twice what is enough for 2³¹ points at that rate
_SAMPLE = 32
_SWAPS = 256  # rows looked over at a time for those on the wrong side
# A node's fields. Its children are neighbours, and a leaf has none.
_START, _STOP, _COLUMN, _CHILD = range(4)
_MOST_COLUMNS = 64
_AS_GIVEN = np.empty(0, np.intp)  # no turns: the queries are taken in their own order


class _Scratch(threading.local):
    """A thread's own space for `_search`, since allocating it would outlast one query."""

    def __init__(self) -> None:
        self.pending = np.empty((_DEPTH, 2), np.intp)
        self.bounds = np.empty((_DEPTH, 2))
        self.floats = np.empty(LANES + _MOST_COLUMNS)


_scratch = _Scratch()


class KdTree:
    """`sound` says whether every coordinate was finite. If not, no tree is built."""

    def __init__(self, points: np.ndarray) -> None:
        rows, columns = points.shape
        if columns > _MOST_COLUMNS:
            raise ValueError(f"a kd-tree has at most {_MOST_COLUMNS} columns")
        self.columns = np.empty((columns, rows + LANES))
        self.columns[:, rows:] = 0
        self.order = np.empty(rows, np.int32)
        blocks = row_blocks(rows, 4 * columns, largest=2**62)
        self.sound = all(
            in_parallel(lambda b: _transpose(points, b.start, b.stop, *self._points), blocks)
        )
        # Pages that no node reaches are never touched, so room for the worst case costs nothing.
        top = 4 * len(blocks)
        self.nodes = np.empty((top + 2 * rows // _SMALLEST + 2, 4), np.int32)
        self.cuts = np.empty(len(self.nodes))
        self.nodes[0] = 0, rows, 0, 0
        if self.sound:
            self._build(len(blocks), top)

    @property
    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        return self.columns, self.order

    def _build(self, branches: int, top: int) -> None:
        def grow(node: int, whole: bool) -> None:
            first = top + 2 * self.nodes[node, _START] // _SMALLEST if whole else 2 * node + 1
            scratch = np.empty((2, _SWAPS), np.int32)
            _grow(*self._points, self.nodes, self.cuts, node, int(first), whole, scratch)

        level = [0]
        while len(level) < branches and (np.ptp(self.nodes[level, :2], axis=1) > _LEAF).all():
            list(in_parallel(lambda node: grow(node, False), level))
            level = [2 * node + child for node in level for child in (1, 2)]
        list(in_parallel(lambda node: grow(node, True), level))

    def blocks(self, queries: int, k: int) -> list[slice]:
        return row_blocks(queries, (40 + 8 * k) * len(self.columns), largest=2**24)

    def search(
        self, queries: np.ndarray, distances: np.ndarray, found: np.ndarray, roots: bool
    ) -> bool:
        """Fill in each query's nearest points, and their squared distances or the `roots` of those.

        False if a coordinate is too large, or not a number.
        """
        turns = _AS_GIVEN
        if len(queries) > 500:  # queries of one leaf read the same memory, so they go together
            turns = np.empty(len(queries), np.intp)
            _find_leaves(self.nodes, self.cuts, queries, turns)
            turns = np.sort(turns) & 0xFFFFFFFF
        return _search(
            self.columns,
            self.order,
            self.nodes,
            self.cuts,
            queries,
            turns,
            distances,
            found,
            roots,
            _scratch.pending,
            _scratch.bounds,
            _scratch.floats,
        )


@jit
def _transpose(
    points: np.ndarray, start: int, stop: int, columns: np.ndarray, order: np.ndarray
) -> bool:
    size = 0.0
    for i in range(start, stop):
        order[i] = i
        for j in range(len(columns)):
            columns[j, i] = points[i, j]
            size += columns[j, i] * columns[j, i]
    return size < 1e300


@jit
def _grow(
    columns: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    cuts: np.ndarray,
    root: int,
    free: int,
    whole: bool,
    scratch: np.ndarray,
) -> None:
    """Split the root, and if `whole` its descendants, which are numbered from `free` on."""
    node, waiting = root, free
    while True:
        start, stop = np.intp(nodes[node, _START]), np.intp(nodes[node, _STOP])
        if stop - start > _LEAF:
            column, cut = _widest(columns, start, stop)
            middle, cuts[node] = _split(columns, order, column, cut, start, stop, scratch)
            nodes[node, _COLUMN], nodes[node, _CHILD] = column, free
            nodes[free, _START], nodes[free, _STOP], nodes[free, _CHILD] = start, middle, 0
            free += 1
            nodes[free, _START], nodes[free, _STOP], nodes[free, _CHILD] = middle, stop, 0
            free += 1
        if not whole or waiting == free:
            return
        node, waiting = waiting, waiting + 1


@jit
def _widest(columns: np.ndarray, start: int, stop: int) -> tuple[int, float]:
    step, best, widest, cut = (stop - start) // _SAMPLE, 0, -1.0, 0.0
    for j in range(len(columns)):
        first = second = 0.0
        for i in range(_SAMPLE):
            apart = columns[j, np.uintp(start + i * step)] - columns[j, start]
            first, second = first + apart, second + apart * apart
        if second - first * first / _SAMPLE > widest:
            best, widest = j, second - first * first / _SAMPLE
            cut = columns[j, start] + first / _SAMPLE
    return best, cut


@jit
def _split(
    columns: np.ndarray,
    order: np.ndarray,
    column: int,
    cut: float,
    start: int,
    stop: int,
    scratch: np.ndarray,
) -> tuple[int, float]:
    """Divide the rows, at this cut or else at one that leaves neither side too small."""
    x, least = columns[column, start:stop], (stop - start) // 8
    too_low, too_high, at = -np.inf, np.inf, 0
    while True:
        under = _count_under(x, cut)
        if least <= under <= len(x) - least:
            _partition(columns, order, column, cut, start, start + under, stop, scratch)
            return start + under, cut
        past = np.inf
        for value in x:
            past = value if cut < value < past else past
        through = _count_under(x, past)
        if under < least <= through:  # the values that equal the cut may go either way
            _partition(columns, order, column, cut, start, start + under, stop, scratch)
            _partition(columns, order, column, past, start + under, start + through, stop, scratch)
            return start + min(through, len(x) - least), cut
        too_low, too_high = (cut, too_high) if under < least else (too_low, cut)
        at = (at + int(0.618 * len(x))) % len(x)
        while not too_low < x[at] < too_high:
            at = (at + 1) % len(x)
        cut = x[at]


@jit
def _count_under(x: np.ndarray, cut: float) -> int:
    count = 0
    for i in range(len(x)):
        count += x[i] < cut
    return count


@jit
def _partition(
    columns: np.ndarray,
    order: np.ndarray,
    column: int,
    cut: float,
    left: int,
    middle: int,
    stop: int,
    wrong: np.ndarray,
) -> None:
    """List the rows on the wrong side of `middle` without branching, and swap them in pairs."""
    x, right, lefts, rights = columns[column], middle, 0, 0
    while left < middle or right < stop:
        count = min(_SWAPS - lefts, middle - left)
        for i in range(left, left + count):
            wrong[0, np.uintp(lefts)] = i
            lefts += x[np.uintp(i)] >= cut
        left, count = left + count, min(_SWAPS - rights, stop - right)
        for i in range(right, right + count):
            wrong[1, np.uintp(rights)] = i
            rights += x[np.uintp(i)] < cut
        right, pairs = right + count, min(lefts, rights)
        lefts, rights = lefts - pairs, rights - pairs
        these, those = wrong[0, lefts : lefts + pairs], wrong[1, rights : rights + pairs]
        for j in range(len(columns)):
            _swap(columns[j], these, those)
        _swap(order, these, those)


@jit
def _swap(values: np.ndarray, these: np.ndarray, those: np.ndarray) -> None:
    for i in range(len(these)):
        a, b = np.uintp(these[i]), np.uintp(those[i])
        values[a], values[b] = values[b], values[a]


@jit
def _find_leaves(nodes: np.ndarray, cuts: np.ndarray, queries: np.ndarray, out: np.ndarray) -> None:
    """Each query's number, below the start of a small node that holds it."""
    for q in range(len(queries)):
        node = 0
        while nodes[node, _STOP] - nodes[node, _START] > 8 * _LEAF:
            node = nodes[node, _CHILD] + (queries[q, nodes[node, _COLUMN]] >= cuts[node])
        out[q] = np.int64(nodes[node, _START]) << 32 | q


@jit
def _search(
    columns: np.ndarray,
    order: np.ndarray,
    nodes: np.ndarray,
    cuts: np.ndarray,
    queries: np.ndarray,
    turns: np.ndarray,
    all_distances: np.ndarray,
    all_found: np.ndarray,
    roots: bool,
    pending: np.ndarray,
    bounds: np.ndarray,
    floats: np.ndarray,
) -> bool:
    """`gaps` has the query's squared distance from the present cell in each column.

    A `pending` entry is a node and the column that it lies beyond, and its `bounds` are the gap in
    that column and the sum of all. An entry without a node puts a gap back as it was.
    """
    if not open_heaps(queries, all_distances):
        return False
    size, k = len(columns), all_found.shape[1]
    lanes, gaps = floats[:LANES], floats[LANES:]
    for j in range(size):
        gaps[j] = 0.0
    for turn in range(len(queries)):
        q = turns[turn] if len(turns) else turn
        query, distances, found = queries[q], all_distances[q], all_found[q]
        pending[0, 0], pending[0, 1], bounds[0, 0], bounds[0, 1], top = 0, 0, 0.0, 0.0, 1
        while top:
            at = np.uintp(top - 1)
            node, column, bound = pending[at, 0], np.uintp(pending[at, 1]), bounds[at, 1]
            # The margin covers the rounding of a sum that is updated in place.
            if node < 0 or bound * (1 - 1e-13) >= distances[0]:
                gaps[column], top = bounds[at, 0] if node < 0 else gaps[column], top - 1
                continue
            pending[at, 0], bounds[at, 0], gaps[column] = -1, gaps[column], bounds[at, 0]
            while nodes[np.uintp(node), _CHILD]:
                at, here = np.uintp(top), np.uintp(node)
                child, column = nodes[here, _CHILD], np.uintp(nodes[here, _COLUMN])
                apart = query[column] - cuts[here]
                pending[at, 0], pending[at, 1] = child + (apart < 0), column
                bounds[at, 0], bounds[at, 1] = apart * apart, bound + apart * apart - gaps[column]
                node, top = child + (apart >= 0), top + 1
            stop = nodes[node, _STOP]
            for i in range(nodes[node, _START], stop, LANES):
                squares = broadcast(0.0)
                for j in range(size):
                    difference = load(columns, (j, i)) - broadcast(query[j])
                    squares = fma(difference, difference, squares)
                closer = below(squares, broadcast(distances[0])) & ((1 << min(stop - i, LANES)) - 1)
                store(lanes, (0,), squares, LANES)
                while closer:
                    lane, closer = trailing_zeros(closer), closer & (closer - 1)
                    if lanes[lane] < distances[0]:
                        replace_farthest(distances, found, k, lanes[lane], order[i + lane])
        sort_heap(distances, found)
        if roots:
            for place in range(k):
                distances[place] = np.sqrt(distances[place])
    return True
