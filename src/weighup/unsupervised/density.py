"""Kernel density: the mean of a normal bump at every row.

Points are whitened by the bump's covariance and stored by column, so the sum over them fills the
vector lanes. Every point counts, and nothing is approximated.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin

from weighup.core.estimator import Estimator
from weighup.core.validation import seed_of
from weighup.errors import check_choice, check_range
from weighup.inference.covariance import Scatter
from weighup.inference.leave_one_out import walk_downhill
from weighup.numerics.elementary import exp
from weighup.numerics.finite import refuse_overflow
from weighup.numerics.jit import jit
from weighup.numerics.threads import in_parallel, row_blocks

_FACTORS = 2 ** np.arange(-4, 1.1, 0.5)  # times Scott's bandwidth
_CHUNK = 256


class KernelDensity(DensityMixin, Estimator):
    """A smooth density through the rows, which the model keeps.

    A number for `bandwidth` is the bump's standard deviation in every column, as in scikit-learn.
    "scott" and "silverman" shape the bump like the data, as SciPy does, so units do not matter.
    "auto" does too, and sizes it by the likelihood of rows left out. `bandwidth_` is the bump's
    width, as a geometric mean over its axes, and `covariance_` its shape.

    >>> KernelDensity(bandwidth=1.0).fit([[0.0]]).score_samples([[0.0]]).round(4)
    array([-0.9189])
    """

    fitted_state = (*Estimator.fitted_state, "points_", "weights_", "root_")

    def __init__(self, *, bandwidth: float | str = "auto", kernel: str = "gaussian") -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_choice("kernel", self.kernel, ("gaussian",))
        source = self._unlabelled(X, sample_weight)
        rows, scatter = source.sample(source.rows).whole, Scatter.of(source)
        self._forget_derived()
        self.points_ = rows.X[rows.weight > 0].astype(float)
        self.weights_ = rows.weight[rows.weight > 0]
        size = source.columns
        if not isinstance(self.bandwidth, str):
            self.root_ = check_range("bandwidth", self.bandwidth, 1e-100) * np.eye(size)
            return self
        check_choice("bandwidth", self.bandwidth, ("auto", "scott", "silverman"))
        # Whole weights count rows. Others say only how much each row matters.
        total = self.weights_.sum()
        count = (
            total if (self.weights_ % 1 == 0).all() else total**2 / (self.weights_ @ self.weights_)
        )
        covariance = scatter.squares / total * count / max(count - 1, 1)
        scale = np.sqrt(covariance.diagonal().clip(0))
        scale = np.where(
            scale > 0, scale, 1e-3 * (np.abs(scatter.means[0]) + (scatter.means[0] == 0))
        )
        correlation = covariance / scale / scale[:, None]
        np.fill_diagonal(correlation, 1 + 1e-10)
        count *= (size + 2) / 4 if self.bandwidth == "silverman" else 1
        self.root_ = scale[:, None] * np.linalg.cholesky(correlation) * count ** (-1 / (size + 4))
        if self.bandwidth == "auto":
            self.root_ = self.root_ * self._best_factor()
            self._forget_derived()
        return self

    def _best_factor(self) -> float:
        """A row's copies leave with it, or repeated values would shrink the bumps to nothing."""
        step = -(-len(self.points_) // max(400, 4_000_000 // len(self.points_)))
        queries, weights = self._columns.T[::step], self.weights_[::step]

        def loss(place: int) -> float:
            factor = _FACTORS[place]
            logs = self._log_sums(queries, factor, apart=True)
            # A lone outlier must not widen every bump, so its loss is capped.
            logs = np.maximum(logs, np.log(self.weights_.min()) - 4 - queries.shape[1])
            return float(weights @ (queries.shape[1] * np.log(factor) - logs))

        scott = int(np.searchsorted(_FACTORS, 1))
        if not np.ptp(self.points_, axis=0).any():
            return 1.0
        return float(_FACTORS[walk_downhill(loss, scott, len(_FACTORS))])

    @property
    def covariance_(self) -> np.ndarray:
        return self.root_ @ self.root_.T

    @property
    def bandwidth_(self) -> float:
        return float(np.exp(np.log(self.root_.diagonal()).mean()))

    def _whitened(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return (X - self.points_[0]) @ np.linalg.inv(self.root_).T

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.ascontiguousarray(self._whitened(self.points_).T)

    def _log_sums(
        self, queries: np.ndarray, factor: float = 1.0, apart: bool = False
    ) -> np.ndarray:
        out, columns, queries = np.empty(len(queries)), self._columns, np.ascontiguousarray(queries)
        if self.weights_.shape != columns.shape[1:]:
            raise ValueError("a density's weights do not match its points")

        def fill(rows: slice) -> None:
            _log_sums(
                columns,
                self.weights_,
                0.5 / factor**2,
                apart,
                queries[rows],
                out[rows],
                np.empty(_CHUNK),
            )

        list(in_parallel(fill, row_blocks(len(queries), columns.shape[1], largest=2**24)))
        return out

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log density."""
        X = self._features(X)
        if not np.abs(queries := self._whitened(X)).max() < 1e150:
            refuse_overflow(X)
        return (
            self._log_sums(queries)
            - np.log(self.weights_.sum())
            - np.log(np.sqrt(2 * np.pi) * self.root_.diagonal()).sum()
        )

    def score(self, X: Any, y: Any = None) -> float:
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        self._check_fitted()
        random = np.random.default_rng(seed_of(random_state))
        chosen = random.choice(self.points_, n_samples, p=self.weights_ / self.weights_.sum())
        return chosen + random.standard_normal(chosen.shape) @ self.root_.T


@jit
def _log_sums(
    columns: np.ndarray,
    weights: np.ndarray,
    rate: float,
    apart: bool,
    queries: np.ndarray,
    out: np.ndarray,
    squares: np.ndarray,
) -> None:
    """log Σ weight · exp(−rate · distance²). With `apart`, points at the query are left out."""
    for q in range(len(queries)):
        shift = 0.0
        for attempt in range(2):  # far from every point, the sum is taken again about the nearest
            total, nearest = 0.0, np.inf
            for start in range(0, len(weights), _CHUNK):
                count = min(_CHUNK, len(weights) - start)
                for j in range(len(columns)):
                    line, x = columns[j, start : start + count], queries[q, j]
                    for i in range(count):
                        squares[i] = (squares[i] if j else 0.0) + (line[i] - x) ** 2
                part = weights[start : start + count]
                for i in range(count):
                    bump = exp(max(shift - rate * squares[i], -600.0))
                    total += 0.0 if apart and squares[i] == 0 else part[i] * bump
                for i in range(count if total < 1e-200 and not attempt else 0):
                    nearest = min(nearest, squares[i])
            if total >= 1e-200 or attempt or apart:
                break
            shift = rate * nearest
        out[q] = np.log(total) - shift
