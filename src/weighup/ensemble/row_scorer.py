"""A scoring plan of curves and trees, laid out for scoring one case in one compiled call.

Each feature's splits are sorted by threshold, so a case applies only those that it passes. This is
QuickScorer's own order, where `Forest` turns it round to put many rows in the vector lanes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from weighup.ensemble.scoring_plan import ScoringPlan
from weighup.features.splines import add_interpolated
from weighup.numerics.jit import jit
from weighup.numerics.simd import trailing_zeros
from weighup.supervised.additive import Additive
from weighup.supervised.forest import Forest

_ALL_LEAVES = np.uint64(2**64 - 1)


class _Placed(NamedTuple):
    """Curves or trees with their weight, their features' places, and the fold that they add to."""

    model: Any
    weight: float
    places: np.ndarray
    fold: int


class RowScorer:
    """Its features are the inputs, the inputs as the folds know them, and all the level means.

    An update's correction is scored as one more fold, which is then added to the others.
    """

    def __init__(self, plan: ScoringPlan, inputs: int) -> None:
        placed: list[_Placed] = []
        sources: list[int] = []  # each level mean's input
        tables: list[np.ndarray] = []
        for number, fold in enumerate(plan.folds):
            first_mean = 2 * inputs + len(sources)
            for place, table in zip(fold.features.encoded, fold.features.tables, strict=True):
                sources += [inputs + place] * len(table)
                tables += list(table)
            places = np.r_[inputs : 2 * inputs, first_mean : 2 * inputs + len(sources)]
            placed += [_Placed(part.model, part.weight, places, number) for part in fold.parts]
        if plan.correction is not None:
            placed.append(_Placed(plan.correction, 1.0, np.arange(inputs), len(plan.folds)))

        self._size = 2 * inputs + len(sources)
        outputs = len(placed[0].model.intercept)
        self._intercepts = np.zeros((len(plan.folds) + 1, outputs))
        for each in placed:
            self._intercepts[each.fold] += each.weight * each.model.intercept

        known = np.zeros(inputs) if plan.known_levels is None else plan.known_levels
        limits = np.where(known > 0, known, np.inf)
        self._lookups = (limits, np.array(sources, np.intp), *_end_to_end(tables, np.zeros(1)))
        curves = [each for each in placed if isinstance(each.model, Additive)]
        self._curves = _lay_out_curves(curves, outputs)
        forests = [each for each in placed if isinstance(each.model, Forest)]
        self._trees = _lay_out_trees(forests, outputs, self._size)

    @staticmethod
    def suits(plan: ScoringPlan) -> bool:
        return plan.is_lowered and not plan.folds[0].features.ridges

    def bound(self) -> tuple[np.ndarray, np.ndarray, Callable[[], None]]:
        """One thread's features, whose start takes the inputs; its folds' scores; and the call."""
        features = np.full(self._size, np.nan)
        scores = np.empty(self._intercepts.shape)
        possible = np.empty(len(self._trees[-1]), np.uint64)
        model = (*self._lookups, *self._curves, *self._trees, self._intercepts)
        arguments = (*model, features, possible, scores)
        _score(*arguments)  # so that the kernel is loaded before any case waits on it
        return features, scores[:-1], lambda: _score(*arguments)


def _end_to_end(parts: list[np.ndarray], padding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each part starts, and all of them in one array, which the `padding` keeps non-empty."""
    return np.cumsum([0, *map(len, parts)]), np.concatenate([*parts, padding])


def _lay_out_curves(models: list[_Placed], outputs: int) -> tuple[np.ndarray, ...]:
    """Each curve's fold and feature, its knots and its values. Flat curves are left out."""
    folds, features, knots, values = [], [], [], []
    for model, weight, places, fold in models:
        starts = [0, *model.ends[:-1]]
        for j, (first, last) in enumerate(zip(starts, model.ends, strict=True)):
            own = model.values[first + j : last + j + 1]
            if own.any():
                folds.append(fold)
                features.append(places[j])
                knots.append(model.knots[first:last])
                values.append(weight * own)
    knot_starts, all_knots = _end_to_end(knots, np.zeros(1))
    _, all_values = _end_to_end(values, np.zeros((1, outputs)))
    return np.array([folds, features], np.intp), knot_starts, all_knots, all_values


def _lay_out_trees(models: list[_Placed], outputs: int, features: int) -> tuple[np.ndarray, ...]:
    """All the splits, by feature and threshold, and each tree's leaves and slot in the scores."""
    most_leaves = max((each.model.leaves.shape[1] for each in models), default=1)
    splits = [tuple(np.empty(0, kind) for kind in (np.intp, float, bool, np.uint64, np.intp))]
    leaves = [np.empty((0, most_leaves))]
    slots = [np.empty(0, np.intp)]
    for forest, weight, places, fold in models:
        real = forest.survivors != _ALL_LEAVES  # the others pad a small tree
        trees = sum(map(len, slots)) + real.nonzero()[0]
        nodes = places[forest.feature], forest.threshold, forest.missing_right, forest.survivors
        splits.append((*(node[real] for node in nodes), trees))
        padding = most_leaves - forest.leaves.shape[1]
        leaves.append(np.pad(weight * forest.leaves, ((0, 0), (0, padding))))
        slots.append(fold * outputs + np.arange(len(forest.leaves)) % outputs)

    feature, threshold, right, survivors, tree = map(np.concatenate, zip(*splits, strict=True))
    order = np.lexsort((threshold, feature))
    return (
        feature[order].searchsorted(np.arange(features + 1)),
        threshold[order],
        right[order],
        survivors[order],
        tree[order].astype(np.uint32),
        np.concatenate(leaves),
        np.concatenate(slots),
    )


@jit
def _score(
    known: np.ndarray,
    sources: np.ndarray,
    table_ends: np.ndarray,
    tables: np.ndarray,
    curves: np.ndarray,
    knot_ends: np.ndarray,
    knots: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
    threshold: np.ndarray,
    missing_right: np.ndarray,
    survivors: np.ndarray,
    tree: np.ndarray,
    leaves: np.ndarray,
    slots: np.ndarray,
    intercepts: np.ndarray,
    features: np.ndarray,
    possible: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The last row of `scores` is the correction, and is added to the others."""
    inputs, outputs = len(known), scores.shape[1]
    for j in range(inputs):
        features[inputs + j] = features[j] if features[j] < known[j] else np.nan
    for k in range(len(sources)):
        code = features[sources[k]]
        unseen = table_ends[k + 1] - 1
        entry = min(table_ends[k] + int(code), unseen) if code >= 0 else unseen
        features[2 * inputs + k] = tables[entry]
    for row in range(len(scores)):
        for k in range(outputs):
            scores[row, k] = intercepts[row, k]
    for c in range(curves.shape[1]):
        owner, j, first, last = curves[0, c], curves[1, c], knot_ends[c], knot_ends[c + 1]
        add_interpolated(
            features[j : j + 1],
            knots[first:last],
            values[first + c : last + c + 1],
            scores[owner : owner + 1],
            0,
        )
    for t in range(len(possible)):
        possible[t] = np.uint64(2**64 - 1)
    for j in range(len(features)):
        x = features[j]
        for s in range(np.uintp(ends[j]), np.uintp(ends[j + 1])):
            if x <= threshold[s]:
                break
            if x == x or missing_right[s]:
                possible[tree[s]] &= survivors[s]
    for t in range(len(possible)):
        scores.flat[slots[t]] += leaves[t, trailing_zeros(possible[t])]
    for row in range(len(scores) - 1):
        for k in range(outputs):
            scores[row, k] += scores[-1, k]
