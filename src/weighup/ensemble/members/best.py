"""`--model best`, the default: the additive model, trees grown from it, and trees of their own.

These further members were tried on one split of the benchmark's tuning half, and are left out. A
point is a percent of a constant's log loss for classes, and of its cost for quantities.

- Bagged deep trees, with best or random cuts, gain 0.3 to 0.5 points for classes and 0.1 for
  quantities. Boosted trees without a head start gain as much, and the bag adds nothing to them.
- A coefficient for each level of a large category gains -0.7 to 0. The shrunken level means do as
  well, in less time.
- Level means of pairs of columns lose 1.6 for classes and 0.2 for quantities. On a few thousand
  rows the trees overfit them.
- A calibration curve after the blend gains -0.9 to 0.3, and 3.6 on one table. It loses more often
  than it gains.
- Trees fitted to the quantiles gain 0.3 to 0.5. But they narrow the intervals, and on dated tables
  they learn the test periods by heart. Held-out cases confirm too little of the gain to switch
  them on safely.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

from weighup.ensemble.fold_data import FoldData
from weighup.ensemble.members.additive import AdditiveLearner
from weighup.ensemble.members.base import Fitted, Learner, Recipe
from weighup.ensemble.members.ridge_sum import RidgeSumLearner
from weighup.ensemble.members.trees import TreesLearner
from weighup.supervised.trees.boosting import Booster

#: From all of the additive model the trees would inherit its mistakes, and from none of it they
#: would spend their splits on smooth trends.
_HEAD_START = 0.7

#: With more cases, the first trees grow deep enough themselves, and a second set costs too much.
_MOST_CASES_FOR_DEEP_TREES = 30_000
_FEWEST_CASES_FOR_DEEP_TREES = 200


@dataclass(frozen=True)
class _LaterTrees(TreesLearner):
    """Boosted trees that follow the additive model, and so can be given what it misses."""

    reads_derived: ClassVar[bool] = True


@dataclass(frozen=True)
class _DeepTrees(_LaterTrees):
    """Trees of many small leaves, each split chosen among few columns."""

    def booster(self, data: FoldData, first: Fitted | None, rows: int) -> Booster:
        booster = super().booster(data, first, rows)
        settings = replace(
            booster.settings,
            leaves=64,
            column_share=0.25,
            learning_rate=0.2,
            symmetric_trees=0,
        )
        return replace(booster, settings=settings)


class DeepTreesLearner(Learner):
    """Deep trees without a head start, for fine detail and for outcomes that are not additive."""

    reads_derived: ClassVar[bool] = True
    _trees = _DeepTrees()

    def fit(self, data: FoldData, tuning: int | None, first: Fitted | None) -> Fitted | None:
        if not _FEWEST_CASES_FOR_DEEP_TREES <= data.total_cases <= _MOST_CASES_FOR_DEEP_TREES:
            return None
        if data.straight_trend is not None:  # their share of the blend would not go on with it
            return None
        return self._trees.fit(data, tuning, first)

    def pooled(self, tunings: list[int]) -> int:
        return self._trees.pooled(tunings)


BEST = Recipe(
    (AdditiveLearner(), _LaterTrees(_HEAD_START), DeepTreesLearner(), RidgeSumLearner()),
    can_be_monotone=True,
    can_extrapolate=True,
    compares_first=True,
    refit_sentence=(
        "The additive model learned from every row. The trees and the test used {sample}."
    ),
)
