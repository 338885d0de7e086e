"""From a stack's scores to a distribution of the outcome.

A head works in two steps, so that plausible models and reasons can share the costly first:
`context` gathers all that it needs to know of the rows, and `distribution` adds their scores.
"""

import math
from dataclasses import dataclass

import numpy as np

from weighup.distributions.base import Distribution
from weighup.distributions.counts import Counts
from weighup.distributions.quantiles import Quantiles
from weighup.inference.families.base import Family
from weighup.supervised.additive import Additive

#: The levels of a number's quantiles: even steps in the normal score, from −3.4 to 3.4.
LEVELS = np.array([0, *(math.erfc(-z / math.sqrt(2)) / 2 for z in np.linspace(-3.4, 3.4, 35)), 1])


@dataclass(frozen=True, eq=False)
class FamilyHead:
    """The scores plus the intercepts are a family's linear predictors."""

    family: Family
    intercepts: np.ndarray

    def context(self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.empty((0, len(offset)))

    def distribution(self, scores: np.ndarray, context: np.ndarray) -> Distribution:
        return self.family.distribution((scores + self.intercepts[:, None])[None])


@dataclass(frozen=True, eq=False)
class CountHead:
    """A negative binomial with the mean μ = exposure · exp(score + intercept), and the variance
    μ + dispersion · μ**power. The logarithm of the rate counts as no more than `highest`."""

    intercept: float
    dispersion: float
    power: float
    highest: float = math.inf

    def context(self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return offset[None, :]

    def distribution(self, scores: np.ndarray, context: np.ndarray) -> Distribution:
        log_rate = np.minimum(scores[0] + self.intercept, self.highest)
        mean = np.exp((log_rate + context[0]).clip(-60, 36))
        return Counts(mean, self.dispersion * mean ** (self.power - 2))


@dataclass(frozen=True)
class Scale:
    """z = (y**power − centre) / unit, where a power of 0 means the logarithm.

    Undoing a power would magnify an extrapolation. So no case's typical z counts as more than
    `ceiling`, and none of its quantiles as more than `highest`.
    """

    power: float
    centre: float = 0.0
    unit: float = 1.0
    highest: float = math.inf
    ceiling: float = math.inf

    def to_score(self, y: np.ndarray) -> np.ndarray:
        return ((np.log(y) if self.power == 0 else y**self.power) - self.centre) / self.unit

    def to_outcome(self, z: np.ndarray) -> np.ndarray:
        t = np.minimum(z, self.highest) * self.unit + self.centre
        if self.power == 1:
            return t
        return np.exp(t) if self.power == 0 else np.maximum(t, 0) ** (1 / self.power)


@dataclass(frozen=True, eq=False)
class NumberHead:
    """A number is its score plus a residual, on the `scale`.

    The residual has the quantiles `shape` at `LEVELS`, stretched below and above the median by
    two additive models of the inputs and the score, so that spread and skew vary by case. If many
    outcomes equal the `floor`, such as zero, `hurdle` gives the log odds of passing it and the
    shift of those that do.
    """

    scale: Scale
    shift: float
    shape: np.ndarray
    stretch: list[Additive]
    hurdle: list[Additive]
    floor: float

    def context(self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        features = np.vstack([inputs, scores])
        return np.vstack([model.scores(features) for model in (*self.stretch, *self.hurdle)])

    def distribution(self, scores: np.ndarray, context: np.ndarray) -> Distribution:
        centre, shape = scores[0] + self.shift, self.shape
        if self.hurdle:
            passing = 1 / (1 + np.exp(-context[2, :, None].clip(-30, 30)))
            levels = 1 - (1 - LEVELS) / passing
            centre, shape = centre + context[3], np.interp(levels, LEVELS, shape)
        centre = np.minimum(centre, self.scale.ceiling)
        below, above = np.exp(context[:2, :, None].clip(-30, 2))
        values = self.scale.to_outcome(centre[:, None] + shape * np.where(shape < 0, below, above))
        if self.hurdle:
            values[levels <= 0] = self.floor
        return Quantiles(np.maximum(values, self.floor, out=values), LEVELS)


Head = FamilyHead | CountHead | NumberHead
