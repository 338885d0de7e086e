"""A Hessian, factorised once and then solved against many times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

_SINGULAR = 1e-13  # below this share of the largest eigenvalue, a Gram matrix holds only rounding
_CLEAR = 1e-10  # a triangle this well conditioned has no direction near to being singular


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
        if (definite := cls.of_definite(matrix)) is not None:
            return definite
        scale = _inverse_lengths(matrix.diagonal())
        values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
        return cls._of_spectrum(np.abs(values), vectors, scale, _SINGULAR)

    @classmethod
    def of_definite(cls, matrix: np.ndarray) -> "Curvature | None":
        """Factorise by Cholesky. None if the matrix is singular, or too nearly so."""
        lapack, scale = scipy.linalg.lapack, _inverse_lengths(matrix.diagonal())
        scaled = matrix * scale
        scaled *= scale[:, None]
        norm = lapack.dlange("1", scaled.T)
        lower, failed = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True)
        if failed or not (conditioning := lapack.dpocon(lower, norm, "L")[0]) > _SINGULAR:
            return None
        root = _invert_lower(lower).T
        root *= scale[:, None]
        return cls(root, np.empty((len(scale), 0)), conditioning, 1 / scale)

    @classmethod
    def of_factor(cls, factor: np.ndarray) -> "Curvature":
        """Factorise H = RᵀR from R, which keeps twice the digits that H itself would."""
        scale = _inverse_lengths((factor**2).sum(axis=0))
        if (clear := cls._of_clear_rank(factor * scale, scale)) is not None:
            return clear
        _, singular, vectors = np.linalg.svd(factor * scale)
        return cls._of_spectrum(singular**2, vectors.T, scale, _SINGULAR**2)

    @classmethod
    def _of_clear_rank(cls, factor: np.ndarray, scale: np.ndarray) -> "Curvature | None":
        """By a complete orthogonal decomposition, which takes a fraction of an SVD's time.

        Pivoting leaves the rows of R that hold only rounding last. If the others are Tᵀ·Qᵀ, then
        H⁻¹ has the root Q·T⁻ᵀ. None if that T is itself so near to singular that only the singular
        values can settle the rank.
        """
        lapack, size = scipy.linalg.lapack, len(scale)
        pivoted, order = lapack.dgeqp3(factor, lwork=64 * (size + 1))[:2]
        rank = np.count_nonzero(np.abs(pivoted.diagonal()) > _SINGULAR)
        if not rank:
            return None
        # The decomposition is stable whatever the columns' order, so they go back to their own.
        rows = np.empty((rank, size))
        rows[:, order - 1] = np.triu(pivoted[:rank])
        directions, triangle = np.linalg.qr(rows.T, mode="complete")
        inverse, failed = lapack.dtrtri(triangle[:rank])
        if failed:
            return None
        condition = lapack.dlange("1", triangle) * lapack.dlange("1", inverse)
        if not condition * _CLEAR < 1:
            return None
        root = directions[:, :rank] @ inverse.T * scale[:, None]
        return cls(root, directions[:, rank:], condition**-2 if rank == size else 0.0, 1 / scale)

    @classmethod
    def _of_spectrum(
        cls, values: np.ndarray, vectors: np.ndarray, scale: np.ndarray, cutoff: float
    ) -> "Curvature":
        known = values > cutoff * values.max()
        root = vectors[:, known] / np.sqrt(values[known]) * scale[:, None]
        return cls(root, vectors[:, ~known], values.min() / max(values.max(), 1e-300), 1 / scale)

    def solve(self, vector: np.ndarray) -> np.ndarray:
        return self.root.dot(vector.dot(self.root))

    @cached_property
    def inverse(self) -> np.ndarray:
        return self.root @ self.root.T


def _invert_lower(lower: np.ndarray) -> np.ndarray:
    """Overwrite a lower triangle with its inverse.

    By halves most of the work is in matrix products, which OpenBLAS's own routine is far behind.
    """
    if len(lower) <= 64:
        lower[:] = scipy.linalg.lapack.dtrtri(lower, lower=True)[0]
        return lower
    half = len(lower) // 2
    first, second = _invert_lower(lower[:half, :half]), _invert_lower(lower[half:, half:])
    lower[half:, :half] = -(second @ (lower[half:, :half] @ first))
    return lower


def _inverse_lengths(diagonal: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.abs(diagonal))
    lengths[lengths == 0] = 1
    return 1 / lengths
