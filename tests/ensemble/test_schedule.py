import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.data.source import Block
from weighup.dataset.cases import Cases
from weighup.ensemble.schedule import Schedule


def cases_of(count, rate=0.3, people=None):
    random = np.random.default_rng(0)
    rows = Block(None, 1.0 * (random.random(count) < rate), np.ones(count))
    groups = None if people is None else random.integers(people, size=count)
    return Cases.of(random.normal(size=(1, count)), rows, groups, None)


def test_the_work_levels_off_and_then_follows_the_rows():
    def fitted_rows(count):
        cases = cases_of(count)
        schedule = Schedule.of(cases, 1)
        splits = schedule.splits(cases, 0)
        return sum(len(split.pilot) + schedule.refits * len(split.train) for split in splits)

    assert fitted_rows(10_000) == 70_000
    for count in (30_000, 45_000, 60_000, 80_000, 110_000, 160_000, 180_000):
        assert 130_000 < fitted_rows(count) < 290_000
    assert fitted_rows(400_000) == pytest.approx(354_000, abs=10)


@pytest.mark.parametrize("scarce", [{"rate": 0.003}, {"people": 40}])
def test_many_rows_with_little_information_are_all_tested(scarce):
    schedule = Schedule.of(cases_of(200_000, **scarce), 1)
    assert (schedule.folds, schedule.tested, schedule.refits) == (5, 0.2, True)


@pytest.mark.parametrize("count", [45_000, 90_000, 200_000])
def test_no_person_is_on_two_sides_of_a_split_or_tested_twice(count):
    cases = cases_of(count, people=count // 5)
    splits = Schedule.of(cases, 1).splits(cases, 0)
    for split in splits:
        sides = [np.unique(cases.unit[part]) for part in (split.pilot, split.tuning, split.test)]
        assert sum(map(len, sides)) == cases.unit.max() + 1 == len(np.unique(np.hstack(sides)))
    tested = np.hstack([split.test for split in splits])
    assert len(np.unique(tested)) == len(tested) > 28_000


def simulated(count, seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, count))
    chance = 1 / (1 + np.exp(-a - a * b))
    y = np.where(random.random(count) < chance, "bad", "good")
    return pl.DataFrame({"a": a, "b": b, "y": y}), chance


@pytest.fixture(scope="module")
def large():
    costs = {"act": {"good": 1, "bad": 0}, "wait": {"good": 0, "bad": 1}}
    return [wu.fit(simulated(180_000, seed)[0], "y", costs, progress=False) for seed in (0, 1)]


def test_one_held_out_part_quotes_the_true_saving(large):
    new, chance = simulated(100_000, 2)
    advisor = large[0]
    assert len(advisor.model.plan.folds) == 1
    acts = (advisor.decide(new, reasons=0)["action"] == "act").to_numpy()
    true_cost = np.where(acts, 1 - chance, chance).mean()
    assert true_cost < np.minimum(chance, 1 - chance).mean() + 0.003
    error = np.sqrt(true_cost * (1 - true_cost) / 30_000)
    assert advisor.summary.assessment.cost_per_case == pytest.approx(true_cost, abs=4 * error)
    assert advisor.summary.tested.startswith("30,000 rows")


def test_confidence_says_how_often_a_model_of_other_data_would_agree(large):
    new = simulated(30_000, 2)[0]
    own, other = (advisor.decide(new, reasons=0) for advisor in large)
    doubted = 1 - own["confidence"].mean()
    # Two models differ by √2 times as much as one does from the truth.
    disagreed = (own["action"] != other["action"]).mean() / np.sqrt(2)
    assert disagreed / 3 < doubted < 3 * disagreed


def test_one_case_and_a_saved_model_have_the_batchs_confidence(large, tmp_path):
    wu.save(large[0], tmp_path / "model")
    advisor = wu.load(tmp_path / "model")
    new = simulated(1000, 3)[0]
    batch = large[0].decide(new, reasons=0)["confidence"].to_list()
    assert min(batch) < 0.9
    assert [advisor.decide_one(case)["confidence"] for case in new.to_dicts()] == batch
