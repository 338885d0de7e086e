import pickle

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from scipy.optimize import minimize
from scipy.special import expit
from sklearn import datasets, discriminant_analysis, linear_model, naive_bayes, svm
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import weighup as wu

Lda = discriminant_analysis.LinearDiscriminantAnalysis


def noisy(rows, columns=4, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    chance = expit(2 * X[:, 0] - 1)
    return X, (random.random(rows) < chance) * 1, chance


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(("columns", "sparse"), [(4, False), (4, True), (150, False), (900, True)])
def test_the_svm_reaches_the_dual_optimum(loss, columns, sparse):
    X, y, _ = noisy(80, columns)
    X, C = X * (np.abs(X) > (2 if columns > 500 else 0.3)), 0.7
    signed = np.c_[X, np.ones(80)] * (2 * y - 1)[:, None]
    Q = signed @ signed.T + np.eye(80) / (2 * C) * (loss != "hinge")
    bounds = [(0, C if loss == "hinge" else None)] * 80
    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 10**5}
    dual = minimize(
        lambda a: (a @ Q @ a / 2 - a.sum(), Q @ a - 1),
        np.zeros(80),
        jac=True,
        bounds=bounds,
        options=options,
    )
    model = wu.LinearSVC(loss=loss, C=C, tol=1e-8).fit(
        scipy.sparse.csr_array(X) if sparse else X, y
    )
    line = np.append(model.coef_, model.intercept_)
    short = np.maximum(1 - signed @ line, 0)
    assert line @ line / 2 + C * np.sum(short if loss == "hinge" else short**2) == pytest.approx(
        -dual.fun, rel=1e-6
    )


@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": {0: 3}},
        {"intercept_scaling": 0.1},
        {"fit_intercept": False},
        {"penalty": "l1", "fit_intercept": False, "C": 0.02},
    ],
)
def test_the_svms_options_mean_what_scikit_learns_do(options):
    X, y = datasets.load_wine(return_X_y=True)
    ours, theirs = (
        wu.LinearSVC(**options).fit(scale(X), y),
        svm.LinearSVC(**options, tol=1e-10, max_iter=10**5).fit(scale(X), y),
    )
    np.testing.assert_allclose(
        ours.decision_function(scale(X)), theirs.decision_function(scale(X)), atol=1e-4
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_perceptron_stops_within_its_mistake_bound(seed):
    X = np.random.default_rng(seed).normal(size=(400, 5))
    X = X[np.abs(X[:, 0]) > 0.15]
    model = wu.Perceptron(fit_intercept=False, tol=None, max_iter=300).fit(X, X[:, 0] > 0)
    assert model.score(X, X[:, 0] > 0) == 1
    assert 0 < model.n_mistakes_[0] <= np.square(X).sum(axis=1).max() / 0.15**2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"average": True},
        {"penalty": "l2", "alpha": 1e-3},
        {"class_weight": {1: 2.5}, "eta0": 0.5},
    ],
)
def test_the_perceptron_takes_scikit_learns_steps(options):
    X, y = datasets.load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y, shared = scale(X)[order, :4], y[order], {"shuffle": False, "tol": None, "max_iter": 3}
    peer = linear_model.SGDClassifier(
        "perceptron", learning_rate="constant", **({"penalty": None, "eta0": 1} | shared | options)
    ).fit(X, y)
    for table in (X, scipy.sparse.csr_array(X)):
        model = wu.Perceptron(**shared, **options).fit(table, y)
        np.testing.assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [wu.Perceptron(shuffle=False, max_iter=1, average=True), wu.LinearDiscriminantAnalysis()],
)
def test_21_rows_in_batches_of_10_are_all_used(model):
    X, y, _ = noisy(21)
    streamed = type(model)(**model.get_params())
    for start in (0, 10, 20):
        streamed.partial_fit(X[start : start + 10], y[start : start + 10], classes=[0, 1])
    np.testing.assert_allclose(streamed.coef_, model.fit(X, y).coef_)
    assert streamed.predict_dist(X).mean().shape == (21, 2)


def test_a_stream_is_calibrated_on_rows_before_it_learns_them():
    X, y, chance = noisy(8000)
    model = wu.Perceptron(average=True)
    for rows in np.split(np.arange(8000), 160):
        model.partial_fit(X[rows], y[rows], classes=[0, 1])
    assert np.abs(model.predict_dist(X).prob(1) - chance).mean() < 0.03


def test_islrs_confusion_tables(shared_data):
    table = pl.read_csv(next((shared_data / "islr_default").glob("*.csv")))
    X, y = (
        np.c_[table["balance"], table["student"] == "Yes"],
        (table["default"] == "Yes").to_numpy(),
    )
    chance = wu.LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)[:, 1]
    assert np.bincount(2 * y + (chance > 0.5)).tolist() == [9644, 23, 252, 81]
    assert np.bincount(2 * y + (chance > 0.2)).tolist() == [9432, 235, 138, 195]


def test_fishers_projection_whitens_the_classes_at_any_offset():
    X, y = datasets.load_wine(return_X_y=True)
    model, peer = wu.LinearDiscriminantAnalysis().fit(X + 1e6, y), Lda().fit(X, y)
    projected = model.transform(X + 1e6)
    residuals = projected - model.transform(model.means_)[y]
    np.testing.assert_allclose(residuals.T @ residuals / (len(y) - 3), np.eye(2), atol=1e-6)
    np.testing.assert_allclose(
        model.explained_variance_ratio_, peer.explained_variance_ratio_, rtol=1e-6
    )


@pytest.mark.parametrize("columns", [20, 400])
def test_shrinkage_equals_its_formula(columns):
    X, y, _ = noisy(60, columns)
    means = np.array([X[y == k].mean(axis=0) for k in (0, 1)])
    pooled = (X - means[y]).T @ (X - means[y]) / 58
    shrunk = 0.7 * pooled + 0.3 * np.trace(pooled) / columns * np.eye(columns)
    model = wu.LinearDiscriminantAnalysis(shrinkage=0.3).fit(X, y)
    np.testing.assert_allclose(
        model.coef_[0], np.linalg.solve(shrunk, means[1] - means[0]), atol=1e-9
    )


def test_automatic_shrinkage_helps_on_few_rows():
    X, y, _ = noisy(3000, 50)
    plain, shrunk = (
        wu.LinearDiscriminantAnalysis(shrinkage=s).fit(X[:70], y[:70]).score(X, y)
        for s in (None, "auto")
    )
    assert shrunk > plain + 0.03


@pytest.mark.parametrize("load", [datasets.load_digits, datasets.load_breast_cancer])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (wu.Perceptron(average=True), linear_model.Perceptron()),
        (wu.LinearSVC(), svm.LinearSVC()),
        (wu.LinearSVC(loss="hinge"), svm.LinearSVC(loss="hinge", max_iter=10**4, random_state=0)),
        (wu.LinearDiscriminantAnalysis(), Lda()),
        (wu.LogisticRegression("ridge"), linear_model.LogisticRegression()),
    ],
)
def test_real_tables_as_accurately_as_scikit_learn(load, ours, theirs):
    X, y = load(return_X_y=True)
    train, test, known, unseen = train_test_split(scale(X), y, test_size=0.4, random_state=0)
    assert (
        ours.fit(train, known).score(test, unseen)
        >= theirs.fit(train, known).score(test, unseen) - 0.01
    )
    assert -ours.predict_dist(test).log_prob(unseen).mean() < 0.35


class Rescaled(linear_model.RidgeClassifier):
    def decision_function(self, X):
        return 1e9 * np.exp(3 * super().decision_function(X))


@pytest.mark.parametrize("rows", [3000, 30_000])
@pytest.mark.parametrize(
    "model",
    [
        wu.LinearSVC(class_weight={1: 10}),
        wu.Perceptron(average=True, eta0=1e-9),
        wu.Calibrated(Rescaled()),
        wu.Calibrated(naive_bayes.GaussianNB(priors=[0.02, 0.98])),
    ],
)
def test_calibrated_chances_are_the_true_ones(model, rows):
    X, y, chance = noisy(rows)
    assert np.abs(model.fit(X, y).predict_dist(X).prob(1) - chance).mean() < 0.03


def test_calibration_is_not_fooled_by_overfitting():
    X, y = noisy(160, 300)[0], np.arange(160) % 2
    for model in (wu.LinearSVC(), wu.Calibrated(wu.KNeighborsClassifier(1))):
        assert np.abs(model.fit(X, y).predict_dist(X).prob(1) - 0.5).mean() < 0.15


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_a_class_with_one_row_keeps_its_column(classes):
    X, y = noisy(60)[0], np.append(1 + np.arange(59) % (classes - 1), 0)
    chances = wu.Calibrated().fit(X + 4 * y[:, None], y).predict_proba(X + 4 * y[:, None])
    assert chances.shape == (60, classes)
    assert (chances.argmax(axis=1) == y).mean() > 0.8


def test_a_pickle_holds_no_rows():
    X, y, _ = noisy(2000, 30)
    assert len(pickle.dumps(wu.LinearSVC().fit(X, y))) < X.nbytes / 20


@pytest.mark.parametrize("C", [1, 30])
def test_the_svm_reaches_the_optimum_on_many_rows_of_word_counts(C):
    random, rows, words = np.random.default_rng(0), 10_000, 1000
    cells = np.repeat(np.arange(rows), 12), (words ** random.random(12 * rows)).astype(int) - 1
    X = scipy.sparse.csr_array((np.ones(12 * rows), cells), shape=(rows, words))
    signs = np.sign(X @ random.normal(size=words) + random.logistic(size=rows))
    model = wu.LinearSVC(C=C).fit(X, signs)
    pulls = 2 * C * np.maximum(1 - signs * model.decision_function(X), 0)
    # Any such pulls are a dual solution, whose value is a lower bound.
    line = np.append(model.coef_, model.intercept_)
    dual_line = np.append(pulls * signs @ X, pulls @ signs)
    primal = line @ line / 2 + pulls @ pulls / (4 * C)
    dual = pulls.sum() - dual_line @ dual_line / 2 - pulls @ pulls / (4 * C)
    assert primal - dual < 1e-4 * primal
