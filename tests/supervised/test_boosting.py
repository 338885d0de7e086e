"""Trees grown through LightGBM's C API are those that its Python package grows."""

import subprocess
import sys

import lightgbm
import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.data.source import Block
from weighup.supervised.boosting import Booster


def simulated(objective, outputs, order, seed):
    random = np.random.default_rng(seed)
    X = np.asarray(random.normal(size=(600, 4)), order=order)
    signal = X[:, 0] - X[:, 1] ** 2 / 2 + random.normal(size=600)
    y = {
        "l2": signal,
        "binary": signal > 0,
        "poisson": random.poisson(np.exp(signal / 2)),
        "multiclass": np.digitize(signal, [-1, 0.5]),
    }[objective]
    X[random.random(X.shape) < 0.05] = np.nan
    offset = random.normal(size=(600, outputs)) / 4
    return Block(X, y.astype(float), random.uniform(0.5, 2, 600), offset)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("objective", "outputs"), [("l2", 1), ("binary", 1), ("poisson", 1), ("multiclass", 3)]
)
def test_the_trees_and_their_stopping_point_are_the_python_packages(objective, outputs, order):
    rows, held_out = (simulated(objective, outputs, order, seed) for seed in (0, 1))
    intercept = np.linspace(0.2, -0.1, outputs)
    booster = Booster(objective, intercept, np.array([1, 0, 0, -1]), len(rows), seed=5)
    forest, rounds = booster.grow_while_better(rows, held_out)

    def dataset(block):
        start = (block.offset + intercept).squeeze()
        return lightgbm.Dataset(block.X, block.y, weight=block.weight, init_score=start)

    history = {}
    parameters = booster._parameters() | {"monotone_constraints": [1, 0, 0, -1]}
    stopped = lightgbm.train(
        parameters,
        dataset(rows),
        rounds + 30,
        valid_sets=[dataset(held_out)],
        callbacks=[lightgbm.record_evaluation(history)],
    )
    (losses,) = history["valid_0"].values()
    assert losses[rounds - 1] == pytest.approx(min(losses[9::10]), rel=6e-4)
    fixed = lightgbm.train(parameters, dataset(rows), rounds)
    for grown, peer in ((forest, stopped), (booster.grow(rows, rounds), fixed)):
        right = peer.predict(held_out.X, num_iteration=rounds, raw_score=True).reshape(600, -1)
        np.testing.assert_allclose(grown.scores(held_out.X.T).T, right + intercept, atol=1e-12)


def test_counts_that_are_all_zero_grow_no_splits():
    rows = Block(np.arange(30.0)[:, None], np.zeros(30), np.ones(30))
    booster = Booster("poisson", np.array([-4.0]), np.zeros(1), 30, seed=0)
    for forest in (booster.grow(rows, 20), booster.grow_while_better(rows, rows)[0]):
        np.testing.assert_array_equal(forest.scores(rows.X.T), np.full((1, 30), -4.0))


@pytest.mark.parametrize("model", ["best", "trees"])
def test_a_count_so_rare_that_a_fold_has_none_is_fitted(model, tmp_path):
    random = np.random.default_rng(3)
    table = pl.DataFrame({"load": random.normal(size=90), "fires": [0] * 89 + [3]})
    wu.save(wu.fit(table, "fires", outcome="count", model=model), tmp_path / "fires.weighup")
    means = wu.load(tmp_path / "fires.weighup").predict(table)["mean"]
    assert 0.1 < means.mean() / table["fires"].mean() < 3


PROGRAM = """
import sys
from weighup.cli.main import main

sys.argv = "weighup fit past.csv --target risk --out model.weighup".split()
try:
    main()
except SystemExit as stop:
    assert not stop.code
assert not {"sklearn", "pandas", "lightgbm"} & set(sys.modules)
import lightgbm, pandas, sklearn.base
assert issubclass(lightgbm.LGBMRegressor, sklearn.base.BaseEstimator)
"""


def test_the_command_neither_imports_nor_hides_scikit_learn_and_pandas(tmp_path):
    size = np.random.default_rng(0).normal(size=(2, 200))
    risk = np.where(size.sum(axis=0) > 0, "high", "low")
    pl.DataFrame({"size": size[0], "risk": risk}).write_csv(tmp_path / "past.csv")
    done = subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
