"""Poisson and ordinal regression

Maximum likelihood on simulated tables, of which the dense ones have correlation 0.3. The answer is
the loss, within 1e-8. Peers: scikit-learn's two solvers and glum for Poisson, and statsmodels for
ordinal. Several classes are under logistic regression.

A pass over a sparse table takes as long as SciPy's, and gathering into vector lanes was no quicker.
With 100 columns, weighup then spends 40% of its time on the standard errors.
"""

from functools import partial

import numpy as np
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import PoissonRegressor
from statsmodels.miscmodels.ordinal_model import OrderedModel

import weighup as wu
from benchmarks import simulated
from benchmarks.logistic import TOLERANCES
from benchmarks.race import HEADER, Race


def poisson(X, remark=""):
    y = np.random.default_rng(5).poisson(np.exp(simulated.signal(X, 0.7)))
    peers = {
        f"scikit-learn {solver}": [
            partial(PoissonRegressor(alpha=0, solver=solver, tol=tol).fit, X, y)
            for tol in TOLERANCES
        ]
        for solver in ("lbfgs", "newton-cholesky")
    }
    peers["glum"] = [
        partial(GeneralizedLinearRegressor(family="poisson", gradient_tol=tol).fit, X, y)
        for tol in TOLERANCES
    ]

    def loss(model):
        eta = X @ model.coef_ + model.intercept_
        return np.sum(np.exp(eta) - y * eta + y)

    task = f"Poisson, {X.shape[0]:,} × {X.shape[1]:,}{remark}"
    return Race(task, partial(wu.PoissonRegression().fit, X, y), peers, loss, 2).row()


def ordinal(rows, count):
    X = simulated.columns(rows, count, 0.3)
    y = np.digitize(
        simulated.signal(X) + np.random.default_rng(5).logistic(size=rows), [-2, -0.5, 0.5, 2]
    )

    def theirs(method):
        return (
            OrderedModel(y, X, distr="logit")
            .fit(method=method, maxiter=500, disp=0, skip_hessian=True)
            .predict
        )

    def loss(predict):
        return -np.log(predict(X)[np.arange(rows), y]).sum()

    peers = {f"statsmodels {method}": [partial(theirs, method)] for method in ("bfgs", "lbfgs")}
    return Race(
        f"ordinal, {rows:,} × {count}",
        lambda: wu.OrdinalRegression().fit(X, y).predict_proba,
        peers,
        loss,
        2,
    ).row()


def table():
    yield HEADER
    for shape in [(300_000, 50), (8000, 80), (1000, 20)]:
        yield poisson(simulated.columns(*shape, 0.3))
    yield poisson(simulated.scattered(30_000, 100, 0.3), ", sparse, 30% filled")
    yield poisson(simulated.scattered(100_000, 1000, 0.02), ", sparse, 2% filled")
    yield ordinal(20_000, 20)
    yield ordinal(1000, 10)
