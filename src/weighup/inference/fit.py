"""Fitting any family under any prior: the one implementation behind the linear models."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from weighup.data.source import Source
from weighup.errors import InputError, WeighupWarning, listing
from weighup.inference import leave_one_out
from weighup.inference.design import Design
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Gaussian
from weighup.inference.folds import splits
from weighup.inference.least_squares import LeastSquares
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import LARGEST_HESSIAN, Mode, find_mode, separating_columns
from weighup.inference.predictor import LinearPredictor, Uncertainty
from weighup.inference.priors import Prior
from weighup.inference.scaling import Scaling
from weighup.numerics.threads import serial_blas
from weighup.optimize.curvature import Curvature

#: Holds a separated fit finite: a normal prior with a standard deviation of 10 per column's own.
_SEPARATION_STRENGTH = 0.01


@dataclass(frozen=True)
class Settings:
    """The linear models' parameters, already checked."""

    prior: str = "flat"
    strength: float | str = "auto"
    inference: str = "point"
    standardize: bool = True
    fit_intercept: bool = True
    solver: str = "auto"


@dataclass(frozen=True, eq=False)
class Fit:
    predictor: LinearPredictor
    strength: float
    steps: int


def fit_linear(source: Source, family: Family, settings: Settings, names: Sequence[str]) -> Fit:
    """Fit a linear model. `names` are the columns', for warnings."""
    with serial_blas():
        exact = settings.standardize and settings.prior != "flat"
        scaling = Scaling.of(source, centre=settings.fit_intercept, exact=exact)
        likelihood = Likelihood(Design(family, scaling, settings.fit_intercept), source)
        if settings.inference != "point" and likelihood.design.size > LARGEST_HESSIAN:
            raise InputError(
                f"inference={settings.inference!r} takes up to {LARGEST_HESSIAN:,} parameters, "
                f"and this model has {likelihood.design.size:,}. Use inference='point' or fewer "
                "columns."
            )
        if (
            isinstance(family, Gaussian)
            and settings.solver == "auto"
            and _affords_hessian(likelihood)
        ):
            return _fit_least_squares(likelihood, settings)
        return _fit_iteratively(likelihood, settings, names)


def _affords_hessian(likelihood: Likelihood) -> bool:
    return likelihood.design.size <= LARGEST_HESSIAN


def _keeps_errors(likelihood: Likelihood, settings: Settings) -> bool:
    """Whether to form the Hessian at the mode. A point fit does so where that adds little time."""
    size = likelihood.design.size
    cheap = size <= 200 or likelihood.source.rows * size**2 + 10 * size**3 <= 1e9
    return settings.inference != "point" or cheap


def _fit_least_squares(likelihood: Likelihood, settings: Settings) -> Fit:
    problem, unit = (
        LeastSquares(likelihood),
        Prior.ridge(likelihood.design, 1.0, settings.standardize),
    )
    if settings.prior == "flat":
        strength = 0.0
    elif settings.strength == "auto":
        strengths = leave_one_out.strengths_to_try(likelihood, unit)
        strength = strengths[leave_one_out.squared_errors(problem, unit, strengths).argmin()]
    else:
        strength = float(settings.strength)
    solution = problem.solve(unit * strength)
    predictor = _predictor(
        likelihood,
        unit * strength,
        solution.curvature,
        solution.coefficients,
        solution.squared_error,
    )
    return Fit(replace(predictor, inference=settings.inference), float(strength), 1)


def _fit_iteratively(likelihood: Likelihood, settings: Settings, names: Sequence[str]) -> Fit:
    design, errors = likelihood.design, _keeps_errors(likelihood, settings)
    unit, start = Prior.ridge(design, 1.0, settings.standardize), None
    if settings.prior == "flat":
        strength = 0.0
    elif settings.strength != "auto":
        strength = float(settings.strength)
    elif design.size <= LARGEST_HESSIAN // 4:
        strength, start = leave_one_out.best_ridge(likelihood, unit)
    else:
        strength = _best_ridge_by_folds(likelihood, unit)
    prior = unit * strength
    mode = start or find_mode(likelihood, prior, curvature=errors, solver=settings.solver)
    gaussian = isinstance(design.family, Gaussian)
    if not strength and not gaussian and len(columns := separating_columns(likelihood, mode)):
        warnings.warn(
            "The outcome is perfectly predicted, for some rows, by "
            f"{listing(names[j] for j in columns)}, so the likelihood has no maximum. A very weak "
            "ridge prior keeps this fit finite. Check for a leak, or use prior='ridge'.",
            WeighupWarning,
            stacklevel=5,
        )
        prior = Prior.ridge(design, _SEPARATION_STRENGTH * min(likelihood.weight, 1))
        mode = find_mode(likelihood, prior, curvature=errors, solver=settings.solver)
    if not mode.converged:
        warnings.warn(
            f"The fit stopped short of its optimum after {mode.steps} steps. Use prior='ridge', "
            "with a larger strength.",
            WeighupWarning,
            stacklevel=5,
        )
    squared_error = 2 * likelihood.at(mode.theta).loss if gaussian else 0.0
    predictor = _predictor(
        likelihood, prior, mode.curvature, design.in_user_units(mode.theta), squared_error
    )
    return Fit(replace(predictor, inference=settings.inference), strength, mode.steps)


def _best_ridge_by_folds(likelihood: Likelihood, unit: Prior) -> float:
    strengths, pairs = leave_one_out.strengths_to_try(likelihood, unit), splits(likelihood)
    latest: dict[int, Mode] = {}

    def loss(place: int) -> float:
        for fold, (rest, _) in enumerate(pairs):
            latest[fold] = find_mode(
                rest, unit * strengths[place], curvature=False, start=latest.get(fold)
            )
        return sum(held.at(latest[fold].theta).loss for fold, (_, held) in enumerate(pairs))

    return float(
        strengths[leave_one_out.walk_downhill(loss, 2 * len(strengths) // 3, len(strengths))]
    )


def _predictor(
    likelihood: Likelihood,
    prior: Prior,
    curvature: Curvature | None,
    coefficients: np.ndarray,
    squared_error: float,
) -> LinearPredictor:
    design, noise, dof = likelihood.design, 1.0, np.inf
    if isinstance(design.family, Gaussian):
        # Weights count rows. Weights that add up to less than the rows do not take any away.
        rows = max(
            likelihood.weight, float(likelihood.source.sum(lambda b: np.count_nonzero(b.weight)))
        )
        used = design.intercepts
        if curvature is not None:
            used = curvature.root.shape[1] - prior.precision @ np.square(curvature.root).sum(axis=1)
        dof = max(rows - used, 0.0)
        noise = np.sqrt(squared_error / likelihood.weight * rows / dof) if dof > 1e-9 else np.inf
        design = replace(design, family=Gaussian(float(noise)))
    if curvature is None:
        return LinearPredictor(design, coefficients)
    root = curvature.root * (noise if np.isfinite(noise) else 1.0)
    if design.family.shift_invariant:  # what was pinned in the Hessian is no part of the errors
        places = np.array([design.places(k) for k in range(design.vectors)])
        root[places] -= root[places].mean(axis=0)
    return LinearPredictor(
        design, coefficients, Uncertainty(root, _identifiable(design, curvature), float(dof))
    )


def _identifiable(design: Design, curvature: Curvature) -> np.ndarray:
    """False for a coefficient that can change, along with others, and leave the fit as it is."""
    loose = np.abs(curvature.null).max(axis=1, initial=0) > 1e-6
    if loose.any() and design.has_intercept:
        null = curvature.null * (np.abs(curvature.null) > 1e-6) / curvature.lengths[:, None]
        shift, scale = design.scaling.shift, design.scaling.scale
        moved = np.abs(design.unpack(null.T)[0])
        room = design.per_slope(1 + np.abs(shift) / scale, 1.0) @ np.abs(null)
        constant = (np.isinf(scale) & (shift != 0)).any()
        loose[: design.intercepts] = (moved > 1e-9 * room[:, None]).any(axis=0) | constant
    return ~loose
