"""Perceptron, SVM, LDA and cross-validation

On simulated tables unless named, beside scikit-learn with each solver that applies. An SVM's answer
is its objective, within 1e-6. Otherwise it is the accuracy: within 1 point, or 6 for the
perceptron, whose last step is as good as random. Cross-validation uses each library's own LDA.
"""

from functools import partial

import numpy as np
import scipy.sparse
from sklearn import datasets, discriminant_analysis, linear_model, model_selection, svm

import weighup as wu
from benchmarks import simulated
from benchmarks.race import HEADER, Race

Lda = discriminant_analysis.LinearDiscriminantAnalysis


def error(X, y, model):
    return 1 + np.mean(model.predict(X[:20_000]) != y[:20_000])


def perceptron(task, X, y, target):
    options = {"max_iter": 5, "tol": None}
    peers = {"scikit-learn": [partial(linear_model.Perceptron(**options, n_jobs=-1).fit, X, y)]}
    ours = partial(wu.Perceptron(**options).fit, X, y)
    return Race(f"perceptron, {task}", ours, peers, partial(error, X, y), target, 0.06).row()


def machine(task, X, y, loss, target):
    def objective(model):
        short = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
        size = np.sum(model.coef_**2) + np.sum(model.intercept_**2)
        return size / 2 + np.sum(short if loss == "hinge" else short**2)

    peers = {
        f"liblinear {'dual' if dual else 'primal'}": [
            partial(svm.LinearSVC(loss=loss, dual=dual, tol=tol).fit, X, y)
            for tol in ((1e-2, 1e-3, 1e-4, 1e-5, 1e-6) if loss != "hinge" else [1e-4])
        ]
        for dual in ([True] if loss == "hinge" else [False, True][: 1 + (X.shape[1] > 1000)])
    }
    ours = partial(wu.LinearSVC(loss=loss).fit, X, y)
    return Race(
        f"SVM, {loss.replace('_', ' ')}, {task}", ours, peers, objective, target, 1e-6
    ).row()


def discriminant(task, X, y, solvers=("svd", "lsqr", "eigen")):
    peers = {f"scikit-learn {s}": [partial(Lda(solver=s).fit, X, y)] for s in solvers}
    ours = partial(wu.LinearDiscriminantAnalysis().fit, X, y)
    return Race(f"LDA, {task}", ours, peers, partial(error, X, y), 2, 0.01).row()


def folds(task, X, y):
    splits = model_selection.StratifiedKFold(5)
    peers = {
        "scikit-learn": [
            partial(model_selection.cross_validate, Lda(solver="lsqr"), X, y, cv=splits)
        ]
    }
    ours = partial(wu.cross_validate, wu.LinearDiscriminantAnalysis(), X, y, cv=splits)
    return Race(
        f"5 folds, {task}", ours, peers, lambda r: 2 - r["test_score"].mean(), 2, 0.01
    ).row()


def table():
    yield HEADER
    X = simulated.columns(200_000, 100)
    two, ten = simulated.classes(X), simulated.classes(X, 10)
    sparse = scipy.sparse.random_array((50_000, 20_000), density=0.002, format="csr", rng=0)
    tumours = datasets.load_breast_cancer(return_X_y=True)
    yield perceptron("200,000 × 100", X, two, 2)
    yield perceptron("200,000 × 100, 10 classes", X, ten, 3)
    yield perceptron("digits (real), 1,797 × 64", *datasets.load_digits(return_X_y=True), 2)
    yield machine("200,000 × 100", X, two, "squared_hinge", 10)
    yield machine("50,000 × 100", X[:50_000], two[:50_000], "hinge", 2)
    yield machine("50,000 × 20,000, sparse", sparse, simulated.classes(sparse), "squared_hinge", 2)
    yield machine("breast cancer (real), 569 × 30", *tumours, "squared_hinge", 2)
    yield discriminant("200,000 × 100, 10 classes", X, ten)
    yield discriminant("breast cancer (real), 569 × 30", *tumours)
    yield folds("200,000 × 100", X, two)
    yield folds("breast cancer (real), 569 × 30", *tumours)
