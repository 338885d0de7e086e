"""A graph with its nodes' names and columns, built from an edge list."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from weighup.data.names import name_key
from weighup.data.table import Table
from weighup.errors import InputError, listing
from weighup.link_prediction.edge_list import EdgeList, one_spelt_alike, spelt_alike
from weighup.link_prediction.graph import SPARE_NODES, Graph, distinct, is_among
from weighup.link_prediction.node_columns import NodeColumn, read_node_column
from weighup.recommendation.id_map import IdMap, names_of
from weighup.wording import counted

FEWEST_TIES = 10
MOST_TIES = 10_000_000
MOST_NODE_COLUMNS = 100

#: Words in a heading that say which end of a tie it is, and nothing of the node's kind.
_END_WORDS = re.compile(
    r"source|target|from|to$|^to|src|dst|dest(ination)?|origin|left|right|first|second|head|tail|"
    r"bait|prey|start|end|one$|two$|sender|receiver|parent|child|ego|alter|node|id$|\d+$"
)
_MOST_TYPES = 10  # in a column that tells the sides apart


@dataclass(frozen=True, eq=False)
class Network:
    """`sides` has the names of all the nodes or, in a two-sided graph, of each side's in turn.

    `ends` are the edge list's two columns. `ruled_out` has the sorted keys of the pairs that are
    known to have no tie. `notes` say how the input was read.
    """

    graph: Graph
    sides: list[IdMap]
    ends: list[str]
    ruled_out: np.ndarray
    columns: list[NodeColumn]
    notes: list[str]

    @cached_property
    def names(self) -> list[Any]:
        return [name for side in self.sides for name in side.names.tolist()]

    def names_at(self, nodes: np.ndarray, end: int) -> pl.Series:
        """The names of nodes that are at the first `end` of their pairs, or at the second."""
        return self.sides[-end].series.gather(nodes - end * self.graph.first_side)

    def find(self, names: Any, end: int) -> np.ndarray:
        """Each name's node, or −1. It is looked for on this end's side, and then on the other."""
        nodes = self._find_on(end if self.graph.first_side else 0, names)
        if self.graph.first_side and not self.sides_share_names and (nodes < 0).any():
            nodes = np.where(nodes < 0, self._find_on(1 - end, names), nodes)
        return nodes

    def _find_on(self, side: int, names: Any) -> np.ndarray:
        places = self.sides[side].look_up(_as_in_the_fit(names), "node", None)[0]
        return np.where(places < 0, -1, places + side * self.graph.first_side)

    @cached_property
    def sides_share_names(self) -> bool:
        """As when users and items are both numbered from 1."""
        return len(set(map(str, self.names))) < len(self.names)

    def rows_in(self, nodes: Table) -> np.ndarray:
        """Each node's row in a table of nodes, or −1."""
        listed = _listed_names(nodes)
        found = self.find(listed, _side_named(nodes, self.ends) or 0)
        rows = np.full(self.graph.size + SPARE_NODES, -1)
        rows[found[found >= 0]] = np.flatnonzero(found >= 0)
        return rows


def _as_in_the_fit(names: Any) -> Any:
    """A list or an array stays clear of Polars, so that a forked worker can look it up."""
    if isinstance(names, pl.Series):
        return spelt_alike(names_of(names, "node"))
    if isinstance(names, np.ndarray) and names.dtype.kind not in "UO":
        return names
    return [one_spelt_alike(name) for name in names]


def build_network(edges: EdgeList, nodes: Table | None, two_sided: bool | None) -> Network:
    """If `two_sided` is None, the graph is so when no name occurs at both ends."""
    if len(edges.is_tie) > 2 * MOST_TIES:  # each may be listed both ways
        raise _too_many(edges)
    notes = list(edges.notes)
    is_whole = (edges.first.is_not_null() & edges.second.is_not_null()).to_numpy()
    if blanks := int(np.count_nonzero(~is_whole)):
        notes.append(f"Left out, as a node is blank: {counted(blanks, 'row')}.")
    first, second = _of_one_type(edges.first.filter(is_whole), edges.second.filter(is_whole))
    is_tie = edges.is_tie[is_whole]
    named = [first.unique(), second.unique()]
    if two_sided is None:
        two_sided = not named[0].is_in(named[1].implode()).any()
        if not two_sided and _may_number_two_kinds(first, second, edges.ends):
            raise InputError(
                f"In {edges.name}, {listing(edges.ends)} have some of the same numbers. If they "
                "number different kinds of thing, give --two-sided. If one number is one node, "
                "give --one-sided."
            )
    if not two_sided:
        named = [pl.concat(named)]
    if nodes is not None:
        named = _with_newcomers(named, nodes, edges, notes)
    sides = [IdMap(_of_one_type(names)[0].unique().sort().to_numpy(), None) for names in named]

    first_side = len(sides[0].names) if two_sided else 0
    graph = Graph(sum(len(side.names) for side in sides), first_side, np.empty(0, np.int64))
    a = sides[0].find(first)
    b = sides[-1].find(second) + first_side
    keys = graph.keys(a, b)
    graph = replace(graph, ties=distinct(keys[is_tie & (a != b)]))
    if loops := int(np.count_nonzero(is_tie & (a == b))):
        notes.append(f"Left out, as they tie a node to itself: {counted(loops, 'row')}.")
    if repeats := int(np.count_nonzero(is_tie) - loops - len(graph.ties)):
        notes.append(f"Merged, as they repeat a tie either way round: {counted(repeats, 'row')}.")
    _check_size(graph, edges)
    denied = distinct(keys[~is_tie])
    network = Network(graph, sides, edges.ends, denied[~is_among(denied, graph.ties)], [], notes)
    return network if nodes is None else _described(network, nodes)


def _check_size(graph: Graph, edges: EdgeList) -> None:
    ties = len(graph.ties)
    if ties > MOST_TIES:
        raise _too_many(edges)
    if ties < FEWEST_TIES:
        raise InputError(
            f"{edges.name} has {counted(ties, 'distinct tie')}, and it takes {FEWEST_TIES} to "
            "learn from. Give more."
        )
    if graph.pair_count - ties < FEWEST_TIES:
        sides = " between the two sides" if graph.first_side else ""
        raise InputError(
            f"In {edges.name}, {ties:,} of the {graph.pair_count:,} pairs{sides} are tied, which "
            "leaves too few to choose from. List only the pairs that are tied."
        )


def _too_many(edges: EdgeList) -> InputError:
    return InputError(f"{edges.name} has over {MOST_TIES:,} ties, which is the limit. Give a part.")


def _of_one_type(*columns: pl.Series) -> list[pl.Series]:
    """Whole numbers if every name is written as one, so that a file and a frame give one model."""
    numbers = [column.cast(pl.Int64, strict=False) for column in columns]
    for column, number in zip(columns, numbers, strict=True):
        is_spelt_so = column.dtype.is_integer() or (number.cast(pl.String) == column).all()
        if number.null_count() or not is_spelt_so:
            return [column.cast(pl.String) for column in columns]
    return numbers


def _may_number_two_kinds(first: pl.Series, second: pl.Series, ends: list[str]) -> bool:
    """As users and films do. Either the headings or the rows' order may show that they do not."""
    if not first.dtype.is_integer():
        return False
    stems = {_END_WORDS.sub("", name_key(name)) for name in ends}
    if len(stems) == 1 or max(map(len, stems)) < 2:
        return False
    if stems.pop()[:-1] == stems.pop()[:-1] != "":  # "gene_a" and "gene_b"
        return False
    if (first <= second).all() or (first >= second).all():
        return False
    pairs = pl.DataFrame({"a": first, "b": second})
    reversed_too = pairs.join(pairs, left_on=["a", "b"], right_on=["b", "a"], how="semi")
    return len(reversed_too) < 0.9 * len(pairs)


def _listed_names(nodes: Table) -> pl.Series:
    return spelt_alike(names_of(nodes.column(nodes.columns[0]), f"name in {nodes.name}"))


def _side_named(nodes: Table, ends: list[str]) -> int | None:
    """The end whose heading the table of nodes has for its names."""
    return next((end for end in (0, 1) if nodes.find(ends[end]) == nodes.columns[0]), None)


def _with_newcomers(
    named: list[pl.Series], nodes: Table, edges: EdgeList, notes: list[str]
) -> list[pl.Series]:
    """Each side's names, with those that only the table of nodes has."""
    listed, *named = (names.cast(pl.String) for names in (_listed_names(nodes), *named))
    heading = nodes.columns[0]
    if listed.is_duplicated().any():
        raise InputError(
            f"{nodes.name} has {listed.filter(listed.is_duplicated())[0]!r} twice in its first "
            f"column, {heading!r}. Give one row for each node, with its name first."
        )
    is_on = np.array([listed.is_in(names.implode()).to_numpy() for names in named])
    if not is_on.any():
        raise InputError(
            f"The first column of {nodes.name}, {heading!r}, names no node of {edges.name}. Put "
            "the names first, spelt as they are there."
        )
    if len(named) == 1:
        sides = np.zeros(len(listed), int)
    elif (side := _side_named(nodes, edges.ends)) is not None:
        sides = np.full(len(listed), side)
    elif named[0].is_in(named[1].implode()).any():
        raise InputError(
            f"Both sides have the same names, so it is not clear whom {nodes.name} describes. "
            f"Call its first column {edges.ends[0]!r} or {edges.ends[1]!r}."
        )
    else:
        sides = _sides_by_column(nodes, is_on)
        if unplaced := int(np.count_nonzero(sides < 0)):
            notes.append(
                f"Left out, as no tie or column shows their side: {counted(unplaced, 'node')} of "
                f"{nodes.name}."
            )
    return [pl.concat([names, listed.filter(sides == side)]) for side, names in enumerate(named)]


def _sides_by_column(nodes: Table, is_on: np.ndarray) -> np.ndarray:
    """Each row's side, or −1. A newcomer's is that of the others, or of those of its type."""
    if not is_on.any(axis=1).all():
        return np.full(len(nodes), is_on.any(axis=1).argmax())
    sides = np.select(list(is_on), [0, 1], -1)
    for name in nodes.columns[1:]:
        types, labels = nodes.labels(name)
        like_first, like_second = (np.isin(types, types[on]) for on in is_on)
        if len(labels) <= _MOST_TYPES and not (like_first & like_second).any():
            return np.select([like_first, like_second], [0, 1], -1)
    return sides


def _described(network: Network, nodes: Table) -> Network:
    """With the columns of the table of nodes."""
    if len(nodes.columns) - 1 > MOST_NODE_COLUMNS:
        raise InputError(
            f"{nodes.name} has {len(nodes.columns) - 1:,} columns beside the names, and the limit "
            f"is {MOST_NODE_COLUMNS}. Keep those that matter."
        )
    rows = network.rows_in(nodes)
    notes = list(network.notes)
    sides = np.split(rows[: network.graph.size] < 0, [network.graph.first_side])
    if missing := sum(int(is_missing.sum()) for is_missing in sides if not is_missing.all()):
        notes.append(f"Without a row in {nodes.name}: {counted(missing, 'node')}.")
    columns = []
    for name in nodes.columns[1:]:
        column = read_node_column(nodes, name, rows, network.graph)
        if flaw := column.flaw(network.graph):
            notes.append(f"Set aside {name!r}: {flaw}.")
        else:
            columns.append(column)
    return replace(network, columns=columns, notes=notes)
