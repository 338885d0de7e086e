"""What the linear models share: their parameters, their fit, and their summary.

Each minimises  Σ weight · loss(y, intercept + x·β)  +  strength/2 · ‖β‖²  (ridge).
"""

from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import ndtri, stdtrit
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from weighup.core.estimator import Estimator
from weighup.core.validation import check_choice, check_features
from weighup.data.source import Arrays, Block
from weighup.distributions.base import Distribution
from weighup.errors import InputError
from weighup.inference.families.base import Family
from weighup.inference.fit import Settings, fit_linear

if TYPE_CHECKING:
    import polars as pl


class LinearModel(Estimator):
    """A linear model of one family.

    Parameters
    ----------
    prior : "flat" or "ridge"
        "flat" gives the maximum-likelihood estimate. The intercept is never penalised.
    strength : float or "auto"
        The prior's weight. "auto" chooses it by leave-one-out, and keeps it as `strength_`.
    inference : "point" or "laplace"
        "laplace" makes predictions average over a normal approximation to the posterior.
    standardize : bool
        Whether the prior sees columns of unit variance. `coef_` is in the user's units either way.
    fit_intercept : bool
    solver : "auto", "newton" or "quasi-newton"
    random_state : int or None
    """

    fitted_state = (*Estimator.fitted_state, "predictor_", "strength_", "n_iter_")

    def __init__(
        self,
        prior: str = "flat",
        *,
        strength: float | str = "auto",
        inference: str = "point",
        standardize: bool = True,
        fit_intercept: bool = True,
        solver: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.prior = prior
        self.strength = strength
        self.inference = inference
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _settings(self) -> Settings:
        check_choice("prior", self.prior, ("flat", "ridge"))
        check_choice("inference", self.inference, ("point", "laplace"))
        check_choice("solver", self.solver, ("auto", "newton", "quasi-newton"))
        check_choice("standardize", self.standardize, (True, False))
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        if self.strength != "auto":
            if not (isinstance(self.strength, Real) and 0 <= float(self.strength) < np.inf):
                raise InputError(
                    f"strength={self.strength!r} must be 'auto', or a number of 0 or more."
                )
            if self.prior == "flat" and self.strength:
                raise InputError(
                    "The flat prior has no strength. Add prior='ridge', or leave it out."
                )
        flags = bool(self.standardize), bool(self.fit_intercept)
        return Settings(self.prior, self.strength, self.inference, *flags, self.solver)

    def _fit(self, family: Family, rows: Block) -> Self:
        fit = fit_linear(Arrays(rows), family, self._settings(), self._column_names())
        self.predictor_, self.strength_, self.n_iter_ = fit.predictor, fit.strength, fit.steps
        return self

    def _features(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return check_features(self, X, reset=False)

    def predict_dist(self, X: Any) -> Distribution:
        """Each row's predictive distribution."""
        X = self._features(X)
        return self.predictor_.distribution(X)

    def _terms(self) -> dict[str, list[Any]]:
        """The columns of `summary` that name each coefficient."""
        return {"term": ["intercept"] * self.predictor_.design.intercepts + self._column_names()}

    def summary(self, level: float = 0.95) -> "pl.DataFrame":
        """Each coefficient's estimate, standard error and interval, by column name.

        A coefficient that the data cannot tell from others is marked, and has no error.
        """
        import polars as pl

        check_is_fitted(self)
        predictor, known = self.predictor_, self.predictor_.uncertainty
        if known is None:
            raise InputError(
                "A point fit of this many columns keeps no standard errors. "
                "Fit it with inference='laplace'."
            )
        if not 0 < level < 1:
            raise InputError(
                f"An interval's level lies between 0 and 1, such as 0.95. Got {level}."
            )
        estimate = predictor.coefficients
        error = np.linalg.norm(predictor.design.in_user_units(known.root.T), axis=0)
        error[~known.identifiable | (known.dof < 1e-9)] = np.nan
        tail = (1 + level) / 2
        reach = error * (ndtri(tail) if np.isinf(known.dof) else stdtrit(known.dof, tail))
        numbers = {
            "estimate": estimate,
            "std_error": error,
            "low": estimate - reach,
            "high": estimate + reach,
        }
        return pl.DataFrame(
            {**self._terms(), **numbers, "identifiable": known.identifiable}, nan_to_null=True
        )
