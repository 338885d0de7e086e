"""A sum of decision trees: the plain form that is stored, and its layout for scoring a batch."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.numerics import routing
from weighup.numerics.bins import CODES, MOST_CUTS, search_table
from weighup.numerics.row_vectors import TILE, WORD, aligned
from weighup.numerics.simd import LANES

MOST_LEAVES = 2**16

_MANY_OUTPUTS = 4  # from which a leaf's values are added as vectors


class _Layout(NamedTuple):
    """The arguments that the kernels in `routing` share, and which split each step is."""

    feature: np.ndarray
    table: np.ndarray
    steps: np.ndarray
    starts: np.ndarray
    values: np.ndarray
    first_output: np.ndarray
    split: np.ndarray


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees as lists of splits, end to end. `sizes` has each tree's number of splits.

    A tree starts as leaf 0. Its split i divides the leaf parent[i]: the rows that go left stay in
    it, and those that go right move to the new leaf i + 1. A row goes right if its `feature` is
    above the `threshold`, or is NaN and `missing_right` is set.

    `values` has a row for each leaf of each tree. A tree adds that row to the outputs from its
    `first_output` on, and the scores are the `intercept` plus what all the trees add.
    """

    sizes: np.ndarray
    parent: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    values: np.ndarray
    first_output: np.ndarray
    intercept: np.ndarray

    def __post_init__(self) -> None:
        """The kernels check no bounds, and the arrays may come from a file."""
        if not (self._has_matching_arrays() and self._has_valid_entries()):
            raise ValueError("a forest's arrays do not match")

    def _has_matching_arrays(self) -> bool:
        trees = len(self.sizes)
        splits = int(self.sizes.sum())
        expected = [
            (self.sizes, np.int32, (trees,)),
            (self.parent, np.int32, (splits,)),
            (self.feature, np.int32, (splits,)),
            (self.threshold, np.float64, (splits,)),
            (self.missing_right, np.bool_, (splits,)),
            (self.values, np.float64, (splits + trees, self.values.shape[-1])),
            (self.first_output, np.int32, (trees,)),
            (self.intercept, np.float64, (len(self.intercept),)),
        ]
        return all(array.dtype == kind and array.shape == shape for array, kind, shape in expected)

    def _has_valid_entries(self) -> bool:
        spare_outputs = len(self.intercept) - self.values.shape[1]
        return bool(
            len(self.intercept) > 0
            and ((self.sizes >= 0) & (self.sizes < MOST_LEAVES)).all()
            and ((self.parent >= 0) & (self.parent <= self._place_in_tree())).all()
            and (self.feature >= 0).all()
            and not np.isnan(self.threshold).any()
            and ((self.first_output >= 0) & (self.first_output <= spare_outputs)).all()
        )

    @cached_property
    def _starts(self) -> np.ndarray:
        """Each tree's first split, and then the number of splits."""
        return np.append(0, np.cumsum(self.sizes, dtype=np.int64))

    def _tree_of_split(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def _place_in_tree(self) -> np.ndarray:
        return np.arange(len(self.parent)) - np.repeat(self._starts[:-1], self.sizes)

    @cached_property
    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """Each tree's root, and each split's left and right child, of shape (splits, 2).

        An entry of 0 or more is a split's position, and a negative one is the leaf values[~entry].
        """
        first_leaf = self._starts[:-1] + np.arange(len(self.sizes))
        own_first_leaf = np.repeat(first_leaf, self.sizes)
        divided = own_first_leaf + self.parent
        created = own_first_leaf + self._place_in_tree() + 1

        # The splits of one leaf form a chain, in which each is the left child of the one before.
        order = np.argsort(divided, kind="stable")
        follows = np.diff(divided[order], prepend=-1) == 0
        left = ~divided
        left[order[:-1][follows[1:]]] = order[follows]
        head_of_chain = ~np.arange(len(self.values))
        head_of_chain[divided[order[~follows]]] = order[~follows]
        return head_of_chain[first_leaf], np.column_stack([left, head_of_chain[created]])

    def scores(self, features: np.ndarray) -> np.ndarray:
        """From features of shape (features, rows) to scores of shape (outputs, rows)."""
        features = np.ascontiguousarray(features, float)
        total = np.repeat(self.intercept[:, None], features.shape[1], axis=1)
        tile, leaves, _ = self._scratch(features)
        if self.values.shape[1] == len(total) >= _MANY_OUTPUTS:
            feature, table, steps, starts = self._layout[:4]
            values = self._padded_values
            totals = _aligned_zeros(TILE, values.shape[1])
            routing.add_vector_scores(
                features, feature, table, steps, starts, values, total, tile, leaves, totals
            )
        else:
            routing.add_scores(features, *self._layout[:-1], total, tile, leaves)
        return total

    def expressed(self, features: list[Expression], weight: float = 1.0) -> list[list[Expression]]:
        """For an export: each output's terms, whose sum is `weight` times its score."""
        roots, children = self.links
        splits = children, self.feature, self.threshold, self.missing_right
        first_of_leaf = np.repeat(self.first_output, self.sizes + 1)
        outputs = []
        for output, level in enumerate(weight * self.intercept):
            places = (output - first_of_leaf).clip(0, self.values.shape[1] - 1)
            values = weight * self.values[np.arange(len(places)), places]
            adds = np.isin(output - self.first_output, np.arange(self.values.shape[1]))
            trees = form.trees(features, form.Trees(roots[adds], *splits, values))
            outputs.append([form.constant(level), trees])
        return outputs

    def add_changes(
        self,
        features: np.ndarray,
        typical: np.ndarray,
        owners: np.ndarray,
        scale: float,
        out: np.ndarray,
    ) -> None:
        """Add to out[c] the scaled change in the scores if owner c's features were `typical`.

        `owners` gives each feature's owner, and `out` has shape (owners, outputs, rows).
        """
        if out.shape[1:] != (len(self.intercept), features.shape[1]) or owners.max() >= len(out):
            raise ValueError("a forest does not match its columns")
        features = np.ascontiguousarray(features, float)
        scratch = self._scratch(features)
        *shared, split = self._layout
        usual = typical[self.feature]
        right = np.where(np.isnan(usual), self.missing_right, usual > self.threshold)
        owner = owners[self.feature[split]].astype(np.int64)
        by_owner = np.argsort(self._tree_of_split() * len(out) + owner, kind="stable")
        routing.add_changes(
            features, *shared, owner, right[split], by_owner, float(scale), out, *scratch
        )

    def _scratch(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A tile of codes, and two tiles of leaves."""
        used = self._layout.feature
        if len(used) and used[-1] >= len(features):
            raise ValueError("a forest splits on a feature that is not there")
        kind = routing.leaf_type(self.sizes.max(initial=0) + 1)
        leaves: np.ndarray = np.empty((2, TILE), kind)
        tile = aligned(np.zeros(len(used) * TILE + WORD, np.uint8), (len(used), TILE))
        return tile, leaves[0], leaves[1]

    @cached_property
    def _padded_values(self) -> np.ndarray:
        """The layout's values with a row for each leaf, padded to whole vectors."""
        outputs, leaves = self._layout.values.shape
        padded = _aligned_zeros(leaves, -(-outputs // LANES) * LANES)
        padded[:, :outputs] = self._layout.values.T
        return padded

    @cached_property
    def _layout(self) -> _Layout:
        """The splits in preorder, and the leaves from left to right."""
        steps = np.empty((len(self.parent), routing.STEP_FIELDS), np.int32)
        feature, cuts, column, rank = _byte_columns(self.feature, self.threshold)
        steps[:, routing.COLUMN] = column
        steps[:, routing.SHIFT] = self.missing_right
        steps[:, routing.LIMIT] = rank + 1 - self.missing_right

        roots, children = self.links
        leaves, first, preorder = _leaf_ranges(roots, children, len(self.values))
        splits = len(children)
        steps[:, routing.SOURCE] = first[:splits]
        steps[:, routing.TARGET] = first[children[:, 1]]
        steps[:, routing.LAST] = first[:splits] + leaves[:splits] - 1

        split = np.empty(splits, np.int64)
        split[np.repeat(self._starts[:-1], self.sizes) + preorder[:splits]] = np.arange(splits)
        first_leaf = np.repeat(self._starts[:-1] + np.arange(len(self.sizes)), self.sizes + 1)
        values = np.empty(self.values.shape[::-1])
        values[:, first_leaf + first[~np.arange(len(self.values))]] = self.values.T
        first_output = self.first_output.copy()  # writable, as the other arrays are
        return _Layout(
            feature, search_table(cuts), steps[split], self._starts, values, first_output, split
        )


def _aligned_zeros(rows: int, columns: int) -> np.ndarray:
    return aligned(np.zeros(8 * rows * columns + WORD, np.uint8), (rows, 8 * columns)).view(float)


def _byte_columns(feature: np.ndarray, threshold: np.ndarray) -> tuple[np.ndarray, ...]:
    """Columns of codes whose cuts are the splits' thresholds. A feature may need several.

    Returns each column's feature and cuts, and each split's column and place among its cuts.
    """
    order = np.lexsort((threshold, feature))
    feature = feature[order]
    threshold = threshold[order]
    starts_feature = np.diff(feature, prepend=-1) != 0
    is_new = starts_feature.copy()
    is_new[1:] |= threshold[1:] != threshold[:-1]
    cut = np.cumsum(is_new) - 1
    rank = (cut - np.maximum.accumulate(np.where(starts_feature, cut, 0))) % MOST_CUTS
    starts_column = is_new & (rank == 0)
    column = np.cumsum(starts_column) - 1

    cuts = np.full((starts_column.sum(), CODES), np.inf)
    cuts[column, rank] = threshold
    unsorted = np.empty_like(order)
    unsorted[order] = np.arange(len(order))
    return feature[starts_column].astype(np.int64), cuts, column[unsorted], rank[unsorted]


def _leaf_ranges(roots: np.ndarray, children: np.ndarray, leaves: int) -> tuple[np.ndarray, ...]:
    """For each node: its number of leaves, its leftmost one, and the splits before it in preorder.

    The arrays are indexed as `Forest.links` numbers the nodes, so the leaves count from the end.
    """
    levels = []
    nodes = roots[roots >= 0]
    while len(nodes):
        levels.append((nodes, children[nodes, 0], children[nodes, 1]))
        below = children[nodes].ravel()
        nodes = below[below >= 0]

    count = np.ones(len(children) + leaves, np.int64)
    for nodes, left, right in reversed(levels):
        count[nodes] = count[left] + count[right]
    first = np.zeros_like(count)
    preorder = np.zeros_like(count)
    for nodes, left, right in levels:
        first[left] = first[nodes]
        first[right] = first[nodes] + count[left]
        preorder[left] = preorder[nodes] + 1
        preorder[right] = preorder[nodes] + count[left]
    return count, first, preorder
