"""Whether some kind of cell is common, or is far more common than it was."""

import numpy as np

_CHANCE = 1e-6  # of an ordinary batch looking as odd
_FEWEST_STUCK = 10  # rows
_NEARLY_ALL = 0.9


def is_common(share: float, rows: int) -> bool:
    """Whether a model of this many rows has seen enough such cells: 1% of them, and five.

    In a very small table 5% will do, and in a large one fifty cells.
    """
    rows = max(rows, 1)
    return share >= min(max(5 / rows, 0.01), 0.05, 50 / rows) - 1e-12


def is_most(count: int | np.intp, rows: int, usual: float) -> bool:
    """Whether these are most of the rows, and too many for luck if their share is `usual`."""
    share = count / max(rows, 1)
    if share < 0.5 or share <= usual:
        return False
    # Chernoff's bound: the chance is at most exp(−rows × the Kullback-Leibler divergence).
    rest = (1 - share) * np.log((1 - share) / (1 - usual)) if share < 1 else 0.0
    divergence = share * np.log(share / usual) + rest
    return bool(rows * divergence > -np.log(_CHANCE))


def dominant_value(values: np.ndarray) -> tuple[float, int] | None:
    """A value that nearly every row holds, with its count."""
    if len(values) < _FEWEST_STUCK:
        return None
    # A value that nearly all the rows hold is also the commonest among a few of them.
    few, counts = np.unique(values[:: max(len(values) // 20, 1)], return_counts=True)
    if 2 * counts.max() < counts.sum():
        return None
    value = float(few[counts.argmax()])
    count = int(np.count_nonzero(values == value))
    if count < _NEARLY_ALL * len(values):
        return None
    return value, count
