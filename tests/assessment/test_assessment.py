import re

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

import weighup as wu
from weighup.assessment.intervals import Foreseen, Sample


def test_every_rules_cost_and_errors_equal_a_count_by_hand(advisor, new_loans):
    table = new_loans.with_columns(
        today=pl.when(pl.col("income") < 2500).then(pl.lit("Decline")).otherwise(pl.lit("approve"))
    )
    result = advisor.evaluate(table, current="today")
    chance = advisor.predict(table)["p_bad"].to_numpy()
    bad, amount = (table["risk"] == "bad").to_numpy(), table["amount"].to_numpy()
    declines = {
        "weighup": chance > 0.2,
        "the current rule": table["income"].to_numpy() < 2500,
        "the 50% rule": chance > 0.5,
        "always approve": np.zeros(300, dtype=bool),
        "always decline": np.ones(300, dtype=bool),
    }
    costs = {
        name: np.mean(amount * np.where(declined, 0.2 * ~bad, 0.8 * bad))
        for name, declined in declines.items()
    }
    assert {rule.name: rule.cost_per_case for rule in result.rules} == pytest.approx(costs)
    for rule in result.rules:
        rates = metrics.confusion_matrix(bad, declines[rule.name], normalize="true")
        assert (rule.false_positive_rate, rule.false_negative_rate) == pytest.approx(
            (rates[0, 1], rates[1, 0])
        )
    assert result.savings.value == pytest.approx(1 - costs["weighup"] / costs["always decline"])
    assert result.saving_over_current.value == pytest.approx(
        costs["the current rule"] - costs["weighup"]
    )
    assert result.accuracy.log_loss == pytest.approx(metrics.log_loss(bad, chance))
    assert result.rule_in_words[1] == "Choose decline when the chance of bad is above 20%."


def test_an_action_over_its_capacity_is_no_baseline(advisor, new_loans, loan_costs):
    result = advisor.evaluate(
        new_loans, wu.Costs(loan_costs | {"review": 1}, capacity={"review": "10%"})
    )
    (curve,) = result.capacity_curves
    assert result.best_constant == "decline"
    assert curve.savings[curve.shares.index(0.1)] == pytest.approx(result.saving_per_case.value)
    assert curve.savings[0] == pytest.approx(advisor.evaluate(new_loans).saving_per_case.value)


def test_a_row_without_a_cost_is_left_out_and_counted(advisor, new_loans):
    table = new_loans.clone()
    table[0, "amount"] = None
    result = advisor.evaluate(table)
    assert (result.rows_without_cost, result.cost_per_case) == (
        1,
        pytest.approx(advisor.evaluate(new_loans[1:]).cost_per_case),
    )


def test_a_symmetric_sample_gets_students_interval():
    values = np.array([-3.0, -1, 0, 1, 3]) + 7
    interval = Sample(np.ones(5), np.arange(5)).interval(values)
    assert (interval.low, interval.high) == pytest.approx(
        stats.t.interval(0.9, 4, 7, stats.sem(values))
    )


@pytest.mark.parametrize("kind", ["skewed", "groups", "drift"])
def test_intervals_hold_the_truth_nine_times_in_ten(kind):
    random, held = np.random.default_rng(0), []
    for _ in range(1000):
        units = np.arange(400) // (10 if kind == "groups" else 1)
        periods, truth = np.arange(400) // 80 if kind == "drift" else None, 1.0
        values = random.exponential(size=400) + (
            random.normal(size=40)[units] if kind == "groups" else 0
        )
        if periods is not None:
            path = random.normal(0, 0.3, 6).cumsum()
            values, truth = values + path[periods], 1 + path[5]
        interval = Sample(np.ones(400), units, periods).interval(values)
        held.append(interval.low <= truth <= interval.high)
    assert np.mean(held) == pytest.approx(0.9, abs=0.035)


def test_a_rare_loss_that_has_not_happened_yet_still_widens_the_interval():
    random, sample, savings = (
        np.random.default_rng(0),
        Sample(np.ones(100), np.arange(100)),
        np.array([1.0, -50.0]),
    )
    foreseen = Foreseen(
        np.tile(savings, (100, 1)), np.ones((100, 2)), np.tile([0.99, 0.01], (100, 1))
    )
    intervals = [
        sample.interval(savings[random.binomial(1, 0.01, 100)], None, foreseen) for _ in range(400)
    ]
    assert (
        np.mean([each.low <= 0.49 <= each.high for each in intervals]) > 0.87
    )  # over a third see no loss


def test_the_rules_costs_keep_their_digits_when_the_model_makes_no_mistake():
    table = pl.DataFrame({"colour": ["red"] * 130 + ["blue"] * 370})
    table = table.with_columns(
        risk=pl.col("colour").replace({"red": "bad", "blue": "good"}), size=pl.int_range(500) % 97
    )
    costs = {"actions": {"approve": {"good": 0, "bad": 2}, "decline": {"good": 2, "bad": 0}}}
    advisor = wu.fit(table, "risk", costs, keep="colour", model="linear")
    printed = repr(advisor.evaluate(table, allow_seen=True))
    assert re.search(r"always approve +0\.520 ", printed)
    assert re.search(r"always decline +1\.480 ", printed)


@pytest.mark.parametrize(("capacity", "instead"), [("20%", "review"), ("2%", "decline")])
def test_the_baseline_reviews_the_forbidden_cases_if_there_is_room(
    advisor, new_loans, capacity, instead
):
    actions = {
        "approve": {"good": 0, "bad": 10},
        "decline": {"good": 100, "bad": 100},
        "review": 30,
    }
    poorest = new_loans["income"].quantile(0.1)
    costs = {
        "actions": actions,
        "capacity": {"review": capacity},
        "forbid": {"approve": f"income < {poorest}"},
    }
    table = new_loans.drop_nulls("income")
    is_denied = (table["income"] < poorest).to_numpy()
    is_bad = (table["risk"] == "bad").to_numpy()
    by_hand = np.where(is_denied, 30 if instead == "review" else 100, 10 * is_bad).mean()
    assert advisor.evaluate(table, costs=costs).best_constant_cost == pytest.approx(by_hand)
