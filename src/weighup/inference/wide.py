"""Fewer rows than columns: the same fit in no more columns than rows.

A ridge prior looks the same from every direction, so the slopes lie in the span of the rows. With
Z·Zᵀ = U·Λ·Uᵀ for the columns Z that the prior sees, fitting on U·√Λ gives the same predictions.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.data.source import Arrays
from weighup.inference.likelihood import Likelihood
from weighup.numerics.threads import in_parallel, row_blocks


@dataclass(frozen=True, eq=False)
class RowSpace:
    """`source` has the new columns. `factors` turn the user's centred columns into the prior's."""

    source: Arrays
    original: Arrays
    shift: np.ndarray
    factors: np.ndarray
    back: np.ndarray

    @classmethod
    def of(cls, likelihood: Likelihood, standardize: bool) -> "RowSpace":
        scaling = likelihood.design.scaling
        original = likelihood.source.sample(likelihood.source.rows)
        X = original.whole.X
        factors = 1 / scaling.scale if standardize else np.isfinite(scaling.scale) * 1.0

        def products(columns: slice) -> np.ndarray:
            Z = X[:, columns] - scaling.shift[columns]
            Z *= factors[columns]
            return Z @ Z.T

        if isinstance(X, np.ndarray):
            kernel = sum(
                in_parallel(
                    products, row_blocks(X.shape[1], len(X), largest=max(2**19, 512 * len(X)))
                )
            )
        else:
            scaled, centre = X.multiply(factors).tocsr(), scaling.shift * factors
            along = scaled @ centre
            kernel = (scaled @ scaled.T).toarray() - along - along[:, None] + centre @ centre
        if not np.isfinite(kernel).all():
            original.check_finite()
        values, vectors = np.linalg.eigh(kernel)
        kept = values >= max(1e-12 * values[-1], 0) + 1e-300
        kept[-1], lengths = True, np.sqrt(values.clip(1e-300))
        columns = np.ascontiguousarray((vectors * lengths)[:, kept])
        return cls(
            Arrays(replace(original.whole, X=columns)),
            original,
            scaling.shift,
            factors,
            (vectors / lengths)[:, kept],
        )

    def coefficients(self, intercepts: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """A fit on the new columns, for the user's: the intercepts, then each vector of slopes."""
        by_row = slopes @ self.back.T
        own = (
            by_row @ self.original.whole.X - np.outer(by_row.sum(axis=1), self.shift)
        ) * self.factors**2
        return np.append(intercepts - own @ self.shift if len(intercepts) else [], own)
