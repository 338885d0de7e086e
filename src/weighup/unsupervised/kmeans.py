"""k-means: the centres with the least summed squared distance from their nearest rows."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from scipy.special import softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from weighup.core.estimator import Estimator
from weighup.core.validation import check_start, seed_of
from weighup.data.source import Arrays, Source
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError, WeighupWarning, check_choice, check_range
from weighup.inference.predictor import linear_scores
from weighup.inference.scaling import moments
from weighup.unsupervised.lloyd import (
    Centres,
    Clustering,
    dense,
    lloyd,
    nearest_centres,
    nearest_to_sparse,
    squares_to,
)
from weighup.unsupervised.seeding import spread_centres


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """`init` is "k-means++", "random" or the centres. The best of `n_init` runs is kept.

    >>> model = KMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
    >>> sorted(model.cluster_centers_[:, 0].tolist()), model.inertia_
    ([0.5, 10.5], 1.0)
    """

    takes_sparse = True
    fitted_state = (
        *Estimator.fitted_state,
        "cluster_centers_",
        "weights_",
        "labels_",
        "inertia_",
        "n_iter_",
    )

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        source = self._unlabelled(X, sample_weight)
        if check_range("n_clusters", self.n_clusters, 1, whole=True) > source.rows:
            raise InputError(
                f"n_clusters={self.n_clusters} is more than n_samples={source.rows}. Ask for fewer."
            )
        named = isinstance(self.init, str)
        random = np.random.default_rng(seed_of(self.random_state))
        runs = (
            (10 if named and self.init == "random" else 1) if self.n_init == "auto" else self.n_init
        )
        runs = check_range("n_init", runs, 1, whole=True) if named else 1
        tolerance = check_range("tol", self.tol, 0) and self.tol * np.mean(
            moments(source.sample(10_000))[1] ** 2
        )
        most = check_range("max_iter", self.max_iter, 1, whole=True)
        best = min(
            (lloyd(source, self._start(source, random), tolerance, most) for _ in range(runs)),
            key=lambda run: run.inertia,
        )
        if not best.inertia and not (used := best.weights > 0).all():
            labels = np.maximum(used.cumsum() - 1, 0).astype(np.int32)[best.labels]
            best = replace(
                best, centres=best.centres[used], weights=best.weights[used], labels=labels
            )
        if len(best.centres) < self.n_clusters:
            message = (
                f"X has only {len(best.centres)} distinct rows, so there are as many clusters."
            )
            warnings.warn(message, WeighupWarning, stacklevel=2)
        return self._keep(best)

    def _keep(self, run: Clustering) -> Self:
        self.cluster_centers_, self.weights_, self.labels_ = run.centres, run.weights, run.labels
        self.inertia_, self.n_iter_ = run.inertia, run.steps
        return self

    def _start(self, source: Source, random: np.random.Generator) -> np.ndarray:
        if not isinstance(self.init, str):
            return check_start("init", self.init, (self.n_clusters, source.columns))
        check_choice("init", self.init, ("k-means++", "random"))
        if self.init == "k-means++":
            return spread_centres(source, self.n_clusters, random)
        rows = source.sample(max(10_000, self.n_clusters)).whole
        order = np.argsort(random.exponential(size=len(rows)) / rows.weight.clip(1e-300))
        return dense(rows.X[order[: self.n_clusters]])

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, forget: float = 0.0
    ) -> Self:
        """Move each centre to the mean of its earlier rows and its new ones.

        `forget` is the share of the earlier rows' weight to drop. `labels_` are the new rows'.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, sample_weight=sample_weight)
        source, earlier = self._unlabelled(X, sample_weight, reset=False), self.cluster_centers_
        kept, before = 1 - check_range("forget", forget, 0, 1), lloyd(source, earlier, 0, 0)
        means, weights = lloyd(source, earlier, 0, 1).centres, kept * self.weights_ + before.weights
        centres = earlier + (means - earlier) * (before.weights / weights.clip(1e-300))[:, None]
        inertia = kept * self.inertia_ + before.inertia
        return self._keep(
            replace(before, centres=centres, weights=weights, inertia=inertia, steps=1)
        )

    def _assigned(self, X: Any, sample_weight: Any = None) -> Clustering:
        self._check_fitted()
        return lloyd(self._unlabelled(X, sample_weight, reset=False), self.cluster_centers_, 0, 0)

    def predict(self, X: Any) -> np.ndarray:
        self._check_fitted()
        if issparse(X):
            return nearest_to_sparse(self._features(X), self.cluster_centers_)
        rows, centres = self._unlabelled(X, reset=False), Centres.of(self.cluster_centers_)
        return np.concatenate(list(rows.map(lambda block: nearest_centres(block, centres))))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        return -self._assigned(X, sample_weight).inertia

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance from each centre."""
        X = self._features(X)
        origin = self.cluster_centers_.mean(axis=0)
        centres = self.cluster_centers_ - origin
        squares = linear_scores(X, -2 * centres, np.vecdot(centres, centres), origin).T
        # The nearest centre is measured directly, and the others by how much farther they are.
        nearest = np.concatenate(
            list(Arrays.of(X).map(lambda block: squares_to(block, self.cluster_centers_)))
        )
        squares += (nearest - squares.min(axis=1))[:, None]
        return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)

    def predict_dist(self, X: Any) -> Categorical:
        """Each cluster's chance, if all are round and normal with the same spread."""
        squares = self.transform(X) ** 2
        variance = max(self.inertia_ / self.weights_.sum() / self.n_features_in_, 1e-200)
        return Categorical(softmax(-squares / (2 * variance), axis=1), np.arange(squares.shape[1]))
