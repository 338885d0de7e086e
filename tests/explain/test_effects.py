import numpy as np
import polars as pl
import pytest

import weighup as wu


def by_name(advisor):
    return {effect.column: effect for effect in advisor.summary.effects}


@pytest.mark.parametrize("kind", ["two classes", "three classes", "number"])
def test_importance_is_the_share_of_what_a_refit_without_the_column_loses(kind):
    random, rows = np.random.default_rng(0), 40_000
    main, second, shared, noise = random.normal(size=(4, rows))
    rare = random.random(rows) < 0.02
    table = pl.DataFrame(
        {
            "main": main,
            "second": second,
            "twin": shared + 0.1 * random.normal(size=rows),
            "other_twin": shared + 0.1 * random.normal(size=rows),
            "mostly_blank": np.where(rare, random.integers(1, 9, rows), np.nan),
            "noise": noise,
        }
    )
    y = 1.1 * main + 0.7 * second + shared + 2.5 * rare + random.logistic(size=rows)
    cuts = {"two classes": [1], "three classes": [-1, 1]}.get(kind)
    table = table.with_columns(y=np.array(list("abc"))[np.digitize(y, cuts)] if cuts else y)

    def fit(**options):
        return wu.fit(table, "y", model="additive", progress=False, **options)

    def loss(advisor):
        accuracy = advisor.summary.assessment.accuracy
        return accuracy.log_loss or accuracy.absolute_error**2

    effects, whole = by_name(advisor := fit()), loss(advisor)
    lost = {name: loss(fit(drop=name)) - whole for name in effects}
    alone = ["main", "second", "mostly_blank", "noise"]
    costs = np.array([lost[name] for name in alone])
    importance = np.array([effects[name].importance for name in alone])
    assert importance / importance.sum() == pytest.approx(costs / costs.sum(), abs=0.04)
    # The twins together matter more than `second`. Either can go at no cost.
    for twin in ("twin", "other_twin"):
        assert lost[twin] < 0.1 * lost["second"]
        assert effects[twin].importance < 0.25 * effects["second"].importance
    assert "relies most on 'main', 'second'" in str(advisor)
    # A wrong value in a twin still moves the predictions, so the guards must go on watching it.
    assert effects["twin"].influence > 0.05


def test_a_date_is_drawn_by_the_cycle_that_matters(tmp_path):
    random = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + random.integers(0, 200, 2000)
    table = {"due": days, "sold": random.normal(50 + 30 * ~np.is_busday(days), 5)}
    advisor = wu.fit(table, "sold", progress=False)
    effect = by_name(advisor)["due"]
    assert effect.cycle == "weekday"
    assert effect.shown[5] == "Saturday"
    assert effect.predictions == pytest.approx([50] * 5 + [80] * 2, abs=2)
    wu.report(advisor, tmp_path / "page.html")
    assert "due, by weekday" in (tmp_path / "page.html").read_text("utf-8")


def test_a_curve_shows_no_value_that_is_one_persons_own():
    random = np.random.default_rng(0)
    salary = np.append(random.integers(30, 60, 79), 987) * 1000
    role = ["clerk"] * 40 + ["agent"] * 39 + ["director"]
    table = {"salary": salary, "role": role, "y": salary / 1e4 + random.normal(size=80)}
    effects = by_name(wu.fit(table, "y", keep=["salary", "role"], progress=False))
    assert sorted(effects["role"].shown) == ["agent", "clerk"]
    assert np.sort(salary)[4] <= min(effects["salary"].values)
    assert max(effects["salary"].values) <= np.sort(salary)[-5]


def test_a_curve_reaches_the_far_tail_where_a_rare_outcome_lies():
    amount = np.random.default_rng(0).exponential(50, 10_000).round(2)
    fraud = (amount > 270) ^ (np.arange(10_000) % 300 == 0)
    table = {"amount": amount, "fraud": fraud}
    effect = by_name(wu.fit(table, "fraud", keep="amount", progress=False))["amount"]
    assert effect.predictions[-1] > 0.5 > effect.predictions[-2]
