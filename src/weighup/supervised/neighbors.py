"""Nearest neighbours: the search, regression and classification."""

from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags

from weighup.core.estimator import ProbabilityClassifier
from weighup.core.neighbor_search import NeighborSearch
from weighup.core.validation import check_classes, check_outcomes, computed
from weighup.distributions.categorical import Categorical
from weighup.distributions.student import StudentT
from weighup.errors import InputError, check_choice
from weighup.numerics.nearest import Index
from weighup.numerics.threads import row_blocks
from weighup.supervised.neighbor_averages import Neighbourhood, sizes_to_try

_BORROWED = 4  # the cases' worth of spread that a prediction takes from the whole table
_MOST_LEFT_OUT = 50_000  # rows that choose k


class NearestNeighbors(NeighborSearch):
    """Exact neighbours by "euclidean", "cosine" or "tanimoto" distance, of dense or sparse rows.

    >>> NearestNeighbors(n_neighbors=1).fit([[0.0], [3.0]]).kneighbors([[2.0]])
    (array([[1.]]), array([[1]]))
    """

    def __init__(
        self, *, n_neighbors: int = 5, radius: float = 1.0, metric: str = "euclidean"
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.metric = metric

    def fit(self, X: Any, y: Any = None) -> Self:
        self._keep(X)
        self._index  # noqa: B018 (built now, which reveals a NaN)
        return self

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = True,
    ) -> Any:
        """For each query, an array of all the points within the radius, always nearest first."""
        queries = self._queries(X)
        radius, size = self.radius if radius is None else radius, self.n_samples_fit_
        distances, found = np.empty((2, queries.shape[0]), dtype=object)
        waiting, k = np.arange(queries.shape[0]), min(16, size)
        while len(waiting):
            further = []
            for block in row_blocks(len(waiting), k, largest=2**23, shares=1):
                rows = waiting[block]
                for row, apart, near in zip(
                    rows, *self._index.nearest(queries[rows], k), strict=True
                ):
                    inside = (apart <= radius) & (near != (row if X is None else -1))
                    distances[row], found[row] = apart[inside], near[inside]
                    further += [row] * bool(apart[-1] <= radius and k < size)
            waiting, k = np.array(further, dtype=np.intp), min(4 * k, size)
        return (distances, found) if return_distance else found

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = True,
    ) -> Any:
        return self._graph(self.radius_neighbors(X, radius), mode)


class _Voting(NeighborSearch):
    fitted_state = (*NeighborSearch.fitted_state, "outcomes_", "n_neighbors_")
    outcomes_: np.ndarray

    def __init__(
        self, n_neighbors: int | str = 5, *, weights: str = "uniform", metric: str = "euclidean"
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric

    def _values(self) -> np.ndarray:
        """What is averaged for each case. Its first columns are what is predicted."""
        raise NotImplementedError

    @cached_property
    def _merged(self) -> tuple[Neighbourhood, np.ndarray]:
        options = {"metric": self.effective_metric_, "by_distance": self.weights == "distance"}
        return Neighbourhood.of(self.points_, self._values(), **options)

    @cached_property
    def _index(self) -> Index:
        near = self._merged[0]
        whole = len(near.counts) == self.n_samples_fit_
        return near.index if whole else Index(self.points_, self.effective_metric_)

    def _finish(self, predicted: int) -> Self:
        check_choice("weights", self.weights, ("uniform", "distance"))
        self._merged[0].index  # noqa: B018 (built now, which reveals a NaN)
        if isinstance(self.n_neighbors, Integral) and int(self.n_neighbors) > 0:
            self.n_neighbors_ = int(self.n_neighbors)
        elif self.n_neighbors != "auto":
            raise InputError(f"n_neighbors={self.n_neighbors!r} must be 'auto', or 1 or more.")
        elif self.n_samples_fit_ < 2:
            raise InputError("Choosing n_neighbors takes more than 1 sample. Give more rows.")
        else:
            sizes = sizes_to_try(self.n_samples_fit_)
            errors = self._left_out_errors(sizes, predicted, _MOST_LEFT_OUT).sum(axis=1)
            self.n_neighbors_ = sizes[errors.argmin()]
        return self

    def _left_out_errors(self, sizes: list[int], predicted: int, most: int) -> np.ndarray:
        """The mean squared leave-one-out error for each size and predicted value."""
        near, kinds = self._merged
        cases = np.arange(0, len(kinds), -(-len(kinds) // most))
        values, errors = self._values()[cases], np.zeros((len(sizes), predicted))

        def add(rows: np.ndarray, means: np.ndarray) -> None:
            errors[:] += np.square(means[..., :predicted] - values[rows, None, :predicted]).sum(0)

        near.visit(self.points_[cases], sizes, add, (kinds[cases], values))
        return errors / len(cases)

    def _averages(self, X: Any) -> np.ndarray:
        """With None for X, each training row's, from the other rows."""
        queries = self._queries(X)
        (near, kinds), k = self._merged, self._checked_k(self.n_neighbors_, X is None)
        return near.averages(queries, k, (kinds, self._values()) if X is None else None)

    def left_out_dist(self, X: Any, y: Any) -> Any:
        """Each row's distribution from the others, if that needs no refit."""
        return None if self.n_neighbors == "auto" else self.fit(X, y).predict_dist(None)


class KNeighborsClassifier(ProbabilityClassifier, _Voting):
    """The share of each class among the k nearest rows. Rows tied for the last places share them.

    `n_neighbors="auto"` picks the k with the least leave-one-out Brier score, as `n_neighbors_`.
    `weights` is "uniform" or "distance". Shares can be 0 or 1, so wrap it in `Calibrated` for
    money.

    >>> KNeighborsClassifier(1).fit([[-1.0], [1.0]], ["a", "b"]).predict_proba([[0.0]])
    array([[0.5, 0.5]])
    """

    fitted_state = (*_Voting.fitted_state, "classes_")

    def fit(self, X: Any, y: Any) -> Self:
        X, y, _ = computed(X, y, None)
        self._keep(X)
        self.classes_, self.outcomes_ = check_classes(y, np.ones(self.n_samples_fit_))
        return self._finish(len(self.classes_))

    def _values(self) -> np.ndarray:
        return (self.outcomes_[:, None] == np.arange(len(self.classes_))).astype(float)

    def predict_dist(self, X: Any) -> Categorical:
        return Categorical(self._averages(X)[:, :-1].clip(0, 1), self.classes_)


class KNeighborsRegressor(MultiOutputMixin, RegressorMixin, _Voting):
    """The mean outcome of the k nearest rows. Rows tied for the last places share them.

    `n_neighbors="auto"` picks the k with the least leave-one-out squared error, as `n_neighbors_`.
    A prediction's spread is the neighbours' own, steadied by the table's leave-one-out error.

    >>> KNeighborsRegressor(2).fit([[30.0], [40.0], [90.0]], [400, 500, 1200]).predict([[33.0]])
    array([450.])
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        X, y, _ = computed(X, y, None)
        self._keep(X)
        self.outcomes_ = check_outcomes(y, self.n_samples_fit_)
        return self._finish(self.outcomes_.size // self.n_samples_fit_)

    @cached_property
    def _level(self) -> np.ndarray:
        return self.outcomes_.mean(axis=0)

    def _values(self) -> np.ndarray:
        y = self.outcomes_.reshape(self.n_samples_fit_, -1)
        return np.hstack([y, np.square(y[:, :1] - self._level.flat[0])])

    def predict(self, X: Any) -> np.ndarray:
        means = self._averages(X)[:, :-2]
        return means.reshape(len(means), *self.outcomes_.shape[1:])

    @cached_property
    def _usual_error(self) -> float:
        k = min(self.n_neighbors_, self.n_samples_fit_ - 1)
        return float(self._left_out_errors([k], 1, 2000)[0, 0]) if k else 0.0

    def predict_dist(self, X: Any) -> StudentT:
        averages = self._averages(X)
        if averages.shape[1] > 3:
            raise InputError("predict_dist is for one outcome. For several, use MultiResponse.")
        (mean, square, crowding), k = averages.T, self.n_neighbors_
        own = np.maximum(square - (mean - self._level) ** 2, 0) / crowding * (1 + crowding)
        variance = (own + _BORROWED * self._usual_error) / (1 / crowding - 1 + _BORROWED)
        dof = k - 1.0 + 2 * _BORROWED
        return StudentT(mean, np.sqrt(variance * (dof - 1) / dof), dof)
