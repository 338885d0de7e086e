"""The main job's model: one set of members for each fold, averaged, and a head.

    inputs → features (inputs, level means, specialists) → members' scores → blend → head →
    distribution

The fold models are also a jackknife: their disagreement, scaled up, is the model's uncertainty.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from weighup.distributions.base import Distribution, Plausible
from weighup.ensemble.correction import Correction
from weighup.ensemble.embedding_ridge import Specialist
from weighup.ensemble.members.base import Swapped
from weighup.features.target_encoding import level_places
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.outcomes.head import Head
from weighup.supervised.additive import Additive
from weighup.supervised.forest import Forest

_PLAUSIBLE_MODELS = 50


@dataclass(frozen=True, eq=False)
class Members:
    """What was fitted to one set of rows. `tables` are the level means of the inputs `encoded`."""

    encoded: np.ndarray
    tables: list[np.ndarray]
    models: list[Additive | Forest | Swapped]
    specialists: list[Specialist]
    contents: dict[int, Any] = field(default_factory=dict, metadata={"stored": False})

    def features(self, inputs: np.ndarray) -> np.ndarray:
        means = [
            table[:, level_places(inputs[j], table.shape[1] - 1)]
            for j, table in zip(self.encoded, self.tables, strict=True)
        ]
        scores = [
            each.scores(self.contents.get(each.input), inputs[each.input])
            for each in self.specialists
        ]
        if not means and not scores:
            return inputs
        features = np.vstack([inputs, *means, *scores])
        places = [each.input for each in self.specialists]
        features[places] = np.isnan(features[places])  # a cell's place says nothing
        return features

    def owners(self, of_inputs: np.ndarray) -> np.ndarray:
        """Each feature's column, given each input's."""
        sources = [*self.encoded, *(each.input for each in self.specialists)]
        widths = [*map(len, self.tables), *(len(each.level) for each in self.specialists)]
        return np.append(of_inputs, np.repeat(of_inputs[sources], widths))

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """Shape (members, outputs, rows)."""
        features = self.features(inputs)
        return np.array([model.scores(features) for model in self.models])


@dataclass(frozen=True, eq=False)
class Stack:
    """`weights` has an entry for each member, and none is negative."""

    folds: list[Members]
    weights: np.ndarray
    head: Head
    correction: Correction | None = None

    def reading(self, contents: dict[int, Any]) -> "Stack":
        """The stack for one batch, whose text or media have these features."""
        return (
            replace(self, folds=[replace(fold, contents=contents) for fold in self.folds])
            if contents
            else self
        )

    @property
    def known_levels(self) -> list[int]:
        """Each input's levels at the fit, if an update may have added more."""
        return self.correction.known.tolist() if self.correction else []

    def base_inputs(self, inputs: np.ndarray) -> np.ndarray:
        return self.correction.hide_new(inputs) if self.correction else inputs

    def fold_scores(self, inputs: np.ndarray) -> np.ndarray:
        """The blend of each fold's members: (folds, outputs, rows)."""
        known = self.base_inputs(inputs)
        scores = np.array(
            [np.tensordot(self.weights, fold.scores(known), 1) for fold in self.folds]
        )
        return (
            self.correction.stretch * scores + self.correction.additive.scores(inputs)
            if self.correction
            else scores
        )

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """`fold_scores` for any number of rows, on the thread pool."""
        blocks = row_blocks(inputs.shape[1], 16 * len(inputs), largest=2**22)
        parts = in_parallel(
            lambda rows: self.fold_scores(np.ascontiguousarray(inputs[:, rows])), blocks
        )
        return np.concatenate(list(parts), axis=2)

    def distribution(
        self, fold_scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray
    ) -> Distribution:
        scores = fold_scores.mean(axis=0)
        context = self.head.context(scores, self.base_inputs(inputs), offset)
        mixes = jackknife_mixes(len(fold_scores))

        def plausible(index: int, fold_scores: np.ndarray, context: np.ndarray) -> Distribution:
            return self.head.distribution(np.tensordot(mixes[index], fold_scores.T, 1), context.T)

        others = Plausible(len(mixes), plausible, (fold_scores.T, context.T))
        return replace(self.head.distribution(scores, context), plausible=others)

    def changes(self, inputs: np.ndarray, typical: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """How the scores change if one column takes its typical value: (columns, outputs, rows)."""
        outputs = self.folds[0].scores(typical[:, None]).shape[1]
        out = np.zeros((owners.max() + 1, outputs, inputs.shape[1]))
        for fold in self.folds:
            features, usual = (
                fold.features(self.base_inputs(inputs)),
                fold.features(typical[:, None])[:, 0],
            )
            for weight, model in zip(self.weights, fold.models, strict=True):
                model.add_changes(
                    features, usual, fold.owners(owners), weight / len(self.folds), out
                )
        if self.correction:
            out *= self.correction.stretch
            self.correction.additive.add_changes(inputs, typical, owners, 1.0, out)
        return out


@cache
def jackknife_mixes(folds: int) -> np.ndarray:
    """Weights on the fold models that vary as much as a model of new data would.

    The jackknife's variance is (K − 1)/K times the sum of the folds' squared deviations.
    """
    normals = np.random.default_rng(0).standard_normal((_PLAUSIBLE_MODELS // 2, folds))
    normals = np.linalg.qr(normals)[0] * np.sqrt(len(normals) * (folds - 1) / folds)
    deviations = normals - normals.mean(axis=1, keepdims=True)
    return 1 / folds + np.concatenate([deviations, -deviations])
