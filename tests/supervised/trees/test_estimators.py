"""BoostedClassifier and BoostedRegressor. scikit-learn's checks are in tests/test_catalog.py."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import log_loss

import weighup as wu
from weighup.supervised.trees import fitting


def simulated(rows, seed=0):
    X = np.random.default_rng(seed).uniform(-2, 2, (rows, 4))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 2] > 0)


@pytest.mark.parametrize("classes", [2, 20])
def test_chances_come_near_the_true_ones_with_one_tree_for_all_classes(classes):
    random = np.random.default_rng(1)
    X, signal = simulated(16_000)
    eta = -((signal[:, None] - np.linspace(-2, 2, classes)) ** 2) / (4 if classes == 2 else 0.5)
    y = (eta + random.gumbel(size=eta.shape)).argmax(axis=1)
    model = wu.BoostedClassifier(learning_rate=0.2).fit(X[:8000], y[:8000])
    truth = np.exp(eta) / np.exp(eta).sum(axis=1, keepdims=True)
    excess = log_loss(y[8000:], model.predict_proba(X[8000:])) - log_loss(y[8000:], truth[8000:])
    assert excess < (0.025 if classes == 2 else 0.15)  # guessing costs 0.25, and 1.0
    assert model.predictor_.forest.values.shape[1] == (1 if classes == 2 else classes)


@pytest.mark.parametrize("unit", [1e-60, 1.0, 1e200])
def test_intervals_hold_new_outcomes_in_any_unit(unit):
    X, signal = simulated(18_000)
    y = unit * (1000 + signal + np.random.default_rng(1).normal(0, 0.5, len(X)))
    belief = wu.BoostedRegressor().fit(X[:10_000], y[:10_000]).predict_dist(X[10_000:])
    held = (belief.quantile(0.05) < y[10_000:]) & (y[10_000:] < belief.quantile(0.95))
    assert held.mean() == pytest.approx(0.9, abs=0.03)
    assert np.std(belief.mean() / unit - signal[10_000:]) < 0.15


def test_counts_follow_their_exposure_and_keep_their_overdispersion():
    random = np.random.default_rng(1)
    X, signal = simulated(15_000)
    exposure = random.uniform(0, 10, len(X)) * np.where(X[:, 3] > 0, 1, 5)
    rate = np.exp(signal / 3)
    y = random.poisson(exposure * rate * random.gamma(4, 1 / 4, len(X)))
    model = wu.BoostedRegressor("poisson").fit(X, y, exposure=exposure)
    assert np.abs(np.log(model.predict(X) / rate)).mean() < 0.1
    np.testing.assert_allclose(model.predict_dist(X, 3.0).mean(), 3 * model.predict(X))
    assert model.dispersion_ == pytest.approx(1 / 4, abs=0.12)


def test_weights_that_add_up_to_one_fit_as_well_as_counts():
    X, y = simulated(1000)
    plain = wu.BoostedRegressor(max_rounds=30).fit(X, y)
    shares = wu.BoostedRegressor(max_rounds=30).fit(X, y, np.full(1000, 2.0**-10))
    np.testing.assert_allclose(shares.predict(X), plain.predict(X))


def test_rows_without_weight_have_no_say():
    X, y = simulated(2000)
    weight = np.arange(2000) % 2
    answers = [
        wu.BoostedRegressor(max_rounds=30).fit(X, np.where(weight, y, junk), weight).predict(X)
        for junk in (0, 1e6)
    ]
    np.testing.assert_array_equal(*answers)


def shops(rows):
    """Sales that depend on the shop, and on each day of each month."""
    random = np.random.default_rng(0)
    shop = random.integers(400, size=rows)
    month = random.integers(1, 13, rows)
    day = random.integers(1, 29, rows)
    mean = random.normal(size=400)[shop] + random.normal(size=(13, 29))[month, day]
    names = np.char.add("shop ", shop.astype(str)).tolist()
    return {"shop": names, "month": month, "day": day}, mean, mean + random.normal(size=rows)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_columns_are_categories_and_a_telling_pair_is_found(frame, tmp_path):
    columns, mean, y = shops(34_000)
    table = frame(columns)
    wu.save(wu.BoostedRegressor().fit(table[:30_000], y[:30_000]), tmp_path / "model")
    model = wu.load(tmp_path / "model")
    assert [each.columns for each in model.predictor_.encodings] == [[0], [1, 2]]
    assert np.mean((model.predict(table[30_000:]) - mean[30_000:]) ** 2) < 0.25  # of 2

    odd = frame({"shop": ["shop 7", " SHOP 7", "new", None], "month": [3] * 4, "day": [5] * 4})
    known, respelled, unseen, blank = model.predict(odd)
    assert known == respelled != unseen == blank
    with pytest.raises(wu.InputError, match="text columns 'shop'"):
        model.predict(np.ones((2, 3)))


def test_dates_are_refused_by_name():
    table = pd.DataFrame({"opened": pd.date_range("2020", periods=30), "size": np.arange(30)})
    with pytest.raises(wu.InputError, match="dates or times in 'opened'"):
        wu.BoostedRegressor().fit(table, np.arange(30))


def test_a_category_of_noise_is_not_mistaken_for_a_signal():
    random = np.random.default_rng(0)
    X = random.integers(1000, size=(3000, 1))
    model = wu.BoostedRegressor(categories=[0]).fit(X, random.normal(size=3000))
    assert model.predict(X).std() < 0.25


def test_a_monotone_column_stays_so_and_is_in_no_pair():
    columns, _, y = shops(8000)
    table = pd.DataFrame(columns)
    model = wu.BoostedRegressor(monotone={"day": -1}, max_rounds=50).fit(table, y)
    by_day = [model.predict(table[:200].assign(day=day)) for day in range(1, 29)]
    assert (np.diff(by_day, axis=0) <= 1e-12).all()


@pytest.mark.parametrize("way", ["batches", "disk", "dask"])
def test_a_streamed_table_gives_the_trees_of_one_in_memory(way, monkeypatch):
    X, signal = simulated(3000)
    X[::7, 1] = np.nan
    y = np.where(signal > 0, "high", "low")
    expected = wu.BoostedClassifier(max_rounds=20).fit(X, y).predict_proba(X)
    given = [wu.Batches(lambda: zip(np.split(X, 3), np.split(y, 3), strict=True))]
    if way == "dask":
        given = [da.from_array(X, chunks=(700, 4)), da.from_array(y, chunks=700)]
    if way == "disk":
        monkeypatch.setattr(fitting, "memory_limit", lambda: 1000)
    model = wu.BoostedClassifier(max_rounds=20).fit(*given)
    np.testing.assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leaves": 1}, "leaves=1 must be a whole number"),
        ({"categories": ["town"]}, "no column of X"),
        ({"categories": [True, False]}, "no column of X"),
        ({"monotone": [1, 0, 0, 0]}, "must map columns"),
        ({"monotone": {0: 2}}, "is not known"),
        ({"monotone": {0: 1}, "categories": [0]}, "has no order"),
        ({"monotone": {0: 1}}, "needs two classes"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(wu.InputError, match=message):
        wu.BoostedClassifier(**options).fit(simulated(60)[0], np.arange(60) % 3)
