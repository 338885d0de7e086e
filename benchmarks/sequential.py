"""Plans and forecasts

MDPs are simulated, with 10 successors for each state and action unless dense, and a discount of
0.99. Building the problem is timed too, and values agree within 1e-6. Q-learning is timed for the
same number of steps as a plain Python loop over the environment. A forecast's answer is its log
likelihood, within 0.01%.
"""

from functools import partial

import gymnasium
import numpy as np
import scipy.sparse
from quantecon.markov import DiscreteDP
from statsmodels import datasets
from statsmodels.tsa.api import UnobservedComponents

import weighup as wu
from benchmarks.race import HEADER, Race


def planning(states, actions, dense=False):
    random, pairs = np.random.default_rng(0), states * actions
    R, extra = random.random((states, actions)), ()
    if dense:
        P = random.dirichlet(np.ones(states), (states, actions))
    else:
        parts = (
            random.dirichlet(np.ones(10), pairs).ravel(),
            random.integers(states, size=10 * pairs, dtype=np.int32),
            np.arange(pairs + 1, dtype=np.int32) * 10,
        )
        P, extra = (
            scipy.sparse.csr_matrix(parts, shape=(pairs, states)),
            np.divmod(np.arange(pairs), actions),
        )
    peers = {
        f"QuantEcon, k = {k}": [
            lambda k=k: (
                DiscreteDP(R if dense else R.ravel(), P, 0.99, *extra)
                .solve("mpi", epsilon=1e-6, k=k)
                .v
            )
        ]
        for k in (5, 20)
    }
    task = f"{'dense' if dense else 'sparse'} MDP, {states:,} × {actions}"
    return Race(task, lambda: wu.MDP(P, R, 0.99).solve().values, peers, np.mean, 2, 2e-8).row()


def plain_loop(env, steps):
    q, random, state = (
        np.zeros((env.observation_space.n, env.action_space.n)),
        np.random.default_rng(0),
        env.reset(seed=0)[0],
    )
    for step in range(steps):
        action = int(
            random.integers(q.shape[1])
            if random.random() < max(1 - 1.6 * step / steps, 0.2)
            else q[state].argmax()
        )
        after, reward, ended, cut_short, _ = env.step(action)
        q[state, action] += 0.5 * (reward + 0.99 * (not ended) * q[after].max() - q[state, action])
        state = env.reset()[0] if ended or cut_short else after
    return q.argmax(axis=1)


def learning(steps):
    mdp = wu.MDP.from_gymnasium(env := gymnasium.make("Taxi-v4"), 0.99)

    def ours():
        return wu.q_learning(mdp, steps, random_state=0).policy

    peers = {"a Gymnasium loop": [partial(plain_loop, env, steps)]}
    return Race(
        f"Q-learning on Taxi, {steps:,} steps",
        ours,
        peers,
        lambda policy: -mdp.start @ mdp.evaluate(policy),
        100,
        0.02,
    ).row()


def forecasting(task, y, trend, season):
    options = (
        {"freq_seasonal": [{"period": season, "harmonics": min(6, int(season // 2))}]}
        if season
        else {}
    )
    peer = partial(UnobservedComponents, y, "lltrend" if trend else "llevel", **options)
    judge = peer(use_exact_diffuse=True)

    def ours():
        return list(wu.DynamicLinearModel(trend=trend, seasons=season).fit(y).variances_.values())

    peers = {
        "statsmodels": [
            lambda exact=exact: peer(use_exact_diffuse=exact).fit(disp=False).params
            for exact in (False, True)
        ]
    }
    return Race(
        f"Kalman fit, {task}", ours, peers, lambda variances: -judge.loglike(variances), 5, 1e-4
    ).row()


def table():
    yield HEADER
    yield planning(100_000, 8)
    yield planning(1000, 10, dense=True)
    yield learning(500_000)
    yield forecasting(
        "the Nile (real), 100 years", datasets.nile.load().data["volume"].to_numpy(), False, None
    )
    random, steps = np.random.default_rng(0), np.arange(2000)
    y = (
        random.normal(size=2000).cumsum()
        + 5 * np.sin(steps * 2 * np.pi / 7)
        + 2 * random.normal(size=2000)
    )
    yield forecasting("2,000 days with trend and week", y, True, 7)
