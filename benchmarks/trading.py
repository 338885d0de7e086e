"""Trading

**sp500** is skfolio's table of 20 stocks' daily prices, 1990 to 2022. They are survivors, so every
return is flattered. All portfolios start on one day, may trade on the first row of each month, and
pay 0.1% of each trade. skfolio's walk-forward fits on the last 252 rows: shrunken means and
Ledoit–Wolf covariance at the same utility (with the fee spread over a quarter, as in weighup), and
minimum variance. Its weights go through weighup's ledger. The gain is over equal weights, a year,
at their volatility, with a 90% interval. Times are from a pandas frame; weighup's includes its two
rivals and the intervals. This table is no independent test: two earlier priors for the means lost
to equal weights on it. The present one was chosen on simulated tables and eleven other real ones.

**Simulated** tables have 10 assets and 10 years of weekly rows, with a common factor, unequal
betas, heavy tails and changing volatility. Without a signal, assets earn only by their betas. A 90%
interval allows a false claim on 5% of tables. The planted drifts have a spread of one yearly
deviation of an asset's own risk. The planted signal halves in a month, and one deviation of it is
worth 0.1 of that risk. The large tables have 10 years of daily rows, and may trade on each.

skfolio runs on one thread. Memory is the traced peak when trading yearly, plus the daily weights.
"""

import time
import tracemalloc

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from skfolio.datasets import load_sp500_dataset
from skfolio.model_selection import WalkForward, cross_val_predict
from skfolio.moments import LedoitWolf, ShrunkMu
from skfolio.optimization import MeanRisk, ObjectiveFunction
from skfolio.prior import EmpiricalPrior

import weighup as wu
from benchmarks.race import duration, timed
from weighup.tasks.trading.ledger import walk
from weighup.tasks.trading.verdict import gain_at_equal_risk
from weighup.tasks.trading.wording import share

FEE, WINDOW, TABLES = 0.001, 252, 200


class OnRows(WalkForward):
    """A walk forward that trades at the close of each of these rows."""

    def __init__(self, rows):
        super().__init__(test_size=1, train_size=WINDOW)
        self.rows = rows

    def get_n_splits(self, X=None, y=None, groups=None):
        return len(self.rows)

    def split(self, X, y=None, groups=None):
        for row, end in zip(self.rows, [*self.rows[1:], len(X) - 1], strict=True):
            yield np.arange(max(row + 1 - WINDOW, 1), row + 1), np.arange(row + 1, end + 1)


def by_skfolio(prices, rows, is_utility):
    means = ShrunkMu(covariance_estimator=LedoitWolf()) if is_utility else None
    prior = EmpiricalPrior(mu_estimator=means, covariance_estimator=LedoitWolf())
    model = MeanRisk(prior_estimator=prior)
    if is_utility:
        model.set_params(
            objective_function=ObjectiveFunction.MAXIMIZE_UTILITY,
            risk_aversion=1.5,  # of the whole variance, where weighup's 3 is of half
            transaction_costs=FEE / 63,
        )
    portfolios = cross_val_predict(model, prices.pct_change().fillna(0), cv=OnRows(rows))
    return {row: each.weights for row, each in zip(rows, portfolios, strict=True)}


def described(returns, equal):
    growth = np.expm1(252 * np.log1p(returns).mean())
    text = f"growth {share(growth)}, volatility {share(returns.std() * 252**0.5)}"
    if returns is equal:
        return text
    gain = gain_at_equal_risk(returns, equal)
    value, low, high = (share(252 * each, "+") for each in (gain.value, gain.low, gain.high))
    return f"{text}, gain {value} ({low} to {high})"


def on_sp500():
    prices = load_sp500_dataset()

    def ours():
        return wu.trade(prices, fee=FEE, every="month")

    records = ours().records
    seconds = np.median([timed(ours)[0] for _ in range(5)])
    equal, rows = records["equal_weights"].returns, records["weighup"].rows
    yield ["sp500, weighup", described(records["weighup"].returns, equal), duration(seconds)]
    yield ["equal weights", described(equal, equal), ""]
    yield ["buy-and-hold", described(records["buy_and_hold"].returns, equal), ""]
    returns = np.ascontiguousarray(prices.pct_change().fillna(0))
    is_trading = np.isin(np.arange(len(prices)), rows)
    for name, is_utility in {"utility": True, "minimum variance": False}.items():
        theirs, weights = timed(lambda kind=is_utility: by_skfolio(prices, rows, kind), threads=1)
        record = walk(lambda row, _, chosen=weights: chosen[row], returns, is_trading, FEE, 0.0)
        target = "target 5x" if theirs >= 5 * seconds else "target 5x, missed"
        ratio = f"{theirs / seconds:.0f}x weighup's ({target})"
        yield [f"skfolio, {name}", described(record.returns, equal), f"{duration(theirs)}, {ratio}"]


def simulated(seed, assets=10, per_year=52, drift=0.0, slope=0.0):
    """Ten years of prices, and a signal whose worth is `slope`."""
    random, rows = np.random.default_rng(seed), 10 * per_year
    storms = np.exp(lfilter([0.1], [1, -0.95], random.normal(size=(rows, 1)), axis=0))
    shocks = random.standard_t(5, (rows, assets + 1)) * storms * 0.6**0.5
    market = 0.06 / per_year + 0.15 / per_year**0.5 * shocks[:, :1]
    scores = lfilter([0.527], [1, -0.85], random.normal(size=(rows, assets)), axis=0)
    own = shocks[:, 1:] + drift / per_year**0.5 * random.normal(size=assets)
    own[2:] += slope * scores[:-2]
    risks = random.uniform(0.15, 0.3, assets) / per_year**0.5
    returns = market * random.uniform(0.6, 1.4, assets) + risks * own
    dates = pd.date_range("2010-01-01", periods=rows, freq="W" if per_year == 52 else "B")
    names = [f"asset {number}" for number in range(assets)]
    prices = 100 * np.cumprod(1 + np.maximum(returns, -0.9), axis=0)
    return pd.DataFrame(prices, dates, names), pd.DataFrame(scores, dates, names)


def claims(name, tables, has_signal, **planted):
    found = []
    for seed in range(tables):
        prices, signal = simulated(seed, **planted)
        found.append(wu.trade(prices, fee=FEE, signal=signal if has_signal else None))
    verdicts = [each.verdict for each in found]
    counts = f"better on {verdicts.count('better')} of {tables}, worse on {verdicts.count('worse')}"
    gain = share(np.mean([each.gain.value for each in found]), "+")
    return [f"simulated, {name}", f"{counts}; mean gain {gain}", ""]


def at_size(assets):
    prices, _ = simulated(0, assets, 252)
    start = time.perf_counter()
    found = wu.trade(prices)
    seconds = time.perf_counter() - start
    tracemalloc.start()
    wu.trade(prices, every="year")
    peak = tracemalloc.get_traced_memory()[1] + found.records["weighup"].targets.nbytes
    tracemalloc.stop()
    return [
        f"{assets:,} simulated assets",
        f"about {peak / 1e6:,.0f} MB of arrays",
        duration(seconds),
    ]


def table():
    yield ["task", "result", "time"]
    yield from on_sp500()
    yield claims("no signal", TABLES, False)
    yield claims("a worthless signal", TABLES, True)
    yield claims("planted drifts", TABLES // 4, False, drift=1.0)
    yield claims("a planted signal", TABLES // 4, True, slope=0.1)
    yield at_size(500)
    yield at_size(5000)
