"""The effects that many series have in common, which are each one's prior.

So a new or slow item has the others' seasons, and their response to a price or a promotion.
"""

from dataclasses import dataclass

import numpy as np

from weighup.numerics.jit import jit
from weighup.tasks.forecasting.models import slopes
from weighup.tasks.forecasting.models.effects import Scratch, Shared, fit_effects
from weighup.tasks.forecasting.models.local import Series

_FEWEST_SERIES = 10
_INDEX_CELLS, _SLOPE_CELLS = 3_000_000, 50_000  # at most, from which each is estimated


@jit
def _fit_each(
    series: Series,
    which: np.ndarray,
    origins: np.ndarray,
    shared: Shared,
    scratch: Scratch,
    effect: np.ndarray,
    facts: np.ndarray,
) -> None:
    """Note what some series show of their regressors. The last one's tables stay in `scratch`."""
    for k in range(len(which)):
        y, X = series.values[which[k], : origins[k]], series.regressors[which[k], :, 0:]
        window = series.regressor_window
        fit_effects(y, 0, series.factors, shared, X, window, True, scratch, effect[: origins[k]])
        for fact in range(slopes.FACTS):
            for regressor in range(len(X)):
                facts[regressor, fact, k] = scratch.regression.facts[fact, regressor]


@dataclass(frozen=True, eq=False)
class Pool:
    """A `sample` of the series, their `values` with 0 for a gap, and where those are `known`."""

    series: Series
    ends: np.ndarray
    sample: np.ndarray
    values: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, series: Series, usable: np.ndarray, ends: np.ndarray) -> "Pool":
        sample = usable[~series.is_signed[usable]]
        sample = sample[:: 1 + len(sample) * series.values.shape[1] // _INDEX_CELLS]
        is_known = ~np.isnan(series.values[sample])
        values = np.where(is_known, series.values[sample], 0)
        return cls(series, ends, sample, values, is_known.astype(float))

    def at(self, back: int) -> Shared:
        """From what was known so many periods before the end."""
        series, regressors = self.series, self.series.regressors.shape[1]
        shared = Shared.none(series.factors, regressors)
        if len(self.sample) < _FEWEST_SERIES:
            return shared
        periods = series.values.shape[1]
        scratch, effect = Scratch.of(periods, series.factors, regressors), np.empty(periods)
        if len(series.factors.levels) and np.mean(self.ends == periods) > 0.75:
            index = self._index(periods - back)
            alone = series._replace(values=index[None], regressors=np.empty((1, 0, 1), np.float32))
            first, stop, none = np.zeros(1, np.intp), np.array([len(index)]), np.empty((0, 0, 0))
            _fit_each(alone, first, stop, shared, scratch, effect, none)
            for table, own, levels in zip(
                shared.tables, scratch.tables, series.factors.levels, strict=True
            ):
                table[:levels] = own[:levels] - 1
        if regressors:
            which = self.sample[:: 1 + len(self.sample) // max(_SLOPE_CELLS // periods, 40)]
            which = which[self.ends[which] > back]
            facts = np.empty((regressors, slopes.FACTS, len(which)))
            _fit_each(series, which, self.ends[which] - back, shared, scratch, effect, facts)
            shared.slopes[:] = [slopes.pool(own) for own in facts]
        return shared

    def _index(self, origin: int) -> np.ndarray:
        """The series' weighted total, over what it usually is. The steadier one counts for more."""
        values, known = self.values[:, :origin], self.known[:, :origin]
        counts = np.maximum(known.sum(axis=1), 1)
        means = values.sum(axis=1) / counts
        variances = np.einsum("st,st->s", values, values) / counts - 0.96 * means**2
        weights = np.divide(means, variances, out=np.zeros(len(means)), where=variances > 0)
        weights *= counts / (counts + 10)
        with np.errstate(invalid="ignore"):
            return (weights @ values) / ((weights * means) @ known)
