"""What to hold next month, and whether that beats equal weights. No order is placed.

    python portfolio.py [prices.csv]

The file has a column of dates, and one of prices for each asset. Without one they are simulated,
with a drift that differs between assets and a split. The fee and the holdings are illustrative.
"""

import sys

import numpy as np
import polars as pl

import weighup as wu

if sys.argv[1:]:
    prices = wu.read_table(sys.argv[1])
else:
    print("These prices are simulated.")
    random = np.random.default_rng(0)
    returns = random.normal(0.0003, 0.008, (2500, 1)) + random.normal(0, 0.012, (2500, 8))
    values = 100 * np.cumprod(1 + returns + random.normal(0, 0.0007, 8), axis=0)
    values[1200:, 3] /= 2
    prices = pl.DataFrame(values, list("ABCDEFGH"))
    prices = prices.with_columns(date=np.busday_offset("2015-01-05", np.arange(2500)))

assets = prices.select(pl.selectors.numeric()).columns
found = wu.trade(
    prices,
    fee="0.1%",
    holdings=dict.fromkeys(assets, 10_000),
    max_weight="30%",
    cash_rate="2%",
    every="month",
)
print(found)
print(found.table.filter(pl.col("trade") != 0).select("asset", "held", "weight", "trade_amount"))
wu.report(found, "portfolio.html")
