"""The local outlier factor: how much denser a row's neighbours' surroundings are than its own.

Breunig, Kriegel, Ng and Sander (2000). A row with more than k copies would be infinitely dense,
and make all around it infinitely odd, so its reach is to the k-th different row.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils.metaestimators import available_if

from weighup.core.neighbor_search import NeighborSearch
from weighup.errors import InputError, check_range
from weighup.numerics.distinct import distinct_rows
from weighup.numerics.nearest import Index

_for_new_rows = available_if(lambda self: self.novelty)


class LocalOutlierFactor(OutlierMixin, NeighborSearch):
    """Near 1 is ordinary. `negative_outlier_factor_` has minus each training row's factor.

    `fit_predict` marks outliers with −1: the share `contamination`, or by default those above 1.5.
    With `novelty=True`, new rows can be scored instead.

    >>> LocalOutlierFactor(2).fit_predict([[0.0], [1.0], [2.0], [3.0], [30.0]])
    array([ 1,  1,  1,  1, -1])
    """

    fitted_state = (
        *NeighborSearch.fitted_state,
        "n_neighbors_",
        "reaches_",
        "densities_",
        "negative_outlier_factor_",
        "offset_",
    )

    def __init__(
        self,
        n_neighbors: int = 20,
        *,
        metric: str = "euclidean",
        contamination: float | str = "auto",
        novelty: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.contamination = contamination
        self.novelty = novelty

    def fit(self, X: Any, y: Any = None) -> Self:
        self._keep(X)
        if self.n_samples_fit_ < 2:
            raise InputError(
                "An outlier needs others to differ from, and X has 1 sample. Give more."
            )
        self.n_neighbors_ = min(
            check_range("n_neighbors", self.n_neighbors, 1, whole=True), self.n_samples_fit_ - 1
        )
        distances, found = self.kneighbors()
        self.reaches_ = distances[:, -1].copy()
        if len(crowded := np.flatnonzero(self.reaches_ == 0)):
            first, kinds = distinct_rows(self.points_)
            asked, places = np.unique(kinds[crowded], return_inverse=True)
            different = Index(self.points_[first], self.effective_metric_)
            farthest = different.nearest(
                self.points_[first[asked]], min(self.n_neighbors_ + 1, len(first))
            )[0][:, -1]
            self.reaches_[crowded] = np.where(farthest > 0, farthest, 1)[places]
        self.densities_ = self._densities(distances, found)
        self.negative_outlier_factor_ = -self.densities_[found].mean(axis=1) / self.densities_
        self.offset_ = -1.5
        if self.contamination != "auto":
            share = check_range("contamination", self.contamination, 1e-100, 0.5)
            self.offset_ = float(np.quantile(self.negative_outlier_factor_, share))
        return self

    def _densities(self, distances: np.ndarray, found: np.ndarray) -> np.ndarray:
        return 1 / np.maximum(distances, self.reaches_[found], out=distances).mean(axis=1)

    @available_if(lambda self: not self.novelty)
    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return np.where(self.fit(X).negative_outlier_factor_ < self.offset_, -1, 1)

    @_for_new_rows
    def score_samples(self, X: Any) -> np.ndarray:
        """Minus each new row's factor."""
        distances, found = self.kneighbors(X)
        return -self.densities_[found].mean(axis=1) / self._densities(distances, found)

    @_for_new_rows
    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for an outlier."""
        return self.score_samples(X) - self.offset_

    @_for_new_rows
    def predict(self, X: Any) -> np.ndarray:
        return np.where(self.decision_function(X) < 0, -1, 1)
