import numpy as np
import pytest

import weighup as wu
from weighup.tasks.trading.means import MeanModel, Means, neutral_weights
from weighup.tasks.trading.risk import factor_loadings


@pytest.mark.parametrize(("rows", "assets"), [(500, 30), (80, 300)])
def test_correlations_are_nearer_the_truth_than_the_samples(rows, assets):
    random = np.random.default_rng(0)
    true = np.array([np.full(assets, 0.5), 0.4 * random.choice([-1, 1], assets)])
    values = random.normal(size=(rows, 2)) @ true + random.normal(0, 0.59**0.5, (rows, assets))
    loadings = factor_loadings(values, np.full(assets, rows))
    apart = ~np.eye(assets, dtype=bool)
    ours, sample = loadings.T @ loadings, np.corrcoef(values.T)
    errors = [np.linalg.norm((each - true.T @ true)[apart]) for each in (ours, sample)]
    assert errors[0] < 0.9 * errors[1]


def test_there_may_be_more_assets_than_periods(simulate):
    found = wu.trade(simulate(100, 400), every="week")
    assert sum(found.weights.values()) == pytest.approx(1)
    assert np.linalg.eigvalsh(found.outlook.covariance()).min() > 1e-5


def test_the_belief_has_the_true_volatility(simulate):
    found = wu.trade(simulate(800, 30), every="month")
    assert found.belief.std().mean() == pytest.approx(np.hypot(0.008, 0.012), rel=0.15)


def test_a_storm_moves_money_to_cash(simulate):
    storm = np.zeros((600, 6))
    storm[-20:] = 0.04 * (-1) ** np.arange(20)[:, None]
    calm, stormy = (
        wu.trade(simulate(600, alphas=added), cash_rate=0, risk_aversion=20) for added in (0, storm)
    )
    assert (stormy.belief.std() > 1.5 * calm.belief.std()).all()
    assert stormy.cash >= calm.cash


@pytest.mark.parametrize("volatility", [0.005, 0.01, 0.02])
@pytest.mark.parametrize("yearly_sharpe", [0.3, 1.0])
def test_without_alphas_it_makes_no_bet_on_beta(volatility, yearly_sharpe):
    """The assets are equally risky, in a calm market or a storm, which has paid well or not."""
    betas = np.linspace(0.3, 0.9, 8)
    covariance = volatility**2 * (np.outer(betas, betas) + np.diag(1 - betas**2))
    neutral = neutral_weights(np.diag(covariance), np.ones(8, bool))
    risk = np.sqrt(neutral @ covariance @ neutral)
    belief = Means(yearly_sharpe / 252**0.5, 0.2**2 / 252, np.zeros(8), np.zeros(8))
    means = belief.expected(
        covariance @ neutral / risk, np.full(8, volatility), risk, allows_cash=False
    )
    # A fully invested portfolio is the best if every asset has the same marginal utility.
    assert np.ptp(means - 3 * covariance.mean(axis=1)) < 1e-15


@pytest.mark.parametrize(("score", "is_favoured"), [(1.5, False), (3.6, True)])
def test_an_alpha_counts_only_once_it_stands_out(score, is_favoured):
    returns = np.random.default_rng(0).normal(0, 0.01, (1000, 5))
    returns += 0.0003 - returns.mean(axis=0)
    returns[:, 0] += score * 0.01 / (0.8 * 1000) ** 0.5  # so many standard errors above the mean
    model = MeanModel(5, 252)
    model.add(returns, np.ones(returns.shape, bool))
    assert (model.posterior().alphas > 0).tolist() == [is_favoured, *[False] * 4]


def test_a_wild_asset_gets_less_and_caution_lowers_risk(simulate):
    noise = np.zeros((500, 4))
    noise[:, 0] = 0.03 * (-1) ** np.arange(500)
    table = simulate(500, 4, alphas=noise)
    usual, cautious = (wu.trade(table, risk_aversion=each, every="month") for each in (3, 10))
    assert cautious.weights["S0"] < usual.weights["S0"] < 0.18


def test_doubt_about_the_means_counts_as_risk(simulate):
    outlook = wu.trade(simulate(100)).outlook
    assert outlook.loadings[-1].min() > 0
    # After n rows, a prior worth 252 / 0.3² of them leaves the market's mean this uncertain.
    market = np.full(6, 1 / 6)
    share = (outlook.loadings[-1] @ market) ** 2 / (market @ outlook.covariance() @ market)
    assert share == pytest.approx(63 / (252 / 0.09 + 100), rel=0.1)


def test_twins_and_a_nearly_riskless_fund_are_no_trouble(prices):
    bills = 100 * np.cumprod(1 + np.random.default_rng(0).normal(1e-4, 1e-6, len(prices)))
    found = wu.trade(prices.with_columns(twin=prices["S0"], bills=bills), fee=0, risk_aversion=500)
    assert found.weights["twin"] == pytest.approx(found.weights["S0"], abs=1e-6)
    assert found.weights["bills"] > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_fund_of_bills_earns_its_rate_and_starts_no_bets_among_stocks(simulate, seed):
    stocks = simulate(1500, seed=seed)
    steps = np.random.default_rng(seed).normal(0.03 / 252, 0.0001, 1500)
    found = wu.trade(stocks.with_columns(bills=100 * np.cumprod(1 + steps)), every="month")
    *weights, _ = found.weights.values()
    assert max(weights) < 2 * min(weights)
    assert found.table["expected_return"][-1] == pytest.approx(0.03, abs=0.003)
