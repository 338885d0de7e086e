import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import weighup as wu
from weighup.data.source import Block
from weighup.dataset.cases import Cases
from weighup.dataset.splits import random_splits
from weighup.ensemble.cross_fitting import CrossFitter
from weighup.ensemble.members.best import BEST
from weighup.features.columns.category import CategoryColumn
from weighup.features.columns.continuous import SHARES
from weighup.features.columns.number import NumberColumn
from weighup.outcomes.classes import ClassOutcome
from weighup.outcomes.number import NumberOutcome


@pytest.mark.parametrize(
    ("model", "error"), [("best", 0.04), ("additive", 0.04), ("linear", 0.045), ("trees", 0.07)]
)
def test_chances_are_near_the_simulated_truth(simulate_loans, model, error):
    """The truth is smooth, which trees alone can only step towards."""
    new = simulate_loans(2000, seed=1)
    advisor = wu.fit(simulate_loans(3000).drop("chance"), "risk", model=model)
    assert (advisor.predict(new)["p_bad"] - new["chance"]).abs().mean() < error


def test_trees_add_what_an_additive_model_cannot_see():
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 1500))
    table = {"a": a, "b": b, "y": np.where(3 * a * b > random.logistic(size=1500), "up", "down")}
    best, additive = (wu.fit(table, "y", model=m).summary.assessment for m in ("best", "additive"))
    assert best.accuracy.skill.low > 0.2
    assert not additive.beats_constant


def test_very_many_categories_are_learned_without_leaking():
    random = np.random.default_rng(0)
    town, effect = random.integers(0, 400, 4000), random.normal(size=400)
    table = pl.DataFrame(
        {
            "town": [f"t{t}" for t in town],
            "noise": [f"n{n}" for n in random.integers(0, 1500, 4000)],
        }
    )
    advisor = wu.fit(table.with_columns(y=effect[town] + random.normal(size=4000)), "y")
    assert np.sqrt(np.mean((advisor.predict(table)["mean"].to_numpy() - effect[town]) ** 2)) < 0.4
    assert not wu.fit(
        table.with_columns(y=random.normal(size=4000)), "y"
    ).summary.assessment.beats_constant


@pytest.mark.parametrize("labels", [["no", "yes"], []])
def test_held_out_beliefs_do_not_depend_on_their_own_outcomes(labels):
    random = np.random.default_rng(0)
    inputs = np.array([random.normal(size=600), random.integers(0, 100, 600)])
    columns = [
        NumberColumn("x", 0.0, SHARES),
        CategoryColumn("town", 0.0, [*map(str, range(100))], np.ones(100)),
    ]
    y = inputs[0] + inputs[1] % 2 + random.normal(size=600)
    cases = Cases.of(
        inputs, Block(None, (y > 0.5) * 1.0 if labels else y, np.ones(600)), None, None
    )
    outcome = ClassOutcome("y", labels) if labels else NumberOutcome("y")
    training = CrossFitter(cases, columns, outcome, BEST, 0)
    split = random_splits(cases, 0)[0]
    before = training.test(split).belief.mean()
    for outcomes in {id(y): y for y in (cases.y, training.target.y)}.values():
        outcomes[split.test] = np.nan
    np.testing.assert_array_equal(training.test(split).belief.mean(), before)


@pytest.fixture(scope="module", params=["class", "number", "zeros"])
def constrained(request):
    """The data goes against both constraints over part of each range."""
    random = np.random.default_rng(0)
    up, down, other = random.normal(size=(3, 1500))
    y = np.sin(2 * up) + up * other + np.abs(down) + np.exp(up / 2) * random.normal(size=1500)
    y = {"class": np.where(y > 1.5, "bad", "good"), "number": y, "zeros": np.maximum(y, 0)}[
        request.param
    ]
    table = {
        "up": np.where(random.random(1500) < 0.05, np.nan, up),
        "down": down,
        "other": other,
        "y": y,
    }
    return wu.fit(table, "y", increasing="up", decreasing=["down"])


@given(st.lists(st.floats(-9, 9), min_size=2, max_size=30), st.floats(-3, 3), st.floats(-3, 3))
def test_a_constrained_column_never_moves_a_prediction_the_wrong_way(
    constrained, values, fixed, other
):
    values = np.sort(np.r_[values, np.linspace(-3, 3, 40)])
    same = np.ones(len(values))
    for up, down in ((values, fixed * same), (fixed * same, -values)):
        table = constrained.predict(
            {"up": up, "down": down, "other": other * same}, allow_shift=True
        )
        for name in {"p_bad", "mean", "low", "high"} & set(table.columns):
            assert np.diff(table[name]).min() >= -1e-12
