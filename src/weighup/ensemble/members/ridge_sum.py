"""The member that trusts the columns of text and media alone: their ridges' scores, added up."""

from dataclasses import dataclass

import numpy as np

from weighup.ensemble.fold_data import FoldData, baseline
from weighup.ensemble.members.base import Fitted, Learner, Member


@dataclass(frozen=True, eq=False)
class RidgeSumMember(Member):
    """The scores of `count` ridges are the last features."""

    count: int
    intercept: np.ndarray

    def scores(self, features: np.ndarray) -> np.ndarray:
        outputs = len(self.intercept)
        by_ridge = features[-self.count * outputs :].reshape(self.count, outputs, -1)
        return by_ridge.sum(axis=0) + self.intercept[:, None]


class RidgeSumLearner(Learner):
    def fit(self, data: FoldData, tuning: None, first: Fitted | None) -> Fitted | None:
        if not data.ridges:
            return None
        return Fitted(RidgeSumMember(data.ridges, baseline(data.family, data.rows)))
