"""When each case will end, and in which way."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from weighup.distributions.baseline import Baseline
from weighup.distributions.categorical import Categorical
from weighup.numerics.elementary import exp
from weighup.numerics.jit import jit
from weighup.numerics.threads import in_parallel, row_blocks

_CHUNK = 256  # rows whose hazards stay in the cache


@dataclass(frozen=True, eq=False)
class EventTimes(Categorical):
    """The chances of still running after a further span of `within`, and of each ending by then.

    The first label is that of running on. A row has already run for `elapsed`, and its `scores`, of
    shape (rows, outputs), multiply the `baseline`'s hazards. Times are counted from now.
    """

    scores: np.ndarray
    elapsed: np.ndarray
    baseline: Baseline
    within: float

    by_row = ("probabilities", "scores", "elapsed")  # type: ignore[assignment]

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        scores: np.ndarray,
        elapsed: np.ndarray,
        baseline: Baseline,
        within: float,
    ) -> Self:
        start, stop = baseline.window(elapsed, within)
        chances = _chances(baseline, scores, start, stop, by_interval=False)[0]
        return cls(np.minimum(chances, 1, out=chances).T, labels, scores, elapsed, baseline, within)

    def __post_init__(self) -> None:
        """The chances are computed, and need no check."""

    def by(self, within: float, elapsed: np.ndarray | None = None) -> Self:
        """The chances for another span, and if it is given from another age."""
        elapsed = self.elapsed if elapsed is None else elapsed
        return self.of(self.labels, self.scores, elapsed, self.baseline, float(within))

    def incidence(self, times: ArrayLike) -> np.ndarray:
        """Each label's chance at each of the times: (rows, times, labels)."""
        return np.stack([self.by(time).probabilities for time in np.ravel(times)], axis=1)

    def survival(self, times: ArrayLike) -> np.ndarray:
        """The chance of still running at each of the times: (rows, times)."""
        return self.incidence(times)[:, :, 0]

    def timings(self) -> Iterator[tuple[slice, list[tuple[np.ndarray, np.ndarray]]]]:
        """For some rows at a time, and for each label, the durations that it may come with and
        their chances if it does. Both broadcast to (rows, k). Running on ends at the horizon."""
        for rows in self._blocks():
            horizon = self.elapsed[rows] + self.within
            lows, highs, masses = self._by_interval(rows, horizon)
            totals = masses.sum(axis=2, keepdims=True)
            middles = _mean_times(lows, highs, masses)
            shares = np.divide(masses, np.maximum(totals, 1e-300), out=masses)
            running = horizon[:, None], np.ones((1, 1))
            yield rows, [running, *((middles, own) for own in shares)]

    def remaining(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean time of running within the span, and its median time to any ending.

        The median is NaN if it lies beyond the longest time for which cases were watched.
        """

        def of_block(rows: slice) -> np.ndarray:
            elapsed = self.elapsed[rows]
            horizon = elapsed + self.within
            lows, highs, masses = self._by_interval(rows, horizon)
            missed = np.vecdot(
                masses.sum(axis=0), horizon[:, None] - _mean_times(lows, highs, masses)
            )

            lows, highs, masses = self._by_interval(
                rows, np.maximum(elapsed, self.baseline.longest)
            )
            ended = masses.sum(axis=0).cumsum(axis=1)
            at = np.arange(len(elapsed)), (ended >= 0.5).argmax(axis=1)
            beyond = (ended[at] - 0.5) / np.maximum(masses[:, *at].sum(axis=0), 1e-300)
            lows, highs = (np.broadcast_to(end, ended.shape)[at] for end in (lows, highs))
            median = np.where(beyond >= 0, highs - beyond.clip(0, 1) * (highs - lows), np.nan)
            return np.array([self.within - missed, median - elapsed])

        mean, median = np.hstack(list(in_parallel(of_block, self._blocks())))
        return mean, median

    def _blocks(self) -> list[slice]:
        return row_blocks(len(self), self.baseline.hazards.size, largest=2**18)

    def _by_interval(self, rows: slice, until: np.ndarray) -> tuple[np.ndarray, ...]:
        """The parts of the intervals that lie from now `until` then, as their low and high ends,
        and the chance of each ending in each: (endings, rows, intervals)."""
        baseline, elapsed = self.baseline, self.elapsed[rows]
        start, stop = baseline.entry_position(elapsed), baseline.position(until)
        masses = _chances(baseline, self.scores[rows], start, stop, by_interval=True)[1]
        if not elapsed.any():  # the rows then share their times
            elapsed, until = elapsed[:1], until[:1]
        count = masses.shape[1]
        lows = baseline.starts[:count].clip(elapsed[:, None], until[:, None])
        highs = baseline.ends[:count].clip(elapsed[:, None], until[:, None])
        return lows, highs, masses.transpose(0, 2, 1)


def _mean_times(lows: np.ndarray, highs: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """When the cases that end in each interval do so on average: early, if its hazard is high."""
    if (lows == highs).all():
        return lows
    ending = masses.sum(axis=0)
    halfway = 1 - ending.cumsum(axis=1) + ending / 2
    hazard = (ending / np.maximum(halfway, 1e-300)).clip(0, 2)
    return lows + (highs - lows) * (0.5 - hazard / 12)


def _chances(
    baseline: Baseline, scores: np.ndarray, start: np.ndarray, stop: np.ndarray, by_interval: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Between two positions, each label's chance, (labels, rows), and if it is asked for that of
    each ending in each interval up to the last that is reached, (endings, intervals, rows)."""
    endings, rows = len(baseline.hazards), len(start)
    count = min(max(int(np.ceil(stop.max(initial=0))), 1), len(baseline.starts))
    chances = np.empty((1 + endings, rows))
    masses = np.empty((endings, count, rows if by_interval else 0))
    stages = len(baseline.loadings)
    _walk(
        np.ascontiguousarray(baseline.loadings @ scores.T),
        baseline.hazards,
        baseline.stage_of,
        start,
        stop,
        np.empty((stages + 3, _CHUNK)),
        chances,
        masses,
    )
    return chances, masses


@jit
def _walk(
    logs: np.ndarray,
    hazards: np.ndarray,
    stage_of: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    scratch: np.ndarray,
    chances: np.ndarray,
    masses: np.ndarray,
) -> None:
    """Follow each row through the intervals. Those who end in one share out by their hazards.

    `logs` has the logarithm of each stage's multiplier for each row.
    """
    stages, endings = len(logs), len(hazards)
    total, share, running = scratch[stages], scratch[stages + 1], scratch[stages + 2]
    for first in range(0, len(start), _CHUNK):
        last = min(first + _CHUNK, len(start))
        size = last - first
        starts, stops = start[first:last], stop[first:last]
        for stage in range(stages):
            own, multipliers = logs[stage, first:last], scratch[stage]
            for i in range(size):
                multipliers[i] = exp(own[i] if not own[i] > 50.0 else 50.0)
        for i in range(size):
            running[i] = 1.0
        for ending in range(endings):
            chances[1 + ending, first:last] = 0.0

        for k in range(masses.shape[1]):
            for i in range(size):
                total[i] = 1e-300
            for ending in range(endings):
                hazard, multipliers = hazards[ending, k], scratch[stage_of[ending, k]]
                for i in range(size):
                    total[i] += hazard * multipliers[i]
            for i in range(size):
                high = stops[i] if stops[i] < k + 1.0 else k + 1.0
                low = starts[i] if starts[i] > k else k + 0.0
                passing = exp(-total[i] * (high - low)) if high > low else 1.0
                share[i] = running[i] * (1.0 - passing) / total[i]
                running[i] *= passing
            for ending in range(endings):
                hazard, multipliers = hazards[ending, k], scratch[stage_of[ending, k]]
                sums = chances[1 + ending, first:last]
                for i in range(size):
                    sums[i] += share[i] * (hazard * multipliers[i])
                if masses.shape[2]:
                    kept = masses[ending, k, first:last]
                    for i in range(size):
                        kept[i] = share[i] * (hazard * multipliers[i])
        survivors = chances[0, first:last]
        for i in range(size):
            survivors[i] = running[i]
