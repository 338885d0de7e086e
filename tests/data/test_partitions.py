"""Rows of Dask collections stay beside their outcomes, in whatever order Dask gives them."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import weighup as wu
from weighup.data.partitions import Partitions
from weighup.data.pieces import open_pieces

COLUMNS = ["price", "area", "rent"]


@pytest.fixture(autouse=True)
def local_threads(tmp_path):
    with dask.config.set({"temporary-directory": str(tmp_path), "num_workers": 4}):
        yield


@pytest.fixture(scope="module")
def tables():
    """Simulated sales, and the shops that made them."""
    random = np.random.default_rng(7)
    sales = pd.DataFrame(random.normal(size=(3000, 2)), columns=["price", "area"])
    sales["shop"] = random.integers(60, size=3000)
    sales["weight"] = random.uniform(0.2, 3, 3000)
    sales["sold"] = sales["area"] - 3 * sales["price"] + random.normal(size=3000)
    sales["busy"] = (sales["sold"] > 0).astype(int)
    return sales, pd.DataFrame({"shop": np.arange(60), "rent": random.normal(size=60)})


@pytest.fixture
def merged(tables):
    sales, shops = (dd.from_pandas(table, npartitions=6) for table in tables)
    return sales.merge(shops, on="shop", broadcast=False)


REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("shop"),
    "set_index": lambda frame: frame.set_index("shop"),
    "cut finer": lambda frame: frame.shuffle("shop").repartition(npartitions=11),
    "own function": lambda frame: frame.map_partitions(lambda part: part.sample(frac=1)),
}


@pytest.mark.parametrize("reorder", REORDERINGS.values(), ids=REORDERINGS)
def test_a_reordered_frame_gives_the_weighted_least_squares_of_its_rows(tables, reorder):
    whole = tables[0].merge(tables[1], on="shop")
    root = np.sqrt(whole["weight"].to_numpy())
    design = np.c_[whole[COLUMNS], np.ones(len(whole))] * root[:, None]
    right = np.linalg.lstsq(design, whole["sold"] * root)[0][:3]
    frame = reorder(dd.from_pandas(whole, npartitions=5))
    for method in ("fit", "partial_fit"):
        fit = getattr(wu.LinearRegression(), method)
        np.testing.assert_allclose(fit(frame[COLUMNS], frame["sold"], frame["weight"]).coef_, right)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (wu.LogisticRegression(), "fit"),
        (wu.LogisticRegression(), "partial_fit"),
        (wu.LinearDiscriminantAnalysis(), "partial_fit"),
        (wu.LinearSVC(), "fit"),
        (wu.KNeighborsClassifier(15), "fit"),
        (wu.Calibrated(wu.LinearSVC()), "fit"),
    ],
    ids=str,
)
def test_every_way_of_fitting_pairs_a_merged_frames_rows(tables, merged, model, method):
    whole = tables[0].merge(tables[1], on="shop")
    right = getattr(clone(model), method)(whole[COLUMNS], whole["busy"])
    got = getattr(clone(model), method)(merged[COLUMNS], merged["busy"])
    assert np.mean(got.predict(whole[COLUMNS]) == right.predict(whole[COLUMNS])) > 0.99


def test_rows_that_cannot_be_paired_are_refused_until_the_frame_is_persisted(merged):
    def attempts(frame):
        X, y = frame[COLUMNS], frame["sold"]
        yield lambda: wu.LinearRegression().fit(X, y.compute())
        yield lambda: wu.LinearRegression().partial_fit(X.compute(), y)
        yield lambda: wu.LinearRegression().fit(X.to_dask_array(), y.to_dask_array())

    for attempt in attempts(merged):
        with pytest.raises(wu.InputError, match="cannot be paired"):
            attempt()
    for attempt in attempts(merged.persist()):
        np.testing.assert_allclose(attempt().coef_, [-3, 1, 0], atol=0.06)
    with pytest.raises(wu.InputError, match="persist"):
        attempt().predict(merged[COLUMNS])


@pytest.mark.parametrize(
    "model", [wu.LinearRegression(), wu.PCA(2), wu.KMeans(2), wu.GaussianMixture(2)], ids=str
)
def test_columns_in_another_order_are_refused(tables, model):
    frame = dd.from_pandas(tables[0], npartitions=3)
    model = clone(model).partial_fit(frame[["price", "area"]], frame["sold"])
    with pytest.raises(ValueError, match="same order"):
        model.partial_fit(frame[["area", "price"]], frame["sold"])


def chunkings(rows):
    cuts = st.lists(st.integers(0, rows), max_size=5).map(sorted)
    return cuts.map(lambda cuts: tuple(np.diff([0, *cuts, rows]).tolist()))


@settings(max_examples=30, deadline=None)
@given(chunkings(12), chunkings(12))
def test_outcomes_may_be_cut_up_in_any_other_way(of_X, of_y):
    numbers = np.arange(12.0)
    X = da.from_array(np.c_[numbers, -numbers], (of_X, 1))
    source = Partitions(X, da.from_array(numbers, (of_y,)), list(numbers))
    blocks = list(source.map(lambda block: block))
    for block in blocks:
        own = numbers[block.start : block.start + len(block)]
        np.testing.assert_array_equal([block.X[:, 0], block.y, block.weight], [own] * 3)
    assert sum(map(len, blocks)) == 12


def test_a_shuffled_frame_has_the_same_rows_in_every_pass(tables, merged):
    with open_pieces(merged.repartition(npartitions=14)) as pieces:
        first, second = (
            np.concatenate(list(pieces.map(lambda table, _: table.numbers("price").values)))
            for _ in range(2)
        )
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(np.sort(first), np.sort(tables[0]["price"]))
