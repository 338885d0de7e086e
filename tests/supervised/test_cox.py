import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from statsmodels.duration.hazard_regression import PHReg

import weighup as wu


def lives(rows=300, seed=0):
    """Simulated, in whole periods, so that many are tied."""
    random = np.random.default_rng(seed)
    X = random.normal([0, 50, 0], [1, 10, 1], (rows, 3))
    end = np.ceil(random.exponential(10 / np.exp(0.8 * X[:, 0] + 0.03 * (X[:, 1] - 50))))
    watched = random.integers(1, 25, rows)
    return X, np.c_[np.minimum(end, watched), end <= watched]


def test_support_gives_the_coefficients_errors_and_concordance_of_lifelines(shared_data):
    """The figures are those of lifelines 0.30.3."""
    table = pl.read_csv(shared_data / "support" / "support.csv.gz", infer_schema_length=None)
    X, y = table.select("^x.*$"), table.select("duration", "event")
    model = wu.CoxRegression().fit(X, y)
    summary = model.summary()[[0, 1, 6, 13]]
    estimates = [0.01414497, -0.0844185, -0.2800587, 0.03256478]
    errors = [0.00091419, 0.02621416, 0.02487438, 0.00714321]
    np.testing.assert_allclose(summary["estimate"], estimates, atol=1e-7)
    np.testing.assert_allclose(summary["std_error"], errors, atol=1e-7)
    assert model.score(X, y) == pytest.approx(0.57187039, abs=1e-7)


@pytest.mark.parametrize("is_late", [False, True])
def test_ties_and_late_entry_agree_with_statsmodels(is_late):
    X, y = lives()
    entry = (y[:, 0] * np.random.default_rng(1).random(len(y)) * 0.9) if is_late else None
    theirs = PHReg(y[:, 0], X, y[:, 1], entry=entry, ties="efron").fit()
    ours = wu.CoxRegression().fit(X, y, entry=entry).summary()
    np.testing.assert_allclose(ours["estimate"], theirs.params, atol=1e-6)
    np.testing.assert_allclose(ours["std_error"], theirs.bse, rtol=1e-4)


def test_without_ties_a_weight_is_a_number_of_copies():
    X, y = lives()
    y[:, 0] += np.random.default_rng(2).random(len(y))
    weight = np.where(y[:, 1] == 1, np.arange(len(y)) % 2, np.arange(len(y)) % 4)
    copied = wu.CoxRegression().fit(X.repeat(weight, axis=0), y.repeat(weight, axis=0))
    np.testing.assert_allclose(wu.CoxRegression().fit(X, y, weight).coef_, copied.coef_, atol=1e-6)


@pytest.mark.parametrize(("prior", "power"), [("ridge", 2), ("lasso", 1)])
def test_a_penalty_is_added_to_the_partial_likelihood(prior, power):
    X, y = lives(120)
    peer = PHReg(y[:, 0], X, y[:, 1], ties="efron")

    def objective(coef):
        return 8 / power * (np.abs(coef * X.std(axis=0)) ** power).sum() - peer.loglike(coef)

    coef = wu.CoxRegression(prior, strength=8).fit(X, y).coef_
    assert objective(coef) <= minimize(objective, coef * 0.9, method="Nelder-Mead").fun + 1e-6


@pytest.mark.parametrize("inference", ["point", "laplace"])
def test_the_curves_are_those_of_the_simulation(inference):
    X, y = lives(20_000)
    X[:, 2] += 1e6
    model = wu.CoxRegression(inference=inference).fit(X, y)
    belief = model.predict_dist([[0, 50, 1e6], [-1, 50, 1e6]])
    truth = np.exp(-np.outer([1, np.exp(-0.8)], [3, 12]) / 10)
    np.testing.assert_allclose(belief.survival([3, 12]), truth, atol=0.025)
    draws = belief.sample(40_000, random_state=0)
    np.testing.assert_allclose(belief.mean(), draws.mean(axis=0), atol=0.2)
    np.testing.assert_allclose(belief.std(), draws.std(axis=0), atol=0.2)
    np.testing.assert_allclose(belief.excess(6), (draws - 6).clip(0).mean(axis=0), atol=0.2)
    np.testing.assert_allclose(belief.cdf(7), (draws <= 7).mean(axis=0), atol=0.012)


def test_a_structured_array_is_read_by_its_types():
    X, y = lives()
    structured = np.rec.fromarrays([y[:, 1] == 1, y[:, 0]], names="event,time")
    expected = wu.CoxRegression().fit(X, y).coef_
    np.testing.assert_array_equal(wu.CoxRegression().fit(X, structured).coef_, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, y[:, 0]), "two columns"),
        (lambda X, y: (X, y[:, ::-1]), "duration first"),
        (lambda X, y: (X, y * [1, 0]), "No case has ended"),
        (lambda X, y: (X, y * [-1, 1]), "0 or more"),
        (lambda X, y: (X, y, None, y[:, 0] + 1), "entry comes first"),
        (lambda X, y: (np.where(X > 70, np.nan, X), y), "NaN"),
    ],
)
def test_bad_input_says_what_to_do(change, message):
    with pytest.raises(wu.InputError, match=message):
        wu.CoxRegression().fit(*change(*lives()))
