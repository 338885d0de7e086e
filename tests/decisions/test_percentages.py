"""Formulas over a column of percentages, which holds 0.2 for 20%. The loans are simulated."""

import re
import sqlite3

import numpy as np
import polars as pl
import pytest

import weighup as wu

ACTIONS = {"lend": {"good": "-rate * lent", "bad": "lent"}, "refuse": 0}


@pytest.fixture(scope="module")
def shares():
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "rate": random.uniform(0.05, 0.3, 400).round(4),
            "lent": random.uniform(1000, 9000, 400).round(),
            "state": random.choice(["good", "bad"], 400, p=[0.9, 0.1]),
        }
    )


@pytest.fixture(scope="module")
def loans(shares):
    return shares.with_columns(rate=pl.format("{}%", (100 * pl.col("rate")).round(2)))


@pytest.fixture(scope="module")
def advisor(loans):
    return wu.fit(loans, "state", ACTIONS, model="linear")


@pytest.mark.parametrize("rule", ["rate > 25", "25 <= rate", "lent > 0 and 5 < rate < 25"])
@pytest.mark.parametrize("table", ["loans", "shares"])
def test_a_rule_in_percent_is_refused(rule, table, request):
    costs = wu.Costs(ACTIONS, forbid={"lend": rule})
    with pytest.raises(wu.InputError, match=r"For 2?5%, write 0\.[02]5\."):
        wu.fit(request.getfixturevalue(table), "state", costs, model="linear")


@pytest.mark.parametrize(
    "gain", ["-rate / 100 * lent", "-lent * rate / 1200", "-lent * (100 + rate)", "min(rate, 20)"]
)
def test_a_cost_in_percent_is_refused_also_after_the_fit(gain, advisor, loans):
    with pytest.raises(wu.InputError, match=r"20% is (already )?read as 0\.2"):
        advisor.decide(loans, costs={"lend": {"good": gain, "bad": "lent"}, "refuse": 0})


@pytest.mark.parametrize(
    ("rule", "limit"), [("rate > 0.2", 0.2), ("100 * rate > 20", 0.2), ("rate > 100 * 0.2", 20)]
)
def test_a_rule_in_shares_holds(rule, limit, advisor, loans, shares):
    costs = wu.Costs({"lend": 0, "refuse": 1}, forbid={"lend": rule})
    refused = advisor.decide(loans, costs=costs)["action"] == "refuse"
    assert refused.to_list() == (shares["rate"] > limit).to_list()


def test_a_bare_number_of_percent_earns_nothing_in_any_interface(advisor, tmp_path):
    pytest.importorskip("sqlglot")
    case = {"rate": 14.0, "lent": 5000.0}
    for answer in (advisor.decide([case]).row(0, named=True), advisor.decide_one(case)):
        assert (answer["action"], answer["cost_lend"]) == (None, None)
        assert "is not a percentage" in answer["notes"]

    wu.export(advisor, tmp_path / "model.sql")
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE cases AS SELECT 14.0 AS rate, 5000.0 AS lent")
    database.row_factory = sqlite3.Row
    assert database.execute((tmp_path / "model.sql").read_text()).fetchone()["action"] is None
    database.close()


def test_a_note_gives_the_range_in_percent(advisor):
    notes = advisor.decide_one({"rate": "60%", "lent": 5000})["notes"]
    assert re.fullmatch(r"rate = 60% is far outside the training range, 5[\d.]*% to [\d.]+%", notes)
