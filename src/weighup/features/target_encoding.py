"""A category as a number: its level's mean outcome, shrunk towards the overall mean.

The shrinkage is empirical Bayes: the variance within levels over the variance between them. A
training row's own outcome must not reach its own number, so rows are encoded from the other folds.
A well-filled level is the exception. Its one mean says no more than its code does, whereas means
that each leave out a fold vary against that fold's outcomes, and deep trees would fit that.
"""

import numpy as np

#: A level with so many rows, spread over the folds, hardly depends on any one of them.
_SETTLED_ROWS = 100


def level_means(
    codes: np.ndarray, levels: int, outcomes: np.ndarray, weight: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Shrunken means of `outcomes` (outputs, rows), in its standard deviations from the mean.

    Returns a table of shape (outputs, levels + 1) whose last entry is for unseen levels, and the
    training rows' own values. `folds` numbers the rows' folds from 0.

    >>> codes, y = np.repeat([0.0, 1.0], 50), np.repeat([[0.0, 1.0]], 50, axis=1)
    >>> level_means(codes, 2, y, np.ones(100), np.arange(100) % 5)[0].round(1)
    array([[-1.,  1.,  0.]])
    """
    places, count = level_places(codes, levels), folds.max() + 1
    cells, size = folds * (levels + 1) + places, count * (levels + 1)
    weight = weight * (places < levels)
    weights = np.bincount(cells, weight, size).reshape(count, -1)
    rows = np.bincount(places, weight > 0, levels + 1)
    is_settled = (rows >= _SETTLED_ROWS) & (3 * weights.max(axis=0) <= weights.sum(axis=0))
    tables, own = [], []
    for outcome in outcomes:
        centred = outcome - weight @ outcome / max(weight.sum(), 1e-300)
        centred /= np.sqrt(weight @ centred**2 / max(weight.sum(), 1e-300)) or 1.0
        sums = np.bincount(cells, weight * centred, size).reshape(count, -1)
        prior = _prior_rows(weights.sum(axis=0), sums.sum(axis=0))
        tables.append(sums.sum(axis=0) / (weights.sum(axis=0) + prior))
        out_of_fold = (sums.sum(axis=0) - sums) / (weights.sum(axis=0) - weights + prior)
        own.append(np.where(is_settled, tables[-1], out_of_fold).ravel()[cells])
    return np.array(tables), np.array(own)


def level_places(codes: np.ndarray, levels: int) -> np.ndarray:
    """Positions in a table of levels, whose last entry is for unseen ones."""
    return np.where(np.isnan(codes), levels, codes).astype(np.intp)


def _prior_rows(weights: np.ndarray, sums: np.ndarray) -> float:
    """How many rows the overall mean is worth, by analysis of variance of a unit-variance
    outcome."""
    seen, total = weights > 0, weights.sum()
    levels = seen.sum()
    if levels < 2 or total <= levels:
        return 20.0
    between = (sums[seen] ** 2 / weights[seen]).sum()
    within = max(total - between, 0) / (total - levels)
    spread = (between - (levels - 1) * within) / (total - weights @ weights / total)
    return float(np.clip(within / max(spread, 1e-9), 0.5, 200))
