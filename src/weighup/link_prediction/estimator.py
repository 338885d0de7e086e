"""Link prediction, as an estimator."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from weighup.core.estimator import Estimator
from weighup.core.validation import check_numbers, seed_of
from weighup.data.read import open_table
from weighup.distributions.categorical import Categorical
from weighup.errors import WeighupWarning, check_choice, check_range
from weighup.flags import for_caller
from weighup.link_prediction.backtest import Backtest
from weighup.link_prediction.description import sentences
from weighup.link_prediction.edge_list import as_columns, end_columns, read_edges
from weighup.link_prediction.fitting import fit_links
from weighup.link_prediction.network import build_network
from weighup.link_prediction.proposals import Proposals, propose
from weighup.recommendation.id_map import names_of


class LinkPredictor(Estimator):
    """Learns from a graph's known ties which of the other pairs are tied too. It keeps the graph.

    It hides the ties in turn, and learns to find them from degrees, weighted walks of length two to
    five and the nodes' own columns. Ties have no direction and no strength.

    Parameters
    ----------
    unknown_share : The share of all ties that is taken to be unknown, at random. It scales the
        chances, and leaves their order alone. By default 0.1, or less if the graph rules that out.
    two_sided : Whether the two ends are different kinds of thing, such as drugs and targets. By
        default they are if no name occurs at both. Give True where both are numbered from 1.
    random_state : Fixes which ties are hidden together, and which untied pairs are sampled.

    >>> ties = [(a, b) for a in range(40) for b in range(a) if a // 8 == b // 8 and (a + b) % 7]
    >>> model = LinkPredictor().fit(ties)
    >>> within, across = model.predict_proba([(3, 4), (3, 30)])[:, 1]
    >>> bool(within > 10 * across)
    True
    """

    fitted_state = (*Estimator.fitted_state, "model_")

    def __init__(
        self,
        *,
        unknown_share: float | None = None,
        two_sided: bool | None = None,
        random_state: Any = 0,
    ) -> None:
        self.unknown_share = unknown_share
        self.two_sided = two_sided
        self.random_state = random_state

    def fit(
        self, pairs: Any, y: Any = None, *, nodes: Any = None, end: Any = None, **reading: Any
    ) -> Self:
        """Learn from the known ties.

        Parameters
        ----------
        pairs : A row for each tie, with its two nodes' names first: a file, a frame, an array or a
            list. A NetworkX graph or an adjacency matrix will do too.
        y : If given, 0, -1 or False marks a pair that is known to have no tie.
        nodes : A table with the names first, and then what is known of each node. A node that has
            no tie yet may be in it.
        end : The two columns of `pairs` that name the nodes, if they are not the first.
        reading : The options of `read_table`, for both tables.
        """
        if self.unknown_share is not None:
            check_range("unknown_share", self.unknown_share, 1e-6, 0.99)
        check_choice("two_sided", self.two_sided, (True, False, None))
        edges = read_edges(pairs, end, **reading)
        if y is not None:
            is_tie = check_numbers(y, len(edges.is_tie), "y") > 0
            edges = replace(edges, is_tie=edges.is_tie & is_tie)
        reading.pop("sheet", None)  # it is that of the pairs
        described = None if nodes is None else open_table(nodes, **reading)
        network = build_network(edges, described, self.two_sided)
        self.model_ = fit_links(network, self.unknown_share, seed_of(self.random_state))
        return self

    @property
    def classes_(self) -> np.ndarray:
        return np.array([False, True])

    @property
    def unknown_share_(self) -> float:
        """The share of all ties that the chances take to be unknown."""
        self._check_fitted()
        return self.model_.unknown_share

    @property
    def backtest_(self) -> Backtest:
        """How hidden ties were found: `auc`, `auc_of_degrees`, `beats_degrees`, `beats_chance`."""
        self._check_fitted()
        return self.model_.backtest

    def sentences(self) -> list[str]:
        """What was learned from, how hidden ties were found, and what the chances assume."""
        self._check_fitted()
        return [for_caller(line) for line in sentences(self.model_)]

    def predict_dist(self, pairs: Any) -> Categorical:
        """Whether each pair is tied: False or True.

        A known tie has the chance 1, and a pair that cannot be tied 0. A name that the fit did not
        have is a node with no known ties.

        Parameters
        ----------
        pairs : In any form that `fit` takes. The order within a pair does not matter.
        """
        self._check_fitted()
        chances = self.model_.chances(*self._nodes(pairs))
        return Categorical(np.column_stack([1 - chances, chances]), self.classes_)

    def predict_proba(self, pairs: Any) -> np.ndarray:
        """Shape (pairs, 2). The second column has the chance of a tie: see `predict_dist`."""
        return self.predict_dist(pairs).mean()

    def predict(self, pairs: Any) -> np.ndarray:
        """Whether a tie is likelier than not. To choose experiments, give `top` the costs."""
        return self.predict_proba(pairs)[:, 1] > 0.5

    def top(self, n: int | None = None, *, costs: Any = None, nodes: Any = None) -> Proposals:
        """The likeliest unknown ties, with their chances and reasons, in the result's `table`.

        Parameters
        ----------
        n : How many. By default 100 or, with costs, as many as are worth acting on.
        costs : A file's path, a dict or a `Costs`, in which the outcome is called `tie`.
        nodes : A table of nodes, if the costs read its columns. The column `price` of the node
            in `drug` is called `drug_price`.
        """
        self._check_fitted()
        count = None if n is None else check_range("n", n, 1, whole=True)
        return propose(self.model_, count, costs, None if nodes is None else open_table(nodes))

    def _nodes(self, pairs: Any) -> tuple[np.ndarray, np.ndarray]:
        """The pairs' two nodes, with spare ones for the names that are unknown."""
        network = self.model_.network
        graph = network.graph
        first, second = as_columns(pairs) or self._columns_of(pairs)
        a = network.find(first, 0)
        b = network.find(second, 1)
        if np.count_nonzero(a < 0) + np.count_nonzero(b < 0) > len(a):
            warnings.warn(
                "Most of these names are not in the graph, and were taken for nodes without ties. "
                "Check that they are spelt as they were in the fit.",
                WeighupWarning,
                stacklevel=3,
            )
        # An unknown node is on the side that the other is not on.
        own_a = np.where(a < 0, graph.size + ((b >= 0) & graph.is_first(b)), a)
        own_b = np.where(b < 0, graph.size + graph.is_first(own_a), b)
        if not graph.first_side:
            for row in np.flatnonzero((a < 0) & (b < 0)).tolist():
                if str(first[row]) == str(second[row]):
                    own_b[row] = own_a[row]
        return own_a, own_b

    def _columns_of(self, pairs: Any) -> tuple[pl.Series, pl.Series]:
        table = open_table(pairs)
        ends = self.model_.network.ends
        first, second = end_columns(table, ends if all(map(table.find, ends)) else None)
        return names_of(table.column(first), "node"), names_of(table.column(second), "node")
