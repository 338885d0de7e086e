"""A scoring plan of curves and trees, laid out for scoring one case in one compiled call.

The case walks down all the trees together, a level at a time, so that no step waits for the last.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from weighup.ensemble.derived_features import OPERATIONS, combine
from weighup.ensemble.fold_features import FoldFeatures
from weighup.ensemble.scoring_plan import ScoringPlan
from weighup.features.splines import add_interpolated
from weighup.numerics.jit import jit
from weighup.supervised.additive import Additive
from weighup.supervised.forest import Forest


class _Placed(NamedTuple):
    """Curves or trees with their weight, their features' places, and the fold that they add to."""

    model: Any
    weight: float
    places: np.ndarray
    fold: int


class RowScorer:
    """Its features are the inputs, the inputs as the folds know them, look-ups and derived ones.

    An update's correction is scored as one more fold, which is then added to the others.
    """

    def __init__(self, plan: ScoringPlan, inputs: int) -> None:
        placed: list[_Placed] = []
        sources: list[int] = []  # each look-up's input
        tables: list[np.ndarray] = []
        derived: list[tuple[int, int, int]] = []  # each one's operation and its operands' places

        def look_up(place: int, table: np.ndarray) -> int:
            sources.append(place)
            tables.append(table)
            return 2 * inputs + len(tables) - 1

        first_derived = 2 * inputs + sum(_lookup_count(fold.features) for fold in plan.folds)
        for number, fold in enumerate(plan.folds):
            places = list(range(inputs, 2 * inputs))
            for place, table in zip(fold.features.encoded, fold.features.tables, strict=True):
                places += [look_up(inputs + place, means) for means in table]
            for feature in fold.features.derived:
                operation = list(OPERATIONS).index(feature.operation)
                right = places[feature.right]
                if feature.table is not None:
                    right = look_up(right, feature.table)
                derived.append((operation, places[feature.left], right))
                places.append(first_derived + len(derived) - 1)
            own = np.array(places)
            placed += [_Placed(part.model, part.weight, own, number) for part in fold.parts]
        if plan.correction is not None:
            placed.append(_Placed(plan.correction, 1.0, np.arange(inputs), len(plan.folds)))

        self._size = first_derived + len(derived)
        self._derived = np.array(derived, np.intp).reshape(-1, 3)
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
        self._trees = _lay_out_trees(forests, outputs)

    @staticmethod
    def suits(plan: ScoringPlan) -> bool:
        return plan.is_lowered and not plan.folds[0].features.ridges

    def bound(self) -> tuple[np.ndarray, np.ndarray, Callable[[], None]]:
        """One thread's features, whose start takes the inputs; its folds' scores; and the call."""
        features = np.full(self._size, np.nan)
        scores = np.empty(self._intercepts.shape)
        walks = np.empty((2, len(self._trees[-1])), np.int64)
        model = (*self._lookups, self._derived, *self._curves, *self._trees, self._intercepts)
        arguments = (*model, features, walks, scores)
        _score(*arguments)  # so that the kernel is loaded before any case waits on it
        return features, scores[:-1], lambda: _score(*arguments)


def _lookup_count(features: FoldFeatures) -> int:
    typical = [each for each in features.derived if each.table is not None]
    return sum(map(len, features.tables)) + len(typical)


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


def _lay_out_trees(models: list[_Placed], outputs: int) -> tuple[np.ndarray, ...]:
    """All the forests as one, whose nodes are numbered as in `Forest.links`.

    Each split has a threshold, and a row of `splits`: its children, its feature, and whether a
    missing value goes right. Each leaf has a row of `leaves`: its first slot in the flattened
    scores, and where its weighted values start. A last row says where they all end.
    """
    splits = [np.empty((0, 4), np.int64)]
    thresholds = [np.empty(0)]
    slots = [np.empty(0, np.int64)]
    widths = [np.zeros(1, np.int64)]
    values = [np.empty(0)]
    roots = [np.empty(0, np.int64)]
    for forest, weight, places, fold in models:
        splits_before = sum(map(len, splits))
        leaves_before = sum(map(len, slots))
        own_roots, children = (
            np.where(nodes < 0, nodes - leaves_before, nodes + splits_before)
            for nodes in forest.links
        )
        roots.append(own_roots)
        splits.append(np.column_stack([children, places[forest.feature], forest.missing_right]))
        thresholds.append(forest.threshold)
        slots.append(fold * outputs + np.repeat(forest.first_output, forest.sizes + 1))
        widths.append(np.full(*forest.values.shape))
        values.append(weight * forest.values.ravel())

    leaves = np.column_stack([np.concatenate([*slots, [0]]), np.concatenate(widths).cumsum()])
    return (
        np.concatenate(splits).astype(np.int32),
        np.concatenate(thresholds),
        leaves.astype(np.uint32),
        np.concatenate(values),
        np.concatenate(roots),
    )


@jit
def _score(
    known: np.ndarray,
    sources: np.ndarray,
    table_ends: np.ndarray,
    tables: np.ndarray,
    derived: np.ndarray,
    curves: np.ndarray,
    knot_ends: np.ndarray,
    knots: np.ndarray,
    values: np.ndarray,
    splits: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    leaf_values: np.ndarray,
    roots: np.ndarray,
    intercepts: np.ndarray,
    features: np.ndarray,
    walks: np.ndarray,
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
    first_derived = 2 * inputs + len(sources)
    for k in range(len(derived)):
        value = combine(derived[k, 0], features[derived[k, 1]], features[derived[k, 2]])
        features[first_derived + k] = value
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
    _walk(splits, thresholds, roots, features, walks[0], walks[1])
    for t in range(len(roots)):
        leaf = np.uint64(walks[1, t])
        first = leaves[leaf, 1]
        for k in range(leaves[leaf + np.uint64(1), 1] - first):
            scores.flat[leaves[leaf, 0] + k] += leaf_values[first + k]
    for row in range(len(scores) - 1):
        for k in range(outputs):
            scores[row, k] += scores[-1, k]


@jit
def _walk(
    splits: np.ndarray,
    thresholds: np.ndarray,
    roots: np.ndarray,
    features: np.ndarray,
    nodes: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Write the leaves that a case has `reached`, in the order in which it gets to them.

    `nodes` is scratch space for its place in each tree that it is still in.
    """
    walking = np.uint64(0)
    arrived = np.uint64(0)
    for t in range(len(roots)):
        nodes[walking] = roots[t]
        reached[arrived] = ~roots[t]
        walking += np.uint64(roots[t] >= 0)
        arrived += np.uint64(roots[t] < 0)
    while walking:
        before = walking
        walking = np.uint64(0)
        for j in range(before):
            split = np.uint64(nodes[j])
            x = features[np.uint32(splits[split, 2])]
            goes_right = (x > thresholds[split]) | ((x != x) & (splits[split, 3] != 0))
            child = splits[split, np.uint64(goes_right)]
            # Both lists are written to, and only one grows, so there is no branch to mispredict.
            nodes[walking] = child
            reached[arrived] = ~child
            walking += np.uint64(child >= 0)
            arrived += np.uint64(child < 0)
