"""`--model additive` and `--model linear`: a curve, or a line, for each feature, added up."""

from dataclasses import dataclass, replace

import numpy as np

from weighup.ensemble.fold_data import FoldData
from weighup.ensemble.members.base import Fitted, Learner, Member, Recipe
from weighup.supervised.additive import Additive, Estimate, fit_additive


@dataclass(frozen=True, eq=False)
class AdditiveMember(Member):
    curves: Additive

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self.curves.scores(features)

    def lowered(self) -> Additive:
        return self.curves


class AdditiveLearner(Learner):
    """The evidence sets its smoothness, so its tuning is only a warm start."""

    def fit(self, data: FoldData, tuning: Estimate | None, first: Fitted | None) -> Fitted:
        family = data.family
        count = len(data.terms) - data.derived
        features = data.features[:count]
        curves, estimate = fit_additive(data.terms[:count], features, data.rows, family, tuning)
        thresholds = estimate.theta[: family.predictors] if family.shares_slopes else None
        return Fitted(AdditiveMember(curves), estimate, thresholds)


ADDITIVE = Recipe(
    (AdditiveLearner(),),
    can_be_monotone=True,
    can_extrapolate=True,
    refit_sentence="The curves were fitted to every row. The knots and the test used {sample}.",
    sample_rows=60_000,
)
LINEAR = replace(
    ADDITIVE,
    straight=True,
    refit_sentence="The lines were fitted to every row. The test used {sample}.",
)
