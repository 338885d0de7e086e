"""The plan for single cases, held to the batch's."""

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.dataset.batch import owners
from weighup.ensemble.row_plan import RowPlan
from weighup.explain.contributions import usual_inputs


def simulated(rows, seed):
    """Three classes that follow a ratio and a category. Some cells are blank."""
    random = np.random.default_rng(seed)
    a, b = random.lognormal(size=(2, rows))
    shop = random.integers(12, size=rows)
    score = 3 * np.log(a / b) + shop % 3 + random.normal(size=rows)
    table = {"a": a, "b": b, "shop": [f"shop {each}" for each in shop]}
    grade = np.array(["low", "middle", "high"])[np.digitize(score, [-1, 2])]
    blanks = pl.when(pl.int_range(rows) % 7 > 0).then("b")
    return pl.DataFrame(table | {"grade": grade}).with_columns(blanks)


@pytest.fixture(scope="module", params=["fitted", "updated"])
def model(request):
    advisor = wu.fit(simulated(1000, 0), "grade")
    if request.param == "updated":
        advisor = advisor.update(simulated(300, 1))
    return advisor.model


@pytest.fixture(scope="module")
def by_rows(model):
    plan = model.stack.for_single_cases().plan
    assert isinstance(plan, RowPlan)
    return plan


@pytest.mark.parametrize("rows", [0, 1, 20, 150])
def test_scores_are_the_batchs(model, by_rows, rows):
    inputs = np.ascontiguousarray(model.read(simulated(150, 2)).inputs[:, :rows])
    expected = model.plan.fold_scores(inputs, {})
    np.testing.assert_allclose(by_rows.fold_scores(inputs, {}), expected, atol=1e-9)


def test_the_changes_for_usual_values_are_the_batchs(model, by_rows):
    inputs = model.read(simulated(15, 2)).inputs
    swaps = {}, usual_inputs(model.columns), owners(model.columns)
    found = [by_rows.changes(inputs[:, [row]], *swaps) for row in range(15)]
    np.testing.assert_allclose(np.dstack(found), model.plan.changes(inputs, *swaps), atol=1e-9)


def test_a_member_that_is_no_curves_or_trees_keeps_the_batchs_plan():
    stack = wu.fit(simulated(200, 0), "grade", model="neighbors").model.stack
    assert not isinstance(stack.for_single_cases().plan, RowPlan)
