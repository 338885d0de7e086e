"""The user's calendar: clocks, month ends, holidays and dates. Sales are simulated."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import weighup as wu


def forecast_of(times, usual, horizon, noise=1.0, **options):
    """The forecast of the last periods from those before."""
    sold = usual + np.random.default_rng(0).normal(0, noise, len(times))
    table = pd.DataFrame({"at": times, "sold": sold})[:-horizon]
    return wu.forecast(table, "sold", "at", horizon, **options)


@pytest.mark.parametrize("frequency", ["BME", "BMS", "SMS", "SME", "WOM-2TUE", "QE", "BQE", "2W"])
def test_the_coming_dates_keep_the_rule(frequency):
    days = pd.date_range("2018-01-01", periods=60, freq=frequency)
    assert list(forecast_of(days, 100.0, 9).table["at"]) == list(days[-9:])


@pytest.mark.parametrize("end", ["2023-03-13", "2023-11-06", "2023-11-12"])
def test_a_daily_peak_keeps_its_hour_when_the_clocks_change(end):
    hours = pd.date_range(end=end, periods=24 * 30, freq="h", tz="America/Chicago")
    usual = 40.0 + 60 * (hours.hour == 7)
    table = forecast_of(hours, usual, 48).table
    assert list(table["at"]) == list(hours[-48:])
    np.testing.assert_allclose(table["mean"], usual[-48:], atol=4)


def test_local_times_may_repeat_the_hour_in_which_the_clocks_go_back():
    hours = pd.date_range("2023-10-10", "2023-11-02", freq="h", tz="Europe/Rome").tz_localize(None)
    usual = 40.0 + 60 * (hours.hour == 7)
    np.testing.assert_allclose(forecast_of(hours, usual, 24).table["mean"], usual[-24:], atol=4)


def test_a_zone_tells_text_with_offsets_of_a_change_ahead():
    hours = pd.date_range(end="2023-03-27", periods=24 * 20, freq="h", tz="Europe/Rome")
    usual = 40.0 + 60 * (hours.hour == 7)
    table = forecast_of([t.isoformat() for t in hours], usual, 48, zone="Europe/Rome").table
    np.testing.assert_allclose(table["mean"], usual[-48:], atol=4)


@pytest.mark.parametrize("label", ["W-MON", "W-SUN", "W-THU"])
def test_the_week_with_christmas_in_it_is_found_however_weeks_are_dated(label):
    weeks = pd.date_range("2017-01-01", "2024-01-20", freq=label)
    starts = weeks - pd.Timedelta(days=6 * (label == "W-SUN"))
    usual = 100.0 + 200 * ((starts.month == 12) & (starts.day > 18) & (starts.day <= 25))
    np.testing.assert_allclose(forecast_of(weeks, usual, 8, 3).table["mean"], usual[-8:], rtol=0.15)


def test_a_date_of_the_year_and_the_last_working_day_of_the_month_are_learned():
    days = pd.date_range("2020-01-01", "2024-03-05")
    is_month_end = days.isin(pd.date_range("2020", "2025", freq="BME"))
    usual = 100.0 + 150 * ((days.month == 2) & (days.day == 14)) + 80 * is_month_end
    np.testing.assert_allclose(
        forecast_of(days, usual, 25, 3).table["mean"], usual[-25:], rtol=0.15
    )


def test_a_moving_holiday_and_the_days_before_it():
    days = pd.date_range("2020-01-01", "2023-11-30")
    thanksgivings = pd.to_datetime(["2020-11-26", "2021-11-25", "2022-11-24", "2023-11-23"])
    usual = 100.0 + 120 * (days + pd.Timedelta(days=1)).isin(thanksgivings)
    usual -= 70 * days.isin(thanksgivings)
    found = forecast_of(days, usual, 14, 3, holidays="us").table["mean"]
    np.testing.assert_allclose(found, usual[-14:], rtol=0.15, atol=5)
    with pytest.raises(wu.InputError, match="No holidays are known for 'Narnia'"):
        forecast_of(days, usual, 14, holidays="Narnia")


@pytest.mark.parametrize("country", [None, "FR"])
def test_dates_that_are_closed_every_year_are_skipped(country):
    days = pd.date_range("2020-01-02", "2024-01-05")
    days = days[~days.strftime("%m-%d").isin(["12-25", "01-01"])]
    assert list(forecast_of(days, 100.0, 14, holidays=country).table["at"]) == list(days[-14:])


def test_one_shop_may_be_closed_on_a_day_when_the_others_are_open():
    days = pl.date_range(date(2024, 1, 1), date(2024, 3, 31), eager=True).to_frame("day")
    table = days.join(pl.DataFrame({"shop": ["town", "station"]}), how="cross")
    table = table.filter((pl.col("shop") == "station") | (pl.col("day").dt.weekday() < 7))
    table = table.with_columns(sold=np.random.default_rng(0).poisson(200, len(table)))
    found = wu.forecast(table, "sold", "day", 7, by="shop").table
    assert found.filter(shop="town")["day"].dt.weekday().to_list() == [1, 2, 3, 4, 5, 6]
    assert len(found.filter(shop="station")) == 7


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "America/Lima", "UTC"])
def test_another_zone_changes_only_the_times(zone):
    hours = pl.datetime_range(datetime(2024, 1, 1), datetime(2024, 1, 25), "1h", eager=True)
    sold = np.random.default_rng(0).poisson(30 + 20 * (hours.dt.hour() == 9).to_numpy())
    plain = wu.forecast({"at": hours, "sold": sold}, "sold", "at", 30).table
    zoned = wu.forecast(
        {"at": hours.dt.replace_time_zone(zone), "sold": sold}, "sold", "at", 30
    ).table
    assert zoned.with_columns(pl.col("at").dt.replace_time_zone(None)).equals(plain)


def test_a_regressor_may_be_words():
    random = np.random.default_rng(0)
    offer = np.append(
        random.choice(["", "leaflet", "TV"], 90, p=[0.6, 0.2, 0.2]), ["tv", "", "leaflet", "radio"]
    )
    usual = 100 + 30 * (offer == "leaflet") + 80 * (offer == "TV")
    sold = np.append(random.normal(usual[:90], 2), [np.nan] * 4)
    found = wu.forecast(
        {"t": range(94), "sold": sold, "offer": offer}, "sold", "t", 4, regressors="offer"
    )
    np.testing.assert_allclose(found.table["mean"], [180, 100, 130, 100], atol=5)
    assert "No effect of 'radio' in 'offer' is known" in found.table["notes"][0]
