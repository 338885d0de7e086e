"""The lasso: loss + Σ sparsity·|θ|, along a path of falling strengths.

A quadratic loss needs only its Gram matrix. Other losses are replaced by quadratics in turn
(proximal Newton). With many columns, the path runs on a working set of them, and one product with X
checks several strengths at once for columns that should have been in it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.data.source import Arrays, Block
from weighup.inference.families.numbers import Gaussian
from weighup.inference.folds import FOLDS, fold_of, splits
from weighup.inference.least_squares import LeastSquares
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import LARGEST_HESSIAN
from weighup.inference.priors import Prior
from weighup.inference.scaling import Scaling
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.optimize.active_set import ActiveSet

Path = Iterator[np.ndarray]

_STRENGTHS = 100
_TOGETHER = 8  # strengths that share a working set
_PATIENCE = 12  # strengths tried past the best one


def path(likelihood: Likelihood, unit: Prior, strengths: np.ndarray) -> Path:
    """Yield θ for each strength. They should fall."""
    if _is_narrow(likelihood):
        return _path_on_all(likelihood, unit.sparsity, strengths, likelihood.baseline())
    return _path_on_working_sets(likelihood, unit.sparsity, strengths)


def _is_narrow(likelihood: Likelihood) -> bool:
    design, source = likelihood.design, likelihood.source
    most = LARGEST_HESSIAN // 2 if isinstance(design.family, Gaussian) else 300
    return design.size <= 50 or (
        design.size <= min(most, source.rows)
        and (source.width == source.columns or design.size <= 300)
    )


def strengths_to_try(
    likelihood: Likelihood, unit: Prior, pull: np.ndarray | None = None
) -> np.ndarray:
    """From the least strength that keeps every slope at zero, down by even factors."""
    if pull is None:
        pull = likelihood.at(likelihood.baseline()).gradient
    if not np.isfinite(pull).all():
        likelihood.source.check_finite()
    penalised = unit.sparsity > 0
    top = np.abs(pull[penalised] / unit.sparsity[penalised]).max() or 1.0
    return top * np.geomspace(
        1, 1e-4 if likelihood.source.rows > likelihood.design.columns else 1e-2, _STRENGTHS
    )


def _path_on_all(
    likelihood: Likelihood, sparsity: np.ndarray, strengths: np.ndarray, theta: np.ndarray
) -> Path:
    if isinstance(likelihood.design.family, Gaussian):
        return _quadratic_path(
            LeastSquares(likelihood).gram, likelihood.baseline(), sparsity, strengths, theta
        )
    return _newton_path(likelihood, sparsity, strengths, theta)


def _quadratic_path(
    gram: np.ndarray,
    baseline: np.ndarray,
    sparsity: np.ndarray,
    strengths: np.ndarray,
    theta: np.ndarray,
) -> Path:
    """`gram` is that of `LeastSquares`, whose y is taken from the baseline."""
    solver, pull = ActiveSet(gram[1:, 1:], theta - baseline), gram[0, 1:]
    return (baseline + solver.solve(pull, strength * sparsity) for strength in strengths)


def _newton_path(
    likelihood: Likelihood, sparsity: np.ndarray, strengths: np.ndarray, theta: np.ndarray
) -> Path:
    """A Hessian is kept, from one strength to the next, for as long as it makes quick progress."""
    tolerance = (
        1e-11
        * likelihood.weight
        * min(likelihood.design.family.typical_curvature(likelihood.totals), 1)
    )
    # Digits are cheap on few rows.
    tolerance *= np.clip((likelihood.source.rows / 3000) ** 4, 1e-9, 10)
    sums, solver = likelihood.at(theta), None
    if not np.isfinite(sums.gradient).all():
        likelihood.source.check_finite()
    for penalty in (strength * sparsity for strength in strengths):
        last_gap = np.inf
        for _ in range(200):
            if solver is None:
                solver = ActiveSet(_damped_hessian(likelihood, theta), theta)
            target = solver.solve(solver.hessian @ theta - sums.gradient, penalty)
            gap = -sums.gradient @ (target - theta) - penalty @ (np.abs(target) - np.abs(theta))
            value, length = sums.loss + penalty @ np.abs(theta), 1.0
            while not (trial := likelihood.at(target)).loss + penalty @ np.abs(
                target
            ) <= value - 1e-4 * length * gap + 1e-14 * abs(value):
                target, length = (theta + target) / 2, length / 2
            theta, sums = target, trial
            if gap <= tolerance:
                break
            solver, last_gap = None if length < 1 or gap > 0.02 * last_gap else solver, gap
        # Nothing holds the classes' common intercept in place, so rounding moves it.
        theta = np.where(sparsity > 0, theta, likelihood.design.centred(theta))
        yield theta


def _damped_hessian(likelihood: Likelihood, theta: np.ndarray) -> np.ndarray:
    """The damping gives a step a unique end where the loss is flat, and does not move the
    minimum."""
    hessian = likelihood.at(theta, np.float64).hessian
    return hessian + np.diag(1e-7 * hessian.diagonal())


def _path_on_working_sets(
    likelihood: Likelihood, sparsity: np.ndarray, strengths: np.ndarray
) -> Path:
    design, rows = likelihood.design, likelihood.source.sample(likelihood.source.rows).whole
    table = _ByColumn(
        likelihood, rows, rows.X if isinstance(rows.X, np.ndarray) else rows.X.tocsc(), sparsity
    )
    theta, done, chosen = likelihood.baseline(), 0, np.zeros(design.columns, dtype=bool)
    urgency = table.pressures(replace(likelihood, source=Arrays(rows)), theta[None])[0]
    while done < len(strengths):
        group, used = strengths[done : done + _TOGETHER], design.unpack(theta)[1].any(axis=0)
        chosen |= used
        room = min(100 + used.sum(), design.columns)
        chosen[np.argpartition(np.where(chosen, np.inf, -urgency), room - 1)[:room]] = True
        part = table.restricted(np.flatnonzero(chosen))
        places = np.flatnonzero(design.per_slope(chosen * 1.0, 1.0))
        solved = np.array(list(_path_on_all(part, sparsity[places], group, theta[places])))
        thetas = np.zeros((len(group), design.size))
        thetas[:, places] = solved
        excess = table.pressures(part, solved) / np.maximum(group, 1e-100)[:, None]
        holds = excess.max(axis=1, where=~chosen, initial=0) <= 1 + 1e-9
        good = len(group) if holds.all() else int(holds.argmin())
        yield from thetas[:good]
        theta, done = thetas[min(good, len(group) - 1)], done + good
        # The next set is of the columns that would enter soonest, if they go on as they have.
        urgency = excess[-1] + (excess[-1] - excess[0]) * good / len(group)
        chosen &= not good


@dataclass(frozen=True, eq=False)
class _ByColumn:
    """A table in memory, with `X` in a form whose columns can be picked out."""

    likelihood: Likelihood
    rows: Block
    X: Any
    sparsity: np.ndarray

    def restricted(self, columns: np.ndarray) -> Likelihood:
        design, dense = self.likelihood.design, isinstance(self.X, np.ndarray)
        X = (
            self.X.take(columns, axis=1)
            if dense and self.X.flags.c_contiguous
            else self.X[:, columns]
        )
        scaling = Scaling(design.scaling.shift[columns], design.scaling.scale[columns])
        return Likelihood(
            replace(design, scaling=scaling),
            Arrays(replace(self.rows, X=X if dense else X.tocsr())),
        )

    def pressures(self, part: Likelihood, thetas: np.ndarray) -> np.ndarray:
        """For each θ of a restricted fit, the strength below which each column would enter."""
        design, rows = self.likelihood.design, part.source.sample(len(self.rows)).whole
        with np.errstate(invalid="ignore"):
            slopes = np.array(
                [design.family.loss(part.eta(rows, t), rows.y, rows.weight)[1] for t in thetas]
            )
            slopes = slopes.sum(axis=1) if design.vectors == 1 else slopes.reshape(-1, len(rows))
            cuts = (
                row_blocks(design.columns, len(rows), 2**22)
                if isinstance(self.X, np.ndarray)
                else []
            )
            products = (
                np.hstack(list(in_parallel(lambda cut: slopes @ self.X[:, cut], cuts)))
                if cuts
                else slopes @ self.X
            )
            products -= slopes.sum(axis=1, keepdims=True) * design.scaling.shift
        if not np.isfinite(products).all():
            self.likelihood.source.check_finite()
        units = design.scaling.scale * self.sparsity[-design.columns :]
        return np.abs(products).reshape(len(thetas), design.vectors, -1).max(axis=1) / units


def best_by_folds(likelihood: Likelihood, unit: Prior) -> tuple[float, np.ndarray]:
    """The strength with the least loss over five folds, and θ there on all the rows."""
    if isinstance(likelihood.design.family, Gaussian) and _is_narrow(likelihood):
        return _best_by_fold_grams(likelihood, unit)
    strengths, pairs = strengths_to_try(likelihood, unit), splits(likelihood)
    paths = [path(rest, unit, strengths * rest.weight / likelihood.weight) for rest, _ in pairs]
    losses = (
        sum(held.at(theta).loss for (_, held), theta in zip(pairs, thetas, strict=True))
        for thetas in zip(*paths, strict=True)
    )
    best = _first_minimum(losses)
    *_, theta = path(likelihood, unit, strengths[best::-4][::-1])
    return float(strengths[best]), theta


def _best_by_fold_grams(likelihood: Likelihood, unit: Prior) -> tuple[float, np.ndarray]:
    """One pass: a fold's training Gram matrix is the total less its own."""
    problem, baseline = LeastSquares(likelihood), likelihood.baseline()
    with np.errstate(invalid="ignore", over="ignore"):
        grams = likelihood.source.sum(
            lambda block: np.array(
                [
                    problem.block_gram(block.take(np.flatnonzero(fold_of(block) == k)))
                    for k in range(FOLDS)
                ]
            )
        )
    total = grams.sum(axis=0)
    strengths = strengths_to_try(likelihood, unit, total[0, 1:])
    shares = (
        1
        - likelihood.source.sum(lambda block: np.bincount(fold_of(block), block.weight, FOLDS))
        / likelihood.weight
    )
    paths = [
        _quadratic_path(total - own, baseline, unit.sparsity, strengths * share, baseline)
        for own, share in zip(grams, shares, strict=True)
    ]

    def loss(thetas: tuple[np.ndarray, ...]) -> float:
        residuals = (np.append(1.0, baseline - theta) for theta in thetas)
        return sum(
            residual @ own @ residual for residual, own in zip(residuals, grams, strict=True)
        )

    best = _first_minimum(map(loss, zip(*paths, strict=True)))
    return float(strengths[best]), next(
        _quadratic_path(total, baseline, unit.sparsity, strengths[best:], baseline)
    )


def _first_minimum(losses: Iterator[float]) -> int:
    """Stop once the loss has long been rising: the weakest strengths are the dearest to fit."""
    best, least = 0, np.inf
    for place, loss in enumerate(losses):
        if loss < least:
            best, least = place, loss
        elif place - best >= _PATIENCE:
            break
    return best
