import re

import numpy as np
import polars as pl
import pytest

import weighup as wu


def test_reasons_are_real_flats_of_like_size(simulate_rents, tmp_path):
    flats = simulate_rents(1500).with_columns(
        noise=np.random.default_rng(1).normal(size=1500) * 1e6
    )
    wu.save(
        wu.fit(flats, "rent", {"quantity": {"under": 3, "over": 1}}, model="neighbors"),
        tmp_path / "m",
    )
    advisor = wu.load(tmp_path / "m")
    best = wu.fit(flats, "rent", advisor.costs).summary.assessment.savings.value
    assert advisor.summary.assessment.savings.value > 0.93 * best
    for flat, reason in zip(
        flats[:40].iter_rows(named=True), advisor.decide(flats[:40])["reasons"], strict=True
    ):
        cases = re.findall(r"rent ([\d.]+) \(row (\d+):", reason)
        assert len(set(cases)) == 5
        for rent, row in cases:
            other = flats.row(int(row) - 1, named=True)
            assert (other["rent"], other["place"]) == (float(rent), flat["place"])
            assert abs(other["area"] - flat["area"]) < 12


@pytest.mark.parametrize("model", ["neighbors", "network"])
@pytest.mark.parametrize("outcome", ["class", "ordered", "count", "two"])
def test_every_kind_of_outcome(simulate_rents, outcome, model):
    flats = simulate_rents(800)
    grade = (pl.col("rent") > 750) if outcome == "two" else (pl.col("rent") // 250).clip(1, 4)
    advisor = wu.fit(
        flats.with_columns(rent=grade), "rent", model=model, outcome=outcome.replace("two", "class")
    )
    assert advisor.summary.assessment.accuracy.skill.low > 0.2


def test_a_network_gives_a_case_the_same_answer_alone_as_among_others(simulate_rents):
    advisor = wu.fit(flats := simulate_rents(400), "rent", model="network")
    alone = [advisor.predict_dist(flats[row]).mean()[0] for row in range(40)]
    np.testing.assert_allclose(alone, advisor.predict_dist(flats).mean()[:40], rtol=1e-12)


def test_a_direction_is_refused(loans):
    with pytest.raises(wu.InputError, match="cannot be bound"):
        wu.fit(loans, "risk", model="neighbors", increasing="age")
