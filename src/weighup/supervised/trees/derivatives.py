"""Each row's gradient and curvature of a family's loss by its scores, times its weight.

Scores and both results have shape (outputs, rows). The common families have a kernel, and any
other is asked for its `loss` and `curvatures`.
"""

import numpy as np

from weighup.inference.families.base import Family
from weighup.inference.row_losses import BINOMIAL, GAUSSIAN, MULTINOMIAL, ORDINAL, POISSON
from weighup.numerics.elementary import exp
from weighup.numerics.jit import jit

#: The families of one score and no thresholds, whose derivatives a kernel can ask for.
PLAIN_FAMILIES = (GAUSSIAN, BINOMIAL, POISSON)

_CHUNK = 512  # rows whose classes' odds stay in the cache


def linear_predictors(scores: np.ndarray, thresholds: np.ndarray | None) -> np.ndarray:
    """What the family takes: with `thresholds`, the one score plus each of them."""
    return scores if thresholds is None else scores + thresholds[:, None]


def write_derivatives(
    family: Family,
    scores: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    thresholds: np.ndarray | None,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> None:
    """Fill `gradient` and `curvature`, which are float32."""
    if family.code in PLAIN_FAMILIES:
        write_plain_derivatives(family.code, scores[0], y, weight, gradient[0], curvature[0])
    elif family.code == MULTINOMIAL:
        _multinomial(scores, y, weight, gradient, curvature, np.empty((2, _CHUNK)))
    elif family.code == ORDINAL:
        assert thresholds is not None
        edges = np.concatenate([[np.inf], thresholds, [-np.inf]])
        _ordinal(scores[0], y, weight, edges, gradient[0], curvature[0])
    else:
        _ask_family(family, scores, y, weight, thresholds, gradient, curvature)


def _ask_family(
    family: Family,
    scores: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    thresholds: np.ndarray | None,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> None:
    eta = linear_predictors(scores, thresholds)
    slopes = family.loss(eta, y, weight)[1]
    second = np.zeros(scores.shape)
    for a, b, entries in family.curvatures(eta, y):
        if thresholds is not None:  # the one score moves every predictor
            second[0] += entries if a == b else 2 * entries
        elif a == b:
            second[a] = entries
    gradient[:] = slopes if thresholds is None else slopes.sum(axis=0)
    curvature[:] = weight * np.maximum(second, 0)


@jit
def write_plain_derivatives(
    family: int,
    score: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> None:
    """`family` is a code. For one that is not in PLAIN_FAMILIES, nothing is written."""
    if family == GAUSSIAN:
        for i in range(len(y)):
            gradient[i] = w[i] * (score[i] - y[i])
            curvature[i] = w[i]
    elif family == BINOMIAL:
        for i in range(len(y)):
            chance = 1.0 / (1.0 + exp(-score[i]))
            gradient[i] = w[i] * (chance - y[i])
            curvature[i] = w[i] * chance * (1.0 - chance)
    elif family == POISSON:
        for i in range(len(y)):
            rate = exp(score[i])
            gradient[i] = w[i] * (rate - y[i])
            curvature[i] = w[i] * rate


@jit
def _ordinal(
    score: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    edges: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> None:
    """A class's chance is σ(a) − σ(b), for the score plus the `edges` on either side of it."""
    for i in range(len(y)):
        label = np.uint32(y[i])
        at_least = 1.0 / (1.0 + exp(-score[i] - edges[label]))
        above = 1.0 / (1.0 + exp(-score[i] - edges[label + np.uint32(1)]))
        gradient[i] = w[i] * (at_least + above - 1.0)
        curvature[i] = w[i] * (at_least * (1.0 - at_least) + above * (1.0 - above))


@jit
def _multinomial(
    scores: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    work: np.ndarray,
) -> None:
    largest = work[0]
    total = work[1]
    for start in range(0, len(y), _CHUNK):
        labels = y[start : start + _CHUNK]
        weights = w[start:]
        rows = len(labels)
        for i in range(rows):
            largest[i] = -np.inf
            total[i] = 0.0
        for k in range(len(scores)):
            score = scores[k, start:]
            for i in range(rows):
                largest[i] = score[i] if score[i] > largest[i] else largest[i]
        for k in range(len(scores)):
            score = scores[k, start:]
            odds = gradient[k, start:]
            for i in range(rows):
                # Odds too small for a normal float32 would slow every later step.
                odds[i] = exp(max(score[i] - largest[i], -40.0))
                total[i] += odds[i]
        for i in range(rows):
            total[i] = 1.0 / total[i]
        for k in range(len(scores)):
            first = gradient[k, start:]
            second = curvature[k, start:]
            for i in range(rows):
                chance = first[i] * total[i]
                first[i] = weights[i] * (chance - (1.0 if labels[i] == k else 0.0))
                second[i] = weights[i] * chance * max(1.0 - chance, 0.0)
