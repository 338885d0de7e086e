"""Linear splines: a column's effect is a curve given by its values at some knots.

A term's `basis` has a row for each knot, a last row for a missing value, and a column for each
coefficient. Interpolating it gives a design matrix; interpolating basis · coefficients gives the
fitted curve. Columns are scaled so that equal priors on them favour smooth curves.
"""

from dataclasses import dataclass

import numpy as np

from weighup.numerics.jit import jit
from weighup.numerics.simd import LANES, below, broadcast, load_double, trailing_zeros

#: The kinds of coefficient. Those of one kind borrow strength from each other.
TREND, WIGGLE, LEVEL = range(3)

_FLAG_STEP = 2.0  # between a flag's two values, as between those of a standardised coin toss
_SHARES = np.array([0, 0.002, 0.008, *np.linspace(0.02, 0.98, 33), 0.992, 0.998, 1])


@dataclass(frozen=True, eq=False)
class Term:
    """`kinds` has an entry for each coefficient. `signed` marks those that may not be negative."""

    knots: np.ndarray
    basis: np.ndarray
    kinds: np.ndarray
    signed: np.ndarray

    def __post_init__(self) -> None:
        if not len(self.knots) or self.basis.shape != (self.knots.size + 1, len(self.kinds)):
            raise ValueError("a term's basis does not match its knots")

    @classmethod
    def empty(cls) -> "Term":
        return cls(np.zeros(1), np.zeros((2, 0)), np.zeros(0, dtype=int), np.zeros(0, dtype=bool))

    @classmethod
    def of_level_means(cls) -> "Term":
        """A line through a feature that is in the outcome's standard deviations, and so matters."""
        line = np.array([[-30.0], [30.0], [0.0]])
        return cls(np.array([-10.0, 10.0]), line, np.array([TREND]), np.array([False]))

    @classmethod
    def of_scores(cls) -> "Term":
        """A line through a feature that is already on the scale of the scores."""
        return cls(
            np.array([-50.0, 50.0]),
            np.array([[-50.0], [50.0], [0.0]]),
            np.array([TREND]),
            np.array([False]),
        )

    @classmethod
    def of_levels(cls, codes: np.ndarray, count: int) -> "Term":
        """One coefficient for each level. An unseen level gets the average effect."""
        shares = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=count) / len(codes)
        basis = np.vstack([np.eye(count), shares]) - shares
        if count == 2:
            basis = basis[:, 1:] * _FLAG_STEP
        kinds = np.full(basis.shape[1], TREND if count == 2 else LEVEL)
        return cls(np.arange(count, dtype=float), basis, kinds, np.zeros(len(kinds), dtype=bool))

    @classmethod
    def of_numbers(cls, values: np.ndarray, wiggles: int | None, direction: int = 0) -> "Term":
        """A trend and up to `wiggles` bends, or with None a straight line in the column's own
        units.

        With a `direction` of 1 or −1, no allowed coefficients make the curve go the other way.
        """
        known = np.sort(values[~np.isnan(values)])
        if not len(known) or known[0] == known[-1]:
            knots, curves = np.zeros(1), np.zeros((1, 0))
        else:
            knots, curves = _curves(known, wiggles, direction)
        weights = np.diff(np.searchsorted(known, knots, "right"), prepend=0)
        basis = np.vstack(
            [curves - weights @ curves / max(len(known), 1), np.zeros(curves.shape[1])]
        )
        kinds = np.where(np.arange(curves.shape[1]) == 0, TREND, WIGGLE)
        signed = np.full(len(kinds), direction != 0)
        if len(known) < len(values):
            basis = np.c_[basis, np.arange(len(basis)) == len(knots)]
            kinds = np.append(kinds, LEVEL)
            signed = np.append(signed, False)
        return cls(knots, basis, kinds, signed)


def _curves(
    known: np.ndarray, wiggles: int | None, direction: int
) -> tuple[np.ndarray, np.ndarray]:
    """Knots, and the values there of a trend and of the bends: cosines, or steps if monotone."""
    inner = np.unique(known[(_SHARES * (len(known) - 1)).round().astype(int)])
    # Past the data the trend goes on for a while, and the bends level off.
    reach = (inner[-1] - inner[0]) * (2 if wiggles is None else 0.25)
    knots = np.unique(np.r_[inner[0] - reach, inner, inner[-1] + reach])
    sample = known[:: max(1, len(known) // 2000)] if len(inner) > 3 else known
    sample = sample if sample[0] < sample[-1] else known
    straight = (knots - sample.mean()) / sample.std()
    if len(inner) == 2:
        straight = _FLAG_STEP * (np.clip(knots, *inner) - inner[0]) / (inner[1] - inner[0])
    trend = straight if wiggles is None or len(inner) == 2 else _tamed(knots, sample, straight)
    ranks = (np.searchsorted(known, knots, "left") + np.searchsorted(known, knots, "right")) / (
        2 * len(known)
    )
    place = (_unit(ranks, knots, inner) + _unit(trend, knots, inner)) / 2
    count = min(wiggles or 0, len(inner) - 2)
    if direction:
        steps = count + 1 if count else 0
        bends = np.clip(place[:, None] * steps - np.arange(steps), 0, 1)
    else:
        orders = np.arange(1, count + 1)
        bends = np.cos(np.pi * place[:, None] * orders) / orders
    return knots, np.c_[trend, bends] * (direction or 1)


def _unit(curve: np.ndarray, knots: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """A rising curve rescaled to go from 0 to 1 across the data."""
    low, high = np.interp(inner[[0, -1]], knots, curve)
    return np.clip((curve - low) / (high - low), 0, 1)


def _tamed(knots: np.ndarray, sample: np.ndarray, straight: np.ndarray) -> np.ndarray:
    """The straight line, or for a long-tailed column, such as an amount, something like its log."""
    z = (sample - sample.mean()) / sample.std()
    squares = z * z  # higher powers are many times slower than products
    skewness, kurtosis = np.mean(squares * z), np.mean(squares * squares)
    if abs(skewness) < 1.0 and kurtosis < 10:
        return straight
    origin = (
        0.0 if skewness > 1 and 0 <= sample[0] <= 0.5 * np.median(sample) else np.median(sample)
    )
    apart = np.abs(sample - origin)
    unit = np.quantile(apart[apart > 0], 0.5 if origin else 0.02)
    logs = np.arcsinh((sample - origin) / unit)
    floor = sample[0] if origin == 0 and sample[0] >= 0 else -np.inf
    return (
        np.arcsinh((np.maximum(knots, floor / 2 if floor > 0 else floor) - origin) / unit)
        - logs.mean()
    ) / logs.std()


def joined_knots(terms: list[Term]) -> tuple[np.ndarray, np.ndarray]:
    """All the terms' knots end to end, and where each one's end."""
    knots = [term.knots for term in terms]
    return np.concatenate(knots), np.cumsum([*map(len, knots)])


def curve_values(terms: list[Term], slopes: np.ndarray) -> np.ndarray:
    """The curves at their knots, from each output's coefficients on the terms' columns."""
    parts = np.split(slopes.T, np.cumsum([len(term.kinds) for term in terms]))
    return np.vstack([term.basis @ part for term, part in zip(terms, parts, strict=False)])


def design_matrix(terms: list[Term], features: np.ndarray) -> np.ndarray:
    """Every term's columns side by side, for features of shape (features, rows)."""
    X = np.zeros((features.shape[1], sum(len(term.kinds) for term in terms)), dtype=np.float32)
    first = 0
    for term, values in zip(terms, features, strict=True):
        add_interpolated(values, term.knots, np.ascontiguousarray(term.basis), X, first)
        first += len(term.kinds)
    return X


@jit
def add_interpolated(
    x: np.ndarray, knots: np.ndarray, table: np.ndarray, out: np.ndarray, first: int
) -> None:
    """Add the table's rows, interpolated at each x, to `out` from column `first` on."""
    last = len(knots) - 1
    for i in range(len(x)):
        low, span, value = 0, last, broadcast(np.float64(x[i]))
        while span > 56:
            low += span // 2 if knots[low + span // 2] <= x[i] else 0
            span -= span // 2
        # x is as good as random, so comparing with every knot beats a branch for each halving.
        above = 1 << max(span - 1, 0)
        for j in range(1, span, LANES):
            above |= below(value, load_double(knots, (low + j,), span - j)) << (j - 1)
        low += trailing_zeros(above)
        high = min(low + 1, last)
        share = (
            min(max((x[i] - knots[low]) / (knots[high] - knots[low]), 0.0), 1.0) if last else 0.0
        )
        if x[i] != x[i]:
            low, high, share = last + 1, last + 1, 0.0
        for k in range(table.shape[1]):
            out[i, first + k] += table[low, k] + share * (table[high, k] - table[low, k])
