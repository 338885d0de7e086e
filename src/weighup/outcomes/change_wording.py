"""The words for how far a column moved a prediction, for a batch and for one case alike.

Amounts are rounded as arrays. Each distinct amount is then worded once, by plain Python.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_ROUNDING = 1e-9  # a smaller move, as a share of the mean, is none


class Phrase(NamedTuple):
    """One part of some reasons: `word` gives the text of an amount, and NaN gets none.

    A reason that has no part at all is left out.
    """

    amounts: np.ndarray
    word: Callable[[float], str]


def chance_phrases(now: np.ndarray, without: np.ndarray) -> list[Phrase]:
    """Points of chance, or near certainty, where points would hide a strong reason, the odds."""
    now = now.clip(1e-15, 1 - 1e-15)
    without = without.clip(1e-15, 1 - 1e-15)
    points = (100 * (now - without)).round(1)
    ratio = now / (1 - now) / (without / (1 - without))
    factor = np.maximum(ratio, 1 / ratio).round(1)
    factor = np.where(factor < 100, factor, factor.round())
    in_odds = (np.abs(points) < 1) & (factor >= 1.2)
    return [
        Phrase(np.where(in_odds | (points == 0), np.nan, points), " {:+} points".format),
        Phrase(np.where(in_odds, np.copysign(factor, ratio - 1), np.nan), _odds),
    ]


def number_phrases(now: np.ndarray, without: np.ndarray, quantity: np.ndarray) -> list[Phrase]:
    """The change in the mean, and then in the quantity if that moved."""
    least = _ROUNDING * np.abs(now)
    mean = _three_digits(now - without, least)
    if not quantity.any():
        return [Phrase(mean, _signed)]
    quantity = _three_digits(quantity, least)
    mean[np.isnan(mean) & ~np.isnan(quantity)] = 0
    return [Phrase(mean, _signed), Phrase(quantity, lambda move: f", quantity{_signed(move)}")]


def _odds(factor: float) -> str:
    size = f"{abs(factor):.1f}".removesuffix(".0")
    return f" odds x{size}" if factor > 0 else f" odds /{size}"


def _three_digits(moves: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Rounded to three significant digits, and NaN where they are no larger than `least`."""
    moves = np.where(np.abs(moves) > least, moves, np.nan)
    scale = 10.0 ** np.minimum(2 - np.floor(np.log10(np.abs(moves))), 300)
    return (moves * scale).round() / scale


def _signed(move: float) -> str:
    """Plain digits down to a hundred thousandth, and a short exponent below that."""
    rounded = float(f"{move:.3g}")
    if 1e-5 <= abs(rounded) < 1e-4:
        return f" {rounded:+.7f}".rstrip("0")
    return f" {rounded:+}".removesuffix(".0").replace("e-0", "e-")
