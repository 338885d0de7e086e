from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weighup as wu


@given(st.integers(0, 999), st.sampled_from([None, 0.25]), st.sampled_from([1, 1e9]), st.booleans())
def test_equals_brute_force(seed, tail, unit, spend_all):
    random = np.random.default_rng(seed)
    losses, effects, costs = (
        unit * random.lognormal(1, size=(12, 3)),
        0.6 * random.random((5, 3)) ** 2,
        unit * random.integers(1, 6, 5),
    )
    options = [
        np.array(x)
        for x in product(range(3), repeat=5)
        if np.dot(x, costs) <= 9 * unit and x[0] + x[1] <= 2
    ]
    best = min(
        np.sort(losses @ np.maximum(1 - x @ effects, 0))[-3 if tail else 0 :].mean()
        + (0 if spend_all else x @ costs)
        for x in options
    )
    plan = wu.allocate(
        losses,
        effects,
        costs,
        9 * unit,
        most=2,
        tail=tail,
        constraints=[({0: 1, 1: 1}, "<=", 2)],
        spend_all=spend_all,
    )
    assert plan.loss + (0 if spend_all else plan.spent) == pytest.approx(best, rel=1e-6, abs=1e-9)
    assert plan.spent <= 9 * unit


def test_a_spread_budget_and_the_worth_of_more():
    plan = wu.allocate(
        [[100, 60]], {"a": [0.5, 0], "b": [0, 0.5]}, {"a": 10, "b": 10}, 15, divisible=True
    )
    assert (plan.amounts, plan.loss, plan.marginal_value) == (
        pytest.approx({"a": 1, "b": 0.5}),
        pytest.approx(95),
        pytest.approx(3),
    )
    assert plan.curve["loss"][[0, -1]].to_list() == pytest.approx([160, 80])


def test_a_measure_that_costs_more_than_it_saves_is_bought_only_on_request():
    problem = [[100, 10]], {"a": [0.5, 0], "b": [0, 0.5]}, {"a": 10, "b": 20}, 50
    assert wu.allocate(*problem).chosen == ["a"]
    assert wu.allocate(*problem, spend_all=True).chosen == ["a", "b"]


def test_an_infeasible_budget_says_what_it_would_take():
    with pytest.raises(wu.InputError, match="for less than 10, and the budget is 4"):
        wu.allocate([[1.0]], {"a": 0.5}, {"a": 10}, 4, least={"a": 1})
