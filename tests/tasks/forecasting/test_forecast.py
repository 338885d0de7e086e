from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import weighup as wu


@pytest.mark.parametrize(
    ("start", "every", "season", "following"),
    [
        (date(2015, 1, 31), "1mo", 12, date(2022, 1, 31)),
        (date(2000, 1, 1), "3mo", 4, date(2021, 1, 1)),
        (date(2024, 1, 1), "1d", 7, date(2024, 3, 25)),
        (datetime(2024, 1, 1), "1h", 24, datetime(2024, 1, 4, 12)),
    ],
)
def test_dates_in_any_order_with_gaps_find_their_season(start, every, season, following):
    times = pl.select(
        pl.lit(start).dt.offset_by(pl.format("{}" + every[1:], pl.int_range(84) * int(every[0])))
    ).to_series()
    truth = 100 + 20 * np.sin(2 * np.pi * np.arange(88) / season)
    table = pl.DataFrame(
        {"when": times, "sold": truth[:84] + np.random.default_rng(0).normal(size=84)}
    )
    messy = table.filter(pl.int_range(84) % 17 != 5).sample(fraction=1, shuffle=True, seed=0)
    found = wu.forecast(messy, "sold", "when", 4, {"quantity": {"under": 19, "over": 1}})
    assert found.table["when"][0] == following
    np.testing.assert_allclose(found.table["mean"], truth[84:], atol=2)
    np.testing.assert_allclose(found.table["action"], found.table["high"])
    with pytest.raises(wu.InputError, match="is also in row 4"):
        wu.forecast(pl.concat([table, table[3]]), "sold", "when", 4)


def test_working_days_regressors_and_costs_known_ahead():
    days, price = (
        np.busday_offset("2024-01-01", np.arange(43)),
        np.random.default_rng(0).uniform(1, 3, 43),
    )
    table = pl.DataFrame(
        {"day": days, "price": price, "sold": np.where(np.arange(43) < 40, 90 - 20 * price, np.nan)}
    )
    found = wu.forecast(
        table, "sold", "day", 3, {"quantity": {"under": "price", "over": 1}}, regressors="price"
    )
    assert found.table["day"].to_list() == days[40:].tolist()
    np.testing.assert_allclose(found.table["action"], 90 - 20 * price[40:], rtol=1e-4)
    with pytest.raises(wu.InputError, match="a row for each coming period"):
        wu.forecast(table, "sold", "day", 4, regressors="price")


def test_growth_in_proportion_and_no_negative_orders():
    noise = np.random.default_rng(0).normal(size=80)
    growing = wu.forecast(
        {"t": range(80), "y": np.exp(0.05 * np.arange(80) + 0.05 * noise)}, "y", "t", 10
    )
    assert growing.table["mean"][-1] == pytest.approx(np.exp(0.05 * 89), rel=0.1)
    assert (
        wu.forecast({"t": range(80), "y": np.maximum(noise, 0)}, "y", "t", 3).table["low"].min()
        == 0
    )
