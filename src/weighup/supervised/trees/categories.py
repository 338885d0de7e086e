"""Categories and pairs of them as features for trees: each level's shrunken mean outcome."""

import math
from dataclasses import dataclass

import numpy as np

from weighup.features.target_encoding import level_means
from weighup.supervised.trees.pairs import useful_pairs

_FOLDS = 10
_PAIRS_FROM = 5000  # rows. In a smaller table, a pair's means add more noise than signal
_PAIR_FEATURES = 4  # for all the pairs together
_MOST_PAIRED = 12  # columns among which pairs are sought
_FEW_VALUES = 64  # with no more than these, a column of numbers may be one of a pair


@dataclass(frozen=True, eq=False)
class LevelMeans:
    """The target encoding of one column, or of the combinations of two.

    `levels` has the sorted values of each of the `columns`. `table` has shape (outputs,
    combinations + 1), and its last entry is for a value that is missing or unseen.
    """

    columns: list[int]
    levels: list[np.ndarray]
    table: np.ndarray

    def of(self, features: np.ndarray) -> np.ndarray:
        """From features of shape (features, rows) to means of shape (outputs, rows)."""
        return self.table.take(_cells(features, self.columns, self.levels), axis=1)


def encode_categories(
    features: np.ndarray,
    categories: list[int],
    numbers: list[int],
    outcomes: np.ndarray,
    weight: np.ndarray,
    random: np.random.Generator,
) -> tuple[list[LevelMeans], list[np.ndarray]]:
    """The encodings of the `categories` and of the useful pairs, and these rows' own values.

    Those of the `numbers` that have few values may be in pairs too. `outcomes` has shape
    (outputs, rows). A row's own value comes from the other folds.
    """
    levels = {column: _distinct(features[column]) for column in categories}
    groups = [[column] for column in categories if len(levels[column]) > 2]
    if len(weight) >= _PAIRS_FROM:
        for column in numbers:
            # A glance at the first rows spares most columns the sort.
            if len(_distinct(features[column, :500])) <= _FEW_VALUES:
                values = _distinct(features[column])
                if len(values) <= _FEW_VALUES:
                    levels[column] = values
        groups += _pairs(features, levels, outcomes, weight)

    encodings = []
    own_values = []
    folds = random.integers(_FOLDS, size=len(weight) if groups else 0)
    for columns in groups:
        own_levels = [levels[column] for column in columns]
        cells = _cells(features, columns, own_levels)
        table, own = level_means(cells, math.prod(map(len, own_levels)), outcomes, weight, folds)
        encodings.append(LevelMeans(columns, own_levels, table))
        own_values.append(own)
    return encodings, own_values


def _pairs(
    features: np.ndarray, levels: dict[int, np.ndarray], outcomes: np.ndarray, weight: np.ndarray
) -> list[list[int]]:
    columns = [column for column, values in levels.items() if len(values) > 2][:_MOST_PAIRED]
    if len(columns) < 2:
        return []
    codes = np.array([_cells(features, [column], [levels[column]]) for column in columns])
    counts = [len(levels[column]) + 1 for column in columns]
    most = max(1, _PAIR_FEATURES // len(outcomes))
    return [
        [columns[a], columns[b]] for a, b in useful_pairs(codes, counts, outcomes, weight, most)
    ]


def _distinct(values: np.ndarray) -> np.ndarray:
    distinct = np.unique(values).astype(float)
    return distinct[~np.isnan(distinct)]


def _cells(features: np.ndarray, columns: list[int], levels: list[np.ndarray]) -> np.ndarray:
    """Each row's combination of levels, or the number of combinations if it has none of them."""
    cells = np.zeros(features.shape[1], np.intp)
    is_known = np.ones(features.shape[1], bool)
    for column, values in zip(columns, levels, strict=True):
        places = _places(features[column], values)
        is_known &= values[places] == features[column]
        cells = cells * len(values) + places
    return np.where(is_known, cells, math.prod(map(len, levels)))


def _places(x: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where each x is among the sorted `values`. One that is not there gets any valid place."""
    if (np.diff(values) == 1).all():  # as codes are, which then need no search
        return np.rint(np.fmin(np.fmax(x - values[0], 0), len(values) - 1)).astype(np.intp)
    return np.searchsorted(values[:-1], x)
