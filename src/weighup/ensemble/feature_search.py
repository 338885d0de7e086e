"""Choosing a fold's derived features: those along which the additive model's residuals still vary.

Each candidate is cut into a few bins of equal size, and gets a score test of whether the bins would
want different intercepts. Only the fold's training cases are read, so its test stays honest.
"""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from weighup.ensemble.derived_features import Derived, with_derived
from weighup.ensemble.fold_data import FoldData, baseline
from weighup.ensemble.members.base import Fitted
from weighup.features.extremes import FEWEST_SHARING
from weighup.features.target_encoding import level_places
from weighup.numerics.order_statistics import rank_correlation
from weighup.supervised.trees.derivatives import write_derivatives

_MOST_PAIRS, _MOST_RELATIVES = 5, 3
#: Trees that have many cases need less help, and there each feature costs time. So the number
#: allowed falls to none between these sizes.
_SMALL_TABLE, _LARGE_TABLE = 20_000, 100_000
_FEWEST_CASES = 100

_MOST_NUMBERS, _MOST_CATEGORIES = 12, 6  # that are tried as operands
_FEWEST_VALUES = 6  # for a number to be more than a code
_FEWEST_LEVELS = 5
_LIKE_SPREAD = 5.0  # if one number varies more than so many times another, their sum is just it

_MOST_TESTED = 4000  # rows
_MOST_OUTPUTS = 4
_BINS = 12
_EDGE_ROWS = 240  # that place the bins' edges
_LEAST_EVIDENCE = 2.5  # standard errors
_CLOSEST_TO_TIME = 0.5  # as a rank correlation


@dataclass(frozen=True, eq=False)
class _Residuals:
    """The rows' `slopes` of the loss and their `variances`, each of shape (outputs, rows)."""

    slopes: np.ndarray
    variances: np.ndarray
    times: np.ndarray | None = None

    @classmethod
    def of(
        cls, data: FoldData, rows: slice, scores: np.ndarray, thresholds: np.ndarray | None
    ) -> "_Residuals":
        y = np.array(data.rows.y[rows], dtype=float)
        weight = np.array(data.rows.weight[rows], dtype=float)
        if data.rows.offset is not None:
            scores = scores + data.rows.offset[rows]
        if thresholds is not None:
            thresholds = np.minimum.accumulate(thresholds)
        slopes, curvatures = np.empty((2, *scores.shape), np.float32)
        scores = np.ascontiguousarray(scores)
        write_derivatives(data.family, scores, y, weight, thresholds, slopes, curvatures)

        busiest = np.argsort(-curvatures.sum(axis=1), kind="stable")[:_MOST_OUTPUTS]
        slopes = slopes[busiest].astype(float)
        variances = weight * curvatures[busiest]
        dispersion = np.square(slopes).sum(axis=1) / variances.sum(axis=1).clip(1e-300)
        return cls(slopes / np.sqrt(dispersion.clip(1e-300))[:, None], variances)

    def evidence(self, candidates: np.ndarray) -> np.ndarray:
        """For candidates of shape (candidates, rows), each one's χ² in standard errors."""
        cells = (_binned(candidates) + (_BINS + 1) * np.arange(len(candidates))[:, None]).ravel()

        def by_bin(values: np.ndarray) -> np.ndarray:
            sums = np.bincount(
                cells, np.tile(values, len(candidates)), len(candidates) * (_BINS + 1)
            )
            return sums.reshape(len(candidates), -1)

        excess = np.zeros(len(candidates))
        for slopes, variances in zip(self.slopes, self.variances, strict=True):
            totals = by_bin(variances)
            # One more unit of variance keeps a bin with a single rare outcome from standing out.
            excess += (by_bin(slopes) ** 2 / (totals + 1)).sum(axis=1)
            excess -= np.count_nonzero(totals, axis=1) - 1
        return excess / math.sqrt(2 * _BINS * len(self.slopes))

    def strongest(
        self, candidates: list[Derived], features: np.ndarray, most: int
    ) -> list[Derived]:
        """Those with enough evidence, and of any two operands' combinations only the best."""
        if not candidates:
            return []
        values = np.array([each.of(features) for each in candidates])
        evidence = self.evidence(values)
        best: dict[tuple[int, int], Derived] = {}
        for place in np.argsort(-evidence, kind="stable"):
            candidate = candidates[place]
            if len(best) == most or not evidence[place] > _LEAST_EVIDENCE:
                break
            if not self._follows_time(values[place]):
                best.setdefault((candidate.left, candidate.right), candidate)
        return list(best.values())

    def _follows_time(self, values: np.ndarray) -> bool:
        if self.times is None:
            return False
        known = np.isfinite(values) & np.isfinite(self.times)
        return abs(rank_correlation(values[known], self.times[known])) > _CLOSEST_TO_TIME


def _binned(values: np.ndarray) -> np.ndarray:
    """Each value's bin within its row of `values`. Missing values have the last to themselves."""
    sample = np.sort(values[:, :: max(values.shape[1] // _EDGE_ROWS, 1)], axis=1)
    known = np.count_nonzero(~np.isnan(sample), axis=1)
    edges = np.take_along_axis(sample, known[:, None] * np.arange(1, _BINS) // _BINS, axis=1)
    bins = np.zeros(values.shape, np.uint8)
    for edge in edges.T:
        bins += values > edge[:, None]
    bins[np.isnan(values)] = _BINS
    return bins


def choose_derived(
    data: FoldData,
    first: Fitted,
    levels: np.ndarray,
    is_free: np.ndarray,
    times: np.ndarray | None = None,
) -> list[Derived]:
    """The derived features that would tell more than the `first` member knows.

    `levels` has each input's number of levels, and `is_free` marks those that may be operands.
    If the cases have `times`, no feature may bring their trend back, as an age plus a year of birth
    would.
    """
    allowed = math.log(_LARGE_TABLE / data.total_cases) / math.log(_LARGE_TABLE / _SMALL_TABLE)
    if allowed <= 0 or len(data.rows) < _FEWEST_CASES:
        return []
    allowed = min(allowed, 1.0)
    rows = slice(None, None, math.ceil(len(data.rows) / _MOST_TESTED))
    features = np.ascontiguousarray(data.features[:, rows])
    numbers = _numbers(data, rows, features, np.flatnonzero(is_free & (levels == 0)), first)
    if not numbers:
        return []
    residuals = _Residuals.of(data, rows, first.member.scores(features), first.thresholds)
    residuals = replace(residuals, times=None if times is None else times[rows])
    pairs = residuals.strongest(_pairs(features, numbers), features, round(allowed * _MOST_PAIRS))

    categories = np.flatnonzero(is_free & (levels >= _FEWEST_LEVELS))
    categories = categories[np.argsort(-levels[categories], kind="stable")][:_MOST_CATEGORIES]
    if not len(categories):
        return pairs
    numbers += range(len(features), len(features) + len(pairs))
    extended = with_derived(data.features, pairs)
    candidates = _relatives(extended, numbers, {int(j): levels[j] for j in categories}, data.units)
    return pairs + residuals.strongest(
        candidates, extended[:, rows], int(allowed * _MOST_RELATIVES)
    )


def _numbers(
    data: FoldData, rows: slice, features: np.ndarray, places: np.ndarray, first: Fitted
) -> list[int]:
    """The places that hold numbers of many values or, of many such, those that say most alone."""
    varied = [int(j) for j in places if len(np.unique(features[j])) >= _FEWEST_VALUES]
    if len(varied) <= _MOST_NUMBERS:
        return varied
    scores = baseline(data.family, data.rows)[:, None] + np.zeros(features.shape[1])
    evidence = _Residuals.of(data, rows, scores, first.thresholds).evidence(features[varied])
    return sorted(varied[k] for k in np.argsort(-evidence, kind="stable")[:_MOST_NUMBERS])


def _pairs(features: np.ndarray, numbers: list[int]) -> list[Derived]:
    """Sums and differences of numbers of like spread, and ratios and products of amounts."""
    spread = {j: np.nanstd(features[j]) for j in numbers}
    is_amount = {j: np.nanmin(features[j]) >= 0 for j in numbers}
    candidates = []
    for left, right in combinations(numbers, 2):
        if spread[left] / _LIKE_SPREAD < spread[right] < spread[left] * _LIKE_SPREAD:
            candidates += [Derived("difference", left, right), Derived("sum", left, right)]
        if is_amount[left] and is_amount[right]:
            candidates += [Derived("ratio", left, right), Derived("product", left, right)]
    return candidates


def _relatives(
    features: np.ndarray, numbers: list[int], categories: dict[int, int], units: np.ndarray
) -> list[Derived]:
    """Each number against its typical value in each of the `categories`, which give their sizes.

    The typical value is that at the level's mean rank, so outliers hardly move it. A level has none
    unless five units have the number in it.
    """
    candidates = []
    for category, levels in categories.items():
        places = level_places(features[category], levels)
        holders = np.unique(units.astype(np.int64) * (levels + 1) + places, return_inverse=True)
        for number in numbers:
            values = features[number]
            known = np.flatnonzero(~np.isnan(values))
            if len(known) < _FEWEST_CASES // 2:
                continue
            is_holder = np.bincount(holders[1][known], minlength=len(holders[0])) > 0
            sharing = np.bincount(holders[0][is_holder] % (levels + 1), minlength=levels + 1)
            table = _at_mean_ranks(values[known], places[known], levels + 1)
            table[sharing < FEWEST_SHARING] = np.nan
            table[levels] = np.nan
            operation = "ratio" if values[known].min() > 0 else "difference"
            candidates.append(Derived(operation, number, category, table))
    return candidates


def _at_mean_ranks(values: np.ndarray, places: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` places, the quantile of all the values at the mean rank of its own."""
    distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = counts.cumsum() - counts / 2
    mean_ranks = np.bincount(places, ranks[which], size) / np.bincount(places, None, size).clip(1)
    # No entry is one of the few highest or lowest values.
    mean_ranks = mean_ranks.clip(FEWEST_SHARING, len(values) - FEWEST_SHARING)
    return np.interp(mean_ranks, ranks, distinct)
