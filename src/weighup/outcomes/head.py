"""A head turns a stack's blended scores into a distribution of the outcome.

It works in two steps, so that plausible models and reasons can share the costly first: `context`
gathers all that it needs to know of the rows, and `distribution` adds their scores.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from weighup.data.source import Block
from weighup.distributions.base import Distribution
from weighup.expressions.beliefs import Belief, Chances
from weighup.expressions.form import Expression, NotExportableError
from weighup.inference.families.base import Family


class SwappedContexts:
    """A head's context if a column had its usual value. In this default, no column bears on it."""

    #: Whether the inputs shape the distribution other than through the score.
    moves_spread: ClassVar[bool] = False

    def __init__(self, actual: np.ndarray) -> None:
        self.actual = actual

    def context(self, column: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """If each row had this column swapped, and so these scores."""
        return self.actual

    def widening(self, levels: np.ndarray) -> np.ndarray | float:
        """Roughly how far each swap moves each row's quantile by the spread alone, in scores."""
        return 0.0


class Head(ABC):
    """Scores have shape (outputs, rows), inputs (inputs, rows), and a context (any, rows)."""

    def context(self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.empty((0, len(offset)))

    @abstractmethod
    def distribution(self, scores: np.ndarray, context: np.ndarray) -> Distribution:
        """The outcome's distribution for each row."""

    def swapped_contexts(
        self,
        scores: np.ndarray,
        inputs: np.ndarray,
        context: np.ndarray,
        usual: np.ndarray,
        owners: np.ndarray,
    ) -> SwappedContexts:
        """`usual` has each input's usual value, and `owners` its column."""
        return SwappedContexts(context)

    @property
    def softmax_intercepts(self) -> np.ndarray | None:
        """If the chances are just a logistic or a softmax of the scores plus intercepts, those."""
        return None

    def expressed(
        self, scores: list[Expression], inputs: list[Expression], offset: Expression
    ) -> Belief:
        """The `distribution` for an export."""
        raise NotExportableError(f"The model's {type(self).__name__} cannot be exported.")

    @abstractmethod
    def correction_family(self) -> tuple[Family, np.ndarray]:
        """The likelihood in which an update corrects the scores, and its first intercepts."""

    @abstractmethod
    def correction_rows(self, rows: Block, belief: Distribution, scores: np.ndarray) -> Block:
        """An update's rows as that family sees them, given what the model made of them."""

    def with_room_for(self, rows: Block) -> "Head":
        """The head, with any limits on a prediction raised to leave room above these outcomes."""
        return self

    def with_horizon(self, within: float) -> "Head":
        """The head that gives its chances for another span of time, if they depend on one."""
        return self


@dataclass(frozen=True, eq=False)
class FamilyHead(Head):
    """The scores plus the intercepts are a family's linear predictors."""

    family: Family
    intercepts: np.ndarray

    def distribution(self, scores: np.ndarray, context: np.ndarray) -> Distribution:
        return self.family.distribution((scores + self.intercepts[:, None])[None])

    @property
    def softmax_intercepts(self) -> np.ndarray | None:
        return self.intercepts if self.family.link in ("logit", "softmax") else None

    def expressed(
        self, scores: list[Expression], inputs: list[Expression], offset: Expression
    ) -> Belief:
        scores = scores * len(self.intercepts) if len(scores) == 1 else scores
        eta = [score + level for score, level in zip(scores, self.intercepts, strict=True)]
        return Chances(self.family.expressed_chances(eta))

    def correction_family(self) -> tuple[Family, np.ndarray]:
        return self.family, self.intercepts

    def correction_rows(self, rows: Block, belief: Distribution, scores: np.ndarray) -> Block:
        return replace(rows, offset=None)
