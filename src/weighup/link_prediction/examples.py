"""The pairs to learn from: ties that are hidden in turn, beside a sample of the untied pairs.

In each round a twentieth of the ties is taken out, and every feature is computed without them. So a
tie never counts towards its own features. Nearly all untied pairs are far apart and teach little,
so the sample favours those that look like ties. Each pair's chance of being drawn is known, and
the fit corrects for it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.link_prediction.graph import Graph
from weighup.link_prediction.node_columns import NodeColumn
from weighup.link_prediction.pair_features import Feature, PairFeatures
from weighup.link_prediction.profiles import Profiles
from weighup.link_prediction.splits import PARTS, Split, splits_of
from weighup.link_prediction.walks import limits_of
from weighup.numerics.folds import deal
from weighup.numerics.threads import in_parallel

#: Each turn hides so few ties that the graph is nearly the one in which pairs will be scored.
_TURNS = 20
_ENOUGH_HIDDEN = 75_000  # ties, after which a large graph needs no more rounds
_FEWEST_HIDDEN = 1500  # ties, for which a small graph's are dealt several times
_MOST_DEALS = 3
#: The pairs drawn for each hidden tie: at random, by degree, and by walks of two and three steps.
_DRAWS = (2.5, 1.0, 1.5, 1.5)


@dataclass(frozen=True, eq=False)
class Examples:
    """`pairs` numbers each example's pair, which may come in several rounds, always in one of the
    `parts`. `features` has shape (features, examples). `inclusion` is a pair's chance of being
    drawn, had it been no hidden tie. `hidden_share` is the share of the ties that a round hid."""

    pairs: np.ndarray
    parts: np.ndarray
    splits: list[Split]
    features: np.ndarray
    is_hidden: np.ndarray
    inclusion: np.ndarray
    hidden_share: float

    @cached_property
    def weight(self) -> np.ndarray:
        """How many pairs each example stands for."""
        return np.where(self.is_hidden, 1.0, 1 / self.inclusion)

    def untied_so_far(self, rows: np.ndarray) -> np.ndarray:
        """Along these rows, the running count of distinct untied pairs."""
        first_places = np.full(self.pairs.max() + 1, len(rows))
        np.minimum.at(first_places, self.pairs[rows], np.arange(len(rows)))
        is_new = first_places[self.pairs[rows]] == np.arange(len(rows))
        return np.cumsum(is_new & ~self.is_hidden[rows])


def hide_in_turn(
    graph: Graph, columns: list[NodeColumn], reach: float, random: np.random.Generator
) -> Examples:
    """Every round's examples, together."""
    ties = len(graph.ties)
    turns = min(_TURNS, ties)
    deals = min(math.ceil(_FEWEST_HIDDEN / ties), _MOST_DEALS)
    rounds = [
        hidden for _ in range(deals) for hidden in np.array_split(random.permutation(ties), turns)
    ]
    rounds = rounds[: math.ceil(_ENOUGH_HIDDEN * turns / ties)]
    generators = random.spawn(len(rounds))

    def play(turn: int) -> tuple[np.ndarray, ...]:
        return _one_round(graph, rounds[turn], columns, reach, generators[turn])

    drawn = list(in_parallel(play, range(len(rounds))))
    keys, features, is_hidden, inclusion = map(np.hstack, zip(*drawn, strict=True))
    distinct_keys, pairs = np.unique(keys, return_inverse=True)
    is_tie = graph.is_tied(distinct_keys).astype(np.intp)
    seed = int(random.integers(2**31))
    parts = deal(is_tie, PARTS, seed)[pairs]
    splits = splits_of(graph, keys, parts, seed)
    return Examples(pairs, parts, splits, features, is_hidden, inclusion, 1 / turns)


def _one_round(
    whole: Graph,
    hidden: np.ndarray,
    columns: list[NodeColumn],
    reach: float,
    random: np.random.Generator,
) -> tuple[np.ndarray, ...]:
    graph = whole.without(hidden)
    # A dense graph has few untied pairs among those drawn, and a tiny one few draws.
    untied_share = max(1 - len(whole.ties) / whole.pair_count, 0.05)
    draws = max(len(hidden), 10) / untied_share * np.array(_DRAWS)
    if graph.first_side:  # two steps lead back to the same side
        draws[2:] = 0, draws[2:].sum()
    untied = whole.open_keys(*draw_pairs(graph, reach, draws, random))
    keys = np.concatenate([whole.ties[hidden], untied])
    profiles = Profiles.of(graph, reach, random)
    features = PairFeatures(graph, columns, profiles, reach).of(keys)
    is_hidden = np.arange(len(keys)) < len(hidden)
    return keys, features, is_hidden, inclusion_of(graph, features, draws)


def draw_pairs(
    graph: Graph, reach: float, draws: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Shape (2, pairs). Each of the four ways draws a Poisson number, with the mean in `draws`."""
    at_random, by_degree, two_steps, three_steps = random.poisson(draws)
    starts, partners = graph.lists
    low, high = graph.ends(graph.ties)

    def by_their_degree(nodes: np.ndarray, count: int) -> np.ndarray:
        return random.choice(nodes, count).astype(np.int64)

    def step(nodes: np.ndarray) -> np.ndarray:
        return partners[random.integers(starts[nodes], starts[nodes + 1])].astype(np.int64)

    if graph.first_side:
        bounds = [[0], [graph.first_side]], [[graph.first_side], [graph.size]]
        uniform = random.integers(*bounds, (2, at_random))
        popular = [by_their_degree(side, by_degree) for side in (low, high)]
    else:
        uniform = random.integers(graph.size, size=(2, at_random))
        popular = [by_their_degree(partners, by_degree) for _ in range(2)]

    middle = by_their_degree(partners, two_steps)
    near = [step(middle), step(middle)]

    # A walk of three steps counts only if the features count it: see `walks.limits_of`.
    left = by_their_degree(partners, three_steps)
    right = step(left)
    farther = np.array([step(left), step(right)])
    sources, _ = graph.by_degree(graph.keys(*farther))
    after_source = np.where(sources == farther[0], left, right)
    is_counted = graph.degrees[after_source] < limits_of(graph, reach)[sources]
    return np.hstack([uniform, popular, near, farther[:, is_counted]])


def inclusion_of(graph: Graph, features: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The chance that `draw_pairs` gives a pair at least once."""
    ties = len(graph.ties)
    pairs = graph.pair_count if graph.first_side else graph.size**2 / 2
    degree_products = ties**2 if graph.first_side else 2 * ties**2
    expected_draws = (
        draws[0] / pairs
        + draws[1] / degree_products * features[Feature.DEGREE_PRODUCT]
        + draws[2] / ties * features[Feature.WALKS_2]
        + draws[3] / ties * features[Feature.WALKS_3]
    )
    return -np.expm1(-expected_draws)
