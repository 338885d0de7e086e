"""Numbers as bytes. A number's code is 1 plus the count of cuts below it, and NaN's code is 0."""

import numpy as np

from weighup.numerics.jit import jit
from weighup.numerics.row_vectors import count_ones
from weighup.numerics.simd import LANES, below, broadcast, load

#: The codes that a byte can hold, and the cuts between those that stand for numbers.
CODES = 256
MOST_CUTS = CODES - 2

_RUN = 16  # cuts that are compared with a number at once


def search_table(cuts: np.ndarray) -> np.ndarray:
    """For `encode`: each column's cuts, and then the last of every run of them.

    `cuts` has shape (columns, CODES). Each row rises, and is padded with infinity.
    """
    return np.hstack([cuts, cuts[:, _RUN - 1 :: _RUN]])


@jit
def encode(
    features: np.ndarray, feature: np.ndarray, table: np.ndarray, codes: np.ndarray, first: int
) -> None:
    """Write the codes of the rows from `first` on, as many as `codes` (columns, rows) has room for.

    Column c holds the codes of features[feature[c]]. Two comparisons with a run of cuts find one.
    """
    rows = min(codes.shape[1], features.shape[1] - first)
    for column in range(len(feature)):
        values = features[feature[column], first : first + rows]
        out = codes[column]
        cuts = table[column]
        for i in range(rows):
            value = values[i]
            is_missing = value != value
            number = broadcast(-np.inf if is_missing else value)
            run = 0
            for lane in range(0, _RUN, LANES):
                run += _RUN * count_ones(below(load(cuts, (CODES + lane,)), number))
            code = run + 1
            for lane in range(0, _RUN, LANES):
                code += count_ones(below(load(cuts, (run + lane,)), number))
            out[i] = 0 if is_missing else code
