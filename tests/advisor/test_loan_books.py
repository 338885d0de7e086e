"""Faults of real loan books that must not reach a model. The books are simulated."""

import zipfile

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import weighup as wu
from weighup.features.missing_codes import missing_codes


def book(rows, seed=0):
    random = np.random.default_rng(seed)
    strain = random.normal(size=rows)
    state = np.where(random.random(rows) < expit(strain - 1.7), "bad", "good")
    lent = random.lognormal(8, 0.7, rows).round()
    return pl.DataFrame({"strain": strain, "lent": lent, "state": state})


def costs(if_bad):
    return {"lend": {"good": 0, "bad": if_bad}, "refuse": {"good": "0.2 * lent", "bad": 0}}


def with_rare_amount(loans, name, otherwise=0.0):
    """One failed loan in five has it, and no other loan."""
    has = (pl.col("state") == "bad") & (pl.int_range(pl.len()) % 5 == 0)
    return loans.with_columns(pl.when(has).then(pl.col("lent")).otherwise(otherwise).alias(name))


@pytest.mark.parametrize("otherwise", [0.0, None])
def test_a_cost_that_only_some_failures_have_is_a_leak(otherwise):
    loans = with_rare_amount(book(2000), "schaden", otherwise)
    with pytest.raises(wu.InputError, match=r"'schaden'.*blank or 0 whenever .* 'good'"):
        wu.fit(loans, "state", costs("schaden"), model="linear")


def test_a_cost_that_two_of_three_outcomes_have_is_a_leak():
    is_bad = pl.col("state") == "bad"
    late = pl.when(is_bad & (pl.col("lent") % 2 == 0)).then(pl.lit("late")).otherwise("state")
    loans = book(2000).with_columns(state=late, cost=is_bad * pl.col("lent"))
    with pytest.raises(wu.InputError, match="'cost', which looks filled in"):
        wu.fit(loans, "state", {"lend": "cost", "refuse": 300}, model="linear")


def test_recoveries_are_set_aside_though_most_failures_have_none():
    advisor = wu.fit(with_rare_amount(book(2000), "recoveries"), "state", model="linear")
    assert [(each.column, each.kind) for each in advisor.summary.set_aside] == [
        ("recoveries", "leak")
    ]


def test_what_was_repaid_is_a_leak_beside_what_was_lent_but_collateral_is_not():
    loans, random = book(2000), np.random.default_rng(1)
    is_bad = (loans["state"] == "bad").to_numpy()
    loans = loans.with_columns(
        repaid=pl.col("lent") * np.where(is_bad, random.uniform(0, 1, 2000), 1.15),
        pledged=pl.col("lent") * random.uniform(0, 1, 2000) * (random.random(2000) < 0.2),
    )
    with pytest.raises(wu.InputError, match=r"'repaid', which .* beside 'lent'"):
        wu.fit(loans, "state", costs("lent - repaid"), model="linear")
    advisor = wu.fit(loans, "state", costs("lent - pledged"), model="linear", drop="repaid")
    assert not advisor.summary.set_aside


def test_a_survey_weight_does_not_make_one_person_many(tmp_path):
    employers = [f"Firm{row}" if row % 2 else f"Group{row % 20}" for row in range(600)]
    loans = book(600).with_columns(employer=pl.Series(employers), stands_for=pl.lit(250))
    wu.save(wu.fit(loans, "state", weight="stands_for", model="linear"), tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        stored = b"".join(map(archive.read, archive.namelist()))
    assert b"Group18" in stored
    assert b"Firm" not in stored


def test_no_part_of_a_sampled_training_table_is_taken_for_new():
    loans = book(40_000)
    advisor = wu.fit(loans, "state", model="linear", sample_rows=3000)
    with pytest.raises(wu.InputError, match="repeats rows"):
        advisor.evaluate(loans)
    assert advisor.evaluate(book(40_000, seed=1)).rows == 40_000


@pytest.fixture(scope="module")
def advisor():
    return wu.fit(book(4000), "state", model="linear")


def test_an_update_is_refused_if_only_the_failures_are_known_yet(advisor):
    new, is_running = book(2000, seed=1), pl.int_range(pl.len()) % 4 > 0
    early = pl.when(is_running & (pl.col("state") == "good")).then(None).otherwise("state")
    with pytest.raises(wu.InputError, match="many rows have no outcome"):
        advisor.update(new.with_columns(state=early))
    at_random = pl.when(is_running).then(None).otherwise("state")
    assert advisor.update(new.with_columns(state=at_random)).summary.rows_added == 500


def test_sound_small_updates_are_seldom_refused(advisor):
    """Any guard that is asked every day is sometimes wrong, so it is the rate that is tested."""
    refused = 0
    for day in book(2000, seed=2).iter_slices(10):
        try:
            advisor = advisor.update(day)
        except wu.InputError:
            refused += 1
    assert refused <= 2


def test_small_updates_are_judged_together(advisor, tmp_path):
    days = list(book(400, seed=2).iter_slices(10))

    def update_with_nothing_reported():
        for day in days[:20]:
            unripe = wu.load(tmp_path / "model").update(day.with_columns(state=pl.lit("good")))
            wu.save(unripe, tmp_path / "model")

    wu.save(advisor, tmp_path / "model")
    with pytest.raises(wu.InputError, match="and the latest updates, 0 are 'bad'"):
        update_with_nothing_reported()


def test_a_bureaus_codes_for_no_score_are_not_taken_for_scores():
    loans = book(2000).with_columns(strain=(650 - 60 * pl.col("strain")).round().clip(400, 850))
    advisor = wu.fit(loans, "state", costs("lent"), model="linear")
    cases = pl.DataFrame({"strain": [999, 0, -7, 870, 380], "lent": 3000})
    expected = [None, None, None, "lend", "refuse"]
    assert [advisor.decide_one(case)["action"] for case in cases.to_dicts()] == expected
    assert advisor.decide(cases, allow_shift=True)["action"].to_list() == expected


@pytest.mark.parametrize(
    ("wild", "name", "left_out"),
    [
        ([3e8, 1e9], "rent", True),
        ([-123_456_789.0], "rent", True),
        ([-123_456_789.0], "profit", False),
        ([3e8, 1e9], "claim", False),
        ([20_000.0], "rent", False),
    ],
)
def test_several_impossible_sizes_do_not_hide_each_other(wild, name, left_out):
    values = np.append(np.random.default_rng(0).normal(50, 10, 500), wild)
    assert missing_codes(values, name) == (wild if left_out else [])


@pytest.mark.parametrize("rows", [3000, 120_000])
def test_a_capacity_curve_agrees_with_deciding_at_each_capacity(advisor, rows):
    actions = costs("lent") | {"review": 40, "call": {"good": 20, "bad": "0.1 * lent"}}
    new = book(rows, seed=3)

    def assessed(reviews):
        limits = {"review": reviews, "call": "10%"}
        return advisor.evaluate(new, costs=wu.Costs(actions, capacity=limits))

    quoted = assessed("10%")
    curve = quoted.capacity_curves[0]
    assert curve.savings[curve.shares.index(0.1)] == pytest.approx(quoted.saving_per_case.value)
    for point in (0, -1):
        exact = assessed(round(curve.shares[point] * rows)).saving_per_case.value
        assert curve.savings[point] == pytest.approx(exact, rel=1e-9 if rows == 3000 else 0.03)


def running_book(rows=3000):
    """Most loans are current, and the payments are as of the export."""
    random = np.random.default_rng(2)
    state = random.choice(["current", "settled", "late"], rows, p=[0.87, 0.05, 0.08])
    loans = book(rows).with_columns(state=pl.Series(state))
    lent = loans["lent"].to_numpy()
    repaid = lent * np.where(state == "settled", 1, random.uniform(0.03, 0.2, rows))
    return loans.with_columns(
        restschuld=lent - repaid,
        paid_principal=repaid,
        paid_interest=lent * random.uniform(0.01, 0.1, rows),
        prior_loans_paid=random.poisson(9, rows),
        card_balance=random.lognormal(7, 1, rows) * (random.random(rows) < 0.7),
    ).rename({"lent": "loan_amount"})


def leaks_in(loans):
    advisor = wu.fit(loans, "state", model="linear")
    return {each.column for each in advisor.summary.set_aside if each.kind == "leak"}


def test_a_balance_and_repayments_that_show_one_of_several_outcomes_are_set_aside():
    assert leaks_in(running_book()) == {"restschuld", "paid_principal", "paid_interest"}


def test_a_repayment_that_shows_no_outcome_stays():
    assert leaks_in(running_book().drop("restschuld", "paid_principal")) == set()


def test_two_months_of_loans_are_dated_and_the_newer_is_no_safer():
    loans = book(2000)
    is_new = pl.int_range(pl.len()) % 2 == 0
    unripe = pl.when(is_new & (pl.col("lent") % 2 == 0)).then(pl.lit("good")).otherwise("state")
    month = pl.when(is_new).then(pl.lit("Feb-2018")).otherwise(pl.lit("Jan-2018"))
    advisor = wu.fit(loans.with_columns(state=unripe, issue_month=month), "state", model="linear")
    old, new = (
        advisor.predict(loans.with_columns(issue_month=pl.lit(each)))["p_bad"]
        for each in ("Jan-2018", "Mar-2018")
    )
    assert old.equals(new)


def test_months_have_no_weekday():
    months = np.resize(["Jan-2018", "Feb-2018", "Mar-2018"], 600)
    advisor = wu.fit(book(600).with_columns(issue_month=months), "state", model="linear")
    assert [(each.column, each.kind) for each in advisor.summary.set_aside] == [
        ("issue_month", "time")
    ]


def test_a_class_of_a_handful_is_not_the_focus():
    loans = running_book().select("strain", "state")
    state = pl.when(pl.int_range(pl.len()) < 6).then(pl.lit("charged off")).otherwise("state")
    advisor = wu.fit(loans.with_columns(state=state), "state", model="linear")
    assert advisor.summary.assessment.focus == "settled"


def test_reasons_quote_whole_numbers_without_a_decimal():
    loans = book(600).select("state", months=(10 * pl.col("strain")).round() + 50)
    advisor = wu.fit(loans, "state", {"lend": {"good": 0, "bad": 5}, "refuse": 1}, model="linear")
    case = {"months": "70.0"}
    assert advisor.decide([case])["reasons"][0].startswith("months = 70 (")
    assert advisor.decide_one(case, reasons=1)["reasons"].startswith("months = 70 (")


def test_what_is_repaid_and_what_is_left_are_later_readings_unless_the_costs_read_the_balance():
    loans = running_book().rename({"restschuld": "balance"}).filter(pl.col("state") != "settled")
    assert leaks_in(loans) == {"balance", "paid_principal", "paid_interest"}
    calls = {"call": 20, "wait": {"current": 0, "late": "0.1 * balance"}}
    assert not wu.fit(loans, "state", calls, model="linear").summary.set_aside


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"protected": "lent"}, TypeError, r"Did you mean protect=\?"),
        ({"report": "page.html"}, TypeError, r"wu\.report\(advisor, path\)"),
        ({"kinds": {"lent": "cat"}}, wu.InputError, "'lent' the kind 'cat'.*'number'"),
    ],
)
def test_a_mistyped_option_is_named(keywords, error, message):
    with pytest.raises(error, match=message):
        wu.fit(book(100), "state", **keywords)
