"""Learning without labels

On simulated tables unless named. Answers: for PCA the variance left over, within 1e-6; for k-means
the inertia and for mixtures the likelihood, within 1e-6 from one start and 1% from each library's
own; densities, outlier factors and kernel components within 1e-6; modularity within 3%.
"""

from functools import partial

import networkx
import numpy as np
from scipy import stats
from sklearn import cluster, datasets, decomposition, mixture, neighbors

import weighup as wu
from benchmarks import simulated
from benchmarks.race import HEADER, Race


def blobs(rows, count, centres, spread):
    random = np.random.default_rng(3)
    means = spread * random.standard_normal((centres, count))
    return simulated.columns(rows, count) + means[random.integers(centres, size=rows)]


def pca(task, X, solvers, target):
    total = X.var(axis=0).sum()
    peers = {
        f"scikit-learn {s}": [partial(decomposition.PCA(10, svd_solver=s).fit, X)] for s in solvers
    }
    return Race(
        f"PCA, {task}",
        partial(wu.PCA(10).fit, X),
        peers,
        lambda m: total - (X @ m.components_.T).var(axis=0).sum(),
        target,
        1e-6,
    ).row()


def kmeans(task, X, count, target, given=True):
    options = {"init": X[:count], "max_iter": 50, "tol": 0} if given else {"random_state": 0}
    peers = {
        f"scikit-learn {a}": [partial(cluster.KMeans(count, algorithm=a, **options).fit, X)]
        for a in ("lloyd", "elkan")
    }
    ours = partial(wu.KMeans(count, **options).fit, X)
    return Race(
        f"k-means, {task}", ours, peers, lambda m: m.inertia_, target, 1e-6 if given else 0.01
    ).row()


def gaussians(task, X, count, target):
    start = {
        "weights_init": np.full(count, 1 / count),
        "means_init": X[:count],
        "precisions_init": [np.eye(X.shape[1])] * count,
    }
    options = start | {
        "max_iter": 20,
        "tol": 0,
        "reg_covar": 1e-6,
        "init_params": "random_from_data",
    }
    peers = {"scikit-learn": [partial(mixture.GaussianMixture(count, **options).fit, X)]}
    return Race(
        f"mixture, {task}",
        partial(wu.GaussianMixture(count, **options).fit, X),
        peers,
        lambda m: -m.lower_bound_,
        target,
        1e-6,
    ).row()


def same(task, ours, name, theirs, target):
    return Race(
        task, ours, {name: [theirs]}, lambda values: np.abs(values).sum(), target, 1e-6
    ).row()


def table():
    yield HEADER
    yield pca("1,000,000 × 100", simulated.columns(1_000_000, 100, 0.3), ["covariance_eigh"], 3)
    wide = simulated.columns(500, 100_000) + simulated.columns(500, 10, seed=1) @ simulated.columns(
        10, 100_000, seed=2
    )
    yield pca("500 × 100,000", wide, ["randomized", "arpack"], 3)
    digits = datasets.load_digits().data
    yield pca("digits (real), 1,797 × 64", digits, ["covariance_eigh"], 2)
    X = blobs(200_000, 32, 50, 0.5)
    yield kmeans("200,000 × 32, k = 50, 50 steps", X, 50, 3)
    yield kmeans("the same with k-means++", X, 50, 3, given=False)
    yield kmeans("1,000,000 × 3, k = 8", blobs(1_000_000, 3, 8, 2), 8, 2)
    yield kmeans("digits (real), k = 10", digits, 10, 2)
    yield gaussians("100,000 × 10, k = 10", blobs(100_000, 10, 10, 1), 10, 15)
    yield gaussians("10,000 × 60, k = 4", blobs(10_000, 60, 4, 0.5), 4, 2)
    X = blobs(20_000, 3, 5, 2)
    yield same(
        "density, 20,000 × 3",
        lambda: wu.KernelDensity(bandwidth="scott").fit(X).score_samples(X),
        "SciPy",
        lambda: np.log(stats.gaussian_kde(X.T)(X.T)),
        10,
    )
    Z = blobs(30_000, 12, 5, 2)

    def factors(library):
        return lambda: library.LocalOutlierFactor().fit(Z).negative_outlier_factor_

    def curved(library):
        return lambda: library.KernelPCA(5, kernel="rbf").fit_transform(Z[:3000])

    yield same("outlier factor, 30,000 × 12", factors(wu), "scikit-learn", factors(neighbors), 2)
    yield same("kernel PCA, 3,000 × 12", curved(wu), "scikit-learn", curved(decomposition), 2)
    graph = networkx.planted_partition_graph(100, 100, 0.1, 0.0003, seed=0)

    def ours():
        found = wu.communities(graph)
        return [np.flatnonzero(found.labels == k).tolist() for k in np.unique(found.labels)]

    peers = {"NetworkX Louvain": [partial(networkx.community.louvain_communities, graph, seed=0)]}
    yield Race(
        "communities, 10,000 nodes",
        ours,
        peers,
        lambda c: -networkx.community.modularity(graph, c),
        2,
        0.03,
    ).row()
