"""The R factor of a tall matrix, built a few rows at a time.

RᵀR is the Gram matrix, but R is found without squaring the condition number. Householder
reflections fold each run of rows into the triangle while that run is in the cache.
"""

from dataclasses import dataclass

import numpy as np

from weighup.numerics.gram import aligned_zeros
from weighup.numerics.jit import jit
from weighup.numerics.simd import LANES, broadcast, fma, load, load_double, store

_RUN = 40  # rows folded in together


@dataclass(frozen=True, eq=False)
class Triangle:
    """An upper-triangular R. Adding two gives the R of both matrices' rows.

    >>> abs(Triangle.of(np.array([[3.0], [4.0]])).factor)
    array([[5.]])
    """

    factor: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Triangle":
        return cls(np.zeros((rows.shape[1], rows.shape[1]))).with_rows(rows)

    def with_rows(self, rows: np.ndarray) -> "Triangle":
        factor = self.factor.copy()
        run = aligned_zeros(_RUN * (len(factor) // LANES + 3) * LANES).reshape(_RUN, -1)
        _fold(factor, np.ascontiguousarray(rows, dtype=float), run, np.empty(_RUN))
        return Triangle(factor)

    def __add__(self, other: "Triangle") -> "Triangle":
        return self.with_rows(other.factor)


@jit
def _fold(factor: np.ndarray, rows: np.ndarray, run: np.ndarray, products: np.ndarray) -> None:
    """`run` holds its rows side by side, so each reflection works along whole vectors of
    columns."""
    columns = len(factor)
    for start in range(0, len(rows), _RUN):
        count = min(_RUN, len(rows) - start)
        for i in range(count):
            for k in range(columns):
                run[i, k] = rows[start + i, k]
        for j in range(columns):
            below = 0.0
            for i in range(count):
                products[i] = run[i, j]
                below += products[i] * products[i]
            if below < 1e-290:
                continue
            # Reflect (factor[j, j], column j) onto its first entry, away from where it points now.
            length = np.copysign(np.sqrt(factor[j, j] ** 2 + below), factor[j, j])
            head = factor[j, j] + length
            pivot, inverse = broadcast(head), broadcast(1 / (length * head))
            for k in range(j - j % LANES, columns, 2 * LANES):
                # A vector may start before column j. Those lanes are cleared, or never read again.
                a = b = c = d = broadcast(0.0)
                for i in range(0, count - 1, 2):
                    x, y = broadcast(products[i]), broadcast(products[i + 1])
                    a, b = fma(x, load(run, (i, k)), a), fma(x, load(run, (i, k + LANES)), b)
                    c = fma(y, load(run, (i + 1, k)), c)
                    d = fma(y, load(run, (i + 1, k + LANES)), d)
                x = broadcast(products[count - 1] if count % 2 else 0.0)
                a = fma(x, load(run, (count - 1, k)), a + c)
                b = fma(x, load(run, (count - 1, k + LANES)), b + d)
                left = load_double(factor, (j, k), columns - k)
                right = load_double(factor, (j, k + LANES), columns - k - LANES)
                a, b = fma(pivot, left, a) * inverse, fma(pivot, right, b) * inverse
                store(factor, (j, k), left - a * pivot, columns - k)
                store(factor, (j, k + LANES), right - b * pivot, columns - k - LANES)
                for i in range(count):
                    x = broadcast(-products[i])
                    store(run, (i, k), fma(x, a, load(run, (i, k))), LANES)
                    store(run, (i, k + LANES), fma(x, b, load(run, (i, k + LANES))), LANES)
            for k in range(j - j % LANES, j):
                factor[j, k] = 0.0
            factor[j, j] = -length
