"""The member that trusts the columns of text and media alone: their ridges' scores, added up."""

from dataclasses import dataclass

import numpy as np

from weighup.ensemble.fold_data import FoldData, baseline
from weighup.ensemble.members.base import Fitted, Learner, Member


@dataclass(frozen=True, eq=False)
class RidgeSumMember(Member):
    """The scores of `count` ridges are the last features, but for so many `derived` ones."""

    count: int
    intercept: np.ndarray
    derived: int = 0

    def scores(self, features: np.ndarray) -> np.ndarray:
        outputs = len(self.intercept)
        end = len(features) - self.derived
        by_ridge = features[end - self.count * outputs : end].reshape(self.count, outputs, -1)
        return by_ridge.sum(axis=0) + self.intercept[:, None]


class RidgeSumLearner(Learner):
    reads_level_means = False

    def fit(self, data: FoldData, tuning: None, first: Fitted | None) -> Fitted | None:
        if not data.ridges:
            return None
        return Fitted(RidgeSumMember(data.ridges, baseline(data.family, data.rows), data.derived))
