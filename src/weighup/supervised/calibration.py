"""From any classifier's scores to probabilities, learned on rows that the classifier did not see.

Each class's chance is a rising curve of its lead over the best other class, fitted as an additive
logistic model: Platt's sigmoid where that is enough, with bends where the data asks for them.
Scores count only in units of their own spread, so their scale does not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.data.source import Block
from weighup.distributions.categorical import Categorical
from weighup.features.splines import Term
from weighup.inference.families.classes import Binomial
from weighup.numerics.folds import deal
from weighup.supervised.additive import Additive, fit_additive

_MOST_SCORES = 100_000  # that the curve is fitted to


@dataclass(frozen=True, eq=False)
class Calibration:
    """Scores have shape (rows, classes), or for two classes one column that favours the second."""

    curve: Additive
    unit: float
    labels: np.ndarray

    @classmethod
    def of(
        cls, scores: np.ndarray, y: np.ndarray, weight: np.ndarray, unit: float, labels: np.ndarray
    ) -> "Calibration":
        """From held-out scores in their own units, and the positions `y` of the true labels."""
        step = -(-scores.size // _MOST_SCORES) | 1
        kept = (np.arange(len(y)) % step == 0) | (rare := np.bincount(y)[y] < 1000 * (step > 1))
        scores, y, weight = scores[kept], y[kept], (weight * np.where(rare, 1, step))[kept]
        count, features = scores.shape[1], _features(scores)
        bends = int(min(0.5 * len(y) ** (1 / 3), 10))
        terms = [Term.of_numbers(x, bends, direction=1) for x in features[:2]]
        if count > 1:
            terms.append(Term.of_levels(features[2], count) if count <= 100 else Term.empty())
        hits = y == (np.arange(count)[:, None] if count > 1 else 1)
        rows = Block(None, hits.ravel() * 1.0, np.tile(weight / weight.mean(), count))
        model = None
        for _ in range(2):  # scores that all but separate the classes need the further steps
            curve, model = fit_additive(terms, features, rows, Binomial(np.arange(2)), model)
        return cls(curve, unit, labels)

    def distribution(self, scores: np.ndarray) -> Categorical:
        odds = self.curve.scores(_features(scores / self.unit)).reshape(scores.shape[1], -1).T
        odds = np.hstack([-odds, odds]) if odds.shape[1] == 1 else odds
        chances = 1 / (1 + np.exp(-odds.clip(-700, 700)))
        return Categorical(chances / chances.sum(axis=1, keepdims=True), self.labels)


def _features(scores: np.ndarray) -> np.ndarray:
    """For each class and row: its score, and if there are several, its lead and its number."""
    if scores.shape[1] == 1:
        return scores.T.copy()
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    leads = scores.T - np.where(best == scores.T, second, best)
    return np.array(
        [scores.T.ravel(), leads.ravel(), np.arange(scores.shape[1]).repeat(len(scores))]
    )


def unit_of(scores: np.ndarray) -> float:
    """The scores' spread, by a measure that a few wild ones cannot move."""
    apart = np.abs(scores - np.median(scores))
    return float(np.quantile(apart, 0.75) or apart.mean() or 1.0)


def dealt_folds(y: np.ndarray, count: int, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
    """Shuffled folds with a like share of each class, however few rows a class has."""
    fold = deal(y, count, seed)
    return [
        (np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(min(count, len(y)))
    ]


def out_of_fold(
    score_all: Callable[[np.ndarray], np.ndarray], y: np.ndarray, classes: int, folds: Any
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that were tested, and their scores in units of each fold's own.

    `score_all(train)` fits to some rows and scores all. A class that it never saw scores lowest.
    """
    tested, parts = [], []
    for train, test in folds:
        seen = np.unique(y[train])
        scores = np.zeros((len(test), 1))
        if len(seen) > 1:
            everyone = score_all(train).reshape(len(y), -1)
            scores = everyone[test] / unit_of(everyone)
        if classes > 2:
            scores = np.hstack([-scores, scores]) if len(seen) == 2 > scores.shape[1] else scores
            known, scores = scores, np.full((len(test), classes), scores.min() - 1)
            scores[:, seen] = known
        tested.append(test)
        parts.append(scores)
    return np.concatenate(tested), np.concatenate(parts)
