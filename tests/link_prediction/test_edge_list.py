"""An edge list, as people really save it, gives the graph that a clean one does."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import weighup as wu
from weighup.data.read import open_table
from weighup.link_prediction.edge_list import read_edges
from weighup.link_prediction.network import build_network

CLUB = nx.karate_club_graph()
NAMINGS = {
    "numbers": str,
    "padded": lambda node: f"{node:03d}" if node % 2 else str(node + 1),
    "genes": lambda node: ["NA", "null", "TP53", "1E5", "None"][node] if node < 5 else f"G{node}x",
}
#: What stands above the rows, and each row.
LAYOUTS = {
    "header": ("first,second\n", "{a},{b}"),
    "no header": ("", "{a},{b}"),
    "no header, weights": ("", "{a}\t{b}\t0.{row}1"),
    "spaces": ("% made by hand\n", "{a}  {b}"),
    "spaces, header": ("source target weight\n", "{a} {b} 2"),
    "comments": ("# Undirected graph\n# Nodes: 34 Edges: 78\n# FromNodeId\tToNodeId\n", "{a}\t{b}"),
    "index": (",one,two,year\n", "{row},{a},{b},2020"),
    "tie's own ID": ("record_id,one,two\n", "EBI-{row},{a},{b}"),
    "dated": ("interaction_id,year,one,two\n", "{row},2020,{a},{b}"),
    "parts of a date": ("year,month,day,one,two\n", "2020,{a},{row},{a},{b}"),
    "flights": ("delay,carrier,origin,dest\n", "{row},C{b},{a},{b}"),
    "named later": ("Weight,Source,Target\n", "3,{a},{b}"),
    "cytoscape": ("", "{a}\tpp\t{b}"),
    "networkx": ("", "{a} {b} {{'weight': 4, 'kind': 1}}"),
    "both ways and loops": ("x;y\n", "{a};{b}\n{b};{a}\n{a};{a}\n{a};"),
}


def network_of(pairs, nodes=None, **options):
    return build_network(read_edges(pairs, **options), nodes and open_table(nodes), None)


def ties_of(network):
    ends = zip(*network.graph.ends(network.graph.ties), strict=True)
    return {frozenset(str(network.names[node]) for node in pair) for pair in ends}


def club_ties(name=str):
    return {frozenset(map(name, pair)) for pair in CLUB.edges()}


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_every_tie(layout, naming, tmp_path):
    name = NAMINGS[naming]
    top, row = LAYOUTS[layout]
    rows = [row.format(a=name(a), b=name(b), row=k) for k, (a, b) in enumerate(CLUB.edges())]
    (tmp_path / "edges.txt").write_text(top + "\n".join(rows) + "\n")
    assert ties_of(network_of(tmp_path / "edges.txt")) == club_ties(name)


def test_an_accent_typed_apart_names_the_same_node():
    network = network_of([(f"Ren\u00e9{a}", f"Rene\u0301{b}") for a, b in CLUB.edges()])
    assert ties_of(network) == club_ties("Ren\u00e9{}".format)
    assert network.find(["Rene\u03010", "Ren\u00e90"], 0).tolist() == [0, 0]


def test_a_column_that_a_blank_turned_into_floats_names_the_same_nodes(tmp_path):
    table = pd.DataFrame([*CLUB.edges(), (0, None)], columns=["source", "target"])
    table.to_csv(tmp_path / "edges.csv", index=False)
    network = network_of(tmp_path / "edges.csv")
    assert len(network.names) == len(CLUB)
    assert ties_of(network) == club_ties()
    assert network.find(["7.0", "7"], 0).tolist() == [7, 7]


def test_a_matrix_in_a_table_is_refused_by_name(tmp_path):
    matrix = nx.to_pandas_adjacency(CLUB, weight=None).rename(index=str, columns="G{}".format)
    matrix.rename_axis("drug").to_csv(tmp_path / "matrix.csv")
    for given in (matrix, tmp_path / "matrix.csv"):
        with pytest.raises(wu.InputError, match="looks like a matrix"):
            read_edges(given)


def test_a_label_of_minus_one_is_no_tie_but_such_a_weight_is():
    pairs = pd.DataFrame(list(CLUB.edges()), columns=["one", "two"])
    signs = np.where(np.arange(78) < 20, -1, 1)
    assert len(network_of(pairs.assign(label=signs)).graph.ties) == 58
    assert len(network_of(pairs.assign(weight=signs)).graph.ties) == 78
    assert len(wu.LinkPredictor().fit(pairs, signs).model_.network.graph.ties) == 58


def test_ids_that_are_also_the_other_end_are_nodes():
    staff = {"employee_id": range(1, 30), "manager_id": np.arange(1, 30) // 3, "floor": [2] * 29}
    assert read_edges(pd.DataFrame(staff)).ends == ["employee_id", "manager_id"]


def test_a_compressed_list_without_a_header(tmp_path):
    text = "".join(f"{a} {b}\r\n" for a, b in CLUB.edges())
    (tmp_path / "edges.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert ties_of(network_of(tmp_path / "edges.txt.gz")) == club_ties()


@pytest.mark.parametrize(
    "pairs",
    [
        CLUB,
        CLUB.edges,
        list(CLUB.edges(data=True)),
        set(CLUB.edges()),
        np.array(CLUB.edges(), float),
        nx.to_scipy_sparse_array(CLUB),
        nx.to_numpy_array(CLUB),
        nx.to_pandas_edgelist(CLUB),
        [{"p": a, "q": str(b)} for a, b in CLUB.edges()],
    ],
    ids=lambda pairs: type(pairs).__name__,
)
def test_every_form_in_python_gives_every_tie(pairs):
    assert ties_of(network_of(pairs)) == club_ties()


def test_the_ends_can_be_named():
    frame = pd.DataFrame([(k % 3, a, b) for k, (a, b) in enumerate(CLUB.edges())])
    frame.columns = ["study", "bait", "prey"]
    assert ties_of(network_of(frame, ends=["bait", "prey"])) == club_ties()


def test_pairs_that_were_tested_in_vain_are_no_ties_and_are_not_proposed():
    a, b = np.array([*CLUB.edges(), *list(nx.non_edges(CLUB))[::2]]).T
    is_tie = np.arange(len(a)) < 78
    by_column = wu.LinkPredictor().fit({"a": a, "b": b, "label": np.where(is_tie, "yes", "no")})
    by_argument = wu.LinkPredictor().fit(np.column_stack([a, b]), is_tie)
    for model in (by_column, by_argument):
        assert model.predict_proba(np.column_stack([a, b]))[:, 1].tolist() == is_tie.tolist()
        assert len(model.top(1000).table) == 34 * 33 // 2 - len(a)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [({"name": ["x", "y"], "age": [1, 2]}, "names no node"), ({"name": [1, 1]}, "'1' twice")],
)
def test_a_table_of_nodes_that_does_not_fit_is_refused(nodes, message):
    with pytest.raises(wu.InputError, match=message):
        network_of(CLUB, nodes)


@pytest.mark.parametrize(
    "headings", ["gene_a gene_b", "node1 node2", "FromNodeId ToNodeId", "bait prey", "i j", "x0 x1"]
)
def test_numbers_under_headings_of_one_kind_need_no_flag(headings):
    pairs = np.random.default_rng(0).permuted(np.array(CLUB.edges()), axis=1)
    assert ties_of(network_of(pd.DataFrame(pairs, columns=headings.split()))) == club_ties()
