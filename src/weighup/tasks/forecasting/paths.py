"""Joint paths of the coming periods, for the demand over a lead time and for totals.

A series' paths depend on its number alone, so every question about it gets the same ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from weighup.numerics.threads import in_parallel
from weighup.tasks.forecasting.models import local
from weighup.tasks.forecasting.models.dependence import Scores
from weighup.tasks.forecasting.models.rolling import Origin

_FEWEST, _MOST = 200, 4000
_ALL_DRAWS, _BLOCK_DRAWS = 20_000_000, 200_000
_SCORED_STEPS = 100_000


@dataclass(frozen=True, eq=False)
class Sharing:
    """Series with the same of these `groups` have this `share` of their shocks in common."""

    groups: np.ndarray
    share: float


def sharings(tests: list[Origin], groupings: list[np.ndarray]) -> list[Sharing]:
    """From the test origins' errors. The first grouping is of all the series together."""
    shares = np.zeros((max(len(tests), 1), len(groupings)))
    for place, test in enumerate(tests):
        steps = test.actual.shape[1]
        count = min(len(test.series), _SCORED_STEPS // steps + 2)
        chosen = np.random.default_rng(0).choice(len(test.series), count, replace=False)
        rows = (chosen[:, None] * steps + np.arange(steps)).ravel()
        scores = Scores.of(test.belief[rows], test.actual[chosen])
        shares[place] = [scores.correlation(own[test.series[chosen]])[0] for own in groupings]
    found = shares.mean(axis=0).clip(0)
    found[1:] = np.maximum(found[1:] - found[0], 0)
    found /= max(found.sum() / 0.98, 1)
    return [Sharing(*pair) for pair in zip(groupings, found, strict=True) if pair[1] > 0]


@dataclass(frozen=True, eq=False)
class Paths:
    origin: Origin
    shared: list[Sharing]

    @property
    def steps(self) -> int:
        return self.origin.actual.shape[1]

    @property
    def draws(self) -> int:
        return int(np.clip(_ALL_DRAWS // self.origin.actual.size, _FEWEST, _MOST)) // 2 * 2

    def map(
        self, f: Callable[[np.ndarray, np.ndarray], np.ndarray], places: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield f(paths, places) for blocks of these places among the origin's series, in order."""
        size = max(_BLOCK_DRAWS // (self.steps * self.draws), 1)
        blocks = [places[start : start + size] for start in range(0, len(places), size)]
        return in_parallel(lambda block: f(self.of(block), block), blocks)

    def of(self, places: np.ndarray) -> np.ndarray:
        """With shape (places, steps, draws)."""
        from scipy.special import ndtr

        series = self.origin.series[places]
        shocks = self._shocks(0, series) * np.sqrt(1 - sum(each.share for each in self.shared))
        for kind, each in enumerate(self.shared, 1):
            groups, group_of = np.unique(each.groups[series], return_inverse=True)
            shocks += np.sqrt(each.share) * self._shocks(kind, groups)[group_of]
        own, lasting = shocks[:, 1:], self.origin.lasting
        # Errors that last less than the smoothers say have their α turned down.
        alpha = self.origin.facts[local.ALPHA, places, None, None] * (1 + min(lasting, 0))
        scores = own + alpha * (own.cumsum(axis=1) - own)
        scores *= np.sqrt((1 - max(lasting, 0)) / (1 + alpha**2 * np.arange(self.steps)[:, None]))
        scores += np.sqrt(max(lasting, 0)) * shocks[:, :1]
        levels = ndtr(scores).reshape(-1, self.draws // 2)
        rows = (places[:, None] * self.steps + np.arange(self.steps)).ravel()
        # Each path has its mirror image, which steadies the totals.
        values = self.origin.belief[rows].quantiles(np.hstack([levels, 1 - levels]))
        return values.reshape(len(places), self.steps, self.draws)

    def _shocks(self, kind: int, numbers: np.ndarray) -> np.ndarray:
        shocks = np.empty((len(numbers), self.steps + 1, self.draws // 2))
        for number, own in zip(numbers, shocks, strict=True):
            np.random.default_rng((kind, number)).standard_normal(out=own)
        return shocks

    def totals(self, groups: np.ndarray, over_steps: bool) -> Iterator[np.ndarray]:
        """The paths of each group's total, for a few groups at a time in rising order.

        `groups` has an entry for each of the origin's series. The shape is (groups, steps, draws),
        with one step if they are added `over_steps` too.
        """
        order = np.argsort(groups, kind="stable")
        is_last = np.empty(len(groups), bool)
        is_last[order] = np.append(np.diff(groups[order]) != 0, True)

        def add_up(paths: np.ndarray, places: np.ndarray) -> np.ndarray:
            """One more total than the groups that end here: that of the group that goes on."""
            paths = paths.sum(axis=1, keepdims=True) if over_steps else paths
            starts = np.append(0, np.flatnonzero(is_last[places]) + 1)
            return np.add.reduceat(np.concatenate([paths, 0 * paths[:1]]), starts)

        carried: np.ndarray | float = 0.0
        for sums in self.map(add_up, order):
            sums[0] += carried
            carried = sums[-1]
            if len(sums) > 1:
                yield sums[:-1]
