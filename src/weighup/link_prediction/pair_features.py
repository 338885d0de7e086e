"""What the model reads of a pair of nodes."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from weighup.link_prediction.graph import Graph
from weighup.link_prediction.node_columns import NodeColumn, PairReader
from weighup.link_prediction.profiles import Profiles
from weighup.link_prediction.walks import walk_weights


class Feature(IntEnum):
    """The first features' places. Those before `SHARED_PARTNERS` need only the degrees."""

    SOURCE_DEGREE = 0
    TARGET_DEGREE = 1
    DEGREE_PRODUCT = 2
    SOURCE_IS_FIRST = 3
    SHARED_PARTNERS = 4
    WALKS_2 = 5
    WALKS_3 = 6
    WALKS_4 = 7
    WALKS_5 = 8


@dataclass(frozen=True, eq=False)
class PairFeatures:
    """The features of untied pairs in a `graph`."""

    graph: Graph
    columns: list[NodeColumn]
    profiles: Profiles
    reach: float

    def of(self, keys: np.ndarray) -> np.ndarray:
        """Shape (features, pairs)."""
        graph = self.graph
        sources, targets = graph.by_degree(keys)
        walks = walk_weights(graph, self.reach, sources, targets)
        shared = walks[0]
        source_degree = graph.degrees[sources]
        target_degree = graph.degrees[targets]
        product = source_degree * target_degree
        features = [
            source_degree,
            target_degree,
            product,
            graph.is_first(sources) & bool(graph.first_side),
            shared,
            *walks[1:],
            *(walks[1:] / np.maximum(product, 1)),
            shared / np.maximum(source_degree + target_degree - shared, 1),  # Jaccard's index
            shared / np.maximum(target_degree, 1),
            *self.profiles.affinities(sources, targets),
        ]
        profiles = self.profiles
        for values in (profiles.triangles, profiles.lengths[-1], *self._partners_degrees):
            features += [values[sources], values[targets]]
        for read in self._readers:
            features += read(sources, targets)
        # Rounding removes the traces of the order in which weights were added, which depends on
        # what other pairs were asked for.
        return np.array(features, np.float32)

    @cached_property
    def _partners_degrees(self) -> list[np.ndarray]:
        """For each node, the mean degree and reciprocal degree one step away, and two steps."""
        degrees = np.maximum(self.graph.degrees, 1)
        one_step = [self.graph.mean_of_partners(values) for values in (degrees, 1 / degrees)]
        return one_step + [self.graph.mean_of_partners(values) for values in one_step]

    @cached_property
    def _readers(self) -> list[PairReader]:
        return [column.reader(self.graph) for column in self.columns]
