import numpy as np
import pytest

import weighup as wu


def held_to(found):
    return (1 + found.backtest["buy_and_hold"]).product()


def seen(found):
    return found.events.select("asset", "event", "detail").rows()


@pytest.fixture(scope="module")
def quiet(prices, edited):
    """S1 moves with the others on row 150, so that what is planted there is all that happens."""
    others = np.median([prices[name][150] / prices[name][149] for name in prices.columns[1:]])
    move = prices["S1"][150] / prices["S1"][149]
    return edited(prices, "S1", slice(150, None), lambda p: p * others / move)


@pytest.mark.parametrize(
    ("factor", "detail"),
    [(2, "2 for 1"), (1.5, "3 for 2"), (7, "7 for 1"), (0.5, "1 for 2"), (0.1, "1 for 10")],
)
def test_a_split_is_named_and_is_no_return(quiet, edited, factor, detail):
    found = wu.trade(edited(quiet, "S1", slice(150, None), lambda p: p / factor))
    assert found.events.rows() == [(quiet["date"][150], "S1", "split", detail)]
    assert f"S1 on {quiet['date'][150]} ({detail}). If any was a real" in found.sentences()[1]
    assert held_to(found) == pytest.approx(held_to(wu.trade(quiet)))


@pytest.mark.parametrize(("left", "options"), [(0.58, {}), (0.5, {"adjusted": True})])
def test_a_crash_is_named_and_is_a_loss(quiet, edited, left, options):
    crashed = edited(quiet, "S1", slice(150, None), lambda p: p * left)
    found = wu.trade(crashed, fee=0, **options)
    assert [event[:2] for event in seen(found)] == [("S1", "large move")]
    matrix = crashed.drop("date").to_numpy()
    assert held_to(found) == pytest.approx((matrix[-1] / matrix[64]).mean())


@pytest.mark.parametrize("ratio", [0.5, 2, 3])
def test_a_splits_ratio_with_an_aftershock_is_a_real_move(quiet, edited, ratio):
    shocked = edited(quiet, "S1", slice(150, None), lambda p: p * ratio)
    crashed = edited(shocked, "S1", slice(151, None), lambda p: p * 0.87)
    found = wu.trade(crashed, fee=0)
    assert [event[:2] for event in seen(found)] == [("S1", "large move")]
    matrix = crashed.drop("date").to_numpy()
    assert held_to(found) == pytest.approx((matrix[-1] / matrix[64]).mean())


@pytest.mark.parametrize("rise", [1.8, 2.7])
def test_a_volatile_asset_that_nearly_doubles_or_trebles_has_gained(prices, edited, rise):
    steps = np.resize([0.06, 0.06, -0.06, -0.06], len(prices))
    steps[150] = np.log(rise)
    found = wu.trade(edited(prices, "S1", slice(None), 100 * np.exp(steps.cumsum())))
    assert [event[:2] for event in seen(found)] == [("S1", "large move")]


def test_a_halving_of_every_asset_in_a_small_table_is_a_loss(prices, edited):
    crashed = prices.select("date", "S0", "S1", "S2")
    for asset in crashed.columns[1:]:
        crashed = edited(crashed, asset, slice(150, None), lambda p: p / 2)
    assert wu.trade(crashed).events["event"].to_list() == ["large move"] * 3


def test_a_total_is_no_asset_unless_it_is_a_company(prices):
    summed = prices.with_columns(Total=prices.drop("date").sum_horizontal().round(2))
    assert wu.trade(summed).weights == wu.trade(prices).weights
    assert wu.trade(prices.rename({"S1": "Total"})).weights["Total"] > 0.1


def test_parts_of_the_date_are_no_assets(prices):
    dates = prices["date"].dt
    table = prices.with_columns(Weekday=dates.weekday(), week=dates.week(), quarter=dates.quarter())
    assert wu.trade(table).weights == wu.trade(prices).weights


@pytest.mark.parametrize(
    ("rows", "change", "event"),
    [
        (slice(150, 151), lambda p: p * 100, "bad tick"),
        (slice(150, 151), lambda p: p / 2, "bad tick"),
        (slice(150, 155), np.nan, "gap"),
        (slice(150, 152), 0.0, "zero or negative"),
        (slice(150, 151), -999.0, "zero or negative"),
    ],
)
def test_a_faulty_price_is_neither_traded_nor_counted(prices, edited, rows, change, event):
    found = wu.trade(edited(prices, "S1", rows, change), fee=0)
    assert [each[:2] for each in seen(found)] == [("S1", event)]
    assert held_to(found) == pytest.approx(held_to(wu.trade(prices, fee=0)))
    assert found.backtest["return"].abs().max() < 0.06
    before, during = (found.past_weights["S1"][row - 64] for row in (149, 150))
    assert during == pytest.approx(before / (1 + found.backtest["return"][149 - 64]))


@pytest.mark.parametrize("price", [np.nan, 90.0])
def test_a_delisted_or_stale_asset_is_sold_and_not_bought_again(prices, edited, price):
    found = wu.trade(edited(prices, "S1", slice(150, None), price))
    assert seen(found)[-1][:2] == ("S1", "delisted")
    assert not found.past_weights["S1"][-100:].to_numpy().any()
    assert found.weights["S1"] == 0


@pytest.mark.parametrize(("last", "after"), [(0.0, 0.0), (0.0, np.nan), (7.0, np.nan)])
def test_a_failures_last_loss_is_counted(prices, edited, last, after):
    failed = edited(edited(prices, "S1", slice(150, None), after), "S1", 150, last)
    matrix = failed.drop("date").to_numpy()
    matrix[-1, 1] = last
    assert held_to(wu.trade(failed, fee=0)) == pytest.approx((matrix[-1] / matrix[64]).mean())


@pytest.mark.parametrize("is_filled", [False, True])
def test_a_late_listing_is_bought_only_once_it_has_a_past(prices, edited, is_filled):
    late = edited(prices, "S1", slice(0, 120), prices["S1"][120] if is_filled else np.nan)
    found = wu.trade(late, min_weight=0.01)
    bought = found.past_weights.filter(found.past_weights["S1"] > 0)["date"]
    assert prices["date"][178] < bought[0] < prices["date"][186]
    assert "Joined the backtest late: 'S1'" in repr(found)


def test_buy_and_hold_gives_a_late_listing_an_equal_weight(prices, edited):
    found = wu.trade(edited(prices, "S1", slice(0, 10), np.nan), fee=0)
    matrix = prices.drop("date").to_numpy()
    late, others = matrix[:, 1], np.delete(matrix, 1, axis=1)
    in_others = (others / others[64]).mean(axis=1)
    expected = 5 / 6 * in_others[-1] + in_others[74] / 6 * late[-1] / late[74]
    assert held_to(found) == pytest.approx(expected)


@pytest.mark.parametrize("change", [np.nan, lambda p: p / 2])
def test_an_asset_without_a_sure_last_price_is_left_as_held(prices, edited, change):
    found = wu.trade(edited(prices, "S1", -1, change), holdings={"S1": 0.7, "S2": 0.3})
    assert found.weights["S1"] == 0.7
    assert found.table["notes"].is_not_null().to_list() == [False, True, *[False] * 4]


def test_no_real_crash_in_adjusted_prices_is_taken_for_a_split(shared_data):
    found = wu.trade(shared_data / "sp500" / "sp500_dataset.csv.gz", every="year")
    assert ("AAPL", "large move", "-52%") in seen(found)
    assert "split" not in found.events["event"]
