"""Bellman's equation,  v(s) = max over a of  r(s, a) + γ Σ P(s′ | s, a) v(s′),  and its solvers.

After a backup changes v by Δ, the answer lies within γ/(1 − γ) · [min Δ, max Δ] of it (MacQueen,
1966). That span shrinks as fast as the chain mixes, which is often far faster than γ.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array

from weighup.errors import InputError, check_range
from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, as_rows, fetch_row, read_only, row_dot
from weighup.numerics.threads import in_parallel, row_blocks, serial_blas

_SMALL = 150  # states, for which a policy's values are quicker solved than iterated
_PATIENCE = 100  # backups, after which they are solved however large
_LONGEST_HORIZON = 10**6
_MOST_CHOICES = 10**9  # of an action, one for each state at each step of a horizon


@dataclass(frozen=True, eq=False)
class Solution:
    """Each state's best action and value. Over a horizon these are for the first step, and
    `policies` has a row for every step."""

    policy: np.ndarray
    values: np.ndarray
    iterations: int
    policies: np.ndarray | None = None


def check_horizon(horizon: Any, states: int) -> int:
    """The horizon, if a plan for each of its steps can be worked out and kept."""
    check_range("horizon", horizon, 1, whole=True)
    longest = min(_LONGEST_HORIZON, _MOST_CHOICES // states)
    if horizon > longest:
        raise InputError(
            f"A horizon of {horizon:,} steps is too long: the most for {states:,} states is "
            f"{longest:,}. To plan without an end, leave it out and give a discount."
        )
    return int(horizon)


def first_largest(scores: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For each state, the action with the highest score. `bounds` are those of a `Bellman`."""
    actions = np.empty(len(bounds) - 1, np.intp)
    _first_largest(read_only(scores), bounds, actions)
    return actions


@dataclass(frozen=True, eq=False)
class Bellman:
    """`matrix` has a row, and `rewards` an entry, for each pair of a state and an action.

    State s has the pairs from `bounds[s]` to `bounds[s + 1]`, at least one, and numbers its actions
    from 0. So states may differ in how many they have. If rows may sum to less than 1, it `leaks`.
    """

    matrix: Any
    rewards: np.ndarray
    bounds: np.ndarray
    discount: float
    leaks: bool

    @property
    def states(self) -> int:
        return len(self.bounds) - 1

    def solve(
        self, horizon: int | None, method: str = "modified", tolerance: float = 1e-6
    ) -> Solution:
        """The best policy. The arguments are those of `MDP.solve`."""
        if horizon:
            return self._backward_induction(check_horizon(horizon, self.states))
        with serial_blas():
            if self.discount == 1:
                values, policy, steps = self.undiscounted()
            elif method == "policy":
                values, policy, steps = self.improve()
            else:
                values, policy, steps = self.iterate(tolerance, 50 if method == "modified" else 0)
        return Solution(policy, values, steps)

    def _backward_induction(self, horizon: int) -> Solution:
        values = np.zeros(self.states)
        policy = np.zeros(self.states, np.intp)
        narrowest = np.min_scalar_type(-np.diff(self.bounds).max())
        policies = np.empty((horizon, self.states), narrowest)
        for step in reversed(range(horizon)):
            values = self.backup(values, policy)[0]
            policies[step] = policy
        return Solution(policy, values, horizon, policies)

    def values_of(self, policy: np.ndarray, horizon: int | None) -> np.ndarray:
        """Each state's value if the same policy is followed at every step."""
        return self.following(policy).solve(horizon, tolerance=1e-7).values

    def values_of_steps(self, policies: np.ndarray) -> np.ndarray:
        """Each state's value if these policies are followed, one at each step."""
        values = np.zeros(self.states)
        only_action = np.zeros(self.states, np.intp)
        later = None
        for policy in policies[::-1]:
            if later is None or (policy != later).any():
                problem = self.following(policy)
            values = problem.backup(values, only_action)[0]
            later = policy
        return values

    @cached_property
    def _rows(self) -> Rows:
        return as_rows(self.matrix)

    @cached_property
    def _ceilings(self) -> "_Ceilings":
        return _Ceilings(self)

    def backup(
        self, values: np.ndarray, policy: np.ndarray, slack: float = 0.0
    ) -> tuple[np.ndarray, float, float]:
        """The new values and the range of their changes. `policy` is improved where that gains
        more than `slack`."""
        out, states, pairs = np.empty(len(values)), self.states, len(self.rewards)
        known, rise = self._ceilings.at(values) if pairs > states else (np.empty(0), 0.0)
        problem = (
            self._rows,
            read_only(self.rewards),
            self.bounds,
            self.discount,
            values,
            known,
            rise,
            slack,
            policy,
            out,
        )
        blocks = row_blocks(states, (len(self._rows[0]) + 4 * pairs) // states, largest=2**24)
        lows, highs = zip(
            *in_parallel(lambda b: _backup(b.start, b.stop, *problem), blocks), strict=True
        )
        return (
            out,
            min(*lows, 0.0 if self.leaks else np.inf),
            max(*highs, 0.0 if self.leaks else -np.inf),
        )

    def following(self, policy: np.ndarray) -> "Bellman":
        """The problem in which each state has only the policy's action."""
        pairs = self.bounds[:-1] + policy
        rewards, one_each = self.rewards[pairs], np.arange(len(pairs) + 1)
        if isinstance(self.matrix, np.ndarray):
            return Bellman(self.matrix[pairs], rewards, one_each, self.discount, self.leaks)
        bounds = np.append(0, np.cumsum(self._rows[2][pairs + 1] - self._rows[2][pairs]))
        taken = np.empty(bounds[-1]), np.empty(bounds[-1], np.int32), bounds
        blocks = row_blocks(len(pairs), bounds[-1] // len(pairs) + 1, largest=2**24)
        list(in_parallel(lambda b: _take(b.start, b.stop, self._rows, pairs, taken), blocks))
        narrow = bounds.astype(np.int32) if bounds[-1] < 2**31 else bounds  # else SciPy widens all
        matrix = csr_array((*taken[:2], narrow), shape=(len(pairs), len(pairs)))
        return Bellman(matrix, rewards, one_each, self.discount, self.leaks)

    def exact_values(self) -> np.ndarray:
        """Of a problem with one action."""
        if isinstance(self.matrix, np.ndarray) or self.states <= _SMALL:
            matrix = self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.toarray()
            return np.linalg.solve(np.eye(len(matrix)) - self.discount * matrix, self.rewards)
        from scipy.sparse.linalg import bicgstab, spsolve

        system = eye_array(self.states, format="csr") - self.discount * self.matrix
        if self.states > 2000 and self.discount < 1 - 1e-8:  # factors could fill in
            values = bicgstab(system, self.rewards, rtol=1e-14, maxiter=200)[0]
            if np.abs(system @ values - self.rewards).max() <= 1e-13 * np.abs(values).max():
                return values
        return spsolve(system, self.rewards)

    def iterate(self, tolerance: float, sweeps: int) -> tuple[np.ndarray, np.ndarray, int]:
        """Modified policy iteration: up to `sweeps` of the policy's own follow each backup."""
        states, reach = self.states, self.discount / (1 - self.discount)
        values = np.zeros(states)
        policy = first_largest(self.rewards, self.bounds)
        only = np.zeros(states, np.intp)
        for step in range(1, 10**7):
            if sweeps and (states <= _SMALL or step > _PATIENCE):
                return self.improve(policy if step > 1 else None)
            before = policy.copy()
            values, low, high = self.backup(values, policy)
            enough = max(tolerance / max(reach, 1e-9), 2e-15 * np.abs(values).max())
            if high - low <= enough:
                break
            if sweeps:
                # The more the policy still changes, the less its exact values are worth.
                goal = max(
                    (high - low) * min(0.01, np.mean(policy != before) / 10 + (step == 1)),
                    enough / 2,
                )
                fixed = self.following(policy)
                for _ in range(sweeps):
                    values, low, high = fixed.backup(values, only)
                    if high - low <= goal:
                        break
                del fixed  # before the next is made
        return values + reach * (low + high) / 2, policy, step

    def improve(self, policy: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, int]:
        """Howard's policy iteration."""
        policy = first_largest(self.rewards, self.bounds) if policy is None else policy
        for step in range(1, 10 * len(policy) + 100):  # noqa: B007
            values, before = self.following(policy).exact_values(), policy.copy()
            self.backup(values, policy, slack=1e-13)
            if (policy == before).all():
                break
        return values, policy, step

    def undiscounted(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The limit as γ rises to 1, so that of equal plans one that gets there is chosen."""
        values, policy, steps = replace(self, discount=1 - 1e-10, leaks=True).improve()
        further = replace(self, discount=1 - 2e-10, leaks=True).following(policy).exact_values()
        if len(
            endless := np.flatnonzero(
                np.abs(values - further)
                > 0.01 * np.abs(values)
                + 1e-3 * np.abs(self.rewards[np.isfinite(self.rewards)]).max()
            )
        ):
            raise InputError(
                f"With a discount of 1 the rewards from state {endless[0]} (counting from 0) add "
                "up without end. Give a discount below 1, or a horizon."
            )
        return 2 * values - further, policy, steps


class _Ceilings:
    """No action is worth more than it was when last seen, plus the largest rise of any value since.

    That rules most actions out unseen. `known` has each worth less the `rise` up to its own time.
    """

    def __init__(self, problem: Bellman) -> None:
        self.discount, self.least = problem.discount, 0 if problem.leaks else -np.inf
        self.known, self.rise = problem.rewards.copy(), 0.0
        self.values = np.zeros(problem.states)

    def at(self, values: np.ndarray) -> tuple[np.ndarray, float]:
        top, self.values = max((values - self.values).max(), self.least), values
        self.rise += self.discount * (top + 2e-6 * abs(top))  # a row may add up to a shade over 1
        return self.known, self.rise


@jit
def _first_largest(scores: np.ndarray, bounds: np.ndarray, actions: np.ndarray) -> None:
    for state in range(len(actions)):
        best = bounds[state]
        for pair in range(bounds[state] + 1, bounds[state + 1]):
            if scores[pair] > scores[best]:
                best = pair
        actions[state] = best - bounds[state]


@jit
def _take(start: int, stop: int, rows: Rows, pairs: np.ndarray, taken: Rows) -> None:
    for k in range(start, stop):
        fetch_row(rows, pairs[min(k + 12, stop - 1)], pairs[min(k + 24, stop - 1)])
        at, to = np.uintp(rows[2][pairs[k]]), np.uintp(taken[2][k])
        for j in range(np.uintp(taken[2][k + 1]) - to):
            taken[0][to + j], taken[1][to + j] = rows[0][at + j], rows[1][at + j]


@jit
def _backup(
    start: int,
    stop: int,
    rows: Rows,
    rewards: np.ndarray,
    bounds: np.ndarray,
    discount: float,
    values: np.ndarray,
    known: np.ndarray,
    rise: float,
    slack: float,
    policy: np.ndarray,
    out: np.ndarray,
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    if len(rewards) == len(values):  # no state has a choice
        for state in range(start, stop):
            out[state] = rewards[state] + discount * row_dot(rows, state, values)
            low, high = min(low, out[state] - values[state]), max(high, out[state] - values[state])
        return low, high
    offset = rise - 1e-15 * abs(rise)
    for state in range(start, stop):
        ahead = min(state + 8, stop - 1)
        fetch_row(rows, bounds[ahead] + policy[ahead], bounds[min(ahead + 8, stop)])
        chosen = own = bounds[state] + policy[state]
        best = present = rewards[own] + discount * row_dot(rows, own, values)
        known[own] = present - offset
        for pair in range(bounds[state], bounds[state + 1]):
            if pair != own and known[pair] + rise > best:
                worth = rewards[pair] + discount * row_dot(rows, pair, values)
                known[pair] = worth - offset
                chosen, best = pair if worth > best else chosen, worth if worth > best else best
        if best - present > slack * abs(best):
            policy[state] = chosen - bounds[state]
        out[state] = best
        low, high = min(low, best - values[state]), max(high, best - values[state])
    return low, high
