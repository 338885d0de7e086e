import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import weighup as wu
from weighup.decisions.capacity import assign


def brute_force(costs, limits):
    rows, actions = costs.shape
    plans = np.array(list(itertools.product(range(actions), repeat=rows)))
    allowed = np.all(
        [
            (plans == a).sum(axis=1) <= (rows if limit is None else limit)
            for a, limit in enumerate(limits)
        ],
        axis=0,
    )
    return costs[np.arange(rows), plans[allowed]].sum(axis=1).min(initial=np.inf)


@settings(max_examples=300)
@given(
    st.integers(1, 6),
    st.lists(st.none() | st.integers(0, 4), min_size=2, max_size=4),
    st.integers(0, 999),
    st.booleans(),
)
def test_assignments_and_unit_values_equal_brute_force(rows, limits, seed, ties):
    costs = np.random.default_rng(seed).normal(size=(rows, len(limits))).round(0 if ties else 9)
    if np.isinf(least := brute_force(costs, limits)):
        with pytest.raises(wu.InputError, match="Raise one"):
            assign(costs, limits)
        return
    chosen, values = assign(costs, limits)
    assert costs[np.arange(rows), chosen].sum() == pytest.approx(least)
    for action, limit in enumerate(limits):
        if limit is not None:
            assert (chosen == action).sum() <= limit
            more = [*limits[:action], limit + 1, *limits[action + 1 :]]
            assert values[action] == pytest.approx(least - brute_force(costs, more), abs=1e-9)


def test_a_larger_problem_equals_the_hungarian_method():
    costs = np.random.default_rng(0).normal(size=(600, 6)) + np.arange(6)
    limits = [40, 90, 0, 150, 120, 300]
    places = costs[:, np.repeat(np.arange(6), limits)]
    chosen, _ = assign(costs, limits)
    assert costs[np.arange(600), chosen].sum() == pytest.approx(
        places[linear_sum_assignment(places)].sum()
    )


def test_a_share_goes_to_the_cases_where_it_saves_most():
    chance = np.array([0.2, 0.9, 0.5, 0.7])
    costs = wu.Costs({"accept": {"ok": 0, "fraud": 100}, "review": 10}, capacity={"review": "50%"})
    decision = wu.decide(wu.Categorical(np.c_[chance, 1 - chance], ["fraud", "ok"]), costs)
    assert decision.action.tolist() == ["accept", "review", "accept", "review"]
    assert decision.capacity_value == {"review": pytest.approx(40)}
