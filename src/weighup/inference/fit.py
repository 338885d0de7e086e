"""Fitting any family under any prior: the one implementation behind the linear models."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from weighup.data.source import Source
from weighup.distributions.normal import Normal
from weighup.errors import InputError, WeighupWarning, listing
from weighup.inference import gaussian, hmc, lasso, leave_one_out
from weighup.inference.covariance import Scatter
from weighup.inference.design import Design
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Gaussian
from weighup.inference.folds import best_ridge_by_folds
from weighup.inference.least_squares import LeastSquares, Solution
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import LARGEST_HESSIAN, Mode, find_mode, separating_columns
from weighup.inference.objective import LogPosterior
from weighup.inference.predictor import LinearPredictor
from weighup.inference.priors import Prior
from weighup.inference.scaling import Scaling
from weighup.inference.uncertainty import Uncertainty
from weighup.inference.wide import RowSpace
from weighup.numerics.threads import serial_blas

#: Holds a separated fit finite: a normal prior with a standard deviation of 10 per column's own.
_SEPARATION_STRENGTH = 0.01


@dataclass(frozen=True)
class Settings:
    """The linear models' parameters, already checked."""

    prior: str | Normal = "flat"
    strength: float | str = "auto"
    inference: str = "point"
    standardize: bool = True
    fit_intercept: bool = True
    solver: str = "auto"
    seed: int | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    predictor: LinearPredictor
    strength: float
    steps: int = 1
    #: Of y and the columns, if least squares has it anyway and it is small.
    scatter: Scatter | None = None


def likelihood_of(source: Source, family: Family, settings: Settings) -> Likelihood:
    exact = settings.standardize and settings.prior in ("ridge", "lasso")
    scaling = Scaling.of(source, centre=settings.fit_intercept, exact=exact)
    if isinstance(settings.prior, Normal):
        # A prior on the intercept is one at x = 0, and even a constant column keeps its prior.
        centred = len(settings.prior) in (1, source.columns)
        scaling = Scaling(
            scaling.shift * centred, np.where(np.isinf(scaling.scale), 1, scaling.scale)
        )
    return Likelihood(Design(family, scaling, settings.fit_intercept), source)


def fit_linear(source: Source, family: Family, settings: Settings, names: Sequence[str]) -> Fit:
    """Fit a linear model. `names` are the columns', for warnings."""
    with serial_blas():
        likelihood = likelihood_of(source, family, settings)
        size, stated = likelihood.design.size, isinstance(settings.prior, Normal)
        if (settings.inference != "point" or stated) and size > LARGEST_HESSIAN:
            raise InputError(
                f"A posterior or a stated prior takes up to {LARGEST_HESSIAN:,} parameters, and "
                f"this model has {size:,}. Use a point fit with prior='ridge', or fewer columns."
            )
        if settings.prior == "lasso":
            return _fit_lasso(likelihood, settings)
        least_squares = isinstance(family, Gaussian) and (
            settings.solver == "auto" or settings.inference == "bayes" or stated
        )
        if is_wide(likelihood, settings):
            return _fit_wide(likelihood, settings)
        fit = (
            _fit_least_squares(likelihood, settings)
            if least_squares and size <= LARGEST_HESSIAN
            else _fit_iteratively(likelihood, settings, names)
        )
        return replace(fit, predictor=replace(fit.predictor, inference=settings.inference))


def _keeps_errors(likelihood: Likelihood, settings: Settings) -> bool:
    """Whether to form the Hessian at the mode. A point fit does so where that adds little time."""
    size = likelihood.design.size
    cheap = size <= 200 or likelihood.source.rows * size**2 + 10 * size**3 <= 1e9
    return settings.inference != "point" or cheap


def is_wide(likelihood: Likelihood, settings: Settings) -> bool:
    """Whether the rows' span is the quicker road. For one strength, gradient steps are quicker."""
    source, design = likelihood.source, likelihood.design
    exact = isinstance(design.family, Gaussian) or (
        settings.prior == "ridge" and settings.strength == "auto"
    )
    most = 2000 if isinstance(design.family, Gaussian) else 1000 // design.vectors
    plain = settings.solver == "auto" and isinstance(settings.prior, str)
    return (
        exact
        and plain
        and source.rows <= min(source.columns - 1, most)
        and not _keeps_errors(likelihood, settings)
    )


def _fit_wide(likelihood: Likelihood, settings: Settings) -> Fit:
    space = RowSpace.of(likelihood, settings.standardize or settings.prior == "flat")
    fit = fit_linear(
        space.source,
        likelihood.design.family,
        replace(settings, standardize=False),
        ["the columns together"] * space.source.columns,
    )
    inner = fit.predictor
    coefficients = space.coefficients(inner.coefficients[: inner.design.intercepts], inner.slopes)
    return replace(
        fit,
        scatter=None,
        predictor=LinearPredictor(
            replace(likelihood.design, family=inner.design.family), coefficients
        ),
    )


def _fit_lasso(likelihood: Likelihood, settings: Settings) -> Fit:
    design, unit = likelihood.design, Prior.lasso(likelihood.design, 1.0, settings.standardize)
    if settings.strength == "auto":
        strength, theta = lasso.best_by_folds(likelihood, unit)
    else:
        strength = float(settings.strength)
        theta = next(lasso.path(likelihood, unit, np.array([strength])))
    if isinstance(design.family, Gaussian):
        design = gaussian.with_noise(
            likelihood, 2 * likelihood.at(theta).loss, int(np.count_nonzero(theta))
        )[0]
    return Fit(LinearPredictor(design, design.in_user_units(theta)), strength)


def _fit_least_squares(likelihood: Likelihood, settings: Settings) -> Fit:
    problem = LeastSquares(likelihood)
    return replace(_solve_least_squares(problem, settings), scatter=problem.scatter())


def _solve_least_squares(problem: LeastSquares, settings: Settings) -> Fit:
    likelihood, bayes = problem.likelihood, settings.inference == "bayes"
    if isinstance(settings.prior, Normal):
        prior = Prior.stated(likelihood.design, settings.prior)
        return Fit(
            gaussian.stated(problem, prior, bayes, np.random.default_rng(settings.seed)), 1.0
        )
    unit = Prior.ridge(likelihood.design, 1.0, settings.standardize)
    if settings.prior == "ridge" and settings.strength == "auto":
        strengths = leave_one_out.strengths_to_try(likelihood, unit)
        strength = float(strengths[leave_one_out.squared_errors(problem, unit, strengths).argmin()])
    else:
        strength = 0.0 if settings.prior == "flat" else float(settings.strength)
    solution = problem.solve(prior := unit * strength)
    if bayes:
        return Fit(
            gaussian.conjugate(likelihood, prior, solution, np.random.default_rng(settings.seed)),
            strength,
        )
    return Fit(gaussian.at_mode(likelihood, prior, solution), strength)


def _fit_iteratively(likelihood: Likelihood, settings: Settings, names: Sequence[str]) -> Fit:
    design = likelihood.design

    def solve(prior: Prior) -> Mode:
        return find_mode(
            likelihood,
            prior,
            curvature=_keeps_errors(likelihood, settings),
            solver=settings.solver,
            seed=settings.seed,
        )

    strength, prior, mode = _choose_prior(likelihood, settings)
    mode = mode or solve(prior)
    if (
        not strength
        and not isinstance(design.family, Gaussian)
        and len(columns := separating_columns(likelihood, mode))
    ):
        _warn(
            "The outcome is perfectly predicted, for some rows, by "
            f"{listing(dict.fromkeys(names[j] for j in columns))}, so the likelihood has no "
            "maximum. A very weak ridge prior keeps this fit finite. Check for a leak, or use "
            "prior='ridge'."
        )
        mode = solve(prior := Prior.ridge(design, _SEPARATION_STRENGTH * min(likelihood.weight, 1)))
    if not mode.converged:
        _warn(
            f"The fit stopped short of its optimum after {mode.steps} steps. Use solver='auto', "
            "or a stronger ridge prior."
        )
    return Fit(_predictor(likelihood, prior, mode, settings), strength, mode.steps)


def _choose_prior(likelihood: Likelihood, settings: Settings) -> tuple[float, Prior, Mode | None]:
    """The strength, the prior, and the mode if choosing has already found it."""
    design, mode = likelihood.design, None
    if isinstance(settings.prior, Normal):
        return 1.0, Prior.stated(design, settings.prior), None
    unit = Prior.ridge(design, 1.0, settings.standardize)
    if settings.prior == "flat" or settings.strength != "auto":
        strength = 0.0 if settings.prior == "flat" else float(settings.strength)
    elif design.size <= LARGEST_HESSIAN // 4 + design.intercepts and not design.family.couples_rows:
        strength, mode = leave_one_out.best_ridge(likelihood, unit)
    else:
        strength = best_ridge_by_folds(likelihood, unit)
    return strength, unit * strength, mode


def _predictor(
    likelihood: Likelihood, prior: Prior, mode: Mode, settings: Settings
) -> LinearPredictor:
    design, coefficients = likelihood.design, likelihood.design.in_user_units(mode.theta)
    if isinstance(design.family, Gaussian):
        squared_error = 2 * likelihood.at(mode.theta).loss
        if mode.curvature is None:
            return LinearPredictor(
                gaussian.with_noise(likelihood, squared_error, design.intercepts)[0], coefficients
            )
        return gaussian.at_mode(
            likelihood, prior, Solution(mode.theta, coefficients, mode.curvature, squared_error)
        )
    known = None if mode.curvature is None else Uncertainty.of(design, mode.curvature)
    if known is None or settings.inference != "bayes":
        return LinearPredictor(design, coefficients, known)
    root = known.root
    if design.family.shift_invariant:  # the sampler must have no direction that changes nothing
        directions, sizes, _ = np.linalg.svd(root, full_matrices=False)
        root = (directions * sizes)[:, sizes > 1e-10 * sizes[0]]
    sampled = hmc.sample(
        LogPosterior(likelihood, prior).at_each,
        mode.theta,
        root,
        np.random.default_rng(settings.seed),
        design.in_user_units,
    )
    known = replace(known, draws=sampled.draws, diverging=sampled.diverging)
    return LinearPredictor(design, design.in_user_units(sampled.draws.mean(axis=(0, 1))), known)


def _warn(message: str) -> None:
    warnings.warn(message, WeighupWarning, stacklevel=6)
