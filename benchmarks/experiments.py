"""Experiments from a table

How often `ab`'s 90% interval for the difference holds the truth, in 400 simulated experiments of
each kind. By chance alone such a share lies from 87.5% to 92.5%. Every table also has a column with
a neutral name that was known before and, where the row says so, one that the variant changed.
"""

import numpy as np

import weighup as wu

RUNS = 400


def rate(random, x, is_new):
    chances = 1 / (1 + np.exp(2 - x - 0.3 * np.array([[0], [1]])))
    return {"y": random.random(len(x)) < chances[is_new, np.arange(len(x))]}, chances


def revenue(random, x, is_new):
    """One visitor in twenty buys, for a lognormal amount."""
    _, chances = rate(random, x - 1.5, is_new)
    bought = random.random(len(x)) < chances[is_new, np.arange(len(x))]
    return {"y": bought * random.lognormal(3, 1, len(x))}, chances * np.exp(3.5)


def count(random, x, is_new):
    means = np.exp(0.7 * x + 0.1 * np.array([[0], [1]]))
    rates = means[is_new, np.arange(len(x))] * random.gamma(3, 1 / 3, len(x))
    return {"y": random.poisson(rates)}, means


def no_effect(random, x, is_new):
    return {"y": 2 * x + random.normal(size=len(x))}, np.zeros((2, len(x)))


def through_a_column(random, x, is_new):
    """The whole effect passes through z."""
    z = x + 0.25 * is_new + random.normal(size=len(x))
    return {"z": z, "y": z + random.normal(size=len(x))}, np.array([[0.0], [0.25]])


KINDS = [
    ("a rate of 15%", rate, 2000),
    ("revenue, 95% of it zeros", revenue, 4000),
    ("an overdispersed count", count, 1000),
    ("a number, no effect", no_effect, 60),
    ("a number, through a changed column", through_a_column, 2000),
]


def record(simulate, rows, runs):
    """The share of the intervals that held the truth, and how far the columns narrowed them."""
    random = np.random.default_rng(0)
    population = simulate(random, random.normal(size=10**6), np.zeros(10**6, int))[1]
    truth = np.diff(population.mean(axis=1)).item()
    held, narrowed = [], []
    for _ in range(runs):
        x, is_new = random.normal(size=rows), random.integers(2, size=rows)
        columns = {"variant": is_new, "x": x, **simulate(random, x, is_new)[0]}
        result = wu.ab(columns, "variant", "y")
        difference = result.options[1].difference
        held.append(difference.low <= truth <= difference.high)
        narrowed.append(result.narrowed_by)
    return np.mean(held), np.mean(narrowed)


def table():
    yield ["outcome", "cases", "held the truth", "narrower by"]
    for name, simulate, rows in KINDS:
        held, narrowed = record(simulate, rows, RUNS)
        yield [name, f"{rows:,}", f"{held:.1%}", f"{narrowed:.0%}"]
