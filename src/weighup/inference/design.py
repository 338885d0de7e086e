"""The linear map from a parameter vector θ to the rows' linear predictors.

θ holds the intercepts, then each vector of slopes, all on the scale of standardised columns:
η_k = θ_k + z · θ_slopes(k). That keeps every Hessian well scaled, whatever the user's units.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from weighup.inference.families.base import Family
from weighup.inference.scaling import Scaling
from weighup.numerics.linear_maps import add_products


@dataclass(frozen=True, eq=False)
class Design:
    family: Family
    scaling: Scaling
    has_intercept: bool = True

    @cached_property
    def columns(self) -> int:
        return len(self.scaling.scale)

    @cached_property
    def intercepts(self) -> int:
        return self.family.predictors if self.has_intercept else 0

    @cached_property
    def vectors(self) -> int:
        """How many vectors of slopes there are."""
        return 1 if self.family.shares_slopes else self.family.predictors

    @cached_property
    def size(self) -> int:
        return self.intercepts + self.vectors * self.columns

    def places(self, predictor: int) -> np.ndarray:
        """Where in θ one predictor's intercept and slopes stand."""
        first = self.intercepts + predictor % self.vectors * self.columns
        places = np.arange(first - self.has_intercept, first + self.columns)
        places[: self.has_intercept] = predictor
        return places

    def centred(self, theta: np.ndarray) -> np.ndarray:
        """θ, or each column of a matrix, less any part that shifts all the classes alike."""
        if self.family.shift_invariant:
            theta, places = theta.copy(), np.array([self.places(k) for k in range(self.vectors)])
            theta[places] -= theta[places].mean(axis=0)
        return theta

    def per_slope(self, by_column: np.ndarray | float, intercepts: float = 0.0) -> np.ndarray:
        """Lay out a value for each column in the order of θ."""
        values = np.full(self.size, intercepts)
        values[self.intercepts :].reshape(self.vectors, self.columns)[:] = by_column
        return values

    def unpack(self, theta: np.ndarray, shifted: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Intercepts and slopes in the user's units, for X or for X − shift. θ may be a stack."""
        stack = theta.shape[:-1]
        slopes = theta[..., self.intercepts :].reshape(*stack, self.vectors, self.columns)
        coef = slopes / self.scaling.scale
        if not self.has_intercept:
            return np.zeros((*stack, self.family.predictors)), coef
        return theta[..., : self.intercepts] - (0 if shifted else coef @ self.scaling.shift), coef

    def in_user_units(self, theta: np.ndarray) -> np.ndarray:
        """The same layout as θ, or a stack of them, for unstandardised columns."""
        intercepts, coef = self.unpack(theta)
        slopes = coef.reshape(*theta.shape[:-1], self.vectors * self.columns)
        return np.concatenate([intercepts[..., : self.intercepts], slopes], axis=-1)

    def eta(self, X: Any, theta: np.ndarray) -> np.ndarray:
        """Linear predictors of shape (predictors, rows), or one such for each θ of a stack."""
        intercepts, coef = self.unpack(theta)
        vectors = coef.reshape(-1, self.columns)
        if isinstance(X, np.ndarray) or len(vectors) > 4:
            products = vectors @ X.T
        else:
            add_products(
                X, slice(0, None), vectors, products := np.zeros((len(vectors), X.shape[0]))
            )
        return products.reshape(*coef.shape[:-1], X.shape[0]) + intercepts[..., None]

    def standardized(self, X: np.ndarray) -> np.ndarray:
        """Dense rows as one predictor's parameters see them: a 1, then the standardised columns."""
        Z = np.ones((len(X), self.has_intercept + self.columns))
        np.multiply(X - self.scaling.shift, 1 / self.scaling.scale, out=Z[:, self.has_intercept :])
        return Z

    def times_transposed(self, X: Any, factors: np.ndarray) -> np.ndarray:
        """`standardized(X).T @ factors` for a sparse X, which is shifted after the product."""
        totals = factors.sum(axis=0)
        shifted = X.T @ factors - np.outer(self.scaling.shift, totals)
        by_slope = shifted / self.scaling.scale[:, None]
        return np.vstack([totals, by_slope]) if self.has_intercept else by_slope

    def eta_covariance(self, X: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Each dense row's covariance between its predictors: (rows, predictors, predictors)."""
        Z, count = self.standardized(X), self.family.predictors
        result = np.empty((len(X), count, count))
        for a in range(count):
            of_a = covariance[self.places(a)]
            for b in range(a + 1):
                result[:, a, b] = result[:, b, a] = np.vecdot(Z @ of_a[:, self.places(b)], Z)
        return result
