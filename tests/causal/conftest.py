import numpy as np
import polars as pl
import pytest

import weighup as wu


@pytest.fixture(scope="session")
def simulate():
    """A simulated log. `mail` adds 0.5 + `b` to `y`, and went mostly to those with a high `a`."""

    def simulate(rows, seed=0, bias=1.0):
        random = np.random.default_rng(seed)
        a, b, c = random.normal(size=(3, rows))
        chance = 1 / (1 + np.exp(-bias * a))
        mailed = random.random(rows) < chance
        y = 2 * a + mailed * (0.5 + b) + random.normal(size=rows)
        done = np.where(mailed, "mail", "none")
        return pl.DataFrame({"a": a, "b": b, "c": c, "done": done, "y": y})

    return simulate


@pytest.fixture(scope="session")
def costs():
    return {"none": "-y", "mail": "0.5 - y"}


@pytest.fixture(scope="session")
def fit(costs):
    def fit(log, own_costs=costs, **options):
        return wu.fit(log, "y", own_costs, action="done", **options)

    return fit


@pytest.fixture(scope="session")
def mailer(simulate, fit):
    return fit(simulate(4000))


@pytest.fixture(scope="session")
def new(simulate):
    return simulate(1000, seed=1).drop("done", "y")


@pytest.fixture(scope="session")
def near():
    """Whether the truth is within four standard errors of a 90% interval's value."""
    return lambda interval, truth: (
        abs(interval.value - truth) < 1.25 * (interval.high - interval.low)
    )
