"""Do the intervals hold when the action changes the outcome?

Each line is 200 simulated logs of 2,000 cases. The truth is worked out from the simulation's own
formulas, for the fitted advisor's choices on 4,000 new cases. A 90% interval should hold it nine
times in ten. A constant is as the advisor counts one: where the action was not tried, a case gets
the nearest that was. With no effect, both actions are free, so that any noise could be acted on,
and a saving is "claimed" if its whole interval is above 0.
"""

import numpy as np
import polars as pl

import weighup as wu

RUNS = 200
ROWS, NEW_ROWS = 2000, 4000
PRICES = np.array([1.8, 2.1, 2.4, 2.7, 3.0])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def randomised(x, random):
    """Whether a customer buys, after one of three mailings."""
    level = -0.5 + 0.6 * x[0] + 0.4 * np.abs(x[2])
    chances = sigmoid(np.c_[level, level + 0.5 + 0.8 * x[1], level + 0.9 * (x[2] > 0)])
    taken = random.integers(0, 3, len(level))
    rows = np.arange(len(level))
    prices = np.array([0, 0.08, 0.08])
    costs = {name: {0: price, 1: price - 1} for name, price in zip("abc", prices, strict=True)}
    bought = 1 * (random.random(len(level)) < chances[rows, taken])
    true = prices - chances
    return np.array([*"abc"])[taken], bought, costs, chances, true, true[rows, taken]


def treatment(x, random, effect, price):
    """A number, after a treatment that went mostly to those who would have done well anyway."""
    level = x[0] + 0.5 * x[2] ** 2 + 0.5 * x[0] * (x[3] > 0)
    means = np.c_[level, level + effect]
    taken = 1 * (random.random(len(level)) < sigmoid(0.9 * x[0] + 0.6 * (np.abs(x[2]) - 0.8)))
    rows = np.arange(len(level))
    y = means[rows, taken] + random.normal(size=len(level))
    true = np.array([0, price]) - means
    costs = {"a": "-y", "b": f"{price} - y"}
    return np.array([*"ab"])[taken], y, costs, means, true, true[rows, taken]


def confounded(x, random):
    return treatment(x, random, 0.5 + 0.8 * np.tanh(x[1]) + 0.3 * (x[0] > 0), 0.5)


def no_effect(x, random):
    return treatment(x, random, 0.0, 0.0)


def confounded_price(x, random):
    """Units sold, at a price that was set higher where demand was."""

    def demand(price):
        elasticity = -2.6 + 0.9 * np.tanh(x[1, :, None])
        return np.exp(2 + 0.5 * x[0, :, None] + elasticity * np.log(price / 2.4))

    price = (2.4 * np.exp(0.08 * x[0] + 0.15 * random.normal(size=x.shape[1]))).round(2)
    expected = demand(price[:, None])[:, 0]
    costs = {"choice": {"values": PRICES.tolist(), "cost": "(1.4 - action) * y"}}
    means = demand(PRICES)
    true = (1.4 - PRICES) * means
    return price, random.poisson(expected), costs, means, true, (1.4 - price) * expected


def run(design, seed):
    """Whether each interval held: over the best constant, over what was done, and the last action's
    average effect. And whether a saving was claimed."""
    random = np.random.default_rng(seed)
    x, new = random.normal(size=(4, ROWS)), random.normal(size=(4, NEW_ROWS))
    action, y, costs, *_ = design(x, random)
    log = pl.DataFrame(x.T).with_columns(action=action, y=y)
    advisor = wu.fit(log, "y", costs, action="action", progress=False)

    *_, means, true, as_done = design(new, random)
    decision = advisor.advise(pl.DataFrame(new.T), reasons=0).decision
    rows = np.flatnonzero(decision.choice >= 0)
    places = np.arange(true.shape[1])
    distances = np.abs(places - places[:, None])[:, None]
    nearest = np.where(np.isfinite(decision.charges[rows]), distances, np.inf).argmin(axis=2)
    paid = true[rows, decision.choice[rows]].mean()
    if advisor.summary.assessment.of_actions.is_number:
        effect = (means[rows, nearest[-1]] - means[rows, nearest[0]]).mean()
    else:
        effect = (means[:, -1] - means[:, 0]).mean()

    result = advisor.summary.assessment
    truths = [
        (result.saving_per_case, true[rows, nearest].mean(axis=1).min() - paid),
        (result.saving_over_current, as_done[rows].mean() - paid),
        (advisor.average_effects[decision.actions[-1]], effect),
    ]
    held = [quoted.low - 1e-9 <= truth <= quoted.high + 1e-9 for quoted, truth in truths]
    return [*held, result.beats_constant]


def table(runs=RUNS):
    yield [
        "simulation",
        "held: saving over the best constant",
        "held: saving over what was done",
        "held: average effect",
        "a saving claimed",
    ]
    designs = {
        "randomised, three actions, a class": randomised,
        "confounded, a number": confounded,
        "confounded, with no effect at all": no_effect,
        "a confounded price": confounded_price,
    }
    for name, design in designs.items():
        shares = np.mean([run(design, seed) for seed in range(runs)], axis=0)
        yield [name, *(f"{share:.1%}" for share in shares)]
