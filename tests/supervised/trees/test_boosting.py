"""Boosting, against brute force, the families' own derivatives and LightGBM."""

from dataclasses import dataclass, replace

import lightgbm
import numpy as np
import pytest

from weighup.inference.families.classes import Binomial, Multinomial, Ordinal
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.supervised.trees import grower
from weighup.supervised.trees.binning import Binning, Rows
from weighup.supervised.trees.boosting import Booster
from weighup.supervised.trees.derivatives import write_derivatives
from weighup.supervised.trees.settings import Settings

#: Without chance or shrinkage.
EXACT = Settings(8, learning_rate=1.0, l2=1.0, min_leaf_weight=1, row_share=1.0, column_share=1.0)


def rows_of(features, y, weight=None, offset=None):
    weight = np.ones(len(y)) if weight is None else weight
    return Rows(Binning.of(features).apply(features), y.astype(float), weight, offset)


def simulated(rows, seed=0):
    """Four features of a few values each, one with gaps that matter, and a noisy signal."""
    random = np.random.default_rng(seed)
    features = random.integers(-6, 7, (4, rows)) / 3
    signal = features[0] * (features[1] > 0) + np.abs(features[2]) + random.normal(size=rows)
    gaps = random.random(rows) < 0.2
    features[2, gaps] = np.nan
    return features, signal + gaps


def splits_of(features):
    for x in features:
        for cut in np.unique(x[~np.isnan(x)]):
            yield x > cut
            yield ~(x <= cut)


def gain_of(rows, right, y, weight):
    def term(some):
        return ((y[:, some] @ weight[some]) ** 2).sum() / (weight[some].sum() + 1)

    return term(rows & right) + term(rows & ~right) - term(rows)


def brute_force(features, y, weight, symmetric):
    """The values that one tree of eight leaves gives its rows."""
    leaves = [np.ones(len(weight), bool)]
    splits = list(splits_of(features))
    for _ in range(3 if symmetric else 7):
        gains = np.array([[gain_of(leaf, right, y, weight) for right in splits] for leaf in leaves])
        if symmetric:
            split = gains.sum(axis=0).argmax()
            chosen = np.flatnonzero(gains[:, split] > 1e-9)
        else:
            *chosen, split = np.unravel_index(gains.argmax(), gains.shape)
        for leaf in chosen:
            leaves.append(leaves[leaf] & splits[split])
            leaves[leaf] = leaves[leaf] & ~splits[split]
    return sum(
        np.outer(y[:, leaf] @ weight[leaf] / (weight[leaf].sum() + 1), leaf) for leaf in leaves
    )


@pytest.mark.parametrize("symmetric", [0, 1])
def test_a_tree_of_either_shape_is_the_one_that_brute_force_finds(symmetric):
    features, y = simulated(700)
    weight = np.random.default_rng(1).uniform(1, 3, 700)
    booster = Booster(Gaussian(), np.ones(1), replace(EXACT, symmetric_trees=symmetric))
    forest = booster.grow(rows_of(features, y, weight), 1)
    expected = 1 + brute_force(features, y[None] - 1, weight, symmetric)
    np.testing.assert_allclose(forest.scores(features), expected, atol=1e-5)


@dataclass(frozen=True, eq=False)
class Multiples(Gaussian):
    """A family without a kernel: least squares for y, and for −y²."""

    code = None
    predictors = 2

    def loss(self, eta, y, weight):
        residuals = eta - np.array([y, -(y**2)])
        return (weight * residuals**2).sum() / 2, weight * residuals

    def curvatures(self, eta, y):
        return ((k, k, np.ones(len(y))) for k in range(2))


def test_one_tree_serves_all_the_outputs_of_any_family():
    features, y = simulated(700)
    forest = Booster(Multiples(), np.zeros(2), EXACT).grow(rows_of(features, y), 1)
    expected = brute_force(features, np.array([y, -(y**2)]), np.ones(700), symmetric=False)
    np.testing.assert_allclose(forest.scores(features), expected, atol=1e-5)


@pytest.mark.parametrize(
    "family",
    [
        Gaussian(),
        Poisson(),
        Binomial(np.arange(2)),
        Multinomial(np.arange(4)),
        Ordinal(np.arange(4)),
    ],
    ids=lambda family: type(family).__name__,
)
def test_the_kernels_derivatives_are_those_of_the_familys_loss(family):
    random = np.random.default_rng(0)
    thresholds = np.array([1.0, 0.2, -2.0]) if family.shares_slopes else None
    scores = random.normal(size=(1 if family.shares_slopes else family.predictors, 600))
    y = random.integers(len(getattr(family, "labels", range(5))), size=600).astype(float)
    weight = random.random(600)
    gradient, curvature = np.empty((2, *scores.shape), np.float32)
    write_derivatives(family, scores, y, weight, thresholds, gradient, curvature)

    def slopes(scores):
        if thresholds is None:
            return family.loss(scores, y, weight)[1]
        return family.loss(scores + thresholds[:, None], y, weight)[1].sum(axis=0, keepdims=True)

    np.testing.assert_allclose(gradient, slopes(scores), atol=1e-5)
    for k, step in enumerate(1e-5 * np.eye(len(scores))[:, :, None]):
        differenced = (slopes(scores + step) - slopes(scores - step))[k] / 2e-5
        np.testing.assert_allclose(curvature[k], differenced, atol=1e-5)


def test_many_rounds_with_weights_and_offsets_are_lightgbms():
    features, signal = simulated(3000)
    random = np.random.default_rng(1)
    weight = random.uniform(1, 2, 3000)
    offset = random.normal(size=3000) / 2
    y = signal + offset > 1
    options = {"objective": "binary", "num_leaves": 4, "lambda_l2": 1.0, "learning_rate": 0.3}
    options |= {"min_data_in_leaf": 1, "verbosity": -1, "num_threads": 1}
    table = lightgbm.Dataset(features.T, y, weight=weight, init_score=offset)
    expected = lightgbm.train(options, table, 6).predict(features.T, raw_score=True)
    settings = replace(EXACT, leaves=4, learning_rate=0.3)
    booster = Booster(Binomial(np.arange(2)), np.zeros(1), settings)
    forest = booster.grow(rows_of(features, y, weight, offset), 6)
    np.testing.assert_allclose(forest.scores(features)[0], expected, atol=1e-5)


@pytest.mark.parametrize("symmetric", [0, 100])
def test_monotone_bounds_hold_where_the_data_go_the_other_way(symmetric):
    features, y = simulated(2000)
    settings = replace(Settings.for_table(2000), symmetric_trees=symmetric, learning_rate=0.5)
    booster = Booster(Gaussian(), np.zeros(1), settings, directions=np.array([1, 0, -1, 1]))
    forest = booster.grow(rows_of(features, y), 40)
    for feature, direction in ((0, 1), (2, -1), (3, 1)):
        along = []
        for value in np.arange(-7, 8) / 3:
            moved = features.copy()
            moved[feature] = value
            along.append(forest.scores(moved)[0])
        assert (direction * np.diff(along, axis=0) >= -1e-12).all()
        assert np.ptp(along, axis=0).mean() > (0.5 if feature == 0 else 0)


@pytest.mark.parametrize("classes", [2, 7])
def test_the_forest_is_the_same_on_any_number_of_threads(classes, monkeypatch):
    features, signal = simulated(150_000)
    y = np.digitize(signal, np.linspace(0, 2, classes - 1))
    family = (Binomial if classes == 2 else Multinomial)(np.arange(classes))
    settings = replace(Settings.for_table(150_000), symmetric_trees=3)
    booster = Booster(family, np.zeros(family.predictors), settings)
    monkeypatch.setattr(grower, "_SHARD_VALUES", 1000)
    forests = []
    for threads in (1, 4):
        for module in ("weighup.numerics.threads", "weighup.supervised.trees.grower"):
            monkeypatch.setattr(f"{module}.thread_count", lambda threads=threads: threads)
        forests.append(booster.grow(rows_of(features, y), 6))
    for name in ("parent", "feature", "threshold", "missing_right", "values"):
        np.testing.assert_array_equal(*(getattr(forest, name) for forest in forests))
    assert forests[0].sizes.min() > 10


def test_stopping_early_keeps_the_first_trees_of_a_longer_run():
    features, y = simulated(1500)
    rows = rows_of(features, y)
    train, held_out = (
        Rows(rows.binned.take(part), y[part], rows.weight[part])
        for part in (slice(1000), slice(1000, None))
    )
    booster = Booster(Gaussian(), np.zeros(1), Settings.for_table(1000))
    forest, rounds = booster.grow_while_better(train, held_out)
    np.testing.assert_array_equal(forest.values, booster.grow(train, rounds).values)

    def error(forest):
        return np.mean((forest.scores(features[:, 1000:]) - y[1000:]) ** 2)

    assert error(forest) < min(error(booster.grow(train, count)) for count in (5, 600))


def test_a_wide_table_soon_favours_its_few_useful_columns():
    random = np.random.default_rng(0)
    features = random.integers(8, size=(600, 1500)).astype(float)
    y = features[-1] + features[300] + random.normal(size=1500)
    settings = replace(Settings.for_table(1500), leaves=4, column_share=1.0, learning_rate=0.01)
    forest = Booster(Gaussian(), np.zeros(1), settings).grow(rows_of(features, y), 150)
    assert np.isin(forest.feature[-150:], [300, 599]).mean() > 0.8  # by chance, about 0.2


def test_outcomes_that_are_all_alike_grow_no_splits():
    features, _ = simulated(200)
    for start in (3.0, 0.0):
        booster = Booster(Gaussian(), np.array([start]), EXACT)
        assert not booster.grow(rows_of(features, np.full(200, 3)), 5).sizes.any()
