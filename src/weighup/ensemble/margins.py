"""One-against-the-rest margins for all classes at once, by dual coordinate descent.

The loss is a ridge's squared error, except that a score beyond its target costs nothing: the
squared hinge. With many classes, least squares spends its fit on holding every wrong class at
exactly 0, and loses several points of accuracy to this.
"""

from typing import Any

import numpy as np

from weighup.numerics.jit import jit

FEW_CLASSES = 12
_MOST_PASSES = 40
#: A fit ends when a pass moves the scores by this share of what the first did, in squares.
_CLOSE_ENOUGH = 2e-3
_BLOCK = 128  # classes
_SCATTER_COST = 16  # of changing one coefficient alone, beside one in a vector
_PRIOR_ROWS = 6  # of the usual classes, which every token is taken to have too


class Margins:
    """A fit to the `rows` of the sparse `X`. A target's sign says on which side its row belongs.

    If the features `are_tokens`, those that say more of the class are penalised less. Each `solve`
    starts from the last, which suits a falling series of strengths.
    """

    def __init__(
        self, X: Any, targets: np.ndarray, weight: np.ndarray, rows: np.ndarray, are_tokens: bool
    ) -> None:
        values = X.data
        self._scales = np.ones(X.shape[1], np.float32)
        if are_tokens:
            self._scales = _relevance(X[rows], targets[rows])
            if targets.shape[1] <= FEW_CLASSES:  # each has rows enough to speak for itself
                self._scales = np.sqrt(self._scales)
            values = values * self._scales[X.indices]
            to_unit_rows = X.shape[0] ** 0.5 / max(float(np.linalg.norm(values)), 1e-12)
            self._scales *= to_unit_rows
            values *= to_unit_rows
        self._matrix = values, X.indices, X.indptr
        self._weight = weight
        self._rows = rows
        starts = range(0, targets.shape[1], _BLOCK)
        self._blocks = [_Block(targets[:, at : at + _BLOCK], X.shape[1]) for at in starts]

    @property
    def coef(self) -> np.ndarray:
        coef = np.hstack([block.coef for block in self._blocks])
        coef *= self._scales[:, None]
        return coef

    @property
    def level(self) -> np.ndarray:
        return np.concatenate([block.level for block in self._blocks])

    def scores(self, X: Any) -> np.ndarray:
        scaled = X * self._scales
        if not isinstance(scaled, np.ndarray):
            scaled = scaled.tocsr()
        return np.hstack([scaled @ block.coef + block.level for block in self._blocks])

    def solve(self, strength: float) -> "Margins":
        softness = (strength / self._weight.clip(1e-12)).astype(np.float32)
        for block in self._blocks:
            block.solve(self._matrix, self._rows, softness)
        return self


class _Block:
    """The fit of some classes. It is finished before the next, so that it stays in the cache."""

    def __init__(self, targets: np.ndarray, features: int) -> None:
        self.targets = np.ascontiguousarray(targets)
        self.duals = np.zeros(targets.shape, np.float32)
        self.coef = np.zeros((features, targets.shape[1]), np.float32)
        self.level = np.zeros(targets.shape[1], np.float32)
        self.first_change = 0.0

    def solve(self, matrix: tuple, rows: np.ndarray, softness: np.ndarray) -> None:
        state = self.duals, self.coef, self.level, np.empty_like(self.level)
        random = np.random.default_rng(0)
        for _ in range(_MOST_PASSES):
            change = _sweep(*matrix, random.permutation(rows), self.targets, softness, *state)
            self.first_change = self.first_change or change
            if change <= _CLOSE_ENOUGH * self.first_change:
                break


def _relevance(X: Any, targets: np.ndarray) -> np.ndarray:
    """A scale for each token, which grows with its rows and with how unusual their classes are.

    That is the divergence of their shares of the classes, smoothed, from all the rows' shares.
    """
    from scipy.sparse import csr_array

    is_of_class = targets > 0
    if targets.shape[1] == 1:
        is_of_class = np.hstack([is_of_class, ~is_of_class])
    shares = is_of_class.mean(axis=0)
    counts = (csr_array(is_of_class.T, dtype=np.float32) @ X.sign()).tocoo()
    classes, tokens = counts.coords
    rows = np.bincount(tokens, counts.data, X.shape[1])

    # A class in which a token never occurs has this ratio of its share there to its usual one.
    floor = _PRIOR_ROWS / (rows + _PRIOR_ROWS)
    ratios = floor[tokens] * (1 + counts.data / (_PRIOR_ROWS * shares[classes]))
    present = np.bincount(tokens, shares[classes] * ratios * np.log(ratios), len(rows))
    absent = (1 - np.bincount(tokens, shares[classes], len(rows))) * floor * np.log(floor)
    return (rows**0.15 * (present + absent).clip(0) ** 0.35).astype(np.float32)


@jit
def _sweep(
    values: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
    order: np.ndarray,
    targets: np.ndarray,
    softness: np.ndarray,
    duals: np.ndarray,
    coef: np.ndarray,
    level: np.ndarray,
    scores: np.ndarray,
) -> float:
    """Give each row in turn its best duals, and return the sum of its scores' squared changes."""
    outputs = len(level)
    change = 0.0
    for row in order:
        first, last = np.uintp(ends[row]), np.uintp(ends[row + 1])
        size = np.float32(1) + softness[row]  # the level is a feature that is always 1
        for entry in range(first, last):
            size += values[entry] * values[entry]

        if outputs < 8:  # too few to fill a vector
            for k in range(outputs):
                score = level[k]
                for entry in range(first, last):
                    score += values[entry] * coef[np.uintp(columns[entry]), k]
                scores[k] = score
        else:
            for k in range(outputs):
                scores[k] = level[k]
            for entry in range(first, last):
                value = values[entry]
                own = coef[np.uintp(columns[entry])]
                for k in range(outputs):
                    scores[k] += value * own[k]

        steps = scores  # each takes the place of its score
        own_duals, own_targets = duals[row], targets[row]
        soft, inverse = softness[row], np.float32(1) / size
        moved = 0
        squares = np.float32(0)
        for k in range(outputs):
            old = own_duals[k]
            new = old + (own_targets[k] - scores[k] - soft * old) * inverse
            new = np.float32(0) if new * own_targets[k] < 0 else new
            step = new - old
            own_duals[k] = new
            steps[k] = step
            level[k] += step
            moved += step != 0
            squares += step * step
        change += squares * size * size

        if outputs >= 8 and moved * _SCATTER_COST > outputs:
            for entry in range(first, last):
                value = values[entry]
                own = coef[np.uintp(columns[entry])]
                for k in range(outputs):
                    own[k] += value * steps[k]
        elif moved:  # few classes are near the row
            for k in range(outputs):
                if steps[k] != 0:
                    for entry in range(first, last):
                        coef[np.uintp(columns[entry]), k] += steps[k] * values[entry]
    return change
