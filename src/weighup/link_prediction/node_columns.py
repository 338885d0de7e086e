"""What is known of the nodes, and what each kind of column says of a pair.

A column has an entry for every node of the graph, the spare ones included.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from weighup.data.table import Table
from weighup.features.tokens import Vocabulary, is_tags
from weighup.link_prediction.graph import Graph

#: From pairs' two ends to their features.
PairReader = Callable[[np.ndarray, np.ndarray], list[np.ndarray]]

_LIKE_DEGREE = 0.9  # a correlation
_LEAST_SHARED = 0.05  # the share of nodes whose level another has too
_FEWEST_TO_COMPARE = 20  # nodes


@dataclass(frozen=True, eq=False)
class NodeColumn(ABC):
    name: str

    @abstractmethod
    def reader(self, graph: Graph) -> PairReader:
        """How to describe pairs in this graph, from which some ties may be hidden."""

    @abstractmethod
    def flaw(self, graph: Graph) -> str | None:
        """Why the column cannot be learned from, if it cannot."""

    def neighbours(self, graph: Graph, count: int) -> np.ndarray:
        """The keys of open pairs that this column makes worth scoring: `count` for each node."""
        return np.empty(0, np.int64)

    def in_common(self, a: int, b: int) -> str | None:
        """What two nodes share, in words."""
        return None


@dataclass(frozen=True, eq=False)
class NodeNumbers(NodeColumn):
    """Numbers or dates. A pair has the two values, and their distance."""

    values: np.ndarray

    def reader(self, graph: Graph) -> PairReader:
        def read(a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
            distance = np.abs(self.values[a] - self.values[b])
            is_in_order = graph.is_first(a) if graph.first_side else self.values[a] < self.values[b]
            first = np.where(is_in_order, a, b)
            return [self.values[first], self.values[a + b - first], distance]

        return read

    def flaw(self, graph: Graph) -> str | None:
        known = np.isfinite(self.values)
        values = self.values[known]
        degrees = graph.degrees[known]
        if not len(values) or not np.ptp(values):
            return "it never varies"
        can_compare = len(values) >= _FEWEST_TO_COMPARE and np.ptp(degrees)
        if can_compare and np.corrcoef(values, degrees)[0, 1] > _LIKE_DEGREE:
            return "it seems to be counted from these very ties, and would give hidden ones away"
        return None

    def neighbours(self, graph: Graph, count: int) -> np.ndarray:
        nodes = np.flatnonzero(np.isfinite(self.values))
        nodes = nodes[np.argsort(self.values[nodes], kind="stable")]
        next_places = np.arange(len(nodes))[:, None] + np.arange(1, count + 1)
        return graph.open_keys(nodes.repeat(count), nodes.take(next_places.ravel(), mode="clip"))


@dataclass(frozen=True, eq=False)
class NodeLevels(NodeColumn):
    """A category. `codes` are places among the `levels`, and a blank's is the one after them.

    A pair has whether its levels are the same, and how often those two levels are tied.
    """

    codes: np.ndarray
    levels: list[str]

    def reader(self, graph: Graph) -> PairReader:
        count = len(self.levels) + 1
        low, high = (self.codes[nodes] for nodes in graph.ends(graph.ties))
        one_way = sparse.csr_array((np.ones(len(low)), (low, high)), (count, count))
        ties_between = one_way + one_way.T
        volumes = ties_between.sum(axis=1)
        sizes = np.bincount(self.codes[: graph.size], minlength=count)
        pairs_for_a_tie = graph.size**2 / volumes.sum()

        def read(a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
            first = self.codes[a]
            second = self.codes[b]
            is_same = np.where(np.maximum(first, second) < count - 1, first == second, np.nan)
            # One more tie, at the graph's usual rate, steadies the rates of rare levels.
            ties = ties_between[first, second] + 1
            density = ties / (sizes[first] * sizes[second] + pairs_for_a_tie)
            beyond_degrees = ties / (volumes[first] * volumes[second] / volumes.sum() + 1)
            return [is_same, density, beyond_degrees]

        return read

    def flaw(self, graph: Graph) -> str | None:
        sizes = np.bincount(self.codes[: graph.size])
        if np.count_nonzero(sizes) < 2:
            return "it never varies"
        sizes = sizes[: len(self.levels)]
        if sizes[sizes > 1].sum() < _LEAST_SHARED * sizes.sum():
            return "hardly any two nodes have the same value"
        return None

    def neighbours(self, graph: Graph, count: int) -> np.ndarray:
        """Each node with the best-connected ones of its level."""
        nodes = np.flatnonzero(self.codes < len(self.levels))
        nodes = nodes[np.lexsort((-graph.degrees[nodes], self.codes[nodes]))]
        codes = self.codes[nodes]
        leaders = codes.searchsorted(codes)[:, None] + np.arange(count)
        return graph.open_keys(nodes.repeat(count), nodes.take(leaders.ravel(), mode="clip"))

    def in_common(self, a: int, b: int) -> str | None:
        if self.codes[a] == self.codes[b] < len(self.levels):
            return f"same {self.name}: {self.levels[self.codes[a]]}"
        return None


@dataclass(frozen=True, eq=False)
class NodeTags(NodeColumn):
    """Lists such as "kinase|nucleus". Node x has the `tags` at places[starts[x] : starts[x + 1]].

    A pair has the rarity of the tags that it shares, and their share of all that it has.
    """

    starts: np.ndarray
    places: np.ndarray
    tags: list[str]

    def reader(self, graph: Graph) -> PairReader:
        shape = len(self.starts) - 1, len(self.tags)
        flags = sparse.csr_array((np.ones(len(self.places)), self.places, self.starts), shape)
        rarity = np.log(graph.size / np.maximum(flags.sum(axis=0), 1))
        sizes = np.diff(self.starts)

        def read(a: np.ndarray, b: np.ndarray) -> list[np.ndarray]:
            both = flags[a] * flags[b]
            shared = both.sum(axis=1)
            return [both @ rarity, shared / np.maximum(sizes[a] + sizes[b] - shared, 1)]

        return read

    def flaw(self, graph: Graph) -> str | None:
        return None if self.tags else "no two nodes have the same tag"

    def in_common(self, a: int, b: int) -> str | None:
        first, second = (set(self.places[self.starts[x] : self.starts[x + 1]]) for x in (a, b))
        shared = [self.tags[place] for place in sorted(first & second)]
        return f"shared {self.name}: {', '.join(shared[:3])}" if shared else None


def read_node_column(table: Table, name: str, rows: np.ndarray, graph: Graph) -> NodeColumn:
    """`rows` has each node's row of the table, or −1 if it has none."""
    has_bars = table.text(name).str.contains("|", literal=True).sum() > 0.2 * len(table)
    if has_bars or is_tags(table, name):
        vocabulary, counts = Vocabulary.learn_and_count(table.column(name), "tags", least=2)
        blank = sparse.csr_array((1, counts.shape[1]))
        flags = sparse.vstack([counts, blank], format="csr")[rows]
        return NodeTags(name, flags.indptr, flags.indices, vocabulary.tokens)
    kind = table.kind(name)
    if kind == "date":
        return NodeNumbers(name, np.append(table.dates(name).values, np.nan)[rows])
    if kind == "number":
        numbers = NodeNumbers(name, np.append(table.numbers(name).values, np.nan)[rows])
        if numbers.flaw(graph) or not _are_codes(numbers.values):  # levels would hide the flaw
            return numbers
    codes, levels = table.labels(name)
    codes = np.append(codes, -1)[rows]
    return NodeLevels(name, np.where(codes < 0, len(levels), codes), levels)


def _are_codes(values: np.ndarray) -> bool:
    """Whether the numbers are a few whole ones, as when groups are numbered."""
    values = np.unique(values[np.isfinite(values)])
    return len(values) <= 12 and bool((values % 1 == 0).all())
