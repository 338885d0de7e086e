"""From a table of transitions to each state's best action.

In a log, an action must have been tried a few times, and is judged without its luckiest try. The
values that are reported are then the plain estimates for the plan so chosen.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from weighup.data.names import match_labels
from weighup.data.read import open_table
from weighup.data.table import Table
from weighup.errors import InputError, check_range
from weighup.sequential.mdp import MDP, Solution

_ENOUGH = 5  # tries of an action
_MOST_PAIRS = 10**8


@dataclass(frozen=True, eq=False)
class _Steps:
    """Each row's pair of state and action as one number, and what followed."""

    pair: np.ndarray
    after: np.ndarray
    reward: np.ndarray
    done: np.ndarray

    def worths(self, values: np.ndarray, discount: float) -> np.ndarray:
        return self.reward + discount * np.where(self.done, 0, values[self.after])


def plan(
    data: Any, discount: float | None = None, horizon: int | None = None, **reading: Any
) -> pl.DataFrame:
    """Each state's `action` and `value`, from the columns state, action, next_state and reward.

    With a `probability` column the table is the whole truth, and without one it is a log. `done`
    marks a step that ends its episode. The discount is 0.95 unless it or a `horizon` is given.

    >>> steps = {"state": ["worn", "worn", "new"], "action": ["run", "fix", "run"]}
    >>> steps |= {"next_state": ["worn", "new", "worn"], "reward": [1, -2, 9]}
    >>> plan(steps)["state", "action"].rows()
    [('new', 'run'), ('worn', 'fix')]
    """
    table = open_table(data, needed := ["state", "action", "next_state", "reward"], **reading)
    state, action, after, reward = table.require(needed, "a table of transitions needs")
    if not len(table):
        raise InputError(f"{table.name} has a header but no rows. Give a row for each transition.")
    done, chance = _done(table), table.find("probability")
    origins = table.text(state)
    ends = (
        table.text(after)
        .str.strip_chars()
        .replace("", None)
        .zip_with(
            pl.Series(~done),
            table.text(after).str.strip_chars().replace("", None).fill_null(origins),
        )
    )
    places, states = Table(pl.DataFrame({"state": pl.concat([origins, ends])})).labels("state")
    (source, target), (choice, actions) = places.reshape(2, -1), table.labels(action)
    rewards, weights = (
        table.strict_numbers(reward, "a reward"),
        table.strict_numbers(chance, "a probability") if chance else np.ones(len(table)),
    )
    for column, known in (
        (state, source >= 0),
        (action, choice >= 0),
        (after, target >= 0),
        (reward, ~np.isnan(rewards)),
        (chance, weights >= 0),
    ):
        for row in np.flatnonzero(~known)[:1]:
            raise InputError(
                f"{table.where(row, column or '')} is blank{' or negative' * (column == chance)}. "
                "Fill it in, or drop the row."
            )
    check_range("the number of states times actions", len(states) * len(actions), 1, _MOST_PAIRS)
    steps = _Steps(source * len(actions) + choice, target, rewards, done)
    tries = np.bincount(steps.pair, weights, len(states) * len(actions)).reshape(len(states), -1)
    # Thirds that were typed as 0.333 are let through.
    for row in np.flatnonzero(np.abs(tries.flat[steps.pair] - 1) > 0.0015)[: bool(chance)]:
        raise InputError(
            f"{table.name}, row {table.line(row)}: the probabilities of {actions[choice[row]]!r} "
            "in "
            f"state {states[source[row]]!r} add up to {tries.flat[steps.pair[row]]:.6g}. Make "
            "them add up to 1."
        )
    discount = (1.0 if horizon else 0.95) if discount is None else discount
    mdp = MDP.from_log(
        source,
        choice,
        target,
        rewards,
        discount,
        done=done,
        weights=weights,
        horizon=None if horizon is None else horizon,
    )
    try:
        best = mdp.solve() if chance else _cautious(mdp, steps, tries)
    except InputError as error:
        raise InputError(
            "With a discount of 1 these rewards add up without end. Give a --discount below 1, "
            "or a --horizon."
        ) from error
    values, left = best.values if chance else mdp.evaluate(best), tries.any(axis=1)
    columns = {
        "state": states,
        "action": pl.Series([*actions, None])[np.where(left, best.policy, len(actions))],
        "value": values.round(9) + 0.0,
    }
    notes = [None if known else "never left, so taken for an end" for known in np.ravel(left)]
    if not chance:
        columns["tries"] = tries[np.arange(len(states)), best.policy].astype(int)
        notes = [
            note or doubt
            for note, doubt in zip(
                notes, _doubts(mdp, steps, tries, best, values, actions), strict=True
            )
        ]
    result = pl.DataFrame(columns | {"notes": pl.Series(notes, dtype=pl.String)})
    return result.sort(
        pl.col("state").cast(pl.Float64, strict=False), maintain_order=True, nulls_last=True
    )


def _done(table: Table) -> np.ndarray:
    if (column := table.find("done")) is None:
        return np.zeros(len(table), dtype=bool)
    positions, labels = table.labels(column)
    flags = np.array([*match_labels(labels, ["0", "1"]), 0])[positions]
    for row in np.flatnonzero(flags < 0)[:1]:
        raise InputError(
            f"{table.where(row, column)}: {labels[positions[row]]!r} is not yes or no. Write true "
            "or false, or 1 or 0."
        )
    return flags == 1


def _cautious(mdp: MDP, steps: _Steps, tries: np.ndarray) -> Solution:
    eligible = tries >= np.minimum(tries.max(axis=1, keepdims=True), _ENOUGH)
    allowed, count = np.where(eligible, mdp.rewards, -np.inf), tries.ravel()
    best = replace(mdp, rewards=allowed).solve()
    # A state that was reached once or twice and never left may be where the log was cut off.
    unknown = ~tries.any(axis=1) & (np.bincount(steps.after, ~steps.done, len(tries)) < _ENOUGH)
    values = np.where(unknown, min(best.values.min(), 0), best.values)
    worths, luckiest = steps.worths(values, mdp.discount), np.full(len(count), -np.inf)
    np.maximum.at(luckiest, steps.pair, worths)
    luck = np.where(
        count > 1, luckiest - np.bincount(steps.pair, worths, len(count)) / count.clip(1), 0
    ) / (count - 1).clip(1)
    allowed = allowed - luck.reshape(tries.shape)
    allowed[unknown, 0] = values[unknown]
    return replace(mdp, rewards=allowed).solve()


def _doubts(
    mdp: MDP,
    steps: _Steps,
    tries: np.ndarray,
    best: Solution,
    values: np.ndarray,
    actions: list[str],
) -> list[str | None]:
    """Where the log is too thin to trust the action."""
    later = (
        mdp.evaluate(best.policies[1:])
        if best.policies is not None and len(best.policies) > 2
        else values * (mdp.horizon != 1)
    )
    worths, count, own = (
        steps.worths(later, mdp.discount),
        tries.ravel().clip(1),
        (np.arange(len(tries)), best.policy),
    )
    means = np.bincount(steps.pair, worths, len(count)) / count
    doubt = (
        np.bincount(steps.pair, (worths - means[steps.pair]) ** 2, len(count))
        / count
        / (count - 1).clip(1)
    ).reshape(tries.shape)
    means = np.where(tries > 0, means.reshape(tries.shape), -np.inf)
    with np.errstate(invalid="ignore"):
        threat = means - means[own][:, None] + 1.645 * np.sqrt(doubt + doubt[own][:, None])
    threat[own] = -np.inf
    notes: list[str | None] = [None] * len(tries)
    for state, rival in enumerate(threat.argmax(axis=1).tolist()):
        if (used := tries[state, best.policy[state]]) < _ENOUGH:
            notes[state] = f"too thin to trust: tried {_times(used)}"
        elif threat[state, rival] > 1e-9 * abs(values[state]):
            thin = tries[state, rival] < _ENOUGH
            notes[state] = (
                f"{'too thin to trust' if thin else 'too close to call'}: {actions[rival]}, tried "
                f"{_times(tries[state, rival])}, may be better"
            )
    return notes


def _times(count: float) -> str:
    return "once" if count == 1 else f"{count:,.0f} times"
