import json
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run
from weighup.numerics.concordance import concordance

MONTHS = np.arange(1, 25)
FLAGS = {"duration": "months", "ongoing": "Current", "within": 12}
COSTS = {
    "approve": {"Current": "-months", "Paid": "-months", "Default": "80 - 3 * months"},
    "decline": 0,
}


def simulate(rows, seed=0, ripe=False, boost=1.0):
    """Simulated loans, and their true chances of default and of being paid off in each month.

    The newest are the riskiest, and have had the least time. All are paid off after 24 months.
    """
    random = np.random.default_rng(seed)
    age = random.integers(1, 31, rows)
    score, rate = random.normal(0.7 * (age < 10)).round(3), random.normal(size=rows).round(3)
    default = 0.01 * np.reshape(boost, (-1, 1)) * np.exp(0.9 * score[:, None]) * np.ones(24)
    either = default + 0.02 * np.exp(0.5 * rate[:, None])
    ending = -np.diff(np.exp(-either.cumsum(axis=1)), prepend=1)
    chances = np.stack([ending * default / either, ending * (1 - default / either)])
    chances[1, :, -1] += 1 - ending.sum(axis=1)
    passed = (random.random((rows, 1)) > np.hstack(chances).cumsum(axis=1)).sum(axis=1)
    way, end = np.divmod(passed.clip(max=47), 24)
    has_ended = ripe | (end < age)
    table = {
        "issued": (np.datetime64("2024-01") - age).astype("datetime64[D]"),
        "score": score,
        "rate": rate,
        "status": np.where(has_ended, np.where(way == 0, "Default", "Paid"), "Current"),
        "months": np.where(has_ended, end + 1, age),
    }
    return pl.DataFrame(table), chances


@pytest.fixture(scope="module")
def book():
    return simulate(20_000)


@pytest.fixture(scope="module")
def fitted(book):
    return wu.fit(book[0], "status", COSTS, **FLAGS)


@pytest.fixture(scope="module")
def small():
    return simulate(1500, 3)[0]


@pytest.mark.parametrize("within", [3, 12, 20, 24])
def test_the_chances_of_unripe_loans_are_unbiased_at_any_horizon(fitted, book, within):
    table, chances = book
    predicted = fitted.predict(table.drop("status", "months"), within=within)
    for label, truth in zip(("Default", "Paid"), chances[:, :, :within].sum(axis=2), strict=True):
        errors = predicted[f"p_{label}"].to_numpy() - truth
        assert abs(errors.mean()) < 4.5 * np.sqrt(truth.mean() * (1 - truth.mean()) / 12_000)
        assert np.abs(errors).mean() < 0.025
    np.testing.assert_allclose(predicted.select("^p_.*$").sum_horizontal(), 1)


def test_a_prediction_never_reads_the_outcome(fitted, book):
    table = book[0].head(200)
    assert fitted.predict(table).equals(fitted.predict(table.drop("status", "months")))


def test_a_running_case_gets_the_chances_given_that_it_has_run_so_long(fitted, book):
    table = book[0].head(200).with_columns(so_far=5)
    belief = fitted.predict_dist(table)
    before, after = belief.incidence([5, 17]).transpose(1, 0, 2)
    running = fitted.predict(table, elapsed="so_far")
    np.testing.assert_allclose(running["p_Default"], (after - before)[:, 1] / before[:, 0])
    curve = belief.survival(np.arange(5, 25)) / before[:, :1]
    np.testing.assert_allclose(running["remaining_mean"], curve[:, :12].sum(axis=1))
    np.testing.assert_array_equal(running["remaining_median"], (curve > 0.5).sum(axis=1))
    one = fitted.looking_ahead(elapsed="so_far").decide_one(table.row(0, named=True))
    assert one["p_Default"] == pytest.approx(running["p_Default"][0], rel=1e-4)


def test_a_cost_is_averaged_over_when_each_ending_comes(fitted, book):
    table = book[0].head(100)
    shares = fitted.predict_dist(table).incidence(np.arange(13))
    by_month, month = np.diff(shares, axis=1), MONTHS[:12]
    expected = (
        by_month[:, :, 1] @ (80 - 3 * month) - by_month[:, :, 2] @ month - 12 * shares[:, -1, 0]
    )
    np.testing.assert_allclose(fitted.decide(table)["cost_approve"], expected, atol=1e-9)


def test_confidence_allows_for_doubt_about_the_timing_alone(small):
    """Every loan ends within the horizon, so only when it does can sway the choice."""
    ended = simulate(1500, 3, ripe=True)[0].drop("issued").with_columns(status=pl.lit("over"))
    costs = {"keep": f"months - {ended['months'].mean()}", "sell": 0}
    advisor = wu.fit(ended, "status", costs, **FLAGS | {"within": 24})
    decided = advisor.decide(small).sort(pl.col("cost_keep").abs())
    assert decided["confidence"].head(20).mean() < 0.8
    assert decided["confidence"].tail(20).mean() == 1


def test_support_is_ranked_better_than_by_proportional_hazards(shared_data):
    """Published for this split: a concordance of 0.583 for Cox, and 0.618 for DeepSurv."""
    table = pl.read_csv(shared_data / "support" / "support.csv.gz", infer_schema_length=None)
    past, new = (table.filter(split=name).drop("split") for name in ("train", "test"))
    advisor = wu.fit(past, "event", duration="duration", ongoing=0, within=365)
    risk = -advisor.predict(new)["remaining_mean"].to_numpy()
    assert concordance(risk, new["duration"].to_numpy(), new["event"].to_numpy() == 1) > 0.61


def test_the_saving_on_unripe_loans_is_what_they_show_once_ripe(fitted):
    """A plain weighting would miss that the newest are the riskiest."""
    unripe, ripe = (simulate(60_000, 1, ripe=is_ripe)[0] for is_ripe in (False, True))
    approved = (fitted.decide(ripe, reasons=0)["action"] == "approve").to_numpy()
    months = ripe["months"].to_numpy()
    is_bad = (ripe["status"] == "Default").to_numpy() & (months <= 12)
    paid = np.where(is_bad, 80 - 3 * months, -np.minimum(months, 12))
    assert fitted.evaluate(ripe).cost_per_case == pytest.approx((paid * approved).mean())
    result = fitted.evaluate(unripe)
    assert result.cost_per_case == pytest.approx((paid * approved).mean(), abs=0.25)
    always = next(rule for rule in result.rules if rule.name == "always approve")
    assert always.cost_per_case == pytest.approx(paid.mean(), abs=0.5)


def test_the_forward_test_is_on_loans_that_are_old_enough(fitted):
    assert fitted.summary.time == "issued"
    assert fitted.summary.assessment.beats_constant
    assert not fitted.summary.assessment.notes


def test_cases_that_enter_late_do_not_seem_to_live_longer():
    random = np.random.default_rng(0)
    x, entry = random.normal(size=16_000), random.uniform(-4, 10, 16_000).clip(0)
    life = 8 * random.weibull(1.5, 16_000) * np.exp(-0.6 * x / 1.5)
    table = pl.DataFrame({"x": x, "entry": entry, "age": np.minimum(life, entry + 6)})
    table = table.with_columns(died=life <= entry + 6).filter(life > entry)
    advisor = wu.fit(table, "died", duration="age", ongoing=False, entry="entry", within=5)
    found = advisor.predict({"x": [0.0, 0.0], "entry": [0, 4]})["p_false"]
    hazard = (np.array([5, 4, 9]) / 8) ** 1.5
    np.testing.assert_allclose(found, np.exp([-hazard[0], hazard[1] - hazard[2]]), atol=0.04)
    assert advisor.summary.assessment.accuracy.calibration_error < 0.03


def test_an_effect_that_turns_round_is_learned():
    random = np.random.default_rng(0)
    operated = random.random(8000) < 0.5
    early = random.exponential(np.where(operated, 3, 10))
    life = np.where(early < 1, early, 1 + random.exponential(np.where(operated, 20, 4)))
    table = {"operated": operated, "years": np.minimum(life, 9), "dead": life < 9}
    belief = wu.fit(table, "dead", duration="years", ongoing=0).predict_dist({"operated": [1, 0]})
    (soon, late) = np.diff(belief.survival([1, 8]), axis=0)[0]
    assert soon == pytest.approx(np.exp(-1 / 10) - np.exp(-1 / 3), abs=0.07)
    assert late == pytest.approx(np.exp(-0.1 - 7 / 4) - np.exp(-1 / 3 - 7 / 20), abs=0.06)


def test_an_actions_effect_allows_for_censoring():
    called = np.random.default_rng(7).random(8000) < 0.5
    table = simulate(8000, 2, boost=np.where(called, 0.4, 1))[0].drop("issued")
    table = table.with_columns(done=np.where(called, "call", "wait"))
    costs = {
        "wait": "30 * (status == 'Default') - months",
        "call": "30 * (status == 'Default') - months + 3",
    }
    advisor = wu.fit(table, "status", costs, action="done", **FLAGS)
    without, with_call = (simulate(8000, 2, boost=b)[1][0, :, :12].sum(axis=1) for b in (1, 0.4))
    effect = advisor.average_effects["call"]
    assert effect.value == pytest.approx((with_call - without).mean(), abs=0.04)
    assert effect.high < 0
    decided = advisor.decide({"score": [-1.5, 1.5], "rate": [0, 0]}, within=10)
    assert decided["action"].to_list() == ["wait", "call"]


def test_columns_that_ran_on_with_the_case_are_set_aside(small):
    fee = np.random.default_rng(1).lognormal(3, 1.2, len(small))
    closed = pl.col("issued").dt.offset_by(pl.format("{}mo", "months"))
    table = small.with_columns(fee=fee, total=pl.col("months") * fee, last_seen=closed)
    aside = wu.fit(table, "status", **FLAGS).summary.set_aside
    assert {each.column for each in aside if each.kind == "leak"} == {"total", "last_seen"}


def test_a_history_does_not_read_how_long_earlier_cases_went_on_to_last():
    """A customer's frailty shows only in durations that were not yet known at the next case."""
    random = np.random.default_rng(0)
    customer, age = random.integers(0, 300, 3000), random.integers(1, 900, 3000)
    life = np.ceil(random.exponential(400 * random.lognormal(0, 1.5, 300)[customer]))
    table = {
        "at": np.datetime64("2024-01-01") - age,
        "customer": [f"c{number}" for number in customer],
        "x": random.normal(size=3000),
        "span": np.minimum(life, age),
        "status": np.where(life <= age, "bad", "open"),
    }
    flags = {"duration": "span", "ongoing": "open", "within": 100}
    advisor = wu.fit(table, "status", time="at", history="customer", drop="customer", **flags)
    assert advisor.summary.assessment.accuracy.skill.value < 0.03


def test_an_update_learns_from_cases_too_new_for_the_horizon(fitted):
    new = simulate(20_000, 4, boost=2)[0].filter(pl.col("issued") >= np.datetime64("2023-07-01"))
    updated = fitted.update(new)
    before, after = (each.predict(new, within=4)["p_Default"].mean() for each in (fitted, updated))
    assert after / before == pytest.approx(1.85, abs=0.4)
    assert "no saving can be measured" in repr(updated)


def test_an_update_refuses_only_ended_cases_and_the_same_book_a_month_on(fitted, book):
    with pytest.raises(wu.InputError, match="no case is still running"):
        fitted.update(simulate(2000, 5)[0].filter(pl.col("status") != "Current"))
    later = book[0].with_columns(pl.col("months") + (pl.col("status") == "Current"))
    with pytest.raises(wu.InputError, match="largely repeats"):
        fitted.update(later)


def test_several_values_and_a_blank_may_mean_running(small):
    plain = wu.fit(small, "status", **FLAGS).predict(small)
    running = pl.Series(np.resize(["Current", "late ", None], len(small)).tolist())
    status = pl.when(pl.col("status") == "Current").then(running).otherwise("status")
    mixed = small.with_columns(status=status)
    with pytest.raises(wu.InputError, match="add ongoing='blank'"):
        wu.fit(mixed, "status", **FLAGS | {"ongoing": ["Current", "Late"]})
    advisor = wu.fit(mixed, "status", **FLAGS | {"ongoing": ["Current", "Late", "blank"]})
    assert advisor.predict(small).equals(plain)


@pytest.fixture(scope="module")
def plain_chances(small):
    return wu.fit(small, "status", **FLAGS).predict(small)["p_Default"]


@pytest.mark.parametrize("within", [12, "12", "288h", timedelta(days=12)])
def test_a_span_of_time_counts_in_days(small, plain_chances, within):
    spans = small.with_columns(months=pl.duration(days="months"))
    advisor = wu.fit(spans, "status", **FLAGS | {"within": within})
    np.testing.assert_allclose(advisor.predict(small)["p_Default"], plain_chances)


def test_a_horizon_may_have_a_unit_if_the_column_has_one(fitted, small):
    assert fitted.predict(small, within="2y").equals(fitted.predict(small, within=24))
    with pytest.raises(wu.InputError, match=r"'90d'.* in months"):
        fitted.predict(small, within="90d")


def test_a_few_blank_durations_are_left_out_and_counted(small):
    is_blank = pl.int_range(pl.len()) % 30 == 0
    gappy = small.with_columns(months=pl.when(~is_blank).then("months"))
    advisor = wu.fit(gappy, "status", **FLAGS)
    assert advisor.summary.rows_without_outcome == 50
    without = wu.fit(small.filter(~is_blank), "status", **FLAGS)
    np.testing.assert_allclose(*(each.predict(small)["p_Paid"] for each in (advisor, without)))


def test_blank_durations_of_only_running_cases_are_refused(small):
    is_blank = (pl.col("status") == "Current") & (pl.int_range(pl.len()) % 8 == 0)
    with pytest.raises(wu.InputError, match="running and 0 ended cases"):
        wu.fit(small.with_columns(months=pl.when(~is_blank).then("months")), "status", **FLAGS)


def test_a_reading_that_only_lasting_cases_have_is_set_aside(small):
    noise = pl.Series(np.random.default_rng(1).uniform(1, 2, len(small)))
    table = small.with_columns(
        balance_6=pl.when(pl.col("months") > 6).then(noise),
        paid_9=pl.when(pl.col("months") > 9).then(noise.reverse()).otherwise(0),
        old_grade=pl.when(pl.col("issued") < np.datetime64("2023-04-01")).then(noise.shift(9)),
    )
    aside = {each.column for each in wu.fit(table, "status", **FLAGS).summary.set_aside}
    assert aside == {"balance_6", "paid_9"}


def test_a_capacity_is_priced_though_the_best_cases_are_censored(small):
    advisor = wu.fit(small, "status", {"actions": COSTS, "capacity": {"decline": "2%"}}, **FLAGS)
    actions = [advisor.decide_one(case)["action"] for case in small.rows(named=True)]
    assert 10 <= actions.count("decline") <= 50


def test_a_case_beyond_what_was_watched_gets_a_note(small):
    table = small.filter(pl.col("issued") >= np.datetime64("2022-07-01"))
    advisor = wu.fit(table, "status", COSTS, **FLAGS).looking_ahead(6, elapsed="age")
    cases = {"issued": ["2023-01-01"] * 2, "score": [0, 0], "rate": [0, 0], "age": [3, 17]}
    notes = advisor.predict(cases)["notes"].to_list()
    assert notes == [None, "few cases were watched beyond 18, so the last rates go on"]
    assert advisor.decide(cases)["notes"].to_list() == notes
    assert advisor.decide_one(pl.DataFrame(cases).row(1, named=True))["notes"] == notes[1]
    with pytest.raises(wu.InputError, match="watched for up to 18"):
        advisor.predict(cases, within=30)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ongoing": None}, "needs ongoing="),
        ({"ongoing": "Curent"}, "ongoing= names 'Curent'"),
        ({"duration": None}, "with duration="),
        ({"duration": "issued"}, "holds dates"),
        ({"duration": "score"}, "0 or more"),
        ({"duration": "status"}, "no other option"),
        ({"within": 0.5}, "in the units of 'months'"),
        ({"within": 0}, "above 0"),
        ({"outcome": "class"}, "Leave out outcome="),
        ({"increasing": "score"}, "no one direction"),
        ({"model": "network"}, "cannot learn"),
        ({"costs": {"actions": COSTS, "forbid": {"approve": "months < 3"}}}, "not known when"),
    ],
)
def test_bad_options_say_what_to_do(small, change, message):
    with pytest.raises(wu.InputError, match=message):
        wu.fit(small, "status", **FLAGS | change)


def test_a_horizon_that_no_case_reached_is_refused(small):
    young = small.filter(pl.col("issued") >= np.datetime64("2023-05-01"))
    with pytest.raises(wu.InputError, match="within= of 8 or less"):
        wu.fit(young, "status", **FLAGS)


def test_an_outcome_that_the_costs_do_not_name_points_here(small):
    with pytest.raises(wu.InputError, match=r"'Current'.*ongoing=.*duration="):
        wu.fit(small, "status", {"approve": {"Paid": -1, "Default": 5}, "decline": 0})


def test_the_commands_and_the_report(small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    small.write_csv("book.csv")
    flags = "--target status --duration months --ongoing Current --within 12"
    assert run(f"fit book.csv {flags} --out m --report page.html --json".split()) == 0
    groups = json.loads(capsys.readouterr().out)["assessment"]["curves"]["groups"]
    assert groups[0]["observed"]["Default"][10] < groups[2]["observed"]["Default"][10]
    assert "Ended as Default" in (tmp_path / "page.html").read_text("utf-8")
    assert run(["predict", "m", "book.csv", "--within", "6", "--out", "p.csv"]) == 0
    expected = wu.load("m").predict(small, within=6)["p_Paid"]
    np.testing.assert_allclose(pl.read_csv("p.csv")["p_Paid"], expected, rtol=1e-4)


def test_a_book_of_running_cases_is_not_taken_for_new_ones(fitted, small):
    running = small.filter(status="Current")
    with pytest.raises(wu.InputError, match="elapsed='months'"):
        fitted.decide(running)
    as_new = fitted.predict(running.drop("status", "months"))["p_Default"]
    assert fitted.predict(running, allow_shift=True)["p_Default"].equals(as_new)
    assert fitted.predict(running.with_columns(months=0))["p_Default"].equals(as_new)
    assert not fitted.predict(running, elapsed="months")["p_Default"].equals(as_new)
