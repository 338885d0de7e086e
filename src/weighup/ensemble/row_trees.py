"""Forests laid out for one case, which walks down many trees together, a level at a time.

No step waits for the one before it, and none branches. Nodes lie level by level, so the cache holds
the tops of all the trees, and a split's children are neighbours: a step adds a comparison to an
index. A leaf is its own child, so a few levels can be taken without asking who has arrived.
"""

from typing import NamedTuple

import numpy as np

from weighup.numerics.jit import jit_inner
from weighup.supervised.forest import Forest

#: A case goes to the `child`, or to the node after it if its `reading` is above the `number`.
#: A leaf's number is its value or, if it has several, where they start.
_NODE = np.dtype([("number", np.float64), ("reading", np.uint32), ("child", np.uint32)])

#: A feature has two *readings*, in which a missing value is the least number and the greatest.
#: They follow the leaves' reading, which is above nothing.
_LEAF_READING, _FIRST_READING = 0, 1
_LARGEST = float(np.finfo(float).max)
_LEVELS_AT_ONCE = 3


class RowTrees(NamedTuple):
    """A *group* is the trees that add to the same scores. Its first nodes are their roots."""

    nodes: np.ndarray
    #: For each group: its first node, its number of trees, its first score and its number of them.
    groups: np.ndarray
    #: The values of the leaves that have several.
    values: np.ndarray

    @classmethod
    def of(cls, forests: list[tuple[Forest, float, np.ndarray, int]]) -> "RowTrees":
        """From each forest with its weight, its features' places, and its first score's place."""
        nodes = [np.empty(0, _NODE)]
        values = [np.empty(0)]
        groups = []
        first_node = 0
        for forest, weight, places, first_score in forests:
            roots, children = forest.links
            width = forest.values.shape[1]
            leaf_numbers = weight * forest.values[:, 0]
            if width > 1:
                leaf_numbers = sum(map(len, values)) + width * np.arange(len(forest.values))
                values.append(weight * forest.values.ravel())
            # These two are indexed as `Forest.links` numbers the nodes, with leaves from the end.
            numbers = np.append(np.minimum(forest.threshold, _LARGEST), leaf_numbers[::-1])
            readings = np.full(len(numbers), _LEAF_READING)
            readings[: len(children)] = (
                _FIRST_READING + 2 * places[forest.feature] + forest.missing_right
            )
            for output in np.unique(forest.first_output):
                own_roots = roots[forest.first_output == output]
                order = _level_by_level(own_roots, children)
                is_split = order >= 0
                left = len(own_roots) + 2 * (np.cumsum(is_split) - 1)
                own = np.empty(len(order), _NODE)
                own["number"] = numbers[order]
                own["reading"] = readings[order]
                own["child"] = first_node + np.where(is_split, left, np.arange(len(order)))
                nodes.append(own)
                groups.append((first_node, len(own_roots), first_score + output, width))
                first_node += len(own)
        table = np.array(groups, np.int64).reshape(-1, 4)
        return cls(np.concatenate(nodes), table, np.concatenate(values))

    def scratch(self, features: int) -> tuple[np.ndarray, np.ndarray]:
        """One thread's readings of so many `features`, and its lists of nodes."""
        readings = np.full(_FIRST_READING + 2 * features, -np.inf)
        return readings, np.empty((2, self.groups[:, 1].max(initial=0)), np.uint32)


def _level_by_level(roots: np.ndarray, children: np.ndarray) -> np.ndarray:
    """The trees' nodes in breadth-first order."""
    levels = [roots]
    while len(splits := levels[-1][levels[-1] >= 0]):
        levels.append(children[splits].ravel())
    return np.concatenate(levels)


@jit_inner
def add_tree_scores(
    nodes: np.ndarray,
    groups: np.ndarray,
    values: np.ndarray,
    features: np.ndarray,
    readings: np.ndarray,
    lists: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add to the flat `scores` the values of the leaves that the `features` lead to."""
    for j in range(len(features)):
        # No number is above an infinite threshold, but a missing value may be. So both are capped.
        x = _LARGEST if features[j] > _LARGEST else features[j]
        readings[_FIRST_READING + 2 * j] = x if x == x else -np.inf
        readings[_FIRST_READING + 2 * j + 1] = x if x == x else np.inf
    for group in range(len(groups)):
        reached = lists[1, : groups[group, 1]]
        _walk(nodes, groups[group, 0], readings, lists[0], reached)
        own = scores[groups[group, 2] : groups[group, 2] + groups[group, 3]]
        if len(own) == 1:
            total = 0.0
            for t in range(len(reached)):
                total += nodes[reached[t]].number
            own[0] += total
        else:
            for t in range(len(reached)):
                leaf = values[np.int64(nodes[reached[t]].number) :]
                for k in range(len(own)):
                    own[k] += leaf[k]


@jit_inner
def _walk(
    nodes: np.ndarray, first: int, readings: np.ndarray, places: np.ndarray, reached: np.ndarray
) -> None:
    """Write the leaves that a case has `reached` from the roots that start at `first`.

    `places` is scratch space for its node in each tree that it is still in.
    """
    walking = np.uint64(len(reached))
    arrived = np.uint64(0)
    for t in range(walking):
        places[t] = _next_node(nodes, np.uint32(first) + np.uint32(t), readings)
    while walking:
        for _ in range(_LEVELS_AT_ONCE - 1):
            for j in range(walking):
                places[j] = _next_node(nodes, places[j], readings)
        before = walking
        walking = np.uint64(0)
        for j in range(before):
            place = places[j]
            following = _next_node(nodes, place, readings)
            # Both lists are written to, and only one grows, so there is no branch to mispredict.
            places[walking] = following
            reached[arrived] = place
            walking += np.uint64(following != place)
            arrived += np.uint64(following == place)


@jit_inner
def _next_node(nodes: np.ndarray, place: np.uint32, readings: np.ndarray) -> np.uint32:
    node = nodes[place]
    return np.uint32(node.child + np.uint32(readings[node.reading] > node.number))
