"""What the linear models share: their parameters, their fit, and their summary.

Each minimises  Σ weight · loss(y, intercept + x·β)  +  strength/2 · ‖β‖²  (ridge),
or  +  strength · ‖β‖₁  (lasso), or under Bayes samples the posterior that this defines.
"""

from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import ndtri, stdtrit
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from weighup.core.estimator import Estimator
from weighup.core.sources import labels_of, streamed, with_outcomes
from weighup.core.validation import check_features, check_weights, computed, seed_of
from weighup.data.source import Arrays, Block, Source
from weighup.distributions.base import Distribution
from weighup.distributions.normal import Normal
from weighup.errors import InputError, check_choice
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Gaussian
from weighup.inference.fit import Settings, fit_linear
from weighup.inference.posterior import Posterior
from weighup.inference.uncertainty import Uncertainty
from weighup.optimize.minimize import SOLVERS
from weighup.supervised.partial_fit import scatter_of, stand_ins, updated

if TYPE_CHECKING:
    import polars as pl


class LinearModel(Estimator):
    """A linear model of one family.

    Parameters
    ----------
    prior : "flat", "ridge", "lasso" or a `Normal`
        "flat" gives the maximum-likelihood estimate. The intercept is not penalised. A `Normal`
        states the slopes' means and scales in the user's units, and the intercept's if that comes
        first.
    strength : float or "auto"
        The weight of a ridge or lasso. "auto" chooses it by leave-one-out, or for lasso by five
        folds. It is kept as `strength_`.
    inference : "point", "laplace" or "bayes"
        Predictions use the mode, or average over a normal approximation, or over the posterior.
    standardize : bool
        Whether the prior sees columns of unit variance. `coef_` is in the user's units either way.
    fit_intercept : bool
    solver : "auto", or one of `weighup.minimize`'s
    random_state : int or None
        Seeds the posterior draws, SGD and Adam.
    """

    takes_sparse = True
    fitted_state = (*Estimator.fitted_state, "predictor_", "strength_", "n_iter_", "scatter_")

    def __init__(
        self,
        prior: str | Normal = "flat",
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

    def _settings(self) -> Settings:
        if not isinstance(self.prior, Normal):
            check_choice("prior", self.prior, ("flat", "ridge", "lasso"))
        check_choice("inference", self.inference, ("point", "laplace", "bayes"))
        check_choice("solver", self.solver, ("auto", *SOLVERS))
        if self.prior == "lasso" and (self.inference, self.solver) != ("point", "auto"):
            raise InputError(
                "Lasso takes inference='point' and solver='auto' only. For a posterior, use "
                "prior='ridge'."
            )
        check_choice("standardize", self.standardize, (True, False))
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        if self.strength != "auto":
            if not (isinstance(self.strength, Real) and 0 <= float(self.strength) < np.inf):
                raise InputError(
                    f"strength={self.strength!r} must be 'auto', or a number of 0 or more."
                )
            if self.prior not in ("ridge", "lasso") and self.strength:
                raise InputError(
                    "A stated or flat prior has no strength. Add prior='ridge', or leave it out."
                )
        flags, seed = (bool(self.standardize), bool(self.fit_intercept)), seed_of(self.random_state)
        return Settings(self.prior, self.strength, self.inference, *flags, self.solver, seed)

    def _outcomes(self, X: Any, y: Any, weights: np.ndarray) -> tuple[Family, Block]:
        """The family, and the checked rows."""
        raise NotImplementedError

    def _problem(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> tuple[Family, Block]:
        X, y, sample_weight = computed(X, y, sample_weight)
        X = check_features(self, X, reset=True)
        return self._outcomes(X, y, check_weights(sample_weight, X.shape[0]), **options)

    def _on_source(self, source: Source, **options: Any) -> tuple[Family, Source]:
        """`_outcomes` for batches or a Dask collection."""
        if options.get("exposure") is not None or options.get("trials") is not None:
            raise InputError(
                "exposure and trials are for a table in memory. Give weights in their place."
            )
        y = labels_of(source) if is_classifier(self) else np.ones(1)
        family = self._outcomes(None, y, np.ones(len(y)), **options)[0]
        return family, with_outcomes(
            source,
            getattr(family, "labels", None),
            0 if get_tags(self).target_tags.positive_only else -np.inf,
        )

    def _fit(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> Self:
        if source := streamed(self, X, y, sample_weight):
            return self._solve(*self._on_source(source, **options), self._settings())
        family, rows = self._problem(X, y, sample_weight, **options)
        return self._solve(family, Arrays(rows), self._settings())

    def _solve(self, family: Family, source: Source, settings: Settings) -> Self:
        fit = fit_linear(source, family, settings, self._column_names())
        self.predictor_, self.strength_, self.n_iter_ = fit.predictor, fit.strength, fit.steps
        self.scatter_ = fit.scatter
        return self

    def _can_update(self) -> bool:
        return self.prior in ("flat", "ridge") and self.inference != "bayes"

    def _update(self, family: Family, rows: Block, forget: float) -> Self:
        """A strength that is still to be chosen is 1, as one batch is too few rows to choose by."""
        settings, fitted = self._settings(), self.__sklearn_is_fitted__()
        strength = (
            self.strength_
            if fitted
            else 0.0
            if self.prior == "flat"
            else 1.0
            if self.strength == "auto"
            else float(self.strength)
        )
        if not isinstance(family, Gaussian):
            old = self.predictor_ if fitted else None
            self.predictor_ = updated(old, family, rows, settings, strength, forget)
            self.strength_, self.n_iter_, self.scatter_ = strength, 1, None
            return self
        if fitted and self.scatter_ is None:
            raise InputError(
                "This fit kept no summary of its rows. Give them all to partial_fit instead."
            )
        scatter = self.scatter_.faded(forget) + scatter_of(rows) if fitted else scatter_of(rows)  # type: ignore[union-attr]
        self._solve(
            family, Arrays(stand_ins(scatter)), replace(settings, strength=strength)
        ).scatter_ = scatter
        return self

    @staticmethod
    def _shaped(intercepts: np.ndarray, slopes: np.ndarray) -> tuple[Any, np.ndarray]:
        """`intercept_` and `coef_` in the shapes of scikit-learn's namesake."""
        return intercepts, slopes

    @property
    def intercept_(self) -> Any:
        return self._shaped(self.predictor_.intercepts, self.predictor_.slopes)[0]

    @property
    def coef_(self) -> np.ndarray:
        return self._shaped(self.predictor_.intercepts, self.predictor_.slopes)[1]

    @property
    def posterior_(self) -> Posterior:
        """The draws, with their diagnostics."""
        known = self.predictor_.uncertainty
        if known is None or known.draws is None or known.diverging is None:
            raise AttributeError("Only a model fitted with inference='bayes' has a posterior_.")
        names = [": ".join(map(str, parts)) for parts in zip(*self._terms().values(), strict=True)]
        return Posterior(
            self.predictor_.design.in_user_units(known.draws), names, known.diverging, known.noise
        )

    def predict_dist(self, X: Any) -> Distribution:
        """Each row's predictive distribution."""
        X = self._features(X)
        return self.predictor_.distribution(X)

    def _terms(self) -> dict[str, list[Any]]:
        """The columns of `summary` that name each coefficient."""
        return {"term": ["intercept"] * self.predictor_.design.intercepts + self._column_names()}

    def summary(self, level: float = 0.95) -> "pl.DataFrame":
        """Each coefficient's estimate, standard error and interval, by column name.

        Under Bayes these are the posterior's mean, standard deviation and central interval, with
        R-hat and the effective sample size. A coefficient that the data cannot tell from others is
        marked, and has no error. Nor has a lasso's.
        """
        import polars as pl

        check_is_fitted(self)
        if not 0 < level < 1:
            raise InputError(
                f"An interval's level lies between 0 and 1, such as 0.95. Got {level}."
            )
        known = self.predictor_.uncertainty
        columns = {**self._terms(), "estimate": self.predictor_.coefficients}
        if known is not None:
            errors = np.where(
                known.identifiable & (known.dof > 1e-9),
                self._errors(known, (1 + level) / 2),
                np.nan,
            )
            columns |= dict(zip(("std_error", "low", "high"), errors, strict=True)) | {
                "identifiable": known.identifiable
            }
            if known.draws is not None:
                columns |= {"r_hat": self.posterior_.r_hat, "ess": self.posterior_.ess}
        elif self.prior == "lasso":
            columns |= dict.fromkeys(
                ("std_error", "low", "high"), np.nan * self.predictor_.coefficients
            )
        else:
            raise InputError(
                "A point fit of this many columns keeps no standard errors. Fit it with "
                "inference='laplace'."
            )
        return pl.DataFrame(columns, nan_to_null=True)

    def _errors(self, known: Uncertainty, tail: float) -> np.ndarray:
        """The standard errors, and the intervals' low and high ends."""
        if known.draws is not None and np.isinf(known.dof):
            draws = self.posterior_.draws
            return np.vstack(
                [draws.std(axis=(0, 1), ddof=1), np.quantile(draws, [1 - tail, tail], axis=(0, 1))]
            )
        estimate = self.predictor_.coefficients
        error = np.linalg.norm(self.predictor_.design.in_user_units(known.root.T), axis=0)
        reach = error * (ndtri(tail) if np.isinf(known.dof) else stdtrit(known.dof, tail))
        if known.draws is not None:
            error = (
                error * np.sqrt(known.dof / (known.dof - 2)) if known.dof > 2 else error + np.inf
            )
        return np.array([error, estimate - reach, estimate + reach])
