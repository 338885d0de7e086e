"""`--model best`, the default: the additive model, and trees grown from it."""

from weighup.ensemble.members.additive import AdditiveLearner
from weighup.ensemble.members.base import Recipe
from weighup.ensemble.members.ridge_sum import RidgeSumLearner
from weighup.ensemble.members.trees import TreesLearner

#: From all of the additive model the trees would inherit its mistakes, and from none of it they
#: would spend their splits on smooth trends.
_HEAD_START = 0.7

BEST = Recipe(
    (AdditiveLearner(), TreesLearner(_HEAD_START), RidgeSumLearner()),
    can_be_monotone=True,
    can_extrapolate=True,
    compares_first=True,
    refit_sentence=(
        "The additive model learned from every row. The trees and the test used {sample}."
    ),
)
