"""What a boosted estimator's fit leaves."""

from dataclasses import dataclass

import numpy as np

from weighup.inference.families.base import Family
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.supervised.forest import Forest
from weighup.supervised.trees.categories import LevelMeans


@dataclass(frozen=True, eq=False)
class BoostedPredictor:
    """The `forest` reads the columns of X, and after them the `encodings`' level means."""

    family: Family
    encodings: list[LevelMeans]
    forest: Forest

    def scores(self, X: np.ndarray) -> np.ndarray:
        """From X of shape (rows, columns) to the family's predictors: (outputs, rows)."""

        def of_block(rows: slice) -> np.ndarray:
            features = X[rows].T
            if self.encodings:
                features = np.ascontiguousarray(features, float)
                features = np.vstack([features, *(each.of(features) for each in self.encodings)])
            return self.forest.scores(features)

        work = X.shape[1] + len(self.forest.sizes) // 4
        return np.hstack(list(in_parallel(of_block, row_blocks(len(X), work, largest=2**20))))
