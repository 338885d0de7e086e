"""A linear model's coefficients along a range of its prior's strengths."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from weighup.data.source import Arrays
from weighup.errors import InputError
from weighup.inference import lasso, leave_one_out
from weighup.inference.families.numbers import Gaussian
from weighup.inference.fit import Settings, is_wide, likelihood_of
from weighup.inference.least_squares import LeastSquares
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import LARGEST_HESSIAN, find_mode, hessian_cost
from weighup.inference.predictor import LinearPredictor
from weighup.inference.priors import Prior
from weighup.inference.wide import RowSpace
from weighup.numerics.threads import serial_blas
from weighup.supervised.linear_model import LinearModel


@dataclass(frozen=True, eq=False)
class RegularizationPath:
    """`coef` and `intercept` have one row for each strength, in the user's units."""

    strengths: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray


def regularization_path(
    model: LinearModel,
    X: Any,
    y: Any,
    strengths: Any = None,
    sample_weight: Any = None,
    **outcome_options: Any,
) -> RegularizationPath:
    """The point fits of a ridge or lasso model at each strength, each starting from the last.

    Parameters
    ----------
    model : A linear model with a ridge or lasso prior. It is left as it is.
    X, y, sample_weight : The rows, their outcomes and their weights, as in the model's `fit`.
    strengths : By default a range is chosen, from strong to weak.
    outcome_options : Further options of the model's `fit`, such as `exposure`.

    >>> from weighup import LinearRegression
    >>> X, y = [[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0], [0.0, -1.0]], [3.0, -3.0, 1.0, -1.0]
    >>> model = LinearRegression("lasso", standardize=False)
    >>> regularization_path(model, X, y, [4.0, 1.0]).coef.round(6).tolist()
    [[1.0, 0.0], [2.5, 0.5]]
    """
    if not isinstance(model, LinearModel) or model.prior not in ("ridge", "lasso"):
        raise InputError(
            "A path needs one of weighup's linear models, with prior='ridge' or prior='lasso'."
        )
    model = clone(model)
    settings = replace(model._settings(), strength="auto", inference="point")
    family, rows = model._problem(X, y, sample_weight, **outcome_options)
    with serial_blas():
        likelihood = likelihood_of(Arrays(rows), family, settings)
        design, is_lasso = likelihood.design, settings.prior == "lasso"
        unit = (Prior.lasso if is_lasso else Prior.ridge)(design, 1.0, settings.standardize)
        if strengths is None:
            strengths = np.sort(
                (lasso if is_lasso else leave_one_out).strengths_to_try(likelihood, unit)
            )[::-1]
        strengths = np.array(strengths, dtype=float, ndmin=1)
        if (
            strengths.ndim != 1
            or not len(strengths)
            or not (np.isfinite(strengths) & (strengths >= 0)).all()
        ):
            raise InputError("strengths must be a flat list of numbers of 0 or more.")
        order = np.argsort(-strengths, kind="stable")
        found = (
            map(design.in_user_units, lasso.path(likelihood, unit, strengths[order]))
            if is_lasso
            else _ridge_path(likelihood, settings, strengths[order])
        )
        fits = [LinearPredictor(design, coefficients) for coefficients in found]
    intercept, coef = zip(
        *(model._shaped(fits[k].intercepts, fits[k].slopes) for k in order.argsort()), strict=True
    )
    return RegularizationPath(
        strengths,
        np.array([c[0] if c.ndim == 2 and len(c) == 1 else c for c in coef]),
        np.array(intercept),
    )


def _ridge_path(
    likelihood: Likelihood, settings: Settings, strengths: np.ndarray
) -> Iterator[np.ndarray]:
    design, unit = likelihood.design, Prior.ridge(likelihood.design, 1.0, settings.standardize)
    if is_wide(likelihood, settings):
        space = RowSpace.of(likelihood, settings.standardize)
        settings = replace(settings, standardize=False)
        inner = likelihood_of(space.source, design.family, settings)
        for found in _ridge_path(inner, settings, strengths):
            yield space.coefficients(
                found[: design.intercepts], LinearPredictor(inner.design, found).slopes
            )
    elif isinstance(design.family, Gaussian) and design.size <= LARGEST_HESSIAN:
        problem = LeastSquares(likelihood)
        yield from (problem.solve(unit * strength).coefficients for strength in strengths)
    else:
        mode = None
        for strength in strengths:
            mode = find_mode(
                likelihood, unit * strength, curvature=hessian_cost(likelihood) < 12, start=mode
            )
            yield design.in_user_units(mode.theta)
