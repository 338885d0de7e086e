import gymnasium
import numpy as np
import polars as pl
import pytest

import weighup as wu

COLUMNS = ["state", "action", "next_state", "reward"]


def log(*steps):
    return pl.DataFrame([step[:4] for step in steps for _ in range(step[4])], COLUMNS, orient="row")


def test_a_table_of_probabilities_gives_the_exact_plan():
    table = gymnasium.make("FrozenLake-v1").unwrapped.P
    rows = [(s, a, *step) for s in table for a in table[s] for step in table[s][a]]
    found = wu.plan(
        pl.DataFrame(
            rows, ["state", "action", "probability", "next_state", "reward", "done"], orient="row"
        ),
        0.99,
    )
    assert found["value"][0] == pytest.approx(0.542026, abs=1e-6)
    assert found["state"].to_list() == [str(s) for s in range(16)]


def test_a_long_log_gives_a_near_best_plan():
    mdp, random = (
        wu.MDP.from_gymnasium(env := gymnasium.make("FrozenLake-v1"), 0.95),
        np.random.default_rng(0),
    )
    steps = [
        (s, a, *env.unwrapped.P[s][a][k % len(env.unwrapped.P[s][a])][1:])
        for s, a, k in random.integers([16, 4, 3], size=(40_000, 3)).tolist()
    ]
    found = wu.plan(pl.DataFrame(steps, [*COLUMNS, "done"], orient="row"))
    assert mdp.evaluate(found["action"].cast(int).to_numpy())[0] > 0.95 * mdp.solve().values[0]


@pytest.mark.parametrize("unlucky", [0, 9])
def test_one_lucky_try_is_not_recommended(unlucky):
    found = wu.plan(
        log(
            ("a", "steady", "a", 1, 50),
            ("a", "gamble", "a", 100, 1),
            ("a", "gamble", "a", 0, unlucky),
        )
    )
    assert found["action", "value", "tries"].row(0) == ("steady", pytest.approx(20), 50)
    assert "gamble, tried" in found["notes"][0]


MACHINES = log(
    ("new", "use", "Worn ", 5, 8),
    ("worn", "use", "worn", 1, 9),
    ("worn", "sell", "gone", 4, 9),
    ("odd", "use", "new", 0, 1),
)


def two_steps_from(state):
    return wu.plan(MACHINES, horizon=2).filter(state=state).row(0)[1:]


def test_a_horizon_counts_only_its_steps():
    assert two_steps_from("new") == ("use", 9, 8, None)


def test_a_thin_state_is_noted():
    assert two_steps_from("odd")[3] == "too thin to trust: tried once"


def test_a_state_that_is_never_left_is_an_end():
    assert two_steps_from("gone") == (None, 0, 0, "never left, so taken for an end")


def test_rewards_without_end_need_a_discount():
    with pytest.raises(wu.InputError, match="without end"):
        wu.plan(MACHINES, discount=1.0)


def test_probabilities_must_add_up():
    with pytest.raises(wu.InputError, match=r"'use' in state 'new' add up to 0\.8"):
        wu.plan(MACHINES.with_columns(probability=0.1))
