"""The Gaussian linear model's noise and posterior, in closed form.

The noise σ has the prior 1/σ. A ridge's penalty is on the squared error, so its prior scales with σ
and is conjugate: σ² is inverse-gamma, and coefficients and predictions follow Student's t. A stated
prior does not scale with σ. Then σ is integrated out on a grid, and the draws are still exact.
"""

from dataclasses import replace

import numpy as np

from weighup.errors import InputError
from weighup.inference.design import Design
from weighup.inference.families.numbers import Gaussian
from weighup.inference.least_squares import LeastSquares, Solution
from weighup.inference.likelihood import Likelihood
from weighup.inference.predictor import LinearPredictor
from weighup.inference.priors import Prior
from weighup.inference.uncertainty import Uncertainty
from weighup.optimize.curvature import Curvature

_DRAWS = (4, 1000)


def _rows(likelihood: Likelihood) -> float:
    """Weights count rows, but weights that add up to less than the rows take none away."""
    return max(
        likelihood.weight, float(likelihood.source.sum(lambda b: np.count_nonzero(b.weight)))
    )


def with_noise(
    likelihood: Likelihood, squared_error: float, used: float
) -> tuple[Design, float, float]:
    """The design with its noise, that noise, and its degrees of freedom after `used` parameters."""
    rows = _rows(likelihood)
    dof = max(rows - used, 0.0)
    noise = float(np.sqrt(squared_error / likelihood.weight * rows / dof)) if dof > 1e-9 else np.inf
    return replace(likelihood.design, family=Gaussian(noise)), noise, dof


def used_parameters(curvature: Curvature, prior: Prior) -> float:
    return curvature.root.shape[1] - prior.precision @ np.square(curvature.root).sum(axis=1)


def at_mode(likelihood: Likelihood, prior: Prior, solution: Solution) -> LinearPredictor:
    design, noise, dof = with_noise(
        likelihood, solution.squared_error, used_parameters(solution.curvature, prior)
    )
    return LinearPredictor(
        design, solution.coefficients, Uncertainty.of(design, solution.curvature, noise, dof)
    )


def conjugate(
    likelihood: Likelihood, prior: Prior, solution: Solution, random: np.random.Generator
) -> LinearPredictor:
    squares = solution.squared_error + prior.precision @ (solution.theta - prior.mean) ** 2
    unpenalised = solution.curvature.root.shape[1] - np.count_nonzero(prior.precision)
    design, noise, dof = with_noise(likelihood, squares, unpenalised)
    _check_proper(dof)
    known = Uncertainty.of(design, solution.curvature, noise, dof)
    stretch = np.sqrt(dof / random.chisquare(dof, _DRAWS))
    draws = solution.theta + stretch[..., None] * (
        random.standard_normal((*_DRAWS, known.root.shape[1])) @ known.root.T
    )
    return LinearPredictor(
        design, solution.coefficients, _with_draws(known, draws, noise * stretch)
    )


def _check_proper(dof: float) -> None:
    if dof < 1:
        raise InputError(
            "The posterior needs at least one sample more than the coefficients with a flat "
            "prior. Give more rows, or use prior='ridge'."
        )


def _with_draws(known: Uncertainty, draws: np.ndarray, noise: np.ndarray) -> Uncertainty:
    return replace(known, draws=draws, diverging=np.zeros(_DRAWS, dtype=bool), noise=noise)


def stated(
    problem: LeastSquares, prior: Prior, bayes: bool, random: np.random.Generator
) -> LinearPredictor:
    """For a variance t, the coefficients have the ridge t · prior. Without `bayes`, t is at its
    mode."""
    likelihood, rows = problem.likelihood, _rows(problem.likelihood)
    dof = rows - np.count_nonzero(prior.precision == 0)
    _check_proper(dof)
    anchor = max(problem.gram[0, 0] / rows, 1e-300)
    for reach in (30.0, 3.0, min(3.0, 12 / np.sqrt(dof))):  # close in on the variance's posterior
        solution = problem.solve(prior * anchor)
        variances = anchor * np.exp(np.linspace(-reach, reach, 601))
        basis, shrinkage = prior.shrinkage(solution.curvature, anchor, variances)
        apart = solution.theta - prior.mean
        pulls = np.outer((prior.precision * apart) @ basis, anchor - variances)
        squares = (
            solution.squared_error
            + variances * (prior.precision @ apart**2)
            - (pulls**2 * shrinkage).sum(axis=0)
        )
        log_density = (
            np.log(shrinkage).sum(axis=0)
            - (rows - len(shrinkage)) * np.log(variances)
            - squares.clip(0) / variances
        ) / 2
        anchor = variances[log_density.argmax()]
    if not bayes:
        best = problem.solve(prior * anchor)
        design = replace(likelihood.design, family=Gaussian(float(np.sqrt(anchor))))
        return LinearPredictor(
            design, best.coefficients, Uncertainty.of(design, best.curvature, np.sqrt(anchor))
        )
    chances = np.exp(log_density - log_density.max())
    chances, means = chances / chances.sum(), pulls * shrinkage
    picked = random.choice(len(variances), _DRAWS, p=chances)
    spreads = np.sqrt(shrinkage * variances)
    draws = (
        solution.theta
        + (means.T[picked] + spreads.T[picked] * random.standard_normal((*_DRAWS, len(means))))
        @ basis.T
    )
    # Predictions take the Student's t that has the posterior's mean and covariance.
    mean, variance = means @ chances, variances @ chances
    covariance = np.diag(spreads**2 @ chances) + np.atleast_2d(
        np.cov(means, aweights=chances, ddof=0)
    )
    dof = 4 + 2 * variance**2 / ((variances - variance) ** 2 @ chances + 1e-12 * variance**2)
    design = replace(likelihood.design, family=Gaussian(float(np.sqrt(variance * (dof - 2) / dof))))
    root = basis @ np.linalg.cholesky(covariance * (dof - 2) / dof)
    known = replace(Uncertainty.of(design, solution.curvature, dof=dof), root=root)
    return LinearPredictor(
        design,
        design.in_user_units(solution.theta + basis @ mean),
        _with_draws(known, draws, np.sqrt(variances[picked])),
    )
