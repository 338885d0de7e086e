import numpy as np
import polars as pl
import pytest
from scipy import stats

import weighup as wu


def test_spread_and_skew_vary_by_case(simulate_rents):
    rent_advisor = wu.fit(simulate_rents(15_000), "rent")
    belief = rent_advisor.predict_dist({"area": [70, 70], "place": ["edge", "centre"]})
    low, middle, high = (belief.quantile(q) for q in (0.05, 0.5, 0.95))
    truth = [
        stats.norm(720, 30).ppf([0.05, 0.5, 0.95]),
        stats.expon(720, 150).ppf([0.05, 0.5, 0.95]),
    ]
    np.testing.assert_allclose(np.c_[low, middle, high], truth, rtol=0.05)
    assert (high - middle)[1] > 2 * (middle - low)[1]
    assert 0.88 < rent_advisor.summary.assessment.accuracy.coverage < 0.92


def test_claims_that_are_mostly_zero_keep_their_mean_and_their_zeros():
    random = np.random.default_rng(0)
    x = random.uniform(0, 1, 6000)
    claims = (random.random(6000) < 0.05 + 0.4 * x) * random.gamma(3, 400, 6000)
    belief = wu.fit(
        {"x": x, "other": random.normal(size=6000), "claim": claims}, "claim"
    ).predict_dist({"x": [0.25, 0.75], "other": [0, 0]})
    np.testing.assert_allclose(belief.mean(), [0.15 * 1200, 0.35 * 1200], rtol=0.2)
    np.testing.assert_allclose(belief.cdf(0), [0.85, 0.65], atol=np.diff(belief.levels).max())


def test_one_mistyped_outcome_does_not_steer_the_rest(simulate_rents):
    table = simulate_rents(600).with_columns(pl.col("rent") - 700)
    table[5, "rent"] = 1e9
    assert wu.fit(table, "rent").predict_dist({"area": [70], "place": ["edge"]}).quantile(
        0.5
    ) == pytest.approx(20, abs=25)
