"""Weights for the models, by their errors at past origins.

The weights add up to 1, none is negative, and they minimise the squared error (Bates and Granger,
1969). Those of each kind of series and stretch of the horizon are drawn towards equal weights, and
each series' own towards those.
"""

from dataclasses import dataclass

import numpy as np

from weighup.tasks.forecasting.models import local
from weighup.tasks.forecasting.models.cases import Cases

_PRIOR = np.array([1, 1, 1, 0.7, 1.5, 0.3, 0.1, 0.3]) / 5.9
_SPARSE_PRIOR = np.array([1, 1, 0.5, 0.5, 1, 3, 0.05, 0.05]) / 7.1
#: How many independent errors the prior is worth, for a kind of series and for one series.
_POOLED_PULL, _OWN_PULL = 10.0, 20.0
_COMMON_PULL = 0.05  # series share their shocks, so no number of them settles the weights


def stretches(steps: int) -> np.ndarray:
    """Each step's stretch of the horizon: 1, 2 to 3, 4 to 8, 9 to 20 and the rest."""
    return np.searchsorted([1, 3, 8, 20], np.arange(1, steps + 1))


def independent_share(cases: Cases, known: np.ndarray) -> float:
    """What one known step counts for. Origins overlap, and errors last from step to step."""
    steps = max(known.sum() / max(known.any(axis=1).sum(), 1), 1)
    origins = np.unique(cases.back[known.any(axis=1)])
    apart = np.ptp(origins) / (len(origins) - 1) if len(origins) > 1 else steps
    return float(min(apart / steps, 1) ** 0.75 / np.sqrt(steps))


@dataclass(frozen=True, eq=False)
class Combination:
    """`pooled` has shape (2, stretches, models), for steady and for sparse series. `records` has
    each series' summed products of the models' errors, and `counts` how many those stand for."""

    pooled: np.ndarray
    records: np.ndarray
    counts: np.ndarray

    @classmethod
    def fit(cls, cases: Cases, scale: np.ndarray, known: np.ndarray, series: int) -> "Combination":
        errors = np.empty((len(cases), len(local.MEMBERS), known.shape[1]))
        np.subtract(
            cases.members.transpose(1, 0, 2), np.nan_to_num(cases.actual)[:, None], out=errors
        )
        errors *= (known / scale)[:, None]
        # A miss by all the models tells little of which is best.
        errors /= np.sqrt(np.maximum(np.abs(errors).mean(axis=1, keepdims=True) / 1.5, 1))
        share, is_sparse = independent_share(cases, known), _is_sparse(cases)
        stretch, models = stretches(known.shape[1]), len(local.MEMBERS)
        pooled = np.empty((2, stretch[-1] + 1, models))
        products = np.zeros((len(cases), models, models))
        for place in range(stretch[-1] + 1):
            steps = slice(*np.searchsorted(stretch, [place, place + 1]))
            own = errors[:, :, steps] @ errors[:, :, steps].transpose(0, 2, 1)
            products += own
            kinds = np.array([~is_sparse, is_sparse], float)
            counts = kinds @ known[:, steps].sum(axis=1)
            grams = np.tensordot(kinds, own, 1)
            independent = share * counts * len(stretch) / (steps.stop - steps.start)
            pull = _COMMON_PULL + _POOLED_PULL / (independent + 1e-9)
            pooled[:, place] = least_error_weights(grams, np.array([_PRIOR, _SPARSE_PRIOR]), pull)
        records = np.zeros((series, models, models))
        np.add.at(records, cases.series, products)
        return cls(pooled, records, share * np.bincount(cases.series, known.sum(axis=1), series))

    def weights(self, cases: Cases) -> np.ndarray:
        """With shape (cases, stretches, models)."""
        kinds, places = np.unique(2 * cases.series + _is_sparse(cases), return_inverse=True)
        series, pooled = kinds // 2, self.pooled[kinds % 2]
        usual = pooled.mean(axis=1)
        pull = _OWN_PULL / (self.counts[series] + 1e-9)
        own = least_error_weights(self.records[series], usual, pull)
        weights = np.maximum(own[:, None] + (pooled - usual[:, None]) * (own[:, None] > 0), 0)
        return (weights / weights.sum(axis=2, keepdims=True))[places]

    def combine(self, cases: Cases) -> np.ndarray:
        """The weighted mean of the models' forecasts. Their disagreement is weighed anew too."""
        weights = self.weights(cases)[:, stretches(cases.actual.shape[1])]
        mean = np.einsum("chm,mch->ch", weights, cases.members)
        cases.disagreement[:] = np.einsum("chm,mch->ch", weights, np.square(cases.members - mean))
        return mean


def _is_sparse(cases: Cases) -> np.ndarray:
    return cases.facts[local.LUMP, :, 0] > 0


def least_error_weights(grams: np.ndarray, prior: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """For each problem, the weights that minimise w′Gw + pull · least(diag G) · |w − prior|².

    A model whose weight comes out negative is dropped, and the rest are solved again.
    """
    count, models = prior.shape
    diagonals = np.einsum("pmm->pm", grams)
    ridge = pull * (diagonals.min(axis=1) + 1e-12 * diagonals.max(axis=1)) + 1e-200
    system = grams / ridge[:, None, None] + np.eye(models)
    weights, is_used = np.empty((count, models)), np.ones((count, models), bool)
    open_ = np.arange(count)
    while len(open_):
        used = is_used[open_]
        matrix = np.where(used[:, :, None] & used[:, None], system[open_], np.eye(models))
        sides = np.stack([prior[open_] * used, used], axis=2)
        towards, level = np.linalg.solve(matrix, sides).transpose(2, 0, 1)
        found = towards + level * ((1 - towards.sum(axis=1)) / level.sum(axis=1))[:, None]
        weights[open_] = found
        is_used[open_] &= found >= 0
        open_ = open_[(found < 0).any(axis=1)]
    return weights
