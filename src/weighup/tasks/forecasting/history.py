"""A panel with its calendar and regressors, laid out for the models."""

import numpy as np

from weighup.tasks.forecasting.models.cases import History
from weighup.tasks.forecasting.models.local import Series
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.panel import Panel
from weighup.tasks.forecasting.seasons import Season, as_factors, seasons_of


def seasons_for(panel: Panel, options: ForecastOptions) -> list[Season]:
    """Those that the table is long enough to show."""
    sample = panel.values[:: 1 + panel.values.size // 1_000_000]
    is_known = ~np.isnan(sample)
    with np.errstate(invalid="ignore"):
        total = sample.sum(axis=0, where=is_known) / is_known.sum(axis=0)
    seasons = seasons_of(panel.calendar, panel.steps, total, options)
    periods = panel.values.shape[1]
    return [
        season
        for season in seasons
        if season.length >= 2
        and periods >= 0.99 * season.length * (1 if season.drifts else season.cycles_needed)
    ]


def history_of(panel: Panel, seasons: list[Season], regressors: np.ndarray) -> History:
    drifting = [season for season in seasons if season.drifts]
    none = Season("none", np.zeros(len(panel.steps), np.intp), 1)
    cycles = [drifting[0], drifting[-1]] if drifting else [none, none]
    lengths = np.array([round(cycle.length) for cycle in cycles])
    series = Series(
        values=panel.values,
        regressors=regressors,
        is_signed=panel.is_signed,
        factors=as_factors(seasons, len(panel.steps)),
        cycles=np.array([cycle.codes for cycle in cycles], np.intp),
        cycle_levels=np.array([cycle.codes.max() + 1 for cycle in cycles], np.intp),
        cycle_lengths=lengths,
        regressor_window=int(lengths[0] * -(-14 // lengths[0]) if lengths[0] <= 24 else 25),
    )
    return History(series, panel.starts, panel.ends, panel.is_whole)
