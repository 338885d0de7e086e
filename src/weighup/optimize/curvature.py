"""A Hessian, factorised once and then solved against many times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

_SINGULAR = 1e-13  # below this share of the largest eigenvalue, a Gram matrix holds only rounding
_CLEAR = 1e-10  # a triangle this well conditioned has no direction near to being singular

#: For some vectors N as columns: Zᵀ·(Z·N), and the squared length of each column of Z·N.
Products = tuple[np.ndarray, np.ndarray]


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
        scaled = factor * scale
        conditioning = scipy.linalg.lapack.dtrcon(scaled)[0] ** 2
        if conditioning > _CLEAR**2:
            root = scipy.linalg.lapack.dtrtri(scaled)[0] * scale[:, None]
            return cls(root, np.empty((len(scale), 0)), conditioning, 1 / scale)
        _, singular, vectors = np.linalg.svd(scaled)
        return cls._of_spectrum(singular**2, vectors.T, scale, _SINGULAR**2)

    @classmethod
    def of_dependent(
        cls, matrix: np.ndarray, times: Callable[[np.ndarray], Products], least: float
    ) -> "Curvature | None":
        """Factorise H = ZᵀZ where some columns of Z are exact combinations of the others.

        H alone cannot tell that from their being nearly so. Pivoting finds the likely combinations
        N, and `times(N)` gives Zᵀ·(Z·N) and the squared lengths of Z·N from the rows themselves.
        None if they are not exact, or if the other columns' conditioning is below `least`.
        """
        lapack, scale = scipy.linalg.lapack, _inverse_lengths(matrix.diagonal())
        scaled = matrix * scale * scale[:, None]
        lower, order, rank, _ = lapack.dpstrf(scaled, tol=least, lower=True)
        if not 0 < rank < len(scale):
            return None
        kept, dependent = order[:rank] - 1, order[rank:] - 1
        triangle = np.tril(lower[:rank, :rank])
        conditioning = lapack.dpocon(triangle, lapack.dlange("1", scaled), "L")[0]
        if not conditioning > least:
            return None
        root, null = np.zeros((len(scale), rank)), np.zeros((len(scale), len(dependent)))
        root[kept] = _invert_lower(triangle).T
        null[kept] = -root[kept] @ lower[rank:, :rank].T
        null[dependent] = np.eye(len(dependent))
        null = np.linalg.qr(null)[0]
        pulls, squares = times(null * scale[:, None])
        explained = root.T @ (pulls * scale[:, None])  # the part of Z·N that is N's own rounding
        left = squares * (1 + 1e-15 / conditioning) - np.square(explained).sum(axis=0)
        if not left.clip(0).sum() < _SINGULAR**2:
            return None
        null = np.linalg.qr(null - root @ explained)[0]
        root -= null @ (null.T @ root)
        return cls(root * scale[:, None], null, 0.0, 1 / scale)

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
