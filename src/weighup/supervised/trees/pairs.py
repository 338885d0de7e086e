"""Finding the pairs of categories that matter together, beyond what each does alone.

A tree needs many splits to pick out one cell of a pair, such as one day of one month. With the
cells' level means as a feature it needs one.
"""

from itertools import combinations

import numpy as np

_SAMPLE_ROWS = 50_000
_ROWS_PER_CELL = 8  # at least, on average
_SIGNIFICANCE = 6.0  # in standard errors, as many pairs are tried
_SWEEPS = 2


def useful_pairs(
    codes: np.ndarray, levels: list[int], outcomes: np.ndarray, weight: np.ndarray, most: int
) -> list[tuple[int, int]]:
    """Up to `most` pairs of categories, the most telling first.

    `codes` (categories, rows) are whole numbers below each category's `levels`. `outcomes` has
    shape (outputs, rows), and `weight` an entry for each row.

    >>> codes = np.random.default_rng(0).integers(4, size=(3, 2000))
    >>> useful_pairs(codes, [4, 4, 4], 1.0 * (codes[:1] == codes[2:]), np.ones(2000), most=2)
    [(0, 2)]
    """
    candidates = [
        (a, b)
        for a, b in combinations(range(len(levels)), 2)
        if levels[a] * levels[b] * _ROWS_PER_CELL <= len(weight)
    ]
    rows = np.random.default_rng(0).permutation(len(weight))[:_SAMPLE_ROWS]
    codes = codes[:, rows]
    weight = weight[rows]
    residuals = outcomes[:, rows].astype(float)
    for _ in range(_SWEEPS):
        for category in codes:
            _remove_means(residuals, category, weight)

    def cells(pair: tuple[int, int]) -> np.ndarray:
        return codes[pair[0]] * levels[pair[1]] + codes[pair[1]]

    chosen: list[tuple[int, int]] = []
    while candidates and len(chosen) < most:
        weighted = residuals * weight
        excess = {pair: _excess(cells(pair), weighted) for pair in candidates}
        candidates = sorted(filter(excess.get, candidates), key=excess.__getitem__)
        if candidates:
            chosen.append(candidates.pop())
            _remove_means(residuals, cells(chosen[-1]), weight)
    return chosen


def _remove_means(residuals: np.ndarray, cells: np.ndarray, weight: np.ndarray) -> None:
    totals = np.maximum(np.bincount(cells, weight), 1e-300)
    for output in residuals:
        output -= (np.bincount(cells, weight * output) / totals)[cells]


def _excess(cells: np.ndarray, weighted: np.ndarray) -> float:
    """How far the χ² of the cells' sums is above its degrees of freedom, or 0 if chance may be."""
    statistic = 0.0
    freedom = 0
    for output in weighted:
        variances = np.bincount(cells, output**2)
        varies = variances > 1e-12
        statistic += (np.bincount(cells, output)[varies] ** 2 / variances[varies]).sum()
        freedom += int(varies.sum())
    excess = statistic - freedom
    return excess if excess > _SIGNIFICANCE * np.sqrt(2 * freedom) else 0.0
