"""Likelihoods of classes. An outcome is the position of its label."""

from abc import abstractmethod
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from weighup.distributions.categorical import Categorical
from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.inference import row_losses
from weighup.inference.families.base import Curvatures, Family


def _chances_against(log_odds: np.ndarray) -> np.ndarray:
    """σ(−x), written over its argument, as new arrays would take as long as the arithmetic."""
    np.minimum(log_odds, 700, out=log_odds)
    odds = np.exp(log_odds, out=log_odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


def _sigmoid_slope(eta: np.ndarray) -> np.ndarray:
    odds = np.exp(-np.abs(eta))
    return odds / (1 + odds) ** 2


@dataclass(frozen=True, eq=False)
class ClassFamily(Family):
    labels: np.ndarray

    @abstractmethod
    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        """From (..., predictors, rows) to (..., classes, rows)."""

    def totals(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.bincount(y.astype(np.intp), weight, minlength=len(self.labels))

    def typical_curvature(self, totals: np.ndarray) -> float:
        shares = _shares(totals)
        return float(np.mean(shares * (1 - shares)))

    def distribution(self, eta: np.ndarray) -> Categorical:
        draws = self.probabilities(eta)
        return Categorical((draws[0] if len(draws) == 1 else draws.mean(axis=0)).T, self.labels)


def _shares(counts: np.ndarray) -> np.ndarray:
    """Class shares, none of them zero, so that a class without rows keeps a finite intercept."""
    return np.maximum(counts / counts.sum(), 1e-9)


@dataclass(frozen=True, eq=False)
class Binomial(ClassFamily):
    """P(second label) = σ(η). An outcome may also be a share of successes, weighted by its
    trials."""

    code = row_losses.BINOMIAL
    link = "logit"

    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        return _chances_against(eta * np.array([[1.0], [-1.0]]))

    def expressed_chances(self, eta: list[Expression]) -> list[Expression]:
        return [form.sigmoid(-eta[0]), form.sigmoid(eta[0])]

    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        yield 0, 0, _sigmoid_slope(eta[0])

    def totals(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        successes = weight @ y
        return np.array([weight.sum() - successes, successes])

    def baseline(self, totals: np.ndarray) -> np.ndarray:
        return np.diff(np.log(_shares(totals)))


@dataclass(frozen=True, eq=False)
class Multinomial(ClassFamily):
    """P(class k) ∝ exp(η_k). Each coefficient sums to zero over the classes."""

    code = row_losses.MULTINOMIAL
    link = "softmax"
    shift_invariant = True

    @property
    def predictors(self) -> int:
        return len(self.labels)

    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        odds = np.exp(eta - eta.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)

    def expressed_chances(self, eta: list[Expression]) -> list[Expression]:
        largest = form.reduced(form.maximum, eta)
        odds = [form.exp(each - largest) for each in eta]
        total = form.total(odds)
        return [each / total for each in odds]

    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        p = self.probabilities(eta)
        for a in range(len(p)):
            for b in range(a + 1):
                yield a, b, p[a] * ((a == b) - p[b])

    def baseline(self, totals: np.ndarray) -> np.ndarray:
        logs = np.log(_shares(totals))
        return logs - logs.mean()


@dataclass(frozen=True, eq=False)
class Ordinal(ClassFamily):
    """Proportional odds: P(y > k) = σ(η_k), with falling intercepts and one set of slopes."""

    code = row_losses.ORDINAL
    shares_slopes = True

    @property
    def predictors(self) -> int:
        return len(self.labels) - 1

    def probabilities(self, eta: np.ndarray) -> np.ndarray:
        # A draw may cross two thresholds.
        above = np.minimum.accumulate(_chances_against(-1.0 * eta), axis=-2)
        return -np.diff(above, axis=-2, prepend=1.0, append=0.0) + 0.0

    def expressed_chances(self, eta: list[Expression]) -> list[Expression]:
        above = accumulate(map(form.sigmoid, eta), form.minimum)
        return [high - low for high, low in pairwise([form.constant(1), *above, form.constant(0)])]

    def curvatures(self, eta: np.ndarray, y: np.ndarray) -> Curvatures:
        # A middle class's loss holds the term −log(1 − e^−width), for its thresholds' distance.
        narrowness = np.exp(-np.maximum(eta[:-1] - eta[1:], 1e-12))
        middle = y == np.arange(1, len(eta))[:, None]
        squeeze = np.pad(middle * narrowness / (1 - narrowness) ** 2, ((1, 1), (0, 0)))
        for k in range(len(eta)):
            touches = (y == k) | (y == k + 1)
            yield k, k, touches * _sigmoid_slope(eta[k]) + squeeze[k] + squeeze[k + 1]
            if k:
                yield k, k - 1, -squeeze[k]

    def baseline(self, totals: np.ndarray) -> np.ndarray:
        shares = _shares(totals)
        return np.log(shares[::-1].cumsum()[-2::-1] / shares.cumsum()[:-1])
