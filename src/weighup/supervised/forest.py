"""Boosted trees as arrays, evaluated without branches.

A tree's leaves are numbered from left to right, one bit each. A split that sends a row to the
right rules out the leaves on its left, and the row's leaf is the first that no split ruled out
(QuickScorer, Lucchese and others, 2015). Rows fill the vector lanes. To see what a column changed,
only that column's splits are swapped for their results on its typical value.
"""

from dataclasses import dataclass

import numpy as np

from weighup.numerics.jit import jit
from weighup.numerics.simd import trailing_zeros

MOST_LEAVES = 64

_CHUNK = 256  # rows evaluated together
_ALL = np.uint64(2**64 - 1)


@dataclass(frozen=True, eq=False)
class Forest:
    """Node arrays of shape (trees, splits), and `leaves` of shape (trees, splits + 1).

    `survivors` has a bit for each leaf still possible after going right. A tree with fewer splits
    is padded with ones that rule nothing out. Tree t adds to output t modulo the outputs.
    """

    feature: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    survivors: np.ndarray
    leaves: np.ndarray
    intercept: np.ndarray

    def __post_init__(self) -> None:
        trees, splits = self.feature.shape
        nodes = (self.feature, self.threshold, self.missing_right, self.survivors)
        shaped = all(part.shape == (trees, splits) for part in nodes) and self.leaves.shape == (
            trees,
            splits + 1,
        )
        typed = [part.dtype for part in (*nodes, self.leaves)] == [
            np.int32,
            float,
            bool,
            np.uint64,
            float,
        ]
        # The last leaf is never ruled out, so some leaf is always found.
        if not (
            shaped
            and typed
            and splits < MOST_LEAVES
            and self.intercept.dtype == float
            and self.intercept.ndim == 1
            and len(self.intercept)
            and (self.feature >= 0).all()
            and (self.survivors >> np.uint64(splits) & np.uint64(1)).all()
        ):
            raise ValueError("a forest's node arrays do not match")

    def _arrays(self, features: np.ndarray) -> tuple[np.ndarray, ...]:
        if self.feature.max(initial=0) >= len(features):
            raise ValueError("a forest splits on a feature that is not there")
        return (
            np.ascontiguousarray(features),
            self.feature,
            self.threshold,
            self.missing_right,
            self.survivors,
            self.leaves,
        )

    def scores(self, features: np.ndarray) -> np.ndarray:
        """From (features, rows) to (outputs, rows)."""
        total = np.repeat(self.intercept[:, None], features.shape[1], axis=1)
        _add_scores(*self._arrays(features), total, np.empty((1, _CHUNK), np.uint64))
        return total

    def add_changes(
        self,
        features: np.ndarray,
        typical: np.ndarray,
        owners: np.ndarray,
        scale: float,
        out: np.ndarray,
    ) -> None:
        """Add to out[c] the scaled change in the scores if owner c's features were typical.

        `owners` gives each feature's owner.
        """
        if out.shape[1:] != (len(self.intercept), features.shape[1]) or owners.max() >= len(out):
            raise ValueError("a forest does not match its columns")
        features, *nodes, leaves = self._arrays(features)
        usual = typical[self.feature]
        right = np.where(np.isnan(usual), self.missing_right, usual > self.threshold)
        nodes += [owners[self.feature], np.where(right, self.survivors, _ALL)]
        order = np.argsort(owners[self.feature], axis=1, kind="stable")
        *nodes, owner, if_typical = (np.take_along_axis(part, order, 1) for part in nodes)
        scratch = np.empty((2 * MOST_LEAVES, _CHUNK), np.uint64), np.empty(_CHUNK)
        _add_changes(features, *nodes, leaves, owner, if_typical, scale, out, *scratch)


@jit
def _rule_out(
    x: np.ndarray, threshold: float, missing_right: bool, survivors: int, possible: np.ndarray
) -> None:
    if missing_right:
        for i in range(len(x)):
            possible[i] &= _ALL if x[i] <= threshold else survivors
    else:
        for i in range(len(x)):
            possible[i] &= survivors if x[i] > threshold else _ALL


@jit
def _add_scores(
    features: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_right: np.ndarray,
    survivors: np.ndarray,
    leaves: np.ndarray,
    out: np.ndarray,
    scratch: np.ndarray,
) -> None:
    possible = scratch[0]
    for start in range(0, features.shape[1], _CHUNK):
        rows = min(_CHUNK, features.shape[1] - start)
        for t in range(len(feature)):
            for i in range(rows):
                possible[i] = _ALL
            for s in range(feature.shape[1]):
                if survivors[t, s] != _ALL:
                    x = features[feature[t, s], start : start + rows]
                    _rule_out(x, threshold[t, s], missing_right[t, s], survivors[t, s], possible)
            total, values = out[t % len(out), start : start + rows], leaves[t]
            for i in range(rows):
                total[i] += values[trailing_zeros(possible[i])]


@jit
def _add_changes(
    features: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_right: np.ndarray,
    survivors: np.ndarray,
    leaves: np.ndarray,
    owner: np.ndarray,
    if_typical: np.ndarray,
    scale: float,
    out: np.ndarray,
    scratch: np.ndarray,
    actual: np.ndarray,
) -> None:
    """A tree's splits come sorted by owner, so each owner has one run of them.

    own[r] is what run r leaves possible, before[r] what the earlier runs do, and `after` the later.
    """
    splits, own, before = feature.shape[1], scratch[:MOST_LEAVES], scratch[MOST_LEAVES:]
    for start in range(0, features.shape[1], _CHUNK):
        rows = min(_CHUNK, features.shape[1] - start)
        for t in range(len(feature)):
            run = 0
            for i in range(rows):
                own[0, i] = before[0, i] = _ALL
            for s in range(splits):
                x = features[feature[t, s], start : start + rows]
                _rule_out(x, threshold[t, s], missing_right[t, s], survivors[t, s], own[run])
                if s + 1 == splits or owner[t, s + 1] != owner[t, s]:
                    for i in range(rows):
                        before[run + 1, i], own[run + 1, i] = before[run, i] & own[run, i], _ALL
                    run += 1
            values, after, typical = leaves[t], own[run], _ALL
            for i in range(rows):
                actual[i] = values[trailing_zeros(before[run, i])]
            for s in range(splits - 1, -1, -1):
                typical &= if_typical[t, s]
                if s == 0 or owner[t, s - 1] != owner[t, s]:
                    run -= 1
                    change = out[owner[t, s], t % out.shape[1], start : start + rows]
                    for i in range(rows):
                        leaf = trailing_zeros(before[run, i] & typical & after[i])
                        change[i] += scale * (values[leaf] - actual[i])
                    for i in range(rows):
                        after[i] &= own[run, i]
                    typical = _ALL
