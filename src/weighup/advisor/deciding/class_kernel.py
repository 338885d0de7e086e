"""One compiled call from the folds' scores to the decision, for a case whose outcome is a class."""

import numpy as np

from weighup.decisions.doubts import doubts_of_case
from weighup.numerics.jit import jit


@jit
def _weigh(
    scores: np.ndarray,
    intercepts: np.ndarray,
    mix: np.ndarray,
    costs: np.ndarray,
    chances: np.ndarray,
    expected: np.ndarray,
) -> None:
    """Write the classes' `chances` and the actions' `expected` costs under one mix of the folds."""
    actions, classes = costs.shape
    folds, outputs = scores.shape
    first = classes - outputs  # of two classes, the first has no score, and so one of 0
    chances[0] = 0.0
    top = 0.0 if first else -np.inf
    for output in range(outputs):
        eta = intercepts[output]
        for fold in range(folds):
            eta += scores[fold, output] * mix[fold]
        chances[first + output] = eta
        top = max(top, eta)
    total = 0.0
    for k in range(classes):
        chances[k] = np.exp(chances[k] - top)
        total += chances[k]
    for k in range(classes):
        chances[k] /= total
    for action in range(actions):
        expected[action] = 0.0
        for k in range(classes):
            expected[action] += costs[action, k] * chances[k]


@jit
def decide_classes(
    scores: np.ndarray,
    intercepts: np.ndarray,
    mixes: np.ndarray,
    costs: np.ndarray,
    charges: np.ndarray,
    plausible: np.ndarray,
    out: np.ndarray,
) -> int:
    """Choose an action, and write the figures of `decide_cases` to `out` in their columns' order.

    `mixes` has weights on the folds for each plausible model, and last for the model itself.
    `plausible` is scratch space of shape (models, actions).
    """
    actions, classes = costs.shape
    expected = out[1 : 1 + actions]
    chances = out[1 + actions : 1 + actions + classes]
    for model in range(len(plausible)):
        _weigh(scores, intercepts, mixes[model], costs, chances, plausible[model])
    _weigh(scores, intercepts, mixes[-1], costs, chances, expected)

    choice = 0
    for action in range(1, actions):
        if expected[action] + charges[action] < expected[choice] + charges[choice]:
            choice = action
    out[0] = expected[choice]
    out[-2], out[-1] = doubts_of_case(costs, chances, expected, plausible, charges, choice)
    return choice
