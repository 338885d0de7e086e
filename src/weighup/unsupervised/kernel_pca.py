"""Kernel PCA: principal components in the space where k(x, z) is the dot product.

A small table uses every row. A large one is described by its kernel with some landmark rows
(Nyström's method), so that memory grows with the landmarks and not with the table.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.linalg import blas, solve
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.metaestimators import available_if

from weighup.core.estimator import Estimator
from weighup.core.validation import check_features, seed_of
from weighup.data.source import Arrays, Batches
from weighup.errors import check_choice, check_range
from weighup.inference.covariance import Scatter, axes_of, signed
from weighup.numerics.finite import refuse_overflow
from weighup.numerics.threads import in_parallel, row_blocks, serial_blas

_EXACT, _LANDMARKS = 4000, 1000
#: The residual that an axis of float32 rows may keep. The arithmetic is still in float64.
_SINGLE_TOLERANCE = 1e-5


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """`kernel` is "linear", "rbf", "poly", "sigmoid" or "cosine", as in scikit-learn.

    `n_landmarks` is by default every row up to 4,000, and 1,000 rows of a larger table. The model
    keeps them. With `fit_inverse_transform`, a ridge of strength `alpha` learns the way back.
    The components of float32 rows are found to about five digits.

    >>> turns = np.linspace(0, 12.5, 80)
    >>> rings = np.c_[np.cos(turns), np.sin(turns)] * np.repeat([1, 4], 40)[:, None]
    >>> first = KernelPCA(1, kernel="rbf", gamma=0.5).fit_transform(rings)[:, 0]
    >>> bool(abs(np.sign(first[:40]).sum() - np.sign(first[40:]).sum()) == 80)
    True
    """

    fitted_state = (
        *Estimator.fitted_state,
        *(
            "X_fit_",
            "gamma_",
            "kernel_mean_",
            "mixes_",
            "eigenvalues_",
            "X_transformed_fit_",
            "dual_coef_",
        ),
    )

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: str = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        n_landmarks: int | None = None,
        fit_inverse_transform: bool = False,
        alpha: float = 1.0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.fit_inverse_transform = fit_inverse_transform
        self.alpha = alpha
        self.random_state = random_state

    def _lifted(self, X: np.ndarray, origin: np.ndarray, as_landmarks: bool) -> np.ndarray:
        """Rows whose dot products with the landmarks' the kernel is a function of."""
        if self.kernel == "cosine":
            return X / np.linalg.norm(X, axis=1, keepdims=True).clip(1e-300)
        if self.kernel not in ("rbf", "linear"):
            return X
        X = X - origin  # an offset changes nothing but the rounding
        if self.kernel == "linear":
            return X
        ones, squares = np.ones(len(X)), np.vecdot(X, X)
        if as_landmarks:
            return np.column_stack([X, ones, squares])
        return self.gamma_ * np.column_stack([2 * X, -squares, -ones])

    def _to_kernel(self, products: np.ndarray) -> None:
        """Overwrite the lifted rows' dot products with the kernel's values."""
        if self.kernel == "rbf":
            np.exp(products.clip(-700, 0, out=products), out=products)
        elif self.kernel in ("sigmoid", "poly"):
            products *= self.gamma_
            products += self.coef0
            if self.kernel == "sigmoid":
                np.tanh(products, out=products)
            else:
                products **= self.degree

    def _kernel(
        self, X: np.ndarray, landmarks: np.ndarray, mixes: np.ndarray | None = None
    ) -> np.ndarray:
        """The rows' kernel with the landmarks, or without ever holding that, it times `mixes`."""
        if not np.isfinite(X).all():
            refuse_overflow(X)
        with np.errstate(invalid="ignore", over="ignore"):
            origin = landmarks.mean(axis=0)
            lifted = np.ascontiguousarray(self._lifted(landmarks, origin, True).T)

        out = np.empty((len(X), len(landmarks) if mixes is None else mixes.shape[1]))

        def fill(rows: slice) -> None:
            with np.errstate(invalid="ignore", over="ignore"):
                own = self._lifted(X[rows], origin, False)
                kernel = np.matmul(own, lifted, out=out[rows] if mixes is None else None)
                self._to_kernel(kernel)
            if mixes is not None:
                out[rows] = kernel @ mixes

        list(in_parallel(fill, row_blocks(len(X), len(landmarks), largest=2**17)))
        return out

    def _among(self, landmarks: np.ndarray) -> np.ndarray:
        kernel = self._kernel(landmarks, landmarks)
        if not np.isfinite(kernel.diagonal()).all():
            refuse_overflow(landmarks)
        return kernel

    def fit(self, X: Any, y: Any = None) -> Self:
        X = check_features(self, X, reset=True)
        check_choice("kernel", self.kernel, ("linear", "rbf", "poly", "sigmoid", "cosine"))
        self.gamma_ = 1 / X.shape[1] if self.gamma is None else check_range("gamma", self.gamma, 0)
        size = self.n_landmarks or (len(X) if len(X) <= _EXACT else _LANDMARKS)
        size = min(check_range("n_landmarks", size, 1, 20_000, whole=True), len(X))
        count = self.n_components and min(
            check_range("n_components", self.n_components, 1, whole=True), size
        )
        chosen = np.arange(size)
        if size < len(X):
            random = np.random.default_rng(seed_of(self.random_state) or 0)
            chosen = np.sort(random.choice(len(X), size, replace=False))
        self.X_fit_ = X[chosen].astype(float)
        with serial_blas():
            values, mixes = (self._exact if size == len(X) else self._nystroem)(
                X, self._among(self.X_fit_), count
            )
        real = values > 1e-12 * values[0] + 1e-300
        kept = slice(None) if count else slice(max(real.sum(), 1))
        self.eigenvalues_ = (values * real)[kept]
        self.mixes_ = signed((mixes * real[:, None])[kept]).T
        if self.fit_inverse_transform:
            self.X_transformed_fit_ = self._project(self.X_fit_)
            ridge = self._among(self.X_transformed_fit_) + self.alpha * np.eye(size)
            self.dual_coef_ = solve(ridge, self.X_fit_ - self.X_fit_.mean(axis=0), assume_a="sym")
        return self

    def _exact(
        self, X: np.ndarray, kernel: np.ndarray, count: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        self.kernel_mean_ = kernel @ np.full(len(kernel), 1 / len(kernel))
        half_centred = self.kernel_mean_ - self.kernel_mean_.mean() / 2
        # The kernel less this for its row and for its column, in place and in one pass.
        sides = np.column_stack([half_centred, np.ones(len(kernel))])
        kernel = blas.dgemm(-1, sides, sides[:, ::-1], 1, kernel.T, trans_b=1, overwrite_c=1).T
        tolerance = _SINGLE_TOLERANCE if X.dtype == np.float32 else 0.0
        values, axes = axes_of(kernel, count, graded=False, tolerance=tolerance)
        return values, (axes - axes.mean(axis=1, keepdims=True)) / np.sqrt(values.clip(1e-300))[
            :, None
        ]

    def _nystroem(
        self, X: np.ndarray, kernel: np.ndarray, count: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        sizes, directions = axes_of(kernel, graded=False)
        real = max(np.count_nonzero(sizes > 1e-10 * sizes[0]), count or 1)
        whitening = directions[:real] / np.sqrt(sizes[:real, None].clip(1e-10 * sizes[0] + 1e-300))
        whole, landmarks = Arrays.of(X).whole, self.X_fit_

        def batches() -> Any:
            for part in map(whole.take, row_blocks(len(X), len(landmarks), largest=2**23)):
                yield replace(part, X=self._kernel(part.X, landmarks))

        scatter = Scatter.of(Batches(batches, (len(X), len(landmarks))))
        self.kernel_mean_ = scatter.means[0]
        values, axes = axes_of(whitening @ scatter.squares @ whitening.T, count, graded=False)
        return values, axes @ whitening

    @property
    def eigenvectors_(self) -> np.ndarray:
        """The landmarks' coordinates, which have unit length if every row is one."""
        return self._project(self.X_fit_) / np.sqrt(self.eigenvalues_.clip(1e-300))

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _project(self, X: np.ndarray) -> np.ndarray:
        return self._kernel(X, self.X_fit_, self.mixes_) - self.kernel_mean_ @ self.mixes_

    def transform(self, X: Any) -> np.ndarray:
        return self._project(self._features(X))

    @available_if(lambda self: self.fit_inverse_transform)
    def inverse_transform(self, X: Any) -> np.ndarray:
        self._check_fitted()
        X = np.asarray(X, dtype=float)
        return self._kernel(X, self.X_transformed_fit_, self.dual_coef_) + self.X_fit_.mean(axis=0)
