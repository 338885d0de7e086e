"""The stack for dozens of classes or more.

A ridge gives a score for each class. Curves from every such score to every class would be as many
as the classes squared, and would learn little but noise. So the ridges' sum is the first member,
and trees add what the other columns say. With hundreds of classes, any table gets small trees.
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
from weighup.supervised.trees.boosting import Booster

_MANY_CLASSES = 20
_VERY_MANY_CLASSES = 100
_FEW_LEAVES = 8


@dataclass(frozen=True)
class _SmallTrees(TreesLearner):
    """Every leaf holds a value for each class, so very many classes get few leaves."""

    def booster(self, data: FoldData, first: Fitted | None, rows: int) -> Booster:
        booster = super().booster(data, first, rows)
        if data.family.predictors <= _VERY_MANY_CLASSES:
            return booster
        return replace(booster, settings=replace(booster.settings, leaves=_FEW_LEAVES))


@dataclass(frozen=True)
class _TreesOnTheRest(_SmallTrees):
    """Trees that start from the ridges' sum, and do not split on its scores."""

    head_start: float = 1.0

    def binning(self, data: FoldData, first: Fitted | None) -> Binning:
        features = data.features.copy()
        features[-data.ridges * data.family.predictors :] = np.nan
        return Binning.of(features, people=data.units)


def for_many_classes(recipe: Recipe, columns: list[Column], family: Family) -> Recipe:
    """The recipe as it is, unless it sums ridges and the family has that many classes."""
    sums = [learner for learner in recipe.learners if isinstance(learner, RidgeSumLearner)]
    classes = family.predictors if family.link == "softmax" else 0
    embedded = [column.has_features for column in columns]
    if sums and any(embedded) and classes > _MANY_CLASSES:
        others = () if all(embedded) else (_TreesOnTheRest(),)
        return replace(recipe, learners=(sums[0], *others), compares_first=False)
    if sums and classes > _VERY_MANY_CLASSES:
        return replace(recipe, learners=(recipe.learners[0], _SmallTrees(head_start=0.7)))
    return recipe
