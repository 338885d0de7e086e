"""Changing variances, and correlations as a few shrunken factors."""

import numpy as np
import scipy

from weighup.numerics.jit import jit

MOST_FACTORS = 20

_LEAST_VARIANCE = 1e-11
_MOST_COMMUNALITY = 0.998  # even twins keep a little risk of their own


class Variances:
    """Each asset's exponentially weighted mean square, over a short memory and a long one.

    `standardised` has the rows so far, each over its own deviation.
    """

    def __init__(self, shape: tuple[int, int], per_year: float) -> None:
        self._half_lives = np.array([max(per_year / 12, 6), max(per_year, 24)])
        self._decays = 0.5 ** (1 / self._half_lives)
        self._means = np.zeros((2, shape[1]))
        self._weights = np.zeros((2, shape[1]))
        self.standardised = np.zeros(shape, np.float32)
        self._seen = 0

    def advance(self, returns: np.ndarray, is_listed: np.ndarray, row: int) -> None:
        """Take in the rows up to and with this one."""
        rows = slice(self._seen, row + 1)
        _update(
            returns[rows],
            is_listed[rows],
            self._decays,
            self._means,
            self._weights,
            self.standardised[rows],
        )
        self._seen = row + 1

    def over(self, horizon: int) -> np.ndarray:
        """The predictive variance of a period, on average over the next `horizon` of them.

        As in a GARCH model, today's level fades into the long one. A variance from n values is
        itself uncertain, which widens the prediction by about 2/n, as in Student's t.
        """
        recent = 0.7 * mean_decay(0.5 ** (0.5 / self._half_lives[0]), horizon)
        variances = recent * self._means[0] + (1 - recent) * self._means[1]
        return variances * (1 + 2 / (self._weights[1] + 1)) + _LEAST_VARIANCE


def mean_decay(persistence: float, horizon: int) -> float:
    """The mean of 1, persistence, persistence², and so on, over `horizon` terms."""
    if persistence > 1 - 1e-9:
        return 1.0
    return (1 - persistence**horizon) / (1 - persistence) / horizon


@jit
def _update(
    returns: np.ndarray,
    is_listed: np.ndarray,
    decays: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    standardised: np.ndarray,
) -> None:
    for row in range(len(returns)):
        for asset in range(returns.shape[1]):
            if is_listed[row, asset]:
                value = returns[row, asset]
                for memory in range(2):
                    weight = decays[memory] * weights[memory, asset] + 1
                    weights[memory, asset] = weight
                    means[memory, asset] += (value * value - means[memory, asset]) / weight
                standardised[row, asset] = value / np.sqrt(means[0, asset] + _LEAST_VARIANCE)


def factor_loadings(standardised: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Loadings L, of factors by assets, such that LᵀL has the correlations off its diagonal.

    `counts` says how many rows each asset has; it is 0 on the others. A principal component is kept
    if it stands above what noise would give (the Marchenko–Pastur edge), and is shrunk as is best
    in a spiked model. So there may be more assets than rows.
    """
    lengths = np.sqrt(np.einsum("ij,ij->j", standardised, standardised, dtype=np.float64))
    present = np.flatnonzero((lengths > 0) & (counts >= 10))
    rows, assets = len(standardised), len(present)
    most = min(MOST_FACTORS, assets - 1, rows // 4)
    if most < 1:
        return np.zeros((0, standardised.shape[1]))
    unit = standardised[:, present] / lengths[present]
    gram = unit.T @ unit if assets <= rows else unit @ unit.T
    values, vectors = scipy.linalg.eigh(
        gram, subset_by_index=(len(gram) - most, len(gram) - 1), check_finite=False
    )
    values, vectors = np.maximum(values[::-1], 1e-12), vectors[:, ::-1]
    if assets > rows:
        vectors = unit.T @ vectors / np.sqrt(values)

    aspect = assets / rows
    # The mean of the eigenvalues after each one is the noise, if that one is the last factor.
    noises = np.maximum(assets - values.cumsum(), 1e-9) / (assets - 1 - np.arange(most))
    stands_out = values > noises * (1 + np.sqrt(aspect)) ** 2
    kept = int(np.flatnonzero(stands_out).max(initial=-1)) + 1
    noise = noises[kept - 1]
    excess = values[:kept] / noise - 1 - aspect
    spikes = (excess + np.sqrt(excess**2 - 4 * aspect)) / 2
    alignments = (1 - aspect / spikes**2) / (1 + aspect / spikes)

    own = (vectors[:, :kept] * np.sqrt(noise * spikes * alignments)).T
    own *= np.sqrt(counts.max() / counts[present])  # absent rows had diluted its correlations
    own /= np.sqrt(np.maximum((own**2).sum(axis=0) / _MOST_COMMUNALITY, 1))
    loadings = np.zeros((kept, standardised.shape[1]))
    loadings[:, present] = own
    return loadings
