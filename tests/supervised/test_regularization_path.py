"""Lasso, ridge paths and wide tables."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model

import weighup as wu


def simulated(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    X = (random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))) * (
        random.random((rows, columns)) < 0.6
    )
    return X, X[:, :3] @ [1.0, -0.8, 0.5][: min(columns, 3)] + random.normal(size=rows)


def assert_optimal(gradient, coef, strength):
    """The conditions for a lasso's minimum, which prove it one."""
    np.testing.assert_allclose(gradient[coef != 0], -strength * np.sign(coef[coef != 0]), rtol=2e-3)
    assert np.abs(gradient).max() <= strength * 1.002


@given(st.integers(3, 60), st.integers(1, 120), st.booleans(), st.booleans())
def test_a_lasso_path_is_optimal_on_any_shape_even_with_repeated_columns(
    rows, columns, sparse, intercept
):
    X, y = simulated(rows, columns, seed=rows)
    X, weight = np.c_[X, X[:, :2], np.zeros(rows)], 1 + np.arange(rows) % 3
    model = wu.LinearRegression("lasso", standardize=False, fit_intercept=intercept)
    path = wu.regularization_path(
        model, scipy.sparse.csr_array(X) if sparse else X, y, sample_weight=weight
    )
    for strength, coef, level in zip(
        path.strengths[::9], path.coef[::9], path.intercept[::9], strict=True
    ):
        assert_optimal(weight * (X @ coef + level - y) @ X, coef, strength)


@pytest.mark.parametrize("shape", [(200, 20), (50, 700)])
def test_a_lasso_path_equals_scikit_learns_in_the_order_given(shape):
    X, y = simulated(*shape)
    strengths = np.array([5.0, 40.0, 1.0])
    path = wu.regularization_path(wu.LinearRegression("lasso", standardize=False), X, y, strengths)
    for strength, coef in zip(strengths, path.coef, strict=True):
        np.testing.assert_allclose(
            coef, linear_model.LassoLars(strength / len(y)).fit(X, y).coef_, atol=1e-7
        )


@pytest.mark.parametrize("shape", [(300, 12), (80, 400)])
@pytest.mark.parametrize("family", ["binary", "multinomial", "poisson", "ordinal"])
def test_every_familys_lasso_is_optimal(shape, family):
    X, score = simulated(*shape)
    y = np.digitize(score, [0] if family == "binary" else [-1, 1])
    kind = {"poisson": wu.PoissonRegression, "ordinal": wu.OrdinalRegression}.get(
        family, wu.LogisticRegression
    )
    model = kind("lasso", strength=4.0, standardize=False).fit(X, y)
    mean = model.predict_dist(X).mean()
    if family == "ordinal":
        slopes = mean.cumsum(axis=1)[np.arange(len(y)), y] * -2 + mean[np.arange(len(y)), y] + 1
    else:
        slopes = (
            mean - y
            if family == "poisson"
            else (mean - np.eye(y.max() + 1)[y])[:, -len(model.coef_) :]
        )
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size
    assert_optimal(slopes.T @ X, model.coef_, 4.0)


@pytest.mark.parametrize("shape", [(300, 30), (100, 400)])
def test_the_chosen_lasso_is_that_of_the_same_five_folds(shape):
    X, y = simulated(*shape)
    model = wu.LinearRegression("lasso", standardize=False)
    fold = (np.arange(len(y)) * 0.6180339887498949 % 1 * 5).astype(int)
    folds = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(5)]
    alphas = wu.regularization_path(model, X, y).strengths / len(y)
    oracle = linear_model.LassoCV(alphas=alphas[:70], cv=folds, tol=1e-9, max_iter=50_000).fit(X, y)
    assert model.fit(X, y).strength_ / len(y) == pytest.approx(oracle.alpha_)
    np.testing.assert_allclose(model.coef_, oracle.coef_, atol=1e-5)


def test_a_chosen_logistic_lasso_finds_the_columns_that_matter():
    X, score = simulated(600, 60)
    coef = wu.LogisticRegression("lasso").fit(X, score > 0).coef_[0]
    assert set(np.argsort(-np.abs(coef))[:3]) == {0, 1, 2}
    assert np.count_nonzero(coef) < 30


@pytest.mark.parametrize("shape", [(100, 10), (60, 900)])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_ridge_and_its_path_equal_scikit_learn_tall_or_wide(shape, layout):
    X, y = simulated(*shape)
    options, weight = {"prior": "ridge", "standardize": False}, 1 + np.arange(len(y)) % 3
    expected = linear_model.Ridge(30.0).fit(X, y, weight)
    model = wu.LinearRegression(strength=30.0, **options).fit(layout(X), y, weight)
    np.testing.assert_allclose(
        [model.intercept_, *model.coef_], [expected.intercept_, *expected.coef_], atol=1e-10
    )
    np.testing.assert_allclose(
        wu.regularization_path(model, layout(X), y, [1, 30], weight).coef[1],
        expected.coef_,
        atol=1e-10,
    )
    path = wu.regularization_path(wu.LogisticRegression(**options), layout(X), y > 0, [1, 30])
    np.testing.assert_allclose(
        path.coef[1],
        linear_model.LogisticRegression(C=1 / 30, tol=1e-10).fit(X, y > 0).coef_[0],
        atol=1e-5,
    )


@pytest.mark.parametrize("shape", [(8, 20), (60, 900)])
def test_more_columns_than_rows_give_the_shortest_exact_fit(shape):
    X, y = simulated(*shape)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(
        wu.LinearRegression().fit(X, y).coef_ * X.std(axis=0),
        np.linalg.pinv(Z, 1e-10) @ y,
        atol=1e-9,
    )


def test_a_wide_ridge_is_chosen_as_scikit_learn_would():
    X, y = simulated(500, 900)
    y = y + X.mean(axis=1)
    model = wu.LinearRegression("ridge", standardize=False).fit(X, y)
    grid = model.strength_ * 10 ** np.arange(-3, 3.1, 0.5)
    assert linear_model.RidgeCV(grid).fit(X, y).alpha_ == pytest.approx(model.strength_)
