"""Choosing a ridge prior's strength by leave-one-out, without refitting for each row.

Removing row i and taking one Newton step moves its predictors to

    η_i + (I − Q_i h_i)⁻¹ Q_i g_i,    Q_i = z_iᵀ H⁻¹ z_i,

where g_i and h_i are its loss's derivatives. That is exact for least squares, and very close for
the other families (Rad and Maleki, 2020). A row of weight 3 is three rows, so only one leaves.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from weighup.data.source import Arrays, Block
from weighup.inference.design import Design
from weighup.inference.families.numbers import Gaussian
from weighup.inference.least_squares import LeastSquares
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import LARGEST_HESSIAN, Mode, find_mode
from weighup.inference.priors import Prior
from weighup.inference.scaling import Scaling


def strengths_to_try(likelihood: Likelihood, unit: Prior) -> np.ndarray:
    """Half-decade steps, from a prior that hardly matters to one that flattens every slope."""
    family, precisions = likelihood.design.family, unit.precision[unit.precision > 0]
    per_row = family.typical_curvature(likelihood.totals) / np.median(precisions)
    most = 100 * max(likelihood.weight, likelihood.design.columns)
    least = min(1e-3, 1e-3 * likelihood.weight)
    return per_row * 10 ** (np.arange(np.floor(2 * np.log10(least)), 2 * np.log10(most) + 1) / 2)


def squared_errors(problem: LeastSquares, unit: Prior, strengths: np.ndarray) -> np.ndarray:
    """The exact leave-one-out squared error at every strength, from one eigendecomposition."""
    likelihood, anchor = problem.likelihood, strengths[len(strengths) // 4]
    basis, shrinkage = unit.shrinkage(problem.curvature(unit * anchor), anchor, strengths)
    steps = shrinkage * np.array([problem.pull(unit * s) @ basis for s in strengths]).T
    baseline = likelihood.baseline()

    def of_block(block: Block) -> np.ndarray:
        errors = np.zeros(len(strengths))
        for part in block.dense_parts():
            Z = likelihood.design.standardized(part.X)
            rotated = Z @ basis
            residuals = (part.y - Z @ baseline)[:, None] - rotated @ steps
            leverages = (
                np.square(rotated, out=rotated) @ shrinkage * np.minimum(part.weight, 1)[:, None]
            )
            errors += part.weight @ (residuals / np.maximum(1 - leverages, 1e-12)) ** 2
        return errors

    return likelihood.source.sum(of_block)


def least_squares_left_out(
    rows: Block, intercept: bool, strength: float, standardize: bool
) -> np.ndarray | None:
    """Each row's prediction by ridge regression on the others, exactly, if they determine it."""
    source, count = Arrays(rows), len(rows)
    design = Design(Gaussian(), Scaling.of(source, centre=intercept), intercept)
    if design.size > LARGEST_HESSIAN or (strength and standardize and not intercept):
        return None
    problem = LeastSquares(Likelihood(design, source))
    prior = Prior.ridge(design, strength, standardize)
    solution = problem.solve(prior)

    def of_part(part: Block) -> np.ndarray:
        Z = design.standardized(part.X)
        if not (strength and standardize):
            kept = 1 - np.square(Z @ solution.curvature.root).sum(axis=1)
            return part.y - (part.y - Z @ solution.theta) / np.where(kept > 1e-8, kept, np.nan)
        # The penalty follows the columns' variances, which each row's removal changes.
        baseline, guesses = problem.likelihood.baseline(), []
        for z, y in zip(Z, part.y, strict=True):
            variances = np.maximum(1 - z * z / (count - 1), 1e-12) * count / (count - 1)
            matrix = problem.gram[1:, 1:] - np.outer(z, z) + np.diag(prior.precision * variances)
            guesses.append(
                z
                @ (baseline + np.linalg.solve(matrix, problem.gram[0, 1:] - z * (y - baseline[0])))
            )
        return np.array(guesses)

    guesses = np.concatenate(
        list(source.map(lambda block: np.concatenate([*map(of_part, block.dense_parts())])))
    )
    return None if np.isnan(guesses).any() else guesses


def approximate_loss(likelihood: Likelihood, mode: Mode) -> float:
    """The summed loss of each row under the fit without it."""
    assert mode.curvature is not None
    design, covariance = likelihood.design, mode.curvature.inverse
    family, count = design.family, design.family.predictors

    def of_block(block: Block) -> float:
        spread = np.concatenate(
            [design.eta_covariance(p.X, covariance) for p in block.dense_parts()]
        )
        eta, leaving = likelihood.eta(block, mode.theta), np.minimum(block.weight, 1)
        slope, bend = family.loss(eta, block.y, leaving)[1], np.zeros(spread.shape)
        for a, b, curvature in family.curvatures(eta, block.y):
            bend[:, a, b] = bend[:, b, a] = leaving * curvature
        if count == 1:
            move = spread[:, 0, 0] * slope / np.maximum(1 - spread * bend, 1e-9)[:, 0, 0]
        else:
            kept = (1 + 1e-9) * np.eye(count) - spread @ bend
            move = np.linalg.solve(kept, spread @ slope.T[:, :, None])[:, :, 0].T
        if family.shares_slopes:  # a large step could carry one threshold past the next
            move = move.mean(axis=0)
        return family.loss(eta + move, block.y, block.weight)[0]

    return likelihood.source.sum(of_block)


def best_ridge(likelihood: Likelihood, unit: Prior) -> tuple[float, Mode]:
    """The strength with the least approximate leave-one-out loss, and the mode there."""
    strengths = strengths_to_try(likelihood, unit)
    modes: dict[int, Mode] = {}

    def mode(place: int) -> Mode:
        if place not in modes:
            nearest = min(modes, key=lambda other: abs(other - place), default=None)
            start = None if nearest is None else modes[nearest]
            modes[place] = find_mode(
                likelihood, unit * strengths[place], curvature=True, start=start
            )
        return modes[place]

    # MacKay's rule, strength = effective parameters / ‖θ‖², lands close to the answer.
    pilot = mode(place := len(strengths) // 2)
    assert pilot.curvature is not None
    used = (unit.precision > 0) - strengths[
        place
    ] * unit.precision * pilot.curvature.inverse.diagonal()
    guess = max(used.sum(), 1e-9) / max(unit.precision @ (pilot.theta - unit.mean) ** 2, 1e-300)
    first = int(np.abs(np.log(strengths / guess)).argmin())
    place = walk_downhill(lambda at: approximate_loss(likelihood, mode(at)), first, len(strengths))
    return float(strengths[place]), mode(place)


def walk_downhill(score: Callable[[int], float], place: int, count: int) -> int:
    """From one of `count` places, move to a better neighbour until there is none."""
    score = cache(score)
    for direction in (1, -1):
        while 0 <= place + direction < count and score(place + direction) < score(place):
            place += direction
    return place
