"""`otherwise`, `[forbid]` and limits per group, against brute force."""

import itertools
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import weighup as wu
from weighup.decisions.places import Places, assign_places

ACTIONS = {"approve": {"good": 0, "bad": 10}, "decline": {"good": 3, "bad": 0}, "review": 1}
TOML = """
[actions]
approve = { good = 0, bad = 10 }
decline = { good = 3, bad = 0 }
review = 1
[capacity]
Review = "1,200 per Day"
[forbid]
APPROVE = "age < 18"
"""


def beliefs(*chances):
    return wu.Categorical(np.c_[chances, 1 - np.array(chances)], ["bad", "good"])


@pytest.mark.parametrize("line", [0, 2, 6, 9])
def test_a_file_a_dict_and_keywords_agree_wherever_otherwise_is_written(tmp_path, line):
    lines = TOML.splitlines()
    lines.insert(line, 'otherwise = "Review"')
    (tmp_path / "costs.toml").write_text("\n".join(lines))
    parts = {"capacity": {"review": "1200 per day"}, "forbid": {"approve": "age < 18"}}
    costs = wu.Costs(ACTIONS, otherwise="review", **parts)
    assert wu.Costs.read(tmp_path / "costs.toml") == costs
    assert wu.Costs.of({"actions": ACTIONS, "otherwise": "review", **parts}) == costs
    wu.save(costs, tmp_path / "saved")
    assert wu.load(tmp_path / "saved") == costs


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"otherwise": "wait"}, "'wait', which is no action"),
        ({"forbid": {"lend": "age < 18"}}, "'lend', which is no action"),
        ({"forbid": {"approve": True}}, "condition in quotes"),
        ({"forbid": {"approve": "age = 18"}}, "rule for 'approve'.*Compare with =="),
        ({"capacity": {"review": "10% per day"}}, "200 per day"),
        ({"capacity": {"review": "2 per branch"}}, "no column 'branch'"),
        ({"forbid": {"approve": "risk == 'bad'"}}, "not known when deciding"),
    ],
)
def test_wrong_rules_are_refused(parts, message):
    with pytest.raises(wu.InputError, match=message):
        wu.decide(beliefs(0.1), wu.Costs(ACTIONS, **parts), {"age": [30]}, target="risk")


def test_a_rule_that_cannot_be_checked_withholds_only_the_action_that_hangs_on_it():
    rules = {"approve": ["age < 18", "country == 'XX'"]}
    cases = {"age": [30, 17, None, None, None], "country": ["FR", None, "FR", "FR", "xx"]}
    belief = beliefs(0.01, 0.01, 0.01, 0.9, 0.01)
    decision = wu.decide(belief, wu.Costs(ACTIONS, forbid=rules), cases)
    assert decision.action.tolist() == ["approve", "review", None, "decline", "review"]
    for otherwise, action in {"decline": "decline", "approve": None}.items():
        costs = wu.Costs(ACTIONS, forbid=rules, otherwise=otherwise)
        assert wu.decide(belief, costs, cases).action[2] == action
    # Knowing the outcome would not lift the rule: it only chooses between review and decline.
    assert decision.information_value[1] == pytest.approx(0.01)


def test_a_forbidden_action_needs_no_cost():
    costs = wu.Costs(ACTIONS | {"seize": "-collateral"}, forbid={"seize": "secured == 'no'"})
    cases = {"collateral": [None, None, 5], "secured": ["no", "yes", "yes"]}
    assert wu.decide(beliefs(0.9, 0.9, 0.9), costs, cases).action.tolist() == [
        *("decline", None, "seize")
    ]


def test_undecidable_cases_come_first_for_otherwise_and_never_pass_its_limit():
    actions = ACTIONS | {"approve": {"good": 0, "bad": "amount"}}
    costs = wu.Costs(actions, capacity={"review": 2}, otherwise="review")
    amounts = {"amount": [10, None, None, None]}
    assert wu.decide(beliefs(*[0.2] * 4), costs, amounts).action.tolist() == [
        *("approve", "review", "review", None)
    ]


def test_a_quantity_has_an_otherwise():
    costs = wu.Costs(quantity={"under": "margin", "over": 1}, otherwise=12)
    decision = wu.decide(wu.Normal([50.0, 50.0], 1.0), costs, {"margin": [1, None]})
    assert decision.action.tolist() == [50, 12]


@settings(max_examples=400)
@given(st.integers(1, 5), st.integers(2, 4), st.integers(0, 10**6), st.booleans())
def test_places_equal_brute_force(rows, actions, seed, ties):
    random = np.random.default_rng(seed)
    offers = random.normal(size=(rows, actions)).round(0 if ties else 9)
    offers[random.random(offers.shape) < 0.2] = np.inf
    places = {}
    for action in np.flatnonzero(random.random(actions) < 0.6).tolist():
        groups = random.integers(1, 3)
        places[action] = Places(random.integers(0, groups, rows), random.integers(0, 3, groups))

    if len(places) == actions:  # which may be refused outright, as too little capacity in all
        offers[0, 0] = np.inf
        offers[0, 1] = 0

    def score(plan):
        """The rows without an action, and then the cost. None if the plan breaks a limit."""
        plan = np.array(plan)
        if all(own.is_enough_for(plan == action) for action, own in places.items()):
            cost = offers[np.arange(rows), plan][plan >= 0].sum()
            return ((plan < 0).sum(), cost) if np.isfinite(cost) else None
        return None

    plans = itertools.product(range(-1, actions), repeat=rows)
    choice = assign_places(offers, places)[0] if places else offers.argmin(axis=1)
    choice[np.isinf(offers).all(axis=1)] = -1
    (left_out, cost), (fewest, least) = score(choice), min(filter(None, map(score, plans)))
    assert left_out == fewest
    if fewest == np.isinf(offers).all(axis=1).sum():  # else the costs are those of different rows
        assert cost == pytest.approx(least)


@pytest.mark.parametrize("seed", range(12))
def test_two_limits_with_different_groups_equal_the_hungarian_method(seed):
    random, rows = np.random.default_rng(seed), 400
    common = random.exponential(size=(rows, 1))  # so that both actions want the same rows
    offers = np.c_[np.zeros(rows), -3 * common + random.normal(0, 0.3, (rows, 2))]
    offers = offers.round(1 if seed % 2 else 9)
    places = {
        1: Places(random.integers(0, 3, rows), np.full(3, 40)),
        2: Places(random.integers(0, 20, rows), np.full(20, 1 + seed)),
    }
    seats = [np.zeros(rows)] * rows
    for action, own in places.items():
        for group, room in enumerate(own.rooms):
            seats += [np.where(own.of_row == group, offers[:, action], 1e6)] * room
    seats = np.transpose(seats)
    choice, prices = assign_places(offers, places)
    assert offers[np.arange(rows), choice].sum() == pytest.approx(
        seats[linear_sum_assignment(seats)].sum()
    )
    charged = offers + np.c_[np.zeros(rows), *(prices[a][own.of_row] for a, own in places.items())]
    np.testing.assert_allclose(charged[np.arange(rows), choice], charged.min(axis=1), atol=1e-6)


@pytest.mark.parametrize(
    ("per", "every"), [("hour", "1h"), ("day", "1d"), ("week", "1w"), ("month", "1mo")]
)
def test_each_period_of_the_wall_clock_gives_its_places_to_its_best_cases(per, every):
    random = np.random.default_rng(0)
    span = {"hour": 1, "day": 20, "week": 100, "month": 400}[per] * 86_400
    moments = [datetime(2024, 1, 1) + timedelta(seconds=s) for s in random.uniform(0, span, 300)]
    cases = pl.DataFrame({"at": moments, "chance": random.uniform(0.2, 1, 300)})
    costs = wu.Costs(
        {"pay": {"good": 0, "bad": 10}, "check": 1}, capacity={"check": f"3 per {per}"}
    )
    zoned = cases.with_columns(pl.col("at").dt.replace_time_zone("Asia/Tokyo"))
    decision = wu.decide(beliefs(*cases["chance"]), costs, zoned, time="at")
    rank = pl.col("chance").rank(descending=True).over(pl.col("at").dt.truncate(every))
    assert (decision.action == "check").tolist() == cases.select(rank <= 3).to_series().to_list()


def test_a_limit_per_column_takes_spellings_for_one_value():
    costs = wu.Costs(ACTIONS, capacity={"review": "1 per branch"})
    cases = {"Branch": ["Oslo", " OSLO", "007", "7", None]}
    decision = wu.decide(beliefs(0.15, 0.2, 0.2, 0.15, 0.2), costs, cases)
    assert decision.action.tolist() == ["approve", "review", "review", "approve", "review"]


@pytest.mark.parametrize("size", [1, 7, 30, 45])
def test_a_share_holds_on_average_in_small_batches_of_any_model(size):
    costs, random = wu.Costs(ACTIONS, capacity={"review": "4%"}), np.random.default_rng(0)
    batches = [beliefs(*random.uniform(0.15, 0.3, size)) for _ in range(600)]
    counts = [(wu.decide(belief, costs).action == "review").sum() for belief in batches]
    assert np.mean(counts) == pytest.approx(0.04 * size, abs=4 * 0.5 / 600**0.5 * min(size, 2) / 2)
    assert max(counts) <= np.ceil(0.04 * size)
