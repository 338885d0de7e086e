"""A stack of curves and trees, laid out for scoring one case in one compiled call.

Each feature's splits are sorted by threshold, so a case applies only those that it passes. This is
QuickScorer's own order, where `forest` turns it round to put many rows in the vector lanes.
"""

from typing import Any

import numpy as np

from weighup.ensemble.stack import Stack
from weighup.features.splines import add_interpolated
from weighup.numerics.jit import jit
from weighup.numerics.simd import trailing_zeros
from weighup.supervised.additive import Additive
from weighup.supervised.forest import Forest


class FlatStack:
    """Its features are the inputs, the inputs as the stack knows them, and all the level means."""

    def __init__(self, stack: Stack, inputs: int) -> None:
        self.folds, self.outputs = len(stack.folds), len(stack.folds[0].models[0].intercept)  # type: ignore[union-attr]
        self._curves: list[tuple[int, int, np.ndarray, np.ndarray]] = []
        self._trees: list[tuple[np.ndarray, ...]] = []
        self._level, sources, tables = np.zeros((self.folds + 1, self.outputs)), list[int](), []
        stretch = stack.correction.stretch if stack.correction else 1.0
        for number, fold in enumerate(stack.folds):
            first = 2 * inputs + len(sources)
            sources += [
                inputs + j
                for j, table in zip(fold.encoded, fold.tables, strict=True)
                for _ in table
            ]
            tables += [row for table in fold.tables for row in table]
            places = np.r_[inputs + np.arange(inputs), np.arange(first, 2 * inputs + len(sources))]
            for weight, model in zip(stretch * stack.weights, fold.models, strict=True):
                self._add(model, weight, places, number)
        if stack.correction:
            self._add(stack.correction.additive, 1.0, np.arange(inputs), self.folds)
        self.size = 2 * inputs + len(sources)
        known = np.array(stack.known_levels or [0] * inputs, dtype=float)
        self._means = (
            np.where(known > 0, known, np.inf),
            np.array(sources, np.intp),
            *_runs(tables, np.zeros(1)),
        )
        owners, features, knots, values = ([curve[k] for curve in self._curves] for k in range(4))
        self._lines = (
            np.array([owners, features], np.intp),
            *_runs(knots, np.zeros(1)),
            _runs(values, np.zeros((1, self.outputs)))[1],
        )
        self._forest = self._sorted_splits()
        self.trees = len(self._forest[-1])

    @staticmethod
    def suits(stack: Stack) -> bool:
        return all(
            isinstance(m, Additive | Forest) and not fold.specialists
            for fold in stack.folds
            for m in fold.models
        )

    def _add(self, model: Any, weight: float, places: np.ndarray, owner: int) -> None:
        self._level[owner] += weight * model.intercept
        if isinstance(model, Forest):
            slots = owner * self.outputs + np.arange(len(model.leaves)) % self.outputs
            self._trees.append(
                (
                    places[model.feature],
                    model.threshold,
                    model.missing_right,
                    model.survivors,
                    weight * model.leaves,
                    slots,
                )
            )
            return
        for j, (first, last) in enumerate(zip([0, *model.ends], model.ends, strict=False)):
            if (values := model.values[first + j : last + j + 1]).any():
                self._curves.append((owner, places[j], model.knots[first:last], weight * values))

    def _sorted_splits(self) -> tuple[np.ndarray, ...]:
        splits = max((part[0].shape[1] for part in self._trees), default=0)
        parts = [[np.empty(0, kind)] for kind in (np.intp, float, bool, np.uint64, np.intp)]
        leaves, slots = [np.empty((0, splits + 1))], [np.empty(0, np.intp)]
        for *nodes, values, own in self._trees:
            real = nodes[3] != np.uint64(2**64 - 1)
            for gathered, part in zip(
                parts,
                [*(node[real] for node in nodes), sum(map(len, slots)) + real.nonzero()[0]],
                strict=True,
            ):
                gathered.append(part)
            leaves.append(np.pad(values, ((0, 0), (0, splits + 1 - values.shape[1]))))
            slots.append(own)
        feature, threshold, right, survivors, tree = map(np.concatenate, parts)
        order = np.lexsort((threshold, feature))
        ends = feature[order].searchsorted(np.arange(self.size + 1))
        return (
            ends,
            threshold[order],
            right[order],
            survivors[order],
            tree[order].astype(np.uint32),
            np.concatenate(leaves),
            np.concatenate(slots),
        )

    def bound(self) -> tuple[np.ndarray, np.ndarray, Any]:
        """One thread's features, whose start takes the inputs; its fold scores; and the call."""
        features, scores = np.empty(self.size), np.empty((self.folds + 1, self.outputs))
        arguments = (
            *self._means,
            *self._lines,
            *self._forest,
            self._level,
            features,
            np.empty(self.trees, np.uint64),
            scores,
        )
        _score(*arguments[:-3], np.full(self.size, np.nan), *arguments[-2:])
        return features, scores[:-1], lambda: _score(*arguments)


def _runs(parts: Any, nothing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.cumsum([0, *map(len, parts)]), np.concatenate([*parts, nothing])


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
    level: np.ndarray,
    features: np.ndarray,
    possible: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The last row of `scores` is the correction, and is added to the others."""
    inputs, outputs = len(known), scores.shape[1]
    for j in range(inputs):
        features[inputs + j] = features[j] if features[j] < known[j] else np.nan
    for k in range(len(sources)):
        code, last = features[sources[k]], table_ends[k + 1] - 1
        features[2 * inputs + k] = tables[
            min(table_ends[k] + int(code), last) if code >= 0 else last
        ]
    for row in range(len(scores)):
        for k in range(outputs):
            scores[row, k] = level[row, k]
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
