"""Whether the earlier rows are all there. Missing ones would pass for a quiet spell."""

from dataclasses import dataclass, field, replace

import numpy as np

from weighup.errors import InputError
from weighup.history.contents import Contents
from weighup.history.recipe import Aggregation
from weighup.history.times import DAY, Delay, Zoning, refuse_mixed_zones

_WAIVER = "If the rows are all as they should be, go on with --allow-shift."
_FEWEST_MIDNIGHTS = 5  # rows, for a table to have lost its times of day
_FEWEST_EXPECTED = 15  # matches, for their absence to mean something


@dataclass(frozen=True, eq=False)
class Timeline:
    """When a table has rows: how many there are in each short stretch of time that has any."""

    name: str
    #: The start of each such stretch, in order.
    ticks: np.ndarray
    counts: np.ndarray
    first: float = np.inf
    last: float = -np.inf
    #: The time of the latest row that has an outcome.
    last_outcome: float = -np.inf
    has_hours: bool = False
    #: For each way in which its times are zoned, a file that does so.
    zonings: dict[Zoning, str] = field(default_factory=dict)
    #: What its rows hold, unless they are cases that have a past.
    contents: Contents | None = None

    @classmethod
    def empty(cls, name: str) -> "Timeline":
        return cls(name, np.empty(0), np.empty(0))

    def with_times(self, times: np.ndarray, tick: float, last_outcome: float) -> "Timeline":
        first, last = times.min(initial=np.inf), times.max(initial=-np.inf)
        if np.isnan(first) or np.isinf([first, last]).any():
            times = times[np.isfinite(times)]
            first, last = times.min(initial=np.inf), times.max(initial=-np.inf)
        if not len(times):
            return self
        steps = ((times - first) / tick).astype(np.int64)
        if last - first < tick * 10 * len(times):
            counts = np.bincount(steps)
            steps = np.flatnonzero(counts)
            counts = counts[steps]
        else:
            steps, counts = np.unique(steps, return_counts=True)
        ticks = first + steps * tick
        return replace(
            self, ticks=ticks, counts=counts, first=first, last=last, last_outcome=last_outcome
        )

    @classmethod
    def joined(cls, parts: list["Timeline"], name: str) -> "Timeline":
        ticks = np.concatenate([part.ticks for part in parts])
        order = np.argsort(ticks, kind="stable")
        contents = [part.contents for part in parts if part.contents]
        return cls(
            name,
            ticks[order],
            np.concatenate([part.counts for part in parts])[order],
            min(part.first for part in parts),
            max(part.last for part in parts),
            max(part.last_outcome for part in parts),
            any(part.has_hours for part in parts),
            {zoning: file for part in parts for zoning, file in part.zonings.items()},
            Contents.joined(contents) if contents else None,
        )

    @property
    def rows(self) -> int:
        return int(self.counts.sum())


def usual_pause(aggregation: Aggregation) -> float:
    """The longest stretch without a row that is either ordinary, or too short to matter."""
    assert aggregation.pace is not None
    assert aggregation.scale is not None
    slight = min(feature.window for feature in aggregation.features) / 10
    if aggregation.scale.dated:
        slight = min(slight, DAY)
    return max(1.5 * aggregation.pace.pause, slight)


def tick_of(aggregation: Aggregation) -> float:
    return usual_pause(aggregation) / 8 if aggregation.pace else 1.0


def allowed_pause(aggregation: Aggregation, delay: Delay | None, rows: Timeline) -> float:
    """A table of far fewer rows than the fit's, such as one customer's, has longer pauses."""
    assert aggregation.pace is not None
    pause = usual_pause(aggregation)
    span = rows.last - rows.first
    if rows.rows > 1 and rows.rows > span * aggregation.pace.rows_per_unit / 2:
        return pause
    by_chance = 20 * span / (rows.rows - 1) if rows.rows > 1 else np.inf
    return max(pause, min(by_chance, aggregation.reach(delay)))


def allowed_outcome_pause(aggregation: Aggregation, delay: Delay | None, rows: Timeline) -> float:
    """If the table has every row's outcome, they pause as its rows do. Rare ones pause longer."""
    assert aggregation.pace is not None
    return max(allowed_pause(aggregation, delay, rows), 1.5 * aggregation.pace.outcome_pause)


def require_one_clock(aggregation: Aggregation, timelines: list[Timeline]) -> None:
    if aggregation.scale is None or aggregation.scale.by_day:
        return
    zonings = {zoning: file for each in timelines for zoning, file in each.zonings.items()}
    if "offset" in zonings and "none" in zonings:
        raise refuse_mixed_zones(zonings["offset"], zonings["none"])


def require_covered(
    aggregation: Aggregation, delay: Delay | None, rows: Timeline, cases: Timeline
) -> None:
    """Refuse other `rows` that leave out part of the time that the `cases` look back on."""
    if aggregation.scale is None or not cases.rows:
        return
    problem = (
        _without_hours(aggregation, rows)
        or _without_hours(aggregation, cases)
        or _short(aggregation, delay, rows, cases)
        or _hole(aggregation, delay, rows, cases)
        or _thinned(aggregation, rows, cases)
        or _without_outcomes(aggregation, delay, rows, cases)
    )
    if problem:
        raise InputError(f"{problem} {_WAIVER}")


def require_usual_contents(aggregation: Aggregation, rows: Timeline) -> None:
    if rows.contents and (problem := rows.contents.problem(aggregation, rows.name)):
        raise InputError(f"{problem} {_WAIVER}")


def require_matches(name: str, key: str, matched: int, cases: int, usual: float) -> None:
    """Refuse a table that has far fewer of the cases' keys than the fit's had."""
    expected = usual * cases
    if expected >= _FEWEST_EXPECTED and matched < expected / 5:
        raise InputError(
            f"Only {matched:,} of {cases:,} cases have their {key} in {name}, against {usual:.0%} "
            f"at the fit. Check that both tables write it alike. {_WAIVER}"
        )


def _without_hours(aggregation: Aggregation, table: Timeline) -> str | None:
    scale = aggregation.scale
    assert scale is not None
    if not scale.dated or scale.by_day or table.has_hours or table.rows < _FEWEST_MIDNIGHTS:
        return None
    return (
        f"{table.name} has dates without times of day, and the fit had times, so it is unclear "
        "which rows came first. Give the times, or fit on dates alone."
    )


def _needed_from(aggregation: Aggregation, delay: Delay | None, cases: Timeline) -> float:
    """No case needs rows from before the fit's table began."""
    assert aggregation.pace is not None
    return max(cases.first - aggregation.reach(delay), aggregation.pace.start)


def _short(
    aggregation: Aggregation, delay: Delay | None, rows: Timeline, cases: Timeline
) -> str | None:
    scale = aggregation.scale
    assert scale is not None
    needed = _needed_from(aggregation, delay, cases)
    reach = aggregation.reach(delay)
    advice = (
        f"The model looks back {scale.words(reach)}: give the rows from {scale.show(needed)} on."
    )
    if not rows.rows:
        return f"{rows.name} has no dated row. {advice}"
    slack = max(allowed_pause(aggregation, delay, rows), reach / 20)
    first = min(rows.first, cases.first) if aggregation.join is None else rows.first
    if first > needed + slack:
        return f"{rows.name} begins at {scale.show(rows.first)}, which is too late. {advice}"
    return None


def _hole(
    aggregation: Aggregation, delay: Delay | None, rows: Timeline, cases: Timeline
) -> str | None:
    """A log goes on in the cases themselves, but a joined table must last until the last case."""
    scale = aggregation.scale
    assert scale is not None
    end = cases.first if aggregation.join is None else cases.last
    ticks = np.append(rows.ticks[rows.ticks < end], end)
    ticks = ticks[max(ticks.searchsorted(_needed_from(aggregation, delay, cases)) - 1, 0) :]
    # A hole matters less, the longer before the cases it was.
    age = (cases.first - ticks[1:]).clip(0)
    holes = np.flatnonzero(
        np.diff(ticks) > np.maximum(allowed_pause(aggregation, delay, rows), age / 4)
    )
    if not len(holes):
        return None
    start, stop = ticks[holes[-1]], ticks[holes[-1] + 1]
    if rows.last < stop:
        return (
            f"{rows.name} ends at {scale.show(rows.last)}, {scale.words(end - rows.last)} before "
            f"the case of {scale.show(end)}. The rows in between would count as none. Add them."
        )
    return (
        f"{rows.name} has no row for {scale.words(stop - start)} before {scale.show(stop)}, "
        "unlike the fit's table. Add those rows."
    )


def _thinned(aggregation: Aggregation, rows: Timeline, cases: Timeline) -> str | None:
    """Once the past has ended, the cases are the only record of what went on."""
    scale = aggregation.scale
    assert scale is not None
    beyond = cases.last - rows.last
    least = max(usual_pause(aggregation), DAY if scale.dated else 0)
    if aggregation.join is not None or beyond <= least or rows.last <= rows.first:
        return None
    expected = beyond * rows.rows / (rows.last - rows.first)
    found = cases.counts[cases.ticks > rows.last - tick_of(aggregation)].sum()
    if expected < 50 or found > expected / 10:
        return None
    return (
        f"{rows.name} ends at {scale.show(rows.last)}. For the {scale.words(beyond)} after that, "
        f"{cases.name} has {found:,.0f} rows, where its earlier pace would give {expected:,.0f}. "
        "If the cases are only some of the rows, give --past all of them, up to the last case."
    )


def _without_outcomes(
    aggregation: Aggregation, delay: Delay | None, rows: Timeline, cases: Timeline
) -> str | None:
    scale = aggregation.scale
    assert scale is not None
    if delay is None or not aggregation.reads_outcomes:
        return None
    needed = delay.cutoff(cases.last)
    latest = max(rows.last_outcome, cases.last_outcome)
    if min(rows.first, cases.first) > needed:
        return None
    if needed - latest <= allowed_outcome_pause(aggregation, delay, rows):
        return None
    (outcome,) = {each.column for each in aggregation.quantities if each.is_outcome}
    given = f"none is later than {scale.show(latest)}" if np.isfinite(latest) else "there are none"
    return (
        f"The last case, of {scale.show(cases.last)}, is described by the outcomes up to "
        f"{scale.show(needed)}, but {given}. Fill in {outcome!r} for those rows."
    )
