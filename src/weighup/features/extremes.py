"""Keeping any one person's extreme value out of what a model stores."""

import math

import numpy as np

#: What fewer people than this share may tell who they are.
FEWEST_SHARING = 5


def blurred(values: np.ndarray, people: np.ndarray | None = None) -> np.ndarray:
    """The values, with those of the four highest and four lowest people rounded outwards.

    The step is a round number near the distance from the fifth to the extreme, so the result says
    only roughly where they lie. No value changes its sign. `people` numbers each row's person from
    0, and without it each row is one.

    >>> blurred(np.array([*[30.0] * 5, *[40.0] * 5, 43.5, 1234.5]))[-3:]
    array([  40., 1000., 2000.])
    """
    known = np.isfinite(values)
    if not known.any():
        return values
    own = values[known]
    whose = None if people is None else people[known]
    middle = float(np.median(own)) if len(own) < 1000 or whose is not None else None
    result = values.copy()
    for side in (1.0, -1.0):
        edge = shared_edge(side * own, whose)
        if middle is not None:  # with very few people, the two ends would overlap
            edge = max(edge, side * middle)
        beyond = known & (side * values > edge)
        if beyond.any():
            result[beyond] = side * _rounded_up(side * values[beyond], edge)
    return result


def blurred_cuts(cuts: np.ndarray, low: float, high: float) -> np.ndarray:
    """Rising `cuts`, with those beyond the shared edges `low` and `high` rounded inwards.

    A cut halfway to one person's extreme would give it away. Each is moved to a round distance from
    its edge, and so still parts the few from the many.

    >>> blurred_cuts(np.array([35.0, 637.25]), 30.0, 40.0)
    array([ 35., 540.])
    """
    if low > high:  # with very few people, the two ends overlap
        low = high = low / 2 + high / 2
    if not len(cuts) or low <= cuts[0] <= cuts[-1] <= high:
        return cuts
    largest = float(np.finfo(float).max)
    moved = cuts.copy()
    for side, edge in ((1.0, high), (-1.0, low)):
        for place in np.flatnonzero(side * cuts > side * edge):
            distance = min(abs(float(cuts[place]) - edge), largest)
            moved[place] = edge + side * _round_number_up_to(distance)
    return np.unique(moved[np.isfinite(moved)])


def shared_edge(values: np.ndarray, people: np.ndarray | None = None) -> float:
    """The highest value that five people reach, or the lowest one's if there are fewer."""
    if people is not None:
        highest = np.full(people.max() + 1, -np.inf)
        np.maximum.at(highest, people, values)
        values = highest[highest > -np.inf]
    place = max(len(values) - FEWEST_SHARING, 0)
    return float(np.partition(values, place)[place])


def _rounded_up(values: np.ndarray, edge: float) -> np.ndarray:
    step = _round_number_up_to(values.max() - edge)
    rounded = (np.floor(values / step + 1e-9) + 1) * step
    # A floor of zero stays, and a value below zero moves towards it without reaching it.
    rounded[values == 0] = 0
    for place in np.flatnonzero((values < 0) & (rounded >= 0)):
        rounded[place] = -_round_number_up_to(-0.99 * values[place])
    return rounded


def _round_number_up_to(size: float) -> float:
    """The greatest of ..., 0.5, 1, 2, 5, 10, ... that is at most `size`."""
    power = 10.0 ** max(math.floor(math.log10(size)), -300)
    return max([power, *(factor * power for factor in (2, 5) if factor * power <= size)])
