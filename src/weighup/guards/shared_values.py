"""Finding the columns that whole groups of cases share, such as a week's interest rate.

A batch may rightly have one value of such a column on every row. In any other measurement that is
the sign of a dead feed.
"""

import numpy as np

_PAIRS = 300  # of rows with the same value, in which to look for what else they share
_RARE = 0.05  # of the rows
COMPARED = 200  # other inputs, at most


def has_repeated_cells(places: np.ndarray) -> bool:
    """Whether texts or files came again, as a query does for each answer, or "no comment".

    `places` numbers each row's cell, and is NaN for a blank.
    """
    counts = np.unique(places[np.isfinite(places)], return_counts=True)[1]
    return bool(2 * len(counts) <= counts.sum() or counts.max() > _RARE * len(places))


def is_shared(values: np.ndarray, others: list[np.ndarray], times: np.ndarray | None) -> bool:
    """Whether a column belongs to something that cases share, such as a week or a shop.

    Rows with the same value then tend to be neighbours, in the table or in time, or to agree in
    one of the `others`.
    """
    order = np.argsort(values, kind="stable") if times is None else np.lexsort((times, values))
    order = order[np.isfinite(values[order])]
    repeats = np.flatnonzero(values[order[1:]] == values[order[:-1]])
    if 2 * len(repeats) < len(order) or not len(repeats):
        return False
    # One pair for each value, so that a heap of zeros does not speak for the whole column.
    _, firsts, counts = np.unique(values[order[repeats]], return_index=True, return_counts=True)
    pairs = repeats[firsts + counts // 2]
    pairs = pairs[:: -(-len(pairs) // _PAIRS)]
    first, second = order[pairs], order[pairs + 1]

    if np.mean(np.abs(second - first) == 1) > 0.5:
        return True
    if times is not None:
        usual_gap = np.ptp(times) / (counts.mean() + 1)
        if np.median(np.abs(times[second] - times[first])) < usual_gap / 10:
            return True

    # Neighbours in time agree in whatever goes with time, so these pairs are drawn at random.
    random = np.random.default_rng(0)
    shuffled = order[np.lexsort((random.random(len(order)), values[order]))]
    first, second = shuffled[pairs], shuffled[pairs + 1]
    stranger = random.choice(order, len(pairs))
    rows = np.array([first, second, stranger])
    cells = np.array([other[rows] for other in others], float).reshape(-1, *rows.shape)
    agree, by_chance = np.mean(cells[:, :1] == cells[:, 1:], axis=2).T
    return bool(((agree >= 0.25) & (agree > 5 * by_chance + 0.1)).any())
