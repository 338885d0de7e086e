import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.data import pieces


def checkered(count, seed):
    """Fine detail, which takes many rows to see. One outcome is rarer, so a sample favours it."""
    random = np.random.default_rng(seed)
    a, b = random.uniform(-3, 3, (2, count))
    chance = 1 / (1 + np.exp(2 - 3 * np.sin(3 * a) * np.sin(3 * b) - a / 2))
    y = np.where(random.random(count) < chance, "bad", "good")
    return pl.DataFrame({"a": a, "b": b, "y": y}), chance


def error(advisor):
    new, chance = checkered(20_000, 1)
    return advisor.predict(new)["p_bad"].to_numpy() - chance


@pytest.mark.parametrize("model", ["best", "trees"])
def test_trees_learn_from_the_rows_beyond_the_sample(model, monkeypatch):
    table = checkered(80_000, 0)[0]
    advisor = wu.fit(table, "y", model=model, sample_rows=4000, progress=False)
    assert "The trees learned from every row" in repr(advisor)
    assert advisor.summary.outcomes == dict(table["y"].value_counts().rows())
    of_sample = wu.fit(table.head(4000), "y", model=model, progress=False)
    assert np.abs(error(advisor)).mean() < 0.7 * np.abs(error(of_sample)).mean()
    assert abs(error(advisor).mean()) < 0.02

    monkeypatch.setattr(pieces, "CELLS", 30_000)
    in_pieces = wu.fit(table, "y", model=model, sample_rows=4000, progress=False)
    np.testing.assert_allclose(error(in_pieces), error(advisor), atol=1e-9)


@pytest.mark.parametrize("repeats", ["people", "copies"])
def test_the_other_rows_of_held_out_people_and_copies_stay_out(repeats):
    """Outcomes are by lot for each person, so trees that saw them would seem to be right."""
    random = np.random.default_rng(0)
    traits, outcomes = random.normal(size=(3000, 2)).round(3), random.integers(2, size=3000)
    who = random.integers(3000, size=60_000)
    table = pl.DataFrame(traits[who]).with_columns(y=outcomes[who])
    if repeats == "people":
        table = table.with_columns(who=who, visit=random.normal(size=len(who)))
    group = "who" if repeats == "people" else None
    advisor = wu.fit(table, "y", group=group, sample_rows=5000, progress=False)
    assert "The trees learned from every row" in repr(advisor)
    strangers = pl.DataFrame(random.normal(size=(2000, 2))).with_columns(
        visit=random.normal(size=2000)
    )
    assert advisor.predict(strangers)["p_1"].std() < 0.12


def test_dated_cases_keep_the_trees_that_the_forward_tests_chose():
    table = checkered(80_000, 0)[0].with_columns(day=pl.int_range(80_000) // 400)
    advisor = wu.fit(table, "y", time="day", sample_rows=6000, progress=False)
    assert "The trees learned from every row" in repr(advisor)
    of_sample = wu.fit(table.gather_every(13), "y", time="day", progress=False)
    new, chance = checkered(20_000, 1)
    new = new.with_columns(day=200)
    own, other = (each.predict(new)["p_bad"] - chance for each in (advisor, of_sample))
    assert own.abs().mean() < other.abs().mean()


@pytest.mark.parametrize("kind", ["number", "count", "ordered", "class"])
def test_every_kind_of_outcome_keeps_its_level(kind):
    random = np.random.default_rng(0)
    a, b = random.uniform(-2, 2, (2, 40_000))
    years = random.uniform(0.5, 2, len(a))
    y = np.digitize(a * b + random.logistic(size=len(a)), [0, 2])
    if kind == "number":
        y = np.exp(y + random.normal(size=len(a)) / 4)
    if kind == "count":
        y = random.poisson(years * (1 + y))
    table = pl.DataFrame({"a": a, "b": b, "years": years, "y": y})
    options = {"count": {"exposure": "years"}, "ordered": {"order": "0,1,2"}}.get(kind, {})
    advisor = wu.fit(table, "y", outcome=kind, sample_rows=5000, progress=False, **options)
    assert "The trees learned from every row" in repr(advisor)
    means = advisor.predict_dist(table).mean()
    means = means @ np.arange(3) if means.ndim == 2 else means
    for part in (a * b > 1, a * b < -1):
        assert means[part].mean() == pytest.approx(y[part].mean(), abs=0.3 * y.std())
