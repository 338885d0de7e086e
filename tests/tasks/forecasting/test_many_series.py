"""Long tables and till exports, with new, dead and faulty series. Sales are simulated."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import weighup as wu
from weighup.cli.main import run
from weighup.data import pieces

STOCK = {"quantity": {"under": 4, "over": 1}}
FIRST = date(2024, 1, 1)


def sales(rates, days=84):
    """`rates` maps each item to its mean."""
    table = pl.DataFrame({"item": list(rates), "rate": list(rates.values())}, strict=False)
    dates = pl.date_range(FIRST, FIRST + timedelta(days - 1), eager=True)
    table = table.join(dates.to_frame("day"), how="cross")
    return table.with_columns(sold=np.random.default_rng(0).poisson(table["rate"])).drop("rate")


def test_new_dead_and_faulty_series_get_notes_and_stop_nothing():
    table = sales(dict.fromkeys(["dead", "empty", "fine", "new", "sold out", "twice", "typo"], 50))
    item, day = pl.col("item"), (pl.col("day") - FIRST).dt.total_days()
    table = table.filter(~((item == "dead") & (day > 40)), ~((item == "new") & (day < 82)))
    sold = pl.when(item == "empty").then(None).when((item == "sold out") & (day > 50)).then(0)
    sold = sold.otherwise("sold").cast(pl.String)
    table = table.with_columns(
        sold=pl.when((item == "typo") & (day == 9)).then(pl.lit("4o")).otherwise(sold)
    )
    table = pl.concat([table, table.filter(item == "twice")[-2]])
    found = wu.forecast(table, "sold", "day", 3, STOCK, by="item").table
    first = {row["item"]: row for row in found.filter(day=FIRST + timedelta(84)).rows(named=True)}
    assert found.columns == [
        "item",
        "day",
        "action",
        "expected_cost",
        "mean",
        "median",
        "low",
        "high",
        "notes",
    ]
    assert [first[name]["action"] for name in ("dead", "empty", "sold out")] == [0, None, 0]
    for name in ("fine", "new", "twice", "typo"):
        assert first[name]["mean"] == pytest.approx(50, rel=0.45 if name == "new" else 0.15)
    assert first["fine"]["notes"] is None
    words = {
        "dead": "discontinued",
        "empty": "no value",
        "new": "only 2",
        "sold out": "used to sell",
    }
    for name, word in (words | {"twice": "several rows", "typo": "'4o'"}).items():
        assert word in first[name]["notes"]


def test_a_collection_of_series_goes_on_from_each_ones_own_end():
    table = pl.concat(
        pl.DataFrame({"id": n, "t": range(n), "y": np.arange(n) + 0.5}) for n in (20, 35)
    )
    found = wu.forecast(table, "y", "t", 2, by="id").table
    assert found["t"].to_list() == [20, 21, 35, 36]
    np.testing.assert_allclose(found["mean"], found["t"] + 0.5, rtol=0.01)


def test_days_without_a_row_are_zeros_where_counts_come_down_to_one():
    table = sales({"a": 0.4, "b": 2, "c": 9})
    starts = pl.col("day") >= pl.col("day").filter(pl.col("sold") > 0).min().over("item")
    table = table.filter(starts)
    found = wu.forecast(table.filter(pl.col("sold") > 0), "sold", "day", 5, STOCK, by="item")
    assert_frame_equal(found.table, wu.forecast(table, "sold", "day", 5, STOCK, by="item").table)
    assert "taken as 0" in str(found)


def test_where_zero_cannot_be_told_from_unknown_it_asks():
    table = sales({"a": 0.7}, days=400).filter(pl.col("sold") > 0)
    table = table.with_columns(sold=np.random.default_rng(1).exponential(20, len(table)))
    with pytest.raises(wu.InputError, match="missing='zero'"):
        wu.forecast(table, "sold", "day", 7)
    zero, unknown = (
        wu.forecast(table, "sold", "day", 7, missing=missing).table["mean"].mean()
        for missing in ("zero", "unknown")
    )
    assert zero / unknown == pytest.approx(0.5, abs=0.25)


def till_of(table):
    """A line for each unit, at some minute of the opening hours."""
    lines = table[np.arange(len(table)).repeat(table["sold"])]
    minutes = np.random.default_rng(1).integers(9 * 60, 18 * 60, len(lines))
    at = pl.col("day").cast(pl.Datetime) + pl.duration(minutes=pl.Series(minutes))
    return lines.select("item", day=at, sold=pl.lit(1)).sort("day")


@pytest.mark.parametrize("with_hours", [True, False])
def test_a_tills_lines_are_added_up_by_day(with_hours):
    table = sales({"a": 30, "b": 45})
    lines = till_of(table) if with_hours else till_of(table).with_columns(pl.col("day").dt.date())
    found = wu.forecast(lines, "sold", "day", 5, STOCK, by="item")
    assert_frame_equal(found.table, wu.forecast(table, "sold", "day", 5, STOCK, by="item").table)


@pytest.mark.parametrize(
    ("every", "first"), [("week", date(2024, 9, 9)), ("month", date(2024, 9, 1))]
)
def test_a_period_that_has_not_ended_is_forecast_and_not_taken_for_a_fall(every, first):
    lines = till_of(sales({"a": 20}, days=300)).filter(pl.col("day") < datetime(2024, 9, 11))
    found = wu.forecast(lines, "sold", "day", 1, every=every)
    assert found.table["day"][0] == first
    assert found.table["mean"][0] == pytest.approx(20 * {"week": 7, "month": 30}[every], rel=0.2)


def test_a_forgotten_by_or_a_table_given_twice_is_not_added_up():
    for table in (sales({"a": 30, "b": 45}), pl.concat([sales({"a": 30})] * 2)):
        with pytest.raises(wu.InputError, match=r"row 85.*is also in row 1\..*by="):
            wu.forecast(table, "sold", "day", 5)


def test_pieces_a_dask_frame_and_shuffled_rows_give_the_same_forecast(tmp_path, monkeypatch):
    import dask.dataframe as dd

    table = sales({"a": 3, "b": 40, "c": 9}).with_columns(price=pl.col("item").str.len_chars() * 2)
    costs = {"quantity": {"under": "price", "over": 1}}
    expected = wu.forecast(table, "sold", "day", 4, costs, by="item").table
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    shuffled.with_columns(pl.col("day").dt.to_string("%d/%m/%Y")).write_csv(tmp_path / "sales.csv")
    monkeypatch.setattr(pieces, "BYTES", 300)
    for source in (tmp_path / "sales.csv", dd.from_pandas(shuffled.to_pandas(), npartitions=3)):
        assert_frame_equal(wu.forecast(source, "sold", "day", 4, costs, by="item").table, expected)


def test_an_updated_forecaster_gives_what_all_the_rows_would(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = sales({"007": 0.5, "b": 40}).filter(pl.col("sold") > 0).with_columns(left=pl.lit(3))
    table.write_csv("all.csv")
    table.filter(pl.col("day") < date(2024, 3, 1)).write_csv("old.csv")
    table.filter(pl.col("day") > date(2024, 2, 20)).write_csv("new.csv")
    (tmp_path / "stock.toml").write_text("[quantity]\nunder = 4\nover = 1\n")
    flags = "--target sold --time day --horizon 7 --by item --costs stock.toml --lead-time 2"
    flags += " --stock left --pack 6 --missing zero"
    assert not run(f"forecast all.csv {flags} --out whole.csv --totals totals.csv".split())
    assert not run(f"forecast old.csv {flags} --out x.csv --save f.weighup".split())
    for _ in range(2):
        assert not run(
            [
                "forecast",
                "new.csv",
                "--model",
                "f.weighup",
                "--save",
                "f.weighup",
                "--out",
                "now.csv",
            ]
        )
        assert (tmp_path / "now.csv").read_text() == (tmp_path / "whole.csv").read_text()
    assert wu.load("f.weighup").forecast().table["item"].to_list() == ["007", "b"]
    assert pl.read_csv("totals.csv")["action"][0] == pl.read_csv("now.csv")["action"].sum()
    assert run(["forecast", "new.csv", "--model", "f.weighup", "--lead-time", "3"])


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from([2.0**-20, 1 / 7, 1e9 / 7]))
def test_any_series_has_a_finite_forecast_near_its_past_in_any_unit(seed, unit):
    random = np.random.default_rng(seed)
    count, horizon = random.choice([4, 9, 30, 200]), int(random.choice([1, 5, 40]))
    noise = random.standard_t(2, count)
    kinds = [
        noise,
        noise.cumsum(),
        np.exp(noise.clip(-9, 9)),
        np.abs(noise) * (noise > 1),
        0 * noise,
    ]
    y = (kinds[random.integers(5)] + random.choice([0, 0, 0.5, 1000.5])) * np.pi
    days = np.datetime64("2024-01-01") + np.arange(count)
    plain, scaled = (
        wu.forecast({"day": days, "y": own}, "y", "day", horizon, STOCK).table[:, 1:-1].to_numpy()
        for own in (y, y * unit)
    )
    size = np.abs(y).max()
    assert np.isfinite(plain).all()
    if size:
        assert np.abs(plain[:, 2:]).max() <= (1 + 10 * (1 + horizon / count)) * size
        np.testing.assert_allclose(scaled / unit, plain, rtol=1e-4, atol=1e-6 * size)
