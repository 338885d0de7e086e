"""A table whose newest outcomes are not all in. The loans are simulated."""

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.guards.unripe_tail import find_unripe_tail

DAYS, LONGEST_DELAY = 1460, 730


def tail_of(shape, rows=20_000, seed=0):
    """The tail of a table whose rate of 10% is multiplied by a `shape` in time, from 0 to 1."""
    random = np.random.default_rng(seed)
    times = random.random(rows)
    failed = random.random(rows) < 0.1 * shape(times)
    return find_unripe_tail(failed, np.ones(rows), times)


@pytest.mark.parametrize("delay", [0.15, 0.4, 0.7])
def test_the_tail_starts_where_outcomes_begin_to_lack(delay):
    tail = tail_of(lambda t: np.minimum((1 - t) / delay, 1), rows=100_000)
    assert tail.until == pytest.approx(1 - delay, abs=0.15)
    assert tail.rate_before == pytest.approx(0.1, rel=0.08)


RIPE = {
    "level": np.ones_like,
    "drift": lambda t: 1 - 0.4 * t,
    "a recent step": lambda t: np.where(t > 0.8, 0.6, 1),
    "a lasting new level": lambda t: np.where(t > 0.5, 0.1, 1),
    "seasons that end in a trough": lambda t: 1 - 0.9 * np.cos(6 * np.pi * t),
}


@pytest.mark.parametrize("shape", RIPE.values(), ids=RIPE)
def test_real_changes_are_no_tail(shape):
    assert not any(tail_of(shape, seed=seed) for seed in range(10))


def test_classes_that_were_gathered_in_turn_are_no_tail():
    times = np.arange(1000.0)
    assert find_unripe_tail(times > 400, np.ones(1000), times) is None


@pytest.fixture(scope="module")
def loans():
    """A quarter of the failures have not shown yet."""
    random, rows = np.random.default_rng(0), 30_000
    day, debt = random.integers(0, DAYS, rows), random.random(rows).round(3)
    chance = 1 / (1 + np.exp(3 - 4 * debt))
    has_shown = random.uniform(0, LONGEST_DELAY, rows) < DAYS - day
    is_bad = (random.random(rows) < chance) & has_shown
    issued = np.datetime64("2020-01-01") + day.astype("timedelta64[D]")
    status = np.where(is_bad, "bad", "good")
    return pl.DataFrame({"issued": issued, "debt": debt, "status": status, "chance": chance})


def level(advisor, loans):
    """The mean chance, as a share of the true one."""
    return advisor.predict(loans)["p_bad"].mean() / loans["chance"].mean()


@pytest.mark.parametrize("sample_rows", [None, 12_000])
def test_the_chances_are_those_of_ripe_loans(loans, sample_rows, tmp_path):
    newest_first = loans.drop("chance").sort("issued", descending=True)
    newest_first.write_csv(path := tmp_path / "loans.csv", date_format="%d/%m/%Y")
    advisor = wu.fit(path, "status", model="linear", sample_rows=sample_rows)
    assert level(advisor, loans) == pytest.approx(1, abs=0.08)
    assert f"the {len(loans) - advisor.summary.rows:,} rows" in str(advisor) or sample_rows


@pytest.mark.parametrize("overruling", [{"keep": "issued"}, {"known_after": 0}])
def test_the_user_can_keep_every_row(loans, overruling):
    advisor = wu.fit(loans.drop("chance"), "status", model="linear", **overruling)
    assert advisor.summary.rows == len(loans)


def test_a_test_on_new_loans_leaves_out_their_tail(loans):
    table = loans.drop("chance")
    costs = {"approve": {"good": 0, "bad": 4}, "decline": {"good": 1, "bad": 0}}
    advisor = wu.fit(table[:15_000], "status", costs, model="linear")
    true_cost = np.minimum(4 * loans["chance"], 1 - loans["chance"]).mean()
    result = advisor.evaluate(table[15_000:])
    assert result.cost_per_case == pytest.approx(true_cost, rel=0.12)
    assert result.best_constant == "decline"
    assert advisor.evaluate(table[15_000:], allow_shift=True).rows == 15_000
