"""What dropping each column would cost, estimated without refitting.

A column's contribution to a case's score is what the score would lose if the column had its usual
value. Without the column, a refit would make up the part of that contribution that follows from the
other columns' contributions. The rest is lost, and adds to the loss half its variance, weighted by
the likelihood's curvature. This is the Wald approximation to leaving one covariate out.

It understates a large effect, along which the curvature changes. For the leading columns the
curvature is therefore taken a third of the way to the score without them, which makes the
expansion right to the third order.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from weighup.dataset.batch import owners
from weighup.dataset.cases import Cases
from weighup.distributions.base import Distribution
from weighup.ensemble.scoring_plan import ScoringPlan
from weighup.explain.contributions import usual_inputs
from weighup.features.columns.base import Column
from weighup.outcomes.base import Outcome

_FEWEST_ROWS, _MOST_ROWS = 500, 5000
_MOST_CELLS = 1_000_000  # of rows × columns × outputs, where that leaves enough rows
#: The share of a contribution that no other column can make up. Without it, two twins that decide
#: everything would rank below the noise.
_OWN_SHARE = 0.05
_LEADING = 6  # columns, whose effects may be too large for one curvature


def importances(
    plan: ScoringPlan, columns: list[Column], cases: Cases, outcome: Outcome
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's share of the cost of dropping it, and of how far it moves the scores."""
    chosen = _some_cases(plan, len(columns) * max(len(outcome.labels), 1), len(cases))
    inputs = np.ascontiguousarray(cases.inputs[:, chosen])
    weight = cases.weight[chosen]
    changes = plan.changes(inputs, cases.embeddings, usual_inputs(columns), owners(columns))
    scores = plan.scores(inputs, cases.embeddings)
    believe = partial(plan.distribution, inputs=inputs, offset=cases.offsets(chosen))
    curvatures, changes = outcome.curvatures(changes, partial(believe, scores))

    cost = np.zeros(len(columns))
    variance = np.zeros(len(columns))
    projections = []
    for output, curvature in enumerate(curvatures):
        own, projection = _unexplained(_covariances(changes[:, output], weight * curvature))
        cost += own
        projections.append(projection)
        variance += _covariances(changes[:, output], weight).diagonal()

    for column in np.argsort(-cost, kind="stable")[:_LEADING]:
        lost = np.einsum("oc,cor->or", np.array([each[column] for each in projections]), changes)
        lost = _centred(lost, weight * curvatures)
        on_the_way = partial(believe, scores + lost / 3)
        if at_the_fit := _quadratic(lost, weight, outcome, partial(believe, scores)):
            cost[column] *= _quadratic(lost, weight, outcome, on_the_way) / at_the_fit

    influence = np.sqrt(variance)
    return cost / (cost.sum() or 1), influence / (influence.sum() or 1)


def _some_cases(plan: ScoringPlan, cells_per_case: int, cases: int) -> np.ndarray:
    """Enough to meet a rare value, unless a member must be scored anew for every column."""
    count = np.clip(_MOST_CELLS // cells_per_case, _FEWEST_ROWS, _MOST_ROWS)
    if not plan.is_lowered:
        count = _FEWEST_ROWS
    return np.arange(0, cases, -(-cases // count))


def _centred(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Each row of the `values` less its weighted mean."""
    total = weight.sum(axis=-1, keepdims=True)
    return values - (values * weight).sum(axis=-1, keepdims=True) / np.where(total > 0, total, 1)


def _covariances(changes: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted sums of squares and products between the columns, which are the rows here."""
    centred = _centred(changes, weight) * np.sqrt(weight)
    return centred @ centred.T


def _unexplained(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each variable's variance given all the others, and the weights that give its residual."""
    variances = covariances.diagonal()
    sizes = np.sqrt(np.where(variances > 0, variances, 1))
    correlations = (1 - _OWN_SHARE) * covariances / np.outer(sizes, sizes)
    np.fill_diagonal(correlations, 1)
    precision = np.linalg.inv(correlations)
    projection = precision / precision.diagonal()[:, None] * np.outer(sizes, 1 / sizes)
    return variances / precision.diagonal(), projection


def _quadratic(
    change: np.ndarray, weight: np.ndarray, outcome: Outcome, believe: Callable[[], Distribution]
) -> float:
    """The squares of one change in the scores, (outputs, rows), weighted by the curvature."""
    curvatures, (change,) = outcome.curvatures(change[None], believe)
    return float((curvatures * change**2).sum(axis=0) @ weight)
