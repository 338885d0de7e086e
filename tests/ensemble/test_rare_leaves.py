"""Leaves that few people reach."""

from dataclasses import replace

import numpy as np
import pytest

import weighup as wu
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
    private = without_rare_leaves(forest, x[None], people, np.zeros(1))
    assert private.scores(np.array([[-1, 0.5, 2]])).tolist() == [[1, 0, 3]]


def test_rare_leaves_of_random_trees_are_those_that_a_walk_of_each_row_finds():
    """The rows are of many blocks, in which most leaves fill early and a few fill late or never."""
    random = np.random.default_rng(0)
    trees, splits, rows = 60, 20, 6000
    parent = random.integers(np.arange(1, splits + 1), size=(trees, splits), dtype=np.int32)
    feature = random.integers(6, size=(trees, splits), dtype=np.int32)
    threshold = random.normal(size=(trees, splits))
    x, people = random.normal(size=(6, rows)), random.integers(3000, size=rows)
    forest = Forest(
        sizes=np.full(trees, splits, np.int32),
        parent=parent.ravel(),
        feature=feature.ravel(),
        threshold=threshold.ravel(),
        missing_right=np.zeros(trees * splits, bool),
        values=np.ones((trees * (splits + 1), 1)),
        first_output=np.zeros(trees, np.int32),
        intercept=np.zeros(1),
    )
    holders = []
    for tree in range(trees):
        leaves = np.zeros(rows, int)
        for place in range(splits):
            goes_right = x[feature[tree, place]] > threshold[tree, place]
            leaves[goes_right & (leaves == parent[tree, place])] = place + 1
        holders += [len(set(people[leaves == leaf])) for leaf in range(splits + 1)]

    assert {4, 5} <= set(holders)
    kept = without_rare_leaves(forest, x, people, np.zeros(6)).values[:, 0]
    assert kept.tolist() == [count >= 5 for count in holders]


@pytest.fixture(scope="module")
def visits():
    """Simulated patients with eight visits each, who alone could fill a leaf of five rows."""
    random = np.random.default_rng(0)
    x, who = random.normal(size=(300, 3)).round(2), np.repeat(np.arange(300), 8)
    is_ill = 2 * x[:, 0] - 2 * x[:, 1] + 2 * np.sign(x[:, 2]) + random.logistic(size=300) > 0
    columns = {"a": x[who, 0], "b": x[who, 1], "c": x[who, 2], "dose": random.random(len(who))}
    return {"patient": who, **columns, "ill": is_ill[who]}


@pytest.mark.parametrize("bound", [{}, {"increasing": "a", "decreasing": "b"}])
def test_no_leaf_of_a_fit_has_a_value_of_its_own_for_few_people(visits, bound):
    advisor = wu.fit(visits, "ill", group="patient", model="trees", **bound)
    inputs = advisor.model.read(visits).inputs
    rare = 0
    for fold in advisor.model.stack.folds:
        forest = fold.members[0].forest
        ends = np.cumsum(forest.sizes + 1)
        for first, end in zip(ends - forest.sizes - 1, ends, strict=True):
            # A forest whose only values are one tree's leaves' numbers says who reaches which.
            numbers = np.zeros_like(forest.values)
            numbers[first:end, 0] = np.arange(end - first)
            leaves = replace(forest, values=numbers, intercept=np.zeros(1)).scores(inputs)[0]
            pairs = np.unique(leaves.astype(int) * 300 + visits["patient"])
            is_rare = np.bincount(pairs // 300, minlength=end - first) < 5
            values = forest.values[first:end, 0]
            assert np.isin(values[is_rare], [0, *values[~is_rare]]).all()
            rare += is_rare.sum()
            if end > 500:
                break
    assert rare > 10


def test_emptied_leaves_keep_a_direction(visits):
    advisor = wu.fit(visits, "ill", group="patient", model="trees", increasing="a", decreasing="b")
    random = np.random.default_rng(1)
    cases = {name: random.normal(size=5000) for name in ("a", "b", "c", "dose")}
    before = advisor.predict_dist(cases, allow_shift=True).mean()[:, 1]
    for name, step in (("a", 0.05), ("b", -0.05)):
        moved = advisor.predict_dist(cases | {name: cases[name] + step}, allow_shift=True)
        assert (moved.mean()[:, 1] >= before - 1e-12).all()
