"""Which columns speak most for a case's action, found by swapping each for its usual value."""

from dataclasses import dataclass, fields

import numpy as np

from weighup.dataset.batch import owners
from weighup.ensemble.stack import Stack
from weighup.explain.contrast import Contrast
from weighup.features.columns.base import Column
from weighup.outcomes.base import Outcome
from weighup.outcomes.head import LEVELS, NumberHead

_LEAST_USUAL = 0.05  # the share of the rows that a level needs to be the usual one
_SPARE = 1  # further columns checked exactly, where a score's change only roughly ranks them


def usual_value(column: Column) -> float:
    """The median or the commonest level, unless it was more usual to have no value.

    The levels that were too rare to keep are read as no value, so together they count as one.
    Among many levels even the commonest may be an oddity, and an unknown level stands for them all.
    """
    if column.levels:
        commonest = (1 - column.rare_share) * column.profile.max() / column.profile.sum()
        is_blank = commonest < max(column.rare_share, _LEAST_USUAL)
    else:
        is_blank = column.missing_share > 0.5
    return np.nan if is_blank else column.typical


def usual_inputs(columns: list[Column]) -> np.ndarray:
    return np.concatenate(
        [x for column in columns for x in column.inputs(np.array([usual_value(column)]))]
    )


@dataclass(frozen=True, eq=False)
class Swaps:
    """The strongest columns of each row. Every array has shape (ranks, rows).

    `now` is the chance of the class `about`, or a number's mean, and `without` what it would be
    with the `column`'s usual value. They are equal where a row has no more reasons. `quantity` is
    how much the column moved the quantity, if the action is one and the outcome no count.
    """

    column: np.ndarray
    about: np.ndarray
    now: np.ndarray
    without: np.ndarray
    quantity: np.ndarray

    @classmethod
    def joined(cls, blocks: list["Swaps"]) -> "Swaps":
        names = [field.name for field in fields(cls)]
        return cls(*(np.hstack([getattr(block, name) for block in blocks]) for name in names))


class Swapper:
    """Finds the `Swaps` of any rows, for one model."""

    def __init__(self, stack: Stack, columns: list[Column], outcome: Outcome) -> None:
        self.stack = stack
        self.outcome = outcome
        self.usual = usual_inputs(columns)
        self.owner = owners(columns)

    def strongest(
        self,
        inputs: np.ndarray,
        offset: np.ndarray,
        scores: np.ndarray,
        contrast: Contrast | None,
        count: int,
    ) -> Swaps:
        """Without a `contrast`, they are the columns that moved the prediction most either way."""
        stack, rows = self.stack, np.arange(inputs.shape[1])
        changes = stack.changes(inputs, self.usual, self.owner)
        known = stack.base_inputs(inputs)
        context = stack.head.context(scores, known, offset)
        shaping = None
        if isinstance(stack.head, NumberHead):
            shaping = _Shaping(stack.head, known, scores[0], context, self.usual, self.owner)
        candidates = self._candidates(changes, shaping, contrast, count)

        beliefs = [stack.head.distribution(scores, context)]
        for column in candidates:
            moved = scores + changes[column, :, rows].T
            if shaping:
                context = shaping.context(column, moved[0])
            beliefs.append(stack.head.distribution(moved, context))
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
            # A count's quantiles all follow its mean, which tells more than whole units would.
            if shaping:
                quantities = np.array([belief.quantile(contrast.levels) for belief in beliefs])
                quantity = (quantities[0] - quantities[1:]) * contrast.gains[:, 0]
            strength = (np.abs(quantity) + 1e-6 * pushes[:, :, 0]) * contrast.gains[:, 0]

        order = np.argsort(-strength, axis=0, kind="stable")[:count]
        if len(self.outcome.labels) > 2:
            about = pushes[order, rows].argmax(axis=2)
        else:
            about = np.full(order.shape, self.outcome.focus)
        now = means[0, rows, about]
        without = np.where(strength[order, rows] > 0, means[order + 1, rows, about], now)
        return Swaps(candidates[order, rows], about, now, without, quantity[order, rows])

    def _candidates(
        self,
        changes: np.ndarray,
        shaping: "_Shaping | None",
        contrast: Contrast | None,
        count: int,
    ) -> np.ndarray:
        """The columns whose exact effect is worth working out: (candidates, rows)."""
        columns, _, rows = changes.shape
        classes = len(self.outcome.labels)
        if contrast is None or classes > 2:
            return np.broadcast_to(np.arange(columns)[:, None], (columns, rows))
        change = changes[:, 0]
        if contrast.levels is not None:
            support = np.abs(change + (shaping.widening(contrast.levels) if shaping else 0))
        elif classes == 2:
            support = change * (contrast.gains[:, 0] - contrast.gains[:, 1])
        else:
            support = -change * contrast.gains[:, 0]
        # A chance and a count's mean rise with the score alone, so its change ranks them exactly.
        is_exact = contrast.levels is None and self.outcome.kind != "number"
        return np.argsort(-support, axis=0, kind="stable")[: count if is_exact else count + _SPARE]


class _Shaping:
    """How swaps change a number's spread, which has additive models of the inputs and the score."""

    def __init__(
        self,
        head: NumberHead,
        inputs: np.ndarray,
        score: np.ndarray,
        context: np.ndarray,
        usual: np.ndarray,
        owner: np.ndarray,
    ) -> None:
        self.head = head
        self.models = [*head.stretch, *head.hurdle]
        self.actual = context
        self.score_place = len(inputs)
        self.of_inputs = context - self._of_score(score)
        #: Shape (columns, models, rows).
        self.changes = np.zeros((owner[-1] + 1, len(self.models), len(score)))
        # The usual inputs go along as one more row, so that each curve is evaluated once.
        inputs = np.column_stack([inputs, usual])
        for place, column in enumerate(owner):
            for k, model in enumerate(self.models):
                curve = model.curve(place, inputs[place])[:, 0]
                self.changes[column, k] += curve[-1] - curve[:-1]

    def _of_score(self, score: np.ndarray) -> np.ndarray:
        return np.array([model.curve(self.score_place, score)[:, 0] for model in self.models])

    def context(self, column: np.ndarray, score: np.ndarray) -> np.ndarray:
        """The head's context if each row had this column swapped, and so this score."""
        swapped = self.changes[column, :, np.arange(len(score))].T
        return self.of_inputs + swapped + self._of_score(score)

    def widening(self, levels: np.ndarray) -> np.ndarray:
        """Roughly how far each swap moves each row's quantile by the spread alone, in scores."""
        residual, rows = np.interp(levels, LEVELS, self.head.shape), np.arange(len(levels))
        side = (residual > 0).astype(np.intp)
        width = residual * np.exp(self.actual[side, rows].clip(-30, 2))
        return width * np.expm1(self.changes[:, side, rows].clip(-30, 5))
