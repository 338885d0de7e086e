"""What the whole graph says of each node: its triangles, and its place in the leading spectrum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from weighup.link_prediction.graph import Graph
from weighup.link_prediction.walks import triangle_weights

_RANKS = (4, 8, 16)
_SPARE_DIMENSIONS = 8  # they help the others to converge
_ITERATIONS = 4
_PRODUCTS_PER_ITERATION = 4


@dataclass(frozen=True, eq=False)
class Profiles:
    """`triangles` has each node's weighted walks of three steps back to itself, for each partner.

    With `vectors` V of shape (nodes, rank), V diag(`eigenvalues`) Vᵀ is a low-rank estimate of a
    pair's adjacency over the product of its degrees.
    """

    triangles: np.ndarray
    vectors: np.ndarray
    eigenvalues: np.ndarray

    @classmethod
    def of(cls, graph: Graph, reach: float, random: np.random.Generator) -> "Profiles":
        """By subspace iteration on the regularised adjacency (Qin and Rohe, 2013)."""
        degrees = np.maximum(graph.degrees, 1)
        roots = np.sqrt(graph.degrees + graph.degrees.mean())
        scaling = sparse.diags_array((1 / roots).astype(np.float32))
        matrix = scaling @ graph.adjacency @ scaling
        basis = random.standard_normal((len(roots), _RANKS[-1] + _SPARE_DIMENSIONS), np.float32)
        for _ in range(_ITERATIONS):
            for _ in range(_PRODUCTS_PER_ITERATION):
                basis = matrix @ basis
            basis = _orthonormal(basis)
        eigenvalues, rotation = np.linalg.eigh(basis.T @ (matrix @ basis))
        leading = np.argsort(-np.abs(eigenvalues), kind="stable")[: _RANKS[-1]]
        vectors = basis @ rotation[:, leading] * (roots / degrees)[:, None]
        triangles = triangle_weights(graph, reach) / degrees
        return cls(triangles, vectors.astype(np.float32), eigenvalues[leading])

    def affinities(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """A row for the estimate at each of a few ranks, and one for the cosine at each."""
        products = self.vectors.take(a, axis=0) * self.vectors.take(b, axis=0)
        weights = self._eigenvalues_by_rank
        estimates, inner = np.split(np.vstack([weights, np.abs(weights)]) @ products.T, 2)
        lengths = self.lengths.take(a, axis=1) * self.lengths.take(b, axis=1)
        return np.vstack([estimates, inner / np.maximum(lengths, 1e-30)])

    @cached_property
    def lengths(self) -> np.ndarray:
        """Shape (ranks, nodes): how strongly the leading eigenvectors place each node."""
        return np.sqrt(np.abs(self._eigenvalues_by_rank) @ (self.vectors**2).T)

    @property
    def _eigenvalues_by_rank(self) -> np.ndarray:
        is_within_rank = np.arange(len(self.eigenvalues)) < np.array(_RANKS)[:, None]
        return (is_within_rank * self.eigenvalues).astype(float)


def _orthonormal(basis: np.ndarray) -> np.ndarray:
    """From the Gram matrix, which is quick for a tall one. Lost dimensions become zeros."""
    double = basis.astype(float)
    sizes, directions = np.linalg.eigh(double.T @ double)
    is_kept = sizes > 1e-10 * sizes[-1]
    scales = np.where(is_kept, sizes, np.inf) ** -0.5
    return (double @ (directions * scales)).astype(np.float32)
