import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
from scipy import integrate, special, stats
from sklearn import linear_model

import weighup as wu

MODELS = [wu.LinearRegression, wu.LogisticRegression]


def simulated(rows=300, columns=5, classes=2):
    random = np.random.default_rng(0)
    Z = random.normal(size=(rows, columns))
    scores = Z @ random.normal(size=(columns, classes)) / np.sqrt(columns)
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    return Z * random.uniform(0.3, 4, columns) + 2, y


@pytest.mark.parametrize(
    ("model", "oracle"), [(wu.LinearRegression, sm.OLS), (wu.LogisticRegression, sm.Logit)]
)
@pytest.mark.parametrize("intercept", [True, False])
def test_the_summary_equals_statsmodels(model, oracle, intercept):
    X, y = simulated()
    summary = (
        model(fit_intercept=intercept).fit(pd.DataFrame(X, columns=list("abcde")), y).summary()
    )
    expected = oracle(y, sm.add_constant(X) if intercept else X).fit(disp=0)
    assert summary["term"].to_list() == ["intercept"] * intercept + list("abcde")
    np.testing.assert_allclose(summary["estimate"], expected.params, rtol=1e-8)
    np.testing.assert_allclose(summary["std_error"], expected.bse, rtol=1e-5)
    # An interval's end may lie near zero, so it is its reach from the estimate that is compared.
    reaches = summary.select("low", "high").to_numpy() - expected.params[:, None]
    np.testing.assert_allclose(reaches, expected.conf_int() - expected.params[:, None], rtol=1e-5)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("solver", ["auto", "newton", "quasi-newton"])
def test_ridge_equals_scikit_learn(classes, layout, solver):
    X, y = simulated(classes=classes)
    weight = np.linspace(0.1, 2, len(y))
    options = {"strength": 7.0, "standardize": False, "solver": solver}
    exact = linear_model.LogisticRegression(C=1 / 7, solver="newton-cholesky", tol=1e-12)
    for ours, oracle in (
        (wu.LogisticRegression, exact),
        (wu.LinearRegression, linear_model.Ridge(7.0)),
    ):
        model, oracle = ours("ridge", **options).fit(layout(X), y, weight), oracle.fit(X, y, weight)
        np.testing.assert_allclose(model.coef_, oracle.coef_, atol=1e-5)
        np.testing.assert_allclose(model.intercept_, oracle.intercept_, atol=1e-4)


@pytest.mark.parametrize(("rows", "columns"), [(150_000, 30), (2000, 900)])
def test_large_fits_reach_the_optimum(rows, columns):
    X, y = simulated(rows, columns)
    X[:, 0] = np.arange(rows) % 7001 == 3  # a flag that a sample of the rows can miss
    model = wu.LogisticRegression("ridge", strength=2.0, standardize=False).fit(X, y)
    oracle = linear_model.LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-10).fit(X, y)
    ours, least = (
        np.logaddexp(0, (1 - 2 * y) * m.decision_function(X)).sum() + np.sum(m.coef_**2)
        for m in (model, oracle)
    )
    assert ours == pytest.approx(least, rel=1e-9)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.float32])
def test_a_large_fit_makes_no_copy_of_x(model, layout):
    X, y = simulated(100_000, 100)
    X = layout(X)
    model().fit(X, y)
    tracemalloc.start()
    model().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("prior", ["flat", "ridge"])
def test_a_weight_is_a_number_of_copies(model, prior):
    X, y = simulated(60)
    weight = np.arange(60) % 4
    weighted = model(prior, inference="laplace").fit(X, y, weight)
    repeated = model(prior, inference="laplace").fit(X.repeat(weight, axis=0), y.repeat(weight))
    assert weighted.strength_ == pytest.approx(repeated.strength_)
    np.testing.assert_allclose(
        weighted.summary().select("estimate", "std_error"),
        repeated.summary().select("estimate", "std_error"),
        rtol=1e-6,
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("prior", ["flat", "ridge"])
def test_units_and_origins_change_no_prediction(model, prior):
    X, y = simulated()
    X = X.round(3)
    moved = X * [1e-8, 1, 1e8, 1024, 1] + [0, 1e6, 0, 1.7e9, 0]
    beliefs = [model(prior, inference="laplace").fit(Z, y).predict_dist(Z) for Z in (X, moved)]
    np.testing.assert_allclose(beliefs[0].mean(), beliefs[1].mean(), atol=1e-7)


def test_a_flag_beside_timestamps_keeps_its_coefficient():
    random = np.random.default_rng(0)
    X = np.c_[1.7e9 + random.uniform(0, 3.15e7, 500), random.random(500) < 0.5]
    assert wu.LinearRegression().fit(X, 1e-7 * X[:, 0] + 5 * X[:, 1]).coef_ == pytest.approx(
        [1e-7, 5]
    )


def test_a_line_is_surest_where_its_data_is():
    x = np.linspace(999, 1001, 30)
    model = wu.LinearRegression(inference="laplace").fit(x[:, None], np.sin(9 * x))
    grid = np.arange(0.0, 2001.0)
    assert grid[model.predict_dist(grid[:, None]).std().argmin()] == 1000


def test_laplace_averages_the_chance_over_the_posterior():
    """Spector and Mazzeo's 32 students: whether a grade rose, by their average and a test."""
    students = sm.datasets.spector.load_pandas()
    X, y = students.exog[["GPA", "TUCE"]].to_numpy(), students.endog.to_numpy()
    fit, new = sm.Logit(y, sm.add_constant(X)).fit(disp=0), np.array([1.0, 4.0, 28.0])
    eta = stats.norm(new @ fit.params, np.sqrt(new @ fit.cov_params() @ new))
    expected = integrate.quad(lambda t: special.expit(t) * eta.pdf(t), -40, 40)[0]
    assert wu.LogisticRegression(inference="laplace").fit(X, y).predict_proba([new[1:]])[
        0, 1
    ] == pytest.approx(expected, abs=1e-3)
    assert abs(special.expit(eta.mean()) - expected) > 0.01


@pytest.mark.parametrize("rows", [300, 60_000])
def test_a_flag_that_separates_is_named_and_the_fit_stays_finite(rows):
    X, y = simulated(rows, 3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(coupon=np.arange(rows) % 20 == 0)
    y = y | frame["coupon"]
    with pytest.warns(wu.WeighupWarning, match="by 'coupon', so"):
        model = wu.LogisticRegression().fit(frame, y)
    assert 3 < model.coef_[0, 3] < 30
    rest = ~frame["coupon"].to_numpy()
    np.testing.assert_allclose(
        model.coef_[0, :3], wu.LogisticRegression().fit(X[rest], y[rest]).coef_[0], atol=0.01
    )


@pytest.mark.parametrize("model", MODELS)
def test_complementary_dummies_predict_right_and_are_marked(model):
    X, y = simulated(columns=2)
    male = np.arange(len(y)) % 3 == 0
    both, one = model().fit(np.c_[X, male, ~male], y), model().fit(np.c_[X, male], y)
    np.testing.assert_allclose(
        both.predict_dist(np.c_[X, male, ~male]).mean(),
        one.predict_dist(np.c_[X, male]).mean(),
        atol=1e-9,
    )
    assert both.summary()["identifiable"].to_list() == [False, True, True, False, False]
    np.testing.assert_allclose(
        both.summary()["std_error"][1:3], one.summary()["std_error"][1:3], rtol=1e-5
    )


def test_the_chosen_ridge_is_as_good_as_scikit_learns():
    X, y = simulated(400, 60)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    oracle = linear_model.RidgeCV(10 ** np.arange(-3, 5, 0.5)).fit(X, y)
    assert wu.LinearRegression("ridge").fit(X, y).strength_ == pytest.approx(oracle.alpha_)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("rows", [50, 40_000])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_number_is_located(model, rows, value, word):
    X, y = simulated(rows)
    fitted = model().fit(X, y)
    X[rows - 3, 2] = value
    for call in (
        lambda: model().fit(X, y),
        lambda: model("ridge").fit(scipy.sparse.csr_array(X), y),
        lambda: fitted.predict(X),
    ):
        with pytest.raises(wu.InputError, match=f"{word} in row {rows - 3}, column 2"):
            call()


@pytest.mark.parametrize(
    ("options", "y", "weight", "message"),
    [
        ({}, [0, 1, np.nan], None, "y contains NaN in row 2"),
        ({}, [0, 1], None, "X has 3 rows but y has 2"),
        ({}, [0, 1, 0], [1, -1, 1], "sample_weight contains -1.0 in row 1"),
        ({"prior": "l2"}, [0, 1, 0], None, "Choose one of"),
        ({"strength": 3.0}, [0, 1, 0], None, "flat prior has no strength"),
    ],
)
@pytest.mark.parametrize("model", MODELS)
def test_bad_arguments_say_what_to_do(model, options, y, weight, message):
    with pytest.raises(wu.InputError, match=message):
        model(**options).fit([[0.0], [1.0], [2.0]], y, weight)


def test_a_full_set_of_dummies_beside_timestamps_has_one_answer_dense_or_sparse():
    random = np.random.default_rng(0)
    X = np.c_[random.normal(1.7e9, 1e4, 3000), np.eye(9)[random.integers(9, size=3000)]]
    y = X[:, 0] / 1e4 + X[:, 5] + random.normal(size=3000)
    reduced = wu.LinearRegression().fit(X[:, :-1], y)
    for table in (X, scipy.sparse.csr_array(X)):
        slopes = wu.LinearRegression().fit(table, y).coef_
        np.testing.assert_allclose(slopes[0], reduced.coef_[0], rtol=1e-13)
        np.testing.assert_allclose(slopes[1:-1] - slopes[-1], reduced.coef_[1:], atol=1e-13)


@pytest.mark.parametrize("intercept", [True, False])
def test_full_sets_of_sparse_dummies_are_solved_without_a_dense_row(intercept, monkeypatch):
    random = np.random.default_rng(0)
    X = np.hstack([np.eye(levels)[random.integers(levels, size=2000)] for levels in (3, 9, 30)])
    y = X @ random.normal(size=42) + random.normal(size=2000)
    weight = random.uniform(0.5, 2, 2000)
    root = np.sqrt(weight)
    expected = X @ np.linalg.lstsq(X * root[:, None], y * root)[0]

    with monkeypatch.context() as patch:
        patch.delattr("weighup.data.source.Block.dense_parts")
        model = wu.LinearRegression(fit_intercept=intercept)
        model.fit(scipy.sparse.csr_array(X), y, weight)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-11)
