"""Choosing the pair of codes whose cells matter one by one, such as each day of each month.

A tree needs four splits to pick out one cell of two columns, and the first ones gain nothing alone.
With the cell's number as a feature it needs two. A pair is kept only if its cells' mean residuals
carry over to held-out cases.
"""

import math
from itertools import combinations

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.derived_features import Derived
from weighup.ensemble.fold_data import FoldData
from weighup.ensemble.members.base import Fitted
from weighup.supervised.trees.derivatives import write_derivatives

_FEWEST_CASES = 10_000
_MOST_TESTED = 30_000  # rows, of the training cases and of the held-out ones
_SCREENED = 1000  # rows that show whether an input is a code
_MOST_CODES = 64  # of one input
_MOST_PAIRS = 60
#: Trees tell fewer cells apart unaided, and their bins could not tell more apart.
_FEWEST_CELLS, _MOST_CELLS = 100, 1000
_MOST_OUTPUTS = 4
_PRIOR_ROWS = 10  # that shrink a cell's mean
_LEAST_SHARE = 0.02  # of the held-out residuals' variance


def choose_cells(data: FoldData, first: Fitted, places: np.ndarray) -> list[Derived]:
    """The cells of the most telling pair of the inputs at these `places`, or nothing."""
    if data.held_out is None or data.total_cases < _FEWEST_CASES:
        return []
    ranges = _code_ranges(data.features, places)
    pairs = [
        (coarse, fine)
        for coarse, fine in combinations(sorted(ranges, key=lambda j: len(ranges[j])), 2)
        if _FEWEST_CELLS <= len(ranges[coarse]) * len(ranges[fine]) <= _MOST_CELLS
    ][:_MOST_PAIRS]
    if not pairs:
        return []

    ranges = {place: ranges[place] for pair in pairs for place in pair}
    training = _Sample(data, data.rows, first, ranges)
    held_out = _Sample(data, data.held_out, first, ranges)
    outputs = np.argsort(-training.curvatures.sum(axis=1), kind="stable")[:_MOST_OUTPUTS]
    # If the first member were right, each unit of weight would add about this to twice the loss.
    variances = (held_out.weight * held_out.curvatures[outputs]).sum()
    dispersion = np.square(held_out.slopes[outputs]).sum() / max(variances, 1e-300)

    def gain(pair: tuple[int, int]) -> float:
        """Twice the fall in the held-out loss, if each cell took its Newton step."""
        total = 0.0
        for output in outputs:
            slopes, curvatures = training.by_cell(pair, output)
            prior = _PRIOR_ROWS * curvatures.sum() / len(training.weight) + 1e-300
            steps = -slopes / (curvatures + prior)
            slopes, curvatures = held_out.by_cell(pair, output)
            total -= 2 * steps @ slopes + steps**2 @ curvatures
        return total

    gains = [gain(pair) for pair in pairs]
    if max(gains) > _LEAST_SHARE * dispersion * held_out.weight.sum():
        return [Derived("cell", *pairs[np.argmax(gains)])]
    return []


def _code_ranges(features: np.ndarray, places: np.ndarray) -> dict[int, range]:
    """The values of those features that are a few whole numbers, as a category's levels are."""
    ranges = {}
    for place in places:
        values = features[place, :: math.ceil(features.shape[1] / _SCREENED)]
        values = values[np.isfinite(values)]
        if len(values) and np.ptp(values) < _MOST_CODES and (values == values.round()).all():
            ranges[int(place)] = range(int(values.min()), int(values.max()) + 1)
    return ranges


class _Sample:
    """Some rows' codes, and the derivatives of their loss at the first member's scores."""

    def __init__(
        self, data: FoldData, rows: Block, first: Fitted, ranges: dict[int, range]
    ) -> None:
        some = slice(None, None, math.ceil(len(rows) / _MOST_TESTED))
        features = np.ascontiguousarray(rows.X.T[:, some])
        self.weight = np.array(rows.weight[some], dtype=float)
        self.sizes = {place: len(values) + 1 for place, values in ranges.items()}
        self.codes = {}
        for place, values in ranges.items():
            codes = features[place] - float(values.start)
            is_known = (codes >= 0) & (codes < len(values))
            self.codes[place] = np.where(is_known, codes, len(values)).astype(np.intp)

        scores = first.member.scores(features)
        if rows.offset is not None:
            scores = scores + rows.offset[some]
        thresholds = None if first.thresholds is None else np.minimum.accumulate(first.thresholds)
        y = np.array(rows.y[some], dtype=float)
        derivatives = np.empty((2, *scores.shape), np.float32)
        scores = np.ascontiguousarray(scores)
        write_derivatives(data.family, scores, y, self.weight, thresholds, *derivatives)
        self.slopes, self.curvatures = derivatives.astype(float)

    def by_cell(self, pair: tuple[int, int], output: int) -> tuple[np.ndarray, np.ndarray]:
        """The sums of one output's slopes and curvatures in each of a pair's cells."""
        coarse, fine = pair
        cells = self.codes[coarse] * self.sizes[fine] + self.codes[fine]
        count = self.sizes[coarse] * self.sizes[fine]
        slopes = np.bincount(cells, self.slopes[output], count)
        return slopes, np.bincount(cells, self.curvatures[output], count)
