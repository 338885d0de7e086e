"""The cell of two codes as a derived feature."""

import numpy as np
import polars as pl
import pytest

import weighup as wu

ACTIONS = {"warn": {"true": 1, "false": 1}, "wait": {"true": 3, "false": 0}}
STORMY = np.random.default_rng(0).random((12, 31)) < 0.2


def simulate_flights(rows, seed, storm_risk):
    random = np.random.default_rng(seed)
    month, day = random.integers(12, size=rows), random.integers(31, size=rows)
    chance = 0.1 + month / 100 + storm_risk * STORMY[month, day]
    columns = {"month": month + 1, "day": day + 1, "gate": random.integers(20, size=rows)}
    return pl.DataFrame(
        columns | {"load": random.random(rows), "late": random.random(rows) < chance}
    )


def cells(advisor):
    derived = [each for fold in advisor.model.plan.folds for each in fold.features.derived]
    names = [column.name for column in advisor.model.columns]
    return {(names[each.left], names[each.right]) for each in derived if each.operation == "cell"}


@pytest.fixture(scope="module")
def advisor():
    return wu.fit(simulate_flights(11_000, 1, 0.7), "late", costs={"actions": ACTIONS})


def test_the_pair_whose_cells_matter_is_chosen(advisor):
    assert cells(advisor) == {("month", "day")}


def test_no_pair_is_chosen_where_no_cell_matters():
    assert not cells(wu.fit(simulate_flights(11_000, 1, 0.0), "late"))


def test_a_saved_model_gives_one_case_the_batchs_chance(advisor, tmp_path):
    wu.save(advisor, tmp_path / "model")
    loaded = wu.load(tmp_path / "model")
    new = simulate_flights(200, 2, 0.7).drop("late")
    singly = [loaded.decide_one(case)["p_true"] for case in new.to_dicts()]
    np.testing.assert_allclose(singly, advisor.predict(new)["p_true"], rtol=1e-9)
