"""The chances and the list, on graphs of which the unknown ties were kept back."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import weighup as wu
from weighup.link_prediction import search


def pairs_in(table):
    return table[:, :2].rows()


def found_in(table, unknown):
    return sum(pair in unknown for pair in pairs_in(table))


def test_the_chances_of_all_open_pairs_add_up_to_the_unknown_ties(groups):
    total = groups.model.predict_proba(groups.open)[:, 1].sum()
    assert total == pytest.approx(len(groups.known) / 9, rel=0.15)


def test_the_top_of_the_list_holds_as_many_ties_as_its_chances_say(simulate):
    promised = np.zeros(5000)
    found = np.zeros(5000)
    for seed in range(6):  # one graph's top thousand is off by a tenth, either way
        graph = simulate(seed, 1000, 40, np.linspace(0.1, 0.9, 25), 0.002, unknown_share=0.3)
        table = wu.LinkPredictor(unknown_share=0.3).fit(graph.known).top(5000).table
        promised += table["p_tie"].to_numpy()
        found += [pair in graph.unknown for pair in pairs_in(table)]
    for count in (1000, 5000):
        assert found[:count].sum() == pytest.approx(promised[:count].sum(), rel=0.15)


def test_the_unknown_share_scales_the_chances(groups):
    pairs = groups.open[::50]
    usual = groups.model.predict_proba(pairs)[:, 1]
    halved = wu.LinkPredictor(unknown_share=1 / 19).fit(groups.known).predict_proba(pairs)[:, 1]
    np.testing.assert_allclose(halved[usual < 0.8], usual[usual < 0.8] / 2)
    assert "10% of all ties are unknown" in " ".join(groups.model.sentences())


def test_a_share_that_the_graph_contradicts_is_lowered_or_questioned(simulate, groups):
    complete = simulate(0, 400, 20, [0.98], 0.003, unknown_share=0).known
    assert wu.LinkPredictor().fit(complete).unknown_share_ < 0.05
    assert "too high" in wu.LinkPredictor(unknown_share=0.1).fit(complete).sentences()[-1]
    assert groups.model.unknown_share_ == 0.1


def test_the_list_is_the_top_of_all_open_pairs(groups):
    chances = groups.model.predict_proba(groups.open)[:, 1]
    table = groups.model.top(200).table
    np.testing.assert_allclose(table["p_tie"], np.sort(chances)[::-1][:200])
    np.testing.assert_allclose(groups.model.predict_proba(table)[:, 1], table["p_tie"])


def test_the_search_of_a_large_graph_finds_the_same_top(groups, monkeypatch):
    expected = set(pairs_in(groups.model.top(50).table))
    monkeypatch.setattr(search, "MOST_PAIRS_SCORED", 0)
    monkeypatch.setattr(search, "_FIRST_CANDIDATES", 2400)
    monkeypatch.setattr(search, "_WIDER_CANDIDATES", 8000)
    monkeypatch.setattr(search, "_FOREMOST", 200)
    monkeypatch.setattr(search, "_HUBS", 10)
    assert len(expected & set(pairs_in(groups.model.top(50).table))) >= 47


def test_a_pair_has_one_chance_either_way_round_and_in_any_batch(groups):
    pairs = groups.open[:3000]
    chances = groups.model.predict_proba(pairs)
    np.testing.assert_array_equal(groups.model.predict_proba(pairs[:, ::-1]), chances)
    np.testing.assert_allclose(groups.model.predict_proba(pairs[::301]), chances[::301])
    assert groups.model.predict_dist(pairs).prob(True).tolist() == chances[:, 1].tolist()
    assert groups.model.predict_proba([]).shape == (0, 2)


def test_known_ties_loops_and_strangers(groups):
    pairs = [groups.known[0].tolist(), (5, 5), ("x", "x"), (5, "x"), ("x", "y"), (7, 590)]
    tied, loop, strange_loop, *others = groups.model.predict_proba(pairs)[:, 1]
    assert (tied, loop, strange_loop) == (1, 0, 0)
    assert all(0 < chance < 0.02 for chance in others)
    with pytest.warns(wu.WeighupWarning, match="Most of these names"):
        groups.model.predict_proba([("P1", "P2")])


def test_reasons_name_the_least_connected_shared_partners(groups):
    peer = nx.Graph(groups.known.tolist())
    for a, b, reasons in groups.model.top(20).table["source", "target", "reasons"].rows():
        shared = nx.common_neighbors(peer, a, b)
        count, named = reasons.split(" shared partners: ")
        named = [int(name) for name in named.split(" and ")[0].split(", ")]
        assert int(count) == len(shared)
        assert set(named) <= shared
        assert sorted(map(peer.degree, named)) == sorted(map(peer.degree, shared))[:3]


def test_a_graph_without_structure_says_so_first(groups):
    at_random = wu.LinkPredictor().fit(nx.gnm_random_graph(400, 4000, seed=0))
    assert "no better than by chance" in at_random.sentences()[0]
    assert at_random.top(100).table["p_tie"].mean() < 0.02  # of 0.006 for any pair
    weights = 3 + 40 * np.random.default_rng(0).random(400) ** 4
    by_degree = wu.LinkPredictor().fit(nx.expected_degree_graph(weights, seed=0, selfloops=False))
    assert "no better than by the nodes' degrees" in by_degree.sentences()[0]
    assert groups.model.sentences()[0].startswith("Learned from")


def test_a_small_graph_is_not_flattered_by_nodes_learned_by_heart():
    graphs = [nx.gnm_random_graph(100, 500, seed=seed) for seed in range(4)]
    areas = [wu.LinkPredictor().fit(graph).backtest_.auc.value for graph in graphs]
    assert np.mean(areas) < 0.59  # holding out pairs alone gives 0.62


@pytest.mark.parametrize(
    "peer",
    [
        nx.path_graph(11),
        nx.cycle_graph(10),
        nx.Graph([(2 * k, 2 * k + 1) for k in range(10)]),
        nx.star_graph(12),
        nx.barbell_graph(4, 0),
        nx.petersen_graph(),
    ],
)
def test_a_tiny_graph_gets_modest_chances(peer):
    model = wu.LinkPredictor(two_sided=False).fit(peer)
    proposals = model.top(1000)
    assert set(pairs_in(proposals.table)) == {tuple(sorted(pair)) for pair in nx.non_edges(peer)}
    assert 0 < proposals.table["p_tie"].sum() < 5  # a tenth of the ties would be 1 or 2
    assert "nan" not in " ".join(model.sentences() + proposals.sentences())


def test_too_few_ties_or_open_pairs_are_refused():
    with pytest.raises(wu.InputError, match="has 3 distinct ties"):
        wu.LinkPredictor().fit([(1, 2), (2, 3), (1, 3), (3, 1)])
    with pytest.raises(wu.InputError, match="too few to choose from"):
        wu.LinkPredictor().fit(nx.complete_graph(9))


def test_a_hub_makes_no_square(groups):
    leaves = np.column_stack([np.zeros(30_000, int), 1000 + np.arange(30_000)])
    model = wu.LinkPredictor().fit(np.vstack([groups.known, leaves]))
    table = model.top(200).table
    assert table["target"].max() < 1000
    assert found_in(table, groups.unknown) > 20  # chance would find none


@pytest.fixture(scope="module")
def drugs():
    """Drugs act on the targets of their family. Both are numbered from 0."""
    random = np.random.default_rng(0)
    drug, target = np.indices((120, 60)).reshape(2, -1)
    is_tied = random.random(len(drug)) < np.where(drug % 6 == target % 6, 0.6, 0.01)
    return pl.DataFrame({"drug": drug[is_tied], "protein": target[is_tied]})


def test_two_sides_are_found_and_never_tied_within(drugs):
    named = drugs.select(
        pl.format("D{}", "drug").alias("drug"), pl.format("P{}", "protein").alias("protein")
    )
    nodes = {"name": ["D0", "P0", "D999", "P999"], "type": ["drug", "protein"] * 2}
    model = wu.LinkPredictor().fit(named, nodes=nodes)
    table = model.top(10_000).table
    assert len(table) == 121 * 61 - len(drugs)
    assert table["drug"].str.starts_with("D").all()
    assert table["protein"].str.starts_with("P").all()
    drug, protein = pairs_in(table)[0]
    pairs = [("D1", "D7"), (drug, protein), (protein, drug), ("P1", "new"), ("new", "P1")]
    within, best, turned, stranger, turned_stranger = model.predict_proba(pairs)[:, 1]
    assert within == 0
    assert best == turned == table["p_tie"][0]
    assert stranger == turned_stranger > 0
    assert f"partners with {drug}" in table["reasons"][0].replace(protein, drug)


def test_sides_that_are_both_numbered_from_zero(drugs):
    with pytest.raises(wu.InputError, match=r"two_sided=True.*two_sided=False"):
        wu.LinkPredictor().fit(drugs)
    table = wu.LinkPredictor(two_sided=True).fit(drugs).top(100).table
    assert (table["drug"] % 6 == table["protein"] % 6).mean() > 0.9


@pytest.mark.parametrize("kind", ["category", "number", "tags"])
def test_a_column_places_nodes_that_have_no_ties(simulate, kind, tmp_path):
    known = simulate(2, 600, 30, [0.08], 0.0002).known
    group = np.arange(620) // 30
    group[600:] = np.arange(20)
    cells = {
        "category": [f"lab {each}" for each in group],
        "number": group * 2.5,
        "tags": [f"lab{each}|x{node % 7}" + "|y" * (node % 2) for node, each in enumerate(group)],
    }
    model = wu.LinkPredictor().fit(known, nodes={"node": np.arange(620), "lab": cells[kind]})
    wu.save(model, tmp_path / "model")
    pairs = np.column_stack([np.arange(600), 600 + group[:600]])
    own = wu.load(tmp_path / "model").predict_proba(pairs)[:, 1]
    others = model.predict_proba(np.column_stack([pairs[:, 0], pairs[::-1, 1]]))[:, 1]
    np.testing.assert_array_equal(own, model.predict_proba(pairs)[:, 1])
    assert np.median(own) > 5 * np.median(others)


def test_a_column_that_counts_the_ties_is_set_aside(simulate):
    known = simulate(3, 200, 20, [0.3], 0.01).known
    nodes = {"id": np.arange(200), "Degree": np.bincount(known.ravel(), minlength=200)}
    model = wu.LinkPredictor().fit(known, nodes=nodes)
    assert "Set aside 'Degree'" in " ".join(model.sentences())


def test_yeast_with_a_tenth_hidden(shared_data):
    ties = pl.read_csv(shared_data / "yeast_ppi" / "edges.csv.gz").to_numpy()
    random = np.random.default_rng(0)
    hidden, known = np.split(random.permutation(ties), [len(ties) // 10])
    tied = set(map(tuple, ties.tolist()))
    drawn = np.sort(random.integers(2375, size=(10_000, 2))).tolist()
    untied = [(a, b) for a, b in drawn if a != b and (a, b) not in tied]
    chances = wu.LinkPredictor().fit(known).predict_proba(np.vstack([hidden, untied]))[:, 1]
    assert roc_auc_score(np.arange(len(chances)) < len(hidden), chances) > 0.97
