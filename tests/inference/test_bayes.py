import arviz
import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats

import weighup as wu
from weighup.inference import diagnostics, hmc

X = np.random.default_rng(0).normal(size=(25, 2))


def test_the_flat_linear_posterior_predicts_with_students_t():
    y = X @ [1.0, -2.0] + np.random.default_rng(1).normal(size=25)
    new = np.array([[0.5, 3.0], [-1.0, 0.0]])
    model = wu.LinearRegression(inference="bayes", random_state=0).fit(X, y)
    exact = sm.OLS(y, sm.add_constant(X)).fit()
    np.testing.assert_allclose(
        np.transpose(model.predict_dist(new).interval(0.9)),
        exact.get_prediction(sm.add_constant(new)).conf_int(obs=True, alpha=0.1),
    )
    np.testing.assert_allclose(model.summary().select("low", "high"), exact.conf_int())
    np.testing.assert_allclose(
        model.posterior_.draws.std(axis=(0, 1)), model.summary()["std_error"], rtol=0.05
    )


def simulate(family, random):
    """A model with a stated prior, true parameters drawn from that prior, and data from them."""
    if family == "multinomial":  # its intercepts have no proper prior, so there are none
        slopes = random.normal(0, 1.5, (3, 2))
        y = (X @ slopes.T + random.gumbel(size=(25, 3))).argmax(axis=1)
        return (
            wu.LogisticRegression(wu.Normal(0, 1.5), fit_intercept=False),
            (slopes - slopes.mean(axis=0)).ravel(),
            y,
        )
    mean, scale = (
        ([1, -1, 0.3, 0], [0.5, 0.5, 1.5, 1.5])
        if family == "ordinal"
        else ([0.5, 0.3, 0], [1, 1, 1])
    )
    truth, prior = random.normal(mean, scale), wu.Normal(mean, scale)
    eta = truth[:-2] + X @ truth[-2:, None]
    if family == "ordinal":
        return (
            wu.OrdinalRegression(prior),
            truth,
            (eta > random.logistic(size=(25, 1))).sum(axis=1) * (truth[0] > truth[1]),
        )
    if family == "poisson":
        return wu.PoissonRegression(prior), truth, random.poisson(np.exp(eta[:, 0]))
    if family == "binary":
        return wu.LogisticRegression(prior), truth, eta[:, 0] > random.logistic(size=25)
    # The noise has the prior 1/σ, which a range much wider than its posterior stands in for.
    return (
        wu.LinearRegression(prior),
        truth,
        eta[:, 0] + np.exp(random.uniform(-3, 3)) * random.normal(size=25),
    )


# Of so many fits to 25 rows, a rare one diverges and says so. Its ranks still count.
@pytest.mark.filterwarnings("ignore:The posterior draws cannot be trusted")
@pytest.mark.parametrize("family", ["linear", "binary", "multinomial", "poisson", "ordinal"])
def test_simulation_based_calibration(family):
    """The truth's rank among the draws is uniform (Talts and others, 2018)."""
    random, ranks = np.random.default_rng(0), []
    while len(ranks) < 300:
        model, truth, y = simulate(family, random)
        if len(set(y)) >= (3 if family in ("multinomial", "ordinal") else 2):
            draws = (
                model.set_params(inference="bayes", random_state=len(ranks))
                .fit(X, y)
                .posterior_.draws
            )
            ranks.append((draws < truth).mean(axis=(0, 1)))
    # Chance takes 300 uniform ranks this far from their line about once in 60,000 times.
    assert max(stats.kstest(own, "uniform").statistic for own in np.transpose(ranks)) < 0.14
    assert np.mean(np.abs(np.array(ranks) - 0.5) < 0.4) == pytest.approx(0.8, abs=0.06)


def test_a_small_logistic_posterior_and_its_predictions_equal_integration():
    x, y = X[:15, :1], np.array([1, 0, 1, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0])
    model = wu.LogisticRegression(
        "ridge", strength=0.05, standardize=False, inference="bayes", random_state=0
    ).fit(x, y)
    a, b = (axis.ravel() for axis in np.mgrid[-12:12:0.04, -15:25:0.04])
    density = special.softmax(
        special.log_expit((2 * y - 1) * (a[:, None] + b[:, None] * x.T)).sum(axis=1)
        - 0.05 * b**2 / 2
    )
    spread = np.sqrt(density @ b**2 - (density @ b) ** 2)
    assert model.coef_[0, 0] == pytest.approx(density @ b, abs=0.1 * spread)
    assert model.predict_proba([[1.0]])[0, 1] == pytest.approx(
        density @ special.expit(a + b), abs=0.02
    )


@pytest.mark.parametrize(
    "kind", [wu.LinearRegression, wu.LogisticRegression, wu.PoissonRegression, wu.OrdinalRegression]
)
def test_draws_are_enough_by_arvizs_own_count(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4)) * [1, 1e4, 1e-3, 1] + [0, 0, 0, 1e3]
    y = np.digitize(X[:, 0] + random.logistic(size=300), [-1, 1])
    model = kind("ridge", inference="bayes", random_state=0).fit(X, y)
    posterior, exported = model.posterior_, model.posterior_.to_arviz()
    np.testing.assert_allclose(arviz.ess(exported)["coef"], posterior.ess, rtol=0.02)
    np.testing.assert_allclose(arviz.rhat(exported)["coef"], posterior.r_hat, atol=1e-3)
    assert (
        arviz.ess(exported)["coef"].min() >= 1000,
        posterior.r_hat.max() <= 1.01,
        posterior.divergences,
    ) == (True, True, 0)
    apart = (
        posterior.draws.mean(axis=(0, 1)) - model.summary()["estimate"].to_numpy()
    ) / posterior.draws.std(axis=(0, 1))
    assert np.abs(apart).max() < 0.06
    np.testing.assert_array_equal(
        kind(**model.get_params()).fit(X, y).posterior_.draws, posterior.draws
    )


def test_diagnostics_see_slow_and_stuck_chains():
    noise = np.random.default_rng(0).normal(size=(4, 4000, 2))
    for step in range(1, 4000):
        noise[:, step, 0] += 0.8 * noise[:, step - 1, 0]
    noise[0, :, 1] += 2
    assert diagnostics.effective_size(noise)[0] == pytest.approx(16_000 * 0.2 / 1.8, rel=0.15)
    assert diagnostics.r_hat(noise)[0] < 1.01 < 1.2 < diagnostics.r_hat(noise)[1]


def test_a_posterior_that_cannot_be_sampled_says_so(monkeypatch):
    monkeypatch.setattr(hmc, "_MOST_DRAWS", 150)
    with pytest.warns(wu.WeighupWarning, match="cannot be trusted"):
        hmc.sample(
            lambda x: (np.log1p(x[:, 0] ** 2) / 4, x / (1 + x**2) / 2),
            np.zeros(1),
            np.eye(1),
            np.random.default_rng(0),
            np.asarray,
        )
