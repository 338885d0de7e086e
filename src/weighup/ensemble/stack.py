"""The stacked model as it is stored: members for each fold, their weights, and a head."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from weighup.dataset.batch import Embeddings
from weighup.ensemble.correction import Correction
from weighup.ensemble.fold_features import FoldFeatures
from weighup.ensemble.members.base import Member
from weighup.ensemble.noise import Noise
from weighup.ensemble.scoring_plan import FoldPlan, Part, ScoringPlan
from weighup.outcomes.head import Head


@dataclass(frozen=True, eq=False)
class FoldModel:
    """What was fitted to one set of cases."""

    features: FoldFeatures
    members: list[Member]

    def scores(self, inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        """Each member's own, before any blend: (members, outputs, rows)."""
        features = self.features.of(inputs, embeddings)
        return np.array([member.scores(features) for member in self.members])


@dataclass(frozen=True, eq=False)
class Stack:
    """`weights` has an entry for each member, and none is negative."""

    folds: list[FoldModel]
    weights: np.ndarray
    head: Head
    correction: Correction | None = None
    #: The model's uncertainty, if the folds are too few to be a jackknife.
    noise: Noise | None = None
    #: Whether its plan is laid out for single cases.
    by_rows: bool = field(default=False, kw_only=True, metadata={"stored": False})

    def for_single_cases(self) -> "Stack":
        return replace(self, by_rows=True)

    def with_horizon(self, within: float) -> "Stack":
        return replace(self, head=self.head.with_horizon(within))

    @cached_property
    def plan(self) -> ScoringPlan:
        if not self.by_rows:
            return self._batch_plan()
        from weighup.ensemble.row_plan import RowPlan  # whose kernels a batch does not need

        return RowPlan.of(self._batch_plan())

    def _batch_plan(self) -> ScoringPlan:
        correction = self.correction
        weights = self.weights * (correction.stretch if correction else 1.0)
        folds = []
        for fold in self.folds:
            weighted = zip(weights.tolist(), fold.members, strict=True)
            parts = [Part(weight, member.lowered()) for weight, member in weighted]
            parts[1:] = [part for part in parts[1:] if part.weight]
            folds.append(FoldPlan(fold.features, parts))
        if correction is None:
            return ScoringPlan(folds, self.head, noise=self.noise)
        return ScoringPlan(folds, self.head, correction.additive, correction.known, self.noise)
