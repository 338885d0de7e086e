"""Weighted walks of length two to five between pairs of nodes, without a square matrix.

A walk weighs the product of 1 / degree over the nodes inside it. With adjacency A and degrees D,
those of length k add up to A (D⁻¹ A)ᵏ⁻¹. Length two is the resource-allocation index.

The products are sparse and meet in the middle: weight is pushed three steps out from a pair's
source, and pulled two steps in to its target. Sources are taken a few at a time, one in each lane
of a vector. In a large graph, weight that would be spread too thinly is not passed on, so that a
source's work is in proportion to its degree, whatever hubs are near.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from weighup.link_prediction.graph import Graph
from weighup.numerics.heap import replace_farthest
from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.row_vectors import WORD, aligned
from weighup.numerics.simd import (
    LANES,
    REGISTER_BYTES,
    below,
    broadcast,
    choose_below,
    load,
    store,
    trailing_zeros,
)
from weighup.numerics.threads import in_parallel, thread_count

_LEVELS = 4
_PAIRS_FOR_A_THREAD = 2000
#: Keeps a limit off the simple fractions that weights are, where rounding would decide.
_OFF_FRACTIONS = 1 + 1e-9


class _Frontier(NamedTuple):
    """The nodes that a block of sources has reached. Level k is k + 1 steps away.

    A node has a slot at each level, or 0 if it was not reached. `shares[level, slot]` is the weight
    that it has from each source, divided by its degree. Slot 0 stays all zeros.
    """

    slots: np.ndarray
    nodes: np.ndarray
    shares: np.ndarray
    counts: np.ndarray
    #: For each source, the least share that is passed on.
    floors: np.ndarray

    @classmethod
    def of(cls, size: int) -> "_Frontier":
        shape = (_LEVELS, size + 1, REGISTER_BYTES)
        spare = np.zeros(math.prod(shape) + WORD, np.uint8)
        return cls(
            slots=np.zeros((_LEVELS, size), np.uint32),
            nodes=np.empty((_LEVELS, size + 1), np.uint32),
            shares=aligned(spare, shape).view(float),
            counts=np.zeros(_LEVELS, np.int64),
            floors=np.zeros(LANES),
        )


def limits_of(graph: Graph, reach: float) -> np.ndarray:
    """For each node, the highest degree of a partner through which its longer walks go."""
    mean_degree = 2 * len(graph.ties) / graph.size
    return _OFF_FRACTIONS * reach * (1 + mean_degree / np.maximum(graph.degrees, 1))


def walk_weights(
    graph: Graph, reach: float, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Shape (5, pairs): the count of shared partners, and the walks of length 2, 3, 4 and 5.

    The first two rows are always exact, and all are if the `reach` is infinite.
    """
    order = np.argsort(sources, kind="stable")
    firsts = np.flatnonzero(np.diff(sources[order], prepend=-1))
    pairs = sources[order[firsts]], np.append(firsts, len(order)), order, np.array(targets)
    out = np.empty((5, len(order)))
    _share_out(_weigh_pairs, graph, reach, len(order), pairs, out)
    return out


def triangle_weights(graph: Graph, reach: float) -> np.ndarray:
    """For each node, the walks of length 3 that lead back to it."""
    nodes = np.arange(len(graph.degrees))
    out = np.zeros(len(nodes))
    _share_out(_weigh_triangles, graph, reach, len(nodes), nodes, out)
    return out


def strongest(graph: Graph, reach: float, sources: np.ndarray, count: int) -> np.ndarray:
    """Shape (sources, 2, count): the untied nodes with the most weight at two steps and at three.

    Where there are too few, the source itself fills the places.
    """
    found = np.repeat(sources, 2 * count).reshape(len(sources), 2, count)
    negated_weights = np.zeros(found.shape)
    _share_out(_find_strongest, graph, reach, found.size, np.array(sources), negated_weights, found)
    return found


def _share_out(kernel: Callable, graph: Graph, reach: float, work: int, *arguments: object) -> None:
    """Run a kernel on each thread, which take the blocks of sources in turn."""
    lists = graph.lists
    limits = limits_of(graph, reach)
    turns = min(thread_count(), 1 + work // _PAIRS_FOR_A_THREAD)

    def take_turn(turn: int) -> None:
        kernel(lists, limits, tuple(_Frontier.of(len(limits))), turn, turns, *arguments)

    list(in_parallel(take_turn, range(turns)))


@jit_inner
def _slot_of(frontier: tuple, level: int, node: int) -> np.int64:
    """A node's slot at a level. One that has none gets the next, with no weight yet."""
    slots, nodes, shares, counts, _ = frontier
    slot = np.int64(slots[level, node])
    if not slot:
        slot = counts[level] + 1
        counts[level] = slot
        slots[level, node] = slot
        nodes[level, slot] = node
        store(shares, (level, slot, 0), broadcast(0.0), LANES)
    return slot


@jit_inner
def _spread(
    lists: tuple, limits: np.ndarray, frontier: tuple, sources: np.ndarray, steps: int
) -> None:
    """Forget the last block, and fill a level for each of so many steps from these sources."""
    starts, partners = lists
    slots, nodes, shares, counts, floors = frontier
    for level in range(_LEVELS):
        for slot in range(1, counts[level] + 1):
            slots[level, nodes[level, slot]] = 0
        counts[level] = 0

    for lane, source in enumerate(sources):
        floors[lane] = 1 / limits[source]
        for node in partners[starts[source] : starts[source + 1]]:
            shares[0, _slot_of(frontier, 0, node), lane] = 1.0

    zero = broadcast(0.0)
    floor = load(floors, (0,))
    for level in range(steps):
        for slot in range(1, counts[level] + 1):
            node = nodes[level, slot]
            own = partners[starts[node] : starts[node + 1]]
            share = load(shares, (level, slot, 0)) / broadcast(float(len(own)))
            store(shares, (level, slot, 0), share, LANES)
            if level + 1 == steps or not below(floor, share):
                continue
            passed = choose_below(floor, share, share, zero)
            for partner in own:
                place = (level + 1, _slot_of(frontier, level + 1, partner), 0)
                store(shares, place, load(shares, place) + passed, LANES)


@jit_inner
def _pulled_slot(lists: tuple, frontier: tuple, node: int) -> np.int64:
    """A node's slot at the fourth level, which is filled from its partners when first asked for."""
    starts, partners = lists
    slots, _, shares, _, _ = frontier
    slot = np.int64(slots[3, node])
    if not slot:
        own = partners[starts[node] : starts[node + 1]]
        weight = broadcast(0.0)
        for partner in own:
            weight = weight + load(shares, (2, slots[2, partner], 0))
        slot = _slot_of(frontier, 3, node)
        store(shares, (3, slot, 0), weight / broadcast(float(len(own))), LANES)
    return slot


@jit
def _weigh_pairs(
    lists: tuple,
    limits: np.ndarray,
    frontier: tuple,
    turn: int,
    turns: int,
    pairs: tuple,
    out: np.ndarray,
) -> None:
    """Source i has the pairs order[bounds[i] : bounds[i + 1]]."""
    starts, partners = lists
    slots, _, shares, _, _ = frontier
    sources, bounds, order, targets = pairs
    for first in range(turn * LANES, len(sources), turns * LANES):
        block = sources[first : first + LANES]
        _spread(lists, limits, frontier, block, 3)
        for lane in range(len(block)):
            for pair in order[bounds[first + lane] : bounds[first + lane + 1]]:
                target = targets[pair]
                shared = two = three = four = five = 0.0
                for node in partners[starts[target] : starts[target + 1]]:
                    share = shares[0, slots[0, node], lane]
                    shared += share > 0
                    two += share
                    three += shares[1, slots[1, node], lane]
                    four += shares[2, slots[2, node], lane]
                    if starts[node + 1] - starts[node] < limits[target]:
                        five += shares[3, _pulled_slot(lists, frontier, node), lane]
                out[0, pair] = shared
                out[1, pair] = two
                out[2, pair] = three
                out[3, pair] = four
                out[4, pair] = five


@jit
def _weigh_triangles(
    lists: tuple,
    limits: np.ndarray,
    frontier: tuple,
    turn: int,
    turns: int,
    sources: np.ndarray,
    out: np.ndarray,
) -> None:
    starts, partners = lists
    slots, _, shares, _, _ = frontier
    for first in range(turn * LANES, len(sources), turns * LANES):
        block = sources[first : first + LANES]
        _spread(lists, limits, frontier, block, 2)
        for lane, source in enumerate(block):
            for node in partners[starts[source] : starts[source + 1]]:
                out[first + lane] += shares[1, slots[1, node], lane]


@jit
def _find_strongest(
    lists: tuple,
    limits: np.ndarray,
    frontier: tuple,
    turn: int,
    turns: int,
    sources: np.ndarray,
    negated_weights: np.ndarray,
    found: np.ndarray,
) -> None:
    """The last two arguments are heaps, with the weakest on top."""
    starts, _ = lists
    slots, nodes, shares, counts, _ = frontier
    zero = broadcast(0.0)
    for first in range(turn * LANES, len(sources), turns * LANES):
        _spread(lists, limits, frontier, sources[first : first + LANES], 3)
        for level in range(1, 3):
            for slot in range(1, counts[level] + 1):
                node = np.int64(nodes[level, slot])
                degree = starts[node + 1] - starts[node]
                reached = below(zero, load(shares, (level, slot, 0)))
                while reached:
                    lane = trailing_zeros(reached)
                    reached &= reached - 1
                    row = first + lane
                    heap = negated_weights[row, level - 1]
                    negated = -shares[level, slot, lane] * degree
                    if negated >= heap[0] or node == sources[row]:
                        continue
                    if not shares[0, slots[0, node], lane]:  # it is no partner already
                        replace_farthest(heap, found[row, level - 1], len(heap), negated, node)
