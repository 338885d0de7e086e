"""Features made of two others: their values, their choice, and every way of scoring them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weighup as wu
from weighup.data.read import open_table
from weighup.dataset.batch import Batch, owners
from weighup.ensemble import feature_search
from weighup.ensemble.derived_features import OPERATIONS, Derived, combine, with_derived
from weighup.explain.contributions import usual_inputs


def simulate_sales(rows, seed):
    """A sale is doubtful if its price per unit is far from its product's usual one."""
    random = np.random.default_rng(seed)
    product = random.integers(0, 12, rows)
    quantity = random.lognormal(3, 1.2, rows)
    markup = random.normal(0, 0.3, rows)
    chance = np.where(np.abs(markup) > 0.35, 0.9, 0.05)
    return pl.DataFrame(
        {
            "product": [f"kind {number}" for number in product],
            "quantity": quantity,
            "value": quantity * np.exp(product / 12 + markup),
            "doubtful": random.random(rows) < chance,
        }
    )


@pytest.fixture(scope="module")
def sales_advisor():
    return wu.fit(simulate_sales(2500, 0), "doubtful")


def all_derived(advisor):
    return [each for fold in advisor.model.plan.folds for each in fold.features.derived]


def chances(advisor, table):
    return advisor.predict(table).select(pl.selectors.starts_with("p_")).to_numpy()


def test_a_derived_feature_may_read_an_earlier_one_and_a_table():
    features = np.array([[6.0, 6.0, 6.0, 6.0], [2.0, 0.0, 3.0, 3.0], [1.0, 0.0, 0.0, np.nan]])
    derived = [Derived("ratio", 0, 1), Derived("difference", 3, 2, np.array([0.5, 1.0, np.nan]))]
    expected = [[3, np.nan, 2, 2], [2, np.nan, 1.5, np.nan]]
    np.testing.assert_array_equal(with_derived(features, derived)[3:], expected)


@given(st.sampled_from(list(OPERATIONS)), st.floats(), st.floats())
def test_one_case_gets_exactly_the_value_that_a_batch_does(operation, first, second):
    in_batch = Derived(operation, 0, 1).of(np.array([[first], [second]]))[0]
    np.testing.assert_equal(combine(list(OPERATIONS).index(operation), first, second), in_batch)


def test_a_price_per_unit_that_is_odd_for_its_product_is_found(sales_advisor):
    new = simulate_sales(3000, 1)
    errors = (chances(sales_advisor, new)[:, 1] > 0.5) != new["doubtful"].to_numpy()
    # The true rule errs on 6.2%, a constant on 25.7%, and the model without these features on 22%.
    assert errors.mean() < 0.13


def test_changes_are_those_of_scoring_each_swap_anew(sales_advisor):
    plan, columns = sales_advisor.model.plan, sales_advisor.model.columns
    assert any(each.table is not None for each in all_derived(sales_advisor))
    usual, owner = usual_inputs(columns), owners(columns)
    for rows in (1, 5000):  # few rows are scored with several swaps side by side
        inputs = Batch.of(open_table(simulate_sales(rows, 2)), columns).inputs
        actual = plan.scores(inputs, {}).mean(axis=0)
        for column, change in enumerate(plan.changes(inputs, {}, usual, owner)):
            swapped = np.where((owner == column)[:, None], usual[:, None], inputs)
            expected = plan.scores(swapped, {}).mean(axis=0) - actual
            np.testing.assert_allclose(change, expected, atol=1e-9)


def test_a_saved_model_decides_one_case_as_it_does_a_batch(tmp_path):
    costs = {"check": {True: 1, False: 1}, "pass": {True: 5, False: 0}}
    advisor = wu.fit(simulate_sales(2000, 3), "doubtful", costs)
    assert all_derived(advisor)
    wu.save(advisor, tmp_path / "sales.weighup")
    loaded = wu.load(tmp_path / "sales.weighup")
    cases = simulate_sales(20, 4).drop("doubtful").to_dicts()
    cases += [cases[0] | {"quantity": 0.0}, cases[1] | {"product": "new"}]
    expected = advisor.decide(pl.DataFrame(cases))["cost_pass"]
    singly = [loaded.decide_one(case)["cost_pass"] for case in cases]
    np.testing.assert_allclose(singly, expected, rtol=1e-9)


def test_a_monotone_column_stays_monotone():
    table = simulate_sales(800, 5)
    advisor = wu.fit(table, "doubtful", increasing="value")
    raised = table.with_columns(pl.col("value") * 1.3)
    assert (chances(advisor, raised)[:, 1] >= chances(advisor, table)[:, 1] - 1e-12).all()


def test_no_sum_of_columns_gives_the_odds_a_trend():
    random = np.random.default_rng(6)
    years = random.uniform(0, 6, 2000)
    age = random.uniform(20, 80, 2000)
    table = {
        "issued": np.datetime64("2018-01-01") + (365 * years).astype(int),
        "age": age,
        "cohort": years - age,
        "bad": random.random(2000) < 0.6 - 0.09 * years,
    }
    assert "sum" not in {each.operation for each in all_derived(wu.fit(table, "bad"))}


def test_a_level_has_a_typical_value_only_if_five_units_have_the_number_in_it():
    levels = np.repeat([0.0, 1.0, 2.0, 3.0], [100, 20, 6, 5])
    units = np.arange(131)
    units[100:120] = 100 + np.arange(20) % 4  # many rows of four people
    values = 1.0 + np.arange(131)
    values[120:122] = np.nan  # which leaves four
    (relative,) = feature_search._relatives(np.array([values, levels]), [0], {1: 4}, units)
    assert np.isnan(relative.table).tolist() == [False, True, True, False, True]
    assert relative.table[0] == pytest.approx(50.5)
    assert relative.table[3] < values[-5]
