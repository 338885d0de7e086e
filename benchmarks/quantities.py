"""Savings on quantities

A unit too low costs 3 and a unit too high 1. Savings are against the best constant quantity, on a
held-out quarter of each table, averaged over 4 random splits. The peers are boosted quantile
regressions at the 75% level with their default settings. The last column is how often weighup's
90% interval held the outcome. `logwage` is dropped from Wage.
"""

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor

import weighup as wu
from benchmarks import tables


def results(train, test, target):
    y, truth = train[target].to_numpy(), test[target].to_numpy()
    X, new = tables.with_categories(train.drop(columns=target), test.drop(columns=target))
    advisor = wu.fit(train, target, {"quantity": {"under": 3, "over": 1}}, progress=False)
    ours = advisor.decide(test, reasons=0)
    peers = [
        LGBMRegressor(objective="quantile", alpha=0.75, verbose=-1),
        HistGradientBoostingRegressor(loss="quantile", quantile=0.75, random_state=0),
    ]
    quantities = [ours["action"].to_numpy(), *(model.fit(X, y).predict(new) for model in peers)]
    *costs, constant = (
        np.maximum(3 * (truth - q), q - truth).mean() for q in (*quantities, np.quantile(y, 0.75))
    )
    covered = np.mean((ours["low"] <= truth) & (truth <= ours["high"]))
    return 100 * np.append(1 - np.array(costs) / constant, covered)


def table():
    yield ["table", "weighup", "LightGBM", "scikit-learn", "90% interval held"]
    means = []
    for name, target in tables.QUANTITIES:
        data = tables.load(name).drop(columns="logwage", errors="ignore")
        means.append(np.mean([results(*split, target) for split in tables.splits(data, 4)], axis=0))
        yield [name, *(f"{share:.1f}%" for share in means[-1])]
    yield ["**mean**", *(f"**{share:.1f}%**" for share in np.mean(means, axis=0))]
