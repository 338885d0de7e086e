"""Which period each row belongs to, and whether rows are periods or transactions to add up."""

from dataclasses import dataclass

import numpy as np

from weighup.errors import InputError
from weighup.tasks.forecasting.calendar import DAY, Calendar, UnevenTimes
from weighup.tasks.forecasting.clock import Clock
from weighup.tasks.forecasting.options import ForecastOptions
from weighup.tasks.forecasting.rows import Rows

_SAMPLE = 200_000  # rows, from whole series, by which to tell transactions
_WEEKS = 6  # earlier ones, with whose same weekday a last day is compared
_BUSY = 20  # rows in each of those days, so that under half as many is no chance


@dataclass(frozen=True, eq=False)
class Periods:
    """`steps` has the step of each distinct time. If rows are `added` up, a last period that has
    not ended is `unfinished`, and so is a first one that began before the table did."""

    calendar: Calendar
    steps: np.ndarray
    added: bool
    unfinished: tuple[int, ...] = ()

    @classmethod
    def of(cls, rows: Rows, options: ForecastOptions) -> "Periods":
        """Unless `every` says so, only small counts at ragged times are taken for transactions."""
        time = rows.names[options.time]
        cells = rows.columns[time].cells
        if options.every:
            return cls._added(options.every, rows, options)
        sample = np.flatnonzero(rows.series <= rows.series_count * _SAMPLE // len(rows.series))
        sample = sample[~np.isnan(rows.values[sample])]
        values = rows.values[sample]
        are_sales = len(values) and not (values % 1).any()
        are_sales = are_sales and np.mean(values <= 0) < 0.2 and np.mean(values == 1) > 0.02
        try:
            calendar, steps = Calendar.of(cells, time, options.zone)
        except UnevenTimes as error:
            if are_sales and error.share > 0.2 and cells.kind(time) == "date":
                return cls._added("day", rows, options)
            raise
        own_steps = steps[rows.columns[time].codes[sample]]
        filled = len(np.unique(own_steps)) / (np.ptp(own_steps) + 1) if len(sample) else 1
        if are_sales and calendar.length < 900 and filled < 0.25:
            return cls._added("day", rows, options)  # a till's minutes, most of which have no sale
        cell = rows.series[sample].astype(np.int64) * (steps.max() + 1) + own_steps
        if not (are_sales and _are_ragged(cell, values)):
            return cls(calendar, steps, False)
        return cls(calendar, steps, True, _day_under_way(calendar, steps, rows, time))

    @classmethod
    def _added(cls, period: str, rows: Rows, options: ForecastOptions) -> "Periods":
        time = rows.names[options.time]
        coded = rows.columns[time]
        calendar, steps = Calendar.every(
            period, coded.cells, time, options.zone, options.week_starts
        )
        if coded.cells.kind(time) != "date":
            return cls(calendar, steps, True)
        has_value = np.zeros(len(steps), bool)
        has_value[coded.codes[~np.isnan(rows.values)]] = True
        seconds = Clock.of(coded.cells, time, options.zone, calendar.clock.local)[1][has_value]
        if period == "hour" and not (coded.cells.clock(time).values % DAY).any():
            raise InputError(
                f"{rows.name}, column {time!r} has no times of day by which to add up each hour. "
                "Put the date and the time in one column, or give --every day."
            )
        own = steps[has_value]
        starts, ends = (calendar.starts(own + k) for k in (0, 1))
        unfinished = [
            int(step)
            for step, margins in ((own.min(), seconds - starts), (own.max(), ends - seconds))
            if _is_cut_short(step, own, margins, calendar.length)
        ]
        unfinished += _day_under_way(calendar, steps, rows, time)
        return cls(calendar, steps, True, tuple(dict.fromkeys(unfinished)))


def _day_under_way(calendar: Calendar, steps: np.ndarray, rows: Rows, time: str) -> tuple[int, ...]:
    """The last day, if it has under half the rows of any recent day of its weekday.

    That is all that shows of an export made during the day, if it has dates without times.
    """
    if calendar.length != DAY:
        return ()
    codes = rows.columns[time].codes
    by_time = np.zeros(len(steps))
    for part in rows.slices():
        by_time += np.bincount(codes[part][~np.isnan(rows.values[part])], minlength=len(steps))
    counts = np.trim_zeros(np.bincount(steps, by_time), "b")
    earlier = counts[-8::-7]
    earlier = earlier[earlier > 0][:_WEEKS]
    if len(earlier) < 3 or earlier.min() < _BUSY or counts[-1] >= earlier.min() / 2:
        return ()
    return (len(counts) - 1,)


def _are_ragged(cells: np.ndarray, values: np.ndarray) -> bool:
    """Whether periods have rows in varying numbers, and not by a slip or for a forgotten `by`."""
    places, counts = np.unique(cells, return_inverse=True, return_counts=True)[1:]
    if np.count_nonzero(counts > 1) < max(0.02 * len(counts), 5):
        return False
    means = np.bincount(places, values) / counts
    are_copies = (values == means[places]).all() and np.mean(values == 1) < 0.8
    return not are_copies and np.bincount(counts)[2:].max() < 0.9 * len(counts)


def _is_cut_short(step: int, steps: np.ndarray, margins: np.ndarray, length: float) -> bool:
    """Whether a period's rows keep further from its edge than the other periods' do."""
    nearest = np.full(steps.max() + 1, np.inf)
    np.minimum.at(nearest, steps, margins)
    others = np.delete(nearest, step)
    others = others[np.isfinite(others)]
    if len(others) < 3:
        return False
    usual = np.median(others) + min(0.1 * length, 0.9 * DAY)
    return bool(nearest[step] > max(np.quantile(others, 0.9), usual))


def refuse_repeat(rows: Rows, options: ForecastOptions, earlier: int, later: int) -> InputError:
    time = rows.names[options.time]
    coded = rows.columns[time]
    written = coded.cells.text(time)[int(coded.codes[later])]
    (file, line), (first_file, first_line) = rows.line(later), rows.line(earlier)
    place = f"row {first_line}" if first_file == file else f"row {first_line} of {first_file}"
    return InputError(
        f"{file}, row {line}, column {time!r}: {written} is also in {place}. If the rows are of "
        "different series, name the columns that tell them apart with --by. To add them up, give "
        "--every day, or a longer period. Or else remove one."
    )
