import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import neighbors

import weighup as wu

RANDOM = np.random.default_rng(0)
X, Q = RANDOM.normal(size=(300, 4)), RANDOM.normal(size=(40, 4))
Y = X[:, 0] + RANDOM.normal(size=300)


@pytest.mark.parametrize(
    "options", [{}, {"weights": "distance"}, {"metric": "cosine", "n_neighbors": 9}]
)
def test_without_ties_the_answers_are_scikit_learns(options):
    queries = np.vstack([Q, X[:3]])
    for name, y, use in [
        ("KNeighborsRegressor", np.c_[Y, -Y], "predict"),
        ("KNeighborsClassifier", Y.round(), "predict_proba"),
    ]:
        ours, theirs = (getattr(library, name)(**options).fit(X, y) for library in (wu, neighbors))
        np.testing.assert_allclose(
            getattr(ours, use)(queries), getattr(theirs, use)(queries), atol=1e-9
        )


def test_searches_and_graphs_are_scikit_learns():
    ours, theirs = (library.NearestNeighbors(radius=1.8).fit(X) for library in (wu, neighbors))
    for queries in (Q, None):
        for graph in ("kneighbors_graph", "radius_neighbors_graph"):
            mine, other = (
                getattr(m, graph)(queries, mode="distance").toarray() for m in (ours, theirs)
            )
            np.testing.assert_allclose(mine, other)


@given(st.integers(1, 40), st.integers(1, 3), st.integers(0, 999))
def test_ties_share_the_last_places(k, columns, seed):
    random = np.random.default_rng(seed)
    points, queries = (random.integers(0, 3, (rows, columns)) * 1.0 for rows in (40, 8))
    y, apart = np.arange(40) % 3, cdist(queries, points)
    edge = np.sort(apart)[:, [k - 1]]
    inside, tied = apart < edge, apart == edge
    shares = (inside + tied * (k - inside.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)) / k
    order = random.permutation(40)
    model = wu.KNeighborsClassifier(k).fit(points[order], 2 - y[order])
    np.testing.assert_allclose(
        model.predict_proba(queries)[:, ::-1], shares @ np.eye(3)[y], atol=1e-12
    )


@pytest.mark.parametrize("k", [1, 2])
def test_two_equidistant_neighbours_split_evenly(k):
    model = wu.KNeighborsClassifier(k).fit([[0.1], [0.3], [9.0]], ["b", "a", "a"])
    assert model.predict_dist([[0.2]]).prob("b") == 0.5


def test_auto_picks_the_k_that_refits_would():
    points, y = X[:45, :2].round(), Y[:45]
    errors = [
        sum(
            (
                wu.KNeighborsRegressor(k)
                .fit(np.delete(points, i, 0), np.delete(y, i))
                .predict(points[[i]])[0]
                - y[i]
            )
            ** 2
            for i in range(45)
        )
        for k in range(1, 31)
    ]
    assert wu.KNeighborsRegressor("auto").fit(points, y).n_neighbors_ == 1 + np.argmin(errors)


@pytest.mark.parametrize("k", [1, 5, "auto"])
def test_munich_rents(shared_data, k):
    flats = pl.read_csv(next((shared_data / "munich_rent").glob("*.csv"))).sample(
        fraction=1, shuffle=True, seed=0
    )
    X, y = (
        flats.select("area", "yearc", "location").to_numpy() / [24, 22, 0.55],
        flats["rent"].to_numpy(),
    )
    belief = wu.KNeighborsRegressor(k).fit(X[:2400], y[:2400]).predict_dist(X[2400:])
    low, high = belief.interval(0.9)
    assert 0.86 < np.mean((low < y[2400:]) & (y[2400:] < high)) < 0.95
    peer = neighbors.KNeighborsRegressor(5 if k == "auto" else k).fit(X[:2400], y[:2400])
    assert np.std(belief.mean() - y[2400:]) < 1.01 * np.std(peer.predict(X[2400:]) - y[2400:])


def test_bad_input_is_explained():
    with pytest.raises(wu.InputError, match="n_neighbors=9 is more than the 4 rows"):
        wu.KNeighborsRegressor(9).fit(X[:4], Y[:4]).predict(Q)
    with pytest.raises(wu.InputError, match="only one class"):
        wu.KNeighborsClassifier().fit(X, np.ones(300))
    with pytest.raises(ValueError, match="expecting 4 features"):
        wu.KNeighborsRegressor().fit(X, Y).predict(Q[:, :3])
