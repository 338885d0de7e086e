"""Simulated graphs, of which the truth is known."""

from types import SimpleNamespace

import numpy as np
import pytest

import weighup as wu


@pytest.fixture(scope="session")
def simulate():
    def planted(seed, nodes, group_size, inside, outside, unknown_share=0.1):
        """Ties within and between groups of neighbouring numbers, some of which are kept back."""
        random = np.random.default_rng(seed)
        a, b = np.triu_indices(nodes, 1)
        rates = np.resize(inside, nodes)[a // group_size]
        is_tied = random.random(len(a)) < np.where(
            a // group_size == b // group_size, rates, outside
        )
        is_unknown = is_tied & (random.random(len(a)) < unknown_share)
        pairs = np.column_stack([a, b])
        return SimpleNamespace(
            known=pairs[is_tied & ~is_unknown],
            unknown=set(map(tuple, pairs[is_unknown].tolist())),
            open=pairs[~is_tied | is_unknown],
        )

    return planted


@pytest.fixture(scope="session")
def groups(simulate):
    """A graph of 25 groups, from loose to tight, with its model."""
    graph = simulate(0, 600, 24, [0.2, 0.4, 0.6, 0.8], 0.003)
    graph.model = wu.LinkPredictor().fit(graph.known)
    return graph
