"""A Markov decision process: states, actions, and the chances and rewards that follow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from weighup.errors import InputError, check_choice, check_range
from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, as_rows, draw_column, read_only
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.sequential.bellman import Bellman, Solution
from weighup.sequential.environments import transition_table
from weighup.sequential.transitions import Transitions


@dataclass(frozen=True, eq=False)
class MDP:
    """`rewards` has shape (states, actions), and −inf for an action that is not allowed.

    `transitions` is dense (states, actions, states) or sparse (states · actions, states), and is
    not copied. `ends` is each pair's chance of ending the episode, which makes its row up to 1.
    With a `horizon`, only so many steps count. `start` has the chances of each first state.

    >>> stay, move = np.eye(2), np.eye(2)[::-1]
    >>> best = MDP(np.stack([stay, move], axis=1), [[1, 0], [3, 0]], discount=0.9).solve()
    >>> best.policy, best.values.round(6)
    (array([1, 0]), array([27., 30.]))
    """

    transitions: Any
    rewards: np.ndarray
    discount: float = 1.0
    horizon: int | None = None
    ends: np.ndarray | None = None
    start: np.ndarray | None = None

    def __post_init__(self) -> None:
        rewards, given = np.ascontiguousarray(self.rewards, dtype=float), self.transitions
        given = (
            sparse.csr_array(given, dtype=float)
            if sparse.issparse(given)
            else np.ascontiguousarray(given, dtype=float)
        )
        states, actions = rewards.shape if rewards.ndim == 2 else (0, 0)
        if not states * actions or given.shape not in (
            (states, actions, states),
            (states * actions, states),
        ):
            raise InputError(
                f"Rewards have shape {rewards.shape} and transitions {given.shape}. Give (states, "
                "actions), and (states, actions, states) or (states · actions, states)."
            )
        ends = (
            None
            if self.ends is None
            else np.array(np.broadcast_to(self.ends, rewards.shape), dtype=float)
        )
        start = (
            None
            if self.start is None
            else np.array(np.broadcast_to(self.start, states), dtype=float)
        )
        horizon = (
            None
            if self.horizon is None
            else int(check_range("horizon", self.horizon, 1, whole=True))
        )
        discount = float(check_range("discount", self.discount, 0, 1))
        vars(self).update(
            transitions=given,
            rewards=rewards,
            ends=ends,
            start=start,
            discount=discount,
            horizon=horizon,
        )
        self._check()

    def _check(self) -> None:
        (states, actions), rows = self.rewards.shape, as_rows(self.matrix)
        finite = np.isfinite(self.rewards).all()
        if not (best := self.rewards[:, 0] if finite else self.rewards.max(axis=1)).max() < np.inf:
            raise InputError(
                f"State {(~(best < np.inf)).argmax()} (counting from 0) has a reward of NaN or "
                "+inf. Give a number, or -inf to forbid the action."
            )
        if best.min() == -np.inf:
            raise InputError(
                f"State {best.argmin()} (counting from 0) has no allowed action. Allow one; a "
                "last state can stay put for 0."
            )
        checked = (
            rows,
            states,
            self.rewards.ravel(),
            np.empty(0) if self.ends is None else self.ends.ravel(),
        )
        for pair, total in in_parallel(
            lambda b: _first_unsound(b.start, b.stop, *checked),
            row_blocks(states * actions, len(rows[0]) // (states * actions) + 1, 2**24),
        ):
            if pair >= 0:
                fault = (
                    f"add up to {total:.7g}"
                    if np.isfinite(total)
                    else "include one that is negative, no number or for no state"
                )
                raise InputError(
                    f"The probabilities of state {pair // actions}, action {pair % actions} "
                    f"(counting from 0) {fault}. Make them 0 or more, with a sum of 1."
                )

    @property
    def matrix(self) -> Any:
        """The transitions, with a row for each state and action."""
        dense = isinstance(self.transitions, np.ndarray)
        return self.transitions.reshape(self.rewards.size, -1) if dense else self.transitions

    @classmethod
    def from_log(
        cls,
        states: Any,
        actions: Any,
        next_states: Any,
        rewards: Any,
        discount: float = 1.0,
        *,
        done: Any = False,
        weights: Any = 1.0,
        horizon: int | None = None,
    ) -> "MDP":
        """Estimate from transitions whose states and actions are numbered from 0.

        An action that was never tried is not allowed, and a state that was never left is an end.
        """
        state, action, after = (np.asarray(part) for part in (states, actions, next_states))
        if not len(state) == len(action) == len(after) == len(rewards) > 0 or any(
            p.dtype.kind not in "iu" or p.min() < 0 for p in (state, action, after)
        ):
            raise InputError(
                "Give a state, an action, a next state and a reward for each step, numbering "
                "states and actions from 0."
            )
        shape = int(max(state.max(), after.max())) + 1, int(action.max()) + 1
        log = Transitions(
            state.astype(np.intp) * shape[1] + action,
            after,
            np.asarray(rewards),
            np.broadcast_to(np.asarray(done, dtype=bool), len(state)),
            np.broadcast_to(weights, len(state)),
        )
        matrix, means, ends = log.estimate(np.arange(shape[0] + 1) * shape[1])
        return cls(matrix, means.reshape(shape), discount, horizon, ends.reshape(shape))

    @classmethod
    def from_gymnasium(cls, env: Any, discount: float = 0.99, horizon: int | None = None) -> "MDP":
        """From an environment's own table of transitions, with its reward wrappers applied."""
        state, action, chance, after, reward, done = transition_table(env)
        found = cls.from_log(state, action, after, reward, discount, done=done, weights=chance)
        return cls(
            found.transitions,
            found.rewards,
            discount,
            horizon,
            found.ends,
            getattr(env.unwrapped, "initial_state_distrib", None),
        )

    @property
    def _bellman(self) -> Bellman:
        states, actions = self.rewards.shape
        return Bellman(
            self.matrix,
            self.rewards.ravel(),
            np.arange(states + 1) * actions,
            self.discount,
            self.ends is not None and bool(self.ends.any()),
        )

    def solve(
        self, method: str = "modified", *, tolerance: float = 1e-6, horizon: int | None = None
    ) -> Solution:
        """By "modified" policy iteration, "value" iteration or "policy" iteration.

        Values are within `tolerance`. Over a horizon every method is backward induction.
        """
        check_choice("method", method, ("modified", "value", "policy"))
        check_range("tolerance", tolerance, 0)
        return self._bellman.solve(horizon or self.horizon, method, tolerance)

    def _checked(self, policy: Any) -> np.ndarray:
        """One row, or a row for each step."""
        policy = (
            getattr(policy, "policies", None)
            if getattr(policy, "policies", None) is not None
            else getattr(policy, "policy", policy)
        )
        policy, (states, actions) = np.atleast_2d(policy), self.rewards.shape
        if (
            policy.shape[1:] != (states,)
            or policy.dtype.kind not in "iu"
            or not 0 <= policy.min() <= policy.max() < actions
        ):
            raise InputError(
                f"A policy has an action from 0 to {actions - 1} for each of the {states:,} states."
            )
        for state in np.flatnonzero(np.isinf(self.rewards[np.arange(states), policy]).any(axis=0))[
            :1
        ]:
            raise InputError(
                f"The policy's action in state {state} (counting from 0) is not allowed. Choose "
                "another."
            )
        return policy.astype(np.intp)

    def evaluate(self, policy: Any) -> np.ndarray:
        """Each state's value under a policy: an action for each state, or a row of them per
        step."""
        if len(steps := self._checked(policy)) == 1:
            return self._bellman.values_of(steps[0], self.horizon)
        return self._bellman.values_of_steps(steps)

    def action_values(self, values: np.ndarray) -> np.ndarray:
        """What each action is worth in each state, if these values follow it."""
        return self.rewards + self.discount * (self.matrix @ values).reshape(self.rewards.shape)

    def simulate(
        self,
        policy: Any,
        steps: int | None = None,
        *,
        start: int | None = None,
        episodes: int = 1,
        random_state: Any = None,
    ) -> "Episodes":
        """Follow a policy from `start`, or from random first states."""
        plan = self._checked(policy)
        random = np.random.default_rng(random_state)
        count = len(self.rewards)
        steps = check_range(
            "steps", steps or self.horizon or (len(plan) if len(plan) > 1 else 1000), 1, whole=True
        )
        states = np.full((check_range("episodes", episodes, 1, whole=True), steps), -1)
        states[:, 0] = (
            random.choice(count, episodes, p=self.start)
            if start is None
            else check_range("start", start, 0, count - 1, whole=True)
        )
        _walk(
            as_rows(self.matrix),
            self.rewards.shape[1],
            read_only(plan),
            random.random(states.shape),
            states,
        )
        actions = np.where(states < 0, -1, plan[np.arange(steps).clip(max=len(plan) - 1), states])
        rewards = np.where(states < 0, 0, self.rewards[states, actions])
        return Episodes(states, actions, rewards, rewards @ self.discount ** np.arange(steps))


@dataclass(frozen=True, eq=False)
class Episodes:
    """Arrays of shape (episodes, steps), with −1 after an end, and each episode's discounted sum.

    A step's reward is the expected one of its state and action.
    """

    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    returns: np.ndarray


@jit
def _first_unsound(
    start: int, stop: int, rows: Rows, states: int, rewards: np.ndarray, ends: np.ndarray
) -> tuple[int, float]:
    (values, indices, bounds), wrong = rows, 0
    for pair in range(start, stop):
        total, wrong = ends[pair] if len(ends) else 0.0, 0
        if not 0 <= bounds[pair] <= bounds[pair + 1] <= len(values):
            return pair, np.nan
        for at in range(np.uintp(bounds[pair]), np.uintp(bounds[pair + 1])):
            total, wrong = total + values[at], wrong + (values[at] < 0)
        if wrong or not total < np.inf or (abs(total - 1) > 1e-6 and rewards[pair] > -np.inf):
            return pair, np.nan if wrong else total
    for at in range(np.uintp(bounds[start]), np.uintp(bounds[stop] if len(indices) else 0)):
        wrong += int(np.uint32(indices[at]) >= states)
    return start if wrong else -1, np.nan


@jit
def _walk(
    rows: Rows, actions: int, plan: np.ndarray, uniforms: np.ndarray, states: np.ndarray
) -> None:
    for episode in range(len(states)):
        for step in range(1, states.shape[1]):
            state = states[episode, step - 1]
            if state >= 0:
                pair = state * actions + plan[min(step - 1, len(plan) - 1), state]
                states[episode, step] = draw_column(rows, pair, uniforms[episode, step])
