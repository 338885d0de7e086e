"""Lasso

On simulated tables with correlation 0.3, in which 20 columns matter. A path has 100 strengths, and
its answer is their summed objective, within 1e-6. By folds, the answer is the squared error on new
rows, within 0.5%. Peers: scikit-learn's `lasso_path` and `lars_path`, and celer.
"""

from functools import partial

import celer
import numpy as np
from sklearn import linear_model

import weighup as wu
from benchmarks import simulated
from benchmarks.race import HEADER, Race

TOLERANCES = [1e-3, 1e-4, 1e-5, 1e-6]


def table_of(rows, count):
    X = simulated.columns(rows, count, 0.3)
    return X, simulated.signal(X[:, :20]) + np.random.default_rng(5).standard_normal(rows)


def path(rows, count, smallest, target):
    X, y = table_of(rows, count)
    alphas = np.abs(y @ X).max() / rows * np.geomspace(1, smallest, 100)
    model = wu.LinearRegression("lasso", standardize=False, fit_intercept=False)

    def lars():
        gram = {"Gram": X.T @ X, "Xy": y @ X} if rows > count else {}
        knots, _, coef = linear_model.lars_path(
            X, y, method="lasso", alpha_min=alphas[-1], max_iter=10_000, **gram
        )
        places = np.interp(-alphas, -knots, np.arange(len(knots)))
        low = places.astype(int).clip(max=len(knots) - 2)
        return coef.T[low] + (places - low)[:, None] * (coef.T[low + 1] - coef.T[low])

    def objective(coef):
        return np.sum((y - coef @ X.T) ** 2) / (2 * rows) + alphas @ np.abs(coef).sum(axis=1)

    peers = {
        "`lars_path`": [lars],
        "`lasso_path`": [
            lambda tol=tol: linear_model.lasso_path(X, y, alphas=alphas, tol=tol)[1].T
            for tol in TOLERANCES
        ],
    }
    if rows < count:
        peers["celer"] = [
            lambda tol=tol: celer.celer_path(X, y, "lasso", alphas=alphas, tol=tol)[1].T
            for tol in TOLERANCES
        ]
    ours = partial(wu.regularization_path, model, X, y, rows * alphas)
    return Race(
        f"path, {rows:,} × {count:,}", lambda: ours().coef, peers, objective, target, 1e-6
    ).row()


def by_folds(rows, count):
    X, y = table_of(2 * rows, count)
    ours, peer = (
        partial(model.fit, X[:rows], y[:rows])
        for model in (wu.LinearRegression("lasso"), linear_model.LassoCV())
    )
    return Race(
        f"by 5 folds, {rows:,} × {count}",
        ours,
        {"`LassoCV`": [peer]},
        lambda m: np.sum((y[rows:] - m.predict(X[rows:])) ** 2),
        8,
        5e-3,
    ).row()


def logistic(rows, count):
    X, score = table_of(rows, count)
    y, strength = score > 0, rows / 200

    def objective(model):
        return (
            np.logaddexp(0, (1 - 2 * y) * (X @ model.coef_[0])).sum()
            + strength * np.abs(model.coef_).sum()
        )

    make = partial(
        linear_model.LogisticRegression,
        C=1 / strength,
        l1_ratio=1,
        solver="liblinear",
        fit_intercept=False,
    )
    peers = {"liblinear": [partial(make(tol=tol).fit, X, y) for tol in TOLERANCES]}
    ours = partial(
        wu.LogisticRegression(
            "lasso", strength=strength, standardize=False, fit_intercept=False
        ).fit,
        X,
        y,
    )
    return Race(f"logistic, {rows:,} × {count}", ours, peers, objective, 2, 1e-6).row()


def table():
    yield HEADER
    yield path(50_000, 500, 1e-3, 2)
    yield path(500, 20_000, 1e-2, 4)
    yield by_folds(50_000, 500)
    yield logistic(20_000, 400)
