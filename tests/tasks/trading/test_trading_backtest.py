import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import weighup as wu
from weighup.tasks.trading.verdict import gain_at_equal_risk


def by_shares(prices, targets, fee, interest):
    """A broker's ledger. `targets` maps a row to weights. Gives the returns and turnovers."""
    cash, shares, worths, turnovers = 1e6, np.zeros(prices.shape[1]), [], []
    for row in range(min(targets), len(prices)):
        worth = cash + shares @ prices[row]
        orders = targets[row] * worth / prices[row] - shares if row in targets else 0 * shares
        sales, purchases = np.maximum(-orders, 0), np.maximum(orders, 0)
        bill = purchases @ prices[row]
        if bill > 0:  # the purchases shrink by as much as pays all the fees
            purchases *= max(bill - fee * sales @ prices[row], 0) / (1 + fee) / bill
        for asset, price in enumerate(prices[row]):
            cash += sales[asset] * price * (1 - fee) - purchases[asset] * price * (1 + fee)
            shares[asset] += purchases[asset] - sales[asset]
        worths.append(worth)
        turnovers.append((sales + purchases) @ prices[row] / worth)
        assert cash > -1e-4
        cash *= 1 + interest
    return np.diff(worths) / worths[:-1], turnovers[:-1]


@pytest.mark.parametrize(
    "options",
    [{}, {"every": "week", "cash_rate": 0.04}, {"min_weight": -0.5, "risk_aversion": 0.3}],
)
def test_the_backtest_equals_a_ledger_of_shares(prices, options):
    found = wu.trade(prices, fee=0.002, **options)
    rows = {day: row for row, day in enumerate(prices["date"])}
    targets = {rows[day]: np.array(weights) for day, *weights in found.past_weights.rows()}
    interest = (1 + options.get("cash_rate", 0)) ** (1 / 252) - 1
    matrix = prices.drop("date").to_numpy()
    returns, turnovers = by_shares(matrix, targets, 0.002, interest)
    assert found.backtest["return"].to_numpy() == pytest.approx(returns, abs=1e-12)
    assert found.backtest["turnover"].to_numpy() == pytest.approx(turnovers, abs=1e-12)
    assert found.backtest["date"].equals(prices["date"][min(targets) + 1 :])

    start, months = min(targets), prices["date"].dt.month().to_numpy()
    firsts = [row for row in range(start + 1, len(months)) if months[row] != months[row - 1]]
    for name, dates in {"equal_weights": [start, *firsts], "buy_and_hold": [start]}.items():
        expected, _ = by_shares(matrix, dict.fromkeys(dates, np.full(6, 1 / 6)), 0.002, interest)
        assert found.backtest[name].to_numpy() == pytest.approx(expected, abs=1e-12)


def spoiled(matrix, random, first):
    """With splits, crashes, ticks, gaps, zeros, stale runs and delistings from row `first` on."""
    matrix = matrix.copy()
    for _ in range(8):
        row, asset = random.integers(first, len(matrix)), random.integers(1, matrix.shape[1])
        rows = slice(row, row + random.choice([1, 2, 8, 40, 999]))
        before = matrix[rows, asset]
        faults = [before / 2, before * 10, before * 0.6, np.nan, 0.0, matrix[row - 1, asset]]
        matrix[rows, asset] = faults[random.integers(len(faults))]
    return matrix


@settings(max_examples=40)
@given(
    seed=st.integers(0, 10_000),
    cut=st.integers(70, 215),
    every=st.sampled_from([1, 3, "week", "month"]),
    cash_rate=st.sampled_from([None, 0.02]),
)
def test_later_prices_change_no_earlier_trade(simulate, seed, cut, every, cash_rate):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(220, 7))
    table = simulate(220, 7, seed, alphas=0.003 * np.roll(scores, 2, axis=0))
    names = table.columns[1:]
    matrix = spoiled(table.drop("date").to_numpy(), random, 1)
    matrix[: random.integers(150), -1] = np.nan
    matrix[cut - 1 :, 2] /= random.choice([1, 2])  # a jump that only a later price explains
    other, other_scores = spoiled(matrix, random, cut), scores.copy()
    other[cut:] *= np.exp(random.normal(0, 0.3, 7))
    other_scores[cut - 1 :] = random.normal(size=(221 - cut, 7))

    def run(values, signal, rows):
        def frame(cells):
            return table.with_columns(pl.DataFrame(cells, names, orient="row"))[:rows]

        signals = [frame(signal), "reversal"]
        # With all its money in an asset that is written off, the backtest would stop.
        return wu.trade(
            frame(values), every=every, cash_rate=cash_rate, signal=signals, max_weight=0.4
        )

    whole, changed, short = (
        run(matrix, scores, 220),
        run(other, other_scores, 220),
        run(matrix, scores, cut),
    )
    is_known = pl.col("date") < table["date"][cut]
    assert whole.past_weights.filter(is_known).equals(changed.past_weights.filter(is_known))
    assert whole.backtest.filter(is_known).equals(changed.backtest.filter(is_known))
    assert whole.backtest.filter(is_known).equals(short.backtest)
    assert not whole.backtest.equals(changed.backtest)


def test_the_advice_is_what_the_backtest_would_have_done(prices):
    held = wu.trade(prices[:200]).records["weighup"].held
    advice = wu.trade(prices[:200], holdings=dict(zip(prices.columns[1:], held, strict=True)))
    later = wu.trade(prices).past_weights.filter(date=prices["date"][199])
    assert list(advice.weights.values()) == pytest.approx(later.row(0)[1:], abs=1e-9)


def test_without_a_signal_it_seldom_claims_a_gain(simulate):
    found = [wu.trade(simulate(400, 8, seed), every="week") for seed in range(60)]
    assert sum(each.verdict == "better" for each in found) <= 9  # 3, and four standard errors
    doubtful = next(each for each in found if each.verdict == "no better")
    assert repr(doubtful).startswith("In the backtest it did no better than equal weights")


def test_fees_that_equal_weights_paid_are_no_sign_of_skill(simulate):
    found = [wu.trade(simulate(1000, 30, seed), fee=0.05, every="week") for seed in range(12)]
    saved = [each for each in found if each.gain.low > 0.001 and each.verdict == "no better"]
    assert len(saved) >= 6
    assert "no better than equal weights, but for their fees of" in repr(saved[0])


def test_a_planted_drift_is_found(simulate):
    found = wu.trade(simulate(2500, 8, alphas=np.array([0.003] + [0] * 7)), every="week")
    assert found.verdict == "better"
    assert found.weights["S0"] > 0.9


@pytest.mark.parametrize(("lag", "verdict"), [(0, True), (1, False)])
def test_a_signal_is_traded_on_only_after_its_lag(simulate, lag, verdict):
    scores = np.random.default_rng(1).normal(size=(1000, 10))
    table = simulate(1000, 10, alphas=0.003 * np.roll(scores, 1, axis=0))
    signal = table.with_columns(pl.DataFrame(scores, table.columns[1:], orient="row"))
    found = wu.trade(table, fee="2bp", signal=signal, signal_lag=lag)
    assert (found.gain.low > 0.2) == verdict


def test_a_signal_too_brief_to_pay_its_fee_is_hardly_traded(simulate):
    scores = np.random.default_rng(1).normal(size=(1000, 10))
    table = simulate(1000, 10, alphas=0.002 * np.roll(scores, 2, axis=0))
    signal = table.with_columns(pl.DataFrame(scores, table.columns[1:], orient="row"))
    cheap, dear = (wu.trade(table, fee=fee, signal=signal) for fee in ("1bp", "2%"))
    assert dear.performance["weighup"].turnover < cheap.performance["weighup"].turnover / 50


@pytest.mark.parametrize("ahead", [1, 2, 21])
def test_a_signal_that_knows_the_future_is_refused(simulate, ahead):
    long = simulate(800, 8).unpivot(index="date", variable_name="ticker", value_name="close")
    later = (pl.col("close").shift(-ahead) / pl.col("close")).over("ticker")
    with pytest.raises(wu.InputError, match="know the future"):
        wu.trade(long.with_columns(tip=later), signal="tip")


@pytest.mark.parametrize("scale", [0.3, 2.0])
def test_more_or_less_of_the_same_risk_is_no_gain(scale):
    returns = np.random.default_rng(0).normal(0.002, 0.01, 2000)
    gain = gain_at_equal_risk(scale * returns, returns)
    assert [gain.low, gain.high] == pytest.approx([0, 0], abs=1e-9)


def test_added_noise_is_no_gain_in_a_falling_market():
    random = np.random.default_rng(0)
    returns, noise = random.normal(-0.003, 0.01, 2000), random.normal(0, 0.03, 2000)
    gain = gain_at_equal_risk(returns + noise - noise.mean(), returns)
    assert gain.low < 0 < gain.high


def test_the_interval_holds_when_periods_depend_on_each_other():
    random, held = np.random.default_rng(0), 0
    for _ in range(400):
        market = random.normal(0.002, 0.01, 1200)
        ours, theirs = (market + np.repeat(random.normal(0, 0.003, 120), 10) for _ in range(2))
        gain = gain_at_equal_risk(ours, theirs)
        held += gain.low < 0 < gain.high
    assert held / 400 == pytest.approx(0.9, abs=0.06)


def test_a_short_past_gives_weights_and_no_verdict(prices):
    found = wu.trade(prices[:70])
    assert (found.verdict, found.gain) == ("untested", None)
    assert sum(found.weights.values()) == pytest.approx(1)
    with pytest.raises(wu.InputError, match="longer history"):
        wu.trade(prices[:50])
