"""A till's lines, and the stock list that is kept apart from them. Sales are simulated."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run

COSTS = {"quantity": {"under": "margin", "over": 1}}
ORDERS = {"by": "item", "lead_time": 2, "stock": "on_hand", "pack": "case"}
DAYS = np.datetime64("2024-01-01") + np.arange(140)
CLOSED = [100, 101, 111, 119, 127, 131]


def lines(counts, **columns):
    """A row for each unit sold."""
    return pl.DataFrame({"day": DAYS.repeat(counts), "sold": 1}).with_columns(**columns)


def steady(**daily):
    """Each item sells the same every day."""
    parts = [pl.DataFrame({"day": DAYS, "item": item, "sold": n}) for item, n in daily.items()]
    return pl.concat(parts)


def stock_list(**changes):
    columns = {"item": ["tea", "milk"], "on_hand": [5, 100], "case": [4, 12], "margin": [4, 4]}
    return pl.DataFrame(columns | changes)


def orders(sales, join, **options):
    return wu.forecast(sales, "sold", "day", 5, COSTS, join=join, **(ORDERS | options))


def test_a_busy_tills_days_without_a_line_were_closed_even_in_one_series():
    counts = np.random.default_rng(0).poisson(130, len(DAYS))
    counts[CLOSED] = 0
    found = wu.forecast(lines(counts), "sold", "day", 3)
    assert np.flatnonzero(found.history["value"].is_nan()).tolist() == CLOSED
    assert found.table["mean"].to_numpy() == pytest.approx(130, abs=12)
    assert found.table["low"].min() > 90


def test_days_between_a_few_large_orders_sold_nothing():
    counts = 30 * np.random.default_rng(0).permutation(np.tile([0, 1, 1, 2, 2, 3, 4], 20))
    counts[[0, -1]] = 30
    found = wu.forecast(lines(counts), "sold", "day", 3, every="day")
    assert found.history["value"].to_list() == counts.tolist()


def test_hours_cannot_be_added_up_from_dates_alone():
    with pytest.raises(wu.InputError, match="no times of day"):
        wu.forecast(lines(np.full(len(DAYS), 3)), "sold", "day", 3, every="hour")


def test_a_stock_list_gives_the_orders_of_one_merged_table():
    sales = steady(milk=50, tea=10)
    found = orders(sales, stock_list()).table
    assert found.rows() == orders(sales.join(stock_list(), on="item"), None).table.rows()
    # A week's 350 less 100 in twelves, and 70 less 5 in fours.
    assert found["action"].to_list() == [252, 68]


def test_a_list_is_matched_however_it_names_and_spells_the_items():
    listed = stock_list(item=[" TEA", "Milk"]).rename({"item": "article"})
    join = wu.Join(pd.DataFrame(listed.to_dict(as_series=False)), on={"item": "article"})
    assert orders(steady(milk=50, tea=10), join).table["stock"].to_list() == [100, 5]


def test_items_that_only_one_table_has_are_counted_and_get_no_order():
    found = orders(steady(milk=50, salt=3), stock_list())
    assert found.table["action"].to_list() == [252, None]
    assert "does not list: 1. Its rows that match no series, and get no order: 1." in repr(found)


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (stock_list(item=["tea", "Tea"]), "row 2 has the same 'item' as row 1"),
        (stock_list(item=["a", "b"]), "No row of"),
        (stock_list().select("item"), "adds no column"),
        (stock_list().rename({"item": "article"}), "by one or more of the by="),
        (wu.Join(stock_list(), on="item", at="counted"), "today's figures"),
        (stock_list(on_hand=["5", "plenty"]), "row 2, column 'on_hand'"),
    ],
)
def test_a_list_that_cannot_be_used_is_refused(listed, message):
    with pytest.raises(wu.InputError, match=message):
        orders(steady(milk=50, tea=10), listed)


def test_one_stock_is_not_counted_in_several_stores():
    sales = steady(milk=50, tea=10).join(pl.DataFrame({"store": ["a", "b"]}), how="cross")
    with pytest.raises(wu.InputError, match="one 'on_hand' for several series"):
        orders(sales, stock_list(), by=["store", "item"])


def test_packs_by_item_serve_every_store():
    sales = steady(milk=50, tea=10).join(pl.DataFrame({"store": ["a", "b"]}), how="cross")
    counted = pl.DataFrame({"store": ["a", "b"], "item": "milk", "on_hand": [100, 340]})
    join = [counted, stock_list().drop("on_hand")]
    found = orders(sales, join, by=["store", "item"]).table
    assert found["action"].to_list() == [252, None, 12, None]


def test_a_table_in_place_of_the_stocks_column_points_to_join():
    with pytest.raises(wu.InputError, match="join="):
        orders(steady(milk=50), None, stock=stock_list())


def test_an_update_takes_the_new_stock_of_an_item_without_new_rows():
    sales = steady(milk=50, tea=10)
    forecaster = orders(sales, stock_list()).forecaster
    new = pl.DataFrame({"day": DAYS[-1:] + 1, "item": "milk", "sold": 50})
    later = forecaster.update(new, join=stock_list(on_hand=[77, 50]))
    assert later.forecast().table["stock"].to_list() == [50, 77]


def test_the_command_reads_a_list_and_does_not_overwrite_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steady(milk=50, tea=10).write_csv("sales.csv")
    text = "item;on_hand;case;margin\ntea;5;4;4,5\nmilk;100;12;4,5\n"
    (tmp_path / "stock.csv").write_text(text)
    (tmp_path / "costs.toml").write_text('[quantity]\nunder = "margin"\nover = 1\n')
    command = "forecast sales.csv --target sold --time day --horizon 5 --by item --lead-time 2"
    command += " --costs costs.toml --stock on_hand --pack case --join stock.csv --out"
    assert run([*command.split(), "orders.csv"]) == 0
    assert pl.read_csv("orders.csv")["action"].to_list() == [252, 68]
    assert run([*command.split(), "stock.csv"]) == 2
    assert (tmp_path / "stock.csv").read_text() == text


def test_the_pages_headline_is_over_the_rival_that_is_hardest_to_beat(tmp_path):
    sales = pl.DataFrame({"day": DAYS, "sold": np.random.default_rng(0).poisson(50, len(DAYS))})
    found = wu.forecast(sales, "sold", "day", 7, {"quantity": {"under": 19, "over": 1}})
    wu.report(found, tmp_path / "plan.html")
    assert (
        "each action, beside seasonal naive with a margin" in (tmp_path / "plan.html").read_text()
    )


@pytest.mark.parametrize("every", [None, "day"])
def test_an_export_made_at_noon_with_bare_dates_leaves_today_to_forecast(every):
    counts = np.random.default_rng(0).poisson(130, len(DAYS))
    counts[-1] = 25
    found = wu.forecast(lines(counts), "sold", "day", 2, every=every)
    assert found.table["day"][0] == DAYS[-1].item()
    assert found.history["value"].to_list() == counts[:-1].tolist()


def test_a_last_day_that_is_always_quiet_is_whole():
    counts = np.random.default_rng(0).poisson(np.tile([300] * 6 + [60], 20))
    found = wu.forecast(lines(counts), "sold", "day", 2)
    assert found.history["value"].to_list() == counts.tolist()


@pytest.mark.parametrize("written", ["%d/%m/%Y", "%m/%d/%Y"])
def test_a_saved_forecaster_knows_whether_the_day_comes_first(written, tmp_path):
    sales = steady(milk=50).with_columns(pl.col("day").dt.to_string(written))
    wu.save(wu.forecast(sales[:121], "sold", "day", 1).forecaster, tmp_path / "shop.weighup")
    forecaster = wu.load(tmp_path / "shop.weighup")
    for day in (121, 122):  # the 1st and the 2nd of May
        found = forecaster.update(sales[day : day + 1]).forecast()
        assert found.table["day"][0] == DAYS[day + 1].item()
        forecaster = found.forecaster
