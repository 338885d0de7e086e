import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import weighup as wu
from weighup.decisions.budget import budget_prices, total_used


def choose(charged):
    return charged.argmin(axis=1)


@given(st.integers(0, 1000), st.floats(0.02, 1))
def test_a_budget_is_spent_as_a_linear_programme_would_but_for_one_case(seed, share):
    random = np.random.default_rng(seed)
    offers = random.normal(size=(30, 3))
    uses = np.c_[np.zeros(30), random.uniform(0.1, 2, (30, 2))]
    total = 20 * share
    choice = choose(offers + budget_prices(offers, uses, total, choose)[:, None] * uses)
    one_each = np.kron(np.eye(30), np.ones(3))
    best = linprog(offers.ravel(), uses.reshape(1, -1), [total], one_each, np.ones(30)).fun
    assert total_used(uses, choice) <= total + 1e-6
    assert offers[np.arange(30), choice].sum() <= best + np.ptp(offers, axis=1).max()


def test_cases_that_gain_alike_still_fill_the_budget():
    offers, uses = np.tile([0.0, -1.0], (100, 1)), np.tile([0.0, 2.0], (100, 1))
    assert choose(offers + budget_prices(offers, uses, 61, choose)[:, None] * uses).sum() == 30


def test_a_budget_that_nothing_fits_is_refused():
    with pytest.raises(wu.InputError, match="the most frugal actions"):
        budget_prices(np.zeros((5, 2)), np.tile([1.0, 2.0], (5, 1)), 4, choose)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"actions": {"a": 0, "b": 1}, "budget": {"total": 5}}, "what each action uses"),
        ({"actions": {"a": 0, "b": 1}, "budget": {"total": -5, "uses": {"b": 1}}}, "0 or more"),
        ({"actions": {"a": 0, "b": 1}, "budget": {"total": 5, "uses": {"c": 1}}}, "is no action"),
        ({"actions": {"a": 0, "b": 1}, "choice": {"values": [1, 2], "cost": 1}}, "either"),
        ({"choice": {"values": [1, 1], "cost": 1}}, "different values"),
        ({"choice": {"values": ["a", "b"], "cost": 1}}, "must list numbers"),
        ({"choice": {"between": [3, 1], "cost": 1}}, "the lowest and the highest"),
        ({"choice": {"values": [1, 2], "between": [1, 2], "cost": 1}}, r"\[choice\] has"),
    ],
)
def test_a_faulty_budget_or_choice_is_refused(sections, message):
    with pytest.raises(wu.InputError, match=message):
        wu.Costs.of(sections)
