"""The additive model: a score is an intercept plus one curve for each feature.

Each curve's coefficients have a normal prior whose variance is learned from the evidence (MacKay's
update, between Newton steps). A curve that the data does not ask for is so flattened to a line,
and a useless line to nothing. Each variance is pulled towards that of its kind.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.data.source import Arrays, Block, Source
from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.features.splines import Term, curve_values, design_matrix, joined_knots
from weighup.inference.design import Design
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import find_mode
from weighup.inference.objective import LogPosterior
from weighup.inference.priors import Prior
from weighup.inference.scaling import Scaling
from weighup.numerics.interpolation import add_curves
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.optimize.bounded import solve_signed
from weighup.optimize.driver import run
from weighup.optimize.quasi_newton import QuasiNewton
from weighup.supervised.spline_likelihood import SplineLikelihood, hessian_rows

_FIRST_VARIANCES = np.array([0.1, 0.03, 0.1])  # of a trend, a wiggle and a level
_INTERCEPT_PRECISION = 0.02  # keeps a class without rows finite
#: Rows are many if they are this many times a sample for the Hessian. Least squares needs only one.
_MANY, _MANY_SQUARES = 2, 8
#: On many rows, a fit ends within this share of the loss that its own noise costs.
_CLOSE_ENOUGH = 0.1
_UPDATES_PER_PASS = 3
_ROUGH_FROM = 5000  # rows, from which that holds for many classes


@dataclass(frozen=True, eq=False)
class Additive:
    """Feature j's knots are `knots[ends[j − 1]:ends[j]]`. `values` has a row for each knot, and
    after each feature's rows one for a missing value."""

    knots: np.ndarray
    ends: np.ndarray
    values: np.ndarray
    intercept: np.ndarray

    def __post_init__(self) -> None:
        rows = len(self.knots) + len(self.ends)
        sound = (
            self.ends.dtype.kind == "i"
            and all(part.dtype.kind == "f" for part in (self.knots, self.values, self.intercept))
            and (np.diff(self.ends, prepend=0) > 0).all()
            and self.ends[-1] == len(self.knots)
        )
        if not sound or self.knots.ndim != 1 or self.values.shape != (rows, len(self.intercept)):
            raise ValueError("an additive model's curves do not match its knots")

    @classmethod
    def of(cls, terms: list[Term], slopes: np.ndarray, intercept: np.ndarray) -> "Additive":
        """From each output's coefficients on the terms' columns."""
        return cls(*joined_knots(terms), curve_values(terms, slopes), intercept)

    def curve(self, feature: int, x: np.ndarray) -> np.ndarray:
        """One feature's effect at x, with shape (rows, outputs)."""
        first, last = self.ends[feature - 1] if feature else 0, self.ends[feature]
        values = self.values[first + feature : last + feature + 1]
        out = np.zeros((len(x), len(self.intercept)))
        add_curves(x[None], self.knots[first:last], np.array([last - first]), values, out)
        return out

    def scores(self, features: np.ndarray) -> np.ndarray:
        """From (features, rows) to (outputs, rows)."""
        total = np.empty((features.shape[1], len(self.intercept)))
        total[:] = self.intercept

        def add_block(rows: slice) -> None:
            own = features[: len(self.ends), rows]
            add_curves(own, self.knots, self.ends, self.values, total[rows])

        list(in_parallel(add_block, row_blocks(len(total), len(self.ends))))
        return total.T

    @cached_property
    def _bent(self) -> list[int]:
        """The features whose curves are not flat at zero."""
        tables = np.split(self.values, self.ends[:-1] + np.arange(1, len(self.ends)))
        return [feature for feature, table in enumerate(tables) if table.any()]

    def expressed(self, features: list[Expression], weight: float = 1.0) -> list[list[Expression]]:
        """For an export: each output's terms, whose sum is `weight` times its score."""
        knots = np.split(self.knots, self.ends[:-1])
        values = np.split(weight * self.values, (self.ends + np.arange(len(knots)) + 1)[:-1])
        outputs = []
        for output, level in enumerate(weight * self.intercept):
            curves = [
                form.curve(x, at, own[:-1, output], own[-1, output])
                for x, at, own in zip(features, knots, values, strict=False)
            ]
            outputs.append([form.constant(level), *curves])
        return outputs

    def add_changes(
        self,
        features: np.ndarray,
        typical: np.ndarray,
        owners: np.ndarray,
        scale: float,
        out: np.ndarray,
    ) -> None:
        """Add to out[c] the scaled change in the scores if owner c's features were typical."""
        for feature in self._bent:
            usual = self.curve(feature, typical[feature : feature + 1])
            out[owners[feature]] += scale * (usual - self.curve(feature, features[feature])).T


@dataclass(frozen=True, eq=False)
class Estimate:
    """Where a fit ended: a start for another on similar rows."""

    theta: np.ndarray
    variances: np.ndarray
    noise: float


def fit_additive(
    terms: list[Term],
    features: np.ndarray,
    rows: Block,
    family: Family,
    start: Estimate | None = None,
) -> tuple[Additive, Estimate]:
    """Fit to the outcomes in `rows`. A Gaussian outcome should have a variance near 1."""
    columns = sum(len(term.kinds) for term in terms)
    many = _MANY_SQUARES if isinstance(family, Gaussian) else _MANY
    # Lines for many classes are a narrow design, and its products are quicker than curves.
    is_narrow = _has_many_classes(_design(family, columns))
    if columns and len(rows) > many * hessian_rows(terms) and not is_narrow:
        if start is None:
            some = slice(None, None, 2 * len(rows) // hessian_rows(terms))
            _, start = fit_additive(
                terms, features[:, some].copy(), _in_order(rows.take(some)), family
            )
        source = Arrays(replace(rows, X=features.T))
        return _fit(terms, SplineLikelihood(_design(family, columns), source, terms=terms), start)
    X = design_matrix(terms, features)
    X = X if X.shape[1] else np.zeros((len(X), 1), dtype=X.dtype)
    return fit_to_source(terms, Arrays(Block(X, rows.y, rows.weight, rows.offset)), family, start)


def _in_order(rows: Block) -> Block:
    """With neighbouring rows side by side in memory, as the kernels want them."""
    offset = None if rows.offset is None else rows.offset.copy()
    return Block(None, rows.y.copy(), rows.weight.copy(), offset)


def fit_to_source(
    terms: list[Term],
    source: Source,
    family: Family,
    start: Estimate | None,
    precision: type = np.float32,
) -> tuple[Additive, Estimate]:
    """The source's X is the terms' design matrix. Hessians are summed in this `precision`."""
    return _fit(terms, Likelihood(_design(family, source.columns), source), start, precision)


def _design(family: Family, columns: int) -> Design:
    return Design(family, Scaling(np.zeros(columns), np.ones(columns)))


def _has_many_classes(design: Design) -> bool:
    """So many that their Hessian would take minutes."""
    return design.vectors > 1 and (design.size > 1500 or design.vectors > 16)


def _fit(
    terms: list[Term], likelihood: Likelihood, start: Estimate | None, precision: type = np.float32
) -> tuple[Additive, Estimate]:
    design = likelihood.design
    family = design.family
    sizes = [len(term.kinds) for term in terms]
    kinds = np.resize(np.concatenate([term.kinds for term in terms]), design.columns)
    blocks = np.unique(
        3 * np.resize(np.repeat(np.arange(len(terms)), sizes), len(kinds)) + kinds,
        return_inverse=True,
    )
    signed = (
        design.per_slope(np.resize(np.concatenate([term.signed for term in terms]), len(kinds))) > 0
    )
    evidence = _Evidence(likelihood, blocks[1], blocks[0] % 3, signed, precision)
    first = start or Estimate(
        likelihood.baseline().clip(-8 if design.vectors > 1 else -50, 50),
        _FIRST_VARIANCES[evidence.kinds],
        1.0,
    )
    if not evidence.is_exact:  # what a sample has flattened, all the rows may show
        variances = np.maximum(first.variances, _FIRST_VARIANCES[evidence.kinds])
        first = replace(first, variances=variances)
    estimate = evidence.maximise(first, steps=3 if start and evidence.is_exact else 7)
    intercept, slopes = design.unpack(estimate.theta)
    level = np.zeros(1) if family.shares_slopes else intercept  # thresholds are no part of a score
    return Additive.of(terms, slopes, level), estimate


@dataclass(frozen=True, eq=False)
class _Evidence:
    """`blocks` numbers each slope's variance, and `kinds` each variance's kind."""

    likelihood: Likelihood
    blocks: np.ndarray
    kinds: np.ndarray
    signed: np.ndarray
    precision: type

    @property
    def is_exact(self) -> bool:
        """Whether the Hessian is that of all the rows. If not, small steps end the fit."""
        return not isinstance(self.likelihood, SplineLikelihood)

    def _prior(self, variances: np.ndarray, noise: float) -> Prior:
        design = self.likelihood.design
        precision = design.per_slope(noise / variances[self.blocks], _INTERCEPT_PRECISION)
        return Prior(precision, np.zeros(design.size), np.zeros(design.size))

    def maximise(self, estimate: Estimate, steps: int) -> Estimate:
        likelihood, design = self.likelihood, self.likelihood.design
        theta, variances, noise = estimate.theta, estimate.variances, estimate.noise
        if _has_many_classes(design):  # so the first variances stand
            return Estimate(self._mode(theta, self._prior(variances, noise)), variances, noise)
        gaussian, free = isinstance(design.family, Gaussian), np.ones(design.size, dtype=bool)
        sums, anchor = likelihood.at(theta, self.precision), theta
        for step in range(steps):
            damping = 1e-6 * sums.hessian.diagonal()  # outweighs float32's rounding
            pull = sums.hessian @ anchor + damping * theta - sums.gradient
            # A pass over many rows is dear, so the variances first settle on its quadratic model.
            for updates_left in reversed(range(1 if self.is_exact else _UPDATES_PER_PASS)):
                prior = self._prior(variances, noise)
                hessian = sums.hessian + np.diag(prior.precision + damping)
                target, free, curvature = solve_signed(hessian, pull, self.signed, free)
                determined = np.zeros(design.size)
                determined[free] = 1 - prior.precision[free] * np.square(curvature.root).sum(axis=1)
                if updates_left:
                    variances = self._update(target, determined.clip(0, 1), variances)
            is_last = step + 1 == steps
            if gaussian and self.is_exact:  # the loss is exactly its quadratic model
                theta, move = target, target - anchor
                loss = sums.loss + move @ (sums.gradient + sums.hessian @ move / 2)
                noise = self._residual_variance(loss, determined)
            else:
                # A step leaves about a twentieth of what it gains.
                gain = (target - theta) @ hessian @ (target - theta) / noise
                is_last |= not self.is_exact and gain / 20 < _CLOSE_ENOUGH * determined.sum()
                theta = anchor = _descend(LogPosterior(likelihood, prior), theta, target, sums.loss)
                if gaussian:
                    noise = self._residual_variance(likelihood.at(theta).loss, determined)
                elif isinstance(likelihood.source, Arrays):
                    noise = self._dispersion(theta)
                sums = sums if is_last else likelihood.at(theta, self.precision)
            variances = self._update(theta, determined.clip(0, 1), variances)
            if is_last:
                break
        return Estimate(theta, variances, noise)

    def _mode(self, theta: np.ndarray, prior: Prior) -> np.ndarray:
        """The posterior's mode, by gradients alone."""
        likelihood = self.likelihood
        if not isinstance(likelihood.source, Arrays) or likelihood.source.rows < _ROUGH_FROM:
            return find_mode(likelihood, prior, curvature=False).theta
        family = likelihood.design.family
        diagonal = likelihood.weight * family.typical_curvature(likelihood.totals) + prior.precision
        objective = LogPosterior(likelihood, prior)
        gap = _CLOSE_ENOUGH * len(theta) / 20  # a diagonal understates it
        return run(QuasiNewton(diagonal), objective, theta, gap=gap, max_steps=200).state.point.x

    def _residual_variance(self, loss: float, determined: np.ndarray) -> float:
        return max(2 * loss / max(self.likelihood.weight - determined.sum(), 1), 1e-6)

    def _dispersion(self, theta: np.ndarray) -> float:
        family, source = self.likelihood.design.family, self.likelihood.source
        if not isinstance(family, Poisson):
            return 1.0
        rows = source.sample(source.rows).whole
        return family.dispersion(self.likelihood.eta(rows, theta), rows.y, rows.weight)

    def _update(
        self, theta: np.ndarray, determined: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """variance = Σθ² / (number of well-determined θ), with one more from the block's kind."""
        design = self.likelihood.design
        squares, counts = (
            np.bincount(
                self.blocks, part[design.intercepts :].reshape(design.vectors, -1).sum(axis=0)
            )
            for part in (theta**2, determined)
        )
        standing = (
            np.bincount(self.kinds, squares / variances, 3),
            np.bincount(self.kinds, counts, 3),
        )
        typical = np.bincount(self.kinds, None, 3) / np.bincount(self.kinds, 1 / variances, 3).clip(
            1e-300
        )
        shared = typical * (standing[0] + 0.1) / (standing[1] + 0.1)
        return np.clip((squares + shared[self.kinds]) / (counts + 1), 1e-7, 25)


def _descend(
    objective: LogPosterior, theta: np.ndarray, target: np.ndarray, loss: float
) -> np.ndarray:
    """Go towards the target as far as the objective falls."""
    value = loss + objective.prior.precision @ theta**2 / 2
    for _ in range(30):
        if objective.at(target).value <= value:
            return target
        target = (theta + target) / 2
    return theta
