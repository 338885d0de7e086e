"""The additive model: a score is an intercept plus one curve for each feature.

Each curve's coefficients have a normal prior whose variance is learned from the evidence (MacKay's
update, between Newton steps). A curve that the data does not ask for is so flattened to a line,
and a useless line to nothing. Each variance is pulled towards that of its kind.
"""

from dataclasses import dataclass

import numpy as np

from weighup.data.source import Arrays, Block, Source
from weighup.features.splines import Term, add_interpolated, design_matrix
from weighup.inference.design import Design
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.inference.likelihood import Likelihood
from weighup.inference.mode import find_mode
from weighup.inference.objective import LogPosterior
from weighup.inference.priors import Prior
from weighup.inference.scaling import Scaling
from weighup.optimize.bounded import solve_signed

_FIRST_VARIANCES = np.array([0.1, 0.03, 0.1])  # of a trend, a wiggle and a level
_INTERCEPT_PRECISION = 0.02  # keeps a class without rows finite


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
        parts = np.split(slopes.T, np.cumsum([len(term.kinds) for term in terms]))
        values = np.vstack([term.basis @ part for term, part in zip(terms, parts, strict=False)])
        knots = [term.knots for term in terms]
        return cls(np.concatenate(knots), np.cumsum([*map(len, knots)]), values, intercept)

    def curve(self, feature: int, x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """One feature's effect at x, with shape (rows, outputs), added to `out` if that is
        given."""
        first, last = self.ends[feature - 1] if feature else 0, self.ends[feature]
        out = np.zeros((len(x), len(self.intercept))) if out is None else out
        add_interpolated(
            np.ascontiguousarray(x),
            self.knots[first:last],
            self.values[first + feature : last + feature + 1],
            out,
            0,
        )
        return out

    def scores(self, features: np.ndarray) -> np.ndarray:
        """From (features, rows) to (outputs, rows)."""
        total = np.tile(self.intercept, (features.shape[1], 1))
        for feature in range(len(self.ends)):
            self.curve(feature, features[feature], total)
        return total.T

    def add_changes(
        self,
        features: np.ndarray,
        typical: np.ndarray,
        owners: np.ndarray,
        scale: float,
        out: np.ndarray,
    ) -> None:
        """Add to out[c] the scaled change in the scores if owner c's features were typical."""
        for feature in range(len(self.ends)):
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
    X = design_matrix(terms, features)
    X = X if X.shape[1] else np.zeros((len(X), 1), dtype=X.dtype)
    return fit_to_source(terms, Arrays(Block(X, rows.y, rows.weight, rows.offset)), family, start)


def fit_to_source(
    terms: list[Term],
    source: Source,
    family: Family,
    start: Estimate | None,
    precision: type = np.float32,
) -> tuple[Additive, Estimate]:
    """The source's X is the terms' design matrix. Hessians are summed in this `precision`."""
    design = Design(family, Scaling(np.zeros(source.columns), np.ones(source.columns)))
    likelihood = Likelihood(design, source)
    sizes = [len(term.kinds) for term in terms]
    kinds = np.resize(np.concatenate([term.kinds for term in terms]), source.columns)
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
    estimate = evidence.maximise(first, steps=3 if start else 7)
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

    def _prior(self, variances: np.ndarray, noise: float) -> Prior:
        design = self.likelihood.design
        precision = design.per_slope(noise / variances[self.blocks], _INTERCEPT_PRECISION)
        return Prior(precision, np.zeros(design.size), np.zeros(design.size))

    def maximise(self, estimate: Estimate, steps: int) -> Estimate:
        likelihood, design = self.likelihood, self.likelihood.design
        theta, variances, noise = estimate.theta, estimate.variances, estimate.noise
        if design.vectors > 1 and (design.size > 1500 or design.vectors > 16):
            # The Hessian of so many classes would take minutes, so the first variances stand.
            return Estimate(
                find_mode(likelihood, self._prior(variances, noise), curvature=False).theta,
                variances,
                noise,
            )
        gaussian, free = isinstance(design.family, Gaussian), np.ones(design.size, dtype=bool)
        sums, anchor = likelihood.at(theta, self.precision), theta
        for step in range(steps):
            prior = self._prior(variances, noise)
            damping = 1e-6 * sums.hessian.diagonal()  # outweighs float32's rounding
            hessian = sums.hessian + np.diag(prior.precision + damping)
            pull = sums.hessian @ anchor + damping * theta - sums.gradient
            target, free, curvature = solve_signed(hessian, pull, self.signed, free)
            determined = np.zeros(design.size)
            determined[free] = 1 - prior.precision[free] * np.square(curvature.root).sum(axis=1)
            if gaussian:  # the loss is exactly its quadratic model
                theta, move = target, target - anchor
                loss = sums.loss + move @ (sums.gradient + sums.hessian @ move / 2)
                noise = max(2 * loss / max(likelihood.weight - determined.sum(), 1), 1e-6)
            else:
                theta = anchor = _descend(LogPosterior(likelihood, prior), theta, target, sums.loss)
                noise = self._dispersion(theta) if isinstance(likelihood.source, Arrays) else noise
                sums = likelihood.at(theta, self.precision) if step + 1 < steps else sums
            variances = self._update(theta, determined.clip(0, 1), variances)
        return Estimate(theta, variances, noise)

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
