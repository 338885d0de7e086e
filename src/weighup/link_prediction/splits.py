"""Which examples each forest learns from, and which it is tested on.

In a large graph it is enough to hold out pairs. In a small one, trees can recognise a node and
learn its whole degree, so that a lower one gives a hidden tie away. That would flatter the test,
and is of no use for unknown ties. So there a pair is tested by trees that saw neither of its nodes.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from weighup.link_prediction.graph import Graph
from weighup.numerics.folds import deal

#: The pairs are dealt into so many parts, each of which is held out once.
PARTS = 3

_SMALL = 5000  # ties
_NODE_GROUPS = 6  # of which every two are held out together


class Split(NamedTuple):
    """Positions among the examples. No example is `held_out` in two splits."""

    training: np.ndarray
    held_out: np.ndarray


def splits_of(graph: Graph, keys: np.ndarray, parts: np.ndarray, seed: int) -> list[Split]:
    """`keys` and `parts` are those of each example's pair. No split has an empty side."""
    if len(graph.ties) > _SMALL:
        masks = [(parts != part, parts == part) for part in range(PARTS)]
    else:
        groups = deal(graph.degrees[: graph.size], _NODE_GROUPS, seed, shuffle_rounds=True)
        first, second = (groups[nodes] for nodes in graph.ends(keys))
        # A pair within one group is held out with that group and the next.
        partner = np.where(first == second, (first + 1) % _NODE_GROUPS, second)
        masks = [
            (
                ~np.isin(first, two) & ~np.isin(second, two),
                np.isin(first, two) & np.isin(partner, two),
            )
            for two in combinations(range(_NODE_GROUPS), 2)
        ]
    return [
        Split(np.flatnonzero(is_training), np.flatnonzero(is_held_out))
        for is_training, is_held_out in masks
        if is_training.any() and is_held_out.any()
    ]
