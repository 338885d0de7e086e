"""Logistic regression

On simulated tables unless named, with a ridge strength of 1 where none is chosen. The answer is
the objective, within 1e-8; where the penalty is chosen it is the loss on new rows, within 0.1%.
Peers: scikit-learn's lbfgs, newton-cg and newton-cholesky, and glum.
"""

from functools import partial

import numpy as np
import scipy.sparse
from glum import GeneralizedLinearRegressor
from scipy.special import log_softmax
from sklearn import datasets, linear_model

import weighup as wu
from benchmarks import simulated
from benchmarks.race import HEADER, Race

TOLERANCES = [1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8]


def log_loss(X, y, model):
    eta = X @ np.atleast_2d(model.coef_).T.astype(float) + model.intercept_
    eta = np.c_[np.zeros(len(eta)), eta] if eta.shape[1] == 1 else eta
    return -log_softmax(eta, axis=1)[np.arange(len(y)), y].sum()


def fixed(task, X, y, target, solvers=("lbfgs", "newton-cg", "newton-cholesky")):
    make = partial(linear_model.LogisticRegression, max_iter=2000)
    peers = {
        f"scikit-learn {solver}": [
            partial(make(solver=solver, tol=tol).fit, X, y) for tol in TOLERANCES
        ]
        for solver in solvers
    }
    if y.max() == 1 and "newton-cholesky" in solvers:
        make = partial(GeneralizedLinearRegressor, family="binomial", alpha=1 / len(y), l1_ratio=0)
        peers["glum"] = [partial(make(gradient_tol=tol).fit, X, y) for tol in TOLERANCES]
    ours = partial(wu.LogisticRegression("ridge", strength=1.0, standardize=False).fit, X, y)
    return Race(
        task, ours, peers, lambda m: log_loss(X, y, m) + np.sum(m.coef_**2) / 2, target
    ).row()


def chosen(rows, count):
    X = simulated.columns(2 * rows, count)
    y = simulated.classes(X)
    make = partial(
        linear_model.LogisticRegressionCV,
        Cs=20,
        l1_ratios=[0],
        scoring="neg_log_loss",
        use_legacy_attributes=False,
    )
    peers = {
        f"LogisticRegressionCV {solver}": [partial(make(solver=solver).fit, X[:rows], y[:rows])]
        for solver in ("lbfgs", "newton-cholesky")
    }
    ours = partial(wu.LogisticRegression("ridge").fit, X[:rows], y[:rows])
    loss = partial(log_loss, X[rows:], y[rows:])
    return Race(f"penalty chosen, {rows:,} × {count}", ours, peers, loss, 8, 1e-3).row()


def table():
    yield HEADER
    for rows, count, correlation, target in [
        (500_000, 100, 0, 5),
        (500_000, 100, 0.5, 5),
        (2_000_000, 10, 0.3, 5),
        (10_000, 500, 0.3, 2),
        (1000, 20, 0, 2),
    ]:
        X = simulated.columns(rows, count, correlation)
        task = f"{rows:,} × {count}" + (f", correlation {correlation}" if correlation else "")
        yield fixed(task, X, simulated.classes(X), target)
    X = np.asfortranarray(simulated.columns(300_000, 60, 0.3))
    yield fixed("300,000 × 60, stored by column as a frame is", X, simulated.classes(X), 5)
    X = simulated.columns(100_000, 50, 0.3)
    yield fixed("100,000 × 50, 8 classes", X, simulated.classes(X, 8), 2)
    X = scipy.sparse.random_array((100_000, 20_000), density=0.002, format="csr", rng=0)
    yield fixed("100,000 × 20,000, sparse", X, simulated.classes(X), 2, ("lbfgs", "newton-cg"))
    yield fixed("breast cancer (real), 569 × 30", *datasets.load_breast_cancer(return_X_y=True), 2)
    yield chosen(20_000, 100)
