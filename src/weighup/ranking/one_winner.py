"""Chances that add up to 1 within a query, where exactly one row wins, as in a race.

The stack scores each row by itself. All of a query's log odds are then shifted by one amount, which
is the least change, in Kullback–Leibler divergence, that makes the chances add up. The shift
reaches the head as the rows' offset.
"""

from dataclasses import dataclass

import numpy as np

from weighup.distributions.base import Distribution
from weighup.outcomes.head import FamilyHead
from weighup.ranking.queries import Queries

_FEWEST_QUERIES = 30
_MOST_EXCEPTIONS = 0.01  # the share of queries with a dead heat, or no winner
_MOST_STEPS = 100
_LARGEST_STEP = 2.0  # in log odds
#: A table holds parts of queries if they are this much smaller than usual, and beyond doubt.
_SMALLER, _STANDARD_ERRORS = 0.9, 4.0
#: Likewise for queries that are run together. Sizes have a long upper tail, so doubt goes further.
_LARGER, _STANDARD_ERRORS_ABOVE = 1.5, 6.0


@dataclass(frozen=True)
class OneWinner:
    """Of two labels, that at the position `label` wins. The rest describe the queries' sizes."""

    label: int
    fewest_rows: int
    mean_rows: float
    spread_of_rows: float

    @classmethod
    def find(cls, y: np.ndarray, queries: Queries) -> "OneWinner | None":
        """From each row's position among two labels, which is NaN if it has no outcome."""
        is_settled = queries.totals(np.isnan(y)) == 0
        sizes = queries.sizes[is_settled]
        if len(sizes) < _FEWEST_QUERIES:
            return None
        for label in (1, 0):
            winners = queries.totals(y == label)[is_settled]
            if np.mean(winners != 1) <= _MOST_EXCEPTIONS:
                fewest = int(np.quantile(sizes, _MOST_EXCEPTIONS, method="lower"))
                return cls(label, max(fewest, 2), float(sizes.mean()), float(sizes.std()))
        return None

    def are_whole(self, queries: Queries) -> np.ndarray:
        """Marks the queries that seem to have all their rows. Another's winner may be absent."""
        sizes = queries.sizes
        if len(sizes):
            error = self.spread_of_rows / np.sqrt(len(sizes))
            least = min(_SMALLER * self.mean_rows, self.mean_rows - _STANDARD_ERRORS * error)
            if error and sizes.mean() < least:
                return np.zeros(len(sizes), bool)
        return sizes >= self.fewest_rows

    def seem_merged(self, queries: Queries) -> bool:
        """Whether most queries are so large that each may be several, with a winner apiece."""
        if not len(queries):
            return False
        error = self.spread_of_rows / np.sqrt(len(queries))
        most = max(_LARGER * self.mean_rows, self.mean_rows + _STANDARD_ERRORS_ABOVE * error)
        return bool(np.median(queries.sizes) > most)

    def shifts(self, chances: np.ndarray, queries: Queries) -> np.ndarray:
        """What to add to each row's log odds of the second label, given its two `chances`.

        The chances of a part of a query are only lowered, if they add up to more than 1.
        """
        logarithms = np.log(chances.clip(1e-300))
        log_odds = logarithms[:, self.label] - logarithms[:, 1 - self.label]
        is_moved = self.are_whole(queries) | (queries.totals(chances[:, self.label]) > 1)
        is_moved &= queries.sizes > 1
        shift = np.zeros(len(queries))
        low, high = np.full(len(queries), -np.inf), np.full(len(queries), np.inf)
        for _ in range(_MOST_STEPS):  # Newton's method, which bisects if it leaves its bracket
            wins = _logistic(log_odds + shift[queries.of_row])
            excess = np.where(is_moved, queries.totals(wins) - 1, 0)
            is_open = np.abs(excess) > 1e-12
            if not is_open.any():
                break
            low, high = np.where(excess < 0, shift, low), np.where(excess > 0, shift, high)
            slope = queries.totals(wins * (1 - wins)).clip(1e-300)
            proposed = shift - (excess / slope).clip(-_LARGEST_STEP, _LARGEST_STEP)
            overshoots = is_open & ((proposed <= low) | (proposed >= high))
            proposed[overshoots] = (low[overshoots] + high[overshoots]) / 2
            shift = np.where(is_open, proposed, shift)
        return (shift if self.label == 1 else -shift)[queries.of_row]

    def shifted(self, chances: np.ndarray, queries: Queries) -> np.ndarray:
        """Each row's two chances after its shift."""
        logarithms = np.log(chances.clip(1e-300))
        log_odds = logarithms[:, 1] - logarithms[:, 0] + self.shifts(chances, queries)
        return np.column_stack([_logistic(-log_odds), _logistic(log_odds)])


@dataclass(frozen=True, eq=False)
class ShiftedHead(FamilyHead):
    """The head of two classes, whose log odds are shifted by each row's offset."""

    def context(self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return offset[None]

    def distribution(self, scores: np.ndarray, context: np.ndarray) -> Distribution:
        return super().distribution(scores + context, context)


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))
