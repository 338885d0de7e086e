"""A Hessian, factorised once and then solved against many times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

_SINGULAR = 1e-13  # below this share of the largest eigenvalue, a Gram matrix holds only rounding


@dataclass(frozen=True, eq=False)
class Curvature:
    """A positive semi-definite matrix H, held as a `root` B with H⁻¹ = BBᵀ.

    Where H is singular this is a pseudo-inverse, and the columns of `null` span the directions in
    which nothing is known. `conditioning` estimates the smallest eigenvalue over the largest. Both
    describe H with its diagonal scaled to 1, by dividing rows and columns by `lengths`.
    """

    root: np.ndarray
    null: np.ndarray
    conditioning: float
    lengths: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Curvature":
        """Factorise by Cholesky, or by eigenvalues if that fails."""
        scale = _inverse_lengths(matrix.diagonal())
        scaled = matrix * scale * scale[:, None]
        lower, failed = scipy.linalg.lapack.dpotrf(scaled.T, lower=True)
        conditioning = (
            0.0
            if failed
            else scipy.linalg.lapack.dpocon(lower, np.abs(scaled).sum(0).max(), "L")[0]
        )
        if conditioning > _SINGULAR:
            inverse = scipy.linalg.lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
            return cls(
                inverse.T * scale[:, None], np.empty((len(scale), 0)), conditioning, 1 / scale
            )
        values, vectors = np.linalg.eigh(scaled)
        return cls._of_spectrum(np.abs(values), vectors, scale, _SINGULAR)

    @classmethod
    def of_factor(cls, factor: np.ndarray) -> "Curvature":
        """Factorise H = RᵀR from R, which keeps twice the digits that H itself would."""
        scale = _inverse_lengths((factor**2).sum(axis=0))
        _, singular, vectors = np.linalg.svd(factor * scale)
        return cls._of_spectrum(singular**2, vectors.T, scale, _SINGULAR**2)

    @classmethod
    def _of_spectrum(
        cls, values: np.ndarray, vectors: np.ndarray, scale: np.ndarray, cutoff: float
    ) -> "Curvature":
        known = values > cutoff * values.max()
        root = vectors[:, known] / np.sqrt(values[known]) * scale[:, None]
        return cls(root, vectors[:, ~known], values.min() / max(values.max(), 1e-300), 1 / scale)

    def solve(self, vector: np.ndarray) -> np.ndarray:
        return self.root @ (vector @ self.root)

    @cached_property
    def inverse(self) -> np.ndarray:
        return self.root @ self.root.T


def _inverse_lengths(diagonal: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(np.where(diagonal != 0, np.abs(diagonal), 1))
