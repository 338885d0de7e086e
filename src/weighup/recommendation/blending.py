"""Weighing the signals on held-out purchases, and turning the blend's scores into chances."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from weighup.optimize.minimize import minimize
from weighup.recommendation.item_lists import ItemLists
from weighup.recommendation.signals import USUAL_WEIGHTS

_PRIOR_PRECISION = 4.0  # of each signal's weight, about its usual one
_LEAST_SLOPE = 0.05  # so that the chance always rises with the score


def blend_weights(lists: ItemLists, signals: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """A conditional logit: which items of a user's list are the `hits`, given their number.

    So the weights are for the order within a list, and not for how much a user takes. A user
    weighs as the square root of their hits.
    """
    usual = np.array(list(USUAL_WEIGHTS.values()))
    counts = np.bincount(lists.owners, hits, len(lists))
    if not counts.any():
        return usual
    informative = counts[lists.owners] > 0
    lines = np.ascontiguousarray(signals[informative].T, float)
    sizes, counts = lists.sizes[counts > 0], counts[counts > 0]
    starts, user_weight = sizes.cumsum() - sizes, np.sqrt(counts)
    observed = lines @ (hits[informative] / np.repeat(user_weight, sizes))
    last: dict[bytes, tuple[np.ndarray, float]] = {}

    def expected(weights: np.ndarray) -> tuple[np.ndarray, float]:
        """Each entry's expected weight of hits, and the users' summed log normalisers."""
        if (key := weights.tobytes()) not in last:
            scores = weights @ lines
            peaks = np.maximum.reduceat(scores, starts)
            odds = np.exp(scores - np.repeat(peaks, sizes))
            totals = np.add.reduceat(odds, starts)
            last.clear()
            last[key] = (
                odds * np.repeat(user_weight / totals, sizes),
                user_weight @ (peaks + np.log(totals)),
            )
        return last[key]

    def loss(weights: np.ndarray) -> float:
        penalty = _PRIOR_PRECISION / 2 * np.sum((weights - usual) ** 2)
        return expected(weights)[1] - observed @ weights + penalty

    def gradient(weights: np.ndarray) -> np.ndarray:
        return lines @ expected(weights)[0] - observed + _PRIOR_PRECISION * (weights - usual)

    def hessian(weights: np.ndarray) -> np.ndarray:
        weighed = lines * expected(weights)[0]
        sums = np.add.reduceat(weighed, starts, axis=1)
        within = weighed @ lines.T - (sums / user_weight) @ sums.T
        return within + _PRIOR_PRECISION * np.eye(len(usual))

    return minimize(loss, usual, "newton", gradient=gradient, hessian=hessian, tol=0.5).x


@dataclass(frozen=True, eq=False)
class Chances:
    """A logistic regression on a pair's traits and its score, whose slope changes at `bends`.

    The traits are the item's popularity, and then the user's.
    """

    bends: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(
        cls, scores: np.ndarray, traits: np.ndarray, hits: np.ndarray, weight: np.ndarray
    ) -> "Chances":
        """Each pair stands for `weight` pairs."""
        bends = np.quantile(scores[hits], [0.2, 0.6, 0.9]) if hits.any() else np.zeros(1)
        lines = _lines(bends, scores, traits)
        slopes = slice(0, len(bends) + 1)
        usual = np.zeros(len(lines))
        usual[slopes] = 1
        usual[-1] = np.log((weight @ hits + 0.5) / (weight @ np.exp(lines[slopes].sum(axis=0)) + 1))

        def loss(coefficients: np.ndarray) -> float:
            log_odds = coefficients @ lines
            penalty = np.sum((coefficients - usual) ** 2) / 2
            return weight @ (np.log1p(np.exp(log_odds.clip(max=500))) - hits * log_odds) + penalty

        def gradient(coefficients: np.ndarray) -> np.ndarray:
            return lines @ (weight * (expit(coefficients @ lines) - hits)) + coefficients - usual

        def hessian(coefficients: np.ndarray) -> np.ndarray:
            chance = expit(coefficients @ lines)
            return (lines * (weight * chance * (1 - chance))) @ lines.T + np.eye(len(lines))

        found = minimize(loss, usual, "newton", gradient=gradient, hessian=hessian, tol=0.1).x
        found[slopes] = found[slopes].clip(_LEAST_SLOPE)
        return cls(bends, found)

    def of(self, scores: np.ndarray, traits: np.ndarray) -> np.ndarray:
        return expit(self.coefficients @ _lines(self.bends, scores, traits))


def _lines(bends: np.ndarray, scores: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """How far each score goes in each stretch between the bends, then the traits, and then 1.

    The blend was weighed on shortlists. Below their best scores it overrates rare items, of which a
    worth would pick the dear ones. So popularity counts there, and more as the score falls.
    """
    rises = [np.minimum(scores - bends[0], 0)]
    for low, high in zip(bends, [*bends[1:], np.inf], strict=True):
        rises.append(scores.clip(low, high) - low)
    popularity, *of_user = traits.T
    shortfall = bends[-1] - scores.clip(bends[0], bends[-1])
    return np.array([*rises, popularity * shortfall, *of_user, np.ones(len(scores))])
