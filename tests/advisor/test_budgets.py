"""A budget in the costs of a model whose action leaves the outcome alone."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

import weighup as wu

ACTIONS = {"approve": {"good": "-0.2 * amount", "bad": "0.5 * amount"}, "decline": 0}
COSTS = {"actions": ACTIONS, "budget": {"total": "30 per case", "uses": {"approve": "amount"}}}


def simulated_loans(rows, seed):
    random = np.random.default_rng(seed)
    risk, amount = random.normal(size=rows), random.uniform(50, 150, rows)
    is_bad = random.random(rows) < 1 / (1 + np.exp(2.5 - risk))
    return pl.DataFrame({"risk": risk, "amount": amount, "y": np.where(is_bad, "bad", "good")})


def lent(cases, actions):
    return float(cases["amount"].to_numpy() @ (np.array(actions) == "approve"))


@pytest.fixture(scope="module")
def lender():
    return wu.fit(simulated_loans(3000, 0), "y", COSTS)


@pytest.fixture(scope="module")
def new():
    return simulated_loans(1000, 1)


def test_a_batch_gets_what_a_linear_programme_finds(lender, new):
    result = lender.decide(new)
    costs = result["cost_approve"].to_numpy()
    best = linprog(costs, [new["amount"].to_numpy()], [30_000], bounds=(0, 1)).fun
    assert 29_850 <= lent(new, result["action"]) <= 30_000
    assert result["expected_cost"].sum() == pytest.approx(best, abs=30)


def test_the_saving_is_that_of_the_actions_within_the_budget(lender, new):
    approved = new.filter(lender.decide(new)["action"] == "approve")
    gains = approved["amount"] * np.where(approved["y"] == "good", 0.2, -0.5)
    result = lender.evaluate(new)
    assert result.saving_per_case.value == pytest.approx(gains.sum() / len(new))
    assert result.budget.used == pytest.approx(30, abs=0.15)


def test_no_rival_may_pass_the_budget(lender):
    result = lender.summary.assessment
    rules = {rule.name: rule for rule in result.rules}
    assert result.best_constant == "decline"
    assert rules["always approve (over budget)"].kind == "infeasible"
    assert rules["the 50% rule"].cost_per_case >= -0.2 * 30


def test_the_rule_in_words_has_the_price_of_the_budget(lender, new):
    result = lender.decide(new)
    riskiest = result.filter(action="approve")["p_bad"].max()
    threshold = float(lender.summary.assessment.rule_in_words[0].split()[-1].rstrip("%."))
    assert threshold / 100 == pytest.approx(riskiest, abs=0.015)


def test_a_saved_model_keeps_to_it_one_case_at_a_time(lender, new, tmp_path):
    wu.save(lender, tmp_path / "lender.weighup")
    loaded = wu.load(tmp_path / "lender.weighup")
    actions = [loaded.decide_one(case)["action"] for case in new.rows(named=True)]
    assert 22_000 <= lent(new, actions) <= 33_700


def test_weights_count_against_a_total_as_repeated_rows_do():
    loans = simulated_loans(1000, 2).with_columns(count=2)
    costs = COSTS | {"budget": {"total": 60_000, "uses": {"approve": "amount"}}}
    result = wu.fit(loans, "y", costs, weight="count").summary.assessment
    assert result.budget.used == pytest.approx(30, abs=0.15)


def test_the_report_draws_it(lender, tmp_path):
    wu.report(lender, tmp_path / "page.html")
    assert 'id="budget"' in (tmp_path / "page.html").read_text()


def test_a_quantity_with_a_budget_is_refused(new):
    costs = {"quantity": {"under": 1, "over": 1}, "budget": {"total": 5, "uses": 1}}
    with pytest.raises(wu.InputError, match="Only `forecast`"):
        wu.fit(new, "amount", costs)
