"""Closed periods are skipped, and no forecast is absurd beside the past. Sales are simulated."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import weighup as wu

STOCK = {"quantity": {"under": 9, "over": 1}}
WEEKDAY, HOUR = pl.col("at").dt.weekday(), pl.col("at").dt.hour()


def every(step, start, end, zone=None):
    return pl.datetime_range(start, end, step, time_zone=zone, eager=True).alias("at").to_frame()


#: All the times, which of them are open, and the usual sales. Each day of the month is open often
#: enough for the standard error of its effect to be under 1.
CALENDARS = {
    "closed on Mondays": (
        every("1d", date(2022, 1, 1), date(2023, 5, 20)),
        WEEKDAY != 1,
        60 + 50 * (WEEKDAY == 7),
    ),
    "three days a week": (
        every("1d", date(2022, 1, 1), date(2023, 7, 1)),
        WEEKDAY.is_in([1, 3, 5]),
        60 + 50 * (WEEKDAY == 3),
    ),
    "weekends alone": (
        every("1d", date(2022, 1, 1), date(2023, 12, 1)),
        WEEKDAY >= 6,
        60 + 50 * (WEEKDAY == 6),
    ),
    "Sunday to Thursday in Sydney": (
        every("1d", date(2022, 1, 1), date(2023, 6, 1), "Australia/Sydney"),
        ~WEEKDAY.is_in([5, 6]),
        60 + 50 * (WEEKDAY == 4),
    ),
    "a lunch break and short Saturdays": (
        every("1h", datetime(2023, 1, 2), datetime(2023, 2, 12)),
        HOUR.is_between(9, 17) & (HOUR != 13) & (WEEKDAY < 7) & ((WEEKDAY < 6) | (HOUR < 13)),
        60 + 50 * (HOUR == 12),
    ),
    "opening hours over a clock change": (
        every("1h", datetime(2023, 2, 20), datetime(2023, 3, 22), "America/New_York"),
        HOUR.is_between(8, 15),
        60 + 50 * (HOUR == 9),
    ),
    "a clock change ahead": (
        every("1h", datetime(2023, 10, 1), datetime(2023, 10, 30), "Europe/Paris"),
        HOUR.is_between(8, 15),
        60 + 50 * (HOUR == 9),
    ),
    "three deliveries a day": (
        every("1h", datetime(2023, 1, 1), datetime(2023, 2, 12)),
        HOUR.is_in([8, 13, 18]),
        60 + 50 * (HOUR == 13),
    ),
    "closed in winter": (
        every("1mo", date(2010, 1, 1), date(2024, 6, 1)),
        pl.col("at").dt.month().is_between(4, 10),
        60 + 50 * (pl.col("at").dt.month() == 8),
    ),
}


def sales_of(name):
    times, is_open, usual = CALENDARS[name]
    table = times.filter(is_open).with_columns(usual=usual)
    return table.with_columns(sold=np.random.default_rng(0).normal(table["usual"], 2).round())


@pytest.mark.parametrize("name", CALENDARS)
def test_the_next_open_periods_get_their_own_sales(name):
    table = sales_of(name)
    past, future = table[:-20].filter(pl.int_range(pl.len()) != 30), table[-20:]
    found = wu.forecast(past.drop("usual"), "sold", "at", 20, STOCK)
    coming = found.table["at"]
    assert coming.equals(future["at"].dt.date() if coming.dtype == pl.Date else future["at"])
    np.testing.assert_allclose(found.table["mean"], future["usual"], atol=4)
    assert "never have a value were skipped" in str(found)
    assert "unknown, not as 0: 1." in str(found)


def test_closed_days_may_have_blank_rows_and_a_season_may_count_them():
    # In under three months no day of the month gets an effect, which numbered periods cannot have.
    is_recent = pl.col("at") >= date(2023, 3, 5)
    table = sales_of("closed on Mondays").drop("usual").filter(is_recent)
    full = CALENDARS["closed on Mondays"][0].filter(is_recent).join(table, on="at", how="left")
    expected = wu.forecast(table, "sold", "at", 7)
    assert "skipped: Mondays." in str(expected)
    for season in (None, 6, 7):
        assert wu.forecast(full, "sold", "at", 7, season=season).table.equals(expected.table)
    numbered = full.with_columns(at=pl.int_range(pl.len())).drop_nulls()
    found = wu.forecast(numbered, "sold", "at", 7, season=7).table
    assert (found["at"] % 7 != 1).all()
    np.testing.assert_allclose(found["mean"], expected.table["mean"])


def test_times_written_with_offsets_keep_their_opening_hours():
    table = sales_of("opening hours over a clock change")
    past = table[:-8].select(pl.col("at").dt.to_string("%FT%T%:z"), "sold")
    found = wu.forecast(past, "sold", "at", 8).table
    assert found["at"].to_list() == table["at"][-8:].to_list()
    assert found["at"].dt.hour().to_list() == list(range(8, 16))


@pytest.mark.parametrize("last", [datetime(2023, 3, 25, 20), datetime(2023, 11, 5)])
def test_a_series_round_the_clock_goes_on_hour_by_hour(last):
    table = every("1h", last - timedelta(10), last + timedelta(1), "Europe/Paris")
    table = table.with_columns(sold=np.random.default_rng(0).normal(50, 2, len(table)))
    assert wu.forecast(table[:-23], "sold", "at", 23).table["at"].equals(table["at"][-23:])


def test_gaps_at_random_close_nothing():
    days = every("1d", date(2023, 1, 1), date(2023, 1, 28))
    closed = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        sold = np.where(random.random(28) < 0.7, random.normal(50, 2, 28), np.nan)
        table = days.with_columns(sold=pl.Series(sold, nan_to_null=True))
        closed += "skipped" in str(wu.forecast(table, "sold", "at", 7))
    assert closed <= 3


@pytest.mark.parametrize("usual", [0, 1.99, 1e6])
def test_a_regressor_that_never_varied_changes_nothing(usual):
    random = np.random.default_rng(1)
    sold = np.append(random.poisson(300, 50), [np.nan] * 3)
    sold[[7, 20]] = np.nan
    price = np.append(np.full(50, usual), [usual + 1, usual, -5.0])
    price[7] = 80  # on a day without a value
    table = {"t": np.arange(53), "sold": sold, "price": price}
    found = wu.forecast(table, "sold", "t", 3, STOCK, regressors="price")
    assert found.table[:, :-1].equals(wu.forecast(table, "sold", "t", 3, STOCK).table[:, :-1])
    assert "No effect of 'price' is known" in str(found)

    model = wu.DynamicLinearModel().fit(sold[:50], price[:50])
    with pytest.warns(wu.WeighupWarning, match="never varied"):
        belief = model.forecast(3, price[50:])
    plain = wu.DynamicLinearModel().fit(sold[:50]).forecast(3)
    np.testing.assert_allclose(belief.mean(), plain.mean(), rtol=0.01)
    np.testing.assert_allclose(belief.std(), plain.std(), rtol=0.05)
    assert model.sample_paths(3, 200, price[50:], random_state=0).max() < 450


def test_regressors_that_part_for_the_first_time_or_go_far_are_named():
    random = np.random.default_rng(2)
    offer = np.append(random.random(60) < 0.3, [1, 0]).astype(float)
    sold = np.append(random.normal(100 + 40 * offer[:60], 3), [np.nan] * 2)
    table = {"t": np.arange(62), "sold": sold, "offer": offer, "leaflet": np.r_[offer[:60], 0, 1]}
    found = wu.forecast(table, "sold", "t", 2, STOCK, regressors=["offer", "leaflet"])
    np.testing.assert_allclose(found.table["action"], [144, 104], atol=4)
    assert "No effect of 'leaflet' is known" in str(found)
    table["offer"] = np.r_[offer[:60], 100, 0]
    found = wu.forecast(table, "sold", "t", 2, STOCK, regressors="offer")
    assert found.table["action"][0] < 220
    assert "'offer' is far outside its past range" in str(found)


@settings(max_examples=80)
@given(st.integers(0, 2**32))
def test_no_order_is_absurd_beside_the_past(seed):
    random = np.random.default_rng(seed)
    count, horizon = random.choice([6, 15, 40, 150]), random.choice([1, 7, 30])
    step, cycle = [("1d", 7), ("1h", 24), ("1w", 52)][random.integers(3)]
    is_open = random.random(cycle) < random.choice([0.4, 0.8, 1])
    is_open[:2] = True
    steps = np.flatnonzero(np.resize(is_open, 20_000) & (random.random(20_000) < 0.95))[:count]
    usual = random.choice([2, 50, 1e5]) * random.lognormal(0, random.choice([0, 0.5]), cycle)
    sold = 1 + random.poisson(usual[steps % cycle] * random.lognormal(0, random.random(), count))
    # The coming rows hold the regressors alone, and cover the closed periods too.
    steps = np.append(steps, steps[-1] + 1 + np.arange(horizon * cycle))
    regressors = {
        "never": np.arange(len(steps)) >= count,
        "seasonal": (steps % cycle == 0) | (np.arange(len(steps)) == count),
        "wild": random.normal(size=len(steps)) * np.where(np.arange(len(steps)) < count, 1e-3, 1e3),
    }
    table = pl.DataFrame({"k": steps} | {name: 1.0 * x for name, x in regressors.items()})
    table = table.with_columns(
        at=pl.lit(datetime(2020, 1, 6)).dt.offset_by(pl.format("{}" + step[1], "k")),
        sold=pl.Series(sold).extend_constant(None, horizon * cycle),
    )
    chosen = [name for name in regressors if random.random() < 0.4]
    options = {"regressors": chosen, "missing": random.choice(["zero", "unknown", "unknown"])}
    found = wu.forecast(table, "sold", "at", int(horizon), STOCK, **options).table
    figures = found.select("action", "mean", "low", "high").to_numpy()
    assert len(found) == horizon
    assert figures.min() >= 0
    assert figures.max() < 3 * (1 + horizon / count) * sold.max()


def test_a_capacity_per_week_counts_the_coming_weeks():
    table = sales_of("closed on Mondays").drop("usual").filter(pl.col("at") < date(2023, 5, 15))
    costs = wu.Costs({"overtime": 10, "as usual": "sold"}, capacity={"overtime": "1 per week"})
    found = wu.forecast(table, "sold", "at", 18, costs).table
    assert found.filter(action="overtime")["at"].dt.weekday().to_list() == [7, 7, 7]


@pytest.mark.parametrize(("day", "slip"), [(150, 99_999), (199, 99_999), (190, -9999)])
def test_one_wild_value_is_named_and_does_not_rule_the_forecast(day, slip):
    sold = np.random.default_rng(0).poisson(500, 200)
    sold[day] = slip
    row = wu.forecast({"t": range(200), "sold": sold}, "sold", "t", 1, STOCK).table.row(
        0, named=True
    )
    assert row["action"] == pytest.approx(529, rel=0.08)
    assert f"{slip:,} of {day}" in row["notes"]


def test_a_mistyped_last_year_is_refused_by_its_row():
    days = [*every("1d", date(2024, 1, 1), date(2024, 3, 1))["at"], datetime(2042, 3, 2)]
    with pytest.raises(wu.InputError, match=r"row 62.*far later"):
        wu.forecast({"at": days, "sold": np.arange(62) % 3 + 1}, "sold", "at", 7)
