"""Communities in a graph, by scikit-network's Leiden, and the singular ones among them.

Modularity cannot see a group much smaller than the square root of the graph (Fortunato and
Barthélemy, 2007), and a fraud ring is one. So candidates also come from the ties that lie in
triangles. A group is singular by how far its members' ties to each other exceed what their degrees
would give by chance, for each member, and by how few of their ties leave it.
"""

import os
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from weighup.data.printed import Printed
from weighup.data.read import open_table
from weighup.errors import InputError, check_range, require_extra
from weighup.numerics.jit import jit


@dataclass(frozen=True, eq=False, repr=False)
class Communities(Printed):
    """`labels` has each of the `nodes`' community, numbered from the largest."""

    nodes: list[Any]
    labels: np.ndarray
    adjacency: Any

    @cached_property
    def table(self) -> pl.DataFrame:
        """Each community's size, the share of its pairs that are tied, and of its ties kept in."""
        return _describe(self.adjacency, self.labels).drop("score").with_row_index("community")

    @property
    def modularity(self) -> float:
        return _modularity(self.adjacency, self.labels)

    @property
    def membership(self) -> dict[Any, int]:
        return dict(zip(self.nodes, self.labels.tolist(), strict=True))

    @cached_property
    def singular(self) -> pl.DataFrame:
        """Small, tight groups, the most singular first, with their `members`. None overlap."""
        partitions = [self.labels, *_knit_groups(self.adjacency)]
        tables = [
            _describe(self.adjacency, labels).with_row_index("label").with_columns(partition=k)
            for k, labels in enumerate(partitions)
        ]
        small = (
            (pl.col("size") >= 3) & (pl.col("size") <= len(self.nodes) / 2) & (pl.col("score") > 0)
        )
        ranked = (
            pl.concat(tables)
            .filter(small)
            .sort("score", descending=True, maintain_order=True)
            .head(500)
        )
        taken, members = np.zeros(len(self.nodes), dtype=bool), []
        for label, partition in ranked.select("label", "partition").iter_rows():
            own = np.flatnonzero(partitions[partition] == label)
            members.append(None if taken[own].any() else [self.nodes[node] for node in own])
            taken[own] |= members[-1] is not None
        named = pl.Series(
            "members", members, dtype=None if members else pl.List(pl.Int64), strict=False
        )
        return ranked.drop("label", "partition").with_columns(named).drop_nulls("members")


def communities(
    graph: Any, *, weight: str | None = "weight", resolution: float = 1.0, random_state: int = 0
) -> Communities:
    """Find the communities of an edge list, a sparse adjacency matrix or a NetworkX graph.

    Parameters
    ----------
    graph : An edge list is a table or file whose first two columns name the nodes, or a list of
        pairs or of triples with weights. Ties count both ways.
    weight : The weights' column or attribute. None ignores them.
    resolution : A higher one gives smaller communities.
    random_state : Fixes the order in which nodes are visited.

    >>> ties = [("a", "b"), ("b", "c"), ("a", "c"), ("c", "x"), ("x", "y"), ("y", "z"), ("x", "z")]
    >>> found = communities(ties).membership
    >>> found["a"] == found["c"] != found["x"] == found["z"]
    True
    """
    leiden = _leiden()
    check_range("resolution", resolution, 1e-100)
    nodes, directed = _read_graph(graph, weight)
    if not (np.isfinite(directed.data).all() and (directed.data >= 0).all() and directed.sum() > 0):
        raise InputError(
            "A graph needs at least one tie, and weights that are numbers of 0 or more."
        )
    adjacency = sparse.csr_matrix((directed + directed.T) / directed.max())
    adjacency.indices, adjacency.indptr = (
        adjacency.indices.astype(np.int32),
        adjacency.indptr.astype(np.int32),
    )
    adjacency.sort_indices()
    options = {
        "return_probs": False,
        "return_aggregate": False,
        "shuffle_nodes": True,
        "modularity": "newman",
    }
    tries = int(np.clip(20_000 // adjacency.nnz, 1, 3))
    runs = (
        leiden(resolution, **options, random_state=random_state + k).fit_predict(adjacency)
        for k in range(tries)
    )
    return Communities(
        nodes, max(runs, key=lambda labels: _modularity(adjacency, labels, resolution)), adjacency
    )


@cache
def _leiden() -> Any:
    """scikit-network's Leiden, refined by its own moving step within each community.

    Its refinement in 0.33.5 can swap a node for ever on a float32 tie, and ignores the seed.
    """

    def refine(self: Any, labels: np.ndarray, singles: np.ndarray, ties: Any, *weights: Any) -> Any:
        inside = _within(ties, labels)
        parts = np.asarray(self._optimize(singles, inside, *weights)[0])
        return connected_components(_within(inside, parts), directed=False)[1]

    base = require_extra("sknetwork.clustering", "graphs").Leiden
    return type("Leiden", (base,), {"_optimize_refine": refine})


def _within(ties: Any, labels: np.ndarray) -> Any:
    inside = ties.copy()
    inside.data *= np.repeat(labels, np.diff(ties.indptr)) == labels[ties.indices]
    inside.eliminate_zeros()
    return inside


def _read_graph(graph: Any, weight: str | None) -> tuple[list[Any], Any]:
    if hasattr(graph, "adj") and hasattr(graph, "edges"):
        nodes = list(graph)
        places = {node: place for place, node in enumerate(nodes)}
        ties = (
            graph.edges(data=weight, default=1) if weight else ((a, b, 1) for a, b in graph.edges())
        )
        *ends, weights = np.reshape([(places[a], places[b], w) for a, b, w in ties], (-1, 3)).T
    elif sparse.issparse(graph) or (
        isinstance(graph, np.ndarray) and graph.ndim == 2 and graph.shape[1] > 3
    ):
        if graph.shape[0] != graph.shape[1]:
            raise InputError(
                f"An adjacency matrix is square, and this one has shape {graph.shape}."
            )
        matrix = sparse.csr_array(graph, dtype=float)
        return list(range(graph.shape[0])), matrix if weight else (matrix != 0) * 1.0
    else:
        nodes, ends, weights = _read_edges(graph, weight)
    return nodes, sparse.csr_array(
        (np.asarray(weights, float), np.asarray(ends, np.intp)), shape=(len(nodes) or 1,) * 2
    )


def _read_edges(edges: Any, weight: str | None) -> tuple[list[Any], Any, np.ndarray]:
    if isinstance(edges, list | tuple | np.ndarray):
        columns = edges.T if isinstance(edges, np.ndarray) else list(zip(*edges, strict=False))
        edges = dict(zip(("from", "to", weight or "weight"), columns, strict=False))
    table = open_table(edges)
    if len(table.columns) < 2 or not len(table):
        raise InputError(
            f"{table.name} has no ties. Give a row for each, with its two nodes first."
        )
    pair = [table.column(name) for name in table.columns[:2]]
    both = pl.concat(
        pair if pair[0].dtype == pair[1].dtype else [table.text(name) for name in table.columns[:2]]
    )
    if isinstance(edges, str | os.PathLike):
        both = both.cast(pl.String).str.strip_chars()
        whole = both.cast(pl.Int64, strict=False)
        both = whole if (whole.cast(pl.String) == both).fill_null(False).all() else both
    if both.null_count():
        raise InputError(
            f"{table.name}, row {table.line(both.is_null().arg_true()[0] % len(table))} lacks a "
            "node. Fill it in."
        )
    column = weight and (
        table.find(weight)
        if weight == "weight"
        else table.require([weight], "holds the weights")[0]
    )
    weights = table.strict_numbers(column, "a weight") if column else np.ones(len(table))
    return (
        both.unique().sort().to_list(),
        (both.rank("dense").to_numpy() - 1).reshape(2, -1),
        weights,
    )


def _totals(adjacency: Any, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each group, counting ties from both ends: the weight inside, all of it, and the pairs."""
    own, count = np.repeat(labels, np.diff(adjacency.indptr)), labels.max() + 1
    inside = own == labels[adjacency.indices]
    return (
        np.bincount(own, adjacency.data * inside, count),
        np.bincount(own, adjacency.data, count),
        np.bincount(own, inside, count),
    )


def _modularity(adjacency: Any, labels: np.ndarray, resolution: float = 1.0) -> float:
    inside, volume, _ = _totals(adjacency, labels)
    return float(inside.sum() / volume.sum() - resolution * np.square(volume / volume.sum()).sum())


def _describe(adjacency: Any, labels: np.ndarray) -> pl.DataFrame:
    (inside, volume, pairs), size = _totals(adjacency, labels), np.bincount(labels)
    density = np.minimum(pairs / np.maximum(size * (size - 1), 1), 1)
    kept_in = inside / volume.clip(1e-300)
    surprise = np.log(np.maximum(kept_in * volume.sum() / volume.clip(1e-300), 1))
    # Ties beyond the fewest that hold a group together, in units of a usual tie.
    spare = (
        np.maximum(pairs / 2 - (size - 1), 0)
        / size
        * inside
        / np.maximum(pairs, 1)
        / adjacency.data.mean()
    )
    score = spare * surprise * np.sqrt(density * kept_in)
    return pl.DataFrame({"size": size, "density": density, "kept_in": kept_in, "score": score})


def _knit_groups(adjacency: Any) -> list[np.ndarray]:
    """The pieces that hold together by ties whose ends share many of their neighbours."""
    degrees, shared = np.diff(adjacency.indptr), np.empty(adjacency.nnz)
    _count_shared(adjacency.indptr, adjacency.indices, np.full(len(degrees), -1), shared)
    overlap = shared / np.sqrt(
        np.repeat(degrees, degrees) * degrees[adjacency.indices].astype(float)
    )
    groups = []
    for least in (0.1, 0.2, 0.35, 0.5):
        knit = sparse.csr_array(
            ((overlap >= least) & (shared > 1), adjacency.indices, adjacency.indptr),
            copy=True,
            shape=adjacency.shape,
        )
        knit.eliminate_zeros()
        groups.append(connected_components(knit, directed=False)[1])
    return groups


@jit
def _count_shared(ends: np.ndarray, others: np.ndarray, marks: np.ndarray, out: np.ndarray) -> None:
    """Each tie is counted from the end with more neighbours, so a hub costs no more than its
    ties."""
    for node in range(len(marks)):
        for at in range(ends[node], ends[node + 1]):
            marks[others[at]] = node
        for at in range(ends[node], ends[node + 1]):
            other, out[at] = others[at], 0
            if ends[other + 1] - ends[other] <= ends[node + 1] - ends[node]:
                for far in range(ends[other], ends[other + 1]):
                    out[at] += marks[others[far]] == node
