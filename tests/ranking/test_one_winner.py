import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq
from scipy.special import expit, softmax

import weighup as wu
from weighup.data import pieces
from weighup.ranking.one_winner import OneWinner
from weighup.ranking.queries import Queries

COSTS = {"bet": {"won": -6, "lost": 1}, "pass": 0}


def races(seed, count=500):
    """Simulated races of five to nine runners, with their true chances."""
    random = np.random.default_rng(seed)
    frames = []
    for race in range(count):
        form = random.normal(size=random.integers(5, 10)).round(2)
        chance = softmax(1.5 * form)
        has_won = np.arange(len(form)) == random.choice(len(form), p=chance)
        result = np.where(has_won, "won", "lost")
        columns = {"race": f"{seed}-{race}", "form": form, "result": result, "chance": chance}
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames).sample(fraction=1, shuffle=True, seed=seed)


def totals(advisor, table):
    chances = table.with_columns(advisor.predict(table, allow_shift=True)["p_won"])
    return chances.group_by("race").agg(pl.col("p_won").sum())["p_won"].to_numpy()


@pytest.fixture(scope="module")
def advisor():
    return wu.fit(races(0).drop("chance"), "result", COSTS, among="race", model="additive")


@pytest.fixture(scope="module")
def new():
    return races(1, 300)


def test_a_races_chances_add_up_to_one_and_are_near_the_truth(advisor, new):
    assert totals(advisor, new) == pytest.approx(1)
    chances = advisor.decide(new)["p_won"].to_numpy()
    assert chances == pytest.approx(advisor.predict_dist(new).prob("won"))
    assert np.abs(chances - new["chance"].to_numpy()).mean() < 0.03


def test_they_add_up_after_saving_and_updating(advisor, new, tmp_path):
    wu.save(advisor.update(races(2, 200)), tmp_path / "races.weighup")
    assert totals(wu.load(tmp_path / "races.weighup"), new) == pytest.approx(1)


def test_the_test_and_the_monitor_see_the_same_chances(advisor, new):
    chances = advisor.predict_dist(new).prob(new["result"].to_numpy())
    assert advisor.evaluate(new).accuracy.log_loss == pytest.approx(-np.log(chances).mean())
    at_fit = advisor.summary.validation.overall
    assert at_fit.predicted == pytest.approx(at_fit.observed, abs=1e-3)
    assert wu.monitor(advisor, new).overall.outcomes.gap.value == pytest.approx(0, abs=1e-9)


def test_a_part_of_a_race_is_not_sure_to_hold_the_winner(advisor, new):
    outsiders = new.filter(pl.col("form").rank("ordinal").over("race") <= 3)
    assert np.median(totals(advisor, outsiders)) < 0.9


@pytest.mark.parametrize("names", [1, 10, 150])
def test_races_that_share_a_name_are_not_given_one_winner_between_them(advisor, new, names):
    merged = new.with_columns(race=(pl.col("race").rank("dense") % names).cast(pl.String))
    for use in (advisor.decide, advisor.predict_dist, advisor.evaluate):
        with pytest.raises(wu.InputError, match=r"against 7 in the fit.*make them unique"):
            use(merged)
    assert totals(advisor, merged) == pytest.approx(np.ones(names))


def test_a_large_race_among_others_is_decided(advisor, new):
    name = pl.when(pl.col("race").rank("dense") <= 6).then(pl.lit("derby")).otherwise("race")
    assert advisor.predict(new.with_columns(race=name))["p_won"].sum() == pytest.approx(295)


def test_a_table_of_clearly_smaller_queries_is_left_alone():
    winner, chances = OneWinner(1, 2, 8.0, 3.0), np.tile([0.9, 0.1], (400, 1))
    assert not winner.shifts(chances, Queries.of(np.arange(400) // 4)).any()
    assert winner.shifted(chances, Queries.of(np.arange(400) // 8))[:, 1] == pytest.approx(1 / 8)


@pytest.mark.parametrize("label", [0, 1])
def test_the_shift_is_the_root_of_the_total(label):
    log_odds = np.random.default_rng(0).normal(0, 6, (200, 3))
    wins = expit(log_odds).ravel()
    chances = np.column_stack([1 - wins, wins] if label else [wins, 1 - wins])
    found = OneWinner(label, 3, 3.0, 0.0).shifted(chances, Queries.of(np.arange(600) // 3))
    roots = [brentq(lambda s, own=own: expit(own + s).sum() - 1, -50, 50) for own in log_odds]
    expected = expit(log_odds + np.array(roots)[:, None]).ravel()
    assert found[:, label] == pytest.approx(expected, abs=1e-6)


def test_queries_with_several_winners_are_not_shifted():
    y = (np.random.default_rng(0).random(800) < 0.125).astype(float)
    assert OneWinner.find(y, Queries.of(np.arange(800) // 8)) is None


def test_they_add_up_when_a_races_rows_lie_in_several_pieces(advisor, new, tmp_path, monkeypatch):
    new.write_csv(tmp_path / "new.csv")
    monkeypatch.setattr(pieces, "BYTES", 20_000)
    assert advisor.predict(tmp_path / "new.csv")["p_won"].sum() == pytest.approx(300)
