"""How forecasts' errors go together, over steps and across series, as a Gaussian copula.

An outcome's normal score is where it fell in its forecast. A step's score is its own shock, plus α
times the earlier steps' shocks, as in exponential smoothing, plus an error that lasts through the
horizon. A share of every shock is common to all series, and a share to those of one group.
"""

from dataclasses import dataclass

import numpy as np

from weighup.tasks.forecasting.models.distribution import Demand

_USUAL_LASTING, _PULL = 0.05, 30.0


@dataclass(frozen=True, eq=False)
class Scores:
    """Each outcome's expected normal score, and the share of the score's variance that it reveals.

    A 0 of sparse demand reveals little. Both have shape (cases, steps), with 0 where it is unknown.
    """

    values: np.ndarray
    revealed: np.ndarray

    @classmethod
    def of(cls, belief: Demand, actual: np.ndarray) -> "Scores":
        from scipy.special import ndtri

        y = np.nan_to_num(actual.ravel())
        upper = belief.cdf(y, precision=1e-4).clip(2e-3, 1 - 1e-3)
        lower = belief.cdf(y - 1e-9 * np.abs(y) - 1e-200, precision=1e-4).clip(1e-9, upper - 1e-4)
        low, high = ndtri(lower), ndtri(upper)
        at_low, at_high = (np.exp(-end * end / 2) / np.sqrt(2 * np.pi) for end in (low, high))
        mean = (at_low - at_high) / (upper - lower)
        revealed = mean**2 - (low * at_low - high * at_high) / (upper - lower)
        known = ~np.isnan(actual)
        return cls(known * mean.reshape(actual.shape), known * revealed.reshape(actual.shape))

    def correlation(self, groups: np.ndarray | None = None) -> tuple[float, float]:
        """The mean correlation between a case's steps, and the number of cases that show it.

        With each case's group, it is that between the cases of a group, at the same step.
        """
        products = []
        for part in (self.values, self.revealed):
            if groups is None:
                sums = part.sum(axis=1)
            else:
                sums = np.array([np.bincount(groups, step) for step in part.T])
            products.append(np.square(sums).sum() - np.square(part).sum())
        if products[1] <= 1e-6:
            return 0.0, 0.0
        size = np.square(self.values).sum() / self.revealed.sum()
        return float(products[0] / products[1] / max(size, 1e-9)), float(len(self.values))


def lasting_share(scores: Scores, alphas: np.ndarray) -> float:
    """What the steps' correlation leaves unexplained by the smoothers' own `alphas`."""
    steps = scores.values.shape[1]
    shown, count = scores.correlation()
    if not count:
        return _USUAL_LASTING
    alpha, before = alphas[:, None], np.arange(steps)
    sizes = (scores.revealed != 0) / np.sqrt(1 + alpha**2 * before)
    later = sizes[:, ::-1].cumsum(axis=1)[:, ::-1] - sizes
    known = (sizes > 0).sum(axis=1)
    explained = 2 * ((alpha + alpha**2 * before) * sizes * later).sum() / (known @ (known - 1))
    found = (shown - explained) / max(1 - explained, 0.05)
    return float(np.clip((count * found + _PULL * _USUAL_LASTING) / (count + _PULL), -0.5, 0.9))
