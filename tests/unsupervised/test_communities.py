from itertools import combinations

import networkx
import numpy as np
import polars as pl
import pytest

import weighup as wu


@pytest.mark.parametrize("name", ["karate", "uk_faculty"])
@pytest.mark.parametrize("weight", [None, "weight"])
def test_real_graphs_reach_their_recorded_modularity(shared_data, name, weight):
    path = shared_data / "social_graphs" / f"{name}_edges.csv"
    graph = (networkx.MultiGraph if weight else networkx.Graph)()
    graph.add_weighted_edges_from(pl.read_csv(path).rows())

    def modularity(labels):
        groups = [[node for node in labels if labels[node] == k] for k in set(labels.values())]
        return networkx.community.modularity(graph, groups, weight)

    recorded = dict(pl.read_csv(path.with_name(f"{name}_nodes.csv")).rows())
    assert modularity(wu.communities(path, weight=weight).membership) >= modularity(recorded)


def test_every_form_of_a_graph_gives_one_answer():
    graph = networkx.karate_club_graph()
    triples = list(graph.edges(data="weight"))
    forms = [
        graph,
        networkx.to_scipy_sparse_array(graph),
        triples,
        np.array(triples),
        networkx.to_pandas_edgelist(graph),
    ]
    first, *others = map(wu.communities, forms)
    assert all(other.membership == first.membership for other in others)
    groups = [np.flatnonzero(first.labels == k).tolist() for k in set(first.labels)]
    assert first.modularity == pytest.approx(networkx.community.modularity(graph, groups))
    assert first.table["size"].sum() == 34


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("background", ["groups", "hubs"])
def test_a_planted_ring_comes_out_on_top(seed, background):
    random = np.random.default_rng(seed)
    graph = (
        networkx.planted_partition_graph(10, 200, 0.04, 0.001, seed)
        if background == "groups"
        else networkx.barabasi_albert_graph(2000, 3, seed)
    )
    ring = (
        random.choice(2000, 15, replace=False).tolist()
        if seed and background == "groups"
        else list(range(2000, 2015))
    )
    graph.add_edges_from(pair for pair in combinations(ring, 2) if random.random() < 0.85)
    graph.add_edges_from((member, int(random.integers(2000))) for member in ring)
    first = set(wu.communities(graph).singular["members"][0])
    assert len(first ^ set(ring)) <= 1


def test_graphs_full_of_ties_end_and_repeat():
    for seed in range(40):
        graph = networkx.gnm_random_graph(30 + 5 * seed, 40 + 15 * seed, seed=seed)
        assert (found := wu.communities(graph)).membership == wu.communities(graph).membership
        peer = networkx.community.louvain_communities(graph, seed=0)
        assert found.modularity > networkx.community.modularity(graph, peer) - 0.03


@pytest.mark.parametrize("edges", [[], [("a", None)], [("a", "b", -1.0)]])
def test_a_bad_graph_is_explained(edges):
    with pytest.raises(wu.InputError, match=r"no ties|lacks a node|0 or more"):
        wu.communities(edges)
