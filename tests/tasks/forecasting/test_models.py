"""The kernels beside plain NumPy, and the combined forecast beside known truths. All simulated."""

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats

import weighup as wu
from weighup.tasks.forecasting.models import damped_trend, smoothing
from weighup.tasks.forecasting.models.combination import least_error_weights

STOCK = {"quantity": {"under": 4, "over": 1}}


def long_table(values):
    series, periods = np.indices(values.shape).reshape(2, -1)
    return pl.DataFrame({"item": series, "t": periods, "y": values.ravel()})


def test_the_damped_trend_is_the_likelihood_weighted_mean_of_kalman_filters():
    random = np.random.default_rng(0)
    y = (0.3 + random.normal(size=40)).cumsum() + random.normal(size=40)
    trust = np.where(np.isin(np.arange(40), [5, 6, 20]), 0.0, 1.0)
    model, found = damped_trend.DampedTrend.of(), np.empty(5)
    damped_trend.follow_trend(y, trust, 0.0, model, found)

    forecasts, logs = [], []
    for noise, level, slope, phi, first in model.parameters.T:
        T = np.array([[1, phi], [0, phi]])
        state, P = np.array([y[0], 0]), np.diag([noise, first])
        squares = log_variances = 0
        for t in range(1, 40):
            state, P = T @ state, T @ P @ T.T + np.diag([level, slope])
            if trust[t]:
                variance, error = P[0, 0] + noise, y[t] - state[0]
                state, P = state + P[0] * error / variance, P - np.outer(P[0], P[0]) / variance
                squares += error**2 / variance
                log_variances += np.log(variance)
        logs.append(-(36 * np.log(squares) + log_variances) / 2)
        forecasts.append([(np.linalg.matrix_power(T, k) @ state)[0] for k in range(1, 6)])
    weights = np.exp(logs - np.max(logs))
    np.testing.assert_allclose(found, weights @ forecasts / weights.sum(), rtol=1e-9)


def test_each_lane_of_the_smoother_follows_the_textbook_recursion():
    y, codes = np.random.default_rng(0).normal(size=30).cumsum(), np.arange(33) % 4
    model, trust = smoothing.Smoother.of(4), np.ones(30)
    smoothing.smooth(y, trust, codes, 0.0, model, np.empty(3), np.empty(3), np.empty(192))
    for lane, (alpha, beta, gamma, phi, _) in enumerate(model.parameters.T):
        trend = np.polyfit(np.arange(30), y, 1)[0] * (phi > 0)
        level = np.mean((y - trend * np.arange(1, 31))[: int(np.ceil(1 / alpha))])
        season = np.zeros(4)
        for t in range(30):
            fit = level + phi * trend + season[t % 4]
            assert model.fits[29 - t, lane] == pytest.approx(fit)
            level, trend = (
                level + phi * trend + alpha * (y[t] - fit),
                phi * trend + beta * (y[t] - fit),
            )
            season[t % 4] += gamma * (y[t] - fit)


def test_the_weights_are_nearly_those_of_a_constrained_solver():
    random = np.random.default_rng(0)
    errors = random.normal(size=(20, 60, 1)) + random.normal(size=(20, 60, 4)) * [0.3, 1, 1, 4]
    grams, prior = errors.transpose(0, 2, 1) @ errors, np.full((20, 4), 0.25)
    for gram, found in zip(grams, least_error_weights(grams, prior, np.full(20, 0.1)), strict=True):

        def loss(w, gram=gram):
            return w @ gram @ w / gram.diagonal().min() + 0.1 * np.square(w - 0.25).sum()

        sums_to_one = optimize.LinearConstraint(np.ones(4), 1, 1)
        best = optimize.minimize(loss, prior[0], bounds=[(0, 1)] * 4, constraints=sums_to_one)
        assert found.min() >= 0
        assert found.sum() == pytest.approx(1)
        assert loss(found) < 1.001 * best.fun


@pytest.mark.parametrize("wander", [0, 1])
def test_intervals_hold_nine_in_ten_at_every_step(wander):
    noise = np.random.default_rng(0).normal(size=(2, 8000, 46))
    values = 100 + noise[0] + wander * noise[1].cumsum(axis=1)
    table = wu.forecast(long_table(values[:, :40]), "y", "t", 6, by="item").table
    low, high = (table[end].to_numpy().reshape(-1, 6) for end in ("low", "high"))
    held = ((low <= values[:, 40:]) & (values[:, 40:] <= high)).mean(axis=0)
    assert held == pytest.approx(np.full(6, 0.9), abs=0.03)


def test_counts_get_whole_orders_that_cost_little_more_than_the_true_rates_would():
    random = np.random.default_rng(0)
    rates = random.lognormal(0, 1.2, (600, 1))
    sold = random.poisson(rates, (600, 80))
    found = wu.forecast(long_table(sold), "y", "t", 2, STOCK, by="item")
    figures = found.table.select("action", "median", "low", "high").to_numpy()
    assert not (figures % 1).any()

    def cost(orders):
        demand = np.arange(400)
        losses = np.maximum(4 * (demand - orders), orders - demand)
        return (losses * stats.poisson.pmf(demand, rates)).sum()

    assert cost(figures[::2, :1]) < 1.05 * cost(stats.poisson.ppf(0.8, rates))
    assert found.table["mean"].mean() == pytest.approx(rates.mean(), rel=0.05)
    chances = [np.exp(found.belief[:20].log_prob(np.full(20, k))) for k in range(200)]
    np.testing.assert_allclose(np.sum(chances, axis=0), 1, atol=1e-4)


def test_lumpy_demand_is_not_doubled():
    sold = 10 * (np.arange(156) % 13 == 0) * np.ones((1, 1), int)
    sold[0, 1:] = np.roll(sold[0, 1:], 3)
    table = wu.forecast(long_table(sold), "y", "t", 4, STOCK).table
    assert table["action"].to_list() == [0] * 4
    assert table["mean"].mean() == pytest.approx(sold.mean(), rel=0.4)


@pytest.mark.parametrize("since", [1, 3])
def test_one_jump_is_no_rate_of_growth(since):
    sold = np.random.default_rng(0).normal(1000, 20, (1, 36))
    sold[0, -since:] *= 1.5
    table = wu.forecast(long_table(sold), "y", "t", 12).table
    assert 950 < table["mean"][-1] < 2400


def test_a_promotion_that_is_new_to_one_item_gets_the_others_effect():
    random = np.random.default_rng(0)
    offer = random.random((150, 62)) < 0.2
    offer[:30, :60], offer[:30, 60:] = False, [True, False]
    table = long_table(random.poisson(100 * (1 + offer)).astype(float))
    table = table.with_columns(y=pl.when(pl.col("t") < 60).then("y"), offer=offer.ravel())
    found = wu.forecast(table, "y", "t", 2, by="item", regressors="offer").table
    on_offer, usual = found["mean"].to_numpy().reshape(-1, 2)[:30].mean(axis=0)
    assert on_offer == pytest.approx(200, rel=0.15)
    assert usual == pytest.approx(100, rel=0.05)
    assert "'offer'" in found["notes"][0]


def test_past_origins_never_see_what_followed_them():
    values = np.random.default_rng(0).gamma(5, 10, (30, 70))
    changed = values.copy()
    changed[:, -5:] *= 3
    first, second = (
        wu.forecast(long_table(own), "y", "t", 5, by="item", season=7) for own in (values, changed)
    )
    assert len(first.rolled.tests) == 3
    for one, other in zip(first.rolled.tests, second.rolled.tests, strict=True):
        np.testing.assert_array_equal(one.belief.quantile(0.8), other.belief.quantile(0.8))
