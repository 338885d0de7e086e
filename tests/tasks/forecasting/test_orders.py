"""Orders over a lead time, packs, budgets, totals and savings. Sales are simulated."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import weighup as wu
from weighup.cli.main import run
from weighup.tasks.forecasting.budgets import Segments, divide

STOCK = {"quantity": {"under": 4, "over": 1}}


def long_table(values, **by_item):
    items, periods = np.indices(values.shape).reshape(2, -1)
    columns = {name: np.asarray(own)[items] for name, own in by_item.items()}
    return pl.DataFrame({"item": items, "t": periods, "sold": values.ravel(), **columns})


@pytest.fixture(scope="module")
def shop():
    random = np.random.default_rng(0)
    return long_table(
        random.poisson(10, (60, 150)),
        left=np.resize([0, 30, 500], 60),
        margin=np.resize([1, 9], 60),
        box=np.resize([1, 6, 6, 12], 60),
    )


def order(table, costs=STOCK, **options):
    return wu.forecast(table, "sold", "t", 7, costs, by="item", lead_time=3, **options)


def test_one_order_tops_the_stock_up_to_the_quantile_of_the_total(shop):
    found = order(shop, {"quantity": {"under": "margin", "over": 1}}, stock="left").table
    assert found["t"].to_list() == [153] * 60
    assert found["mean"].mean() == pytest.approx(100, rel=0.03)
    levels = (found["action"] + found["stock"]).to_numpy().reshape(10, 6).mean(axis=0)
    median, high = stats.poisson.ppf([0.5, 0.9], 100)
    np.testing.assert_allclose(levels, [median, high, 500, high, median, 500], rtol=0.06)
    assert "run out" in found["notes"][0]


def test_sales_that_are_lost_while_waiting_are_not_ordered(shop):
    found = order(shop, stock="left", lost_sales=True).table.filter(stock=0)
    assert found["action"].mean() == pytest.approx(stats.poisson.ppf(0.8, 70), rel=0.04)


def test_it_says_what_lost_sales_would_make_of_an_order(shop):
    waiting, lost = order(shop, stock="left"), order(shop, stock="left", lost_sales=True).table
    assert f"the best order is {lost['action'][0]:.0f}." in waiting.table["notes"][0]
    assert ".0." not in waiting.table["notes"][0]
    assert "would be much smaller" in repr(waiting)
    well_stocked = waiting.table.filter(stock=500)
    assert not well_stocked["notes"].str.contains("lost").any()


def test_whole_orders_are_written_as_whole_numbers(shop, tmp_path):
    shop.write_csv(tmp_path / "shop.csv")
    (tmp_path / "costs.toml").write_text("[quantity]\nunder = 4\nover = 1\n")
    flags = ["--target", "sold", "--time", "t", "--horizon", "1", "--by", "item"]
    files = ["--costs", str(tmp_path / "costs.toml"), "--out", str(tmp_path / "orders.csv")]
    run(["forecast", str(tmp_path / "shop.csv"), *flags, *files])
    assert pl.read_csv(tmp_path / "orders.csv").schema["action"] == pl.Int64


def test_an_order_is_the_cheapest_number_of_packs(shop):
    found = wu.forecast(shop, "sold", "t", 1, STOCK, by="item", pack="box")
    boxes = np.resize([1, 6, 6, 12], 60)
    costs = [
        found.belief.expect(lambda y, q=k * boxes[:, None]: np.maximum(4 * (y - q), q - y))
        for k in range(30)
    ]
    assert not (found.table["action"].to_numpy() % boxes).any()
    np.testing.assert_allclose(found.table["expected_cost"], np.min(costs, axis=0), rtol=0.01)


def test_a_random_walks_total_is_as_uncertain_as_theory_says():
    values = 1000 + np.random.default_rng(0).normal(size=(150, 120)).cumsum(axis=1)
    found = order(long_table(values)).table
    spread = np.sqrt(np.square(np.arange(1, 11)).sum())
    assert (found["high"] - found["low"]).mean() == pytest.approx(3.29 * spread, rel=0.15)


@pytest.mark.parametrize("common", [0, 1])
def test_totals_are_wide_only_if_the_series_err_together(common):
    random = np.random.default_rng(0)
    values = 100 + random.normal(size=(100, 200)) + common * random.normal(size=200)
    table = long_table(values).with_columns(shop=pl.col("item") % 2)
    found = wu.forecast(table, "sold", "t", 40, STOCK, by=["shop", "item"])
    totals = found.totals("shop")
    sums = found.table.group_by("shop", "t").agg(pl.col("action", "mean").sum()).sort("shop", "t")
    np.testing.assert_allclose(totals.select(sums.columns), sums)
    spread = np.sqrt(50 + common * 50**2)
    assert (totals["high"] - totals["low"]).mean() == pytest.approx(3.29 * spread, rel=0.3)
    assert len(found.totals()) == 40


@given(st.integers(0, 2**32))
def test_a_budget_is_divided_as_brute_force_would(seed):
    random = np.random.default_rng(seed)
    needs, chances = np.sort(random.uniform(-2, 12, (4, 5))), np.full((4, 5), 0.2)
    under, over, uses = random.uniform(1, 9, (3, 4))
    pack, total = random.integers(2, 5, 4).astype(float), random.uniform(0, 120)

    def cost(orders):
        short = needs - orders[..., None]
        return np.maximum(under[:, None] * short, -over[:, None] * short).mean(-1).sum(-1)

    segments = Segments.of(needs, chances, under, over, pack, 6 * pack)
    found = divide(segments, pack, uses, total)
    plans = np.array(list(product(range(7), repeat=4))) * pack
    assert found.amounts @ uses <= total * (1 + 1e-9)
    assert cost(found.amounts) == pytest.approx(cost(plans[plans @ uses <= total]).min())
    assert found.slack == 0


def test_a_tight_budget_goes_to_the_items_that_earn_most(shop):
    costs = {"quantity": {"under": "margin", "over": 1}, "budget": {"uses": 2, "total": 6001}}
    found = order(shop, costs)
    cheap, dear = found.table["action"].to_numpy().reshape(30, 2).sum(axis=0)
    assert cheap + dear == 3000
    assert cheap < 100
    assert "had to be cut" in str(found)


def test_savings_are_those_of_the_past_orders_worked_out_by_hand(shop):
    found = wu.forecast(
        shop.with_columns(mine=20), "sold", "t", 7, STOCK, by="item", current="mine"
    )
    sold = shop["sold"].to_numpy().reshape(60, 150)
    tested, last = sold[:, -21:], sold[:, [-22, -15, -8]].repeat(7, axis=1)
    for rival, orders in (("current", 20), ("seasonal naive", last)):
        saving = found.savings[rival]
        assert saving.rival_cost == pytest.approx(
            np.maximum(4 * (tested - orders), orders - tested).mean()
        )
        assert 0 < saving.per_action.low < saving.rival_cost - saving.cost < saving.per_action.high
    assert saving.cost == pytest.approx(4.6, rel=0.15)  # the least possible, for Poisson(10)


def test_stock_that_is_left_over_carries_on_in_the_test(shop):
    plan = (
        pl.when(pl.col("t") == 126).then(1000).otherwise(0)
    )  # one huge order, at the first origin
    found = order(shop.with_columns(mine=plan), current="mine")
    sold = shop["sold"].to_numpy().reshape(60, 150)
    left = [1000 - sold[:, 126:end].sum(axis=1) for end in (136, 143, 150)]
    assert found.savings["current"].rival_cost == pytest.approx(np.mean(left))


def test_the_report_opens_with_the_saving_and_names_every_line(shop, tmp_path):
    table = shop.with_columns(item=pl.format("<b>{}", "item"))
    wu.report(order(table, stock="left"), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    places = [
        page.index(words) for words in ("saved on each action", "Series that need a look", "<svg")
    ]
    assert places == sorted(places)
    assert all(words in page for words in ("median forecast", "90% interval", "&lt;b&gt;0"))
    assert "<b>0" not in page.replace("<b>0.", "")
