"""Exact nearest neighbours

Building the index and finding 10 neighbours, on simulated normal points unless named. The answer
is the sum of the distances, within 1e-6. faiss works in float32, so it is not exact. Peers:
pykdtree, SciPy's KDTree, faiss's flat index and scikit-learn. A search alone has its index ready.
"""

import os
from functools import partial

import numpy as np
from pykdtree.kdtree import KDTree
from scipy import spatial
from sklearn import datasets, neighbors

import weighup as wu
from benchmarks import simulated
from benchmarks.race import HEADER, Race
from weighup.numerics.simd import LANES

os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if LANES == 8 else "Haswell"
import faiss  # whose own OpenBLAS misreads recent CPUs

K = 10


def by_faiss(X):
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    return lambda Q: index.search(Q, K)[1]


def builders(X):
    """Each returns its search, which returns row numbers."""

    def estimator(model):
        return partial(model.fit(X).kneighbors, return_distance=False)

    def tree(kind, **options):
        built = kind(X)
        return lambda Q: built.query(Q, K, **options)[1]

    peers = {"faiss": lambda: by_faiss(X)} if X.shape[1] > 4 else {}
    if X.shape[1] <= 10:
        peers |= {
            "pykdtree": partial(tree, KDTree),
            "SciPy": partial(tree, spatial.KDTree, workers=-1),
        }
    if X.size < 4e6 and X.shape[1] > 4:
        peers["scikit-learn"] = lambda: estimator(neighbors.NearestNeighbors(n_neighbors=K))
    return lambda: estimator(wu.NearestNeighbors(n_neighbors=K)), peers


def race(task, X, Q, target, ready=False):
    ours, peers = builders(X)

    def run(build):
        return partial(build(), Q) if ready else lambda: build()(Q)

    def loss(found):
        return np.linalg.norm(X[found[:200]] - Q[:200, None], axis=2).sum()

    return Race(
        task, run(ours), {name: [run(b)] for name, b in peers.items()}, loss, target, 1e-6
    ).row()


def table():
    yield HEADER
    for rows, count, queries, target in [
        (1_000_000, 3, 100_000, 4),
        (200_000, 8, 20_000, 2),
        (100_000, 16, 10_000, 2.5),
        (100_000, 32, 10_000, 2.5),
        (60_000, 784, 2000, 2),
    ]:
        X, Q = simulated.columns(rows, count), simulated.columns(queries, count, seed=1)
        yield race(f"{rows:,} × {count}, {queries:,} queries", X, Q, target)
        for few in (1, 100) if count in (3, 32) else ():
            yield race(f"{rows:,} × {count}, a search alone for {few}", X, Q[:few], 2, ready=True)
    X, y = datasets.load_digits(return_X_y=True)

    def classify(kind):
        return lambda: kind().fit(X[:1200], y[:1200]).predict(X[1200:])

    peers = {"scikit-learn": [classify(neighbors.KNeighborsClassifier)]}
    task = "classifying digits (real), 1,797 × 64"
    yield Race(
        task,
        classify(wu.KNeighborsClassifier),
        peers,
        lambda g: 1 + np.mean(g != y[1200:]),
        2,
        0.005,
    ).row()
