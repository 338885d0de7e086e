import gymnasium
import numpy as np
import pytest
import scipy.sparse
from quantecon.markov import DiscreteDP, backward_induction
from scipy.optimize import linprog

import weighup as wu

ENVIRONMENTS = ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"]


def random_problem(states, actions, seed):
    random = np.random.default_rng(seed)
    P = random.dirichlet(np.full(states, 2 / states), (states, actions))
    R = np.where(
        (random.random((states, actions)) < 0.2) & (np.arange(actions) > 0),
        -np.inf,
        random.normal(size=(states, actions)),
    )
    return P, R


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("method", ["modified", "value", "policy"])
@pytest.mark.parametrize(
    ("states", "actions", "discount"), [(1, 3, 0.5), (7, 1, 0.99), (7, 4, 0), (170, 4, 0.99)]
)
def test_values_equal_a_linear_programs(states, actions, discount, method, sparse):
    P, R = random_problem(states, actions, states + actions)
    allowed, flat = np.isfinite(R).ravel(), P.reshape(-1, states)
    system = discount * flat - np.eye(states).repeat(actions, axis=0)
    truth = linprog(np.ones(states), system[allowed], -R.ravel()[allowed], bounds=(None, None)).x
    mdp = wu.MDP(scipy.sparse.csr_array(flat) if sparse else P, R, discount)
    np.testing.assert_allclose((best := mdp.solve(method)).values, truth, atol=1e-4)
    np.testing.assert_allclose(mdp.evaluate(best.policy), best.values, atol=1e-6, rtol=0)


def test_values_equal_quantecons_with_and_without_a_horizon():
    P, R = random_problem(200, 3, 0)
    peer = DiscreteDP(R, P, 0.97)
    np.testing.assert_allclose(
        wu.MDP(P, R, 0.97).solve().values, peer.solve("policy_iteration").v, atol=1e-6, rtol=0
    )
    (values, policies), ours = (
        backward_induction(peer, 6),
        (mdp := wu.MDP(P, R, 0.97, horizon=6)).solve(),
    )
    np.testing.assert_allclose([ours.values, mdp.evaluate(ours)], [values[0]] * 2)
    np.testing.assert_array_equal(ours.policies, policies)
    returns = mdp.simulate(ours, start=5, episodes=20_000, random_state=0).returns
    assert returns.mean() == pytest.approx(values[0, 5], abs=4 * returns.std() / 140)


@pytest.mark.parametrize("method", ["modified", "value"])
@pytest.mark.parametrize("level", [-3, 3])
def test_no_action_is_ruled_out_wrongly_where_episodes_end(method, level):
    (P, R), ends = random_problem(300, 5, 1), np.random.default_rng(0).random((300, 5)) / 5
    P, R = P * (1 - ends[..., None]), R + level
    mdp = wu.MDP(scipy.sparse.csr_array(P.reshape(-1, 300)), R, 0.95, ends=ends)
    values = mdp.solve(method).values
    np.testing.assert_allclose((R + 0.95 * P @ values).max(axis=1), values, atol=1e-6, rtol=0)


def test_a_long_cycle_that_never_mixes():
    ring = scipy.sparse.csr_array((np.ones(3000), (np.arange(3000), (np.arange(3000) + 1) % 3000)))
    values = wu.MDP(ring, np.eye(3000, 1), 0.9999).solve().values
    assert values[0] == pytest.approx(1 / (1 - 0.9999**3000), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "start", "value"), [("CliffWalking-v1", 36, -13), ("FrozenLake-v1", 0, 14 / 17)]
)
def test_episodes_that_end_need_no_discount(name, start, value):
    mdp = wu.MDP.from_gymnasium(gymnasium.make(name), 1.0)
    assert (best := mdp.solve()).values[start] == pytest.approx(value, abs=1e-6)
    assert mdp.simulate(best, 2000, episodes=2000, random_state=0).returns.mean() == pytest.approx(
        value, abs=0.07
    )


@pytest.mark.parametrize("name", ENVIRONMENTS)
@pytest.mark.parametrize("compiled", [True, False])
def test_q_learning_with_defaults_earns_what_the_exact_plan_does(name, compiled):
    mdp = wu.MDP.from_gymnasium(env := gymnasium.make(name), 0.99)
    learned = wu.q_learning(mdp if compiled else env, random_state=0)
    assert mdp.start @ mdp.evaluate(learned.policy) == pytest.approx(
        mdp.start @ mdp.solve().values, rel=0.02
    )
    assert np.nanmean(learned.returns[-10:]) > np.nanmean(learned.returns[:10])


def test_binned_observations_balance_a_pole():
    env = gymnasium.make("CartPole-v1")
    learned = wu.q_learning(env, 40_000, bins=[1, 1, 10, 10], random_state=0)
    observation, steps, over = env.reset(seed=0)[0], 0, False
    while not over:
        observation, _, *ends, _ = env.step(learned.act(observation))
        steps, over = steps + 1, any(ends)
    assert steps > 100


def test_blackjack_has_no_table_but_can_be_learned():
    with pytest.raises(wu.InputError, match="no table"):
        wu.MDP.from_gymnasium(env := gymnasium.make("Blackjack-v1"))
    learned = wu.q_learning(env, 15_000, random_state=0)
    assert (learned.act((20, 10, 0)), learned.act((10, 10, 0))) == (0, 1)


@pytest.mark.parametrize(
    ("P", "R", "discount", "message"),
    [
        ([[[0.9]]], [[1]], 0.9, "state 0, action 0 .* add up to 0.9"),
        ([[[1.5, -0.5]], [[0, 1]]], [[1], [1]], 0.9, "negative"),
        ([[[1]]], [[-np.inf]], 0.9, "no allowed action"),
        ([[[1]]], [[np.nan]], 0.9, "NaN"),
        ([[[1]]], [[1]], 1.0, "without end"),
        ([[[1]]], [[1]], 1.1, "from 0 to 1"),
        ([[[1]]], [[1, 2]], 0.9, "shape"),
    ],
)
def test_an_unsound_problem_is_named(P, R, discount, message):
    with pytest.raises(wu.InputError, match=message):
        wu.MDP(P, R, discount).solve()


def test_thompson_sampling_soon_favours_the_best():
    random = np.random.default_rng(0)
    found = wu.thompson_sampling(
        lambda rate: random.random() < rate, [0.1, 0.3, 0.15], 2000, random_state=0
    )
    assert found.trials_[1] > 1700
