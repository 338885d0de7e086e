"""The compiled decision for one case whose outcome is a class."""

import numpy as np

from weighup.numerics.jit import jit


@jit
def decide_classes(
    scores: np.ndarray,
    intercepts: np.ndarray,
    mixes: np.ndarray,
    costs: np.ndarray,
    prices: np.ndarray,
    out: np.ndarray,
) -> int:
    """Choose an action, and write the figures of `decide_cases` in their columns' order.

    The rest of `out` is scratch. An action that is not allowed has an infinite price.
    """
    (actions, classes), (folds, outputs) = costs.shape, scores.shape
    end = 3 + actions + classes
    choice, agreed, slack = 0, 0, 0.0
    for draw in range(-1, len(mixes)):  # the model itself, and then the plausible ones
        expected, chances = (
            (out[1 : 1 + actions], out[1 + actions : end - 2])
            if draw < 0
            else (out[end : end + actions], out[end + actions :])
        )
        chances[0], top, total, best = 0.0, 0.0 if outputs < classes else -np.inf, 0.0, 0
        for k in range(outputs):
            eta = intercepts[k]
            for fold in range(folds):
                eta += scores[fold, k] * (mixes[draw, fold] if draw >= 0 else 1 / folds)
            chances[k + classes - outputs], top = eta, max(top, eta)
        for k in range(classes):
            chances[k] = np.exp(chances[k] - top)
            total += chances[k]
        for k in range(classes):
            chances[k] /= total
        for a in range(actions):
            expected[a] = 0.0
            for k in range(classes):
                expected[a] += costs[a, k] * chances[k]
            best = a if expected[a] + prices[a] < expected[best] + prices[best] else best
            slack = max(slack, 1e-12 * abs(expected[a])) if draw < 0 else slack
        choice = best if draw < 0 else choice
        agreed += (
            draw >= 0 and expected[choice] + prices[choice] <= expected[best] + prices[best] + slack
        )
    out[0], out[end - 2], out[end - 1] = out[1 + choice], agreed / len(mixes), 0.0
    for k in range(classes):
        least = np.inf
        for a in range(actions):
            least = min(least, costs[a, k] + prices[a])
        out[end - 1] += out[1 + actions + k] * (costs[choice, k] + prices[choice] - least)
    return choice
