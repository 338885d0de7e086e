"""One model of boosted trees across all the series, which corrects their combined forecasts.

It learns from the errors at past origins, each over its usual size. So what one series shows of a
promotion, a price, a weekday or a launch helps every other.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.inference.families.numbers import Gaussian
from weighup.numerics.threads import in_parallel, row_blocks
from weighup.supervised.forest import Forest
from weighup.supervised.trees.binning import Binning
from weighup.supervised.trees.boosting import Booster, Rows
from weighup.supervised.trees.settings import Settings
from weighup.tasks.forecasting.models import local
from weighup.tasks.forecasting.models.cases import Cases
from weighup.tasks.forecasting.models.local import Series
from weighup.tasks.forecasting.models.moments import error_scale

#: Of what all series missed at one origin and step, the share that is taken for a passing shock.
_SHOCK = 0.4
_LEAST_ROWS, _MOST_ROWS = 1000, 40_000
_ROUNDS, _RATE, _LEAVES = 40, 0.15, 16
_LARGEST_ERROR = 4.0  # in usual sizes
_RECENT = (1, 2, 4, 8)  # periods before the origin, whose regressors are the usual ones


@dataclass(frozen=True, eq=False)
class Boosted:
    forest: Forest

    @classmethod
    def fit(
        cls, series: Series, cases: Cases, mean: np.ndarray, known: np.ndarray
    ) -> "Boosted | None":
        """None if too little is known."""
        places = np.flatnonzero(known)
        if len(places) < _LEAST_ROWS:
            return None
        if len(places) > _MOST_ROWS:
            places = np.sort(np.random.default_rng(0).choice(places, _MOST_ROWS, replace=False))
        scale = error_scale(cases, mean)
        errors = ((cases.actual - mean) / scale).ravel()[places]
        errors = errors.clip(-_LARGEST_ERROR, _LARGEST_ERROR)
        case, step = np.divmod(places, mean.shape[1])
        shocks = np.unique(cases.back[case] * mean.shape[1] + step, return_inverse=True)[1]
        errors -= _SHOCK * (np.bincount(shocks, errors) / (np.bincount(shocks) + 5))[shocks]
        features = _features(series, cases, mean, scale, places)
        rows = Rows(
            Binning.of(features).apply(features),
            errors,
            np.ones(len(places)),
        )
        settings = replace(
            Settings.for_table(rows=len(places), outputs=1),
            leaves=_LEAVES,
            learning_rate=_RATE,
            min_leaf_weight=max(len(places) / 300, 30),
            column_share=0.5,
        )
        return cls(Booster(Gaussian(), np.zeros(1), settings).grow(rows, _ROUNDS))

    def correction(self, series: Series, cases: Cases, mean: np.ndarray) -> np.ndarray:
        def of_block(rows: slice) -> np.ndarray:
            scale = error_scale(cases[rows], mean[rows])
            features = _features(series, cases[rows], mean[rows], scale, np.arange(scale.size))
            return scale * self.forest.scores(features)[0].reshape(scale.shape)

        blocks = row_blocks(len(cases), 32 * mean.shape[1])
        return np.concatenate(list(in_parallel(of_block, blocks)))


def _recent_quantiles(values: np.ndarray, cases: Cases) -> np.ndarray:
    """The median and the 0.8 quantile of each case's last 8 and last 24 values."""
    periods = cases.origin[:, None] - 1 - np.arange(24)
    recent = np.where(periods >= 0, values[cases.series[:, None], periods.clip(0)], np.nan)
    found = []
    for count in (8, 24):
        ordered = np.sort(recent[:, :count], axis=1)
        last = np.maximum(np.isfinite(ordered).sum(axis=1, keepdims=True) - 1, 0)
        found.append(np.take_along_axis(ordered, (last * [0.5, 0.8]).round().astype(int), axis=1))
    return np.hstack(found).T


def _features(
    series: Series, cases: Cases, mean: np.ndarray, scale: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """With shape (features, places), for these places among the cases' steps. None has a unit."""
    case, step = np.divmod(places, mean.shape[1])
    forecasts = cases.forecasts.reshape(local.ROWS, -1)[:, places]
    facts, is_signed = cases.facts[:, case, 0], cases.is_signed[case, 0]
    mean, scale, effect = mean.ravel()[places], scale.ravel()[places], forecasts[local.EFFECT]

    levels = facts[[local.LAST, local.RECENT_MEAN, local.MIDDLE_MEAN, local.LONG_MEAN]]
    levels = np.where(is_signed, levels + effect, levels * effect)
    others = [*forecasts[: len(local.MEMBERS)], forecasts[local.NAIVE], *levels, facts[local.MOST]]
    others += list(_recent_quantiles(series.values, cases)[:, case])
    columns = [(other - mean) / scale for other in others]
    columns += [mean / scale, np.where(is_signed, effect / scale, effect), step + facts[local.GAP]]
    columns += [facts[local.COUNT].clip(max=24), facts[local.SINCE_SALE].clip(max=24)]
    columns += list(facts[[local.ALPHA, local.SHOWN_GROWTH, local.RECENT_CHANCE, local.CHANCE]])

    which, origin = cases.series[case], cases.origin[case]
    if (
        series.cycle_lengths[0] in range(2, 25)
        and series.values.shape[1] > 6 * series.cycle_lengths[0]
    ):
        columns.append(series.cycles[0, origin + step])
    for x in series.regressors.transpose(1, 0, 2):
        now = x[which, origin + step]
        usual = np.mean([x[which, np.maximum(origin - back, 0)] for back in _RECENT], axis=0)
        change = (now - usual) / (np.abs(now) + np.abs(usual) + 1e-30)
        columns += [now, change, now - x[which, origin + step - 1]]
    # Single precision keeps a change of units from moving a row across a split.
    return np.array(columns, np.float32).astype(float)
