"""Plans whose states have actions of their own, long horizons, and wrapped environments."""

import tracemalloc

import gymnasium
import numpy as np
import polars as pl
import pytest
from gymnasium import wrappers
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import weighup as wu
from weighup.cli.main import run


def roads(towns, seed):
    """Simulated roads towards town 0. The last town has a road to every other."""
    random = np.random.default_rng(seed)
    edges = {
        (town, int(other)) for town in range(1, towns) for other in random.integers(town, size=2)
    }
    edges |= {(towns - 1, town) for town in range(1, towns - 1)}
    start, end = np.array(sorted(edges)).T
    length = random.integers(1, 50, len(start))
    table = pl.DataFrame(
        {
            "state": start,
            "action": [f"road from {a} to {b}" for a, b in zip(start, end, strict=True)],
            "next_state": end,
            "reward": -length,
        }
    )
    return table, (length, (end, start))


@pytest.mark.parametrize("as_log", [False, True])
@pytest.mark.parametrize("horizon", [None, 60])
def test_a_plan_over_named_roads_finds_the_shortest_paths(as_log, horizon):
    table, graph = roads(400, seed=0)
    given = pl.concat([table] * 5) if as_log else table.with_columns(probability=1)
    plan = wu.plan(given, discount=1, horizon=horizon)
    distances = dijkstra(csr_array(graph, shape=(400, 400)), indices=0)
    np.testing.assert_allclose(plan["value"], -distances, atol=1e-4)
    taken = plan.drop_nulls("action").join(table, on="action")
    assert (taken["state"].cast(int) == taken["state_right"]).all()
    np.testing.assert_array_equal(
        distances[taken["state_right"]], distances[taken["next_state"]] - taken["reward"]
    )
    assert (len(taken), plan["action"][0]) == (399, None)


def test_a_plans_memory_follows_its_rows_even_with_a_hub():
    def peak(towns):
        table = roads(towns, seed=1)[0]
        tracemalloc.start()
        wu.plan(table)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(300)  # which imports and compiles
    assert peak(10_000) < 15 * peak(1_000)


def test_a_horizon_past_the_limit_is_refused(tmp_path, capsys):
    roads(20, seed=2)[0].write_csv(tmp_path / "roads.csv")
    assert run(["plan", str(tmp_path / "roads.csv"), "--horizon", str(10**12)]) == 2
    assert "the most for 20 states is 1,000,000" in capsys.readouterr().err
    with pytest.raises(wu.InputError, match="the most for 5,000 states is 200,000"):
        wu.plan(roads(5000, seed=2)[0], horizon=200_001)
    with pytest.raises(wu.InputError, match="too long"):
        wu.MDP([[[1]]], [[1]]).solve(horizon=10**10)


def cliff():
    return gymnasium.make("CliffWalking-v1")


class TollOnTheThirdRow(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward - 5 * (self.unwrapped.s // 12 == 2)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, lambda reward: 3 * reward - 1),
        lambda env: wrappers.ClipReward(wrappers.TransformReward(env, lambda r: 4 * r), -6, 0),
        lambda env: wrappers.RecordEpisodeStatistics(TollOnTheThirdRow(env)),
    ],
)
def test_a_plans_value_is_what_the_wrapped_environment_pays(wrap):
    env = wrap(cliff())
    state = start = env.reset(seed=0)[0]
    best = wu.MDP.from_gymnasium(env, discount=0.99).solve()
    assert env.unwrapped.s == start
    earned = 0.0
    for step in range(50):
        state, reward, ended, *_ = env.step(int(best.policy[state]))
        earned += 0.99**step * reward
        if ended:
            break
    assert ended
    assert best.values[start] == pytest.approx(earned)


class BonusInStep(gymnasium.Wrapper):
    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, reward + 1, *rest


@pytest.mark.parametrize(
    "wrap",
    [
        BonusInStep,
        wrappers.NormalizeReward,
        lambda env: wrappers.StickyAction(env, 0.5),
        lambda env: wrappers.TransformReward(env, np.random.default_rng(0).normal),
    ],
)
def test_a_wrapper_that_no_table_can_show_is_named(wrap):
    env = wrap(cliff())
    with pytest.raises(wu.InputError, match=f"wrapper {type(env).__name__} .* q_learning"):
        wu.MDP.from_gymnasium(env)
    assert wu.MDP.from_gymnasium(env.unwrapped, 1.0).solve().values[36] == pytest.approx(-13)
