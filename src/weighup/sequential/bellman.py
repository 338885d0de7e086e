"""Bellman's equation,  v(s) = max over a of  r(s, a) + γ Σ P(s′ | s, a) v(s′),  and its solvers.

After a backup changes v by Δ, the answer lies within γ/(1 − γ) · [min Δ, max Δ] of it (MacQueen,
1966). That span shrinks as fast as the chain mixes, which is often far faster than γ.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array

from weighup.errors import InputError
from weighup.numerics.jit import jit
from weighup.numerics.products import Rows, as_rows, fetch_row, read_only, row_dot
from weighup.numerics.threads import in_parallel, row_blocks

_SMALL = 150  # states, for which a policy's values are quicker solved than iterated
_PATIENCE = 100  # backups, after which they are solved however large


@dataclass(frozen=True, eq=False)
class Bellman:
    """`matrix` has a row for each state and action. If rows may sum to less than 1, it `leaks`."""

    matrix: Any
    rewards: np.ndarray
    discount: float
    leaks: bool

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
        out, (states, actions) = np.empty(len(values)), self.rewards.shape
        known, rise = self._ceilings.at(values) if actions > 1 else (np.empty((0, 1)), 0.0)
        problem = (
            self._rows,
            read_only(self.rewards),
            self.discount,
            values,
            known,
            rise,
            slack,
            policy,
            out,
        )
        blocks = row_blocks(states, len(self._rows[0]) // states + 4 * actions, largest=2**24)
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
        pairs = np.arange(len(policy)) * self.rewards.shape[1] + policy
        rewards = self.rewards.reshape(-1, 1)[pairs]
        if isinstance(self.matrix, np.ndarray):
            return Bellman(self.matrix[pairs], rewards, self.discount, self.leaks)
        bounds = np.append(0, np.cumsum(self._rows[2][pairs + 1] - self._rows[2][pairs]))
        taken = np.empty(bounds[-1]), np.empty(bounds[-1], np.int32), bounds
        blocks = row_blocks(len(pairs), bounds[-1] // len(pairs) + 1, largest=2**24)
        list(in_parallel(lambda b: _take(b.start, b.stop, self._rows, pairs, taken), blocks))
        narrow = bounds.astype(np.int32) if bounds[-1] < 2**31 else bounds  # else SciPy widens all
        matrix = csr_array((*taken[:2], narrow), shape=(len(pairs), len(pairs)))
        return Bellman(matrix, rewards, self.discount, self.leaks)

    def exact_values(self) -> np.ndarray:
        """Of a problem with one action."""
        if isinstance(self.matrix, np.ndarray) or len(self.rewards) <= _SMALL:
            matrix = self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.toarray()
            return np.linalg.solve(np.eye(len(matrix)) - self.discount * matrix, self.rewards[:, 0])
        from scipy.sparse.linalg import bicgstab, spsolve

        system = eye_array(len(self.rewards), format="csr") - self.discount * self.matrix
        if len(self.rewards) > 2000 and self.discount < 1 - 1e-8:  # factors could fill in
            values = bicgstab(system, self.rewards[:, 0], rtol=1e-14, maxiter=200)[0]
            if np.abs(system @ values - self.rewards[:, 0]).max() <= 1e-13 * np.abs(values).max():
                return values
        return spsolve(system, self.rewards[:, 0])

    def iterate(self, tolerance: float, sweeps: int) -> tuple[np.ndarray, np.ndarray, int]:
        """Modified policy iteration: up to `sweeps` of the policy's own follow each backup."""
        states, reach = len(self.rewards), self.discount / (1 - self.discount)
        values, policy, only = (
            np.zeros(states),
            self.rewards.argmax(axis=1),
            np.zeros(states, np.intp),
        )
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
        policy = self.rewards.argmax(axis=1) if policy is None else policy
        for step in range(1, 10 * len(policy) + 100):  # noqa: B007
            values, before = self.following(policy).exact_values(), policy.copy()
            self.backup(values, policy, slack=1e-13)
            if (policy == before).all():
                break
        return values, policy, step

    def undiscounted(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The limit as γ rises to 1, so that of equal plans one that gets there is chosen."""
        values, policy, steps = Bellman(self.matrix, self.rewards, 1 - 1e-10, True).improve()
        further = (
            Bellman(self.matrix, self.rewards, 1 - 2e-10, True).following(policy).exact_values()
        )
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
        self.values = np.zeros(len(self.known))

    def at(self, values: np.ndarray) -> tuple[np.ndarray, float]:
        top, self.values = max((values - self.values).max(), self.least), values
        self.rise += self.discount * (top + 2e-6 * abs(top))  # a row may add up to a shade over 1
        return self.known, self.rise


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
    discount: float,
    values: np.ndarray,
    known: np.ndarray,
    rise: float,
    slack: float,
    policy: np.ndarray,
    out: np.ndarray,
) -> tuple[float, float]:
    actions, low, high, offset = rewards.shape[1], np.inf, -np.inf, rise - 1e-15 * abs(rise)
    for state in range(start, stop if actions == 1 else start):
        out[state] = rewards[state, 0] + discount * row_dot(rows, state, values)
        low, high = min(low, out[state] - values[state]), max(high, out[state] - values[state])
    for state in range(start, stop if actions > 1 else start):
        chosen = own = policy[state]
        ahead = min(state + 8, stop - 1)
        fetch_row(rows, ahead * actions + policy[ahead], (ahead + 8) * actions)
        best = present = rewards[state, own] + discount * row_dot(
            rows, state * actions + own, values
        )
        known[state, own] = present - offset
        for action in range(actions):
            if action != own and known[state, action] + rise > best:
                pair = state * actions + action
                worth = rewards[state, action] + discount * row_dot(rows, pair, values)
                known[state, action] = worth - offset
                chosen, best = action if worth > best else chosen, worth if worth > best else best
        policy[state], out[state] = chosen if best - present > slack * abs(best) else own, best
        low, high = min(low, best - values[state]), max(high, best - values[state])
    return low, high
