"""The figures of one assessment agree with each other, and with sums done by hand."""

from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import weighup as wu
from weighup.assessment import findings
from weighup.assessment.assessment import Trial, assess
from weighup.assessment.groups import split_by
from weighup.assessment.intervals import Interval, Sample
from weighup.data.read import open_table
from weighup.decisions.case_costs import CaseCosts

LABELS = ["sound", "faulty"]
ACTIONS = {"ship": {"sound": 0, "faulty": 400}, "scrap": {"sound": 20, "faulty": 0}}


def trial_of(chance, y, costs=ACTIONS, periods=None, units=None, **more):
    rows = len(y)
    belief = wu.Categorical(np.c_[1 - chance, chance], LABELS)
    sample = Sample(np.ones(rows), np.arange(rows) if units is None else units, periods)
    cases = CaseCosts.of(wu.Costs.of(costs), None, rows, "part", LABELS)
    return Trial("part", 1, belief, y.astype(float), sample, cases, **more)


def parts(random, rates, separation=3.0):
    """Simulated outcomes at these rates, and the chances that a noisy gauge gives them."""
    y = random.random(len(rates)) < rates
    gauge = random.normal(separation * y, 1)
    odds = rates.mean() / (1 - rates.mean()) * np.exp(separation * (gauge - separation / 2))
    return odds / (1 + odds), y


@given(st.integers(0, 10**6), st.sampled_from([0.3, 1.0, 4.0]), st.booleans())
def test_the_verdict_the_money_and_the_share_are_one_interval(seed, separation, in_periods):
    random, periods = np.random.default_rng(seed), np.arange(600) // 120
    chance, y = parts(random, random.choice([0.005, 0.02, 0.2], 5)[periods], separation)
    result = assess(trial_of(chance, y, periods=periods if in_periods else None))
    assert ("no better than" in str(result)) == (result.saving_per_case.low <= 0)
    if result.savings:
        ends = np.array(astuple(result.saving_per_case)) / result.best_constant_cost
        assert astuple(result.savings) == pytest.approx(np.minimum(ends, 1))
    assert result.saving_over[f"always {result.best_constant}"] == result.saving_per_case


def test_a_low_end_just_above_zero_is_not_printed_as_zero():
    assert findings.amounts(Interval(120, 0.004, 250)) == ["120", "0.004", "250"]
    assert findings.percents(Interval(0.5, 0.00002, 0.9))[1] == "0.002%"


@pytest.mark.parametrize("capacity", [{}, {"inspect": "0.5%"}, {"inspect": 90, "scrap": "0.1%"}])
def test_every_curve_passes_through_the_headline_on_a_large_table(capacity):
    chance, y = parts(np.random.default_rng(0), np.full(60_000, 0.002))
    result = assess(trial_of(chance, y, wu.Costs(ACTIONS | {"inspect": 4}, capacity=capacity)))
    assert len(result.capacity_curves) == (len(capacity) or 2)
    for curve in result.capacity_curves:
        used = sum(result.actions[curve.action].values())
        found = np.interp(curve.limit or used, curve.shares, curve.savings)
        assert found == pytest.approx(result.saving_per_case.value)


def test_a_wrong_cost_loses_what_deciding_by_the_right_one_would_save():
    chance, y = parts(np.random.default_rng(0), np.full(20_000, 0.004), separation=2.0)
    result = assess(trial_of(chance, y))
    leeway = next(each for each in result.leeways if each.cost == "ship, when faulty")

    def lost(factor):
        ship, scrap = factor * 400 * chance, 20 * (1 - chance)
        return (np.where(400 * chance < scrap, ship, scrap) - np.minimum(ship, scrap)).mean()

    assert (leeway.lost_if_half, leeway.lost_if_double) == pytest.approx((lost(0.5), lost(2)))
    # Hardly any decisions change with a rare outcome, but those few hold the money.
    assert 0.4 < leeway.lowest < 1 < leeway.highest < 2
    for factor in (leeway.lowest, leeway.highest):
        assert lost(factor) == pytest.approx(0.05 * result.saving_per_case.value, rel=0.1)


def test_a_wrong_rate_loses_what_the_newsvendor_formula_says():
    random = np.random.default_rng(0)
    mean = random.uniform(50, 150, 400)
    costs = CaseCosts.of(wu.Costs.of({"quantity": {"under": 3, "over": 1}}), None, 400, "y", None)
    sample = Sample(np.ones(400), np.arange(400))
    result = assess(Trial("y", 0, wu.Normal(mean, 10.0), random.normal(mean, 10), sample, costs))
    z = stats.norm.ppf(3 / 4)
    as_stated = 10 * (7 * (stats.norm.pdf(z) - z * stats.norm.sf(z)) + z)
    at_best = 10 * 7 * stats.norm.pdf(stats.norm.ppf(6 / 7))
    assert result.leeways[0].lost_if_double == pytest.approx(as_stated - at_best)


def test_a_comparison_is_paired_so_that_one_case_settles_nothing():
    chance, y = parts(np.random.default_rng(1), np.full(2000, 0.1))
    simple = chance.copy()
    simple[np.flatnonzero(y & (chance < 1 / 21))[0]] = 0.5
    belief = wu.Categorical(np.c_[1 - simple, simple], LABELS)
    result = assess(trial_of(chance, y, simple=belief))
    lead, headline = result.saving_over["the additive model alone"], result.saving_per_case
    assert lead.value == pytest.approx(-400 / 2000)
    assert lead.low < 0 < lead.high
    assert lead.high - lead.low < 0.7 * (headline.high - headline.low)


def test_no_figure_is_that_of_a_few_people():
    random = np.random.default_rng(0)
    chance, y = parts(random, np.full(400, 0.3))
    person = np.arange(400) // 8  # so that one person's rows look like a group
    table = open_table(
        {
            "faith": np.where(person == 0, "rare", np.array(["a", "b", "c"])[person % 3]),
            "age": np.append(random.integers(20, 70, 399), 987),
        }
    )
    protected = {name: split_by(table, name) for name in table.columns}
    result = assess(trial_of(chance, y, units=person, protected=protected))
    assert "rare" not in str(result)
    assert "987" not in str(result)
    counts = pl.DataFrame([(g.column, g.rows) for g in result.groups], ["of", "n"], orient="row")
    assert counts.group_by("of").sum()["n"].to_list() == [400, 400]
    assert counts["n"].min() >= 5 * 8


def test_the_figures_agree_under_rules_and_a_daily_capacity(simulate_loans, loan_costs, tmp_path):
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).integers(0, 60, 2000)
    table = simulate_loans(2000).drop("chance").with_columns(applied=days)
    costs = wu.Costs(
        loan_costs | {"review": 60},
        capacity={"review": "4 per day"},
        forbid={"decline": "age > 65"},
    )
    advisor = wu.fit(table, "risk", costs, time="applied", progress=False)
    result = advisor.summary.assessment
    (curve,) = result.capacity_curves
    assert curve.savings[curve.shares.index(curve.limit)] == pytest.approx(
        result.saving_per_case.value
    )
    assert result.saving_over["always decline where allowed"] == result.saving_per_case
    wu.report(advisor, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "always choosing decline where allowed" in page
    assert "Never choose decline when age &gt; 65." in page
