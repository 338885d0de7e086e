"""Principal components: the axes along which the rows vary most.

A tall table needs one pass for its scatter matrix, a wide one the rows' products with each other,
and a large sparse one Lanczos's iteration. Each is exact to rounding.
"""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from weighup.core.estimator import Estimator
from weighup.data.source import Arrays, Block, Source
from weighup.errors import InputError, check_range
from weighup.inference.covariance import Scatter, WideRows, axes_of, completed, largest_axes, signed
from weighup.inference.predictor import linear_scores
from weighup.inference.scaling import moments
from weighup.numerics.finite import refuse_overflow
from weighup.numerics.threads import serial_blas


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Project onto the first `n_components` axes, or onto enough to keep that share of variance.

    `whiten` gives each coordinate unit variance. An axis points the way of its largest entry. No
    method here is random, so `random_state` changes nothing.

    >>> pca = PCA(1).fit([[0.0, 0.0], [3.0, 4.0], [6.0, 8.0]])
    >>> pca.components_, pca.explained_variance_.round(9)
    (array([[0.6, 0.8]]), array([25.]))
    """

    takes_sparse = True
    fitted_state = (
        *Estimator.fitted_state,
        *(
            "components_",
            "explained_variance_",
            "total_variance_",
            "mean_",
            "n_samples_",
            "scatter_",
        ),
    )

    def __init__(
        self, n_components: float | None = None, *, whiten: bool = False, random_state: Any = None
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        source = self._unlabelled(X)
        count = self._count(source.rows, source.columns)
        few = count is not None and 20 * count < min(source.rows, source.columns)
        with serial_blas():
            if isinstance(source, Arrays) and few and source.columns > max(1000, 10 * source.width):
                return self._fit_sparse(source.whole.X, count or 1)
            if source.columns > max(source.rows, 100):
                return self._fit_wide(source, count)
            return self._fit_scatter(Scatter.of(source))

    def partial_fit(self, X: Any, y: Any = None, forget: float = 0.0) -> Self:
        """Add rows, exactly. `forget` is the share of the earlier rows' weight to drop."""
        if not self.__sklearn_is_fitted__():
            return self._fit_scatter(Scatter.of(self._unlabelled(X)))
        if self.scatter_ is None:
            raise InputError("A fit to a wide or sparse table keeps no summary. Fit it again.")
        more = Scatter.of(self._unlabelled(X, reset=False))
        return self._fit_scatter(self.scatter_.faded(forget) + more)

    def _count(self, rows: int, columns: int) -> int | None:
        """How many axes to find, or None for all."""
        if isinstance(self.n_components, Integral):
            if not 1 <= int(self.n_components) <= min(rows, columns):
                raise InputError(
                    f"n_components={self.n_components} must be from 1 to {min(rows, columns)}, as "
                    f"X has n_samples={rows} and n_features={columns}."
                )
            return int(self.n_components)
        if self.n_components is not None:
            check_range("n_components", self.n_components, 1e-100, 1)
        return None

    def _fit_scatter(self, scatter: Scatter) -> Self:
        self.scatter_: Any = scatter
        rows, columns = float(scatter.weights[0]), len(scatter.squares)
        count = self._count(max(round(rows), 1), columns) or min(max(round(rows), 1), columns)
        return self._keep(
            rows, scatter.means[0], np.trace(scatter.squares), *axes_of(scatter.squares, count)
        )

    def _fit_wide(self, source: Source, count: int | None) -> Self:
        X, self.scatter_ = source.sample(source.rows).whole.X, None
        rows = WideRows(X if isinstance(X, np.ndarray) else X.toarray())
        if not np.isfinite(total := np.trace(rows.products)):
            refuse_overflow(X)
        share = None if count or self.n_components is None else float(self.n_components)
        values, axes = rows.axes(count, share)
        count = count or (len(rows.X) if share is None else max(len(values), 1))
        values = np.pad(values, (0, count - len(values)))
        return self._keep(len(rows.X), rows.mean, total, values, completed(axes, count))

    def _fit_sparse(self, X: Any, count: int) -> Self:
        (mean, deviation), self.scatter_ = moments(Arrays.of(X)), None
        if not np.isfinite(deviation).all():
            refuse_overflow(X)

        def times_scatter(axis: np.ndarray) -> np.ndarray:
            return X.T @ (X @ axis - mean @ axis)

        total = X.shape[0] * deviation @ deviation
        return self._keep(X.shape[0], mean, total, *largest_axes(times_scatter, len(mean), count))

    def _keep(
        self, rows: float, mean: np.ndarray, total: float, values: np.ndarray, axes: np.ndarray
    ) -> Self:
        if not isinstance(self.n_components, Integral | None):
            count = np.searchsorted(values.cumsum(), self.n_components * total * (1 - 1e-12)) + 1
            values, axes = values[:count], axes[:count]
        self.n_samples_, self.mean_, self.components_ = round(rows), mean, signed(axes)
        self.explained_variance_ = values / max(rows - 1, 1)
        self.total_variance_ = float(total / max(rows - 1, 1))
        return self

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    _n_features_out = n_components_

    @property
    def explained_variance_ratio_(self) -> np.ndarray:
        return self.explained_variance_ / (self.total_variance_ or 1)

    @property
    def singular_values_(self) -> np.ndarray:
        return np.sqrt(self.explained_variance_ * max(self.n_samples_ - 1, 1))

    @property
    def noise_variance_(self) -> float:
        """The mean variance along the axes that were dropped."""
        dropped = min(self.n_samples_, len(self.mean_)) - self.n_components_
        return (
            max(self.total_variance_ - self.explained_variance_.sum(), 0) / dropped
            if dropped > 0
            else 0.0
        )

    @property
    def _units(self) -> np.ndarray:
        """What whitening divides by. An axis that holds only rounding is not blown up."""
        real = self.explained_variance_ > 1e-14 * self._finest
        return np.sqrt(np.where(real & bool(self.whiten), self.explained_variance_, 1))

    @property
    def _finest(self) -> Any:
        """The size of the variances that went into each axis's."""
        if self.scatter_ is None:
            return self.total_variance_
        return (
            np.abs(self.components_)
            @ np.sqrt(self.scatter_.squares.diagonal().clip(0) / self.n_samples_)
        ) ** 2

    def transform(self, X: Any) -> np.ndarray:
        X = self._features(X)
        return linear_scores(X, self.components_ / self._units[:, None], centre=self.mean_).T

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that these coordinates stand for."""
        self._check_fitted()
        return np.asarray(X, dtype=float) * self._units @ self.components_ + self.mean_

    def get_covariance(self) -> np.ndarray:
        """That of probabilistic PCA: the kept axes, and even noise along the rest."""
        excess = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        return self.components_.T * excess @ self.components_ + self.noise_variance_ * np.eye(
            len(self.mean_)
        )

    def get_precision(self) -> np.ndarray:
        return np.linalg.pinv(self.get_covariance(), hermitian=True)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log density under probabilistic PCA."""
        X, least = self._features(X), 1e-30 * self.total_variance_ + 1e-300
        variances = np.maximum(self.explained_variance_, least)
        noise = max(self.noise_variance_, least)
        rest = len(self.mean_) - self.n_components_

        def of_part(part: Block) -> np.ndarray:
            along = linear_scores(part.X, self.components_, centre=self.mean_).T
            off = (
                np.square(part.X - self.mean_ - along @ self.components_).sum(axis=1) if rest else 0
            )
            return along**2 @ (1 / variances) + off / noise

        squares = np.concatenate([of_part(part) for part in Arrays.of(X).whole.dense_parts()])
        return (
            -(squares + np.log(2 * np.pi * variances).sum() + rest * np.log(2 * np.pi * noise)) / 2
        )

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())
