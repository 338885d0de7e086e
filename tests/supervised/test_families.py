"""Poisson, ordinal, multinomial and grouped outcomes, and several outcomes at once."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

import weighup as wu

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(1, 2, size=(400, 3))
SCORE, EXPOSURE = X @ [0.4, -0.3, 0.1], RANDOM.uniform(0.5, 30, 400)
COUNTS = RANDOM.poisson(EXPOSURE * np.exp(SCORE - 2))
GRADES = np.digitize(SCORE + RANDOM.logistic(size=400), [-1, 0, 1.5])


def test_poisson_equals_statsmodels():
    model = wu.PoissonRegression().fit(X, COUNTS, exposure=EXPOSURE)
    expected = sm.GLM(COUNTS, sm.add_constant(X), sm.families.Poisson(), exposure=EXPOSURE).fit(
        tol=1e-12
    )
    np.testing.assert_allclose(
        model.summary().select("estimate", "std_error"),
        np.c_[expected.params, expected.bse],
        rtol=1e-5,
    )
    np.testing.assert_allclose(model.predict(X, EXPOSURE), expected.fittedvalues, rtol=1e-8)


def test_ordinal_equals_statsmodels_in_any_declared_order():
    names = np.array(["poor", "fair", "good", "great"])
    expected = OrderedModel(GRADES, X, distr="logit").fit(method="newton", disp=0)
    for y, order in [
        (GRADES, None),
        (names[GRADES], names),
        (pd.Series(pd.Categorical.from_codes(GRADES, names, ordered=True)), None),
        (pl.Series(names[GRADES], dtype=pl.Enum(names)), None),
    ]:
        model = wu.OrdinalRegression().fit(X, y, order=order)
        np.testing.assert_allclose(model.predict_proba(X), expected.predict(X), atol=1e-6)
        np.testing.assert_allclose(model.summary()["std_error"][3:], expected.bse[:3], rtol=1e-4)
    np.testing.assert_allclose(
        model.thresholds_,
        expected.model.transform_threshold_params(expected.params)[1:-1],
        atol=1e-5,
    )
    with pytest.warns(wu.WeighupWarning, match="taken in the order 'fair'"):
        wu.OrdinalRegression().fit(X, names[GRADES])


def test_multinomial_equals_statsmodels_centred_over_the_classes():
    summary = wu.LogisticRegression().fit(X, GRADES).summary()
    expected = sm.MNLogit(GRADES, sm.add_constant(X)).fit(disp=0)
    centring = np.kron((np.eye(4) - 1 / 4)[:, 1:], np.eye(4))
    errors = np.sqrt(np.diag(centring @ expected.cov_params() @ centring.T))
    ours = summary.sort("outcome", maintain_order=True).select("estimate", "std_error")
    np.testing.assert_allclose(ours, np.c_[centring @ expected.params.T.ravel(), errors], rtol=1e-4)


def test_successes_out_of_trials_equal_statsmodels():
    trials = COUNTS + GRADES + 1
    summary = wu.LogisticRegression().fit(X, COUNTS, trials=trials).summary()
    expected = sm.GLM(
        np.c_[COUNTS, trials - COUNTS], sm.add_constant(X), sm.families.Binomial()
    ).fit(tol=1e-12)
    np.testing.assert_allclose(
        summary.select("estimate", "std_error"), np.c_[expected.params, expected.bse], rtol=1e-5
    )


@pytest.mark.parametrize("solver", ["newton", "quasi-newton", "gradient-descent", "sgd", "adam"])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (wu.LinearRegression, SCORE + GRADES),
        (wu.LogisticRegression, GRADES),
        (wu.PoissonRegression, COUNTS),
        (wu.OrdinalRegression, GRADES),
    ],
)
def test_every_solver_fits_every_family(solver, model, y):
    np.testing.assert_allclose(
        model(solver=solver, random_state=0).fit(X, y).coef_, model().fit(X, y).coef_, atol=2e-4
    )


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (wu.PoissonRegression, COUNTS * (X[:, 0] < 3)),
        (wu.OrdinalRegression, np.where(X[:, 0] < 3, GRADES, 3)),
    ],
)
def test_separation_is_named_in_every_family(model, y):
    with pytest.warns(wu.WeighupWarning, match="by 'x3', so"):
        assert np.abs(model().fit(np.c_[X, X[:, 0] >= 3], y).coef_).max() < 30


def test_mixed_outcomes_each_get_their_own_model(tmp_path):
    y = pd.DataFrame(
        {
            "spend": SCORE + GRADES,
            "visits": COUNTS,
            "stays": np.where(GRADES > 1, "yes", "no"),
            "grade": pd.Categorical(GRADES, ordered=True),
        }
    )
    wu.save(wu.MultiResponse({"visits": wu.PoissonRegression()}).fit(X, y), tmp_path / "model")
    model = wu.load(tmp_path / "model")
    kinds = [wu.LinearRegression, wu.PoissonRegression, wu.LogisticRegression, wu.OrdinalRegression]
    for (name, belief), kind in zip(model.predict_dist(X).items(), kinds, strict=True):
        np.testing.assert_array_equal(belief.mean(), kind().fit(X, y[name]).predict_dist(X).mean())
    assert model.predict(X).shape == (400, 4)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: wu.PoissonRegression().fit(X[:3], [1, -2, 0]), "y contains -2.0 in row 1"),
        (
            lambda: wu.PoissonRegression().fit(X[:3], [1, 2, 0], exposure=[1, 0, 1]),
            "Row 1 .* no exposure",
        ),
        (lambda: wu.PoissonRegression().fit(X[:3], [1, 2, 0], exposure=[1, 1]), "exposure has 2"),
        (
            lambda: wu.LogisticRegression().fit(X[:3], [1, 2, 6], trials=5),
            "Row 2 .* 6 successes in 5",
        ),
        (lambda: wu.OrdinalRegression().fit(X, GRADES, order=[0, 1, 2]), "leaves out '3'"),
        (lambda: wu.LogisticRegression("lasso", inference="bayes").fit(X, GRADES), "Lasso takes"),
        (lambda: wu.LinearRegression(wu.Normal([0, 0], 1)).fit(X, SCORE), "has 2 entries"),
    ],
)
def test_bad_outcomes_are_located(fit, message):
    with pytest.raises(wu.InputError, match=message):
        fit()
