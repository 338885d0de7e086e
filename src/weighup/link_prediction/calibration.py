"""A rising curve from the trees' log-odds to those that held-out pairs bore out.

Decisions are made among the few best pairs of millions, so the curve has its knots there: the
first bin holds the best hundred untied pairs, and each next one twice as many.
"""

from dataclasses import dataclass

import numpy as np

from weighup.link_prediction.examples import Examples

_FIRST_BIN = 100  # distinct untied pairs
_PRIOR_TIES = 10  # found just as promised, which steadies a bin that has few
_LEAST_SLOPE = 0.1  # so that the pairs' order is kept
_STEPS = 6
_FAR = 50.0  # log-odds


@dataclass(frozen=True, eq=False)
class OddsCurve:
    """Straight lines through the points (`knots`, `values`)."""

    knots: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, examples: Examples, log_odds: np.ndarray, rows: np.ndarray) -> "OddsCurve":
        """From the held-out `log_odds` of the examples at these `rows`."""
        rows = rows[np.argsort(-log_odds[rows], kind="stable")]
        scores = log_odds[rows]
        is_hidden = examples.is_hidden[rows]
        bins = np.log2(1 + examples.untied_so_far(rows) / _FIRST_BIN).astype(int)

        # The small weight places a bin that has no untied pair.
        untied = np.where(is_hidden, 1e-12, examples.weight[rows])
        found = np.bincount(bins, is_hidden) + _PRIOR_TIES
        knots = np.bincount(bins, scores * untied) / np.bincount(bins, untied)
        shifts = np.zeros(len(knots))
        # If odds are right, those of a bin's untied pairs add up to its number of hidden ties.
        for _ in range(_STEPS):
            curve = cls._through(knots[::-1], (knots + shifts)[::-1])
            promised = np.bincount(bins, untied * np.exp(curve(scores)))
            shifts += np.log(found / (promised + _PRIOR_TIES * np.exp(shifts)))
        return cls._through(knots[::-1], (knots + shifts)[::-1])

    @classmethod
    def _through(cls, knots: np.ndarray, values: np.ndarray) -> "OddsCurve":
        """Made to rise, and carried on at both ends."""
        values = np.maximum.accumulate(values - _LEAST_SLOPE * knots) + _LEAST_SLOPE * knots
        has_last_line = len(knots) > 1 and knots[-1] > knots[-2]
        top_slope = min(np.diff(values)[-1] / np.diff(knots)[-1], 1) if has_last_line else 1.0
        return cls(
            np.concatenate([[knots[0] - _FAR], knots, [knots[-1] + _FAR]]),
            np.concatenate([[values[0] - _FAR], values, [values[-1] + top_slope * _FAR]]),
        )

    def __call__(self, log_odds: np.ndarray) -> np.ndarray:
        return np.interp(log_odds, self.knots, self.values)
