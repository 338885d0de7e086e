import numpy as np
import polars as pl
import pytest
from statsmodels.tsa.api import UnobservedComponents

import weighup as wu


def test_the_niles_published_variances(shared_data):
    flow = pl.read_csv(shared_data / "nile" / "nile.csv")["volume"]
    assert wu.DynamicLinearModel().fit(flow).variances_ == pytest.approx(
        {"noise": 15099, "level": 1469.1}, rel=3e-4
    )
    assert wu.DynamicLinearModel().fit(flow * 1e-6 + 1e3).variances_["level"] == pytest.approx(
        1469.1e-12, rel=3e-4
    )


@pytest.fixture(scope="module")
def series():
    random = np.random.default_rng(0)
    X, steps = random.normal(size=(160, 2)), np.arange(160)
    y = (
        random.normal(size=160).cumsum()
        + 0.3 * steps
        + 4 * np.sin(steps * 2 * np.pi / 7)
        + X @ [2, -1]
        + random.normal(size=160)
    )
    y[[1, 40, 41, 42, 100]] = np.nan
    return y[:150], X[:150] - X[:150].mean(axis=0), X[150:]


def peer(y, X):
    return UnobservedComponents(
        y,
        "lltrend",
        freq_seasonal=[{"period": 7, "harmonics": 3}],
        exog=X,
        mle_regression=False,
        use_exact_diffuse=True,
    )


def test_filter_smoother_and_forecasts_are_statsmodels(series):
    y, X, future = series
    variances = {"noise": 1.2, "level": 0.7, "trend": 0.01, "season 7": 0.02}
    ours, theirs = (
        wu.DynamicLinearModel(trend=True, seasons=7, variances=variances).fit(y, X),
        peer(y, X).smooth(list(variances.values())),
    )
    for name, part in (
        ("level", theirs.level),
        ("trend", theirs.trend),
        ("season 7", theirs.freq_seasonal[0]),
    ):
        for kind, own in (("filtered", ours.filtered_), ("smoothed", ours.smoothed_)):
            np.testing.assert_allclose(own[name].mean()[15:], part[kind][15:], atol=1e-6)
            if name != "season 7":  # whose variance statsmodels gives without the covariances
                np.testing.assert_allclose(
                    own[name].std()[15:] ** 2, part[f"{kind}_cov"][15:], rtol=1e-5
                )
    np.testing.assert_allclose(ours.coef_, theirs.smoothed_state[-2:, -1])
    belief, other = ours.forecast(10, future), theirs.get_forecast(10, exog=future)
    np.testing.assert_allclose(
        [belief.mean(), belief.std()], [other.predicted_mean, other.se_mean], rtol=1e-6
    )
    paths = ours.sample_paths(10, 40_000, future, random_state=0)
    np.testing.assert_allclose(
        [paths.mean(axis=0), paths.std(axis=0)], [belief.mean(), belief.std()], rtol=0.02
    )


def test_the_fit_is_at_least_as_likely_as_statsmodels(series):
    y, X, _ = series
    ours, other = wu.DynamicLinearModel(trend=True, seasons=7).fit(y, X), peer(y, X)
    assert other.loglike(list(ours.variances_.values())) >= other.fit(disp=False).llf - 1e-4


def test_updates_equal_one_pass(series):
    y, X, future = series
    model = wu.DynamicLinearModel(trend=True, seasons=7).fit(y[:90], X[:90])
    whole = wu.DynamicLinearModel(trend=True, seasons=7, variances=model.variances_).fit(y, X)
    for step in range(90, 150):
        model.update(y[step], X[step])
    np.testing.assert_allclose(model.predict(10, future), whole.predict(10, future), rtol=1e-7)


def test_a_long_season_and_a_flat_series_stay_exact():
    steps = np.arange(1130)
    y = 1e6 + 50 * np.sin(2 * np.pi * steps / 365.25) + np.random.default_rng(0).normal(size=1130)
    belief = wu.DynamicLinearModel(trend=True, seasons=365.25).fit(y[:1100]).forecast(30)
    np.testing.assert_allclose(
        belief.mean() - 1e6, 50 * np.sin(2 * np.pi * steps[1100:] / 365.25), atol=0.6
    )
    np.testing.assert_allclose(belief.std(), 1, atol=0.1)
    np.testing.assert_allclose(wu.DynamicLinearModel().fit([7.0] * 9).forecast(2).interval(0.9), 7)


def test_a_total_of_paths_can_be_decided():
    totals = wu.Quantiles.of_draws(np.arange(100.0))
    assert wu.decide(totals, {"quantity": {"under": 3, "over": 1}}).action == pytest.approx(74.5)
