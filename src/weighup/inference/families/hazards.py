"""The likelihood of competing endings, as hazards over stages of time.

A row's loss is, over each ending and each of its stages,

    Σ exposure · e^z − ended · z,    z = loadings[stage] · η,

where the exposure is the baseline's hazard over the part of the stage in which the row was watched.
It is the Poisson regression of a table with a row for each case and stage, which is never built.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from weighup.distributions.baseline import Baseline
from weighup.distributions.event_times import EventTimes
from weighup.distributions.spells import TIME_BITS, Spells, pack
from weighup.inference.families.base import Curvatures, Family
from weighup.numerics.elementary import exp
from weighup.numerics.jit import jit
from weighup.numerics.products import read_only

#: The steps into which an outcome divides an interval. That leaves room for 256 intervals.
TICKS = 2**16
_CHUNK = 256


@dataclass(frozen=True, eq=False)
class Hazards(Family):
    """The first of the `labels` is that of running on. Its distribution looks `within` ahead.

    An outcome is what `outcomes` makes of a spell: its ending, and its positions on the baseline.
    """

    labels: np.ndarray
    usual: Baseline
    within: float

    @property
    def predictors(self) -> int:
        return self.usual.loadings.shape[1]

    def outcomes(self, codes: np.ndarray) -> np.ndarray:
        """From the codes of spells."""
        ending, start, stop = self.usual.exposure(Spells.of(codes))
        entry = np.round(start * TICKS)
        return pack(ending, np.maximum(np.ceil(stop * TICKS), entry + (ending > 0)), entry)

    def loss(self, eta: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        slope = np.zeros(eta.shape)
        return self._sum(eta, y, weight, slope, np.empty((0, 2), np.int64)), slope

    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        entries = np.zeros((len(self._pairs), len(y)))
        self._sum(eta, y, np.ones(len(y)), entries, self._pairs)
        for (a, b), entry in zip(self._pairs.tolist(), entries, strict=True):
            yield a, b, entry

    @cached_property
    def _pairs(self) -> np.ndarray:
        """The pairs of predictors that some stage has in common."""
        is_used = self.usual.loadings != 0
        return np.ascontiguousarray(np.argwhere(np.tril(is_used.T @ is_used)))

    def _sum(
        self, eta: np.ndarray, y: np.ndarray, weight: np.ndarray, out: np.ndarray, pairs: np.ndarray
    ) -> float:
        usual = self.usual
        rows = (read_only(np.ascontiguousarray(part, dtype=float)) for part in (eta, y, weight))
        tables = usual.cumulative, usual.stages, usual.loadings
        return _sum_stages(*rows, *tables, pairs, np.empty((7, _CHUNK)), out)

    def totals(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The weight, and then for each ending the number seen and the number expected."""
        endings = len(self.usual.hazards)
        seen = np.bincount(y.astype(np.intp), weight, endings + 1)[1:]
        slope = self.loss(np.zeros((self.predictors, len(y))), y, weight)[1]
        return np.r_[weight.sum(), seen, seen + slope[self._levels].sum(axis=1)]

    @cached_property
    def _levels(self) -> np.ndarray:
        """Each ending's first predictor, which multiplies its hazard alike at all times."""
        return (self.usual.loadings[self.usual.stage_of[:, 0]] != 0).argmax(axis=1)

    def baseline(self, totals: np.ndarray) -> np.ndarray:
        seen, expected = totals[1:].reshape(2, -1).clip(1e-3)
        intercepts = np.zeros(self.predictors)
        intercepts[self._levels] = np.log(seen / expected)
        return intercepts

    def typical_curvature(self, totals: np.ndarray) -> float:
        return max(float(totals[1:].reshape(2, -1)[0].mean() / totals[0]), 1e-12)

    def distribution(self, eta: np.ndarray) -> EventTimes:
        return self.of_running(eta.mean(axis=0), np.zeros(eta.shape[2]))

    def of_running(self, eta: np.ndarray, elapsed: np.ndarray) -> EventTimes:
        """The distribution for cases that have already run so long."""
        return EventTimes.of(self.labels, eta.T, elapsed, self.usual, self.within)


@jit
def _sum_stages(
    eta: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    cumulative: np.ndarray,
    stages: np.ndarray,
    loadings: np.ndarray,
    pairs: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> float:
    """The loss. Its slopes are added to `out` or, if there are `pairs`, their curvatures."""
    start, stop, at_start, at_stop = scratch[0], scratch[1], scratch[2], scratch[3]
    z, expected, ended_by = scratch[4], scratch[5], scratch[6]
    mask, loss = (1 << TIME_BITS) - 1, 0.0
    for first in range(0, len(y), _CHUNK):
        last = min(first + _CHUNK, len(y))
        size = last - first
        codes, weights = y[first:last], w[first:last]
        for i in range(size):
            bits = np.int64(codes[i] * (1 << 2 * TIME_BITS))
            ended_by[i] = (bits >> 2 * TIME_BITS) - 1
            stop[i] = (bits >> TIME_BITS & mask) / TICKS
            start[i] = (bits & mask) / TICKS

        for stage in range(len(stages)):
            ending, low, high = stages[stage, 0], stages[stage, 1], stages[stage, 2]
            if low == 0:
                _interpolate(cumulative[ending], start, size, at_start)
                _interpolate(cumulative[ending], stop, size, at_stop)
            for i in range(size):
                z[i] = 0.0
            for a in range(len(eta)):
                loading, scores = loadings[stage, a], eta[a, first:last]
                for i in range(size if loading != 0 else 0):
                    z[i] += loading * scores[i]

            least, most = cumulative[ending, low], cumulative[ending, high]
            for i in range(size):
                upper = at_stop[i] if at_stop[i] < most else most
                lower = at_start[i] if at_start[i] > least else least
                expected[i] = weights[i] * (upper - lower if upper > lower else 0.0) * exp(z[i])
            for pair in range(len(pairs)):
                both = loadings[stage, pairs[pair, 0]] * loadings[stage, pairs[pair, 1]]
                sums = out[pair, first:last]
                for i in range(size if both != 0 else 0):
                    sums[i] += both * expected[i]
            if len(pairs):
                continue

            for i in range(size):
                is_here = (ended_by[i] == ending) & (stop[i] > low) & (stop[i] <= high)
                seen = weights[i] if is_here else 0.0
                loss += expected[i] - seen * z[i]
                expected[i] -= seen
            for a in range(len(eta)):
                loading, sums = loadings[stage, a], out[a, first:last]
                for i in range(size if loading != 0 else 0):
                    sums[i] += loading * expected[i]
    return loss


@jit
def _interpolate(table: np.ndarray, positions: np.ndarray, size: int, out: np.ndarray) -> None:
    for i in range(size):
        k = min(int(positions[i]), len(table) - 2)
        out[i] = table[k] + (positions[i] - k) * (table[k + 1] - table[k])
