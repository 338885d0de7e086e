"""The stack's members: the additive model and the forest."""

import lightgbm
import numpy as np
import pytest

from weighup.data.source import Block
from weighup.features.splines import Term
from weighup.inference.families.numbers import Gaussian
from weighup.supervised.additive import fit_additive
from weighup.supervised.boosting import to_forest


@pytest.mark.parametrize(("leaves", "classes"), [(2, 1), (9, 3), (64, 1)])
def test_a_forest_equals_lightgbm_and_so_do_its_changes(leaves, classes):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 5)).round(1)
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2:].sum(axis=1), [-1, 1])
    X[random.random(1500) < 0.2, 2] = np.nan
    options = {
        "objective": "l2" if classes == 1 else "multiclass",
        "num_class": classes,
        "num_leaves": leaves,
    }
    booster = lightgbm.train(
        options | {"min_data_in_leaf": 2, "verbosity": -1, "num_threads": 1},
        lightgbm.Dataset(X, y),
        12,
    )
    forest = to_forest(booster.model_to_string(), np.zeros(classes))
    X[random.random(X.shape) < 0.05] = np.nan  # also in columns that had no gaps

    def scores(X):
        return booster.predict(X, raw_score=True).reshape(len(X), -1).T

    np.testing.assert_allclose(forest.scores(X.T), scores(X), atol=1e-12)
    typical = np.array([0.3, -0.2, np.nan, 0.0, 1.0])
    owners = np.array([0, 0, 1, 2, 0])
    changes = np.zeros((3, classes, 1500))
    forest.add_changes(X.T, typical, owners, 2.0, changes)
    expected = [
        2 * (scores(np.where(owners == owner, typical, X)) - scores(X)) for owner in range(3)
    ]
    np.testing.assert_allclose(changes, expected, atol=1e-12)


def test_the_additive_model_finds_a_curve_and_flattens_noise():
    random = np.random.default_rng(0)
    features, grid = random.uniform(-2, 2, (2, 30_000)), np.linspace(-1.9, 1.9, 40)
    rows = Block(None, np.sin(2 * features[0]) + random.normal(0, 0.5, 30_000), np.ones(30_000))
    model, estimate = fit_additive(
        [Term.of_numbers(x, 10) for x in features], features, rows, Gaussian()
    )
    np.testing.assert_allclose(
        model.scores(np.array([grid, 0 * grid]))[0], np.sin(2 * grid), atol=0.1
    )
    assert np.ptp(model.curve(1, grid)) < 0.12
    assert estimate.noise == pytest.approx(0.25, rel=0.1)
