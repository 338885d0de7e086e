"""Honesty of the quoted savings

How often `fit`'s 90% interval for the saving per case held the fitted model's true saving, over
200 simulated tables of each kind, with a standard error of about 2 points. The truth is measured on
20,000 new cases: new customers where there are groups, and the next period where there is drift.
"""

import numpy as np
import polars as pl

import weighup as wu

REPEATS = 200
COSTS = {"approve": {"good": 0, "bad": "3 * amount"}, "decline": {"good": "amount", "bad": 0}}


def cases(random, rows, per_customer=1, path=None, start=0.0, end=1.0):
    """Loans. A customer's own risk is hidden, and `path` is how the slopes wander over time."""
    customer = np.arange(rows) // per_customer
    own = random.standard_normal((customer[-1] + 1, 4))[customer]
    x = own[:, :3] + (0.3 * random.standard_normal((rows, 3)) if per_customer > 1 else 0)
    when = random.uniform(start, end, rows)
    slope = 1.2 if path is None else 1.2 + path[(when * 100).astype(int)]
    eta = (
        -1.2
        + slope * x[:, 0]
        + 0.6 * np.abs(x[:, 1])
        - 0.5
        + (1.5 * own[:, 3] if per_customer > 1 else 0)
    )
    bad = random.logistic(size=rows) < eta
    columns = {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "amount": random.lognormal(0, 0.5, rows)}
    return pl.DataFrame(
        columns | {"customer": customer, "when": when, "risk": np.where(bad, "bad", "good")}
    )


def trial(seed, rows, per_customer=1, drift=False):
    random = np.random.default_rng(seed)
    path = np.cumsum(random.normal(0, 0.06, 111)) if drift else None
    options = (
        {"time": "when", "drop": "customer"} if drift else {"group": "customer", "drop": "when"}
    )
    advisor = wu.fit(
        cases(random, rows, per_customer, path), "risk", COSTS, progress=False, **options
    )
    new = cases(random, 20_000, per_customer, path, 1.0, 1.1)
    chance = advisor.predict_dist(new).prob("bad")
    amount = new["amount"].to_numpy()
    bad = (new["risk"] == "bad").to_numpy()
    approve, decline = 3 * amount * bad, amount * ~bad
    truth = min(approve.mean(), decline.mean()) - np.where(chance < 0.25, approve, decline).mean()
    quoted = advisor.summary.assessment.saving_per_case
    return truth < quoted.low, truth > quoted.high


def table():
    yield ["simulated table", "held", "truth was below", "truth was above"]
    for name, options in {
        "500 independent cases": {"rows": 500},
        "2,000 independent cases": {"rows": 2000},
        "2,000 cases of 250 customers, with `--group`": {"rows": 2000, "per_customer": 8},
        "3,000 cases whose risk drifts, with `--time`": {"rows": 3000, "drift": True},
    }.items():
        below, above = np.mean([trial(seed, **options) for seed in range(REPEATS)], axis=0)
        yield [name, f"{1 - below - above:.1%}", f"{below:.1%}", f"{above:.1%}"]
