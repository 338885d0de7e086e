"""A belief for each action, through the usual decisions."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import weighup as wu
from weighup.cli.main import run
from weighup.data import pieces


def gains(decided):
    return (decided["cost_none"] - decided["cost_mail"]).to_numpy()


def test_each_action_is_priced_at_its_own_outcome(mailer, new):
    decided, belief = mailer.decide(new), mailer.predict_dist(new)
    assert np.allclose(decided["cost_none"], -belief.under("none").mean())
    assert np.allclose(decided["cost_mail"], 0.5 - belief.under("mail").mean())
    assert np.allclose(
        decided["expected_cost"], 0.5 * (decided["action"] == "mail") - decided["mean"]
    )


def test_confidence_is_low_only_where_the_actions_are_close(mailer, new):
    decided = mailer.decide(new)
    assert decided.filter(np.abs(gains(decided)) > 0.7)["confidence"].mean() > 0.99
    assert decided.filter(np.abs(gains(decided)) < 0.03)["confidence"].mean() < 0.85


def test_reasons_name_what_sways_the_effect_and_not_the_outcome(mailer, new):
    decided = mailer.decide(new.filter(pl.col("b").abs() > 1, pl.col("a").abs() < 1.5))
    rival = pl.when(action=pl.lit("mail")).then(pl.lit("none")).otherwise(pl.lit("mail"))
    pattern = pl.format(r"^b = \S+ \(lead over {} \+", rival)
    assert decided.select(pl.col("reasons").str.contains(pattern).all()).item()


def test_one_case_gets_the_answer_of_the_batch(mailer, new):
    batch = mailer.decide(new.head(5)).drop("row").rows(named=True)
    for case, expected in zip(new.head(5).rows(named=True), batch, strict=True):
        assert mailer.decide_one(case, reasons=3) == pytest.approx(expected)


def test_a_gap_withholds_the_action_only_if_it_matters(mailer):
    assert mailer.decide_one({"a": 0, "b": None, "c": 0})["action"] is None
    assert mailer.decide_one({"a": 0, "b": 2, "c": None})["action"] == "mail"


def test_no_rows_give_no_decisions(mailer, new):
    assert mailer.decide(new.clear()).columns == mailer.decide(new).columns


def test_a_capacity_and_a_rule_hold(mailer, new, costs):
    limits = {"actions": costs, "capacity": {"mail": 100}, "forbid": {"mail": "c > 1"}}
    mailed = new.filter(mailer.decide(new, limits)["action"] == "mail")
    assert len(mailed) == 100
    assert mailed["c"].max() <= 1
    assert mailed["b"].min() > 0.5


def test_a_share_holds_one_case_at_a_time(simulate, fit, new, costs):
    advisor = fit(simulate(2000), {"actions": costs, "capacity": {"mail": "20%"}})
    actions = [advisor.decide_one(case)["action"] for case in new.head(200).rows(named=True)]
    assert 20 <= actions.count("mail") <= 62


@pytest.fixture(scope="module")
def budgeted(simulate, fit, costs):
    budget = {"total": "0.2 per case", "uses": {"mail": "1 + (c > 0)"}}
    return fit(simulate(3000), {"actions": costs, "budget": budget})


def used(cases, actions):
    return float(np.where(cases["c"] > 0, 2, 1) @ (np.array(actions) == "mail"))


def test_a_budget_is_spent_and_not_passed(budgeted, new):
    assert 197 <= used(new, budgeted.decide(new)["action"]) <= 200
    result = budgeted.summary.assessment
    figures = result.budget
    assert result.best_constant == "none"
    assert figures.used == pytest.approx(0.2, abs=0.002)
    assert figures.savings[figures.budgets.index(figures.limit)] == pytest.approx(
        result.saving_per_case.value
    )


def test_a_budget_holds_one_case_at_a_time(budgeted, new):
    cases = new.head(300)
    actions = [budgeted.decide_one(case)["action"] for case in cases.rows(named=True)]
    assert 30 <= used(cases, actions) <= 83


def test_a_budget_for_a_batch_is_refused_for_one_case(simulate, fit, costs):
    advisor = fit(simulate(500), {"actions": costs, "budget": {"total": 50, "uses": {"mail": 1}}})
    with pytest.raises(wu.InputError, match="means nothing for one case"):
        advisor.decide_one({"a": 0, "b": 0, "c": 0})


def test_a_table_in_pieces_is_decided_as_a_whole(
    mailer, budgeted, new, costs, tmp_path, monkeypatch
):
    new.write_csv(path := tmp_path / "new.csv")
    limited = {"actions": costs, "capacity": {"mail": 100}}
    whole = mailer.decide(path, limited)
    monkeypatch.setattr(pieces, "BYTES", 20_000)
    assert_frame_equal(mailer.decide(path, limited), whole)
    assert used(new, budgeted.decide(path)["action"]) <= 200
    with pytest.raises(wu.InputError, match="decided in pieces"):
        mailer.decide(path, {"actions": costs, "budget": {"total": 50, "uses": {"mail": 1}}})


def test_weights_are_copies(simulate, fit):
    log = simulate(800).with_columns(w=pl.when(pl.col("b") > 0).then(3).otherwise(1))
    copies = log.select(pl.all().repeat_by("w").explode()).drop("w")
    weighted, copied = fit(log, weight="w"), fit(copies)
    assert weighted.average_effects["mail"].value == pytest.approx(
        copied.average_effects["mail"].value, abs=0.1
    )
    assert weighted.average_effects["mail"].value > 0.55


def test_the_report_has_the_sections_on_actions_and_keeps_names_as_text(simulate, fit, tmp_path):
    log = simulate(1500).with_columns(pl.col("done").replace("mail", "<b>mail"))
    wu.report(fit(log, {"none": "-y", "<b>mail": "0.5 - y"}), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for section in ("average-effects", "responders", "short-rule", "overlap", "capacity"):
        assert f'id="{section}"' in page
    assert "<b>mail" not in page


def test_the_gain_curve_passes_through_the_quoted_saving(mailer):
    result = mailer.summary.assessment
    (curve,) = result.capacity_curves
    at_the_policy = np.interp(result.actions["mail"]["all"], curve.shares, curve.savings)
    assert at_the_policy == pytest.approx(result.saving_per_case.value)


def test_the_mailing_demo_and_its_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(["demo", "mailing", "--out", "here"]) == 0
    out = capsys.readouterr().out
    assert "simulated" in out
    assert "Set aside 'opened'" in out
    assert set(pl.read_csv("here/decisions.csv")["action"]) == {"nothing", "email", "voucher"}

    costs = Path("here/mailing.toml")
    head, tail = costs.read_text().split("# [budget]")
    costs.write_text(f"{head}[budget]{tail.replace('# ', '')}")
    command = next(line for line in out.splitlines() if line.startswith("  weighup fit"))
    assert run([*command.split()[1:], "--json", "--report", "page.html"]) == 0
    figures = json.loads(capsys.readouterr().out)["assessment"]["budget"]
    assert figures["used"] == pytest.approx(0.15, abs=0.001)
    assert 'id="budget"' in Path("page.html").read_text()


def test_a_capacity_does_not_go_to_the_fold_that_did_worst(fit):
    """Where all gain alike, places for a fifth of the cases save a fifth of the effect."""
    random = np.random.default_rng(0)
    costs = {"actions": {"none": "-y", "mail": "-y"}, "capacity": {"mail": "20%"}}
    savings = []
    for _ in range(40):
        mailed = random.random(200) < 0.5
        done, y = np.where(mailed, "mail", "none"), mailed + random.normal(size=200)
        advisor = fit({"x": random.normal(size=200), "done": done, "y": y}, costs, model="linear")
        savings.append(advisor.summary.assessment.saving_per_case.value)
    assert np.mean(savings) == pytest.approx(0.2, abs=4 * 0.064 / np.sqrt(40))
