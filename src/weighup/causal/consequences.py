"""Finding the columns that are results of the action, such as whether an e-mail was opened.

A new case has no such value yet, and adjusting for one hides the action's effect. But a column that
*caused* the action goes with it too, and must stay. So going with the action is never enough: each
sign here is something that a cause would not show.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from weighup.causal.actions import Action, NamedAction, is_passive
from weighup.data.source import uniforms
from weighup.dataset.dataset import Dataset
from weighup.features.association import class_scores, rank_scores
from weighup.features.column_names import names_a_forerunner, words_of
from weighup.features.columns.base import Column

_MOST_ROWS = 100_000
_FULL_WEIGHT = 0.95  # the quantile of the weights from which every row is drawn
_MOST_LEVELS = 20  # of a category, that are told apart
_CHANCE = 0.001  # of finding a column that goes with a random action, in a whole table
_UNLIKELY = 20  # rows that should have differed, for it to be no accident that none did
#: By how much a squared standard score must exceed another. That is odds of about 90 to 1.
_DECISIVE = 9.0
_AFTERWARDS = words_of("opened clicked redeemed responded converted complied after post followup")
_BEFOREHAND = words_of("before pre last past earlier ever history code office")


@dataclass(frozen=True, eq=False)
class _Candidate:
    """`values` has NaN for a blank. `scores` are standardised numbers: (rows, any)."""

    name: str
    values: np.ndarray
    scores: np.ndarray
    levels: list[str]

    def is_nothing(self, value: float) -> bool:
        """Whether a value is 0, or a level such as "no"."""
        if self.levels and not np.isnan(value):
            return is_passive(self.levels[int(value)])
        return bool(value == 0)

    @property
    def is_usual(self) -> np.ndarray:
        """Marks the rows that have its commonest value."""
        places = np.unique(self.values, return_inverse=True)[1]
        return places == np.bincount(places).argmax()


@dataclass(frozen=True)
class Consequences:
    """`results` says for each such column why it is one. The action went with the `suspects`, which
    stay, and with no other column."""

    results: dict[str, str]
    suspects: list[str]


def find_consequences(
    action: Action,
    dataset: Dataset,
    columns: list[Column],
    logged: np.ndarray | None,
    weight: np.ndarray,
) -> Consequences:
    """`logged` has each row's known chance of its action, if there is one, and `weight` how many
    cases it stands for in real life."""
    rows = _even_sample(weight)
    taken = action.read(dataset.table)[rows]
    is_named = isinstance(action, NamedAction)
    done = class_scores(taken) if is_named else rank_scores(taken)
    candidates = [_candidate(column, dataset, rows) for column in columns]
    candidates = [each for each in candidates if each.scores.size]
    level = _CHANCE / max(len(candidates), 1)
    linked = [each for each in candidates if _chance_if_unrelated(each.scores, done) < level]
    balanced = [each for each in candidates if each not in linked]
    unvouched = [each for each in linked if each.name not in dataset.roles.keep]

    is_lottery = _is_lottery(taken, None if logged is None else logged[rows])
    results = {}
    for each in unvouched:
        if sign := _plain_sign(each, action, taken, done):
            results[each.name] = sign
        elif is_lottery:
            results[each.name] = "it differs between actions that were dealt out by chance"

    # The rest of the signs hold only if the log is an experiment without the columns that show one.
    others = [each for each in linked if each.name not in results]
    found = {
        each.name: sign
        for each in others
        if each in unvouched
        and (sign := _sign_in_experiment(each, balanced, done, dataset.y[rows]))
    }
    if len(found) == len(others):
        results |= found
    return Consequences(results, [each.name for each in unvouched if each.name not in results])


def _even_sample(weight: np.ndarray) -> np.ndarray:
    """Rows drawn in proportion to their weights.

    In a table that favours one outcome, every cause of that outcome goes with the action.
    """
    chances = weight / np.quantile(weight, _FULL_WEIGHT)
    rows = np.flatnonzero(uniforms(0, 0, len(weight)) < chances)
    return rows[:: 1 + len(rows) // _MOST_ROWS]


def _candidate(column: Column, dataset: Dataset, rows: np.ndarray) -> _Candidate:
    values = column.read(dataset.table, column.name).values[rows]
    is_blank = np.isnan(values)
    if column.has_features:  # only whether there is any text or picture can be judged here
        values = np.where(is_blank, np.nan, 1.0)
    candidate = _Candidate(column.name, values, np.empty((len(values), 0)), column.level_names)
    if column.level_count:
        places = np.unique(values, return_inverse=True)[1]
        common = np.argsort(-np.bincount(places), kind="stable")[:_MOST_LEVELS]
        features = places[:, None] == common
    else:
        filled = np.where(is_blank, np.nanmedian(values) if not is_blank.all() else 0, values)
        ranks = np.searchsorted(np.sort(filled), filled) / len(filled)
        features = np.column_stack([ranks, is_blank, candidate.is_usual])
    # A flag that few rows have is too far from normal for a test.
    features = features[:, features.var(axis=0) * len(values) > 0.05 * _UNLIKELY]
    return replace(candidate, scores=_whitened(features.astype(float)))


def _whitened(features: np.ndarray) -> np.ndarray:
    centred = features - features.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances > 1e-9
    return centred @ (axes[:, kept] / np.sqrt(variances[kept]))


def _chance_if_unrelated(scores: np.ndarray, done: np.ndarray) -> float:
    products = scores.T @ done / np.sqrt(len(done))
    return float(chdtrc(products.size, (products**2).sum()))


def _plain_sign(column: _Candidate, action: Action, taken: np.ndarray, done: np.ndarray) -> str:
    if isinstance(action, NamedAction):
        by_action = [column.values[taken == place] for place in range(len(action.names))]
        is_fixed = [len(np.unique(values)) == 1 for values in by_action]
        if all(is_fixed):
            return "it only repeats the action"
        for place, values in enumerate(by_action):
            if not is_fixed[place]:
                continue
            is_blank = bool(np.isnan(values[0]))
            same = np.isnan(column.values) if is_blank else column.values == values[0]
            is_telling = len(values) * (1 - same[taken != place].mean()) >= _UNLIKELY
            # One value under an action that does something may be what makes a case eligible.
            is_idle = place == action.passive or (
                action.passive is None and column.is_nothing(values[0])
            )
            if is_telling and (is_blank or is_idle):
                state = "blank" if is_blank else "the same"
                return f"it is {state} for every case that got {action.names[place]!r}"
    elif np.square(column.scores.T @ done / len(done)).sum() > 0.998:
        return "it only repeats the action"
    words = words_of(column.name)
    if words & _AFTERWARDS and not (words & _BEFOREHAND or names_a_forerunner(column.name)):
        return "it differs between the actions, and its name says that it came afterwards"
    return ""


def _is_lottery(taken: np.ndarray, logged: np.ndarray | None) -> bool:
    """Whether the logged chances were the same for every case."""
    if logged is None or logged.max() == 1:
        return False
    return not any(np.ptp(logged[taken == value]) for value in np.unique(taken))


def _sign_in_experiment(
    column: _Candidate, balanced: list[_Candidate], done: np.ndarray, y: np.ndarray
) -> str:
    if not balanced:
        return ""
    is_usual = column.is_usual
    for side, other in ((is_usual, ~is_usual), (~is_usual, is_usual)):
        is_settled = side.any() and other.any() and not np.ptp(y[side])
        if is_settled and side.sum() * np.mean(y[other] != y[side][0]) >= _UNLIKELY:
            return "it differs between the actions, and is a step on the way to the outcome"
    if _is_collider(column, np.hstack([each.scores for each in balanced]), done):
        return (
            "it follows from both the action and the other columns, which did not sway the action"
        )
    return ""


def _is_collider(column: _Candidate, others: np.ndarray, done: np.ndarray) -> bool:
    """Whether the action is unrelated to the other columns, but related to them given this one.

    If the column had caused the action, it would be the other way round.
    """
    rows = len(done)
    axes, _, combinations = np.linalg.svd(column.scores.T @ done, full_matrices=False)
    own, action = column.scores @ axes[:, 0], done @ combinations[0]
    others = _whitened(others)
    predicted = others @ (others.T @ own / rows)
    if predicted @ predicted < 10 * others.shape[1]:  # chance alone predicts a good part of that
        return False
    r = np.corrcoef([action, predicted, own])
    partial = (r[0, 1] - r[0, 2] * r[1, 2]) ** 2 / max(
        (1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2), 1e-12
    )
    return bool(rows * r[0, 1] ** 2 < 6 and rows * (partial - r[0, 1] ** 2) > _DECISIVE)
