"""Reasons and capacity

On simulated rows. The reasons are each column's effect on a million rows, beside LightGBM's
`pred_contrib`. Each library grows its own 40 trees of up to 15 leaves, and the two define an effect
differently, so their answers are not compared. That row times the inner kernel alone. The last two
rows time the public `decide` with the default model, which also picks and words the reasons, and
has no peer. A capacity's answer is its total cost, beside SciPy's HiGHS.
"""

from dataclasses import replace
from functools import partial

import lightgbm
import numpy as np
import scipy.optimize
import scipy.sparse

import weighup as wu
from benchmarks import simulated
from benchmarks.race import HEADER, Race, duration, timed
from weighup.inference.families.classes import Binomial
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.supervised.trees.binning import Binning
from weighup.supervised.trees.boosting import Booster, Rows
from weighup.supervised.trees.settings import Settings


def reasons(X, y):
    options = {"objective": "binary", "num_leaves": 15, "verbosity": -1}
    booster = lightgbm.train(options, lightgbm.Dataset(X[:20_000], y[:20_000]), 40)
    ours = Booster(
        Binomial(np.arange(2)), np.zeros(1), replace(Settings.for_table(20_000), leaves=15)
    )
    features = X[:20_000].T
    forest = ours.grow(Rows(Binning.of(features).apply(features), y[:20_000], np.ones(20_000)), 40)

    def changes(rows):
        out = np.zeros((X.shape[1], 1, len(X[rows])))
        forest.add_changes(X[rows].T, np.zeros(X.shape[1]), np.arange(X.shape[1]), 1.0, out)
        return out

    peer = {"`pred_contrib`": [partial(booster.predict, X, pred_contrib=True)]}
    blocks = row_blocks(len(X), 80)
    return Race(
        "reasons, 1,000,000 × 20",
        lambda: list(in_parallel(changes, blocks)),
        peer,
        lambda _: 0,
        5,
        least_rounds=1,
    ).row()


def limited(rows):
    """Accept, stop, or one of three limited reviews, with costs that vary by case."""
    random = np.random.default_rng(0)
    chance, value = random.beta(0.5, 3, rows), random.lognormal(5, 1, rows)
    actions = {"accept": {"ok": 0, "fraud": "value"}, "stop": {"ok": "0.3 * value", "fraud": 0}}
    actions |= {
        f"review {k}": {"ok": 2 * k, "fraud": f"{2 * k} + value / {4 * k}"} for k in (1, 2, 3)
    }
    costs = wu.Costs(actions, capacity={"review 1": "10%", "review 2": "5%", "review 3": "2%"})
    belief = wu.Categorical(np.c_[1 - chance, chance], ["ok", "fraud"])
    return partial(wu.decide, belief, costs, {"value": value}), costs.limits(rows)


def linear_program(costs, limits):
    rows, actions = costs.shape
    one_each = scipy.sparse.kron(scipy.sparse.eye(rows), np.ones((1, actions)))
    totals = scipy.sparse.kron(np.ones((1, rows)), scipy.sparse.eye(actions))
    room = [rows if limit is None else limit for limit in limits]
    return scipy.optimize.linprog(costs.ravel(), totals, room, one_each, np.ones(rows)).fun


def table():
    yield HEADER
    X = simulated.columns(1_000_000, 20)
    y = (
        simulated.signal(X) + 2 * X[:, 0] * X[:, 1] + np.random.default_rng(3).logistic(size=len(X))
    ) > 0
    yield reasons(X, y)
    decide, limits = limited(20_000)
    peer = {"HiGHS": [partial(linear_program, decide().costs, limits)]}
    yield Race(
        "three capacities, 20,000 rows", lambda: decide().expected_cost.sum(), peer, float, 2
    ).row()
    yield [
        "three capacities, 1,000,000 rows",
        duration(timed(limited(1_000_000)[0])[0]),
        "",
        "",
        "",
        "",
    ]
    frame = {f"x{j}": column for j, column in enumerate(X.T)}
    past = {name: column[:20_000] for name, column in (frame | {"y": y}).items()}
    advisor = wu.fit(
        past, "y", {"act": {"yes": 0, "no": 1}, "pass": {"yes": 3, "no": 0}}, progress=False
    )
    for count in (0, 3):
        seconds, _ = timed(partial(advisor.decide, frame, reasons=count))
        yield [
            f"`decide` with {count} reasons, 1,000,000 × 20",
            duration(seconds),
            "",
            "",
            "",
            "",
        ]
