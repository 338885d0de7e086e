"""How well predictions order the cases: AUC, Kolmogorov–Smirnov's distance, rank correlation.

Each interval is for 90%. It comes from the statistic's influence function, summed within units, so
that for AUC and independent rows it is DeLong's.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import scipy

from weighup.assessment.intervals import LEVEL, Interval, Sample

#: How many standard errors a 90% interval reaches to each side.
REACH = NormalDist().inv_cdf((1 + LEVEL) / 2)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Cases of two kinds by their scores. `place` is each row's among the distinct scores."""

    sample: Sample
    is_positive: np.ndarray
    place: np.ndarray
    #: At each distinct score, the share of all the positives that have it, and of the negatives.
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, is_positive: np.ndarray, sample: Sample) -> "Ranking | None":
        """None unless there are at least two of each kind."""
        if min(is_positive.sum(), (~is_positive).sum()) < 2:
            return None
        place = np.unique(scores, return_inverse=True)[1]
        positives = np.bincount(place, sample.weight * is_positive)
        negatives = np.bincount(place, sample.weight * ~is_positive)
        return cls(
            sample, is_positive, place, positives / positives.sum(), negatives / negatives.sum()
        )

    def auc(self) -> Interval:
        """The chance that a positive scores above a negative. A tie counts half."""
        beaten = self.negatives.cumsum() - self.negatives / 2
        beaten_by = 1 - self.positives.cumsum() + self.positives / 2
        area = float(self.positives @ beaten)
        pulls = np.where(self.is_positive, beaten[self.place], beaten_by[self.place]) - area
        error = self._error(pulls)
        if not error:  # a perfect order, which could still be luck among few cases
            fewest = min(self.is_positive.sum(), (~self.is_positive).sum())
            doubt = float(1 - (1 - LEVEL) ** (1 / fewest)) / 2
            return Interval(area, max(area - doubt, 0.0), min(area + doubt, 1.0))
        reach = REACH * error / (area * (1 - area))
        return Interval(
            area,
            *scipy.special.expit(scipy.special.logit(area) + np.array([-reach, reach])).tolist(),
        )

    def ks(self) -> Interval:
        """The largest distance between the two kinds' distribution functions."""
        below_of_negatives, below_of_positives = self.negatives.cumsum(), self.positives.cumsum()
        distances = np.abs(below_of_negatives - below_of_positives)
        cut = int(distances.argmax())
        is_below = self.place <= cut
        pulls = np.where(
            self.is_positive, below_of_positives[cut] - is_below, is_below - below_of_negatives[cut]
        )
        # A share of 0 or 1 shows no spread, however few its cases. So, as Agresti and Caffo do,
        # each kind is given one more case on each side of the cut.
        shares = np.array([below_of_negatives[cut], below_of_positives[cut]])
        counts = np.bincount(self.is_positive.astype(np.intp))
        shares = (shares * counts + 1) / (counts + 2)
        least_error = float(np.sqrt((shares * (1 - shares) / (counts + 2)).sum()))
        distance, reach = float(distances[cut]), REACH * max(self._error(pulls), least_error)
        return Interval(distance, max(distance - reach, 0.0), min(distance + reach, 1.0))

    def _error(self, pulls: np.ndarray) -> float:
        """`pulls` are the rows' departures from the mean of their own kind."""
        weight = self.sample.weight
        kinds = self.is_positive.astype(np.intp)
        counts = np.bincount(kinds)
        scales = np.sqrt(counts / (counts - 1)) / np.bincount(kinds, weight)
        error = standard_error(pulls * weight * scales[kinds], self.sample)
        return error if error > 1e-12 else 0.0


def rank_correlation(predictions: np.ndarray, y: np.ndarray, sample: Sample) -> Interval | None:
    """Spearman's, with Fisher's interval. None if either is constant."""
    if len(y) < 4 or not np.ptp(predictions) or not np.ptp(y):
        return None
    first, second = (_standard_ranks(values, sample) for values in (predictions, y))
    correlation = float(np.clip(sample.mean(first * second), -1 + 1e-12, 1 - 1e-12))
    units = np.bincount(np.unique(sample.units, return_inverse=True)[1], sample.weight)
    cases = units.sum() ** 2 / (units @ units)
    reach = REACH * np.sqrt((1 + correlation**2 / 2) / max(cases - 3, 1))  # Bonett and Wright
    ends = np.tanh(np.arctanh(correlation) + np.array([-reach, reach]))
    return Interval(correlation, *ends.tolist())


def _standard_ranks(values: np.ndarray, sample: Sample) -> np.ndarray:
    place = np.unique(values, return_inverse=True)[1]
    weights = np.bincount(place, sample.weight)
    ranks = (weights.cumsum() - weights / 2)[place]
    ranks -= sample.mean(ranks)
    return ranks / np.sqrt(sample.mean(ranks**2))


def standard_error(influence: np.ndarray, sample: Sample) -> float:
    """Of a statistic to which each row adds this much, if a unit's rows move together."""
    totals = np.bincount(np.unique(sample.units, return_inverse=True)[1], influence)
    return float(np.sqrt(totals @ totals))
