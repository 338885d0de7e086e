"""The walks' weights, against enumeration, dense powers and NetworkX."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from weighup.link_prediction.examples import draw_pairs, hide_in_turn, inclusion_of
from weighup.link_prediction.graph import Graph, distinct
from weighup.link_prediction.pair_features import Feature, PairFeatures
from weighup.link_prediction.profiles import Profiles
from weighup.link_prediction.walks import strongest, triangle_weights, walk_weights


def graph_of(peer, first_side=0):
    empty = Graph(len(peer), first_side, np.empty(0, np.int64))
    return replace(empty, ties=distinct(empty.keys(*np.array(peer.edges()).T)))


def open_keys(graph):
    return graph.open_keys(*np.triu_indices(graph.size, 1))


def enumerated(peer, start, end, length):
    if length == 1:
        return float(peer.has_edge(start, end))
    return sum(enumerated(peer, x, end, length - 1) / peer.degree(x) for x in peer[start])


def powers(graph):
    adjacency = graph.adjacency.toarray().astype(float)
    step = adjacency / np.maximum(graph.degrees, 1)
    return {k: np.linalg.matrix_power(step, k - 1) @ adjacency for k in range(2, 6)}


@pytest.mark.parametrize("seed", range(3))
def test_weights_are_those_of_every_walk_counted_one_by_one(seed):
    peer = nx.gnm_random_graph(13, 20, seed=seed)
    graph = graph_of(peer)
    a, b = graph.by_degree(open_keys(graph))
    expected = [
        [enumerated(peer, *pair, k) for pair in zip(a, b, strict=True)] for k in range(2, 6)
    ]
    np.testing.assert_allclose(walk_weights(graph, np.inf, a, b)[1:], expected)
    loops = [enumerated(peer, node, node, 3) for node in range(13)]
    np.testing.assert_allclose(triangle_weights(graph, np.inf)[:13], loops)


@pytest.mark.parametrize("reach", [np.inf, 2.0])
def test_two_steps_agree_with_networkx_at_any_reach(reach):
    peer = nx.powerlaw_cluster_graph(150, 3, 0.5, seed=1)
    graph = graph_of(peer)
    a, b = graph.by_degree(open_keys(graph))
    pairs = list(zip(a.tolist(), b.tolist(), strict=True))
    shared, two_steps = walk_weights(graph, reach, a, b)[:2]
    assert shared.tolist() == [len(nx.common_neighbors(peer, *pair)) for pair in pairs]
    allocation = [index for *_, index in nx.resource_allocation_index(peer, pairs)]
    np.testing.assert_allclose(two_steps, allocation)


def test_a_short_reach_only_leaves_walks_out_whatever_else_is_asked():
    graph = graph_of(nx.barabasi_albert_graph(300, 3, seed=2))
    a, b = graph.by_degree(open_keys(graph))
    exact = np.array([power[a, b] for power in powers(graph).values()])
    np.testing.assert_allclose(walk_weights(graph, np.inf, a, b)[1:], exact)
    short = walk_weights(graph, 10.0, a, b)
    assert (short[1:] <= exact + 1e-12).all()
    assert 0.2 < short[2:].sum() / exact[1:].sum() < 0.95
    np.testing.assert_allclose(walk_weights(graph, 10.0, a[::997], b[::997]), short[:, ::997])


@pytest.mark.parametrize("count", [3, 40])
def test_the_strongest_are_the_top_of_each_row_of_the_product(count):
    graph = graph_of(nx.barabasi_albert_graph(120, 4, seed=3))
    nodes = np.arange(120)
    found = strongest(graph, np.inf, nodes, count)
    for place, length in enumerate((2, 3)):
        weights = np.where(graph.adjacency.toarray(), 0, powers(graph)[length])
        np.fill_diagonal(weights, 0)
        own = np.sort(weights[nodes[:, None], found[:, place]])
        np.testing.assert_allclose(own, np.sort(weights[nodes])[:, -count:])


def test_the_spectrum_is_that_of_the_regularised_adjacency():
    graph = graph_of(nx.planted_partition_graph(4, 40, 0.5, 0.02, seed=4))
    roots = np.sqrt(graph.degrees + graph.degrees.mean())
    values, vectors = np.linalg.eigh(graph.adjacency.toarray() / np.outer(roots, roots))
    leading = vectors[:160, -4:] * (roots[:160] / graph.degrees[:160])[:, None]
    a, b = np.triu_indices(160, 1)
    profiles = Profiles.of(graph, np.inf, np.random.default_rng(0))
    expected = (leading * values[-4:] @ leading.T)[a, b]
    np.testing.assert_allclose(profiles.affinities(a, b)[0], expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize(("first_side", "reach"), [(0, np.inf), (0, 2.0), (12, 2.0)])
def test_pairs_are_drawn_as_often_as_their_inclusion_says(first_side, reach):
    peer = nx.barabasi_albert_graph(30, 2, seed=5)
    if first_side:
        peer = nx.bipartite.gnmk_random_graph(12, 18, 60, seed=5)
    graph = graph_of(peer, first_side)
    random = np.random.default_rng(0)
    keys = open_keys(graph)
    features = PairFeatures(graph, [], Profiles.of(graph, reach, random), reach).of(keys)
    shares = np.array([1.0, 1.0, 0.0 if first_side else 1.0, 3.0])
    expected = -1e5 * np.log1p(-inclusion_of(graph, features, shares))
    drawn = graph.keys(*draw_pairs(graph, reach, 1e5 * shares, random))
    counts = np.bincount(drawn, minlength=keys.max() + 1)[keys]
    assert (np.abs(counts - expected) < 5.5 * np.sqrt(expected)).all()


def test_a_hidden_tie_is_absent_from_its_own_features():
    # In a tree, no other path of any length joins a tie's two ends.
    graph = graph_of(nx.random_labeled_tree(200, seed=6))
    examples = hide_in_turn(graph, [], np.inf, np.random.default_rng(0))
    walks = examples.features[Feature.SHARED_PARTNERS : Feature.WALKS_5 + 1]
    assert not walks[:, examples.is_hidden].any()
    assert walks[:, ~examples.is_hidden].any(axis=1).all()
    assert len(np.unique(examples.pairs[examples.is_hidden])) == 199
