"""What dropping each column would cost, estimated without refitting.

A column's contribution to a case's score is what the score would lose if the column had its usual
value. Without the column, a refit would make up the part of that contribution that follows from the
other columns' contributions. The rest is lost, and adds to the loss half its variance, weighted by
the likelihood's curvature. This is the Wald approximation to leaving one covariate out.
"""

import numpy as np

from weighup.dataset.batch import owners
from weighup.dataset.cases import Cases
from weighup.ensemble.members.base import Swapped
from weighup.ensemble.stack import Stack
from weighup.explain.contributions import usual_inputs
from weighup.features.columns.base import Column
from weighup.outcomes.base import Outcome

_FEWEST_ROWS, _MOST_ROWS = 500, 5000
_MOST_CELLS = 1_000_000  # of rows × columns × outputs, where that leaves enough rows
#: The share of a contribution that no other column can make up. Without it, two twins that decide
#: everything would rank below the noise.
_OWN_SHARE = 0.05


def importances(
    stack: Stack, columns: list[Column], cases: Cases, outcome: Outcome
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's share of the cost of dropping it, and of how far it moves the scores."""
    chosen = _some_cases(stack, len(columns) * max(len(outcome.labels), 1), len(cases))
    inputs, weight = np.ascontiguousarray(cases.inputs[:, chosen]), cases.weight[chosen]
    changes = stack.changes(inputs, usual_inputs(columns), owners(columns))
    curvature = np.ones(changes.shape[1:])
    if outcome.kind != "number":
        mean = stack.distribution(stack.fold_scores(inputs), inputs, cases.offsets(chosen)).mean().T
        if outcome.kind == "count":
            curvature = mean[None]
        elif len(mean) == len(curvature):  # a score for each class, of which only differences tell
            changes -= np.einsum("ckr,kr->cr", changes, mean)[:, None]
            curvature = mean
        else:  # two classes, or ordered ones (McCullagh, 1980)
            curvature = np.maximum(1 - (mean**3).sum(axis=0, keepdims=True), 0) / 3
    cost, variance = np.zeros((2, len(columns)))
    for output, own in enumerate(curvature):
        cost += _unexplained(_covariances(changes[:, output], weight * own))
        variance += _covariances(changes[:, output], weight).diagonal()
    influence = np.sqrt(variance)
    return cost / (cost.sum() or 1), influence / (influence.sum() or 1)


def _some_cases(stack: Stack, cells_per_case: int, cases: int) -> np.ndarray:
    """Enough to meet a rare value, unless a member must be scored anew for every column."""
    count = np.clip(_MOST_CELLS // cells_per_case, _FEWEST_ROWS, _MOST_ROWS)
    if any(isinstance(model, Swapped) for model in stack.folds[0].models):
        count = _FEWEST_ROWS
    return np.arange(0, cases, -(-cases // count))


def _covariances(changes: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted sums of squares and products between the columns, which are the rows here."""
    means = changes @ weight / (weight.sum() or 1)
    centred = (changes - means[:, None]) * np.sqrt(weight)
    return centred @ centred.T


def _unexplained(covariances: np.ndarray) -> np.ndarray:
    """Each variable's variance given all the others."""
    variances = covariances.diagonal()
    sizes = np.sqrt(np.where(variances > 0, variances, 1))
    correlations = (1 - _OWN_SHARE) * covariances / np.outer(sizes, sizes)
    np.fill_diagonal(correlations, 1)
    return variances / np.linalg.inv(correlations).diagonal()
