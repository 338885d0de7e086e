"""The stack for text or media with dozens of classes or more.

A ridge gives a score for each class. Curves from every such score to every class would be as many
as the classes squared, and would learn little but noise. So the ridges' sum is the first member,
and trees add what the other columns say.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.ensemble.fold_data import FoldData
from weighup.ensemble.members.base import Fitted, Recipe
from weighup.ensemble.members.ridge_sum import RidgeSumLearner
from weighup.ensemble.members.trees import TreesLearner
from weighup.features.columns.base import Column
from weighup.inference.families.base import Family
from weighup.supervised.trees.binning import Binning

_MANY_CLASSES = 20


@dataclass(frozen=True)
class _TreesOnTheRest(TreesLearner):
    """Trees that start from the ridges' sum, and do not split on its scores."""

    head_start: float = 1.0

    def binning(self, data: FoldData, first: Fitted | None) -> Binning:
        features = data.features.copy()
        features[-data.ridges * data.family.predictors :] = np.nan
        return Binning.of(features, people=data.units)


def for_many_classes(recipe: Recipe, columns: list[Column], family: Family) -> Recipe:
    """The recipe as it is, unless it sums ridges and the family has that many classes."""
    sums = [learner for learner in recipe.learners if isinstance(learner, RidgeSumLearner)]
    embedded = [column.has_features for column in columns]
    has_many = family.link == "softmax" and family.predictors > _MANY_CLASSES
    if not (sums and any(embedded) and has_many):
        return recipe
    others = () if all(embedded) else (_TreesOnTheRest(),)
    return replace(recipe, learners=(sums[0], *others), compares_first=False)
