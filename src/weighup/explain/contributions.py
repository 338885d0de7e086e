"""Which columns speak most for a case's action, found by swapping each for its usual value."""

from dataclasses import dataclass, fields

import numpy as np

from weighup.dataset.batch import Embeddings, inputs_of, owners
from weighup.ensemble.scoring_plan import ScoringPlan
from weighup.explain.contrast import Contrast
from weighup.features.columns.base import Column
from weighup.outcomes.base import Outcome
from weighup.outcomes.head import SwappedContexts

_SPARE = 1  # further columns checked exactly, where a score's change only roughly ranks them


def usual_inputs(columns: list[Column]) -> np.ndarray:
    return inputs_of(columns, [column.usual for column in columns])


@dataclass(frozen=True, eq=False)
class Contributions:
    """The strongest columns of each row: reasons as data. Every array has shape (ranks, rows).

    `now` is the chance of the class `about`, or a number's mean, and `without` what it would be
    with the `column`'s usual value. They are equal where a row has no more reasons. `quantity` is
    how much the column moved the quantity, if the action is one and the column bears on the spread.
    """

    column: np.ndarray
    about: np.ndarray
    now: np.ndarray
    without: np.ndarray
    quantity: np.ndarray

    @classmethod
    def joined(cls, blocks: list["Contributions"]) -> "Contributions":
        names = [field.name for field in fields(cls)]
        return cls(*(np.hstack([getattr(block, name) for block in blocks]) for name in names))


class Explainer:
    """Finds the `Contributions` of any rows, for one model."""

    def __init__(self, plan: ScoringPlan, columns: list[Column], outcome: Outcome) -> None:
        self.plan = plan
        self.outcome = outcome
        self.usual = usual_inputs(columns)
        self.owners = owners(columns)

    def strongest(
        self,
        inputs: np.ndarray,
        embeddings: Embeddings,
        offset: np.ndarray,
        scores: np.ndarray,
        contrast: Contrast | None,
        count: int,
    ) -> Contributions:
        """Without a `contrast`, they are the columns that moved the prediction most either way."""
        head = self.plan.head
        rows = np.arange(inputs.shape[1])
        changes = self.plan.changes(inputs, embeddings, self.usual, self.owners)
        known = self.plan.known_inputs(inputs)
        context = head.context(scores, known, offset)
        swapped = head.swapped_contexts(scores, known, context, self.usual, self.owners)

        candidates = self._candidates(changes, swapped, contrast, count)
        beliefs = [head.distribution(scores, context)]
        for column in candidates:
            moved = scores + changes[column, :, rows].T
            beliefs.append(head.distribution(moved, swapped.context(column, moved)))
        means = np.array([belief.mean().reshape(len(rows), -1) for belief in beliefs])
        moves = means[0] - means[1:]  # (candidates, rows, classes or 1)

        quantity = np.zeros(candidates.shape)
        if contrast is None:
            pushes = np.abs(moves)
            strength = pushes.max(axis=2)
        elif contrast.levels is None:
            pushes = moves * contrast.gains
            strength = np.einsum("crk->cr", pushes)
        else:
            pushes = np.abs(moves)
            # Quantiles that all follow the mean, as a count's do, tell less than the mean does.
            if swapped.moves_spread:
                quantities = np.array([belief.quantile(contrast.levels) for belief in beliefs])
                quantity = (quantities[0] - quantities[1:]) * contrast.gains[:, 0]
            strength = (np.abs(quantity) + 1e-6 * pushes[:, :, 0]) * contrast.gains[:, 0]

        order = np.argsort(-strength, axis=0, kind="stable")[:count]
        about = self.outcome.reason_subjects(pushes[order, rows])
        now = means[0, rows, about]
        without = np.where(strength[order, rows] > 0, means[order + 1, rows, about], now)
        return Contributions(candidates[order, rows], about, now, without, quantity[order, rows])

    def _candidates(
        self, changes: np.ndarray, swapped: SwappedContexts, contrast: Contrast | None, count: int
    ) -> np.ndarray:
        """The columns whose exact effect is worth working out: (candidates, rows)."""
        support = None
        if contrast is not None and contrast.levels is not None:
            support = np.abs(changes[:, 0] + swapped.widening(contrast.levels))
            count += _SPARE
        elif contrast is not None:
            support = self.outcome.support(changes, contrast.gains)
            # A mean that rises with the score alone is ranked exactly by the score's change.
            count += _SPARE if swapped.moves_spread else 0
        if support is None:
            columns, _, rows = changes.shape
            return np.broadcast_to(np.arange(columns)[:, None], (columns, rows))
        return np.argsort(-support, axis=0, kind="stable")[:count]
