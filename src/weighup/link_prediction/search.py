"""The open pairs that the model rates highest.

In a graph of a few thousand nodes every pair is scored. In a larger one, candidates come from the
sparse products of `walks`, from the hubs and from the nodes' columns. The nodes that then lead the
list get a far wider search.
"""

from collections.abc import Iterator

import numpy as np

from weighup.link_prediction.graph import Graph, distinct, is_among
from weighup.link_prediction.model import LinkModel
from weighup.link_prediction.walks import strongest

#: Up to so many pairs are all scored.
MOST_PAIRS_SCORED = 10_000_000

_BATCH = 500_000  # pairs
_FIRST_CANDIDATES = 1_000_000
_WIDER_CANDIDATES = 500_000
_FOREMOST = 1000  # pairs, whose nodes get the wider search
_MOST_FOR_A_NODE = 2000
_HUBS = 500  # that are all paired with each other
_BY_COLUMN = 3  # candidates for each node


class _Leaders:
    """The best pairs so far, in order."""

    def __init__(self, model: LinkModel, count: int) -> None:
        self._model = model
        self._count = count
        self.keys = np.empty(0, np.int64)
        self.log_odds = np.empty(0)

    def consider(self, keys: np.ndarray) -> None:
        """Score distinct open pairs that have not been considered."""
        keys = keys[~is_among(keys, self._model.network.ruled_out)]
        log_odds = np.concatenate([self.log_odds, self._model.log_odds(keys)])
        keys = np.concatenate([self.keys, keys])
        if len(keys) > self._count:
            is_in_reach = log_odds >= np.partition(log_odds, -self._count)[-self._count]
            keys = keys[is_in_reach]
            log_odds = log_odds[is_in_reach]
        best = np.lexsort((keys, -log_odds))[: self._count]
        self.keys = keys[best]
        self.log_odds = log_odds[best]


def best_pairs(model: LinkModel, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The keys of up to `count` open pairs, the best first, and their chances."""
    graph = model.network.graph
    leaders = _Leaders(model, max(count, _FOREMOST))
    if graph.pair_count <= MOST_PAIRS_SCORED:
        for keys in _all_open_pairs(graph):
            leaders.consider(keys)
    else:
        first = _first_candidates(model, _FIRST_CANDIDATES + 5 * count)
        leaders.consider(first)
        leading_nodes = distinct(np.concatenate(graph.ends(leaders.keys[:_FOREMOST])))
        wider = _by_walks(model, leading_nodes, _WIDER_CANDIDATES)
        leaders.consider(wider[~is_among(wider, first)])
    return leaders.keys[:count], model.chances_at(leaders.log_odds[:count])


def _all_open_pairs(graph: Graph) -> Iterator[np.ndarray]:
    """In batches. Each node comes with those of lower degree, for which it is the source."""
    nodes = np.argsort(-graph.degrees[: graph.size], kind="stable")
    if graph.first_side:
        fewer, more = sorted([nodes[graph.is_first(nodes)], nodes[~graph.is_first(nodes)]], key=len)
        for some in np.array_split(more, 1 + graph.pair_count // _BATCH):
            yield _all_between(graph, fewer, some)
        return
    step = max(_BATCH // graph.size, 1)
    for start in range(0, graph.size, step):
        yield _all_between(graph, nodes[start : start + step], nodes[start:])


def _all_between(graph: Graph, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return graph.open_keys(some.repeat(len(others)), np.tile(others, len(some)))


def _first_candidates(model: LinkModel, budget: int) -> np.ndarray:
    graph = model.network.graph
    nodes = np.argsort(-graph.degrees[: graph.size], kind="stable")
    is_first = graph.is_first(nodes)
    first, second = (nodes[is_first], nodes[~is_first]) if graph.first_side else (nodes, nodes)
    parts = [
        _by_walks(model, np.arange(graph.size), budget),
        _all_between(graph, first[:_HUBS], second[:_HUBS]),
        _all_between(graph, first[:1], second),
        _all_between(graph, first, second[:1]),
        *(column.neighbours(graph, _BY_COLUMN) for column in model.network.columns),
    ]
    return distinct(np.concatenate(parts))


def _by_walks(model: LinkModel, nodes: np.ndarray, budget: int) -> np.ndarray:
    """The nodes share the `budget` of candidates, but each gets two at least for each length."""
    graph = model.network.graph
    lengths = 1 if graph.first_side else 2  # that can lead to an open pair
    count = int(np.clip(budget // max(lengths * len(nodes), 1), 2, _MOST_FOR_A_NODE))
    found = strongest(graph, model.reach, nodes, count)
    return graph.open_keys(nodes.repeat(2 * count), found.ravel())
