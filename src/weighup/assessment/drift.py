"""How far the next period's true value may lie from the mean of the tested periods.

The periods' true values either stay as they are, wander like a random walk, or swing about a fixed
level. Five periods cannot settle which, or by how much, so each possibility counts by its posterior
probability. A chance difference between periods then cannot blow an interval up.
"""

from dataclasses import dataclass

import numpy as np
import scipy

#: The sizes of a period's true change that are weighed, in standard errors of one period.
_SIZES = np.geomspace(0.05, 2000, 47)
#: Their prior is half-Cauchy. Its wide scale, and the probabilities below, were set by simulation
#: so that a 90% interval holds about that often where the drift is plain.
_PRIOR = _SIZES / (1 + (_SIZES / 20) ** 2)
_PRIOR /= _PRIOR.sum()
_STEADY, _WANDERING, _SWINGING = 0.1, 0.7, 0.2  # the prior probabilities


@dataclass(frozen=True, eq=False)
class Drift:
    """A mixture of normal distributions."""

    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, deviations: np.ndarray, shares: np.ndarray, noise: float) -> "Drift":
        """`deviations` are the periods' measured values less their mean, in the order of time.

        `shares` are their weights in that mean. A period is measured with variance `noise / share`.
        """
        count = len(shares)
        unit = np.sqrt(count * noise + 1e-6 * (shares @ deviations**2))
        seen = deviations[:-1] / unit  # the last follows from the others
        # Each row takes the periods' mean from one period: first those seen, and then the next.
        contrasts = np.delete(np.eye(count + 1) - np.append(shares, 0), count - 1, axis=0)
        errors = contrasts @ np.diag(np.append(1 / (count * shares), 0)) @ contrasts.T
        errors[-1] = errors[:, -1] = 0  # the mean's own error is the caller's to add
        steps = np.arange(count + 1)
        paths = [np.zeros((1, count + 1, count + 1))]
        for shape in (np.minimum.outer(steps, steps), np.eye(count + 1)):
            paths.append(_SIZES[:, None, None] ** 2 * shape)
        prior = np.concatenate([[_STEADY], _WANDERING * _PRIOR, _SWINGING * _PRIOR])

        joint = contrasts @ np.concatenate(paths) @ contrasts.T + errors
        past, across = joint[:, :-1, :-1], joint[:, -1, :-1]
        precision = np.linalg.inv(past)
        fit = -(precision @ seen @ seen + np.linalg.slogdet(past)[1]) / 2
        weights = prior * np.exp(fit - fit.max())
        slopes = np.einsum("gij,gj->gi", precision, across)
        variances = np.maximum(joint[:, -1, -1] - np.vecdot(slopes, across), 0)
        return cls(weights / weights.sum(), unit * slopes @ seen, unit**2 * variances)

    def reach(self, side: int, level: float, error: float) -> float:
        """How far above (1) or below (−1) the mean lies the bound that holds with this chance.

        `error` is the mean's own standard error. A move that the latest periods suggest may prove
        to be a passing wave, so it pushes out the bound on its side and never pulls in the other.
        """
        means = np.maximum(side * self.means, 0)
        spreads = np.sqrt(self.variances + error**2) + 1e-300
        low, high = 0.0, (means + 3 * spreads).max()
        for _ in range(50):  # bisection
            middle = (low + high) / 2
            if self.weights @ scipy.special.ndtr((middle - means) / spreads) < level:
                low = middle
            else:
                high = middle
        return float(middle)
