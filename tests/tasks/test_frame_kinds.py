"""A result is a frame of the kind that was given."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import weighup as wu

each_kind = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


@each_kind
def test_a_forecast_and_its_history(frame, tmp_path):
    sales = frame({"year": range(2001, 2021), "sold": [50 + 3 * k + k % 2 for k in range(20)]})
    found = wu.forecast(sales, "sold", "year", 2)
    assert type(found.table) is type(found.history) is frame
    assert list(found.table["year"]) == [2021, 2022]
    wu.report(found, tmp_path / "page.html")
    assert "2022" in (tmp_path / "page.html").read_text("utf-8")


def test_a_forecast_for_pandas_keeps_its_time_zone():
    hours = pd.date_range("2024-06-01", periods=51, freq="h", tz="Europe/Paris")
    table = pd.DataFrame({"at": hours[:-1], "load": np.arange(50) % 7})
    (coming,) = wu.forecast(table, "load", "at", 1).table["at"]
    assert (coming, coming.hour) == (hours[-1], hours[-1].hour)


@each_kind
def test_a_plan(frame):
    steps = {"state": ["worn", "worn", "new"], "action": ["run", "fix", "run"]}
    found = wu.plan(frame(steps | {"next_state": ["worn", "new", "worn"], "reward": [1, -2, 9]}))
    assert type(found) is frame
    assert list(found["action"]) == ["run", "fix"]


@each_kind
def test_lookalikes(frame):
    random = np.random.default_rng(0)
    seeds, pool = (frame({"size": random.normal(at, 1, 100)}) for at in (2, 0))
    found = wu.lookalike(seeds, pool, top=3).table
    assert type(found) is frame
    assert list(found["rank"]) == [1, 2, 3]
