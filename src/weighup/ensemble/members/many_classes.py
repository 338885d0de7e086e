"""The stack for dozens of classes or more.

A ridge gives a score for each class. Curves from every such score to every class would be as many
as the classes squared, and would learn little but noise. So the ridges' sum is the first member,
and trees add what the other columns say.

With hundreds of classes, a category's level means are as unwieldy, and every leaf of a tree holds
a value for each class. The discriminant then takes the place of the curves, and of most trees.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.ensemble.fold_data import FoldData
from weighup.ensemble.members.additive import AdditiveLearner
from weighup.ensemble.members.base import Fitted, Learner, Recipe
from weighup.ensemble.members.discriminant import DiscriminantLearner
from weighup.ensemble.members.ridge_sum import RidgeSumLearner
from weighup.ensemble.members.trees import TreesLearner
from weighup.errors import InputError
from weighup.features.columns.base import Column
from weighup.inference.families.base import Family
from weighup.supervised.trees.binning import Binning
from weighup.supervised.trees.boosting import Booster

_MANY_CLASSES = 20
_VERY_MANY_CLASSES = 100
#: Beyond that, trees are grown for at most so many classes, of at least so many cases each.
_MOST_CLASSES_FOR_TREES, _LEAST_CASES_FOR_TREES = 300, 10
_FEW_LEAVES = 8
_QUICK_RATE = 0.3
#: The most coefficients of all the columns' ridges, with very many classes.
_MOST_COEFFICIENTS = 40_000_000
_FEWEST_FEATURES = 1000


@dataclass(frozen=True)
class _SmallTrees(TreesLearner):
    """Trees of few leaves and long steps, so that there are few values to store."""

    head_start: float = 0.7
    reads_level_means = False

    def booster(self, data: FoldData, first: Fitted | None, rows: int) -> Booster:
        booster = super().booster(data, first, rows)
        settings = replace(booster.settings, leaves=_FEW_LEAVES, learning_rate=_QUICK_RATE)
        return replace(booster, settings=settings)


@dataclass(frozen=True)
class _TreesOnTheRest(TreesLearner):
    """Trees that start from the ridges' sum, and do not split on its scores."""

    head_start: float = 1.0

    def binning(self, data: FoldData, first: Fitted | None) -> Binning:
        features = data.features.copy()
        features[-data.ridges * data.family.predictors :] = np.nan
        return Binning.of(features, people=data.units)


def for_many_classes(recipe: Recipe, columns: list[Column], family: Family, rows: int) -> Recipe:
    """The recipe as it is, unless it does not suit so many classes."""
    classes = family.predictors if family.link == "softmax" else 0
    embedded = [column.has_features for column in columns]
    is_best = any(isinstance(learner, RidgeSumLearner) for learner in recipe.learners)
    learners: list[Learner] = [RidgeSumLearner()] if any(embedded) else []
    if classes > _VERY_MANY_CLASSES:
        if not is_best and not isinstance(
            recipe.learners[0], AdditiveLearner | DiscriminantLearner
        ):
            raise InputError(
                f"This --model takes at most {_VERY_MANY_CLASSES} classes, and there are "
                f"{classes:,}. Use best, additive or linear, or group the classes."
            )
        if not all(embedded):
            learners.append(DiscriminantLearner(head_start=float(any(embedded))))
        has_rows = classes <= _MOST_CLASSES_FOR_TREES and rows >= _LEAST_CASES_FOR_TREES * classes
        wants_trees = any(isinstance(learner, TreesLearner) for learner in recipe.learners)
        if wants_trees and has_rows and not any(embedded):
            learners.append(_SmallTrees())
    elif is_best and any(embedded) and classes > _MANY_CLASSES:
        if not all(embedded):
            learners.append(_TreesOnTheRest())
    else:
        return recipe
    return replace(recipe, learners=tuple(learners), compares_first=False, refit_sentence=None)


def most_features(columns: list[Column], classes: int) -> int | None:
    """How many each column of text or sequences may have, if the classes limit that."""
    embedded = sum(column.has_features for column in columns)
    if not embedded or classes <= _VERY_MANY_CLASSES:
        return None
    return max(_MOST_COEFFICIENTS // (classes * embedded), _FEWEST_FEATURES)
