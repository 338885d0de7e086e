"""`--model trees`: gradient-boosted trees, stopped early."""

from dataclasses import dataclass

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.fold_data import FoldData, baseline, linked_family, working_response
from weighup.ensemble.members.base import Fitted, Learner, Member, Recipe
from weighup.supervised.forest import Forest

#: LightGBM's name for the loss of each link.
_OBJECTIVES = {"identity": "l2", "log": "poisson", "logit": "binary", "softmax": "multiclass"}


@dataclass(frozen=True, eq=False)
class TreesMember(Member):
    forest: Forest

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self.forest.scores(features)

    def lowered(self) -> Forest:
        return self.forest


@dataclass(frozen=True)
class TreesLearner(Learner):
    """Its tuning is the number of rounds at which the pilot's held-out loss was least."""

    head_start: float = 0.0

    def fit(self, data: FoldData, tuning: int | None, first: Fitted | None) -> Fitted:
        from weighup.supervised.boosting import Booster

        booster = Booster(
            objective=_OBJECTIVES[str(linked_family(data.family).link)],
            intercept=baseline(data.family, data.rows) * (1 - self.head_start),
            directions=data.directions,
            rows=data.total_cases,
            seed=data.seed + len(data.rows),
            threads=data.threads,
        )
        rows = self._started(data.rows, data, first)
        if tuning is not None:
            forest = booster.grow(rows, round(1.2 * tuning))  # more rows bear more trees
            return Fitted(TreesMember(forest), tuning)
        assert data.held_out is not None
        forest, rounds = booster.grow_while_better(rows, self._started(data.held_out, data, first))
        return Fitted(TreesMember(forest), rounds)

    def pooled(self, tunings: list[int]) -> int:
        return round(np.mean(tunings))

    def _started(self, rows: Block, data: FoldData, first: Fitted | None) -> Block:
        """The rows, with the share of the first member's scores that they start from as offsets."""
        X = rows.X
        scores = np.zeros((1, len(rows)))
        thresholds = None
        if first is not None and self.head_start:
            scores = first.member.scores(X.T)
            thresholds = first.thresholds
            if data.straight_trend is not None:
                X = X.copy(order="K")
                X[:, data.straight_trend] = 0  # or the trees would bend the line
        y = working_response(data.family, data.rows, rows, scores, thresholds)
        offset = self.head_start * scores + (0 if rows.offset is None else rows.offset)
        return Block(X, y, rows.weight, offset.T)


TREES = Recipe((TreesLearner(),), can_be_monotone=True)
