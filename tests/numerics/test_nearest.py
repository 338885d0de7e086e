import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from weighup import InputError
from weighup.numerics.distinct import distinct_rows
from weighup.numerics.nearest import Index

SHAPES = {
    "plain": lambda X: X,
    "ties and copies": np.round,
    "mostly one value": lambda X: X * (X > 1.7),
    "far off": lambda X: X.round(1) + 1.7e9,
    "uneven scales": lambda X: X * 10.0 ** (6 - 3 * (np.arange(X.shape[1]) % 5)),
    "long tails": lambda X: np.exp(20 * X),
    "two far clusters": lambda X: X + 1e9 * (X[:, :1] > 0),
    "tiny": lambda X: X * 1e-60,
    "float32": lambda X: X.astype(np.float32),
}


@pytest.mark.parametrize("shape", SHAPES)
@given(
    st.integers(1, 900),
    st.sampled_from([1, 2, 3, 5, 17, 40]),
    st.integers(1, 12),
    st.integers(0, 99),
)
def test_neighbours_equal_brute_force(shape, rows, columns, k, seed):
    X, Q = np.split(
        SHAPES[shape](np.random.default_rng(seed).normal(size=(rows + 9, columns))), [rows]
    )
    distances, found = Index(X).nearest(Q, k := min(k, rows))
    truth = cdist(Q, X)
    np.testing.assert_allclose(distances, np.sort(truth)[:, :k], rtol=1e-12)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, found, 1), rtol=1e-12)
    assert all(len(set(row)) == k for row in found)


@pytest.mark.parametrize("shape", ["plain", "mostly one value", "long tails"])
def test_a_tree_built_and_searched_on_threads(shape):
    X = SHAPES[shape](np.random.default_rng(0).normal(size=(90_000, 3)))
    distances = Index(X).nearest(X[:3000] * 1.01, 4)[0]
    np.testing.assert_allclose(
        distances[::60], np.sort(cdist(X[:3000:60] * 1.01, X))[:, :4], rtol=1e-12
    )


@pytest.mark.parametrize("density", [0.03, 0.5])
@pytest.mark.parametrize(
    ("metric", "name"), [("euclidean",) * 2, ("cosine",) * 2, ("tanimoto", "jaccard")]
)
def test_every_metric_dense_and_sparse(metric, name, density):
    X = scipy.sparse.random_array((300, 400), density=density, format="csr", rng=0)
    X = (X > 0) * 1.0 if metric == "tanimoto" else X
    truth = np.sort(cdist(X[:20].toarray(), X.toarray(), name))[:, :6]
    for points in (X, X.toarray()):
        for queries in (X[:20], X[:20].toarray()):
            np.testing.assert_allclose(
                Index(points, metric).nearest(queries, 6)[0], truth, atol=1e-12
            )


def test_threads_may_search_trees_at_the_same_time():
    random = np.random.default_rng(0)
    tables = [random.normal(size=(3000, columns)) for columns in (2, 3, 2, 3)]

    def distances(points):
        index = Index(points)
        return [index.nearest(points[:200] + 0.1, 5)[0] for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        for points, repeats in zip(tables, pool.map(distances, tables), strict=True):
            expected = np.sort(cdist(points[:200] + 0.1, points), axis=1)[:, :5]
            np.testing.assert_allclose(repeats, [expected] * 20)


def test_a_row_of_zeros_is_at_right_angles_to_all():
    X = np.array([[0.0, 0.0], [2.0, 0.0]])
    assert Index(X, "cosine").nearest(np.array([[5.0, 0.0]]), 2)[0].tolist() == [[0, 1]]


@pytest.mark.parametrize("columns", [1, 30])
def test_timestamps_a_second_apart(columns):
    X = np.full((2, columns), 1.7e9)
    X[1, 0] += 1
    assert Index(X).nearest(X[:1], 2)[0].tolist() == [[0, 1]]


@pytest.mark.parametrize("columns", [2, 30])
def test_a_nan_is_named(columns):
    X = np.ones((9, columns))
    bad = np.where(np.arange(9)[:, None] == 7, np.nan, X)
    for search in (lambda: Index(bad), lambda: Index(X).nearest(bad, 1)):
        with pytest.raises(InputError, match="NaN in row 7"):
            search()


def test_memory_does_not_grow_as_queries_times_points():
    X = np.random.default_rng(0).normal(size=(8000, 20))
    (index := Index(X)).nearest(X, 3)
    tracemalloc.start()
    index.nearest(X, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2 / 10


@given(st.integers(1, 300), st.integers(1, 4), st.booleans())
def test_distinct_rows_equal_numpys(rows, columns, sparse):
    X = np.random.default_rng(rows).normal(size=(rows, columns)).round()
    first, kinds = distinct_rows(scipy.sparse.csr_array(X) if sparse else X)
    assert len(first) == len(np.unique(X + 0.0, axis=0))
    np.testing.assert_array_equal(X[first][kinds], X)
