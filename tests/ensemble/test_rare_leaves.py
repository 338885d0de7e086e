"""Leaves that few people reach."""

import numpy as np

from weighup.ensemble.rare_leaves import without_rare_leaves
from weighup.supervised.forest import Forest


def test_a_leaf_keeps_its_value_only_if_five_people_reach_it():
    # One tree, whose leaves are x ≤ 0, 0 < x ≤ 1, and x > 1 or missing.
    forest = Forest(
        sizes=np.array([2], np.int32),
        parent=np.array([0, 1], np.int32),
        feature=np.zeros(2, np.int32),
        threshold=np.array([0.0, 1.0]),
        missing_right=np.ones(2, bool),
        values=np.array([[1.0], [2.0], [3.0]]),
        first_output=np.zeros(1, np.int32),
        intercept=np.zeros(1),
    )
    x = np.repeat([-1, 0.5, 2, np.nan], [5, 12, 3, 2])
    people = np.concatenate([np.arange(5), np.arange(12) % 4, np.arange(5)])
    private = without_rare_leaves(forest, x[None], people)
    assert private.scores(np.array([[-1, 0.5, 2]])).tolist() == [[1, 0, 3]]
