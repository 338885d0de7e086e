"""The column that dates the cases, and what is concluded from it. The tables are simulated."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import weighup as wu
from weighup.data.table import Table
from weighup.dataset.time_column import find_time

COSTS = {"insure": {"kept": 0, "lapsed": 3}, "refuse": {"kept": 1, "lapsed": 0}}


def days(numbers, start=date(2015, 1, 1)):
    return pl.Series([start + timedelta(int(number)) for number in numbers])


@pytest.fixture(scope="module")
def policies():
    """Six years of policies. The risk never changes, but a lapse takes up to five years to show."""
    random = np.random.default_rng(3)
    day, strain = random.integers(0, 2190, 6000), random.normal(size=6000)
    lapses = random.random(6000) < expit(strain - 0.5)
    shown = random.uniform(0, 1800, 6000) < 2190 - day
    state = np.where(lapses & shown, "lapsed", "kept")
    return pl.DataFrame({"sold": days(day), "strain": strain, "state": state})


def chance_when_dated(advisor, policies, start, **more):
    year = policies.head(364).with_columns(sold=days(range(364), start)).with_columns(**more)
    return advisor.predict(year)["p_lapsed"].mean()


FOLLOWERS = {
    "alone": {},
    "a renewal date": {"renewal_due": pl.col("sold") + timedelta(365)},
    "the year": {"cohort": pl.col("sold").dt.year()},
    "a vintage in words": {
        "vintage": pl.format("FY {}x", pl.col("sold").dt.year().clip(2015, 2020))
    },
    "a day's number": {"day_number": pl.col("sold").cast(pl.Int64) * 1.5},
}


@pytest.mark.parametrize("more", FOLLOWERS.values(), ids=FOLLOWERS)
@pytest.mark.parametrize("options", [{}, {"time": "sold"}], ids=["found", "named"])
def test_the_odds_keep_the_ripe_rate_at_any_date(policies, more, options):
    advisor = wu.fit(policies.with_columns(**more), "state", COSTS, **options)
    true_rate = expit(policies["strain"].head(364).to_numpy() - 0.5).mean()  # the table shows 23%
    starts = [date(year, 1, 1) for year in (2015, 2021, 2030)]
    found = [chance_when_dated(advisor, policies, start, **more) for start in starts]
    assert np.ptp(found) < 0.02
    assert found[0] == pytest.approx(true_rate, abs=0.07)
    assert "not to be all in" in repr(advisor)


@pytest.mark.parametrize("every", ["1q", "1mo", "1w"])
def test_the_day_of_the_year_does_not_tell_the_years_apart(policies, every):
    coarse = policies.with_columns(pl.col("sold").dt.truncate(every))
    advisor = wu.fit(coarse, "state", COSTS, model="trees")
    januaries = pl.Series([date(year, 1, 10) for year in range(2021, 2025)])
    if every != "1w":
        januaries = januaries.dt.truncate(every)
    cases = pl.DataFrame({"sold": januaries, "strain": 0.5})
    assert np.ptp(advisor.predict(cases)["p_lapsed"].to_numpy()) == 0
    one = advisor.decide_one(cases.row(0, named=True))
    assert one["p_lapsed"] == pytest.approx(advisor.predict(cases)["p_lapsed"][0])


def test_keep_asks_for_the_trend(policies):
    advisor = wu.fit(policies, "state", COSTS, keep="sold", model="additive")
    then, now = (chance_when_dated(advisor, policies, date(year, 1, 1)) for year in (2015, 2021))
    assert now < 0.4 * then
    assert advisor.summary.time == "sold"


@pytest.mark.parametrize("none", ["none", False])
def test_the_user_can_say_that_nothing_dates_the_cases(policies, none):
    summary = wu.fit(policies, "state", time=none, model="linear").summary
    assert (summary.time, summary.assessment.rows) == (None, 6000)


def test_a_birth_date_stays_an_input_beside_the_cases_own(policies):
    born = np.random.default_rng(0).integers(0, 18_000, 6000)
    state = np.where(np.random.default_rng(1).random(6000) < born / 18_000, "lapsed", "kept")
    table = policies.with_columns(born=days(born, date(1945, 1, 1)), state=state)
    advisor = wu.fit(table, "state", model="additive")
    new = table.head(2).with_columns(born=days([1800, 16_200], date(1945, 1, 1)))
    assert advisor.summary.time == "sold"
    np.testing.assert_allclose(advisor.predict(new)["p_lapsed"], [0.1, 0.9], atol=0.06)


def test_a_few_undated_rows_train_but_are_not_tested(policies):
    ripe = policies.with_columns(pl.col("state").shuffle(seed=0))
    table = ripe.with_columns(pl.when(pl.int_range(6000) % 50 > 0).then("sold"))
    summary = wu.fit(table, "state", model="linear").summary
    assert (summary.time, summary.rows) == ("sold", 6000)
    with pytest.raises(wu.InputError, match="row 1, column 'sold'"):
        wu.fit(table, "state", time="sold")


def test_a_date_that_is_blank_for_one_outcome_is_a_leak_and_dates_nothing(policies):
    lapsed = pl.int_range(6000) % 15 == 0
    table = policies.select(
        "strain",
        state=pl.when(lapsed).then(pl.lit("lapsed")).otherwise(pl.lit("kept")),
        settled=pl.when(~lapsed).then("sold"),
    )
    summary = wu.fit(table, "state", model="linear").summary
    assert (summary.time, [each.kind for each in summary.set_aside]) == (None, ["leak"])


RANDOM = np.random.default_rng(0)
RECENT, LIFETIME = RANDOM.integers(0, 900, 600), RANDOM.integers(-22_000, -3000, 600)


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"x": days(RECENT)}, "x"),
        ({"x": days(LIFETIME)}, None),
        ({"date_of_birth": days(RECENT)}, None),
        ({"last_login": days(RECENT)}, None),
        ({"opened": days(RECENT), "applied": days(RECENT[::-1]), "due": days(RECENT)}, "applied"),
        ({"a": days(RECENT), "b": days(RECENT + 400)}, "b"),
        ({"Week": 40 + np.arange(600) // 5}, "Week"),
        ({"year": 2010 + np.arange(600) % 8}, "year"),
        ({"timestamp": 1.7e9 + 3600.0 * RECENT}, "timestamp"),
        ({"month": 1 + np.arange(600) % 12}, None),
        ({"year_built": 1950 + np.arange(600) % 50}, None),
        ({"year": 2024 - RANDOM.geometric(0.2, 600)}, None),
        ({"day": RANDOM.geometric(0.03, 600)}, None),
        ({"time": RECENT}, None),
        ({"period_end": days(RECENT)}, "period_end"),
        ({"first_payment_date": days(RECENT)}, "first_payment_date"),
        ({"closed": days(RECENT), "year": 2010 + np.arange(600) % 8}, "year"),
        ({"funded": days(RECENT).scatter(np.arange(0, 600, 4), None)}, "funded"),
        ({"x": days(RECENT).scatter(np.arange(0, 600, 4), None)}, None),
        ({"yyyymm": 202_101 + np.arange(600) % 12}, "yyyymm"),
        ({"Jahr": 2010 + np.arange(600) % 8}, "Jahr"),
        ({"ApprovalFY": 2010 + np.arange(600) % 8}, "ApprovalFY"),
        ({"vintage": 2018 + np.arange(600) % 5}, "vintage"),
        ({"vintage": 1970 + np.arange(600) % 50}, None),
        ({"loan_months": 1 + np.arange(600) % 60, "loan_month": 1 + np.arange(600) % 60}, None),
        ({"created_utc": 1.7e9 + 3600.0 * RECENT}, "created_utc"),
        ({"sale": 1.7e9 + 3600.0 * RECENT}, None),
        ({"TransactionDT": 700 * np.arange(600)}, "TransactionDT"),
        ({"time": 700 * RANDOM.permutation(600)}, None),
    ],
)
def test_which_column_dates_the_cases(columns, time):
    assert find_time(Table(pl.DataFrame(columns)), list(columns)) == time


def takings(course, weeks, seed=0):
    """Weekly takings of 30 kiosks, around a common `course`."""
    random = np.random.default_rng(seed)
    week, rain = np.repeat(weeks, 30), random.random(30 * len(weeks))
    mean = 200 + course(week) - 40 * rain
    return pl.DataFrame({"week": week, "rain": rain, "takings": random.normal(mean, 10)}), mean


COURSES = {
    "steady growth": lambda week: 0.375 * week,
    "a new level": lambda week: 60 * expit((week - 120) / 12),
    "good and bad weeks": lambda week: (
        np.random.default_rng(1).normal(0, 30, 2000)[week] * (week <= 400)
    ),
}


@pytest.mark.parametrize("course", COURSES.values(), ids=COURSES)
@pytest.mark.parametrize("outcome", ["number", "count"])
def test_a_numbers_trend_goes_on_as_the_past_supports(course, outcome):
    past = takings(course, np.arange(1, 401))[0].with_columns(pl.col("takings").round())
    advisor = wu.fit(past, "takings", outcome=outcome)
    coming, truth = takings(course, np.arange(401, 441), seed=1)
    assert advisor.predict(coming)["mean"].mean() == pytest.approx(truth.mean(), rel=0.05)
    distant = advisor.predict(coming.with_columns(week=6000))["mean"]
    assert 0.8 * truth.mean() < distant.mean() < 1.25 * truth.mean()


def test_another_count_of_time_does_not_stand_in_for_the_trend():
    def with_quarter(weeks):
        table, truth = takings(lambda week: 1.5 * week, weeks)
        return table.with_columns(quarter=pl.col("week") // 13), truth

    advisor = wu.fit(with_quarter(np.arange(1, 101))[0], "takings", time="week")
    coming, truth = with_quarter(np.arange(110, 121))
    assert advisor.predict(coming)["mean"].mean() == pytest.approx(truth.mean(), rel=0.02)


def test_one_case_is_held_to_the_same_window_as_a_batch():
    past = takings(lambda week: 60 * expit((week - 30) / 3), np.arange(1, 101))[0]
    advisor = wu.fit(past, "takings", {"quantity": {"under": 2, "over": 1}})
    for week in (-5, 50, 104, 400):
        case = {"week": week, "rain": 0.5}
        batch = advisor.decide([case])["action"][0]
        assert advisor.decide_one(case)["action"] == pytest.approx(batch, rel=1e-9)


def test_hours_are_those_of_the_clock_as_written():
    random = np.random.default_rng(0)
    moments = np.datetime64("2023-03-01") + random.integers(0, 60 * 86_400, 3000).astype("m8[s]")
    hour = (moments - moments.astype("M8[D]")).astype(int) // 3600
    late = np.where(random.random(3000) < np.where(hour >= 20, 0.7, 0.05), "lapsed", "kept")
    written = [f"{moment}+09:00" for moment in moments]
    advisor = wu.fit({"sold": written, "state": late}, "state", COSTS)
    for zone in ("", "Z", "-08:00", "+09:00"):
        cases = [{"sold": f"2023-05-03T{hour}:00:00{zone}"} for hour in (22, 11)]
        assert advisor.decide(cases)["action"].to_list() == ["refuse", "insure"]
        assert [advisor.decide_one(case)["action"] for case in cases] == ["refuse", "insure"]
