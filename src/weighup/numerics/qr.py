"""The R factor of a tall matrix, built a few rows at a time.

RᵀR is the Gram matrix, but R is found without squaring the condition number. Householder
reflections fold each run of rows into the triangle while that run is in the cache.
"""

from dataclasses import dataclass

import numpy as np

from weighup.numerics.jit import jit
from weighup.numerics.products import dot_lines

_RUN = 64  # rows folded in together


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
        _fold(
            factor,
            np.ascontiguousarray(rows, dtype=float),
            np.empty((len(factor), _RUN)),
            np.empty(len(factor)),
        )
        return Triangle(factor)

    def __add__(self, other: "Triangle") -> "Triangle":
        return self.with_rows(other.factor)


@jit
def _fold(factor: np.ndarray, rows: np.ndarray, run: np.ndarray, products: np.ndarray) -> None:
    columns = len(factor)
    for start in range(0, len(rows), _RUN):
        for i in range(_RUN):
            for j in range(columns):
                run[j, i] = rows[start + i, j] if start + i < len(rows) else 0.0
        for j in range(columns):
            below = 0.0
            for i in range(_RUN):
                below += run[j, i] * run[j, i]
            if below < 1e-290:
                continue
            # Reflect (factor[j, j], run[j]) onto its first entry, away from where it points now.
            length = np.copysign(np.sqrt(factor[j, j] ** 2 + below), factor[j, j])
            head = factor[j, j] + length
            factor[j, j] = -length
            for k in range(j + 1, columns):
                products[k] = head * factor[j, k]
            dot_lines(run[j + 1 :], run[j], products[j + 1 :], np.intp(0))
            for k in range(j + 1, columns):
                share = products[k] / (length * head)
                factor[j, k] -= share * head
                for i in range(_RUN):
                    run[k, i] -= share * run[j, i]
