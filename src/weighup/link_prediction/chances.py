"""From the odds of being a hidden tie to the chance of being an unknown one.

Suppose that a share u of all ties is unknown, at random, and that a round hides a share h of the
known ones. Pairs that look alike then have h (1 − u) hidden ties for every u unknown ones, and the
unknown ones are among the untied pairs. So an untied pair's chance is u / (h (1 − u)) times the
odds of a hidden tie against an untied pair.
"""

import numpy as np

_BEND = 0.85  # the chance from which it levels off
_HIGHEST = 0.99


def unknown_per_hidden(unknown_share: float, hidden_share: float) -> float:
    return unknown_share / (hidden_share * (1 - unknown_share))


def chances_of(log_odds: np.ndarray, scale: float) -> np.ndarray:
    """`scale` is `unknown_per_hidden`. Noise can take the product past 1, so it is bent below that.

    >>> chances_of(np.log([0.2, 1.0, 50.0]), 1.0).round(2)
    array([0.2 , 0.92, 0.99])
    """
    product = scale * np.exp(log_odds)
    room = _HIGHEST - _BEND
    bent = _HIGHEST - room**2 / (np.maximum(product, _BEND) - _BEND + room)
    return np.where(product < _BEND, product, bent)
