"""The past of single cases: loaded once, and then kept up by each case and each late outcome."""

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from weighup.data.names import find_name
from weighup.data.table import Spelling
from weighup.errors import InputError
from weighup.history import coverage
from weighup.history.coverage import Timeline
from weighup.history.ledgers import Ledgers
from weighup.history.recipe import (
    STALE,
    UNDATED_CASE,
    UNDATED_ROW,
    UNPLACED,
    Aggregation,
    HistoryRecipe,
)
from weighup.history.spool import Spool
from weighup.history.stage import Sources
from weighup.history.times import Timescale, present, refuse_mixed_zones, zoning_of_cell

Answer = TypeVar("Answer")
Case = Mapping[str, Any]
#: A row as one aggregation reads it: its key's code if it has one, its time, and its quantities.
Row = tuple[int | None, float, list[float]]

_MOST_LAYOUTS = 256
_MOST_LOADED = 2_000_000  # rows, beyond which those too old for any new case are not even loaded


class Feed:
    """One aggregation's ledgers, and how up to date they are."""

    def __init__(self, aggregation: Aggregation, recipe: HistoryRecipe, loaded: Timeline) -> None:
        self.aggregation = aggregation
        self.ledgers = Ledgers(aggregation, recipe.delay)
        self.loaded = loaded
        self.names = [feature.name for feature in aggregation.features]
        self.blanks = [math.nan] * len(aggregation.quantities)
        self.outcomes = [k for k, each in enumerate(aggregation.quantities) if each.is_outcome]
        self.newest, self.newest_outcome = loaded.last, loaded.last_outcome
        self._delay = recipe.delay
        self._has_added = self._is_checked = False
        self._pause = self._long_pause = self._outcome_pause = math.inf
        if aggregation.scale:
            self._pause = self._long_pause = coverage.allowed_pause(
                aggregation, self._delay, loaded
            )
            self._outcome_pause = coverage.allowed_outcome_pause(aggregation, self._delay, loaded)
            if aggregation.join is None:  # the cases themselves show that the log is being kept up
                self._long_pause = max(self._pause, self.ledgers.reach / 4)

    def describe(self, row: Row, checked: bool) -> list[float]:
        code, time, values = row
        if code is None or time != time:
            return [UNPLACED] * len(self.names)
        scale = self.aggregation.scale
        if scale and time - self.ledgers.reach < self.ledgers.horizon:
            raise InputError(
                f"The case is of {scale.show(time)}, and the rows before it have been dropped, as "
                "the latest cases are much later. Decide it in a table, with its own past."
            )
        features = self.ledgers.describe(code, time, values)
        if not checked or not scale:
            return features
        is_overdue = time - self.newest > self._pause
        if not self._is_checked or (is_overdue and not self._has_added):
            self._check(time)
        if time - self.newest > self._long_pause:
            return [STALE] * len(features)
        if self.outcomes and self._delay and self._lacks_outcomes(self._delay.cutoff(time)):
            delayed = map(self.aggregation.is_delayed, self.aggregation.features)
            return [STALE if late else value for value, late in zip(features, delayed, strict=True)]
        return features

    def _lacks_outcomes(self, cutoff: float) -> bool:
        return cutoff >= self.loaded.first and cutoff - self.newest_outcome > self._outcome_pause

    def _check(self, time: float) -> None:
        """As a table would be. Rows that were added since the past take up where it ends."""
        loaded = self.loaded
        if self._has_added:
            time = min(time, loaded.last) if loaded.rows else time
            loaded = replace(loaded, last_outcome=math.inf)
        tick = coverage.tick_of(self.aggregation)
        case = Timeline.empty("the case").with_times(np.array([time]), tick, self.newest_outcome)
        coverage.require_covered(self.aggregation, self._delay, loaded, case)
        self._is_checked = True

    def add(self, row: Row) -> None:
        code, time, values = row
        if time != time:
            return
        if code is not None:
            self.ledgers.add(code, time, values)
        self._has_added = True
        self.newest = max(self.newest, time)
        self.note_outcome(row)

    def note_outcome(self, row: Row) -> None:
        _, time, values = row
        if self.outcomes and not math.isnan(values[self.outcomes[0]]):
            self.newest_outcome = max(self.newest_outcome, time)


class RunningHistory:
    """The earlier rows that single cases are described by. `Advisor.load_past` makes one.

    It is safe from many threads, and needs no Polars for plain values. Rows too old to count are
    dropped as cases come. `end` is the time of the last row that was loaded.
    """

    def __init__(self, recipe: HistoryRecipe, sources: Sources, allow_shift: bool = False) -> None:
        self.recipe = recipe
        self._checked = not allow_shift
        self._lookups = sources.lookups
        self._joins = [(join.keys, join.time) for join in sources.joins]
        self._feeds = _loaded(recipe, sources)
        self._layouts: dict[tuple, dict[str, Any]] = {}
        self._lock = threading.Lock()
        dated = [feed for feed in self._feeds if feed.aggregation.scale]
        self.end = max((feed.loaded.last for feed in dated), default=-math.inf)
        self._zonings = {key: file for feed in dated for key, file in feed.loaded.zonings.items()}
        for feed in dated:
            coverage.require_one_clock(feed.aggregation, [each.loaded for each in dated])
        for feed in self._feeds if self._checked else []:
            coverage.require_usual_contents(feed.aggregation, feed.loaded)
        self._needs_time = bool(dated)
        for lookup in self._lookups.values():
            lookup.names, lookup.rows  # noqa: B018 (made now, while Polars may still be used)

    def stamped(self, case: Case, when: Any = None) -> Case:
        """The `case` with its time: `when` if that is given, else its own, else the present."""
        if type(case) is not dict and not hasattr(case, "keys"):
            raise InputError("A case is a dict from each column's name to its value.")
        if not self._needs_time:
            return case
        name = str(self.recipe.time)
        own = self._key_in(case, self._layout(case), name)
        if when is None:
            if own is not None:
                return case
            if not (self.recipe.scale and self.recipe.scale.dated):
                raise InputError(f"The case has no {name!r}, which says when it is. Add it.")
            when = present(next(iter(self._zonings), "none"))
        return {**case, name if own is None else own: when}

    def describe(self, case: Case) -> dict[str, Any]:
        """The derived cells of a `case`, which must have its time. It is not remembered."""
        return self._describe(case)[0]

    def answer(self, case: Case, decide: Callable[[Case], Answer], remember: bool = True) -> Answer:
        """`decide` the `case` with its derived cells. If that succeeds, `remember` it."""
        derived, rows = self._describe(case)
        answer = decide({**case, **derived})
        if remember:
            self._add(rows)
        return answer

    def add(self, case: Case) -> None:
        """Remember a `case`, which must have its time, without deciding it."""
        self._add(self._read_case(case)[1])

    def add_outcome(self, case: Case) -> None:
        """Take a late outcome. The `case` is as it was decided, with the target filled in.

        The outcome counts once it is `known_after` old, as in a table.
        """
        rows = zip(self._feeds, self._read_case(case)[1], strict=True)
        waiting = [
            (feed, row) for feed, row in rows if feed.outcomes and feed.aggregation.join is None
        ]
        with self._lock:
            found = []
            for feed, (code, time, values) in waiting:
                if math.isnan(values[feed.outcomes[0]]):
                    name = feed.aggregation.quantities[feed.outcomes[0]].column
                    raise InputError(f"The case has no outcome in {name!r}. Fill it in.")
                if code is None or not time >= feed.ledgers.horizon:
                    continue
                if (line := feed.ledgers.line_for_outcome(code, time, values)) is None:
                    raise InputError(
                        f"No earlier case has this one's {feed.aggregation.key.label}, time and "
                        "amounts. Give the case as it was decided, with its outcome added."
                    )
                found.append((feed, code, line, values))
            for feed, code, line, values in found:
                feed.ledgers.set_outcome(code, line, values)
            for feed, row in waiting:
                feed.note_outcome(row)

    def add_row(self, row: Case, join: int = 0) -> None:
        """Take a new `row` of a joined table. `join` is that table's position, from 0."""
        if join not in range(len(self._joins)) or join in self._lookups:
            raise InputError(
                f"Join {join} is no table of many rows for each key. Load the past again to "
                "change a table that is looked up."
            )
        keys, time = self._joins[join]
        spelling = self.recipe.joins[join].spelling
        layout = self._layout(row)
        feeds = [feed for feed in self._feeds if feed.aggregation.join == join]
        read = []
        for feed in feeds:
            each = feed.aggregation
            code = each.key.read_cells([self._cell(row, layout, name) for name in keys], spelling)
            moment = UNDATED_ROW
            if each.scale and time:
                moment = self._time(self._cell(row, layout, time), time, each.scale, spelling)
            read.append((code, moment, self._values(row, layout, each, spelling)))
        with self._lock:
            for feed, own in zip(feeds, read, strict=True):
                feed.add(own)

    def _describe(self, case: Case) -> tuple[dict[str, Any], list[Row]]:
        derived, rows = self._read_case(case)
        with self._lock:
            for feed, row in zip(self._feeds, rows, strict=True):
                derived.update(zip(feed.names, feed.describe(row, self._checked), strict=True))
        return derived, rows

    def _add(self, rows: list[Row]) -> None:
        with self._lock:
            for feed, row in zip(self._feeds, rows, strict=True):
                if feed.aggregation.join is None:
                    feed.add(row)

    def _read_case(self, case: Case) -> tuple[dict[str, Any], list[Row]]:
        """The cells that are looked up for it, and the case as each aggregation reads it."""
        recipe = self.recipe
        found: dict[str, Any] = {}
        for lookup in self._lookups.values():
            layout = self._layout(case)
            keys = [self._cell(case, layout, name) for name in lookup.key.columns]
            code = lookup.key.read_cells(keys, recipe.spelling)
            cells = lookup.rows.get(code) or [None] * len(lookup.names)  # type: ignore[arg-type]
            found.update(zip(lookup.names, cells, strict=True))
            case = {**case, **found}

        layout = self._layout(case)
        times: dict[bool, float] = {}
        rows = []
        for feed in self._feeds:
            each = feed.aggregation
            keys = [self._cell(case, layout, name) for name in each.key.columns]
            code = each.key.read_cells(keys, recipe.spelling)
            time = UNDATED_CASE
            if scale := each.scale:
                if scale.by_day not in times:
                    name = str(recipe.time)
                    cell = self._cell(case, layout, name)
                    times[scale.by_day] = self._time(cell, name, scale, recipe.spelling)
                time = times[scale.by_day]
            is_own = each.join is None
            values = self._values(case, layout, each, recipe.spelling) if is_own else feed.blanks
            rows.append((code, time, values))
        return found, rows

    def _time(self, cell: Any, name: str, scale: Timescale, spelling: Spelling) -> float:
        time = scale.read_cell(cell, name, spelling)
        if scale.dated and not scale.by_day and time == time:
            zoning = zoning_of_cell(cell, name, spelling)
            if zoning == "offset" and "none" in self._zonings:
                raise refuse_mixed_zones("the case", self._zonings["none"])
            if zoning == "none" and "offset" in self._zonings:
                raise refuse_mixed_zones(self._zonings["offset"], "the case")
        return time if math.isfinite(time) else math.nan

    def _values(
        self, row: Case, layout: dict[str, Any], aggregation: Aggregation, spelling: Spelling
    ) -> list[float]:
        values = []
        for quantity in aggregation.quantities:
            if quantity.is_outcome and self._key_in(row, layout, quantity.column) is None:
                values.append(math.nan)
            else:
                values.append(
                    quantity.read_cell(self._cell(row, layout, quantity.column), spelling)
                )
        return values

    def _layout(self, case: Case) -> dict[str, Any]:
        """For this set of keys, the case's own key for each name that has been asked for so far."""
        keys = tuple(case.keys())
        if (layout := self._layouts.get(keys)) is None:
            if len(self._layouts) >= _MOST_LAYOUTS:
                self._layouts = {}
            layout = self._layouts[keys] = {}
        return layout

    def _key_in(self, case: Case, layout: dict[str, Any], name: str) -> Any:
        if name not in layout:
            keys = {str(key): key for key in case.keys()}  # noqa: SIM118 (it may be a series)
            layout[name] = keys.get(find_name(name, list(keys)))  # type: ignore[arg-type]
        return layout[name]

    def _cell(self, case: Case, layout: dict[str, Any], name: str) -> Any:
        key = layout.get(name) or self._key_in(case, layout, name)
        if key is None:
            raise InputError(
                f"The case has no {name!r}, which the model describes cases by. Add it, as null if "
                "it is unknown."
            )
        return case[key]


def _loaded(recipe: HistoryRecipe, sources: Sources) -> list[Feed]:
    feeds = []
    partitions = sources.partitions_with()
    with Spool() as spool:
        records = sources.records(recipe, partitions, spool)
        for aggregation in recipe.aggregations:
            timeline = records[aggregation].timelines[aggregation]
            feed = Feed(aggregation, recipe, timeline)
            if aggregation.scale and timeline.rows > _MOST_LOADED:
                nearly_last = timeline.counts.cumsum().searchsorted(0.99 * timeline.rows)
                feed.ledgers.horizon = timeline.ticks[nearly_last] - 2 * feed.ledgers.reach
            pieces = records[aggregation].pieces.pop(aggregation)
            for partition in range(partitions):
                feed.ledgers.load(np.concatenate([piece.part(partition) for piece in pieces]))
            feeds.append(feed)
    return feeds
