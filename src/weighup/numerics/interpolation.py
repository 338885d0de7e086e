"""Piecewise linear curves at many rows, with the rows in the vector lanes.

Feature j's knots are `knots[ends[j − 1]:ends[j]]`. A table has a row for each knot, and after each
feature's rows one for a missing value. A value's *position* is the number of the knot below it,
plus its share of the way to the next.
"""

import numpy as np

from weighup.numerics.jit import jit, jit_inner
from weighup.numerics.products import read_only
from weighup.numerics.simd import (
    ALL_LANES,
    LANES,
    WIDE,
    broadcast_wide,
    choose_below,
    load_wide,
    store,
)

_CHUNK = 512  # rows, whose positions stay in the cache
_STEP = WIDE * LANES
_MOST_COMPARED = 1024  # knots. Among more, a binary search is quicker than comparing with each.


def add_curves(
    features: np.ndarray, knots: np.ndarray, ends: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """Add every feature's curve to `out`, of shape (rows, outputs). `features` is (features, rows).

    >>> knots, table, out = np.array([0.0, 2.0]), np.array([[1.0], [5.0], [9.0]]), np.zeros((3, 1))
    >>> add_curves(np.array([[0.5, 7.0, np.nan]]), knots, np.array([2]), table, out)
    >>> out.ravel()
    array([2., 5., 9.])
    """
    _add_curves(*_in_one_layout(features, knots, ends, table), np.zeros((2, _CHUNK)), out)


def sum_by_knot(
    features: np.ndarray, knots: np.ndarray, ends: np.ndarray, amounts: np.ndarray
) -> np.ndarray:
    """The transpose of `add_curves`: a table of the rows' `amounts`, shared between their knots."""
    table = np.zeros((len(knots) + len(ends), amounts.shape[1]))
    _sum_by_knot(*_in_one_layout(features, knots, ends, amounts), np.zeros((2, _CHUNK)), table)
    return table


def _in_one_layout(
    features: np.ndarray, knots: np.ndarray, ends: np.ndarray, values: np.ndarray
) -> list[np.ndarray]:
    """So that each kernel is compiled once."""
    typed = (features, float), (knots, float), (ends, np.intp), (values, float)
    return [read_only(np.ascontiguousarray(array, kind)) for array, kind in typed]


@jit_inner
def _locate(x: np.ndarray, knots: np.ndarray, scratch: np.ndarray) -> None:
    """Write the positions of a chunk's values to `scratch[0]`. Past either end, a curve is flat."""
    positions, padded = scratch[0], scratch[1]
    last = len(knots) - 1
    if last > _MOST_COMPARED:
        for i in range(len(x)):
            low, span = 0, last
            while span > 1:
                low += span // 2 if knots[low + span // 2] <= x[i] else 0
                span -= span // 2
            positions[i] = low
    else:
        for i in range(len(x)):
            padded[i] = x[i]
        for i in range(0, len(x), _STEP):
            values = load_wide(padded, (i,))
            below = broadcast_wide(0.0)
            for k in range(1, last):
                knot_k = broadcast_wide(knots[k])
                below = choose_below(values, knot_k, below, broadcast_wide(np.float64(k)))
            store(positions, (i,), below, ALL_LANES)
    step = np.uint32(min(last, 1))
    for i in range(len(x)):
        knot = np.uint32(positions[i])
        share = (x[i] - knots[knot]) / (knots[knot + step] - knots[knot])
        share = share if share > 0.0 else 0.0
        share = share if share < step else step
        positions[i] = knot + share if x[i] == x[i] else last + 1.0


@jit_inner
def _is_zero(table: np.ndarray) -> bool:
    largest = 0.0
    for value in table.flat:
        largest = max(largest, abs(value))
    return largest == 0


@jit
def _add_curves(
    features: np.ndarray,
    knots: np.ndarray,
    ends: np.ndarray,
    table: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    positions = scratch[0]
    for start in range(0, len(out), _CHUNK):
        sums = out[start : start + _CHUNK]
        for j in range(len(ends)):
            first = ends[j - 1] if j else 0
            own = table[first + j :]
            missing = np.uint32(ends[j] - first)
            if missing == 1 and _is_zero(own[:2]):  # a feature without a term
                continue
            _locate(features[j, start : start + _CHUNK], knots[first : ends[j]], scratch)
            if table.shape[1] == 1:  # a loop over one output would cost more than its work
                for i in range(len(sums)):
                    low = np.uint32(positions[i])
                    high = min(low + np.uint32(1), missing)
                    sums[i, 0] += own[low, 0] + (positions[i] - low) * (own[high, 0] - own[low, 0])
                continue
            for i in range(len(sums)):
                low = np.uint32(positions[i])
                high = min(low + np.uint32(1), missing)
                share = positions[i] - low
                for k in range(table.shape[1]):
                    sums[i, k] += own[low, k] + share * (own[high, k] - own[low, k])


@jit
def _sum_by_knot(
    features: np.ndarray,
    knots: np.ndarray,
    ends: np.ndarray,
    amounts: np.ndarray,
    scratch: np.ndarray,
    table: np.ndarray,
) -> None:
    positions = scratch[0]
    for start in range(0, len(amounts), _CHUNK):
        given = amounts[start : start + _CHUNK]
        for j in range(len(ends)):
            first = ends[j - 1] if j else 0
            _locate(features[j, start : start + _CHUNK], knots[first : ends[j]], scratch)
            own = table[first + j :]
            missing = np.uint32(ends[j] - first)
            for k in range(table.shape[1]):
                for i in range(len(given)):
                    low = np.uint32(positions[i])
                    upper_part = (positions[i] - low) * given[i, k]
                    own[low, k] += given[i, k] - upper_part
                    own[min(low + np.uint32(1), missing), k] += upper_part
