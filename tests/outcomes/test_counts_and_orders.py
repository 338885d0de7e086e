import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import weighup as wu

LEVELS = ["low", "medium", "high"]


def claims(rows, seed=0):
    """Simulated claims: negative binomial, in proportion to the years insured."""
    random = np.random.default_rng(seed)
    age, years = random.uniform(20, 70, rows), random.uniform(0.1, 8, rows)
    mean = years * np.exp(0.5 + ((age - 45) / 25) ** 2)
    counts = random.poisson(mean * random.gamma(4, 0.25, rows))
    return pl.DataFrame(
        {"age": age, "zone": random.choice(list("abcd"), rows), "years": years, "claims": counts}
    ), mean


def grades(rows, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    score = 1.5 * a + a * b
    above = special.expit(score[:, None] - [-1, 1.5])
    grade = np.array(LEVELS)[np.digitize(score + random.logistic(size=rows), [-1, 1.5])]
    return pl.DataFrame({"a": a, "b": b, "grade": grade}), -np.diff(above, prepend=1, append=0)


@pytest.mark.parametrize("model", ["best", "trees"])
def test_counts_follow_their_exposure_and_their_dispersion(model):
    costs = {"quantity": {"under": 4, "over": 1}}
    advisor = wu.fit(claims(4000)[0], "claims", costs, exposure="years", model=model)
    new, mean = claims(500, seed=1)
    decided = advisor.decide(new)
    doubled = advisor.predict(new.with_columns(pl.col("years") * 2), allow_shift=True)
    assert np.abs(decided["mean"].to_numpy() / mean - 1).mean() < 0.08
    np.testing.assert_allclose(doubled["mean"], 2 * decided["mean"])
    assert (decided["action"] % 1 == 0).all()
    assert decided["action"].mean() == pytest.approx(
        stats.nbinom(4, 4 / (4 + mean)).ppf(0.8).mean(), rel=0.04
    )
    with pytest.raises(wu.InputError, match="'years'"):
        advisor.decide(new.with_columns(pl.col("years") * 365))


def test_ordered_outcomes_keep_their_order_and_find_an_interaction():
    past, (new, truth) = grades(4000)[0], grades(1000, seed=1)
    best, additive = (
        wu.fit(past, "grade", order=LEVELS, model=model).predict(new)
        for model in ("best", "additive")
    )
    assert best.columns[1:4] == ["p_low", "p_medium", "p_high"]
    errors = [np.abs(table[:, 1:4].to_numpy() - truth).mean() for table in (best, additive)]
    assert errors[0] < 0.05 < errors[1]


def test_the_order_comes_from_the_costs_or_the_column_and_can_be_bound():
    past = grades(600)[0]
    costs = {
        "watch": {"low": 2, "medium": 1, "high": 0},
        "leave": {"low": 0, "medium": 1, "high": 5},
    }
    advisor = wu.fit(past, "grade", costs, outcome="ordered", increasing="a")
    declared = wu.fit(
        past.cast({"grade": pl.Enum(LEVELS)}), "grade", outcome="ordered", model="trees"
    )
    assert advisor.outcome.labels == declared.outcome.labels == LEVELS
    chances = advisor.predict(
        {"a": np.linspace(-3, 3, 200), "b": np.full(200, -2.5)}, allow_shift=True
    )
    assert np.diff(chances["p_high"]).min() >= -1e-12 <= -np.diff(chances["p_low"]).max()
    with pytest.raises(wu.InputError, match="order="):
        wu.fit(past, "grade", outcome="ordered")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("claims", -1, "is not a count"),
        ("claims", 1.5, "is not a count"),
        ("years", None, "an exposure"),
        ("years", -2, "an exposure"),
    ],
)
def test_a_wrong_count_or_exposure_is_located(column, value, message):
    table = claims(100)[0].cast({"claims": pl.Float64})
    table[6, column] = value
    with pytest.raises(wu.InputError, match=f"row 7, column '{column}'.*{message}"):
        wu.fit(table, "claims", exposure="years")
