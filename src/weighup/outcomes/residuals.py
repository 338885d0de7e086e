"""A numeric outcome's scale, and the spread and skew of its held-out residuals."""

from dataclasses import replace

import numpy as np

from weighup.data.source import Block
from weighup.features.columns.base import weighted_quantiles
from weighup.features.extremes import blurred, shared_edge
from weighup.features.splines import Term, design_matrix
from weighup.inference.families.classes import Binomial
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.outcomes.head import LEVELS, CountHead, NumberHead, Scale
from weighup.supervised.additive import Additive, fit_additive

_SAMPLE = 4000  # rows that choose the scale
_MEDIAN = np.array([0.5])


def choose_scale(terms: list[Term], inputs: np.ndarray, y: np.ndarray) -> Scale:
    """Plain, square root or logarithm: whichever an additive fit finds likeliest (Box and Cox)."""
    power = 1.0
    if y.min() >= 0:
        step = -(-len(y) // _SAMPLE)
        X = design_matrix(terms, np.ascontiguousarray(inputs[:, ::step])).astype(float)
        sample = y[::step]
        powers = [1.0, 0.5, 0.0] if y.min() > 0 else [1.0, 0.5]
        Z = np.array([Scale(power).to_score(sample) for power in powers]).T
        Z, X = Z - Z.mean(axis=0), X - X.mean(axis=0)
        errors = np.abs(Z - X @ np.linalg.solve(X.T @ X + 5 * np.eye(X.shape[1]), X.T @ Z)).mean(
            axis=0
        )
        size = np.exp(np.log(sample[sample > 0]).mean()) if sample.any() else 1.0
        slopes = [(power or 1) * size ** (power - 1) for power in powers]
        power = powers[int((errors / slopes).argmin())]
    z = Scale(power).to_score(y)
    centre, unit = float(fenced(z).mean()), float(fenced(z).std()) or 1.0
    scale = Scale(power, centre, unit)
    return (
        scale if power == 1 else with_room_for(replace(scale, highest=-np.inf, ceiling=-np.inf), y)
    )


def with_room_for(scale: Scale, y: np.ndarray) -> Scale:
    """The scale, with its limits raised to leave room above these outcomes."""
    if scale.power == 1 or y.max() <= 0:
        return scale
    largest = _within_reason(y)
    ceiling, highest = scale.to_score(np.array([largest, 2 * largest])).tolist()
    return replace(scale, ceiling=max(scale.ceiling, ceiling), highest=max(scale.highest, highest))


def highest_log_rate(rows: Block) -> float:
    """The most that a count's rate is predicted to be, after these rows."""
    rates = np.maximum(rows.y, 1) / np.exp(0 if rows.offset is None else rows.offset)
    return float(np.log(_within_reason(rates)))


def _within_reason(y: np.ndarray) -> float:
    """A size beyond the largest outcome: twice the fifth largest, or a round number above all."""
    return max(2 * shared_edge(y), float(blurred(y).max()))


def fenced(z: np.ndarray) -> np.ndarray:
    """Pull in outcomes so far out that one of them, perhaps mistyped, would steer a whole fit."""
    low, high = np.quantile(z, 0.01, method="higher"), np.quantile(z, 0.99, method="lower")
    return z.clip(low - 2 * (high - low), high + 2 * (high - low)) if high > low else z


def fit_count_head(intercept: float, score: np.ndarray, rows: Block) -> CountHead:
    """The likeliest of a few dispersions near the one that matches the residuals' variance."""
    step = -(-len(rows) // (5 * _SAMPLE))
    scores = score[None, ::step]
    context = np.asarray(rows.offset)[None, ::step]
    y = rows.y[::step]
    weight = rows.weight[::step]
    heads = [CountHead(intercept, 0.0, 2.0)]
    mean = heads[0].distribution(scores, context).mean()
    for power in (1.0, 1.5, 2.0):
        matched = float(
            weight @ (((y - mean) ** 2 - y) / (1 + mean)) / (weight @ (mean**power / (1 + mean)))
        )
        heads += [
            CountHead(intercept, factor * matched, power)
            for factor in (0.4, 0.65, 1.0, 1.5)
            if matched > 0
        ]
    return max(heads, key=lambda head: weight @ head.distribution(scores, context).log_prob(y))


def fit_number_head(
    scale: Scale,
    terms: list[Term],
    inputs: np.ndarray,
    score: np.ndarray,
    rows: Block,
    constrained: bool,
) -> NumberHead:
    """`score` is held out. `terms` leave out constrained inputs."""
    features = np.vstack([inputs, score])
    residual = scale.to_score(rows.y) - score
    weight = rows.weight
    passed = rows.y > rows.y.min()
    at_floor = passed.sum() >= 5 and (~passed).sum() >= max(5, 0.05 * len(passed))
    floor = float(rows.y.min()) if at_floor else 0.0 if rows.y.min() >= 0 else -np.inf
    hurdle: list[Additive] = []
    if at_floor:
        rising = [*terms, Term.of_numbers(score, 3, int(constrained))]
        hurdle.append(
            fit_additive(
                rising, features, Block(None, passed.astype(float), weight), Binomial(np.arange(2))
            )[0]
        )
        features, residual, weight = features[:, passed].copy(), residual[passed], weight[passed]
        hurdle.append(
            fit_additive(rising, features, Block(None, fenced(residual), weight), Gaussian())[0]
        )
        residual = residual - hurdle[1].scores(features)[0]
    shift = weighted_quantiles(residual, weight, _MEDIAN)[0]
    residual = residual - shift
    # A spread that followed the score could carry a quantile against a constrained column.
    terms = [*terms, Term.empty() if constrained else Term.of_numbers(score, 4)]
    sides = _fit_stretch(terms, features, residual, weight)
    stretch = np.exp(np.where(residual < 0, *(side.scores(features)[0] for side in sides)))
    return NumberHead(scale, float(shift), _shape(residual / stretch, weight), sides, hurdle, floor)


def _fit_stretch(
    terms: list[Term], features: np.ndarray, residual: np.ndarray, weight: np.ndarray
) -> list[Additive]:
    """Models of the residual's log size: one of all rows, corrected by one for each side."""
    size = np.abs(residual)
    size = np.minimum(size, np.quantile(size, 0.995))
    unit = max(np.average(size, weights=weight), 1e-9)
    both = fit_additive(terms, features, Block(None, size / unit, weight), Poisson())[0]
    common, sides = both.scores(features)[0].clip(-8, 8), []
    for side in (residual < 0, residual > 0):
        if side.sum() < 20:
            sides.append(
                Additive(both.knots, both.ends, both.values, both.intercept + np.log(unit))
            )
            continue
        relative = Block(None, size[side] / unit / np.exp(common[side]), weight[side])
        own = fit_additive(terms, features[:, side].copy(), relative, Poisson())[0]
        sides.append(
            Additive(
                both.knots,
                both.ends,
                both.values + own.values,
                both.intercept + own.intercept + np.log(unit),
            )
        )
    return sides


def _shape(residual: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Quantiles for a new residual. The i-th of n old ones marks the level i/(n + 1), and past the
    outermost the tails fall off exponentially."""
    order = np.argsort(residual)
    values, weight = residual[order], weight[order] / weight.mean()
    marks = (weight.cumsum() - weight / 2 + 0.5) / (len(values) + 1)
    levels = LEVELS.clip(1e-4, 1 - 1e-4)
    low, high = (
        np.abs(np.diff(np.interp(pair, marks, values)))[0] / np.log(5)
        for pair in ([0.05, 0.25], [0.75, 0.95])
    )
    beyond = high * np.log((1 - marks[-1]) / (1 - levels)).clip(0) - low * np.log(
        marks[0] / levels
    ).clip(0)
    return np.maximum.accumulate(np.interp(levels, marks, values) + beyond)
