"""A scoring plan of curves and trees, laid out for scoring one case in one compiled call."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from weighup.ensemble.derived_features import OPERATIONS, combine
from weighup.ensemble.fold_features import FoldFeatures
from weighup.ensemble.row_trees import RowTrees, add_tree_scores
from weighup.ensemble.scoring_plan import ScoringPlan
from weighup.features.splines import add_interpolated
from weighup.numerics.jit import bound_kernel, jit, jit_inner
from weighup.supervised.additive import Additive
from weighup.supervised.forest import Forest


class _Placed(NamedTuple):
    """Curves or trees with their weight, their features' places, and the fold that they add to."""

    model: Any
    weight: float
    places: np.ndarray
    fold: int


class _Curve(NamedTuple):
    """One feature's curve, whose `values` are added to the flat scores from `first_score` on."""

    feature: int
    first_score: int
    knots: np.ndarray
    values: np.ndarray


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
        self._curves = _lay_out_curves(curves, len(plan.folds), outputs)
        forests = [each for each in placed if isinstance(each.model, Forest)]
        self._trees = RowTrees.of(
            [(each.model, each.weight, each.places, each.fold * outputs) for each in forests]
        )

    @staticmethod
    def suits(plan: ScoringPlan) -> bool:
        return plan.is_lowered and not plan.folds[0].features.ridges

    def bound(self) -> tuple[np.ndarray, np.ndarray, Callable[[], None]]:
        """One thread's features, whose start takes the inputs; its folds' scores; and the call."""
        features = np.full(self._size, np.nan)
        scores = np.empty(self._intercepts.shape)
        model = (*self._lookups, self._derived, *self._curves, *self._trees, self._intercepts)
        scratch = (features, *self._trees.scratch(self._size), scores.reshape(1, -1))
        return features, scores[:-1], bound_kernel(_score, *model, *scratch)


def _lookup_count(features: FoldFeatures) -> int:
    typical = [each for each in features.derived if each.table is not None]
    return sum(map(len, features.tables)) + len(typical)


def _end_to_end(parts: list[np.ndarray], padding: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each part starts, and all of them in one array, which the `padding` keeps non-empty."""
    return np.cumsum([0, *map(len, parts)]), np.concatenate([*parts, padding])


def _lay_out_curves(models: list[_Placed], folds: int, outputs: int) -> tuple[np.ndarray, ...]:
    """The curves that several folds have with the same knots, and then the others.

    The former are interpolated once, from a table with every fold's columns. Flat curves are left
    out.
    """
    alike: dict[tuple[int, bytes], list[_Curve]] = {}
    for model, weight, places, fold in models:
        starts = [0, *model.ends[:-1]]
        for j, (first, last) in enumerate(zip(starts, model.ends, strict=True)):
            own = model.values[first + j : last + j + 1]
            if own.any():
                curve = _Curve(places[j], fold * outputs, model.knots[first:last], weight * own)
                alike.setdefault((curve.feature, curve.knots.tobytes()), []).append(curve)

    shared, single = [], []
    for curves in alike.values():
        if len(curves) == 1:
            single += curves
            continue
        table = np.zeros((len(curves[0].values), folds * outputs))
        for curve in curves:
            table[:, curve.first_score : curve.first_score + outputs] += curve.values
        shared.append(curves[0]._replace(first_score=0, values=table))
    return *_joined(shared, folds * outputs), *_joined(single, outputs)


def _joined(curves: list[_Curve], width: int) -> tuple[np.ndarray, ...]:
    """Each curve's feature, first score and first knot, and where the last ends; knots; values."""
    places = np.zeros((len(curves) + 1, 3), np.intp)
    places[:-1, 0] = [each.feature for each in curves]
    places[:-1, 1] = [each.first_score for each in curves]
    places[:, 2], knots = _end_to_end([each.knots for each in curves], np.zeros(1))
    _, values = _end_to_end([each.values for each in curves], np.zeros((1, width)))
    return places, knots, values


@jit
def _score(
    known: np.ndarray,
    sources: np.ndarray,
    table_ends: np.ndarray,
    tables: np.ndarray,
    derived: np.ndarray,
    shared_curves: np.ndarray,
    shared_knots: np.ndarray,
    shared_values: np.ndarray,
    curves: np.ndarray,
    knots: np.ndarray,
    values: np.ndarray,
    nodes: np.ndarray,
    groups: np.ndarray,
    leaf_values: np.ndarray,
    intercepts: np.ndarray,
    features: np.ndarray,
    readings: np.ndarray,
    lists: np.ndarray,
    scores: np.ndarray,
) -> None:
    """`scores` is one row, of each fold's outputs in turn. The last are the correction's."""
    inputs = len(known)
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

    folds, outputs = intercepts.shape
    for fold in range(folds):
        for k in range(outputs):
            scores[0, fold * outputs + k] = intercepts[fold, k]
    _add_curves(shared_curves, shared_knots, shared_values, features, scores)
    _add_curves(curves, knots, values, features, scores)
    add_tree_scores(nodes, groups, leaf_values, features, readings, lists, scores[0])
    for fold in range(folds - 1):
        for k in range(outputs):
            scores[0, fold * outputs + k] += scores[0, (folds - 1) * outputs + k]


@jit_inner
def _add_curves(
    curves: np.ndarray,
    knots: np.ndarray,
    values: np.ndarray,
    features: np.ndarray,
    scores: np.ndarray,
) -> None:
    for c in range(len(curves) - 1):
        j = curves[c, 0]
        first = curves[c, 2]
        last = curves[c + 1, 2]
        table = values[first + c : last + c + 1]
        add_interpolated(features[j : j + 1], knots[first:last], table, scores, curves[c, 1])
