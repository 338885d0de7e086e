"""`--model trees`: gradient-boosted trees, stopped early."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.fold_data import FoldData, baseline
from weighup.ensemble.members.base import Fitted, Learner, Member, Recipe
from weighup.supervised.forest import Forest
from weighup.supervised.trees.binning import Binning

if TYPE_CHECKING:  # deciding needs a member, and none of the kernels that grow trees
    from weighup.supervised.trees.boosting import Booster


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
        from weighup.ensemble.rare_leaves import without_rare_leaves
        from weighup.supervised.trees.boosting import Rows

        binning = self.binning(data, first)

        def prepared(rows: Block) -> Rows:
            return Rows(binning.apply(rows.X.T), rows.y, rows.weight, self.offset(rows, first))

        booster = self.booster(data, first, data.total_cases)
        if tuning is None:
            assert data.held_out is not None
            forest, tuning = booster.grow_while_better(prepared(data.rows), prepared(data.held_out))
        else:
            rounds = round(1.2 * tuning)  # more rows bear more trees
            forest = booster.grow(prepared(data.rows), rounds)
        forest = without_rare_leaves(forest, data.features, data.units, data.directions)
        return Fitted(TreesMember(forest), tuning)

    def pooled(self, tunings: list[int]) -> int:
        return round(np.mean(tunings))

    def binning(self, data: FoldData, first: Fitted | None) -> Binning:
        """The cuts of the fold's features."""
        binning = data.binning
        if first is not None and self.head_start and data.straight_trend is not None:
            return binning.without(data.straight_trend)  # or the trees would bend the line
        return binning

    def booster(self, data: FoldData, first: Fitted | None, rows: int) -> "Booster":
        """One for the fold's outcome, with the settings for a table of so many `rows`."""
        from weighup.supervised.trees.boosting import Booster
        from weighup.supervised.trees.settings import Settings

        intercept = baseline(data.family, data.rows) * (1 - self.head_start)
        return Booster(
            data.family,
            intercept,
            Settings.for_table(rows, len(intercept)),
            directions=data.directions,
            thresholds=_thresholds(data, first if self.head_start else None),
            seed=data.seed + len(data.rows),
        )

    def offset(self, rows: Block, first: Fitted | None) -> np.ndarray | None:
        """The rows' own offsets, and the share of the first member's scores to start from."""
        if first is None or not self.head_start:
            return rows.offset
        scores = self.head_start * first.member.scores(rows.X.T)
        return scores if rows.offset is None else scores + rows.offset


def _thresholds(data: FoldData, start: Fitted | None) -> np.ndarray | None:
    """If the family has them, those of the member that the trees start from, or else of none."""
    family = data.family
    if not family.shares_slopes:
        return None
    if start is not None and start.thresholds is not None:
        return np.minimum.accumulate(start.thresholds)
    # Half a case of everything keeps them apart around an outcome that the fold lacks.
    return family.baseline(family.totals(data.rows.y, data.rows.weight) + 0.5)


TREES = Recipe((TreesLearner(),), can_be_monotone=True)
