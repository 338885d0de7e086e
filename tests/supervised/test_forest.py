"""A forest's kernels give what following its stored splits one by one does."""

from dataclasses import replace

import numpy as np
import pytest

from weighup.supervised.forest import Forest

FEATURES = 5


def random_forest(random, sizes, outputs, width):
    splits = sum(sizes)
    threshold = random.normal(size=splits).round(3)
    threshold[random.random(splits) < 0.03] = np.inf
    return Forest(
        sizes=np.array(sizes, np.int32),
        parent=np.array([random.integers(i + 1) for n in sizes for i in range(n)], np.int32),
        feature=random.integers(FEATURES, size=splits, dtype=np.int32),
        threshold=threshold,
        missing_right=random.random(splits) < 0.5,
        values=random.normal(size=(splits + len(sizes), width)),
        first_output=random.integers(outputs - width + 1, size=len(sizes), dtype=np.int32),
        intercept=random.normal(size=outputs),
    )


def random_features(random, rows):
    """With gaps, infinities, and values that equal thresholds."""
    features = random.normal(size=(FEATURES, rows)).round(3)
    for odd in (np.nan, np.inf, -np.inf):
        features[random.random(features.shape) < 0.04] = odd
    return features


def by_definition(forest, features):
    scores = np.repeat(forest.intercept[:, None], features.shape[1], axis=1)
    split = 0
    for tree, size in enumerate(forest.sizes):
        values = forest.values[split + tree :]
        leaf = np.zeros(features.shape[1], int)
        for i in range(size):
            x = features[forest.feature[split]]
            right = np.where(np.isnan(x), forest.missing_right[split], x > forest.threshold[split])
            leaf[right & (leaf == forest.parent[split])] = i + 1
            split += 1
        scores[forest.first_output[tree] :][: values.shape[1]] += values[leaf].T
    return scores


SHAPES = [
    ([], 1, 1),
    ([0, 1, 0, 7], 1, 1),
    ([255, 30], 3, 3),
    ([9] * 6, 3, 1),
    ([0, 20, 5], 11, 11),
    ([256, 1500], 2, 2),  # too many leaves for a byte, and too many cuts for one column
]


@pytest.mark.parametrize("rows", [0, 1, 700])
@pytest.mark.parametrize(("sizes", "outputs", "width"), SHAPES)
def test_scores_follow_the_splits(sizes, outputs, width, rows):
    random = np.random.default_rng(0)
    forest = random_forest(random, sizes, outputs, width)
    features = random_features(random, rows)
    np.testing.assert_allclose(forest.scores(features), by_definition(forest, features), atol=1e-12)


@pytest.mark.parametrize(("sizes", "outputs", "width"), SHAPES)
def test_changes_are_those_of_scoring_again_with_typical_values(sizes, outputs, width):
    random = np.random.default_rng(1)
    forest = random_forest(random, sizes, outputs, width)
    features = random_features(random, 330)
    typical = np.array([0.3, -0.2, np.nan, 0.0, 1.0])
    owners = np.array([0, 3, 1, 2, 0])
    changes = np.zeros((4, outputs, 330))
    forest.add_changes(features, typical, owners, 2.0, changes)
    for owner, change in enumerate(changes):
        swapped = np.where((owners == owner)[:, None], typical[:, None], features)
        expected = by_definition(forest, swapped) - by_definition(forest, features)
        np.testing.assert_allclose(change, 2 * expected, atol=1e-12)


def test_the_links_lead_to_the_same_leaves():
    random = np.random.default_rng(2)
    forest = random_forest(random, [0, 12, 40], 1, 1)
    features = random_features(random, 50)
    roots, children = forest.links
    for case, score in zip(features.T, by_definition(forest, features)[0], strict=True):
        total = forest.intercept[0]
        for node in roots:
            while node >= 0:
                x = case[forest.feature[node]]
                right = forest.missing_right[node] if np.isnan(x) else x > forest.threshold[node]
                node = children[node, int(right)]
            total += forest.values[~node, 0]
        assert total == pytest.approx(score)


@pytest.mark.parametrize(
    "damage",
    [
        {"parent": np.array([0, 2], np.int32)},
        {"feature": np.array([0, -1], np.int32)},
        {"sizes": np.array([3], np.int32)},
        {"first_output": np.array([1], np.int32)},
        {"values": np.zeros((3, 2))},
        {"threshold": np.array([0, np.nan])},
    ],
)
def test_arrays_that_would_lead_a_kernel_astray_are_refused(damage):
    forest = random_forest(np.random.default_rng(3), [2], 1, 1)
    with pytest.raises(ValueError, match="do not match"):
        replace(forest, **damage)


def test_too_few_features_are_refused():
    forest = random_forest(np.random.default_rng(4), [60], 1, 1)
    with pytest.raises(ValueError, match="not there"):
        forest.scores(np.zeros((1, 4)))
