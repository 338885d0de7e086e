"""The series that need a look: new, dead, empty, or lately unlike their forecasts."""

import numpy as np

from weighup.tasks.forecasting.models import distribution, local
from weighup.tasks.forecasting.models.rolling import Origin
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.panel import Panel
from weighup.tasks.forecasting.savings import Backtest
from weighup.wording import amount, counted, percent

_NEW = 6  # values, or fewer
_SILENT = 6  # periods without a value, after which a count is taken as discontinued


def settle_silent_series(
    panel: Panel, coming: Origin, closed: np.ndarray, is_out: np.ndarray, options: ForecastOptions
) -> None:
    """Forecast 0 where a series is `closed`, and for counts whose rows have long stopped.

    One that `is_out` of stock has not stopped.
    """
    silence = panel.ends - panel.stops
    usual_gap = (panel.stops - panel.starts) / np.maximum(panel.counts, 1)
    is_late = (panel.counts > 0) & (silence > 0) & ~is_out
    is_dead = is_late & (silence >= _SILENT * usual_gap) & panel.is_whole & ~panel.is_signed
    is_dead &= options.missing != "unknown"
    for series in np.flatnonzero(is_dead | (is_late & (silence > usual_gap))):
        note = f"It has no value after {panel.times[int(panel.stops[series]) - 1]}"
        if is_dead[series]:
            note += ", and is taken as discontinued. If it is not, give --missing unknown"
        panel.notes[int(series)].append(note + ".")
    is_zero = (closed | is_dead[:, None])[coming.series]
    coming.belief.parameters[is_zero.ravel(), distribution.CHANCE] = 0


def note_doubts(panel: Panel, coming: Origin, tested: Backtest | None) -> None:
    for series in np.flatnonzero(panel.counts == 0):
        panel.notes[int(series)].append("It has no value yet, so it has no forecast.")
    for series in np.flatnonzero((panel.counts > 0) & (panel.counts <= _NEW)):
        values = counted(int(panel.counts[series]), "value")
        panel.notes[int(series)].append(f"It has only {values}, so its forecast is rough.")

    wild = coming.facts[local.WILD]
    for series, value in zip(coming.series[wild != 0], wild[wild != 0], strict=True):
        period = int(np.argmax(panel.values[series] == value))
        panel.notes[int(series)].append(
            f"Its {amount(value)} of {panel.times[period]} is far beyond its other values, and is "
            "not expected again."
        )

    since = coming.facts[local.SINCE_SALE].astype(int)
    for series, silence in zip(coming.series[since >= 6], since[since >= 6], strict=True):
        before = panel.values[series, panel.starts[series] : panel.stops[series] - silence][-100:]
        sales = np.count_nonzero(before > 0)
        if sales >= 3 and silence * sales / len(before) > 6:
            periods = counted(silence, "period") + " or more" * int(silence >= local.FITTED)
            panel.notes[int(series)].append(f"It used to sell, but has been 0 for {periods}.")

    if tested is not None:
        ours, naive = tested.by_series
        worst = int(np.argmax(ours - naive))
        if len(ours) >= 20 and ours[worst] - naive[worst] > 0.1 * np.abs(ours).sum() > 0:
            name = panel.rows.series_name(worst)
            share = percent(ours[worst] / np.abs(ours).sum())
            panel.notes[worst].append(f"It made {share} of the whole cost in the past tests.")
            panel.sentences.append(
                f"One series, {name}, made {share} of the whole cost in the past tests, and did "
                "worse than seasonal naive. If it is no ordinary one, leave it out."
            )
        for series in np.flatnonzero(tested.lately_outside > 0.6):
            panel.notes[int(series)].append(
                "Most of its latest values fell outside their 90% intervals, so something may have "
                "changed."
            )
