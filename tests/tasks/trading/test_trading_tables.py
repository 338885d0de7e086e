import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run


@pytest.fixture(scope="module")
def clean(prices):
    return wu.trade(prices).weights


def long_of(prices):
    long = prices.unpivot(index="date", variable_name="Symbol", value_name="Adj Close")
    other = pl.col("Adj Close").reverse()
    return long.with_columns(Open=other, Close=other, Volume=pl.int_range(pl.len()) % 97)


def in_pandas(prices):
    return pd.DataFrame(prices.drop("date").to_dict(), pd.DatetimeIndex(prices["date"].to_numpy()))


LAYOUTS = {
    "newest first": lambda p: p.reverse(),
    "long": lambda p: long_of(p).sample(fraction=1, shuffle=True, seed=0),
    "currency": lambda p: p.with_columns(("$" + pl.exclude("date").cast(str)).name.keep()),
    "counter and volume": lambda p: p.with_row_index("n").with_columns(Volume=p["S0"] * 1e4),
    "repeated row": lambda p: pl.concat([p, p[7]]),
    "holiday": lambda p: pl.concat(
        [p, p[4].select(pl.col("date").dt.offset_by("1d"))], how="diagonal"
    ),
    "pandas index": in_pandas,
    "two header rows": lambda p: pd.concat(
        {"Close": in_pandas(p), "High": 1 / in_pandas(p)}, axis=1
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_clean_tables_weights(prices, clean, layout):
    assert wu.trade(LAYOUTS[layout](prices)).weights == pytest.approx(clean)


def test_tickers_that_are_also_fields_stay_assets(prices):
    renamed = prices.rename({"S0": "LOW", "S1": "OPEN"})
    assert list(wu.trade(renamed).weights) == renamed.columns[1:]


def test_one_assets_quotes_are_not_five_assets(prices):
    quotes = long_of(prices).filter(Symbol="S0").drop("Symbol")
    assert list(wu.trade(quotes, cash_rate="2%").weights) == ["Adj Close"]
    with pytest.raises(wu.InputError, match="one asset"):
        wu.trade(quotes)


def test_pandas_gets_pandas(prices):
    found = wu.trade(in_pandas(prices).rename_axis("day"), time="day")
    assert isinstance(found.table, pd.DataFrame)
    assert list(found.backtest)[:3] == ["day", "return", "turnover"]


def test_returns_are_refused_as_prices_and_read_when_declared(prices, clean):
    returns = prices.with_columns(pl.exclude("date").pct_change().fill_null(0))
    for shift in (0, 1):
        with pytest.raises(wu.InputError, match="look like returns"):
            wu.trade(returns.with_columns(pl.exclude("date") + shift))
    assert wu.trade(returns, returns=True).weights == pytest.approx(clean)
    with pytest.raises(wu.InputError, match="too large"):
        wu.trade(returns.with_columns(pl.exclude("date") * 100), returns=True)


@pytest.mark.parametrize(("step", "count"), [("1d", 365), ("1w", 52), ("1mo", 12), ("3mo", 4)])
def test_the_dates_say_how_many_rows_make_a_year(prices, step, count):
    first = prices["date"][0]
    dates = pl.date_range(first, first.replace(year=2100), step, eager=True)[: len(prices)]
    assert wu.trade(prices.with_columns(date=dates)).periods_per_year == count


def test_two_prices_for_one_time_are_refused(prices):
    with pytest.raises(wu.InputError, match="another value for the same asset"):
        wu.trade(pl.concat([prices, prices[7].with_columns(S2=1.0)]))


@pytest.mark.parametrize(
    "holdings",
    [
        {"S0": 0.5, "s1": 0.3},
        {"S0": 5000, "S1": 3000, "Cash": 2000},
        {"ticker": ["S0", "S1"], "held": ["50%", "30%"]},
        {"weight": [50, 30, 20], "name": ["S0", "S1", "cash"]},
        {"asset": ["S0", "S1", "S0", "cash"], "value": ["$4,000", "$3,000", "$1,000", "$2,000"]},
        {"S0": [0.5], "S1": [0.3]},
        pd.Series({"S0": 0.5, "S1": 0.3}),
    ],
)
def test_holdings_are_weights_or_amounts(prices, holdings):
    held = wu.trade(prices, holdings=holdings).table["held"]
    assert held.to_list() == pytest.approx([0.5, 0.3, 0, 0, 0, 0])


def test_shares_are_valued_at_the_last_prices(prices):
    table = wu.trade(prices, holdings={"asset": ["S0", "S1"], "shares": [10, 30]}).table
    worths = np.array([10 * prices["S0"][-1], 30 * prices["S1"][-1]])
    assert table["held"][:2].to_numpy() == pytest.approx(worths / worths.sum())
    amounts = table["trade_amount"].to_numpy()
    assert amounts == pytest.approx(table["trade"] * worths.sum(), rel=0.003)
    assert amounts.sum() + 0.001 * np.abs(amounts).sum() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fee": 0.1}, "would be 10%"),
        ({"fee": "0.05"}, "would be 5%"),
        ({"fee": -0.001}, "from 0 to"),
        ({"cash_rate": 4}, "would be 400%"),
        ({"max_weight": 0.1}, "only 60%"),
        ({"max_weight": 25}, "would be 2,?500%"),
        ({"min_weight": 0.2}, "120%"),
        ({"min_weight": {"S1": 0.5}, "max_weight": 0.4}, "above its greatest"),
        ({"max_weight": "ZZ=5%"}, "'ZZ', which has no prices"),
        ({"holdings": {"S0": 0.5, "ZZ": 0.5}}, "'ZZ', which has no prices"),
        ({"holdings": {"asset": ["S0", "S1"], "weight": [0.9, 0.6]}}, "add up to 1.5"),
        ({"every": "fortnight"}, "not known"),
    ],
)
def test_a_doubtful_option_is_refused_with_its_cause(prices, options, message):
    with pytest.raises(wu.InputError, match=message):
        wu.trade(prices, **options)


def test_limits_hold_all_through_the_backtest(prices):
    found = wu.trade(prices, max_weight=0.1, min_weight={"S3": 0.05}, cash_rate=0)
    assert found.past_weights.drop("date").to_numpy().max() <= 0.1
    assert found.past_weights["S3"].min() >= 0.05
    assert found.cash >= 0.4


def test_too_many_assets_are_refused(prices, monkeypatch):
    monkeypatch.setattr("weighup.tasks.trading.quotes.MOST_ASSETS", 5)
    with pytest.raises(wu.InputError, match="The limits are 5 assets"):
        wu.trade(prices)


def test_the_command_writes_its_json_tables_and_page(prices, clean, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    prices.rename({"S0": "<script>"}).write_csv("p.csv")
    words = "trade p.csv --time date --json --out w.csv --backtest b.csv --report r.html"
    assert not run(words.split())
    printed = json.loads(capsys.readouterr().out)
    assert list(printed["weights"].values()) == pytest.approx(list(clean.values()))
    assert pl.read_csv("w.csv")["weight"].to_list() == pytest.approx(list(clean.values()))
    assert len(pl.read_csv("b.csv")) == printed["periods"]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "<script>" not in page
    assert printed["sentences"][0] in page
    assert "places no orders" in page
    assert run(["trade", "p.csv", "--backtest", "p.csv"]) == 2
