"""A limit for each day, when the day's cases come in small batches. The payments are simulated."""

import numpy as np
import polars as pl
import pytest

import weighup as wu

COSTS = wu.Costs({"pay": {0: 0, 1: "amount"}, "check": 2}, capacity={"check": "20 per day"})


def payments(days, per_day, seed, dates_only):
    random = np.random.default_rng(seed)
    rows = days * per_day
    day = 19_000 + 100 * seed + np.arange(rows) // per_day
    seconds = np.sort(86_400 * day + random.integers(0, 86_400, rows) * (not dates_only))
    risk = random.normal(size=rows)
    return pl.DataFrame(
        {
            "paid": pl.from_epoch(pl.Series(seconds)),
            "risk": risk,
            "amount": random.uniform(50, 500, rows),
            "fraud": (random.logistic(size=rows) < risk - 2) * 1,
        }
    )


@pytest.mark.parametrize("dates_only", [False, True])
@pytest.mark.parametrize("size", [7, 60])
def test_small_batches_keep_a_daily_limit_on_average(size, dates_only):
    advisor = wu.fit(payments(20, 300, 0, dates_only), "fraud", COSTS, model="linear")
    new = payments(10, 300, 1, dates_only)

    def checks(batch):
        return (advisor.decide(batch, reasons=0, allow_shift=True)["action"] == "check").sum()

    assert checks(new) == 200
    assert sum(map(checks, new.iter_slices(300))) == 200
    assert sum(map(checks, new.iter_slices(size))) == pytest.approx(200, rel=0.2)


def test_a_quiet_day_is_whole_and_gets_all_its_places():
    advisor = wu.fit(payments(20, 300, 0, False), "fraud", COSTS, model="linear")
    actions = advisor.decide(payments(1, 60, 1, False), reasons=0)["action"]
    assert (actions == "check").sum() == 20
