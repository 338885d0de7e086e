"""Least-squares residuals and their products with X, in twice the precision of float64.

A number is carried as high + low. The rounding error of a sum (Knuth) or of a product (by a fused
multiply-add) is itself a float, so it can be kept.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from weighup.numerics.jit import jit_exact
from weighup.numerics.products import Rows, as_rows, read_only
from weighup.numerics.simd import exact_fma

_RUN = 32  # rows that share the vector lanes


@dataclass(frozen=True, eq=False)
class ResidualSums:
    """Σ w·r·x for each column of X, then Σ w·r, as high + low; and Σ w·r². Two blocks' add."""

    high: np.ndarray
    low: np.ndarray
    squares: float

    @classmethod
    def of(
        cls, X: Any, y: np.ndarray, weight: np.ndarray, intercept: float, coef: np.ndarray
    ) -> "ResidualSums":
        """X is dense or CSR."""
        high, low = np.zeros((2, len(coef) + 1))
        arguments = *map(_as_doubles, (y, weight, coef)), intercept, high, low
        if isinstance(X, np.ndarray):
            squares = _residual_sums(_as_doubles(X), *arguments, np.empty((2, _RUN)))
        else:
            squares = _sparse_residual_sums(as_rows(X), *arguments)
        return cls(high, low, squares)

    def __add__(self, other: "ResidualSums") -> "ResidualSums":
        high, error = _two_sum.py_func(self.high, other.high)  # type: ignore[attr-defined]
        return ResidualSums(high, self.low + other.low + error, self.squares + other.squares)

    def shifted(self, shift: np.ndarray) -> np.ndarray:
        """Σ w·r, then Σ w·r·(x − shift) for each column, rounded once."""
        sums = np.append(self.high[-1] + self.low[-1], shift)
        _subtract_shift(self.high, self.low, sums[1:])
        return sums


def _as_doubles(array: np.ndarray) -> np.ndarray:
    return read_only(np.ascontiguousarray(array, dtype=float))


@jit_exact
def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@jit_exact
def _add_product(high: float, low: float, a: float, b: float, b_low: float) -> tuple[float, float]:
    """(high + low) + a · (b + b_low)"""
    product = a * b
    total, error = _two_sum(high, product)
    return total, low + (error + (exact_fma(a, b, -product) + a * b_low))


@jit_exact
def _subtract_shift(high: np.ndarray, low: np.ndarray, shift: np.ndarray) -> None:
    """Overwrite each shift with its column's shifted sum."""
    for j in range(len(shift)):
        rough, error = _add_product(high[j], low[j], -shift[j], high[-1], low[-1])
        shift[j] = rough + error


@jit_exact
def _residual_sums(
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    coef: np.ndarray,
    intercept: float,
    high: np.ndarray,
    low: np.ndarray,
    scratch: np.ndarray,
) -> float:
    columns, squares = len(coef), 0.0
    r, r_low = scratch[0], scratch[1]
    for start in range(0, len(y), _RUN):
        rows = min(_RUN, len(y) - start)
        for i in range(rows):
            r[i], r_low[i] = _two_sum(y[start + i], -intercept)
        for j in range(columns):
            for i in range(rows):
                r[i], r_low[i] = _add_product(r[i], r_low[i], X[start + i, j], -coef[j], 0.0)
        for i in range(rows):
            residual, error = _two_sum(r[i], r_low[i])
            pull, pull_low = _add_product(0.0, 0.0, weight[start + i], residual, error)
            squares += pull * residual
            for j in range(columns):
                high[j], low[j] = _add_product(high[j], low[j], X[start + i, j], pull, pull_low)
            high[columns], low[columns] = _add_product(
                high[columns], low[columns], 1.0, pull, pull_low
            )
    return squares


@jit_exact
def _sparse_residual_sums(
    rows: Rows,
    y: np.ndarray,
    weight: np.ndarray,
    coef: np.ndarray,
    intercept: float,
    high: np.ndarray,
    low: np.ndarray,
) -> float:
    values, indices, ends = rows
    squares = 0.0
    for i in range(len(y)):
        first, end = np.uintp(ends[i]), np.uintp(ends[i + 1])
        r, r_low = _two_sum(y[i], -intercept)
        for at in range(first, end):
            j = np.uintp(indices[at])
            r, r_low = _add_product(r, r_low, np.float64(values[at]), -coef[j], 0.0)
        residual, error = _two_sum(r, r_low)
        pull, pull_low = _add_product(0.0, 0.0, weight[i], residual, error)
        squares += pull * residual
        for at in range(first, end):
            j = np.uintp(indices[at])
            high[j], low[j] = _add_product(high[j], low[j], np.float64(values[at]), pull, pull_low)
        high[-1], low[-1] = _add_product(high[-1], low[-1], 1.0, pull, pull_low)
    return squares
