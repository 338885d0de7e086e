"""Reading a table's pieces as records, and noting how the rows lie in time."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from weighup.data.pieces import Pieces
from weighup.data.table import Spelling, Table
from weighup.history.contents import Contents
from weighup.history.coverage import Timeline, tick_of
from weighup.history.lookup import Lookup
from weighup.history.partitions import Dealt
from weighup.history.recipe import UNDATED_CASE, UNDATED_ROW, Aggregation
from weighup.history.spool import Spool
from weighup.history.times import are_midnights, zoning_of
from weighup.numerics.threads import in_parallel


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads one table for some aggregations. Workers get it, so it holds no large table.

    The table has the `role` of the cases, of their past, or of a joined table. `time` names its
    time column, and `keys` its key columns if it is a joined one.
    """

    aggregations: list[Aggregation]
    role: Literal["cases", "past", "joined"]
    time: str | None
    spelling: Spelling
    partitions: int
    keys: list[str] = field(default_factory=list)
    #: Whether to note what the rows hold.
    surveys: bool = True

    def read(self, table: Table) -> list[tuple[Dealt, Timeline]]:
        table = replace(table, assumed=self.spelling)
        time = None
        if self.time and any(each.scale for each in self.aggregations):
            (time,) = table.require([self.time], "says when each row was")
        scales = {each.scale for each in self.aggregations if each.scale}
        times = {scale: scale.read(table, time or "") for scale in scales}
        written = Timeline.empty(table.name)
        if time and any(scale.dated for scale in scales):
            has_hours = not are_midnights(table.clock(time).values)
            zonings = {zoning_of(table, time): table.name} if len(table) else {}
            written = replace(written, has_hours=has_hours, zonings=zonings)

        def of(aggregation: Aggregation) -> tuple[Dealt, Timeline]:
            undated = UNDATED_CASE if self.role == "cases" else UNDATED_ROW
            own = times[aggregation.scale] if aggregation.scale else np.full(len(table), undated)
            return self._records(table, aggregation, own, written)

        return list(in_parallel(of, self.aggregations))

    def _records(
        self, table: Table, aggregation: Aggregation, times: np.ndarray, written: Timeline
    ) -> tuple[Dealt, Timeline]:
        key = aggregation.key
        codes, known = key.read(
            table, table.require(self.keys or key.columns, "rows are matched on")
        )
        values = np.full((len(aggregation.quantities), len(table)), np.nan)
        last_outcome = -np.inf
        if self.role != "cases" or aggregation.join is None:
            for place, quantity in enumerate(aggregation.quantities):
                if quantity.is_outcome and self.role == "cases" and not table.find(quantity.column):
                    continue
                (name,) = table.require([quantity.column], "the model describes cases by")
                values[place] = quantity.read(table, name)
                if quantity.is_outcome:
                    is_given = ~np.isnan(values[place]) & ~np.isnan(times)
                    last_outcome = times.max(initial=last_outcome, where=is_given)
        timeline = written.with_times(times, tick_of(aggregation), float(last_outcome))
        if not known.all():
            times = np.where(known, times, np.nan)
        if self.surveys:
            timeline = replace(timeline, contents=Contents.of(codes, times, values))
        return Dealt.of(codes, times, values, self.partitions), timeline


@dataclass(frozen=True, eq=False)
class Records:
    """A whole table, for each of a reader's aggregations: its `pieces`, and its timeline."""

    pieces: dict[Aggregation, list[Dealt]]
    timelines: dict[Aggregation, Timeline]
    rows: int
    #: How many of the rows each look-up found.
    found: list[int]

    @classmethod
    def of(
        cls, pieces: Pieces, reader: Reader, spool: Spool, lookups: list[Lookup] | None = None
    ) -> "Records":
        dealt: dict[Aggregation, list[Dealt]] = {each: [] for each in reader.aggregations}
        timelines: dict[Aggregation, list[Timeline]] = {each: [] for each in reader.aggregations}
        rows, found = 0, np.zeros(len(lookups or ()), int)
        for size, own_found, read in pieces.map(partial(_read_piece, reader, lookups or [])):
            rows += size
            found += np.array(own_found, int)
            for aggregation, (records, timeline) in zip(reader.aggregations, read, strict=True):
                dealt[aggregation].append(records.kept_in(spool, reader.role == "cases"))
                timelines[aggregation].append(timeline)
        whole = {each: Timeline.joined(parts, pieces.name) for each, parts in timelines.items()}
        return cls(dealt, whole, rows, found.tolist())


def _read_piece(
    reader: Reader, lookups: list[Lookup], table: Table, number: int
) -> tuple[int, list[int], list[tuple[Dealt, Timeline]]]:
    found = [int((lookup.places(table) >= 0).sum()) for lookup in lookups]
    return len(table), found, reader.read(table)
