"""Numbers: fitted by least squares on their best scale, with a distribution from the residuals."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from weighup.data.source import Block
from weighup.features.splines import Term, design_matrix
from weighup.inference.families.classes import Binomial
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.numerics.order_statistics import weighted_quantiles
from weighup.outcomes.base import Target, TrainingSet
from weighup.outcomes.head import Head
from weighup.outcomes.mean import MeanOutcome
from weighup.outcomes.number_head import LEVELS, NumberHead, Scale
from weighup.outcomes.numeric import Numeric
from weighup.supervised.additive import Additive, fit_additive

_MOST_ROWS = 4000  # that choose the scale
_FEWEST_ON_A_SIDE = 20  # residuals, for that side of the median to get a spread of its own


@dataclass(frozen=True)
class NumberOutcome(Numeric):
    kind: ClassVar[str] = "number"

    def for_effects(self) -> MeanOutcome:
        return MeanOutcome(**vars(self))

    def target(self, training: TrainingSet) -> Target:
        outcomes = training.rows.y
        scale = _best_scale(*training.rough_design(), outcomes)
        y = _winsorised(scale.to_score(outcomes))
        terms = training.spread_terms()

        def fit_head(cases: np.ndarray, score: np.ndarray, intercepts: np.ndarray) -> Head:
            features = np.vstack([training.inputs.take(cases, axis=1), score])
            return _fit_head(
                scale, terms, features, training.rows.take(cases), training.is_monotone
            )

        transform = partial(_to_nearby_scores, scale, outcomes.min(), y.min(), y.max())
        return Target(Gaussian(), y, fit_head, transform)


def _best_scale(terms: list[Term], features: np.ndarray, y: np.ndarray) -> Scale:
    power = _box_cox_power(terms, features, y) if y.min() >= 0 else 1.0
    z = _winsorised(Scale(power).to_score(y))
    scale = Scale(power, float(z.mean()), float(z.std()) or 1.0)
    if power == 1:
        return scale
    return replace(scale, highest=-np.inf, ceiling=-np.inf).with_room_for(y)


def _box_cox_power(terms: list[Term], features: np.ndarray, y: np.ndarray) -> float:
    """Plain, square root or logarithm: whichever an additive fit finds likeliest (Box and Cox)."""
    step = -(-len(y) // _MOST_ROWS)
    sample = y[::step]
    powers = [1.0, 0.5, 0.0] if y.min() > 0 else [1.0, 0.5]
    X = design_matrix(terms, np.ascontiguousarray(features[:, ::step])).astype(float)
    X = X - X.mean(axis=0)
    Z = np.array([Scale(power).to_score(sample) for power in powers]).T
    Z = Z - Z.mean(axis=0)
    coef = np.linalg.solve(X.T @ X + 5 * np.eye(X.shape[1]), X.T @ Z)
    errors = np.abs(Z - X @ coef).mean(axis=0)
    # Each scale's slope at the geometric mean puts its errors back in the outcome's units.
    size = np.exp(np.log(sample[sample > 0]).mean()) if sample.any() else 1.0
    slopes = [(power or 1) * size ** (power - 1) for power in powers]
    return powers[int((errors / slopes).argmin())]


def _winsorised(z: np.ndarray) -> np.ndarray:
    """Pull in outcomes so far out that one of them, perhaps mistyped, would steer a whole fit."""
    low = np.quantile(z, 0.01, method="higher")
    high = np.quantile(z, 0.99, method="lower")
    return z.clip(low - 2 * (high - low), high + 2 * (high - low)) if high > low else z


def _to_nearby_scores(
    scale: Scale, least: float, low: float, high: float, y: np.ndarray
) -> np.ndarray:
    """Further outcomes on the scale, kept near the range from `low` to `high` of the cases'."""
    if scale.power != 1:
        y = np.maximum(y, least / 2)
    return scale.to_score(y).clip(low - 2, high + 2)


def _fit_head(
    scale: Scale, terms: list[Term], features: np.ndarray, rows: Block, is_monotone: bool
) -> NumberHead:
    """The last of the `features` is the held-out score, and the `terms` are the others'."""
    score = features[-1]
    residual = scale.to_score(rows.y) - score
    weight = rows.weight

    least = float(rows.y.min())
    passed = rows.y > least
    floor = 0.0 if least >= 0 else -np.inf
    hurdle: list[Additive] = []
    if passed.sum() >= 5 and (~passed).sum() >= max(5, 0.05 * len(passed)):
        floor = least
        rising = [*terms, Term.of_numbers(score, 3, int(is_monotone))]
        passing = Block(None, passed.astype(float), weight)
        odds, _ = fit_additive(rising, features, passing, Binomial(np.arange(2)))

        features = features[:, passed].copy()
        residual = residual[passed]
        weight = weight[passed]
        excess = Block(None, _winsorised(residual), weight)
        shift_past, _ = fit_additive(rising, features, excess, Gaussian())
        residual = residual - shift_past.scores(features)[0]
        hurdle = [odds, shift_past]

    shift = weighted_quantiles(residual, weight, np.array([0.5]))[0]
    residual = residual - shift
    # A spread that followed the score could carry a quantile against a monotone column.
    terms = [*terms, Term.empty() if is_monotone else Term.of_numbers(score, 4)]
    sides = _fit_spreads(terms, features, residual, weight)
    below, above = (side.scores(features)[0] for side in sides)
    standardised = residual / np.exp(np.where(residual < 0, below, above))
    return NumberHead(scale, float(shift), _shape(standardised, weight), sides, hurdle, floor)


def _fit_spreads(
    terms: list[Term], features: np.ndarray, residual: np.ndarray, weight: np.ndarray
) -> list[Additive]:
    """Models of the residual's log size: one of all rows, corrected by one for each side."""
    size = np.abs(residual)
    size = np.minimum(size, np.quantile(size, 0.995))
    unit = max(np.average(size, weights=weight), 1e-9)
    both, _ = fit_additive(terms, features, Block(None, size / unit, weight), Poisson())
    common = both.scores(features)[0].clip(-8, 8)

    sides = []
    for side in (residual < 0, residual > 0):
        model = both
        if side.sum() >= _FEWEST_ON_A_SIDE:
            relative = Block(None, size[side] / unit / np.exp(common[side]), weight[side])
            own, _ = fit_additive(terms, features[:, side].copy(), relative, Poisson())
            values = both.values + own.values
            model = replace(both, values=values, intercept=both.intercept + own.intercept)
        sides.append(replace(model, intercept=model.intercept + np.log(unit)))
    return sides


def _shape(residual: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The quantiles of a new residual, at `LEVELS`.

    The i-th of n old ones marks the level i/(n + 1). Past the outermost, the tails fall off
    exponentially, at the rates that the old ones show between 5% and 25% from each end.
    """
    order = np.argsort(residual)
    values = residual[order]
    weight = weight[order] / weight.mean()
    marks = (weight.cumsum() - weight / 2 + 0.5) / (len(values) + 1)
    levels = LEVELS.clip(1e-4, 1 - 1e-4)

    q05, q25, q75, q95 = np.interp([0.05, 0.25, 0.75, 0.95], marks, values)
    lower_tail = abs(q25 - q05) / np.log(5) * np.log(marks[0] / levels).clip(0)
    upper_tail = abs(q95 - q75) / np.log(5) * np.log((1 - marks[-1]) / (1 - levels)).clip(0)
    return np.maximum.accumulate(np.interp(levels, marks, values) + (upper_tail - lower_tail))
