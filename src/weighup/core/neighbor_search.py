"""What the estimators that keep their rows and search them have in common."""

from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from weighup.core.estimator import Estimator
from weighup.core.validation import check_features
from weighup.errors import InputError, check_choice
from weighup.numerics.nearest import METRICS, Index

_OTHER_NAMES = {"minkowski": "euclidean", "l2": "euclidean", "jaccard": "tanimoto"}


class NeighborSearch(Estimator):
    """A model file of such an estimator holds its training rows, `points_`."""

    takes_sparse = True
    fitted_state = (*Estimator.fitted_state, "points_")
    n_neighbors: Any
    metric: str

    def _keep(self, X: Any) -> None:
        check_choice("metric", self.metric, (*METRICS, *_OTHER_NAMES))
        self._forget_derived()
        self.points_ = check_features(self, X, reset=True)

    @property
    def effective_metric_(self) -> str:
        return _OTHER_NAMES.get(self.metric, self.metric)

    @property
    def n_samples_fit_(self) -> int:
        return self.points_.shape[0]

    @cached_property
    def _index(self) -> Index:
        return Index(self.points_, self.effective_metric_)

    def _queries(self, X: Any) -> Any:
        if X is not None:
            return self._features(X)
        self._check_fitted()
        return self.points_

    def _checked_k(self, k: Any, of_others: bool = False) -> int:
        if not isinstance(k, (int, Integral)) or k < 1:
            raise InputError(f"n_neighbors={k!r} must be a whole number, 1 or more.")
        if k > (most := self.points_.shape[0] - of_others):
            raise InputError(
                f"n_neighbors={k} is more than the {most:,} rows to choose from (n_samples = "
                f"{self.n_samples_fit_}). Ask for fewer, or fit on more rows."
            )
        return int(k)

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Distances and row numbers, nearest first. Without X, each row's among the other rows."""
        queries = self._queries(X)
        k = getattr(self, "n_neighbors_", self.n_neighbors) if n_neighbors is None else n_neighbors
        search = self._index.nearest_others if X is None else self._index.nearest
        distances, found = search(queries, self._checked_k(k, X is None))
        return (distances, found) if return_distance else found

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """The same as a sparse matrix, of ones or with mode="distance" of distances."""
        return self._graph(self.kneighbors(X, n_neighbors), mode)

    def _graph(self, neighbours: tuple[np.ndarray, np.ndarray], mode: str) -> Any:
        distances, found = neighbours
        check_choice("mode", mode, ("connectivity", "distance"))
        values = np.concatenate(distances)
        ends = np.cumsum([0, *map(len, found)])
        parts = values if mode == "distance" else np.ones(len(values)), np.concatenate(found), ends
        return csr_matrix(parts, shape=(len(found), self.n_samples_fit_))
