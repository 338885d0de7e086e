"""A forecast's distribution, from how far such forecasts were off at past origins.

Three things are learned: the chance of a value other than 0, what each part of the variance counts
for, and the shape of the errors that are left. With few past errors, each stays near its prior.
"""

from dataclasses import dataclass

import numpy as np

from weighup.outcomes.number_head import LEVELS
from weighup.tasks.forecasting.models import local
from weighup.tasks.forecasting.models.cases import Cases
from weighup.tasks.forecasting.models.combination import independent_share, stretches
from weighup.tasks.forecasting.models.distribution import Demand
from weighup.tasks.forecasting.models.moments import USUAL_WEIGHTS, Moments

#: Shapes differ by the spread over the size, which these part into classes, and by having zeros.
_SKEWS, _LUMPY = (0.04, 0.12, 0.35), 0.7
_MOST_SKEW = 2.0
#: The independent errors that a prior is worth: for a variance, beyond a quantile, for a chance.
_VARIANCE_PULL, _SHAPE_PULL, _CHANCE_PULL = 8.0, 15.0, 15.0
#: For each class, the share of its past errors' mean that is kept. That is mostly a shock which all
#: the series had together, but in those with zeros it is also a matter of their shape.
_KEPT_BIAS = np.array([0, 0, 0, 0, 0.3, 0.7])
_CLASSES = len(_KEPT_BIAS)


def _usual_shape() -> np.ndarray:
    """Normal scores with slightly longer tails, about as Student's t with ten degrees has."""
    normal = np.r_[-3.7, np.linspace(-3.4, 3.4, len(LEVELS) - 2), 3.7]
    return 0.93 * normal + 0.025 * normal**3


@dataclass(frozen=True, eq=False)
class Calibration:
    """`slopes` correct the log odds of a sale, `weights` are those of the variance's parts, and
    `shapes` has one for each class of skew and stretch of the horizon."""

    has_zeros: bool
    usual_noise: float
    slopes: np.ndarray
    weights: np.ndarray
    shapes: np.ndarray

    @classmethod
    def fit(cls, cases: Cases, mean: np.ndarray, known: np.ndarray) -> "Calibration":
        """From the means that were forecast, and the steps whose outcomes are `known`."""
        usual_noise = _usual_noise(cases)
        moments, share = Moments.of(cases, mean, usual_noise), independent_share(cases, known)
        is_zero = (cases.actual == 0) & ~cases.is_signed
        has_zeros = bool((is_zero & known).sum() > 0.05 * known.sum())
        may_be_zero = known & _may_be_zero(cases, has_zeros)
        features = _sale_features(cases, moments.chance, may_be_zero)
        # A few series' runs of luck say little of how chances should be corrected.
        pull = _CHANCE_PULL * (1 + 30 / max(len(np.unique(cases.series)), 1))
        slopes = _fit_chance(features, ~is_zero[may_be_zero], pull / share)

        sold = known & ~is_zero
        y, size = cases.actual[sold], moments.size[sold]
        is_signed = np.broadcast_to(cases.is_signed, sold.shape)[sold]
        with np.errstate(all="ignore"):
            errors = np.where(is_signed, y - size, 3 * size * (np.cbrt(y / size) - 1))
        weights = _fit_variance(moments.parts[:, sold], errors, share)
        spread, skew = _spread_and_skew(cases, moments, weights)
        scores = errors / spread[sold] + skew[sold] / 3
        count = _CLASSES * (stretches(known.shape[1])[-1] + 1)
        return cls(
            has_zeros,
            usual_noise,
            slopes,
            weights,
            _fit_shapes(scores, _shape_of(cases, skew)[sold], count, share),
        )

    def belief(self, cases: Cases, mean: np.ndarray) -> Demand:
        """With a row for each case and step."""
        moments = Moments.of(cases, mean, self.usual_noise)
        chance = moments.chance.copy()
        may_be_zero = np.broadcast_to(_may_be_zero(cases, self.has_zeros), mean.shape)
        features = _sale_features(cases, chance, may_be_zero)
        chance[may_be_zero] = 1 / (1 + np.exp(-features[0] - self.slopes @ features))
        spread, skew = _spread_and_skew(cases, moments, self.weights)
        lowest, highest = _bounds(cases)
        columns = (
            chance,
            moments.size,
            spread,
            skew,
            lowest,
            highest,
            cases.is_whole,
            _shape_of(cases, skew),
        )
        parameters = np.stack(np.broadcast_arrays(*columns), axis=2, dtype=float)
        return Demand(parameters.reshape(-1, len(columns)), self.shapes)


def _usual_noise(cases: Cases) -> float:
    """The noise over the size, in the calmer of the series that cannot be negative."""
    shares = (cases.facts[local.NOISE] / cases.facts[local.USUAL])[~cases.is_signed]
    return float(np.quantile(shares, 0.25)) if len(shares) else 0.0


def _may_be_zero(cases: Cases, has_zeros: bool) -> np.ndarray:
    """A series with zeros of its own, or a new one among series that have them."""
    facts = cases.facts
    is_new = has_zeros & (facts[local.COUNT] < 12)
    return ~cases.is_signed & ((facts[local.LEAST] == 0) | is_new)


def _log_odds(chance: np.ndarray) -> np.ndarray:
    chance = chance.clip(1e-4, 1 - 1e-4)
    return np.log(chance / (1 - chance))


def _sale_features(cases: Cases, chance: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """With shape (features, chosen steps). The first is the log odds that they correct."""
    facts = cases.facts
    case = np.nonzero(chosen)[0]
    odds, lead = _log_odds(chance[chosen]), np.log(cases.lead[chosen])
    of_cases = [
        np.ones_like(facts[local.COUNT]),
        _log_odds(facts[local.RECENT_CHANCE]),
        _log_odds(facts[local.CHANCE]),
        np.log1p(facts[local.SINCE_SALE]),
        3 / np.sqrt(facts[local.COUNT]),
        1.0 * (facts[local.MOST] == 0),
    ]
    effect = np.log(cases.forecasts[local.EFFECT][chosen].clip(0.01, 100))
    bent = odds.clip(-2, 2)
    return np.array(
        [odds, bent, lead, bent * lead / 2, effect, *(own[case, 0] for own in of_cases)]
    )


def _fit_chance(features: np.ndarray, sold: np.ndarray, ridge: float) -> np.ndarray:
    """A logistic regression with a ridge, by Newton's method with capped steps."""
    slopes = np.zeros(len(features))
    for _ in range(8 if len(sold) else 0):
        chance = 1 / (1 + np.exp(-features[0] - slopes @ features))
        gradient = features @ (sold - chance) - ridge * slopes
        hessian = (features * (chance * (1 - chance) + 0.005)) @ features.T
        step = np.linalg.solve(hessian + ridge * np.eye(len(slopes)), gradient)
        slopes += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 0.01:
            break
    return slopes


def _fit_variance(parts: np.ndarray, errors: np.ndarray, share: float) -> np.ndarray:
    """The weights of greatest Laplace likelihood, by multiplicative updates."""
    weights, misses = USUAL_WEIGHTS, 1.25 * np.abs(errors)
    pull = _VARIANCE_PULL / share / len(weights)
    for _ in range(12):
        precision = 1 / (weights @ parts)
        ratios = np.minimum(misses * np.sqrt(precision), 6)
        expected, shown = parts @ precision * weights, parts @ (ratios * precision) * weights
        # The prior is a few errors of just the size that the usual weights give.
        usual = np.sqrt(USUAL_WEIGHTS / weights)
        weights = weights * ((shown + pull * usual) / (expected + pull)) ** 2
    return weights


def _spread_and_skew(
    cases: Cases, moments: Moments, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    spread = moments.spread(weights)
    spread = np.where(cases.is_signed, spread, np.minimum(spread, _MOST_SKEW * moments.size))
    return spread, np.divide(
        spread, moments.size, out=np.zeros_like(spread), where=~cases.is_signed
    )


def _shape_of(cases: Cases, skew: np.ndarray) -> np.ndarray:
    with_zeros = len(_SKEWS) + 1 + (skew > _LUMPY)
    classes = np.where(cases.facts[local.LUMP] > 0, with_zeros, np.searchsorted(_SKEWS, skew))
    return stretches(skew.shape[1]) * _CLASSES + classes


def _fit_shapes(scores: np.ndarray, shape_of: np.ndarray, count: int, share: float) -> np.ndarray:
    """All the scores' quantiles are drawn towards the usual shape, and each class's to those."""

    def drawn_to(prior: np.ndarray, own: np.ndarray) -> np.ndarray:
        if not len(own):
            return prior
        beyond = share * len(own) * np.minimum(LEVELS, 1 - LEVELS).clip(2e-4)
        found = np.interp(
            LEVELS.clip(1e-4, 1 - 1e-4) * len(own) - 0.5, np.arange(len(own)), np.sort(own)
        )
        return np.maximum.accumulate(prior + beyond / (beyond + _SHAPE_PULL) * (found - prior))

    overall = drawn_to(_usual_shape(), scores)
    by_class = [
        drawn_to(overall, scores[shape_of % _CLASSES == place]) for place in range(_CLASSES)
    ]
    shapes = np.array(
        [drawn_to(by_class[k % _CLASSES], scores[shape_of == k]) for k in range(count)]
    )
    biases = np.trapezoid(shapes, LEVELS)
    return shapes - (np.resize(1 - _KEPT_BIAS, count) * biases)[:, None]


def _bounds(cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """Where even the far tails end: some widths of the past range beyond it, or its growth."""
    facts = cases.facts
    least, most, count = facts[local.LEAST], facts[local.MOST], facts[local.COUNT]
    lengths = 1 + cases.lead / count
    growth = np.exp(np.minimum(facts[local.RATE] * np.minimum(cases.lead, count), 20))
    reach = 5 * np.maximum(most - least, np.abs(most) * np.exp(-count / 2))
    reach = np.where(cases.is_signed, reach, np.minimum(reach, 1.5 * most)) * lengths
    is_count = cases.is_whole & ~cases.is_signed
    highest = np.maximum(most * growth + reach, np.where(is_count, 1, -np.inf))
    return np.where(cases.is_signed, least - reach, 1.0 * is_count), highest
