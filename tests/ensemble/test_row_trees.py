"""One case's walk down the trees, against the batch's routing of bytes."""

import numpy as np
import pytest

from weighup.ensemble.row_trees import RowTrees, add_tree_scores
from weighup.numerics.jit import jit
from weighup.supervised.forest import Forest


@jit
def walk(nodes, groups, values, features, readings, lists, scores):
    add_tree_scores(nodes, groups, values, features, readings, lists, scores)


def random_forest(random, width):
    sizes = np.append([0, 1, 90], random.integers(30, size=20)).astype(np.int32)
    parent = np.concatenate([random.integers(np.arange(size) + 1) for size in sizes])
    return Forest(
        sizes=sizes,
        parent=parent.astype(np.int32),
        feature=random.integers(4, size=len(parent), dtype=np.int32),
        threshold=random.choice([-1.0, 0.0, 0.5, 2.0, np.inf], len(parent)),
        missing_right=random.random(len(parent)) < 0.5,
        values=random.normal(size=(len(parent) + len(sizes), width)),
        first_output=random.integers(4 - width, size=len(sizes), dtype=np.int32),
        intercept=np.zeros(3),
    )


@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_case_gets_the_batchs_scores_at_ties_gaps_and_infinities(width):
    random = np.random.default_rng(width)
    first, second = random_forest(random, width), random_forest(random, width)
    cases = random.choice([-np.inf, -1, -0.0, 0.5, 1, 3, np.inf, np.nan], (200, 4))
    places = np.arange(4)
    trees = RowTrees.of([(first, 0.5, places, 0), (second, 2.0, places[::-1], 3)])
    scores = np.zeros((len(cases), 6))
    for case, own in zip(cases, scores, strict=True):
        walk(*trees, case, *trees.scratch(4), own)
    expected = np.vstack([0.5 * first.scores(cases.T), 2 * second.scores(cases.T[::-1])])
    np.testing.assert_allclose(scores.T, expected, atol=1e-12)
