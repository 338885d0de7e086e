"""Weighted quantiles and rank correlation."""

import numpy as np


def weighted_quantiles(values: np.ndarray, weight: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Values that occur, at these shares of the total weight.

    >>> weighted_quantiles(np.array([1.0, 2.0, 3.0]), np.array([1, 1, 8]), np.array([0, 0.5]))
    array([1., 3.])
    """
    if (weight == 1).all():  # sorting is several times as quick as finding the order
        places = np.ceil(np.clip(shares, 1e-15, 1 - 1e-15) * len(values)).astype(np.intp) - 1
        return np.sort(values)[places]
    order = np.argsort(values)
    cumulative = weight[order].cumsum()
    targets = np.clip(shares, 1e-15, 1 - 1e-15) * cumulative[-1]
    places = np.searchsorted(cumulative, targets).clip(max=len(values) - 1)
    return values[order[places]]


def rank_correlation(x: np.ndarray, y: np.ndarray) -> float:
    """Spearman's correlation. Tied values share their mean rank."""
    a = _centred_ranks(x)
    b = _centred_ranks(y)
    return float(a @ b / np.sqrt(max(float((a @ a) * (b @ b)), 1.0)))


def _centred_ranks(values: np.ndarray) -> np.ndarray:
    """Twice each value's distance from the middle rank."""
    ordered = np.sort(values)
    below = np.searchsorted(ordered, values)
    up_to = np.searchsorted(ordered, values, "right")
    return (below + up_to - len(values)).astype(float)
