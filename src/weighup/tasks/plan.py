"""From a table of transitions to each state's best action.

In a log, an action must have been tried a few times, and is judged without its luckiest try. The
values that are reported are then the plain estimates for the plan so chosen.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from weighup.data.frames import of_same_kind
from weighup.data.names import match_labels
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError, check_range
from weighup.sequential.bellman import Bellman, Solution, check_horizon, first_largest
from weighup.sequential.transitions import Transitions

_NEEDED = ["state", "action", "next_state", "reward"]
_ENOUGH = 5  # tries of an action


@dataclass(frozen=True, eq=False)
class _Problem:
    """A table's steps. Each state has only the actions that the table gives it, so that the pairs
    of a state and an action are no more than the rows and the states together.

    `bounds` are a `Bellman`'s. `actions` names each pair's action, or is None for a state that was
    never left. `tries` is each pair's number of rows, or the sum of their probabilities.
    """

    steps: Transitions
    bounds: np.ndarray
    states: list[str]
    actions: pl.Series
    tries: np.ndarray
    is_log: bool

    @property
    def left(self) -> np.ndarray:
        """Whether each state has any action."""
        return self.tries[self.bounds[:-1]] > 0

    def for_pairs(self, of_states: np.ndarray) -> np.ndarray:
        return np.repeat(of_states, np.diff(self.bounds))

    def mean(self, of_steps: np.ndarray) -> np.ndarray:
        """For each pair of a log, the mean over its steps."""
        return np.bincount(self.steps.pair, of_steps, len(self.tries)) / self.tries.clip(1)


def plan(
    data: Any, discount: float | None = None, horizon: int | None = None, **reading: Any
) -> Any:
    """Each state's `action` and `value`, from the columns state, action, next_state and reward.

    With a `probability` column the table is the whole truth, and without one it is a log. `done`
    marks a step that ends its episode.

    Parameters
    ----------
    data : A path or a data frame. The result is a frame of the same kind.
    discount : What a reward is worth one step later. By default 0.95, or with a horizon 1.
    horizon : The number of steps, if they do not go on for ever.
    reading : The options of `read_table`.

    >>> steps = {"state": ["worn", "worn", "new"], "action": ["run", "fix", "run"]}
    >>> steps |= {"next_state": ["worn", "new", "worn"], "reward": [1, -2, 9]}
    >>> plan(steps)["state", "action"].rows()
    [('new', 'run'), ('worn', 'fix')]
    """
    problem = _read(open_table(data, _NEEDED, **reading))
    if horizon is not None:
        check_horizon(horizon, len(problem.states))
    if discount is None:
        discount = 1.0 if horizon else 0.95
    matrix, rewards, ends = problem.steps.estimate(problem.bounds)
    discount = float(check_range("discount", discount, 0, 1))
    bellman = Bellman(matrix, rewards, problem.bounds, discount, leaks=bool(ends.any()))
    try:
        best = _cautious(problem, bellman, horizon) if problem.is_log else bellman.solve(horizon)
        values = _plain_values(bellman, best) if problem.is_log else best.values
    except InputError as error:
        raise InputError(
            "With a discount of 1 these rewards add up without end. Give a --discount below 1, "
            "or a --horizon."
        ) from error
    chosen = problem.bounds[:-1] + best.policy
    columns = {
        "state": problem.states,
        "action": problem.actions[chosen],
        "value": values.round(9) + 0.0,  # which turns -0.0 into 0.0
    }
    notes: list[str | None] = [None] * len(chosen)
    if problem.is_log:
        columns["tries"] = problem.tries[chosen].astype(int)
        notes = _doubts(problem, bellman, best, values)
    for state in np.flatnonzero(~problem.left):
        notes[state] = "never left, so taken for an end"
    result = pl.DataFrame(columns | {"notes": pl.Series(notes, dtype=pl.String)})
    as_number = pl.col("state").cast(pl.Float64, strict=False)
    return of_same_kind(result.sort(as_number, maintain_order=True, nulls_last=True), data)


def _read(table: Table) -> _Problem:
    state, action, after, reward = table.require(_NEEDED, "a table of transitions needs")
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows. Give a row for each transition.")
    done, chance = _done(table), table.find("probability")
    origins = table.text(state)
    ends = table.text(after).str.strip_chars().replace("", None)
    ends = ends.zip_with(pl.Series(~done), ends.fill_null(origins))  # a last step needs none
    places, states = Table(pl.DataFrame({"state": pl.concat([origins, ends])})).labels("state")
    source, target = places.reshape(2, -1)
    choice, actions = table.labels(action)
    rewards = table.strict_numbers(reward, "a reward")
    weights = table.strict_numbers(chance, "a probability") if chance else np.ones(len(table))
    for column, known in (
        (state, source >= 0),
        (action, choice >= 0),
        (after, target >= 0),
        (reward, ~np.isnan(rewards)),
        (chance, weights >= 0),
    ):
        if not known.all():
            fault = "blank or negative" if column == chance else "blank"
            where = table.where(int(known.argmin()), column or "")
            raise InputError(f"{where} is {fault}. Fill it in, or drop the row.")
    pair, bounds, pair_actions = _number_pairs(source, choice, len(states), len(actions))
    tries = np.bincount(pair, weights, len(pair_actions))
    unsound = np.abs(tries[pair] - 1) > 0.0015  # thirds that were typed as 0.333 are let through
    if chance and unsound.any():
        row = int(unsound.argmax())
        raise InputError(
            f"{table.name}, row {table.line(row)}: the probabilities of {actions[choice[row]]!r} "
            f"in state {states[source[row]]!r} add up to {tries[pair[row]]:.6g}. Make them add up "
            "to 1."
        )
    steps = Transitions(pair, target, rewards, done, weights)
    names = pl.Series([*actions, None])[pair_actions]
    return _Problem(steps, bounds, states, names, tries, is_log=not chance)


def _number_pairs(
    source: np.ndarray, choice: np.ndarray, states: int, actions: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's pair, where each state's pairs start, and each pair's action.

    A state that no row leaves gets one pair, whose action is one past the last.
    """
    never_left = np.flatnonzero(np.bincount(source, minlength=states) == 0)
    width = actions + 1
    codes = np.concatenate([source * width + choice, never_left * width + actions])
    distinct, pairs = np.unique(codes, return_inverse=True)
    bounds = np.searchsorted(distinct, np.arange(states + 1) * width)
    return pairs[: len(source)], bounds, distinct % width


def _done(table: Table) -> np.ndarray:
    if (column := table.find("done")) is None:
        return np.zeros(len(table), dtype=bool)
    positions, labels = table.labels(column)
    flags = np.array([*match_labels(labels, ["0", "1"]), 0])[positions]
    if (flags < 0).any():
        row = int(flags.argmin())
        raise InputError(
            f"{table.where(row, column)}: {labels[positions[row]]!r} is not yes or no. Write true "
            "or false, or 1 or 0."
        )
    return flags == 1


def _cautious(problem: _Problem, bellman: Bellman, horizon: int | None) -> Solution:
    """The best plan among the actions that were tried enough, each without its luckiest try."""
    steps, tries, firsts = problem.steps, problem.tries, problem.bounds[:-1]
    needed = np.minimum(np.maximum.reduceat(tries, firsts), _ENOUGH)
    allowed = np.where(tries >= problem.for_pairs(needed), bellman.rewards, -np.inf)
    values = replace(bellman, rewards=allowed).solve(horizon).values
    # A state that was reached once or twice and never left may be where the log was cut off.
    arrivals = np.bincount(steps.after, ~steps.done, len(firsts))
    unknown = ~problem.left & (arrivals < _ENOUGH)
    values = np.where(unknown, min(values.min(), 0), values)
    worths = steps.worths(values, bellman.discount)
    luckiest = np.full(len(tries), -np.inf)
    np.maximum.at(luckiest, steps.pair, worths)
    luck = np.where(tries > 1, luckiest - problem.mean(worths), 0) / (tries - 1).clip(1)
    allowed = allowed - luck
    allowed[firsts[unknown]] = values[unknown]
    return replace(bellman, rewards=allowed).solve(horizon)


def _plain_values(bellman: Bellman, best: Solution) -> np.ndarray:
    if best.policies is None:
        return bellman.values_of(best.policy, None)
    return bellman.values_of_steps(best.policies)


def _doubts(
    problem: _Problem, bellman: Bellman, best: Solution, values: np.ndarray
) -> list[str | None]:
    """Where the log is too thin to trust the action."""
    steps, tries, firsts = problem.steps, problem.tries, problem.bounds[:-1]
    later = values if best.policies is None else bellman.values_of_steps(best.policies[1:])
    worths = steps.worths(later, bellman.discount)
    means = problem.mean(worths)
    variances = problem.mean((worths - means[steps.pair]) ** 2) / (tries - 1).clip(1)  # of a mean
    # How far each action could be ahead of the chosen one, at 95% on one side.
    chosen = firsts + best.policy
    against = problem.for_pairs(chosen)
    threat = means - means[against] + 1.645 * np.sqrt(variances + variances[against])
    threat[chosen] = -np.inf
    rivals = firsts + first_largest(threat, problem.bounds)
    notes: list[str | None] = [None] * len(firsts)
    for state, (own, rival) in enumerate(zip(chosen.tolist(), rivals.tolist(), strict=True)):
        if tries[own] < _ENOUGH:
            notes[state] = f"too thin to trust: tried {_times(tries[own])}"
        elif threat[rival] > 1e-9 * abs(values[state]):
            doubt = "too thin to trust" if tries[rival] < _ENOUGH else "too close to call"
            notes[state] = (
                f"{doubt}: {problem.actions[rival]}, tried {_times(tries[rival])}, may be better"
            )
    return notes


def _times(count: float) -> str:
    return "once" if count == 1 else f"{count:,.0f} times"
