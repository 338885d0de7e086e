"""A limit per column on an action that changes the outcome. The mailing is simulated."""

import numpy as np
import polars as pl
import pytest

import weighup as wu


def test_the_saving_is_over_places_filled_at_random():
    """A letter adds 2 + 2x. A quarter get one: 0.5 a case by lot, and about 0.87 for the best."""
    random, rows = np.random.default_rng(0), 12_000
    x, is_mailed = random.uniform(-1, 1, rows).round(3), random.random(rows) < 0.5
    log = pl.DataFrame(
        {
            "branch": random.choice(["north", "south", "west"], rows),
            "x": x,
            "sent": np.where(is_mailed, "letter", "nothing"),
            "spend": is_mailed * (2 + 2 * x) + random.normal(10, 1, rows),
        }
    )
    actions = {"nothing": "-spend", "letter": "-spend"}
    costs = wu.Costs(actions, capacity={"letter": "1000 per branch"})
    advisor = wu.fit(log, "spend", costs, action="sent", model="additive")
    assert advisor.summary.assessment.saving_per_case.value == pytest.approx(0.375, abs=0.07)
    assert "at random" in str(advisor)
