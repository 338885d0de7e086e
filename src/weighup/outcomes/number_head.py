"""The head of a number: its score plus a residual, whose spread and skew vary by case."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from weighup.data.source import Block
from weighup.distributions.base import Distribution
from weighup.distributions.quantiles import Quantiles
from weighup.expressions import form
from weighup.expressions.beliefs import Belief, QuantileBelief
from weighup.expressions.form import Expression
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Gaussian
from weighup.outcomes.head import Head, SwappedContexts
from weighup.outcomes.numeric import largest_plausible
from weighup.supervised.additive import Additive

#: The levels of a number's quantiles: even steps in the normal score, from −3.4 to 3.4.
LEVELS = np.array([0, *(math.erfc(-z / math.sqrt(2)) / 2 for z in np.linspace(-3.4, 3.4, 35)), 1])


@dataclass(frozen=True)
class Scale:
    """z = (y**power − centre) / unit, where a power of 0 means the logarithm.

    Undoing a power would magnify an extrapolation. So no case's typical z counts as more than
    `ceiling`, and none of its quantiles as more than `highest`.
    """

    power: float
    centre: float = 0.0
    unit: float = 1.0
    highest: float = math.inf
    ceiling: float = math.inf

    def to_score(self, y: np.ndarray) -> np.ndarray:
        return ((np.log(y) if self.power == 0 else y**self.power) - self.centre) / self.unit

    def to_outcome(self, z: np.ndarray) -> np.ndarray:
        t = np.minimum(z, self.highest) * self.unit + self.centre
        if self.power == 1:
            return t
        return np.exp(t) if self.power == 0 else np.maximum(t, 0) ** (1 / self.power)

    def expressed_outcome(self, z: Expression) -> Expression:
        """`to_outcome` for an export."""
        t = form.clip(z, -math.inf, self.highest) * self.unit + self.centre
        if self.power == 1:
            return t
        if self.power == 0:
            return form.exp(t)
        return form.power(form.clip(t, 0, math.inf), 1 / self.power)

    def with_room_for(self, y: np.ndarray) -> "Scale":
        """The scale, with its limits raised to leave room above these outcomes."""
        if self.power == 1 or y.max() <= 0:
            return self
        largest = largest_plausible(y)
        ceiling, highest = self.to_score(np.array([largest, 2 * largest])).tolist()
        return replace(self, ceiling=max(self.ceiling, ceiling), highest=max(self.highest, highest))


@dataclass(frozen=True, eq=False)
class NumberHead(Head):
    """A number is its score plus a residual, on the `scale`.

    The residual has the quantiles `shape` at `LEVELS`, stretched below and above the median by
    two additive models of the inputs and the score, so that spread and skew vary by case. If many
    outcomes equal the `floor`, such as zero, `hurdle` gives the log odds of passing it and the
    shift of those that do. The context has the scores of those two or four models.
    """

    scale: Scale
    shift: float
    shape: np.ndarray
    stretch: list[Additive]
    hurdle: list[Additive]
    floor: float

    def context(self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        features = np.vstack([inputs, scores])
        return np.vstack([model.scores(features) for model in (*self.stretch, *self.hurdle)])

    def distribution(self, scores: np.ndarray, context: np.ndarray) -> Distribution:
        centre = scores[0] + self.shift
        shape = self.shape
        if self.hurdle:
            passing = 1 / (1 + np.exp(-context[2, :, None].clip(-30, 30)))
            levels = 1 - (1 - LEVELS) / passing  # among the outcomes that pass the floor
            centre = centre + context[3]
            shape = np.interp(levels, LEVELS, shape)
        centre = np.minimum(centre, self.scale.ceiling)
        below, above = np.exp(context[:2, :, None].clip(-30, 2))
        values = self.scale.to_outcome(centre[:, None] + shape * np.where(shape < 0, below, above))
        if self.hurdle:
            values[levels <= 0] = self.floor
        return Quantiles(np.maximum(values, self.floor, out=values), LEVELS)

    def expressed(
        self, scores: list[Expression], inputs: list[Expression], offset: Expression
    ) -> Belief:
        features = [*inputs, *scores]
        models = (*self.stretch, *self.hurdle)
        context = [form.total(model.expressed(features)[0]) for model in models]
        centre = scores[0] + self.shift
        shape = [form.constant(value) for value in self.shape]
        is_floor = [form.FALSE] * len(shape)
        if self.hurdle:
            passing = form.sigmoid(form.clip(context[2], -30, 30))
            levels = [1 - (1 - level) / passing for level in LEVELS.tolist()]
            centre += context[3]
            shape = [form.curve(level, LEVELS, self.shape, math.nan) for level in levels]
            is_floor = [level <= 0 for level in levels]
        below, above = (form.exp(form.clip(each, -30, 2)) for each in context[:2])
        centre = form.clip(centre, -math.inf, self.scale.ceiling)

        values = []
        for residual, is_at_floor in zip(shape, is_floor, strict=True):
            z = centre + residual * form.where(residual < 0, below, above)
            value = form.clip(self.scale.expressed_outcome(z), self.floor, math.inf)
            values.append(form.where(is_at_floor, self.floor, value))
        return QuantileBelief(values, LEVELS)

    def swapped_contexts(
        self,
        scores: np.ndarray,
        inputs: np.ndarray,
        context: np.ndarray,
        usual: np.ndarray,
        owners: np.ndarray,
    ) -> SwappedContexts:
        return _SwappedSpreads(self, scores[0], inputs, context, usual, owners)

    def correction_family(self) -> tuple[Family, np.ndarray]:
        return Gaussian(), np.zeros(1)

    def correction_rows(self, rows: Block, belief: Distribution, scores: np.ndarray) -> Block:
        """A miss is taken from the mean of the whole distribution, on the scale of the scores."""
        assert isinstance(belief, Quantiles)
        least = 1e-9 * belief.values.max() if self.scale.power < 1 else -np.inf
        values = self.scale.to_score(np.maximum(belief.values, least))
        on_scale = replace(belief, values=values, plausible=None)
        variance = max(float(np.mean(on_scale.std() ** 2)), 1e-6)
        miss = self.scale.to_score(np.maximum(rows.y, least)) - on_scale.mean()
        limit = 20 * variance**0.5
        return Block(None, scores[0] + miss.clip(-limit, limit), rows.weight / variance)

    def with_room_for(self, rows: Block) -> Head:
        return replace(self, scale=self.scale.with_room_for(rows.y))


class _SwappedSpreads(SwappedContexts):
    """The context is additive in the inputs and the score, so a swap changes only their curves."""

    moves_spread: ClassVar[bool] = True

    def __init__(
        self,
        head: NumberHead,
        score: np.ndarray,
        inputs: np.ndarray,
        context: np.ndarray,
        usual: np.ndarray,
        owners: np.ndarray,
    ) -> None:
        super().__init__(context)
        self.shape = head.shape
        self.models = [*head.stretch, *head.hurdle]
        self.score_place = len(inputs)
        self.of_inputs = context - self._of_score(score)
        #: Shape (columns, models, rows).
        self.changes = np.zeros((owners[-1] + 1, len(self.models), len(score)))
        # The usual inputs go along as one more row, so that each curve is evaluated once.
        inputs = np.column_stack([inputs, usual])
        for place, column in enumerate(owners):
            for k, model in enumerate(self.models):
                curve = model.curve(place, inputs[place])[:, 0]
                self.changes[column, k] += curve[-1] - curve[:-1]

    def _of_score(self, score: np.ndarray) -> np.ndarray:
        return np.array([model.curve(self.score_place, score)[:, 0] for model in self.models])

    def context(self, column: np.ndarray, scores: np.ndarray) -> np.ndarray:
        swapped = self.changes[column, :, np.arange(len(column))].T
        return self.of_inputs + swapped + self._of_score(scores[0])

    def widening(self, levels: np.ndarray) -> np.ndarray:
        rows = np.arange(len(levels))
        residual = np.interp(levels, LEVELS, self.shape)
        side = (residual > 0).astype(np.intp)
        width = residual * np.exp(self.actual[side, rows].clip(-30, 2))
        return width * np.expm1(self.changes[:, side, rows].clip(-30, 5))
