"""The user's own plan for each past period, against which savings are measured."""

import numpy as np

from weighup.data.names import match_labels
from weighup.errors import InputError, listing
from weighup.tasks.forecasting.calendar import DAY
from weighup.tasks.forecasting.columns import codes_at, numbers_of, period_sums
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.panel import Panel


def own_plans(panel: Panel, options: ForecastOptions) -> np.ndarray | None:
    """The user's own quantity for each series and period, or the place of their action."""
    costs = options.costs
    if options.current is None or costs is None:
        return None
    name = panel.rows.names[options.current]
    if name not in panel.rows.columns:
        raise InputError(f"--current names the target {name!r}. Name the column of your own plans.")
    # Where only sales have rows, leaving out the other periods would flatter a large plan.
    codes = codes_at(panel, name, carried=panel.absent_is_zero)
    if costs.quantity:
        plans = numbers_of(panel, name, "your own plan", codes)
        return _for_whole_periods(panel, name, plans) if panel.placement.added else plans
    places, words = panel.rows.columns[name].cells.labels(name)
    actions = np.array(match_labels(words, costs.actions), float)
    if (actions < 0).any():
        strange = [word for word, place in zip(words, actions, strict=True) if place < 0]
        raise InputError(
            f"Column {name!r} holds {listing(strange)}, but the actions are "
            f"{listing(costs.actions)}. Correct one or the other."
        )
    of_cells = np.append(np.append(actions, np.nan)[places], np.nan)
    return of_cells[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def _for_whole_periods(panel: Panel, name: str, latest: np.ndarray) -> np.ndarray:
    """Where rows are added up, a row's plan may be for its period, for its day, or its own.

    The reading that comes nearest to the sales is taken, which is the kindest to the plan.
    """
    coded = panel.rows.columns[name]
    of_cells = numbers_of(panel, name, "your own plan", np.arange(len(coded.cells)))
    sums, counts = period_sums(panel, lambda rows: of_cells[coded.codes[rows]])
    readings = {"period": latest, "row": np.where(counts > 0, sums, np.nan)}
    if panel.calendar.length > DAY:
        readings["day"] = latest * _open_days(panel)

    def mean_error(span: str) -> float:
        errors = np.abs(readings[span][:, : panel.values.shape[1]] - panel.values)
        return float(np.nan_to_num(errors).sum() / max(np.count_nonzero(errors >= 0), 1))

    span = min(readings, key=mean_error)
    panel.sentences.append(f"Each {name!r} was taken as the plan for its {span}.")
    return readings[span]


def _open_days(panel: Panel) -> np.ndarray:
    """How many days of each period have a row of any series."""
    placement = panel.placement
    firsts = np.unique(placement.moments // DAY, return_index=True)[1]
    periods = placement.position[firsts][placement.is_open[firsts]]
    return np.bincount(periods, minlength=len(panel.steps))
