"""How the columns and the scores have moved, and where that is beyond ordinary noise."""

from dataclasses import dataclass, replace

import numpy as np

from weighup.advisor.baseline import column_bins, readings_of, steady_scores
from weighup.advisor.model import Model
from weighup.assessment.stability import Baseline, Change, ColumnBaseline, Histogram
from weighup.data.table import Reading
from weighup.dataset.batch import Batch
from weighup.decisions.costs import Costs
from weighup.features.columns.base import Column
from weighup.tasks.monitoring.result import Finding
from weighup.tasks.monitoring.windows import FALSE_ALARMS, Windows
from weighup.wording import percent

#: A drift must be this large, as by the usual rule of thumb, and surely above the `_TOLERATED`.
_LEAST_PSI, _TOLERATED = 0.1, 0.02
#: It must also be this many times the largest that a period of the training data had.
_BEYOND_USUAL = 1.5
#: A column's weight times its PSI, counted up to 1, must come to this.
_LEAST_WEIGHTED = 0.015
_WEIGHT_OF_PRICED = 0.15
_MORE_BLANKS = 0.05
#: If fewer of a column's cases than this are outside its commonest bin, the limits shrink in step.
_VARIED_SHARE = 0.25
_LEAST_SCALE = 0.01


@dataclass(frozen=True, eq=False)
class Drift:
    """Of one column, or of the scores. Each array has an entry for each window."""

    psi: np.ndarray
    flagged: np.ndarray
    #: The bins' shares in the baseline, and in each window.
    before: np.ndarray
    shares: np.ndarray


def weights_of(model: Model, importances: dict[str, float], batch: Batch) -> dict[str, float]:
    """How much each column matters: the mean of its shares of the influence and the importance."""
    weights = {
        column.name: (influence + importances.get(column.name, influence)) / 2
        for column, influence in zip(model.columns, model.influences, strict=True)
    }
    return {column.name: weights.get(column.name, 0.0) for column, _ in readings_of(model, batch)}


def score_drift(baseline: Baseline, means: np.ndarray, windows: Windows) -> Drift:
    """The largest among the scores, each against the nearest of its histograms."""
    alpha = FALSE_ALARMS / 4 / len(windows) / len(baseline.scores)
    found = []
    for score in baseline.scores:
        shares, cases = windows.shares(score.bins(means), len(score.edges) + 1)
        each = [_drift(histogram, shares, cases, windows, alpha) for histogram in score.histograms]
        psi = np.min([drift.psi for drift in each], axis=0)
        flagged = np.all([drift.flagged for drift in each], axis=0)
        found.append(replace(each[0], psi=psi, flagged=flagged))
    psi = np.max([drift.psi for drift in found], axis=0)
    return replace(found[0], psi=psi, flagged=np.any([drift.flagged for drift in found], axis=0))


def scores_of(model: Model, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    return steady_scores(model, batch, np.arange(len(batch.table)))


def column_drifts(
    model: Model,
    costs: Costs | None,
    baseline: Baseline,
    batch: Batch,
    windows: Windows,
    weights: dict[str, float],
) -> dict[str, Drift]:
    """A column is flagged only if it matters enough, to the model or to the costs."""
    priced = {batch.table.find(name) for name in costs.columns} if costs else set()
    known = {each.name: each for each in baseline.columns}
    alpha = FALSE_ALARMS / 4 / len(windows) / len(known)
    drifts = {}
    for column, reading in readings_of(model, batch):
        if (before := known.get(column.name)) is None:
            continue
        shares, cases = windows.shares(column_bins(column, reading, before.codes), before.bin_count)
        scale = _scale_of(before)
        drift = _drift(before.histogram, shares, cases, windows, alpha, scale)
        weight = weights[column.name]
        if batch.table.find(column.name) in priced:
            weight = max(weight, _WEIGHT_OF_PRICED)
        matters = weight * np.minimum(drift.psi / scale, 1) >= _LEAST_WEIGHTED
        drifts[column.name] = replace(drift, flagged=drift.flagged & matters)
    return drifts


def _scale_of(column: ColumnBaseline) -> float:
    """What the limits on a column's PSI are multiplied by.

    A rare flag tells all that it tells through a few cases. Its PSI stays small even if it is never
    raised again, so it is judged in proportion to those cases.
    """
    if not column.codes:  # only its blanks are counted
        return 1.0
    *common, _, blank = column.histogram.shares  # "all others" may be many values
    varied = 1 - max(*common, blank)
    return float(np.clip(varied / _VARIED_SHARE, _LEAST_SCALE, 1))


def _drift(
    old: Histogram,
    shares: np.ndarray,
    cases: np.ndarray,
    windows: Windows,
    alpha: float,
    scale: float = 1.0,
) -> Drift:
    change = Change.of(old, shares, cases)
    # Runs of periods, and undated cases, are held to the longest period that training knew.
    longest = list(old.usual.values())[-1] if old.usual else 0.0
    usual = np.full(len(windows), longest)
    usual[: len(windows.period_names)] = old.usual.get(windows.length or "", longest)
    is_large = change.beyond_noise >= np.maximum(scale * _LEAST_PSI, _BEYOND_USUAL * usual)
    is_sure = change.p_values(np.maximum(scale * _TOLERATED, usual)) < alpha
    return Drift(change.psi, is_large & is_sure, np.array(old.shares), shares)


def column_finding(
    model: Model, costs: Costs | None, name: str, drift: Drift, batch: Batch, windows: Windows
) -> Finding:
    """A "feed" has the marks of a fault: blanks, a stuck value, other units or unknown levels."""
    flagged = windows.narrowest(drift.flagged)
    worst = flagged[int(drift.psi[flagged].argmax())]
    rows = windows.rows(worst)
    label = f"column {batch.table.find(name)!r}: "
    faults = model.shifts(model.read(batch.table.take(rows)), costs)
    fault = next((each.removeprefix(label) for each in faults if each.startswith(label)), None)
    blanks, usual_blanks = drift.shares[worst, -1], drift.before[-1]
    if fault is None and blanks > usual_blanks + _MORE_BLANKS:
        fault = f"{percent(blanks)} of its cells are blank, against {percent(usual_blanks)} before"

    column, reading = next(pair for pair in readings_of(model, batch) if pair[0].name == name)
    fault = fault or _stuck_or_renamed(column, reading, rows)
    detail = fault or _move(column, reading.values[rows])
    return Finding(
        "feed" if fault else "column",
        f"{windows.in_words(flagged)}, {name!r} has moved by {_size(drift, flagged)}: {detail}.",
        [windows.name(window) for window in flagged],
        windows.is_current(drift.flagged),
        name,
    )


def score_finding(drift: Drift, windows: Windows) -> Finding:
    flagged = windows.narrowest(drift.flagged)
    return Finding(
        "scores",
        f"{windows.in_words(flagged)}, the scores have moved by {_size(drift, flagged)}.",
        [windows.name(window) for window in flagged],
        windows.is_current(drift.flagged),
    )


def _size(drift: Drift, flagged: list[int]) -> str:
    return f"a PSI of {'up to ' if len(flagged) > 1 else ''}{drift.psi[flagged].max():.2f}"


def _stuck_or_renamed(column: Column, reading: Reading, rows: np.ndarray) -> str | None:
    """Faults that may touch too few of the cases for `decide` to refuse the batch."""
    if column.has_features:
        return None
    values = reading.values[rows]
    present = np.unique(values[np.isfinite(values)])
    unseen = np.isin(rows, reading.unreadable).mean()
    if column.level_count and unseen:
        shares = column.level_weights / column.level_weights.sum()
        absent_shares = np.where(np.isin(np.arange(len(shares)), present), 0, shares)
        level = int(absent_shares.argmax())
        if unseen / 2 <= absent_shares[level] <= unseen * 2:
            return f"none is {column.show(level)!r}, and {percent(unseen)} have an unknown level"
    if len(present) == 1 and not unseen:
        return f"every value is {column.show(present[0])!r}, as if its feed were stuck"
    return None


def _move(column: Column, values: np.ndarray) -> str:
    known = values[np.isfinite(values)]
    if not len(known) or column.has_features:
        return "it has other gaps than before"
    if not column.level_count:
        now, before = column.show(float(np.median(known))), column.show(column.typical)
        if now == before:
            return "it is spread otherwise than in training"
        return f"a typical value is {now}, against {before} in training"
    now_shares = np.bincount(known.astype(np.intp), minlength=column.level_count) / len(values)
    old_shares = column.level_weights / column.level_weights.sum()
    level = int(np.abs(now_shares - old_shares).argmax())
    return (
        f"{percent(now_shares[level])} are {column.show(level)!r}, against "
        f"{percent(old_shares[level])} in training"
    )
