"""An undirected graph on numbered nodes, as sorted adjacency lists."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

#: Two more nodes follow the real ones. They have no ties, and stand for any that are unknown.
SPARE_NODES = 2


@dataclass(frozen=True, eq=False)
class Graph:
    """`ties` are the sorted keys of the tied pairs, among `size` nodes.

    In a two-sided graph the nodes below `first_side` are of one kind, the rest are of the other,
    and a tie always joins the two. Otherwise `first_side` is 0.
    """

    size: int
    first_side: int
    ties: np.ndarray

    def keys(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """One number for each pair, whichever way round it is given."""
        return np.minimum(a, b).astype(np.int64) * (self.size + SPARE_NODES) + np.maximum(a, b)

    def ends(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pairs' lower and higher nodes."""
        return np.divmod(keys, self.size + SPARE_NODES)

    def without(self, hidden: np.ndarray) -> "Graph":
        """The graph without the ties at these positions."""
        return replace(self, ties=np.delete(self.ties, hidden))

    @property
    def pair_count(self) -> int:
        """How many pairs could be tied, those that are included."""
        if self.first_side:
            return self.first_side * (self.size - self.first_side)
        return self.size * (self.size - 1) // 2

    def is_first(self, nodes: np.ndarray) -> np.ndarray:
        """Whether nodes are of a two-sided graph's first side, as the first spare node is."""
        return (nodes < self.first_side) | (nodes == self.size)

    def can_tie(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.is_first(a) != self.is_first(b) if self.first_side else a != b

    def is_tied(self, keys: np.ndarray) -> np.ndarray:
        return is_among(keys, self.ties)

    def open_keys(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The sorted, distinct keys of those pairs that could be tied, and are not."""
        keys = distinct(self.keys(a, b)[self.can_tie(a, b)])
        return keys[~self.is_tied(keys)]

    def by_degree(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's *source*, which is the end with more partners, and its *target*."""
        low, high = self.ends(keys)
        is_turned = self.degrees[high] > self.degrees[low]
        return np.where(is_turned, high, low), np.where(is_turned, low, high)

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        low, high = self.ends(self.ties)
        # In this order each row's entries are already sorted.
        entries = np.concatenate([high, low]), np.concatenate([low, high])
        shape = (self.size + SPARE_NODES,) * 2
        return sparse.csr_array((np.ones(2 * len(low), np.int8), entries), shape=shape)

    @cached_property
    def lists(self) -> tuple[np.ndarray, np.ndarray]:
        """`starts` and `partners`: node x's are partners[starts[x] : starts[x + 1]]."""
        return self.adjacency.indptr.astype(np.int64), self.adjacency.indices.astype(np.uint32)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.adjacency.indptr).astype(float)

    def mean_of_partners(self, values: np.ndarray) -> np.ndarray:
        """For each node, the mean of its partners' `values`, or 0 if it has none."""
        return self.adjacency @ values / np.maximum(self.degrees, 1)


def distinct(keys: np.ndarray) -> np.ndarray:
    """The distinct keys in order. Sorting is several times as quick as `np.unique`'s hashing."""
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def is_among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Whether each key is one of the `ordered` ones."""
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return ordered[ordered.searchsorted(keys).clip(max=len(ordered) - 1)] == keys
