"""Least squares and ridge

On simulated tables. The answer is the squared error, within 1e-8; where the penalty is chosen, from
20 or more, it is that on new rows, within 0.5%. Peers: SciPy's gelsy and scikit-learn. Its
`Ridge(0)` solves the normal equations, which is quick but loses half the digits. On a sparse table
it iterates, and gives no standard errors, for which weighup factorises the columns' Gram matrix.
"""

from functools import partial

import numpy as np
import scipy.linalg
from sklearn import linear_model

import weighup as wu
from benchmarks import simulated
from benchmarks.race import HEADER, Race


def outcome(X):
    return simulated.signal(X) + np.random.default_rng(5).standard_normal(X.shape[0])


def coefficients(model, X, y):
    return model.fit(X, y).coef_


def plain(task, X, target, peers):
    y = outcome(X)
    known = {
        "SciPy gelsy": lambda: scipy.linalg.lstsq(X, y, lapack_driver="gelsy")[0],
        "scikit-learn": partial(
            coefficients, linear_model.LinearRegression(fit_intercept=False, tol=0), X, y
        ),
        "scikit-learn `Ridge(0)`": partial(
            coefficients, linear_model.Ridge(0, fit_intercept=False, copy_X=False), X, y
        ),
    }
    ours = partial(coefficients, wu.LinearRegression(fit_intercept=False), X, y)
    return Race(
        task,
        ours,
        {name: [known[name]] for name in peers},
        lambda b: np.sum((y - X @ b) ** 2),
        target,
    ).row()


def sparse(task, X):
    y = outcome(X)
    peer = [partial(linear_model.LinearRegression(tol=tol).fit, X, y) for tol in (1e-4, 1e-6, 1e-8)]
    ours = partial(wu.LinearRegression().fit, X, y)
    return Race(
        task, ours, {"scikit-learn": peer}, lambda m: np.sum((y - m.predict(X)) ** 2), 2
    ).row()


def ridge(rows, count, target):
    X = simulated.columns(2 * rows, count, 0.3)
    y = outcome(X)
    ours, peer = wu.LinearRegression("ridge"), linear_model.RidgeCV(np.geomspace(1e-3, 1e6, 20))
    fits = [partial(model.fit, X[:rows], y[:rows]) for model in (ours, peer)]
    task = f"ridge by leave-one-out, {rows:,} × {count:,}"
    return Race(
        task,
        fits[0],
        {"`RidgeCV`": fits[1:]},
        lambda m: np.sum((y[rows:] - m.predict(X[rows:])) ** 2),
        target,
        5e-3,
    ).row()


def table():
    yield HEADER
    exact, X = ["SciPy gelsy", "scikit-learn"], simulated.columns(1_000_000, 100)
    yield plain("1,000,000 × 100", X, 10, exact)
    yield plain("1,000,000 × 100, against the normal equations", X, 2, ["scikit-learn `Ridge(0)`"])
    rotation = np.linalg.qr(simulated.columns(100, 100))[0]
    yield plain(
        "300,000 × 100, condition 1e9",
        X[:300_000] * np.geomspace(1, 1e-9, 100) @ rotation,
        3,
        exact,
    )
    yield plain("1,000 × 20, against scikit-learn", simulated.columns(1000, 20), 2, exact[1:])
    yield sparse("30,000 × 120 sparse dummies of 6 categories", simulated.dummies(30_000, 6, 20))
    yield sparse("30,000 × 600 sparse dummies of 12 categories", simulated.dummies(30_000, 12, 50))
    yield sparse("100,000 × 1,000, sparse, 2% filled", simulated.scattered(100_000, 1000, 0.02))
    yield ridge(100_000, 200, 10)
    yield ridge(500, 20_000, 2)
