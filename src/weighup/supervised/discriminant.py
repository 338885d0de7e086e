"""Linear discriminant analysis: normal classes with their own means and one covariance Σ.

    score_k(x) = xᵀΣ⁻¹μ_k − μ_kᵀΣ⁻¹μ_k / 2 + log prior_k

Σ is the scatter within the classes over n − K. Fisher's projection is onto the directions in which
the means lie farthest apart once Σ is whitened.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from weighup.core.estimator import Estimator, ProbabilityClassifier
from weighup.core.validation import (
    check_classes,
    check_features,
    check_labels,
    check_numbers,
    check_weights,
    computed,
)
from weighup.data.source import Arrays, Block, Source
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError, check_range
from weighup.inference.covariance import Scatter, WideRows, axes_of, signed
from weighup.inference.families.classes import Binomial, Multinomial
from weighup.inference.predictor import linear_scores
from weighup.numerics.finite import refuse_overflow
from weighup.numerics.threads import serial_blas

_NEGLIGIBLE = 1e-11  # of a correlation matrix's eigenvalues


class LinearDiscriminantAnalysis(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ProbabilityClassifier
):
    """Classification, and Fisher's projection by `transform`.

    `shrinkage` from 0 to 1 moves Σ towards a multiple of the identity, and "auto" moves it towards
    its own diagonal as far as the oracle approximation of Chen and others (2010) says.

    >>> X, y = [[0.0], [2.0], [4.0], [6.0]], ["a", "a", "b", "b"]
    >>> LinearDiscriminantAnalysis().fit(X, y).predict_proba([[3.0]])
    array([[0.5, 0.5]])
    """

    takes_sparse = True
    fitted_state = (
        *Estimator.fitted_state,
        *("classes_", "priors_", "means_", "xbar_", "coef_", "intercept_", "scalings_"),
        *("explained_variance_ratio_", "scatter_"),
    )

    def __init__(
        self,
        *,
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
    ) -> None:
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        source, self.classes_ = self._labelled(X, y, sample_weight)
        with serial_blas():
            if source.columns > max(2 * source.rows, 300):
                return self._fit_wide(source)
            return self._fit_scatter(Scatter.of(source, len(self.classes_)))

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, forget: float = 0.0
    ) -> Self:
        """Add rows, exactly. `forget` is the share of the earlier rows' weight to drop."""
        first = not self.__sklearn_is_fitted__()
        if not first and self.scatter_ is None:
            raise InputError("A fit with more columns than rows keeps no summary. Fit it again.")
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=first)
        labels, y = check_labels(y, X.shape[0], classes, None if first else self.classes_)
        scatter = Scatter.of(Arrays(Block(X, y, check_weights(sample_weight, len(y)))), len(labels))
        self.classes_ = labels
        return self._fit_scatter(scatter if first else self.scatter_.faded(forget) + scatter)

    @property
    def covariance_(self) -> np.ndarray:
        """Σ, before any shrinkage."""
        if self.scatter_ is None:
            raise AttributeError("A fit with more columns than rows keeps no covariance_.")
        return self.scatter_.squares / _freedom(self.scatter_.weights)

    def _fit_scatter(self, scatter: Scatter) -> Self:
        self.scatter_: Any = scatter
        covariance = self.covariance_
        scale = self._scale(covariance.diagonal(), scatter.means)
        correlation = covariance / scale / scale[:, None]
        values, axes = axes_of(correlation, graded=False)
        return self._finish(
            scatter.weights, scatter.means, scale, values, axes, correlation.diagonal()
        )

    def _fit_wide(self, source: Source) -> Self:
        rows, self.scatter_ = source.sample(source.rows).whole, None
        X = rows.X if isinstance(rows.X, np.ndarray) else rows.X.toarray()
        members = rows.weight * (rows.y == np.arange(len(self.classes_))[:, None])
        weights = members.sum(axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            means = members @ X / weights[:, None]
            residuals = X - means[rows.y.astype(np.intp)]
            residuals *= np.sqrt(rows.weight / _freedom(weights))[:, None]
            variances = np.einsum("ij,ij->j", residuals, residuals)
        if not np.isfinite(variances).all():
            refuse_overflow(X)
        residuals /= (scale := self._scale(variances, means))
        values, axes = WideRows(residuals, centre=False).axes()
        return self._finish(weights, means, scale, values, axes, variances / scale**2)

    def _scale(self, variances: np.ndarray, means: np.ndarray) -> np.ndarray:
        """The units in which Σ is shrunk towards the identity."""
        if self.shrinkage not in (None, "auto") and check_range("shrinkage", self.shrinkage, 0, 1):
            return np.full(len(variances), np.sqrt(variances.mean()) or 1.0)
        least = np.maximum(1e-5 * means.std(axis=0), 1e-13 * np.abs(means).max(axis=0))
        return np.maximum(np.sqrt(np.maximum(variances, 0)), np.where(least > 0, least, 1e-150))

    def _finish(
        self,
        weights: np.ndarray,
        means: np.ndarray,
        scale: np.ndarray,
        values: np.ndarray,
        axes: np.ndarray,
        diagonal: np.ndarray,
    ) -> Self:
        """`values` and `axes` are those of Σ in units of `scale`, and `diagonal` is its
        diagonal."""
        self.means_, self.priors_ = means, self._priors(weights)
        self.xbar_ = self.priors_ @ means
        apart = (means - self.xbar_) / scale * (weights > 0)[:, None]
        share = (
            _oracle_share(values, diagonal, _freedom(weights))
            if self.shrinkage == "auto"
            else float(self.shrinkage or 0)
        )
        inverse = np.divide(
            1,
            (1 - share) * values + share,
            out=np.zeros(len(values)),
            where=values + share > _NEGLIGIBLE,
        )
        along = apart @ axes.T
        if share:  # the directions that no axis covers have the variance `share`
            solved = (along * inverse) @ axes + (apart - along @ axes) / share
        else:  # a column that is constant within the classes is all but certain evidence
            solved = np.where(diagonal < _NEGLIGIBLE, apart, (along * inverse) @ axes)
        coef = solved / scale
        intercept = (
            np.log(np.maximum(self.priors_, 1e-300))
            - np.vecdot(solved, apart) / 2
            - coef @ self.xbar_
        )
        self.coef_, self.intercept_ = (
            np.diff(part, axis=0) if len(means) == 2 else part for part in (coef, intercept)
        )
        self._project(apart, solved, scale)
        return self

    def _project(self, apart: np.ndarray, solved: np.ndarray, scale: np.ndarray) -> None:
        most = min(len(apart) - 1, len(scale))
        count = (
            most
            if self.n_components is None
            else check_range("n_components", self.n_components, 1, most, whole=True)
        )
        root = np.sqrt(self.priors_)[:, None]
        spread, mixes = axes_of((root * apart) @ (root * solved).T, graded=False)
        self.explained_variance_ratio_ = (spread / (spread.sum() or 1))[:count]
        directions = (
            mixes[:count]
            @ (root * solved)
            / np.sqrt(np.maximum(spread[:count, None], 1e-12 * spread[0] + 1e-300))
        )
        self.scalings_ = (signed(directions) / scale).T

    def _priors(self, weights: np.ndarray) -> np.ndarray:
        given = weights if self.priors is None else np.asarray(self.priors, dtype=float)
        if given.shape != weights.shape:
            raise InputError(
                f"priors has {given.size} entries for {len(weights)} classes. Give one each."
            )
        return check_numbers(given, len(given), "priors", least=0) / given.sum()

    @property
    def _n_features_out(self) -> int:
        return self.scalings_.shape[1]

    def transform(self, X: Any) -> np.ndarray:
        """Fisher's coordinates, in which each class has unit variance."""
        X = self._features(X)
        return linear_scores(X, self.scalings_.T, centre=self.xbar_).T

    def decision_function(self, X: Any) -> np.ndarray:
        scores = linear_scores(self._features(X), self.coef_, self.intercept_)
        return scores[0] if len(scores) == 1 else scores.T

    def predict_dist(self, X: Any) -> Categorical:
        scores = linear_scores(self._features(X), self.coef_, self.intercept_)
        return (Binomial if len(scores) == 1 else Multinomial)(self.classes_).distribution(
            scores[None]
        )

    def left_out_dist(self, X: Any, y: Any) -> Categorical | None:
        """Each row's distribution from the others: its removal is a rank-one change of Σ."""
        scatter, X = self.fit(X, y).scatter_, self._features(X)
        if (
            self.shrinkage
            or scatter is None
            or scatter.weights.min() < 2
            or not isinstance(X, np.ndarray)
        ):
            return None
        own, rows = check_classes(y, np.ones(len(X)))[1].astype(np.intp), np.arange(len(X))
        scale = self._scale(scatter.squares.diagonal(), scatter.means)
        values, axes = axes_of(scatter.squares / scale / scale[:, None], graded=False)
        if values[-1] < 1e-8:
            return None
        points, means = (
            ((part - self.xbar_) / scale) @ axes.T / np.sqrt(values) for part in (X, scatter.means)
        )
        residual, pull = points - means[own], (scatter.weights / (scatter.weights - 1))[own]
        length = np.vecdot(residual, residual)
        if (pull * length).max() > 1 - 1e-8:
            return None
        squares = (
            np.vecdot(points, points)[:, None] - 2 * points @ means.T + np.vecdot(means, means)
        )
        along = np.vecdot(points, residual)[:, None] - residual @ means.T
        squares[rows, own], along[rows, own] = pull**2 * length, pull * length
        squares += (pull / (1 - pull * length))[:, None] * along**2
        counts = scatter.weights - (own[:, None] == np.arange(len(means)))
        priors = counts if self.priors is None else np.maximum(self.priors_, 1e-300)
        scores = np.log(priors) - (_freedom(scatter.weights) - 1) * squares / 2
        return Multinomial(self.classes_).distribution(scores.T[None])


def _freedom(weights: np.ndarray) -> float:
    """n − K. Weights that add up to less than the classes are no counts, and lose nothing."""
    total, classes = weights.sum(), np.count_nonzero(weights)
    return total - classes if total > classes else total


def _oracle_share(values: np.ndarray, diagonal: np.ndarray, rows: float) -> float:
    size = max(int((diagonal > _NEGLIGIBLE).sum()), 1)
    squares = values @ values
    trace = values.sum()
    excess = (rows + 1 - 2 / size) * (squares - trace**2 / size)
    return (
        float(np.clip(((1 - 2 / size) * squares + trace**2) / excess, 0, 1)) if excess > 0 else 1.0
    )
