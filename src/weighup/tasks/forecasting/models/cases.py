"""The models' forecasts of series from origins, beside what then happened."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from weighup.numerics.threads import in_parallel
from weighup.tasks.forecasting.models import local
from weighup.tasks.forecasting.models.effects import Shared
from weighup.tasks.forecasting.models.local import Series, Workspace, forecast_locally
from weighup.tasks.forecasting.models.sharing import Pool

_BLOCK_CELLS = 200_000  # of a thread's task


@dataclass(frozen=True, eq=False)
class Cases:
    """Each case is one of the `series`, at an origin that is `back` periods before its end.

    `forecasts` has shape (rows, cases, steps) and `facts` (facts, cases, 1), both as `local` names
    them. `actual` has shape (cases, steps), and is NaN where it is not known. The
    `disagreement` is the variance between the models, by their weights once those are known.
    """

    series: np.ndarray
    back: np.ndarray
    origin: np.ndarray
    is_whole: np.ndarray
    is_signed: np.ndarray
    forecasts: np.ndarray
    facts: np.ndarray
    actual: np.ndarray
    disagreement: np.ndarray

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, rows: np.ndarray | slice) -> "Cases":
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        return Cases(
            **{n: part[:, rows] if part.ndim == 3 else part[rows] for n, part in parts.items()}
        )

    @property
    def members(self) -> np.ndarray:
        return self.forecasts[: len(local.MEMBERS)]

    @cached_property
    def lead(self) -> np.ndarray:
        """Each step's distance from the case's last value."""
        return self.facts[local.GAP] + np.arange(1, self.actual.shape[1] + 1)

    def known_at(self, back: int) -> np.ndarray:
        """The steps whose outcomes were known so many periods before the end."""
        steps = np.arange(self.actual.shape[1])
        is_fresh = self.facts[local.GAP] <= len(steps)  # or the case is unlike most forecasts
        return ~np.isnan(self.actual) & (steps < self.back[:, None] - back) & is_fresh


@dataclass(frozen=True, eq=False)
class History:
    """The `series`, each with its first period and the one after its last."""

    series: Series
    starts: np.ndarray
    ends: np.ndarray
    is_whole: np.ndarray

    def cases(self, wanted: Sequence[tuple[int, np.ndarray]], steps: int) -> Cases:
        """For each origin so far back, those of the series beside it that had begun by then."""
        chosen = [which[self.starts[which] < self.ends[which] - back] for back, which in wanted]
        series = np.concatenate(chosen)
        back = np.repeat([back for back, _ in wanted], [len(which) for which in chosen])
        origin = self.ends[series] - back
        forecasts = np.empty((local.ROWS, len(series), steps))
        facts = np.empty((len(series), local.FACTS))
        values = self.series.values

        size = max(_BLOCK_CELLS // values.shape[1], 1)
        edges = np.cumsum([0, *map(len, chosen)])
        pool = Pool.of(self.series, np.flatnonzero(self.starts < self.ends), self.ends)
        shared = list(in_parallel(pool.at, [back for back, _ in wanted]))
        tasks = [
            (slice(start, min(start + size, stop)), effect)
            for first, stop, effect in zip(edges, edges[1:], shared, strict=False)
            for start in range(first, stop, size)
        ]

        def run(task: tuple[slice, Shared]) -> None:
            rows, effect = task
            work = Workspace.of(self.series, steps)
            own = np.empty((local.ROWS, rows.stop - rows.start, steps))
            forecast_locally(
                self.series, series[rows], origin[rows], effect, work, own, facts[rows]
            )
            forecasts[:, rows] = own

        for _ in in_parallel(run, tasks):
            pass
        is_signed = self.series.is_signed[series, None]
        members = forecasts[: len(local.MEMBERS)]
        np.maximum(members, np.where(is_signed, -np.inf, 0), out=members)
        targets = origin[:, None] + np.arange(steps)
        actual = values[series[:, None], np.minimum(targets, values.shape[1] - 1)]
        actual[targets >= self.ends[series, None]] = np.nan
        facts = np.ascontiguousarray(facts.T)[:, :, None]
        is_whole = self.is_whole[series, None]
        return Cases(
            series, back, origin, is_whole, is_signed, forecasts, facts, actual, members.var(axis=0)
        )
