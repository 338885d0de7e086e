"""One aggregation's running state: a ledger for each key, kept up as rows and outcomes arrive."""

import math
from collections import deque

import numpy as np

from weighup.history import aggregates, partitions
from weighup.history.aggregates import MARK, TIME, accumulate, describe, first_place, lines_below
from weighup.history.recipe import Aggregation
from weighup.history.times import Delay
from weighup.numerics.jit import jit_exact

#: A line's mark: it came with the past, so a case may yet turn out to be that very row; or not.
_FROM_PAST, _ADDED = 0.0, 1.0
#: The clock is the earliest of so many rows in a row, so that one wrong date cannot move it.
_RECENT = 64


class Ledgers:
    """Rows are kept for twice the reach, so that a case may be late by as much as the reach."""

    def __init__(self, aggregation: Aggregation, delay: Delay | None) -> None:
        self.delay = delay if aggregation.reads_outcomes else None
        self.reach = aggregation.reach(delay)
        #: Rows before this time may have been dropped.
        self.horizon = -math.inf
        self.loaded_until = -math.inf
        #: Each key's ledger, which has room to spare, and its number of lines.
        self.of_key: dict[int, tuple[np.ndarray, int]] = {}

        self._is_dated = aggregation.scale is not None
        self._is_outcome = [each.is_outcome for each in aggregation.quantities]
        self._arguments = tuple(np.array(each) for each in aggregation.arguments)
        self._empty = np.empty((0, aggregates.line_width(len(aggregation.quantities)))), 0
        self._own = np.empty(len(aggregation.quantities))
        self._bounds = np.zeros(2 + len(self._arguments[0]), np.int64)
        self._out = np.empty(len(aggregation.features), np.float32)
        self._to_sweep: deque[int] = deque()
        self._recent: list[float] = []

    def load(self, records: np.ndarray) -> None:
        """Take all the records of some keys."""
        records = records[records[:, partitions.TIME] >= self.horizon]
        order, ends = partitions.by_key_and_time(records)
        records = records[order]
        lines = np.full((len(records), self._empty[0].shape[1]), _FROM_PAST)
        lines[:, TIME] = records[:, partitions.TIME]
        lines[:, aggregates.line_width(0) :: 3] = records[:, partitions.FIRST_VALUE :]
        _accumulate_each(lines, ends)
        codes = records.view(np.int64)[ends[:-1], partitions.KEY].tolist()
        for code, start, stop in zip(codes, ends[:-1].tolist(), ends[1:].tolist(), strict=True):
            self.of_key[code] = lines[start:stop], stop - start
        self._to_sweep.extend(codes)
        self.loaded_until = float(lines[:, TIME].max(initial=self.loaded_until))

    def describe(self, code: int, time: float, values: list[float]) -> list[float]:
        """The features of a case that has these `values` of the quantities."""
        ledger, lines = self.of_key.get(code, self._empty)
        cutoff = self.delay.cutoff(time) if self.delay else time
        self._own[:] = values
        describe(ledger, lines, time, cutoff, self._own, *self._arguments, self._bounds, self._out)
        return self._out.tolist()

    def add(self, code: int, time: float, values: list[float]) -> None:
        """A row that the loaded past already has counts once."""
        if time < self.horizon:
            return
        ledger, lines = self.of_key.get(code, self._empty)
        if time <= self.loaded_until and self._is_dated:
            for line in self._lines_like(ledger, lines, time, values):
                if ledger[line, MARK] == _FROM_PAST:
                    ledger[line, MARK] = _ADDED
                    self._write_outcome(ledger, lines, line, values)
                    return
        if lines == len(ledger):
            if not lines:
                self._to_sweep.append(code)
            ledger, lines = self._with_room(ledger)
        self._own[:] = values
        _insert(ledger, lines, time, self._own)
        self.of_key[code] = ledger, lines + 1
        if self._is_dated:
            self._move_on(time)

    def line_for_outcome(self, code: int, time: float, values: list[float]) -> int | None:
        """The line of the row whose outcome this is, or None if there is no such row.

        Rows may be alike in all else. One without an outcome goes first. Then a report of the usual
        outcome is taken to confirm a row that has it, and any other to correct one that has not.
        """
        ledger, lines = self.of_key.get(code, self._empty)
        alike = self._lines_like(ledger, lines, time, values)
        places = [first_place(k) for k, is_outcome in enumerate(self._is_outcome) if is_outcome]
        outcome = [values[k] for k, is_outcome in enumerate(self._is_outcome) if is_outcome]

        def rank(line: int) -> int:
            held = ledger[line, places].tolist()
            if math.isnan(held[0]):
                return 0
            return 1 if (held == outcome) != any(outcome) else 2

        return min(alike, key=rank, default=None)

    def set_outcome(self, code: int, line: int, values: list[float]) -> None:
        self._write_outcome(*self.of_key[code], line, values)

    def _write_outcome(
        self, ledger: np.ndarray, lines: int, line: int, values: list[float]
    ) -> None:
        for quantity, value in enumerate(values):
            if self._is_outcome[quantity] and not math.isnan(value):
                ledger[line, first_place(quantity)] = value
        accumulate(ledger, line, lines)

    def _lines_like(
        self, ledger: np.ndarray, lines: int, time: float, values: list[float]
    ) -> list[int]:
        """Those with this time and these inputs, in single precision as in a table."""
        start, stop = ledger[:lines, TIME].searchsorted([time, math.nextafter(time, math.inf)])
        alike = np.ones(stop - start, bool)
        for quantity, value in enumerate(values):
            if not self._is_outcome[quantity]:
                held = ledger[start:stop, first_place(quantity)].astype(np.float32)
                alike &= np.isnan(held) if math.isnan(value) else held == np.float32(value)
        return (start + np.flatnonzero(alike)).tolist()

    def _with_room(self, full: np.ndarray) -> tuple[np.ndarray, int]:
        """A larger ledger without the expired lines, but for the last, which has their totals."""
        expired = lines_below(full, TIME, len(full), self.horizon, 0)
        kept = full[max(expired - 1, 0) :]
        ledger = np.empty((len(kept) + len(kept) // 2 + 2, full.shape[1]))
        ledger[: len(kept)] = kept
        return ledger, len(kept)

    def _move_on(self, time: float) -> None:
        """Now and then, advance the horizon and drop some of the keys that it has passed."""
        self._recent.append(time)
        if len(self._recent) < _RECENT:
            return
        self.horizon = max(self.horizon, min(self._recent) - 2 * self.reach)
        self._recent.clear()
        for _ in range(min(2 * _RECENT, len(self._to_sweep))):
            code = self._to_sweep.popleft()
            ledger, lines = self.of_key[code]
            if ledger[lines - 1, TIME] < self.horizon:
                del self.of_key[code]
            else:
                self._to_sweep.append(code)


@jit_exact
def _accumulate_each(lines: np.ndarray, ends: np.ndarray) -> None:
    for key in range(len(ends) - 1):
        accumulate(lines[ends[key] : ends[key + 1]], 0, ends[key + 1] - ends[key])


@jit_exact
def _insert(ledger: np.ndarray, lines: int, time: float, values: np.ndarray) -> None:
    """Put a row after all that are not later. The ledger must have room."""
    line = lines
    while line and ledger[line - 1, TIME] > time:
        for place in range(ledger.shape[1]):
            ledger[line, place] = ledger[line - 1, place]
        line -= 1
    ledger[line, TIME] = time
    ledger[line, MARK] = _ADDED
    for quantity in range(len(values)):
        ledger[line, first_place(quantity)] = values[quantity]
    accumulate(ledger, line, lines + 1)
