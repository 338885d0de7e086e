"""The Gaussian mixture estimator."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin

from weighup.core.estimator import Estimator
from weighup.core.validation import check_start, seed_of
from weighup.distributions.categorical import Categorical
from weighup.errors import InputError, WeighupWarning, check_choice, check_range
from weighup.inference.scaling import moments
from weighup.unsupervised.em import EM, SHAPES, Mixture
from weighup.unsupervised.seeding import spread_centres


class GaussianMixture(DensityMixin, Estimator):
    """A mixture of normal densities, with scikit-learn's parameters.

    `n_components="auto"` picks the number with the least BIC, up to 30. `reg_covar` is added to
    each variance. By default that is 1e-6, or less for a column in small units.

    >>> X = np.random.default_rng(0).normal(size=(300, 1)) + np.repeat([0, 8, 16], 100)[:, None]
    >>> GaussianMixture("auto", random_state=0).fit(X).n_components_
    3
    """

    fitted_state = (
        *Estimator.fitted_state,
        "mixture_",
        "lower_bounds_",
        "converged_",
        "weight_seen_",
    )

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | None = None,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        source, random = self._unlabelled(X), np.random.default_rng(seed_of(self.random_state))
        check_choice("covariance_type", self.covariance_type, SHAPES)
        check_choice(
            "init_params", self.init_params, ("kmeans", "k-means++", "random", "random_from_data")
        )
        tries, most = (
            check_range(n, getattr(self, n), 1, whole=True) for n in ("n_init", "max_iter")
        )
        if not np.isfinite(variances := moments(source.sample(5000))[1] ** 2).all():
            source.check_finite()
        method = EM(
            source,
            self.covariance_type,
            self._floor(variances),
            check_range("tol", self.tol, 0),
            most,
        )
        if self.n_components == "auto":
            best = replace(method, tolerance=self.tol / 10, most=3 * most).best_count(
                30, max(tries, 2), random
            )
        else:
            if (
                count := check_range("n_components", self.n_components, 1, whole=True)
            ) > source.rows:
                raise InputError(
                    f"n_components={count} is more than n_samples={source.rows}. Ask for fewer."
                )
            best = max(
                (method.climb(self._start(method, count, random)) for _ in range(tries)),
                key=lambda c: c.likelihoods[-1],
            )
            if (found := len(best.mixture.weights)) < count:
                warnings.warn(
                    f"X has only {found} distinct rows, so there are as many components.",
                    WeighupWarning,
                    stacklevel=2,
                )
        self.mixture_, self.lower_bounds_ = best.mixture, best.likelihoods
        self.converged_, self.weight_seen_ = best.converged, best.weight
        return self

    def _floor(self, variances: np.ndarray) -> np.ndarray:
        if self.reg_covar is not None:
            return np.full(len(variances), float(check_range("reg_covar", self.reg_covar, 0)))
        return np.where(variances > 0, np.clip(1e-6, 1e-11 * variances, 1e-5 * variances), 1e-6)

    def _start(self, method: EM, count: int, random: np.random.Generator) -> Mixture:
        size, shape = method.source.columns, self.covariance_type
        means = (
            None
            if self.means_init is None
            else check_start("means_init", self.means_init, (count, size))
        )
        if means is not None:
            start = replace(method.around(means), means=means)
        elif self.init_params == "kmeans":
            start = method.start(count, random)
        else:
            start = method.around(spread_centres(method.source, count, random))
        if self.weights_init is not None:
            start = replace(start, weights=check_start("weights_init", self.weights_init, (count,)))
        if self.precisions_init is not None:
            given = check_start(
                "precisions_init", self.precisions_init, self._shown(start.covariances).shape
            )
            spread = (
                np.linalg.inv(given) if shape in ("full", "tied") else 1 / given.reshape(count, -1)
            )
            start = replace(start, covariances=0 * start.covariances + spread)
        return start

    def partial_fit(self, X: Any, y: Any = None, forget: float = 0.0) -> Self:
        """One EM step, with the earlier rows summarised by the mixture itself.

        `forget` is the share of their weight to drop.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        source, old = self._unlabelled(X, reset=False), self.mixture_
        kept = (1 - check_range("forget", forget, 0, 1)) * self.weight_seen_
        floor = self._floor(
            old.weights @ (old.variances + (old.means - old.weights @ old.means) ** 2)
        )
        sums = EM(source, self.covariance_type, floor).sums(old) + old.as_sums(kept, floor)
        self.mixture_ = old.stepped(sums, self.covariance_type, floor)
        self.weight_seen_ = kept + source.rows
        return self

    def _shown(self, matrices: np.ndarray) -> np.ndarray:
        """In scikit-learn's shape for the covariance type."""
        return matrices[{"tied": 0, "spherical": (slice(None), 0)}.get(self.covariance_type, ...)]  # type: ignore[call-overload]

    n_components_ = property(lambda self: len(self.mixture_.weights))
    weights_ = property(lambda self: self.mixture_.weights)
    means_ = property(lambda self: self.mixture_.means)
    covariances_ = property(lambda self: self._shown(self.mixture_.covariances))
    lower_bound_ = property(lambda self: self.lower_bounds_[-1])
    n_iter_ = property(lambda self: len(self.lower_bounds_))

    @property
    def precisions_cholesky_(self) -> np.ndarray:
        whiteners = self.mixture_.whiteners
        return self._shown(whiteners.mT if self.mixture_.covariances.ndim == 3 else whiteners[:, 0])

    @property
    def precisions_(self) -> np.ndarray:
        root = self.precisions_cholesky_
        return root @ root.mT if self.mixture_.covariances.ndim == 3 else root**2

    def _judge(self, X: Any) -> np.ndarray:
        X = self._features(X)
        return self.mixture_.judge(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._judge(X)[:, :-1]

    def predict_dist(self, X: Any) -> Categorical:
        """Each row's chance of coming from each component."""
        return Categorical(self.predict_proba(X), np.arange(self.n_components_))

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log density."""
        return self._judge(X)[:, -1]

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        logs = self.score_samples(X)
        return -2 * logs.sum() + self.mixture_.parameters(self.covariance_type) * np.log(len(logs))

    def aic(self, X: Any) -> float:
        return -2 * self.score_samples(X).sum() + 2 * self.mixture_.parameters(self.covariance_type)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """New rows, and the component of each."""
        self._check_fitted()
        seed = seed_of(self.random_state if random_state is None else random_state)
        return self.mixture_.sample(
            check_range("n_samples", n_samples, 1, whole=True), np.random.default_rng(seed)
        )
