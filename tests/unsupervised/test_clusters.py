import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets, mixture, neighbors

import weighup as wu

X = datasets.make_blobs(700, 5, centers=4, cluster_std=4, random_state=0)[0]


@given(
    st.integers(1, 20),
    st.sampled_from([1, 3, 9, 40]),
    st.sampled_from([0, 1.7e9]),
    st.integers(0, 99),
)
def test_kmeans_takes_lloyds_steps(count, columns, offset, seed):
    points = (
        np.random.default_rng(seed).normal(size=(300, columns)) * 10.0 ** (np.arange(columns) % 3)
        + offset
    )
    centres = points[:count]
    for _ in range(6):
        labels = cdist(points, centres).argmin(axis=1)
        centres = offset + np.array(
            [(points[labels == k] - offset).mean(axis=0) for k in range(count)]
        )
    model = wu.KMeans(count, init=points[:count], max_iter=6, tol=0).fit(points)
    np.testing.assert_allclose(model.cluster_centers_ - offset, centres - offset, atol=1e-6)
    np.testing.assert_allclose(
        model.transform(points), apart := cdist(points, model.cluster_centers_), atol=1e-4
    )
    np.testing.assert_array_equal(model.labels_, apart.argmin(axis=1))
    assert model.inertia_ == pytest.approx(np.square(apart.min(axis=1)).sum())


@given(st.integers(1, 20), st.sampled_from([np.float32, np.float64]), st.integers(0, 99))
def test_kmeans_takes_lloyds_steps_on_sparse_rows(count, dtype, seed):
    table = scipy.sparse.random_array((300, 25), density=0.3, format="csr", dtype=dtype, rng=seed)
    settings = {"init": table[:count].toarray().astype(float), "max_iter": 6, "tol": 0}
    ours = wu.KMeans(count, **settings).fit(table)
    peer = cluster.KMeans(count, **settings).fit(table.toarray().astype(float))
    np.testing.assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-9)
    np.testing.assert_array_equal(ours.predict(table), peer.labels_)


def test_kmeans_weights_are_copies_dense_or_sparse():
    weight = np.arange(700) % 3
    peer = cluster.KMeans(4, init=X[:4], tol=0).fit(X.repeat(weight, axis=0))
    for table in (X, scipy.sparse.csr_array(X)):
        model = wu.KMeans(4, init=X[:4], tol=0).fit(table, sample_weight=weight)
        np.testing.assert_allclose(model.cluster_centers_, peer.cluster_centers_)
        assert model.inertia_ == pytest.approx(peer.inertia_)


def test_the_start_finds_a_few_far_rows_in_a_large_table():
    points = np.random.default_rng(0).normal(size=(60_000, 2))
    points[31_001:31_004] += 1e4
    assert wu.KMeans(3, random_state=0).fit(points).cluster_centers_.max() > 9e3


def test_an_empty_cluster_starts_again():
    assert len(set(wu.KMeans(3, init=np.array([X[0], X[1], X[0] + 1e5])).fit_predict(X))) == 3


@pytest.mark.parametrize(
    "model", [wu.KMeans(5), wu.KMeans(5, init="random", random_state=0), wu.GaussianMixture(5)]
)
def test_three_distinct_points_make_three_clusters(model):
    points = np.tile([[0.1, 1.0], [5.3, 1.0], [9.7, 1.0]], (10, 1))
    with pytest.warns(wu.WeighupWarning, match="only 3 distinct rows"):
        model.fit(points)
    assert sorted(model.predict(points)[:3]) == [0, 1, 2]
    np.testing.assert_allclose(model.predict_dist(points).mean().max(axis=1), 1)
    with pytest.raises(wu.InputError, match="more than n_samples=3"):
        model.fit(points[:3])


@pytest.mark.filterwarnings("ignore:Best performing initialization")
@pytest.mark.parametrize("shape", ["full", "tied", "diag", "spherical"])
def test_em_takes_scikit_learns_steps_and_never_falls(shape):
    start = {
        "full": [np.eye(5)] * 3,
        "tied": np.eye(5),
        "diag": np.ones((3, 5)),
        "spherical": np.ones(3),
    }[shape]
    options = {
        "means_init": X[:3],
        "weights_init": [0.2, 0.3, 0.5],
        "precisions_init": np.array(start) / 9,
        "tol": 0,
        "max_iter": 15,
    }
    ours, theirs = (
        library.GaussianMixture(3, covariance_type=shape, **options).fit(X)
        for library in (wu, mixture)
    )
    for name in (
        "weights_",
        "means_",
        "covariances_",
        "precisions_",
        "precisions_cholesky_",
        "lower_bound_",
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-9)
    for method in ("predict_proba", "score_samples", "bic", "aic"):
        np.testing.assert_allclose(
            getattr(ours, method)(X), getattr(theirs, method)(X), rtol=1e-6, atol=1e-9
        )
    assert np.diff(ours.lower_bounds_).min() > -1e-12


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-6, 0), (1, 1.7e9)])
def test_bic_finds_the_components_in_any_units(unit, offset):
    points = (
        datasets.make_blobs(600, centers=[[0, 0], [7, 0], [0, 7], [7, 7]], random_state=0)[0] * unit
        + offset
    )
    model = wu.GaussianMixture("auto", random_state=0).fit(points)
    assert model.n_components_ == 4
    np.testing.assert_allclose(model.sample(20_000)[0].std(axis=0), points.std(axis=0), rtol=0.03)


@pytest.mark.parametrize("model", [wu.KMeans(1), wu.GaussianMixture()])
def test_one_cluster_from_batches_is_the_whole_tables(model):
    for rows in np.array_split(X, 5):
        model.partial_fit(rows)
    np.testing.assert_allclose(
        getattr(model, "means_", None) if hasattr(model, "means_") else model.cluster_centers_,
        [X.mean(axis=0)],
    )
    if hasattr(model, "covariances_"):
        np.testing.assert_allclose(model.covariances_[0], np.cov(X.T, ddof=0), atol=1e-5)


@pytest.mark.parametrize(
    "model", [wu.KernelDensity(), wu.KernelDensity(bandwidth=2.0), wu.GaussianMixture(3)]
)
def test_a_density_integrates_to_one(model):
    axis = np.linspace(-45, 45, 150)
    grid = np.stack(np.meshgrid(axis, axis), axis=2).reshape(-1, 2)
    assert np.exp(model.fit(X[:, :2]).score_samples(grid)).sum() * (90 / 149) ** 2 == pytest.approx(
        1, abs=1e-4
    )


def test_kernel_densities_are_scipys_and_scikit_learns_even_far_away():
    queries, weight = np.vstack([X[:20], X[:3] * 100]), np.linspace(0.1, 2, 700)
    for rule in ("scott", "silverman"):
        ours = wu.KernelDensity(bandwidth=rule).fit(X, sample_weight=weight)
        np.testing.assert_allclose(
            ours.score_samples(queries),
            stats.gaussian_kde(X.T, rule, weight).logpdf(queries.T),
            rtol=1e-8,
        )
    ours, theirs = (library.KernelDensity(bandwidth=3.0).fit(X) for library in (wu, neighbors))
    np.testing.assert_allclose(ours.score_samples(X[:20]), theirs.score_samples(X[:20]))
    np.testing.assert_allclose(ours.sample(40_000, 0).var(axis=0), X.var(axis=0) + 9, rtol=0.04)


def test_metres_and_millimetres_give_one_density():
    metres, millimetres = (
        wu.KernelDensity().fit(X * unit).score_samples(X * unit) for unit in (1, 1000)
    )
    np.testing.assert_allclose(metres, millimetres + 5 * np.log(1000))


def test_the_automatic_bandwidth_beats_scotts_on_two_far_peaks():
    known, unseen = (
        np.random.default_rng(0).normal(size=(2, 600, 1)) + 30 * (np.arange(600) % 2)[:, None]
    )
    assert (
        wu.KernelDensity().fit(known).score(unseen)
        > wu.KernelDensity(bandwidth="scott").fit(known).score(unseen) + 300
    )
    assert np.isfinite(
        wu.KernelDensity().fit(np.c_[known.round(), 0 * known]).score(np.c_[unseen, unseen])
    )


def test_outlier_factors_are_scikit_learns():
    ours, theirs = (
        library.LocalOutlierFactor(novelty=True, contamination=0.05).fit(X)
        for library in (wu, neighbors)
    )
    np.testing.assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    np.testing.assert_allclose(
        ours.decision_function(X[:50] * 1.3), theirs.decision_function(X[:50] * 1.3), atol=1e-8
    )


def test_planted_outliers_come_first_despite_copies():
    points = np.vstack([X[:3] + 40, X, np.tile(X[9], (60, 1))])
    assert set(wu.LocalOutlierFactor().fit(points).negative_outlier_factor_.argsort()[:3]) == {
        0,
        1,
        2,
    }
    assert (wu.LocalOutlierFactor().fit_predict(np.ones((30, 2))) == 1).all()


@pytest.mark.parametrize("clusters", [1, 3])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_row_that_is_no_number_gets_no_cluster(clusters, bad):
    X = np.random.default_rng(0).normal(size=(40_000, 4))
    model = wu.KMeans(clusters, random_state=0).fit(X[:300])
    X[39_000, 2] = bad
    with pytest.raises(wu.InputError, match="row 39000, column 2"):
        model.predict(X)
