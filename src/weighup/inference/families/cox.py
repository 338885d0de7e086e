"""Cox's partial likelihood, with Efron's correction for ties and with late entry.

At each time at which d cases end, the loss is

    w̄ · Σₗ log(R − (l/d)·T) − Σ w·η,    l = 0, ..., d − 1,

where R is the sum of w·e^η over the cases at risk, T that over the d, and w̄ their mean weight. Rows
are never sorted: each adds to the bucket of its time, and sums run over the buckets.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.data.source import Block
from weighup.distributions.durations import Durations
from weighup.inference.families.base import Curvatures, Family
from weighup.numerics.jit import jit


@dataclass(frozen=True, eq=False)
class ProportionalHazards(Family):
    """`times` are the distinct times at which cases ended, and last the longest that was watched.

    `cumulative_hazard` is that of a case whose η is 0, once it is fitted. An outcome is a whole
    number that `codes` makes of a case's entry, its exit and whether it ended.
    """

    times: np.ndarray
    cumulative_hazard: np.ndarray

    couples_rows = True

    @classmethod
    def of(cls, duration: np.ndarray, ended: np.ndarray) -> "ProportionalHazards":
        times = np.unique(np.append(duration[ended], duration.max()))
        return cls(times, np.zeros(len(times)))

    def codes(
        self, duration: np.ndarray, ended: np.ndarray, entry: np.ndarray | None
    ) -> np.ndarray:
        """A case is at risk at the times after its entry, up to and with its duration."""
        stop = np.searchsorted(self.times, duration, "right")
        start = 0 if entry is None else np.searchsorted(self.times, entry, "right")
        return 2.0 * (start * (len(self.times) + 1) + stop) + ended

    def loss(self, eta: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
        sets = _RiskSets(len(self.times), eta[0], y, weight)
        return sets.loss, (sets.expected() - weight * sets.ended)[None]

    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        raise TypeError("the rows of a partial likelihood have no curvatures of their own")

    def coupled_curvature(self, eta: np.ndarray, rows: Block) -> tuple[np.ndarray, Block]:
        sets = _RiskSets(len(self.times), eta[0], rows.y, rows.weight)
        return sets.expected(), sets.means(rows.X)

    def with_baseline(self, eta: np.ndarray, rows: Block) -> "ProportionalHazards":
        """With the hazard that makes as many cases end at each time as did."""
        sets = _RiskSets(len(self.times), eta[0], rows.y, rows.weight)
        return replace(self, cumulative_hazard=sets.hazard.cumsum() * np.exp(-sets.top))

    def totals(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.array([weight.sum(), weight @ (y % 2)])

    def baseline(self, totals: np.ndarray) -> np.ndarray:
        return np.zeros(1)

    def typical_curvature(self, totals: np.ndarray) -> float:
        return max(totals[1] / totals[0], 1e-12)

    def distribution(self, eta: np.ndarray) -> Durations:
        risks = np.exp(eta[:, 0].clip(-300, 300))
        risk = risks.mean(axis=0)
        return Durations(risk, (risks / risk).var(axis=0), self.times, self.cumulative_hazard)


class _RiskSets:
    """The sums over the cases at risk at each of `count` times. Risks are divided by e^`top`."""

    def __init__(self, count: int, eta: np.ndarray, y: np.ndarray, weight: np.ndarray) -> None:
        codes = y.astype(np.int64)
        self.start, self.stop = np.divmod(codes >> 1, count + 1)
        self.ended = (codes & 1 == 1) & (weight > 0)
        self.top = eta.max()
        self.risk = weight * np.exp(np.maximum(eta - self.top, -600))

        leaving = np.bincount(self.stop, self.risk, count + 1)
        if self.start.any():
            leaving -= np.bincount(self.start, self.risk, count + 1)
        when = self.stop[self.ended] - 1
        self.ties = np.bincount(when, minlength=count)
        self.tied_risk = np.bincount(when, self.risk[self.ended], count)
        self.mean_weight = np.bincount(when, weight[self.ended], count) / np.maximum(self.ties, 1)
        # Rounding in the difference of two sums must not leave less than the tied cases' own.
        self.at_risk = np.maximum(leaving[:0:-1].cumsum()[::-1], self.tied_risk)

        # One entry for each ending: its time, and the share of its ties that has already left.
        self.time = np.repeat(np.arange(count), self.ties)
        turn = np.arange(len(self.time)) - (self.ties.cumsum() - self.ties)[self.time]
        self.gone = turn / self.ties[self.time]
        self.left = self.at_risk[self.time] - self.gone * self.tied_risk[self.time]
        steps = self.mean_weight[self.time] / self.left
        self.hazard = np.bincount(self.time, steps, count)
        self.spared = np.bincount(self.time, steps * self.gone, count)

        own = weight[self.ended] @ (eta[self.ended] - self.top)
        self.loss = float(self.mean_weight[self.time] @ np.log(self.left) - own)

    def expected(self) -> np.ndarray:
        """How many times each row was expected to end, times its weight."""
        passed = np.append(0, self.hazard.cumsum())
        exposure = passed[self.stop] - passed[self.start]
        exposure[self.ended] -= self.spared[self.stop[self.ended] - 1]
        return self.risk * np.maximum(exposure, 0)

    def means(self, X: np.ndarray) -> Block:
        """For each ending, the mean of X over the cases at risk, and its weight."""
        at_risk, tied = np.zeros((2, len(self.ties) + 1, X.shape[1]))
        _add_to_buckets(X, self.risk, self.start, self.stop, self.ended, at_risk, tied)
        means = np.empty((len(self.time), X.shape[1]))
        _risk_means(at_risk, tied, self.time, self.gone, self.left, means)
        return Block(means, self.gone, self.mean_weight[self.time])


@jit
def _add_to_buckets(
    X: np.ndarray,
    risk: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    ended: np.ndarray,
    at_risk: np.ndarray,
    tied: np.ndarray,
) -> None:
    """Row k + 1 of `at_risk` gets Σ risk·x over the cases at risk at time k, and of `tied` over
    those that end then."""
    columns = X.shape[1]
    for i in range(len(risk)):
        for j in range(columns):
            at_risk[stop[i], j] += risk[i] * X[i, j]
        for j in range(columns if start[i] else 0):
            at_risk[start[i], j] -= risk[i] * X[i, j]
        for j in range(columns if ended[i] else 0):
            tied[stop[i], j] += risk[i] * X[i, j]
    for k in range(len(at_risk) - 2, 0, -1):
        for j in range(columns):
            at_risk[k, j] += at_risk[k + 1, j]


@jit
def _risk_means(
    at_risk: np.ndarray,
    tied: np.ndarray,
    time: np.ndarray,
    gone: np.ndarray,
    left: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(time)):
        k, scale = time[i] + 1, 1 / left[i]
        for j in range(out.shape[1]):
            out[i, j] = (at_risk[k, j] - gone[i] * tied[k, j]) * scale
