"""What the cases were like when a model was fitted, for `monitor` to compare new ones with."""

from dataclasses import replace

import numpy as np

from weighup.advisor.model import Model
from weighup.assessment.stability import (
    Baseline,
    Change,
    ColumnBaseline,
    Histogram,
    Partition,
    ScoreBaseline,
)
from weighup.data.table import Reading
from weighup.dataset import calendar
from weighup.dataset.batch import Batch, owners
from weighup.distributions.base import Distribution
from weighup.explain.contributions import usual_inputs
from weighup.features.columns.base import Column

_MOST_ROWS, _MOST_SLOW_ROWS = 40_000, 5_000
#: A value has a bin of its own if it has this share of the rows, or this many of them.
_LEAST_SHARE, _LEAST_ROWS = 0.02, 15
_MOST_CODES = 12
_MOST_SCORES = 6
_FEWEST_PERIODS = 3
_FEWEST_FOR_COLUMNS = 300  # rows of an update
#: With less influence than this, the calendar leaves the scores comparable with held-out ones.
_NEGLIGIBLE_CALENDAR = 0.05


def follows_calendar(model: Model, column: Column) -> bool:
    """Whether new values are bound to differ from the old, as a date's or a weekday's are."""
    is_dated = column.is_clock or column.has_trend or not column.is_watched
    return is_dated or column.name == model.roles.time


def readings_of(model: Model, batch: Batch) -> list[tuple[Column, Reading]]:
    """The model's columns, and those of the costs that the table has."""
    found = [(column, cells.reading) for column, cells in batch.by_column()]
    for column in model.cost_columns:
        if name := batch.table.find(column.name):
            found.append((column, column.read(batch.table, name)))
    return found


def column_bins(column: Column, reading: Reading, codes: list[float]) -> np.ndarray:
    """Each row's bin of a `ColumnBaseline` with these codes. An unreadable cell is an "other"."""
    values = column.bins(reading.values) if codes else None
    if values is None:
        bins = np.zeros(len(reading.values), np.intp)
        bins[reading.unreadable] = 0 if column.level_count else 1
    else:
        known = np.array(codes)
        nearest = np.searchsorted(known, values).clip(max=len(codes) - 1)
        bins = np.where(known[nearest] == values, nearest, len(codes))
    bins[column.blank_rows(reading)] = len(codes) + 1
    return bins


def steady_scores(model: Model, batch: Batch, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some rows' blended scores, and their beliefs' means as (rows, means), on a usual date.

    The season and the trend move every case alike, and that is no drift.
    """
    inputs = np.array(batch.input_lines(rows))
    if _heeds_calendar(model):
        is_dated = np.array([follows_calendar(model, column) for column in model.columns])
        usual = usual_inputs(model.columns)[:, None]
        inputs = np.where(is_dated[owners(model.columns), None], usual, inputs)
    scores = model.plan.scores(inputs, batch.embeddings)
    belief = model.plan.distribution(scores, inputs, batch.offset[rows])
    return scores.mean(axis=0), belief.mean().reshape(len(rows), -1)


def _heeds_calendar(model: Model) -> bool:
    pairs = zip(model.columns, model.influences, strict=True)
    influence = sum(share for column, share in pairs if follows_calendar(model, column))
    return influence > _NEGLIGIBLE_CALENDAR


def baseline_of(
    model: Model,
    batch: Batch,
    weight: np.ndarray,
    held_out: tuple[Distribution, np.ndarray] | None = None,
) -> Baseline:
    """From the rows that a model has learned. `held_out` has a test's beliefs and their weights."""
    rows = _some_rows(len(weight), _MOST_ROWS if model.plan.is_lowered else _MOST_SLOW_ROWS)
    rows = rows[weight[rows] > 0]
    table = batch.table if len(rows) == len(weight) else batch.table.take(rows)
    whole = Partition.whole(weight[rows], model.roles.groups(table))
    periods = {}
    if (time := model.roles.time) and (own := table.find(time)):
        periods = _periods(*calendar.case_times(table, own), whole)

    columns = []
    for column, reading in readings_of(model, batch):
        some = _of_rows(reading, rows)
        codes = _common_codes(model, column, some, whole.weight)
        bins = column_bins(column, some, codes)
        histogram = _histogram(bins, len(codes) + 2, whole, periods)
        columns.append(ColumnBaseline(column.name, codes, histogram))

    blended, means = steady_scores(model, model.with_query_shifts(batch), rows)
    scores = []
    for place in _telling_places(model, means):
        own_scores = ScoreBaseline(place, _deciles(means[:, place], whole.weight), [])
        count = len(own_scores.edges) + 1
        histograms = [_histogram(own_scores.bins(means), count, whole, periods)]
        if held_out and not _heeds_calendar(model):
            belief, held_weight = held_out
            bins = own_scores.bins(belief.mean().reshape(len(held_weight), -1))
            tested = _histogram(bins, count, Partition.whole(held_weight, None), {})
            cases = min(tested.cases, histograms[0].cases)
            histograms.append(replace(histograms[0], shares=tested.shares, cases=cases))
        scores.append(replace(own_scores, histograms=histograms))
    return Baseline(columns, scores, np.average(blended, axis=1, weights=whole.weight).tolist())


def _some_rows(count: int, most: int) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def _of_rows(reading: Reading, rows: np.ndarray) -> Reading:
    unreadable = np.flatnonzero(np.isin(rows, reading.unreadable))
    return replace(reading, values=reading.values[rows], unreadable=unreadable)


def _periods(times: np.ndarray, are_seconds: bool, whole: Partition) -> dict[str, Partition]:
    """The rows by each length of period of which there are enough. A count of time is a "day"."""
    if are_seconds:
        splits = {each: calendar.by_calendar(times, each) for each in ("day", "week", "month")}
    else:
        splits = {"day": calendar.by_count(times, 1000)}
    return {
        length: replace(whole, parts=positions, count=len(names))
        for length, (positions, names) in splits.items()
        if len(names) >= _FEWEST_PERIODS
    }


def _histogram(
    bins: np.ndarray, count: int, whole: Partition, periods: dict[str, Partition]
) -> Histogram:
    (shares,), (cases,) = whole.shares(bins, count)
    histogram = Histogram(shares.tolist(), float(cases))
    usual = {
        length: float(Change.of(histogram, *partition.shares(bins, count)).surely.max())
        for length, partition in periods.items()
    }
    return replace(histogram, usual=usual)


def _common_codes(
    model: Model, column: Column, reading: Reading, weight: np.ndarray
) -> list[float]:
    """None for a column of which only the blanks can be watched."""
    if follows_calendar(model, column):
        return []
    codes = column.bins(reading.values)
    if codes is None:
        return []
    is_known = np.isfinite(codes)
    is_known[column.blank_rows(reading)] = False
    shares = np.bincount(codes[is_known].astype(np.intp), weight[is_known]) / weight.sum()
    commonest = np.argsort(-shares, kind="stable")[:_MOST_CODES]
    least = min(_LEAST_SHARE, _LEAST_ROWS / len(weight))
    return sorted(float(code) for code in commonest if shares[code] >= least)


def _telling_places(model: Model, means: np.ndarray) -> list[int]:
    """Of two classes' chances, one says it all. Of many means, those that vary most do."""
    if means.shape[1] == 2 == len(model.outcome.labels):
        return [model.outcome.focus]
    return sorted(np.argsort(-means.std(axis=0), kind="stable")[:_MOST_SCORES].tolist())


def _deciles(values: np.ndarray, weight: np.ndarray) -> list[float]:
    """Each lies between two values, so that rounding cannot move a run of equal ones across it."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) == 1:
        return []
    reached = np.bincount(place, weight).cumsum() / weight.sum()
    last_below = np.unique(np.searchsorted(reached[:-2], np.arange(1, 10) / 10))
    return [float(distinct[at] + distinct[at + 1]) / 2 for at in last_below]


def baseline_after_update(
    old: Baseline | None, model: Model, batch: Batch, weight: np.ndarray
) -> Baseline:
    """An update's rows are the new normal. If they are few, only the scores' baseline moves."""
    new = baseline_of(model, batch, weight)
    if old is None:
        return new
    if len(weight) < _FEWEST_FOR_COLUMNS:
        return replace(new, columns=old.columns)
    # What one period could ordinarily bring is still known best from the fit's longer past.
    usual = {column.name: column.histogram.usual for column in old.columns}
    columns = [
        replace(each, histogram=replace(each.histogram, usual=usual.get(each.name, {})))
        for each in new.columns
    ]
    return replace(new, columns=columns)
