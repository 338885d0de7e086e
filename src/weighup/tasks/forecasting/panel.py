"""All the series on one calendar: a matrix of series by open periods."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from weighup.errors import InputError
from weighup.numerics.jit import jit
from weighup.tasks.forecasting.absent_rows import (
    absent_means_zero,
    closed_periods,
    closing_zeros,
    refuse_staggered_series,
)
from weighup.tasks.forecasting.calendar import DAY, Calendar
from weighup.tasks.forecasting.opening_hours import Opening, never_seen
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.periods import Periods, refuse_repeat
from weighup.tasks.forecasting.rows import Rows
from weighup.wording import counted

_MOST_CELLS, _MOST_FORECASTS = 400_000_000, 20_000_000


@dataclass(frozen=True, eq=False)
class Placement:
    """Where rows go. A time's `position` is among the open periods, or that of the next one.

    `moments` put the times in order, and are the wall clock's seconds if they are dates. The rows
    of a period may have been `added` up.
    """

    rows: Rows
    time_codes: np.ndarray
    position: np.ndarray
    is_open: np.ndarray
    moments: np.ndarray
    added: bool

    def row_counts(self, width: int) -> np.ndarray:
        """How many rows each of the first `width` open periods has."""
        by_time = np.zeros(len(self.position))
        for part in self.rows.slices():
            by_time += np.bincount(self.time_codes[part], minlength=len(by_time))
        return np.bincount(self.position, by_time * self.is_open, minlength=width)[:width]

    def cells(self, width: int, open_only: bool = True) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some rows at a time, with their places in a flat matrix of `width` periods.

        A table that has its newest rows first is read backwards.
        """
        is_inside = (self.position < width) & (self.is_open | (not open_only))
        moves = np.sign(np.diff(self.moments[self.time_codes[:10_000]]))
        direction = -1 if moves.sum() < 0 else 1
        for part in self.rows.slices()[::direction]:
            codes = self.time_codes[part]
            kept = np.flatnonzero(is_inside[codes])[::direction]
            series = self.rows.series[part][kept].astype(np.intp)
            yield part.start + kept, series * width + self.position[codes[kept]]


@dataclass(eq=False)
class Panel:
    """`values` has shape (series, past periods), with NaN where there is none.

    A series is forecast from the period `ends` on, which for most tables is the same for all.
    `sentences` tell what was done to the table, and `notes` to each series.
    """

    placement: Placement
    calendar: Calendar
    steps: np.ndarray
    values: np.ndarray
    ends: np.ndarray
    absent_is_zero: bool = False
    sentences: list[str] = field(default_factory=list)
    notes: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def rows(self) -> Rows:
        return self.placement.rows

    @cached_property
    def times(self) -> pl.Series:
        """Of every open period, past and coming."""
        return self.calendar.times(self.steps)

    @cached_property
    def facts(self) -> np.ndarray:
        facts = np.empty((5, len(self.values)), np.intp)
        _scan(self.values, facts)
        return facts

    @property
    def starts(self) -> np.ndarray:
        """Each series' first period with a value. If it has none, that is after the last."""
        return self.facts[0]

    @property
    def stops(self) -> np.ndarray:
        """The period after each series' last value."""
        return self.facts[1]

    @property
    def counts(self) -> np.ndarray:
        return self.facts[2]

    @property
    def is_whole(self) -> np.ndarray:
        return self.facts[3] > 0

    @property
    def is_signed(self) -> np.ndarray:
        return self.facts[4] > 0

    def coming(self, count: int) -> np.ndarray:
        """The periods to forecast, with shape (series, count)."""
        return self.ends[:, None] + np.arange(count)

    def closed_for(self, codes: np.ndarray, count: int) -> np.ndarray:
        """Which coming periods a series alone never has a value in, by a season's `codes`."""
        closed = np.zeros((len(self.values), count), bool)
        gappy = np.flatnonzero(self.counts < 0.99 * (self.stops - self.starts))
        levels = int(codes.max()) + 1
        for series in gappy if len(self.values) > 1 else ():
            span = slice(self.starts[series], self.stops[series])
            seen = ~np.isnan(self.values[series, span])
            turns = np.bincount(codes[span], minlength=levels)
            never = never_seen(turns, np.bincount(codes[span][seen], minlength=levels), 4)
            closed[series] = never[codes[self.ends[series] :][:count]]
        return closed


@jit
def _scan(values: np.ndarray, facts: np.ndarray) -> None:
    for series in range(len(values)):
        start, stop, count = values.shape[1], 0, 0
        is_whole, is_signed = True, False
        for t in range(values.shape[1]):
            value = values[series, t]
            if not np.isnan(value):
                start, stop, count = min(start, t), t + 1, count + 1
                is_whole &= value == np.floor(value)
                is_signed |= value < 0
        facts[0, series], facts[1, series], facts[2, series] = start, stop, count
        facts[3, series], facts[4, series] = is_whole, is_signed


def panel_of(rows: Rows, options: ForecastOptions) -> Panel:
    target, codes = rows.names[options.target], rows.columns[rows.names[options.time]].codes
    _need_values(rows, target, int(np.count_nonzero(~np.isnan(rows.values))), "value")
    periods = Periods.of(rows, options)
    has_value = np.zeros(len(periods.steps), bool)
    has_value[codes[~np.isnan(rows.values)]] = True
    known = np.setdiff1d(periods.steps[has_value], periods.unfinished)
    _need_values(rows, target, len(known), "period")
    _refuse_stray_end(rows, options, periods, known)
    opening = Opening.of(periods.calendar, known, options)
    width = len(opening.steps) - options.steps
    _check_size(rows, len(opening.steps), options.steps)

    placement = Placement(
        rows,
        codes,
        np.searchsorted(opening.steps, periods.steps),
        np.isin(periods.steps, opening.steps),
        _moments(rows, options),
        periods.added,
    )
    values = np.zeros((rows.series_count, width))
    panel = Panel(placement, periods.calendar, opening.steps, values, np.full(len(values), width))
    for row, fault in reversed(rows.faults.items()):
        panel.notes[int(rows.series[row])] = [fault]
    has_row = _add_up(panel, options)
    panel.sentences += rows.looked_up
    if rows.respelled:
        rarer, usual = min(rows.respelled.items())
        panel.sentences.append(
            f"Names that differ only in their letter case or spaces, such as {rarer!r} and "
            f"{usual!r}, were taken as one: {len(rows.respelled):,}."
        )
    if periods.added:
        panel.sentences.append("The rows of each period were added up.")
    for written in periods.calendar.times(np.array(periods.unfinished, np.intp)):
        panel.sentences.append(f"The period of {written} was left out, as it is not whole.")
    if opening.closed:
        closed = ", ".join(opening.closed)
        panel.sentences.append(f"Periods that never have a value were skipped: {closed}.")
    if options.missing is None and not periods.added:
        refuse_staggered_series(has_row, rows.name)
    if options.missing != "zero" and (count := closing_zeros(values)):
        raise InputError(
            f"{rows.name}, column {target!r} is 0 in every series from "
            f"{panel.times[width - count]} on. If those periods are still to come, leave it blank "
            "there. If they truly had 0, give --missing zero."
        )
    _settle_absent_rows(panel, has_row, options)
    _settle_ends(panel, options)
    return panel


def _moments(rows: Rows, options: ForecastOptions) -> np.ndarray:
    time = rows.names[options.time]
    cells = rows.columns[time].cells
    return (cells.numbers(time) if cells.kind(time) == "number" else cells.clock(time)).values


def _need_values(rows: Rows, target: str, count: int, noun: str) -> None:
    if count < 4:
        raise InputError(
            f"{rows.name}, column {target!r} has {counted(count, noun)}. Give 4 or more, beside a "
            "column of times."
        )


def _refuse_stray_end(
    rows: Rows, options: ForecastOptions, periods: Periods, known: np.ndarray
) -> None:
    """A last time far beyond all the others is a slip, and the forecast would start from it.

    Among several series, so is one row after a silence much longer than any other.
    """
    if len(known) < 12:
        return
    time = rows.names[options.time]
    coded, gaps = rows.columns[time], np.diff(known)
    is_stray = gaps[-1] > gaps[:-1].sum()
    if rows.series_count > 1 and gaps[-1] > 3 * gaps[:-1].max() + 3:
        is_stray |= np.count_nonzero((periods.steps == known[-1])[coded.codes]) == 1
    if is_stray:
        cells, cell = coded.cells, int(np.argmax(periods.steps == known[-1]))
        raise InputError(
            f"{cells.where(cell, time)}: {cells.text(time)[cell]} is far later than every other "
            "time. Correct it, or remove its rows."
        )


def _check_size(rows: Rows, periods: int, ahead: int) -> None:
    count = rows.series_count
    if count * periods > _MOST_CELLS or count * ahead > _MOST_FORECASTS:
        raise InputError(
            f"{rows.name} has {count:,} series of {periods - ahead:,} periods, with {ahead:,} to "
            f"forecast. The limits are {_MOST_CELLS:,} values and {_MOST_FORECASTS:,} forecasts. "
            "Check --by, use longer periods with --every, or forecast the series in parts."
        )


def _add_up(panel: Panel, options: ForecastOptions) -> np.ndarray:
    """Fill the panel's values, and return which cells have a row, even a blank one."""
    rows, flat = panel.rows, panel.values.reshape(-1)
    has_row, counts = np.zeros(len(flat), bool), np.zeros(len(flat), np.uint32)
    for chosen, cells in panel.placement.cells(panel.values.shape[1]):
        has_row[cells] = True
        values = rows.values[chosen].astype(float)
        is_known = ~np.isnan(values)
        np.add.at(flat, cells[is_known], values[is_known])
        np.add.at(counts, cells[is_known], np.uint32(1))
    flat[counts == 0] = np.nan
    if not panel.placement.added and counts.max() > 1:
        _settle_repeats(panel, counts, options)
    return has_row.reshape(panel.values.shape)


def _settle_repeats(panel: Panel, counts: np.ndarray, options: ForecastOptions) -> None:
    """A time that comes twice is an error, unless it is in a few of many series, or is the hour
    that comes twice when the clocks go back."""
    width, flat = panel.values.shape[1], panel.values.reshape(-1)
    repeated = np.flatnonzero(counts > 1)
    flat[repeated] /= counts[repeated]
    if panel.calendar.length <= 3600 and panel.calendar.clock.local:
        since_sunday = (panel.calendar.wall(panel.steps[repeated % width]) - 3 * DAY) % (7 * DAY)
        repeated = repeated[(since_sunday >= 4 * 3600) | (counts[repeated] > 2)]
    faulty, firsts = np.unique(repeated // width, return_index=True)
    if len(faulty) > len(panel.values) / 2:
        same = [chosen[cells == repeated[0]] for chosen, cells in panel.placement.cells(width)]
        earlier, later = np.sort(np.concatenate(same))[:2]
        raise refuse_repeat(panel.rows, options, earlier, later)
    for series, cell in zip(faulty, repeated[firsts], strict=True):
        panel.notes[int(series)].append(
            f"{panel.times[int(cell % width)]} has several rows. Such periods got their rows' mean."
        )


def _settle_absent_rows(panel: Panel, has_row: np.ndarray, options: ForecastOptions) -> None:
    values = panel.values
    begun = np.logical_or.accumulate(has_row, axis=1)
    inside = begun & ~has_row & np.logical_or.accumulate(has_row[:, ::-1], axis=1)[:, ::-1]
    if options.missing is not None:
        panel.absent_is_zero = options.missing == "zero"
    else:
        panel.absent_is_zero = panel.placement.added or absent_means_zero(
            values, inside, panel.rows.name
        )
    _settle_returns(panel)
    if panel.absent_is_zero:
        absent = np.logical_and(begun, ~has_row, out=begun)
        is_closed = closed_periods(has_row.sum(axis=0), panel.placement.row_counts(values.shape[1]))
        if idle := int(np.count_nonzero(is_closed)):
            absent[:, is_closed] = False
            panel.sentences.append(f"Periods without any row were taken as closed: {idle:,}.")
        values[absent] = 0
        if zeros := np.count_nonzero(absent):
            panel.sentences.append(
                f"Periods without a row were taken as 0: {zeros:,}. If they are not known, give "
                "--missing unknown."
            )
    elif gaps := int(np.maximum(panel.stops - panel.starts, 0).sum() - panel.counts.sum()):
        panel.sentences.append(
            f"Periods without a value were treated as unknown, not as 0: {gaps:,}."
        )


def _settle_returns(panel: Panel) -> None:
    """A few negative values among sales are returns. Sales have zeros, or rows only when not 0.

    Amounts, such as a profit or a cash flow, may be truly negative. They stay so in a series where
    that is common.
    """
    values = panel.values
    is_return = values < 0
    others = np.count_nonzero(values > 0 if panel.absent_is_zero else values == 0)
    if not 0 < np.count_nonzero(is_return) < 0.2 * others:
        return
    if (values[is_return] % 1).any():
        negatives = is_return.sum(axis=1)
        is_return[negatives > np.maximum(0.05 * (values > 0).sum(axis=1), 1)] = False
    values[is_return] = 0
    if returns := np.count_nonzero(is_return):
        panel.sentences.append(f"Periods with more returns than sales count as 0: {returns:,}.")


def _settle_ends(panel: Panel, options: ForecastOptions) -> None:
    """Series share the coming periods, unless they are a collection that ends at many times."""
    has_values = panel.counts > 0
    is_early = has_values & (panel.stops < panel.ends)
    share = is_early.sum() / has_values.sum()
    is_collection = panel.calendar.unit == "number" or share > 0.5
    is_collection |= share > 0.25 and is_early.sum() >= 20
    # A shop's items stop at any time, but no other end is as common as the table's.
    is_commonest = np.bincount(panel.stops[has_values]).argmax() == panel.values.shape[1]
    if is_commonest and panel.calendar.unit != "number" and panel.is_whole.all():
        is_collection = False
    if share and is_collection and options.lead_time is None:
        panel.ends[has_values] = panel.stops[has_values]
        panel.sentences.append("The series end at different times, and each goes on from its own.")
