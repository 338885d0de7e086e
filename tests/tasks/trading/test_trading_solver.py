import cvxpy as cp
import numpy as np
import pytest

import weighup as wu
from weighup.tasks.trading.outlook import Outlook
from weighup.tasks.trading.solver import best_weights


def by_convex_solver(outlook, aversion, fee, held, lower, upper, allows_cash):
    weights = cp.Variable(len(held))
    risk = cp.quad_form(weights, cp.psd_wrap(outlook.covariance()))
    utility = outlook.horizon * (outlook.means @ weights - aversion / 2 * risk)
    budget = cp.sum(weights) <= 1 if allows_cash else cp.sum(weights) == 1
    cp.Problem(
        cp.Maximize(1e3 * (utility - fee * cp.norm1(weights - held))),
        [weights >= lower, weights <= upper, budget],
    ).solve(solver="CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    return weights.value


@pytest.mark.parametrize("seed", range(60))
def test_weights_equal_a_general_convex_solvers(seed):
    random = np.random.default_rng(seed)
    assets, factors = random.choice([2, 5, 40]), random.integers(0, 6)
    scales = 0.01 * np.exp(random.normal(0, 0.7, assets))
    outlook = Outlook(
        random.normal(3e-4, 1e-3, assets) * random.choice([0.1, 1]),
        random.normal(0.3, 0.5, (factors, assets)) * scales,
        scales**2,
        int(random.choice([1, 63])),
    )
    held = random.dirichlet(np.ones(assets)) * random.choice([0, 0.5, 1])
    lower = np.full(assets, random.choice([0, -0.3, 0.01]))
    upper = np.full(assets, random.choice([1, 1.5 / assets]))
    if assets > 2:
        lower[0] = upper[0] = held[0]
    fee = random.choice([0, 1e-4, 1e-3, 0.05])
    problem = (outlook, random.choice([1, 3, 30]), fee, held, lower, upper, bool(seed % 2))
    assert best_weights(*problem) == pytest.approx(by_convex_solver(*problem), abs=2e-5)


def test_the_advised_weights_are_the_best_under_the_stated_outlook(prices):
    held = {"S0": 0.5, "S1": 0.3, "S2": 0.2}
    found = wu.trade(prices, holdings=held, max_weight=["40%", "S3=5%"], risk_aversion=5)
    upper = np.array([0.4, 0.4, 0.4, 0.05, 0.4, 0.4])
    start = np.array([0.5, 0.3, 0.2, 0, 0, 0])
    expected = by_convex_solver(found.outlook, 5, 0.001, start, np.zeros(6), upper, False)
    assert list(found.weights.values()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("horizon", "expected"), [(1, 0.0), (10, 0.5)])
def test_a_fee_is_weighed_against_the_whole_life_of_the_gain(horizon, expected):
    outlook = Outlook(np.array([2e-4]), np.zeros((0, 1)), np.array([1e-4]), horizon)
    weights = best_weights(outlook, 2, 1e-3, np.zeros(1), np.zeros(1), np.ones(1), True)
    assert weights == pytest.approx([expected])


def test_holdings_near_the_best_are_left_exactly_alone(prices):
    best = wu.trade(prices, fee=0).weights
    best["S0"] += 0.004
    best["S1"] -= 0.004
    found = wu.trade(prices, holdings=best)
    assert not found.table["trade"].to_numpy().any()
    assert "keep what you hold" in repr(found)
    assert wu.trade(prices, fee=0, holdings=best).table["trade"][0] == pytest.approx(-0.004)
