"""Which pairs to test, and the money that is quoted for them."""

import numpy as np
import polars as pl
import pytest

import weighup as wu
from weighup.cli.main import run

ACTIONS = {"test": "100 - 1000 * tie", "skip": 0}


def test_every_pair_above_break_even_is_tested(groups):
    proposals = groups.model.top(costs=ACTIONS)
    chances = groups.model.predict_proba(groups.open)[:, 1]
    assert proposals.table["action"].to_list() == ["test"] * np.count_nonzero(chances > 0.1)
    assert proposals.saving.value == pytest.approx((1000 * chances - 100).clip(0).sum())


def test_the_money_is_made_on_the_ties_that_were_kept_back(groups):
    proposals = groups.model.top(costs=ACTIONS)
    found = sum(pair in groups.unknown for pair in proposals.table[:, :2].rows())
    saving = proposals.saving
    four_errors = 4 * (saving.high - saving.low) / 3.29
    assert abs(1000 * found - 100 * len(proposals.table) - saving.value) < four_errors
    assert 0 < saving.low < saving.value < saving.high < 2 * saving.value


def test_a_capacity_takes_the_likeliest(groups):
    actions = {"test": {"yes": -900, "no": 100}, "skip": 0}
    table = groups.model.top(costs={"actions": actions, "capacity": {"test": 30}}).table
    np.testing.assert_array_equal(table["p_tie"], groups.model.top(30).table["p_tie"])


def test_costs_read_the_nodes_columns(groups):
    nodes = {"node": np.arange(600), "worth": np.where(np.arange(600) < 100, 1000, 0)}
    costs = {"actions": {"test": "100 - target_worth * tie", "skip": 0}}
    table = groups.model.top(
        costs=costs | {"capacity": {"test": "1 per source"}}, nodes=nodes
    ).table
    assert table["target"].max() < 100
    assert len(table) == table["source"].n_unique() > 10


def test_nothing_may_pay(groups):
    proposals = groups.model.top(5, costs={"test": "100 - 90 * tie", "skip": 0})
    assert proposals.table["action"].to_list() == ["skip"] * 5
    assert proposals.saving.value == 0


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({"test": "1000 * tie - 100", "skip": 0}, "a gain negative"),
        ({"test": {"yes": 100, "no": 100}, "skip": 0}, "same with a tie as without"),
        ({"test": "100 - 1000 * found", "skip": 0}, "outcome is called tie"),
        ({"test": {"hit": -9, "miss": 1}, "skip": 0}, "outcome is called tie"),
        ({"actions": ACTIONS, "capacity": {"test": "10%"}}, "as a count"),
        ({"quantity": {"under": 1, "over": 1}}, "need .actions."),
    ],
)
def test_costs_that_make_no_sense_for_pairs_are_refused(groups, costs, message):
    with pytest.raises(wu.InputError, match=message):
        groups.model.top(5, costs=costs)


def test_the_command_agrees_with_python(groups, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(groups.known, ["a", "b"]).write_csv("ties.csv")
    (tmp_path / "lab.toml").write_text(
        '[actions]\ntest = "100 - 1000 * tie"\nskip = 0\n[capacity]\ntest = 20'
    )
    assert run(["links", "ties.csv", "--costs", "lab.toml", "--out", "plan.csv"]) == 0
    expected = groups.model.top(costs="lab.toml")
    assert pl.read_csv("plan.csv").rows() == expected.table.rows()
    assert str(expected) in capsys.readouterr().err
    assert run(["links", "ties.csv", "--out", "ties.csv"]) == 2
