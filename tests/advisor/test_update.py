import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run


@pytest.fixture(scope="module")
def drifted(simulate_loans):
    """Simulated loans in which a new region is far riskier than the one it replaces."""

    def simulate(seed):
        table = simulate_loans(3000, seed).with_columns(pl.col("region").replace("Europe", "Mars"))
        odds = (table["chance"] / (1 - table["chance"])).to_numpy()
        odds = odds * np.where(table["region"] == "Mars", 6, 0.6)
        chance = odds / (1 + odds)
        is_bad = np.random.default_rng(seed + 9).random(3000) < chance
        return table.with_columns(chance=chance, risk=np.where(is_bad, "bad", "good"))

    return simulate


@pytest.fixture(scope="module")
def updated(advisor, drifted):
    return advisor.update(drifted(2).drop("chance"))


def error_on(advisor, table):
    return (advisor.predict(table)["p_bad"] - table["chance"]).abs().mean()


def test_an_update_learns_a_new_region_and_a_drift(advisor, updated, drifted):
    assert error_on(updated, drifted(3)) < 0.045 < 0.1 < error_on(advisor, drifted(3))


def test_an_update_is_tested_on_its_new_rows(updated):
    assert updated.summary.assessment.rows == 3000


def test_two_halves_teach_what_the_whole_does(advisor, updated, drifted):
    halves = advisor.update(drifted(2)[:1500]).update(drifted(2)[1500:])
    whole, in_two = (each.predict(drifted(3))["p_bad"] for each in (updated, halves))
    assert (in_two - whole).abs().mean() < 0.005


def test_forgetting_undoes_an_earlier_update(updated, simulate_loans):
    forgotten = updated.update(simulate_loans(3000, 4), forget=1.0)
    assert error_on(forgotten, simulate_loans(500, 5)) < 0.04


def test_the_command_saves_the_update_and_says_what_changed(
    advisor, updated, drifted, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    wu.save(advisor, "m")
    drifted(2).drop("chance").write_csv("more.csv")
    assert run(["update", "m", "more.csv", "--out", "m"]) == 0
    told = capsys.readouterr().out
    for words in ("New in 'region': 'Mars'", "refit is due", "before they were learned from"):
        assert words in told
    assert error_on(wu.load("m"), drifted(3)) == pytest.approx(error_on(updated, drifted(3)))


def test_a_refused_update_leaves_the_file_as_it_was(updated, drifted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wu.save(updated, "m")
    saved = (tmp_path / "m").read_bytes()
    drifted(2).with_columns(pl.col("income") * 12).write_csv("more.csv")
    assert run(["update", "m", "more.csv", "--out", "m"]) == 2
    assert (tmp_path / "m").read_bytes() == saved


@pytest.mark.parametrize("outcome", ["number", "count", "ordered", "class"])
def test_updates_follow_every_kind_of_outcome_and_leave_a_sound_model_alone(
    simulate_rents, outcome
):
    def flats(seed, rise):
        rent = pl.col("rent") * rise
        return simulate_rents(6000, seed).with_columns(
            rent if outcome == "number" else (rent // 300).clip(1, 3)
        )

    def level(advisor):
        mean = advisor.predict_dist(flats(9, 1)).mean()
        return (mean @ [1, 2, 3] if mean.ndim > 1 else mean).mean()

    advisor = wu.fit(flats(0, 1), "rent", outcome=outcome)
    assert level(advisor.update(flats(1, 1.2))) == pytest.approx(
        flats(9, 1.2)["rent"].mean(), rel=0.025
    )
    assert level(same := advisor.update(flats(1, 1)[:1200])) == pytest.approx(
        level(advisor), rel=0.025
    )
    assert "Nothing suggests" in repr(same)
