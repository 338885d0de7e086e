"""Tables as planners keep them: names, weeks, stock, promotions and plans. Sales are simulated."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import weighup as wu

STOCK = {"quantity": {"under": 4, "over": 1}}


def days(count, first="2024-01-01", apart=1):
    return np.datetime64(first) + apart * np.arange(count)


def steady(count=140, **columns):
    """50 a day from a Monday on."""
    return pl.DataFrame({"day": days(count), "sold": [50] * count, **columns})


def items(values, **columns):
    item, period = np.indices(values.shape).reshape(2, -1)
    others = {name: own.ravel() for name, own in columns.items()}
    times = days(values.shape[1])[period]
    return pl.DataFrame({"item": item, "day": times, "sold": values.ravel(), **others})


def table(sales, horizon=1, costs=None, **options):
    return wu.forecast(sales, "sold", "day", horizon, costs, **options).table


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_a_name_in_another_case_or_spacing_is_the_same_series(kind):
    typed = steady(item=["Oat milk"] * 100 + ["oat  milk "] * 20 + ["OAT MILK"] * 20)
    found = table(typed.cast({"item": kind}), by="item")
    assert found["item"].dtype == kind
    assert found.rows() == table(steady(item=["Oat milk"] * 140), by="item").rows()


def test_spellings_with_rows_side_by_side_are_different_series():
    sales = pl.concat(
        [steady(item=["a"] * 140), steady(item=["A"] * 140).with_columns(sold=9)],
        how="vertical_relaxed",
    )
    assert table(sales, by="item").select("item", "median").rows() == [("A", 9), ("a", 50)]


def test_ids_that_depend_on_their_case_are_different_series():
    sales = steady(item=["a0Xb"] * 70 + ["a0xB"] * 70)
    assert table(sales, by="item")["item"].to_list() == ["a0Xb", "a0xB"]


def test_a_pandas_index_may_hold_the_time_and_the_names():
    sales = pd.DataFrame({"item": "tea", "day": days(30), "sold": 50})
    indexed = sales.set_index(["item", "day"])
    for given in (indexed, indexed["sold"]):
        pd.testing.assert_frame_equal(table(given, by="item"), table(sales, by="item"))


def test_weeks_may_start_on_sunday():
    found = wu.forecast(steady(), "sold", "day", 1, every="week", week_starts="Sunday")
    assert str(found.history["time"][0]) == "2024-01-07"
    assert set(found.history["value"]) == {350}
    assert str(found.table["day"][0]) == "2024-05-19"


def test_weekly_rows_keep_their_weekday():
    sales = steady(30).with_columns(day=days(30, "2024-01-07", 7))
    assert table(sales, 2, every="week").equals(table(sales, 2))


def test_numbered_weeks_run_on_into_the_next_year():
    mondays = pl.Series(days(103, "2020-01-06", 7))  # 2020 has a week 53
    dated = steady(103).with_columns(day=mondays, sold=np.arange(103) + 20)
    numbered = dated.with_columns(pl.col("day").dt.to_string("%G%V").cast(int))
    assert table(numbered, 3).equals(table(dated, 3))


def test_a_week_53_that_the_year_lacks_is_named():
    with pytest.raises(wu.InputError, match="2023 has no week 53"):
        table(steady(10).with_columns(day=202344 + np.arange(10)))


@pytest.mark.parametrize(
    "times",
    [2010 + np.arange(24) / 4, [10 * y + q for y in range(2010, 2016) for q in (1, 2, 3, 4)]],
)
def test_numbered_quarters_have_a_yearly_season(times):
    sales = {"day": times, "sold": [100, 40, 20, 70] * 6}
    assert table(sales, 4)["mean"].to_numpy() == pytest.approx([100, 40, 20, 70], rel=0.03)


def test_weekly_series_dated_on_different_days_are_asked_about():
    times = np.append(days(30, "2024-01-01", 7), days(30, "2024-01-03", 7))
    sales = steady(60, item=["a"] * 30 + ["b"] * 30).with_columns(day=times)
    with pytest.raises(wu.InputError, match="every='week'"):
        table(sales, 2, by="item", lead_time=2)
    assert table(sales, 2, by="item", lead_time=2, every="week")["median"].to_list() == [200, 200]


def test_one_mistyped_late_date_does_not_discontinue_the_other_series():
    slip = pl.DataFrame({"item": [0], "day": days(1, "2024-05-20"), "sold": [20]})
    with pytest.raises(wu.InputError, match="2024-05-20 is far later"):
        table(pl.concat([items(np.full((5, 100), 20)), slip]), by="item", lead_time=1)


def test_a_shop_whose_items_are_mostly_discontinued_orders_none_of_those():
    sales = items(np.full((10, 100), 20))
    age = pl.int_range(pl.len()).over("item")
    found = table(
        sales.filter((pl.col("item") < 4) | (age < 30 + pl.col("item"))), 1, STOCK, by="item"
    )
    assert found["day"].n_unique() == 1
    assert found["action"].to_list() == [20] * 4 + [0] * 6


def test_a_store_that_makes_a_loss_keeps_it_when_rows_are_added_up():
    profits = np.full((10, 140), 10.5)
    profits[0] = -10.5
    found = table(items(profits), by="item", every="week")
    assert found["mean"][:2].to_numpy() == pytest.approx([-73.5, 73.5], rel=1e-3)


@pytest.mark.parametrize("lines_a_day", [1, 2])
def test_the_stock_is_the_latest_in_any_order_of_the_rows(lines_a_day):
    count = 140 * lines_a_day
    sales = steady(count, left=np.arange(count)[::-1] + 5)
    sales = sales.with_columns(day=days(140).repeat(lines_a_day))
    shuffled = [sales.sample(fraction=1, shuffle=True, seed=0)] if lines_a_day == 1 else []
    for rows in (sales, sales.reverse(), *shuffled):
        found = table(rows, 1, STOCK, every="week", stock="left")
        assert found.select("stock", "action").row(0) == (5, 350 * lines_a_day - 5)


def test_what_sold_in_the_week_under_way_is_not_ordered_again():
    until_wednesday = steady(143, left=[30] * 143)
    found = table(until_wednesday, 1, STOCK, every="week", stock="left")
    assert found.select("stock", "action").row(0) == (30, 4 * 50 - 30)


@pytest.mark.parametrize("writes_zeros", [True, False])
def test_an_empty_shelf_is_not_taken_for_no_demand(writes_zeros):
    sold, left = np.full((2, 140), 50), np.full((2, 140), 100)
    sold[0, -10:], left[0, -11:] = 0, 0
    sales = items(sold, left=left).filter((pl.col("sold") > 0) | writes_zeros)
    found = table(sales, 7, STOCK, by="item", stock="left", lead_time=3, missing="zero")
    assert found["action"].to_list() == [500, 400]


def test_a_shelf_that_is_empty_while_the_shop_is_closed_hides_no_demand():
    weekday = np.arange(140) % 7
    sales = steady(left=100 * (weekday < 5)).with_columns(sold=50 * (weekday < 6))
    assert table(sales, 7, STOCK, stock="left")["mean"][0] == pytest.approx(300, rel=0.01)


def test_zeros_in_every_series_at_the_end_are_asked_about():
    sold = np.full((4, 100), 20)
    sold[:, -14:] = 0
    with pytest.raises(wu.InputError, match="0 in every series from 2024-03-27 on"):
        table(items(sold), by="item")
    assert table(items(sold), by="item", missing="zero")["median"].to_list() == [0] * 4


def test_a_column_whose_name_looks_like_a_pattern_does_not_stop_it():
    sales = pd.DataFrame({"^item$": pd.Categorical(["tea"] * 30), "day": days(30), "sold": 50})
    assert table(sales)["median"].tolist() == [50]


def test_an_item_that_has_been_out_for_months_is_not_ordered():
    sales = steady(left=[100] * 70 + [0] * 70).with_columns(sold=np.repeat([50, 0], 70))
    assert table(sales, 7, STOCK, stock="left")["action"][0] == 0


def test_todays_empty_shelf_copied_to_every_row_hides_only_the_zeros_since_the_last_sale():
    sold = np.append(np.random.default_rng(0).poisson(0.5, 129), [1] + [0] * 10)
    sales = steady(left=[0] * 140).with_columns(sold=sold)
    found = wu.forecast(sales, "sold", "day", 7, STOCK, stock="left")
    assert np.flatnonzero(found.history["value"].is_nan()).tolist() == list(range(130, 140))
    assert found.table["mean"][0] > 1


@pytest.mark.parametrize(("plan", "lines_a_day"), [(56, 1), (392, 1), (56, 2), (28, 2)])
def test_a_plan_for_each_row_day_or_week_costs_the_same(plan, lines_a_day):
    count = 140 * lines_a_day
    sales = steady(count, plan=[plan] * count)
    sales = sales.with_columns(day=days(140).repeat(lines_a_day), sold=50 // lines_a_day)
    found = wu.forecast(sales, "sold", "day", 1, STOCK, every="week", current="plan")
    assert found.savings["current"].rival_cost == 392 - 350


@pytest.mark.parametrize("marks", [[1.0], [0.2, 0.2, 0.3]])
def test_a_promotion_that_is_blank_when_off_has_its_effect(marks):
    random = np.random.default_rng(0)
    discount = random.choice(marks, 143) * np.append(random.random(140) < 0.2, [0, 1, 1])
    sold = np.append(random.poisson(50 + 100 * discount[:140]), [np.nan] * 3)
    written = pl.DataFrame({"day": days(143), "sold": sold, "discount": discount})
    blank = written.with_columns(pl.col("discount").replace(0, None))
    assert table(blank, 3, regressors="discount").equals(table(written, 3, regressors="discount"))


def test_a_price_that_is_written_only_when_it_changes_holds_between():
    price = np.resize([2.0, 3.0, 2.5], 15).repeat(10)[:143]
    sold = np.append((300 / price[:140] ** 2).round(), [np.nan] * 3)
    written = pl.DataFrame({"day": days(143), "sold": sold, "price": price})
    is_written = (np.arange(143) % 10 == 0) | np.isnan(sold)
    changes = written.with_columns(pl.when(pl.Series(is_written)).then("price").alias("price"))
    assert table(changes, 3, regressors="price").equals(table(written, 3, regressors="price"))


def test_the_days_without_a_sale_after_a_promotion_are_no_part_of_it():
    is_on = np.tile(np.arange(282) // 7 % 5 == 3, (60, 1))
    is_on[:, -2:] = False, True
    sold = np.random.default_rng(0).poisson(np.where(is_on, 3, 0.4)).astype(float)
    sold[:, -2:] = np.nan
    sales = items(sold, promoted=1 * is_on)
    full, till = (
        table(rows, 2, by="item", regressors="promoted")["mean"]
        .to_numpy()
        .reshape(-1, 2)
        .mean(axis=0)
        for rows in (sales, sales.filter(pl.col("sold") != 0))
    )
    assert till == pytest.approx(full, rel=0.1)
