"""Q-learning (Watkins, 1989):  Q(s, a) += rate · (r + γ max Q(s′, ·) − Q(s, a)).

On an `MDP` the whole loop is compiled. An environment's steps are slow beside an update, so each
is replayed many times. The answer is the mean of Q over the last part of the run.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from weighup.data.printed import Printed
from weighup.errors import InputError, check_range
from weighup.numerics.jit import jit, jit_exact
from weighup.numerics.products import Rows, as_rows, draw_column, read_only
from weighup.sequential.binning import Binning
from weighup.sequential.mdp import MDP

#: A number, or a function of the share of the run that is done.
Schedule = float | Callable[[float], float] | None

_STAGES = 100  # of a run. Schedules move on, and the curve gains a point, at each.
_AVERAGED = 30  # of them
_REPLAYS, _CHUNK = 24, 200
_EPISODE = 200  # the most steps before an episode that has no limit starts again


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Printed):
    """Action values `q`, how often each pair was tried, and the mean episode `returns` by `steps`.

    Returns are undiscounted, and include the cost of exploring.
    """

    q: np.ndarray
    visits: np.ndarray
    steps: np.ndarray
    returns: np.ndarray
    binning: Binning | None

    @property
    def policy(self) -> np.ndarray:
        """The best action that was tried in each state."""
        return np.where(
            (self.visits > 0) | ~self.visits.any(axis=1, keepdims=True), self.q, -np.inf
        ).argmax(axis=1)

    @property
    def values(self) -> np.ndarray:
        return self.q[np.arange(len(self.q)), self.policy]

    def act(self, observation: Any) -> int:
        """The action for one of the environment's observations."""
        state = self.binning.state(observation) if self.binning else observation
        tried = (self.visits[state] > 0) | (not self.visits[state].any())
        return int(np.where(tried, self.q[state], -np.inf).argmax()) + (
            self.binning.first_action if self.binning else 0
        )

    @property
    def table(self) -> pl.DataFrame:
        return (
            pl.DataFrame({"steps": self.steps, "mean return": self.returns})
            .drop_nans()
            .gather_every(10, 9)
        )

    def plot(self, ax: Any = None) -> Any:
        """The learning curve."""
        from weighup.plots.figures import curves

        return curves(
            self.steps.tolist(),
            {"return": self.returns},
            "steps",
            "mean return while exploring",
            ax,
        )


def q_learning(
    problem: Any,
    steps: int | None = None,
    *,
    discount: float | None = None,
    exploration: Schedule = None,
    learning_rate: Schedule = None,
    bins: Any = 8,
    random_state: Any = None,
) -> Learned:
    """Learn by trial on an `MDP`, or on a Gymnasium environment with discrete actions.

    `exploration` is the chance of a random action, by default falling from 1 to 0.2 by halfway. The
    `learning_rate` by default falls with each pair's own updates. `discount` is an MDP's own, or
    0.99. A continuous observation is cut into `bins`: a count, one per entry, or lists of edges.

    Parameters
    ----------
    problem : The MDP or the environment.
    steps : How many steps to take. By default 200,000, and on an MDP 3 million or more.
    random_state : Fixes the random actions and transitions.

    >>> stay, move = np.eye(2), np.eye(2)[::-1]
    >>> mdp = MDP(np.stack([stay, move], axis=1), [[1, 0], [3, 0]], discount=0.9)
    >>> q_learning(mdp, 20_000, random_state=0).values.round(1)
    array([27., 30.])
    """
    random, on_table = np.random.default_rng(random_state), isinstance(problem, MDP)
    if on_table and problem.horizon:
        raise InputError("Q-learning has no horizon. Give the MDP a discount, or use its solve().")
    binning = None if on_table else Binning.of(problem, bins, random)
    q = (
        np.where(np.isinf(problem.rewards), -np.inf, 0.0)
        if binning is None
        else np.zeros((binning.states, int(problem.action_space.n)))
    )
    discount = float(
        check_range(
            "discount",
            (problem.discount if on_table else 0.99) if discount is None else discount,
            0,
            1,
        )
    )
    steps = check_range(
        "steps",
        (int(np.clip(2000 * q.size, 3e6, 2e8)) if on_table else 200_000)
        if steps is None
        else steps,
        1,
        whole=True,
    )
    marks = np.unique(np.linspace(0, steps, _STAGES + 1).astype(int))
    updates = np.zeros(q.shape)
    visits = np.zeros(q.shape, np.int64)
    mean = np.zeros(q.shape)
    returns = []
    learner = q, updates, visits, np.array([discount, 0.0, 0.0])
    stages = (
        _on_table(problem, learner, marks, random)
        if binning is None
        else _on_environment(problem, binning, learner, marks, random)
    )
    for stage, done in enumerate(marks[:-1] / steps):
        learner[3][1] = _now("exploration", exploration, done, max(1 - 1.6 * done, 0.2))
        learner[3][2] = _now("learning_rate", learning_rate, done, 0.0)
        total, episodes = next(stages)
        returns.append(total / episodes if episodes else np.nan)
        mean += q if stage >= len(marks) - 1 - _AVERAGED else 0
    return Learned(
        mean / min(_AVERAGED, len(marks) - 1), visits, marks[1:], np.array(returns), binning
    )


def _now(name: str, schedule: Schedule, done: float, default: float) -> float:
    return (
        default
        if schedule is None
        else check_range(name, schedule(done) if callable(schedule) else schedule, 0, 1)
    )


def _on_table(
    mdp: MDP, learner: tuple, marks: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[float, int]]:
    """Half the episodes start in any state, so that every state is learned."""
    count, rows = len(mdp.rewards), as_rows(mdp.matrix)
    starts = np.arange(count) if mdp.start is None else random.choice(count, 4096, p=mdp.start)
    place, seed = np.array([-1.0, 0.0, 0.0]), random.integers(2**63, size=1, dtype=np.uint64)
    for steps in np.diff(marks):
        yield _practise(rows, read_only(mdp.rewards), starts, int(steps), *learner, place, seed)


def _on_environment(
    env: Any, binning: Binning, learner: tuple, marks: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[float, int]]:
    (q, _, _, settings), log, count = learner, np.empty((marks[-1], 4)), 0
    limit = np.inf if getattr(env.spec, "max_episode_steps", None) else 5 * _EPISODE
    state, earned, age = binning.state(env.reset(seed=int(random.integers(2**31)))[0]), 0.0, 0
    seed = random.integers(2**63, size=1, dtype=np.uint64)
    for mark in marks[1:]:
        total, episodes = 0.0, 0
        while count < mark:
            rows, greedy = [], {}
            for luck, action in zip(
                random.random(size := min(_CHUNK, mark - count)).tolist(),
                random.integers(q.shape[1], size=size).tolist(),
                strict=True,
            ):
                if luck >= settings[1]:
                    if state not in greedy:
                        greedy[state] = np.flatnonzero(q[state] == q[state].max()).tolist()
                    action = greedy[state][int(luck * 2**30) % len(greedy[state])]
                observation, reward, ended, cut_short, _ = env.step(action + binning.first_action)
                after, earned, age = binning.state(observation), earned + float(reward), age + 1
                rows.append(
                    (state, action, reward, -1 if ended else after)
                )  # cut short is not ended
                state = after
                if ended or cut_short or age >= limit:
                    total, episodes, earned, age = total + earned, episodes + 1, 0.0, 0
                    state = binning.state(env.reset()[0])
            log[count : count + size], count = rows, count + size
            if not np.isfinite(log[count - size : count, 2]).all():
                raise InputError(
                    "The environment gave a reward that is no finite number. Correct it."
                )
            _replay(log[:count], size, *learner, seed)
        yield total, episodes


@jit_exact
def _uniform(seed: np.ndarray) -> float:
    """SplitMix64."""
    seed[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (seed[0] ^ (seed[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@jit_exact
def _learn(
    q: np.ndarray,
    updates: np.ndarray,
    settings: np.ndarray,
    state: int,
    action: int,
    reward: float,
    after: int,
) -> None:
    """`settings` are the discount, the exploration and the rate, which is 0 for the default."""
    discount, best = settings[0], -np.inf if after >= 0 else 0.0
    for other in range(q.shape[1] if after >= 0 else 0):
        best = q[after, other] if q[after, other] > best else best
    # A rate of H/(H + n) forgets old targets as fast as a horizon of H steps changes them.
    memory = 1 / (1.002 - discount)
    rate = settings[2] or memory / (memory + updates[state, action])
    q[state, action] += rate * (reward + discount * best - q[state, action])
    updates[state, action] += 1


@jit
def _replay(
    log: np.ndarray,
    fresh: int,
    q: np.ndarray,
    updates: np.ndarray,
    visits: np.ndarray,
    settings: np.ndarray,
    seed: np.ndarray,
) -> None:
    for turn in range(fresh * (1 + _REPLAYS)):
        step = log[len(log) - 1 - turn if turn < fresh else int(_uniform(seed) * len(log))]
        _learn(q, updates, settings, int(step[0]), int(step[1]), step[2], int(step[3]))
        visits[int(step[0]), int(step[1])] += turn < fresh


@jit
def _practise(
    rows: Rows,
    rewards: np.ndarray,
    starts: np.ndarray,
    steps: int,
    q: np.ndarray,
    updates: np.ndarray,
    visits: np.ndarray,
    settings: np.ndarray,
    place: np.ndarray,
    seed: np.ndarray,
) -> tuple[float, int]:
    """`place` holds the state, age and earnings of the episode under way."""
    (states, actions), total, episodes = q.shape, 0.0, 0
    state, age, earned = int(place[0]), int(place[1]), place[2]
    for _ in range(steps):
        if state < 0:
            luck = 2 * _uniform(seed)
            state = starts[int(luck * len(starts))] if luck < 1 else int((luck - 1) * states)
        action = int(_uniform(seed) * actions)
        if _uniform(seed) >= settings[1] or q[state, action] == -np.inf:
            for other in range(actions):
                action = other if q[state, other] > q[state, action] else action
        after = draw_column(rows, state * actions + action, _uniform(seed))
        _learn(q, updates, settings, state, action, rewards[state, action], after)
        visits[state, action] += 1
        state, age, earned = after, age + 1, earned + rewards[state, action]
        if after < 0 or age == _EPISODE:
            total, episodes, state, age, earned = total + earned, episodes + 1, -1, 0, 0.0
    place[0], place[1], place[2] = state, age, earned
    return total, episodes
