"""A number whose mean is modelled directly, as the effect of an action needs.

An effect is a difference of means. A fit to a root or a logarithm of the outcome has no right mean
of its own, so here the outcome is fitted as it is: by least squares or, where effects multiply, by
quasi-Poisson regression. The shape around the mean comes from held-out outcomes of a similar mean.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from weighup.data.source import Block
from weighup.distributions import base as distributions
from weighup.distributions.quantiles import Quantiles
from weighup.features.extremes import shared_edge
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.numerics.order_statistics import weighted_quantiles
from weighup.outcomes.base import Target, TrainingSet
from weighup.outcomes.head import Head
from weighup.outcomes.number_head import LEVELS
from weighup.outcomes.numeric import Numeric
from weighup.supervised.additive import fit_additive

_MOST_ROWS = 4000  # that choose the link
_MOST_BANDS = 8  # of cases with a similar mean, each with its own shape
_FEWEST_IN_A_BAND = 300
_MASSES = (np.r_[np.diff(LEVELS), 0] + np.r_[0, np.diff(LEVELS)]) / 2  # of each quantile in a mean


@dataclass(frozen=True)
class MeanOutcome(Numeric):
    kind: ClassVar[str] = "number"

    def target(self, training: TrainingSet) -> Target:
        rows = training.rows
        y = _without_wild_values(rows.y)
        multiplies = _effects_multiply(training, y)
        mean = float(np.average(y, weights=rows.weight))
        centre, unit = (0.0, mean) if multiplies else (mean, float(y.std()) or 1.0)
        highest = float(np.log(2 * y.max() / unit)) if multiplies else np.inf

        def fit_head(cases: np.ndarray, score: np.ndarray, intercepts: np.ndarray) -> Head:
            head = MeanHead(
                multiplies, float(intercepts[0]), centre, unit, highest, np.zeros(1), LEVELS[None]
            )
            return _with_shapes(head, head.means(score), y[cases], rows.weight[cases])

        return Target(Poisson() if multiplies else Gaussian(), (y - centre) / unit, fit_head)


def _without_wild_values(y: np.ndarray) -> np.ndarray:
    """Pull in the few outcomes, perhaps mistyped, that lie far beyond all the others."""
    low, high = -shared_edge(-y), shared_edge(y)
    return y.clip(low - 3 * (high - low), high + 3 * (high - low)) if high > low else y


def _effects_multiply(training: TrainingSet, y: np.ndarray) -> bool:
    """They do for a skewed amount, and for any other if a rough fit of that kind errs less."""
    if y.min() < 0 or not y.any():
        return False
    if y.std() > y.mean():
        return True
    terms, features = training.rough_design()
    step = -(-len(y) // _MOST_ROWS)
    features = np.ascontiguousarray(features[:, ::step])
    y = y[::step] / y.mean()
    rows = Block(None, y, np.ones(len(y)))
    spread = y.std() or 1.0
    added = fit_additive(terms, features, replace(rows, y=(y - 1) / spread), Gaussian())[0]
    multiplied = fit_additive(terms, features, rows, Poisson())[0]
    error_if_added = np.mean((y - 1 - spread * added.scores(features)[0]) ** 2)
    error_if_multiplied = np.mean((y - np.exp(multiplied.scores(features)[0])) ** 2)
    return bool(error_if_multiplied < error_if_added)


@dataclass(frozen=True, eq=False)
class MeanHead(Head):
    """The mean is centre + unit · (score + intercept), with the exponential of that sum, up to
    `highest`, if effects multiply.

    `shapes` has quantiles at `LEVELS` for the cases whose mean is each of the `knots`. They are
    ratios to the mean that average 1 if effects multiply, and else differences that average 0.
    """

    multiplies: bool
    intercept: float
    centre: float
    unit: float
    highest: float
    knots: np.ndarray
    shapes: np.ndarray

    def __post_init__(self) -> None:
        if self.shapes.shape != (len(self.knots), len(LEVELS)):
            raise ValueError("a head's shapes do not match its knots")

    def means(self, score: np.ndarray) -> np.ndarray:
        linear = score + self.intercept
        if self.multiplies:
            linear = np.exp(linear.clip(-60, self.highest))
        return self.centre + self.unit * linear

    def distribution(self, scores: np.ndarray, context: np.ndarray) -> "AroundMean":
        return AroundMean(self.means(scores[0]), self)

    def correction_family(self) -> tuple[Family, np.ndarray]:
        return Poisson() if self.multiplies else Gaussian(), np.array([self.intercept])

    def correction_rows(
        self, rows: Block, belief: distributions.Distribution, scores: np.ndarray
    ) -> Block:
        return Block(None, (_without_wild_values(rows.y) - self.centre) / self.unit, rows.weight)


def _with_shapes(head: MeanHead, mean: np.ndarray, y: np.ndarray, weight: np.ndarray) -> MeanHead:
    # In a band that is nearly all zeros, only the other outcomes say anything about the shape.
    bands = int(np.clip(np.count_nonzero(y) // _FEWEST_IN_A_BAND, 1, _MOST_BANDS))
    apart = y / mean if head.multiplies else y - mean
    knots, shapes = [], []
    for band in np.array_split(np.argsort(mean, kind="stable"), bands):
        # The outermost quantiles are no one case's own.
        least = min(2.5 / len(band), 0.5)
        shape = weighted_quantiles(apart[band], weight[band], LEVELS.clip(least, 1 - least))
        average = shape @ _MASSES
        if not head.multiplies:
            shapes.append(shape - average)
        else:
            shapes.append(shape / average if average > 0 else np.ones(len(shape)))
        knots.append(np.median(mean[band]))
    return replace(head, knots=np.array(knots), shapes=np.array(shapes))


@dataclass(frozen=True, eq=False)
class AroundMean(distributions.Numeric):
    """Each row's `centre` is its mean. Most costs need no more, so its quantiles are lazy."""

    centre: np.ndarray
    head: MeanHead

    by_row = ("centre",)

    @cached_property
    def _quantiles(self) -> Quantiles:
        head = self.head
        position = np.interp(self.centre, head.knots, np.arange(len(head.knots)))
        below = np.nan_to_num(position).astype(np.intp)
        above = np.minimum(below + 1, len(head.knots) - 1)
        share = (position - below)[:, None]
        shape = (1 - share) * head.shapes[below] + share * head.shapes[above]
        mean = self.centre[:, None]
        return Quantiles(mean * shape if head.multiplies else mean + shape, LEVELS)

    def explicit(self) -> Quantiles:
        return self._quantiles

    def mean(self) -> np.ndarray:
        return self.centre

    def std(self) -> np.ndarray:
        return self._quantiles.std()

    def log_prob(self, y: ArrayLike) -> np.ndarray:
        return self._quantiles.log_prob(y)

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self._quantiles.cdf(y)

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self._quantiles.quantiles(levels)

    def excess(self, threshold: ArrayLike) -> np.ndarray:
        return self._quantiles.excess(threshold)
