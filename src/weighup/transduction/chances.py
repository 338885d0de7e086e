"""From the evidence on paths to calibrated chances of targets, learned on held-out pairs.

A path's share of its source is a softmax of its weighted evidence, and a target's share is the sum
over its paths. A logistic regression gives the chance that the right target was proposed at all.
A target's chance is the product of the two, and what remains is the chance of none of them.
Last, the first target's chance is adjusted to how often it was right (Platt scaling). That is more
often than its share says, where several targets can be right.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from weighup.optimize.minimize import minimize
from weighup.transduction.proposer import BACKWARD, BROKEN_MARKS, FORWARD, NETWORK, Proposals
from weighup.transduction.ragged import Ragged

#: The means and the standard deviations of the Gaussian priors, which decide when pairs are few.
#: They are in the orders of the evidence, of `_signs` and of `_log_odds`.
_WEIGHTS_PRIOR = np.array([[0.35, 0.35, 0.4, 0.1, 0.2, -1.0], [0.15, 0.15, 0.15, 0.1, 0.3, 1.5]])
_COVERAGE_PRIOR = np.array(
    [[2.0, 0.5, 0.2, 0.5, 0.0, -3, -2, -4], [3.0, 1.0, 0.2, 1.0, 1.0, 1.5, 1, 2]]
)
_FIRST_PRIOR = np.array([[0.0, 1.0], [0.1, 0.05]])
#: The network's doubt always counts, and no oddity reassures. They add up along a source, so one
#: that is far longer than any in training is not trusted.
_NETWORK_SIGN, _LEAST_NETWORK_WEIGHT = 2, 0.02
_ODDITIES = slice(5, 8)

#: Blocks of proposals for unseen sources, each with whether its paths are right.
HeldOut = list[tuple[Proposals, np.ndarray]]


class Ranking(NamedTuple):
    """Distinct targets, by source and then the likeliest first. Each has its source's row, its own
    row among those that were ranked, and its chance. `firsts` has the place of each source's best.
    """

    sources: np.ndarray
    rows: np.ndarray
    chances: np.ndarray
    firsts: np.ndarray


@dataclass(frozen=True, eq=False)
class Chances:
    """The `weights` of a path's evidence, the coefficients of the chance of `coverage`, and the
    intercept and slope that adjust the log odds of the `first` target."""

    weights: np.ndarray
    coverage: np.ndarray
    first: np.ndarray

    def __post_init__(self) -> None:
        if (self.weights.shape, self.coverage.shape, self.first.shape) != ((6,), (8,), (2,)):
            raise ValueError("these weights do not fit the evidence")

    @classmethod
    def fit(cls, held_out: HeldOut) -> "Chances":
        """Learn each part in turn, given those before it."""
        if not held_out:
            return cls(_WEIGHTS_PRIOR[0], _COVERAGE_PRIOR[0], _FIRST_PRIOR[0])
        weights = _fit_weights(held_out)
        signs = np.concatenate([_signs(each, _shares(each, weights)) for each, _ in held_out])
        covered = np.concatenate([np.bincount(each.sources, right) > 0 for each, right in held_out])
        coverage = _fit_logistic(signs, covered, _COVERAGE_PRIOR)
        coverage[_NETWORK_SIGN] = max(coverage[_NETWORK_SIGN], _LEAST_NETWORK_WEIGHT)
        coverage[_ODDITIES] = np.minimum(coverage[_ODDITIES], 0)

        unadjusted = cls(weights, coverage, _FIRST_PRIOR[0])
        chances, were_right = unadjusted.of_firsts(held_out)
        return cls(weights, coverage, _fit_logistic(_log_odds(chances), were_right, _FIRST_PRIOR))

    def of(self, proposals: Proposals) -> Ranking:
        """The proposed targets in order, with their chances."""
        ranking = _shares(proposals, self.weights)
        covered = expit((_signs(proposals, ranking) * self.coverage).sum(axis=1))
        chances = ranking.chances * covered[ranking.sources]

        odds = _log_odds(chances[ranking.firsts])
        adjusted = (odds * self.first).sum(axis=1)
        # The others share what the first leaves, and none may overtake it.
        chances *= (expit(-adjusted) / expit(-odds[:, 1]))[ranking.sources]
        chances = np.minimum(chances, expit(adjusted)[ranking.sources])
        chances[ranking.firsts] = expit(adjusted)
        return ranking._replace(chances=chances)

    def of_firsts(self, held_out: HeldOut) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each source's likeliest target, and whether it was right."""
        chances, were_right = [np.zeros(0)], [np.zeros(0, bool)]
        for proposals, right in held_out:
            ranking = self.of(proposals)
            chances.append(ranking.chances[ranking.firsts])
            were_right.append(right[ranking.rows[ranking.firsts]])
        return np.concatenate(chances), np.concatenate(were_right)


def merge(sources: np.ndarray, targets: Ragged, chances: np.ndarray) -> Ranking:
    """Add up the chances of each source's equal targets, and put them in order."""
    hashes = targets.hashes()
    order = np.lexsort((-chances, hashes, sources))
    is_new = np.append(True, (np.diff(sources[order]) != 0) | (np.diff(hashes[order]) != 0))
    rows = order[is_new]
    chances = np.add.reduceat(chances[order], np.flatnonzero(is_new))
    order = np.lexsort((rows, -chances, sources[rows]))
    return Ranking(sources[rows], rows[order], chances[order], _firsts(sources[rows]))


def _shares(proposals: Proposals, weights: np.ndarray) -> Ranking:
    """The chances of the proposed targets, if one of them is right."""
    shares, _ = _softmax((proposals.evidence * weights).sum(axis=1), proposals.sources)
    return merge(proposals.sources, proposals.targets.codes, shares)


def _firsts(groups: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(groups, prepend=-1))


def _softmax(scores: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each score's share of its group, and each group's log sum. A group is a run of one number."""
    firsts = _firsts(groups)
    sizes = np.diff(firsts, append=len(groups))
    best = np.maximum.reduceat(scores, firsts)
    odds = np.exp(scores - np.repeat(best, sizes))
    totals = np.add.reduceat(odds, firsts)
    return odds / np.repeat(totals, sizes), best + np.log(totals)


def _signs(proposals: Proposals, ranking: Ranking) -> np.ndarray:
    """What tells, for each source, whether its right target is among those proposed.

    The last three are oddities. Where held-out sources had none, their prior keeps them suspect.
    """
    best = proposals.evidence[ranking.rows[ranking.firsts]]
    by_symbol = (best[:, FORWARD] + best[:, BACKWARD]) / (2 * proposals.source_lengths)
    return np.column_stack(
        [
            np.ones(len(best)),
            np.log(ranking.chances[ranking.firsts]),
            best[:, NETWORK],
            by_symbol + 2,  # these two are centred on a usual word
            np.log(proposals.source_lengths / 10),
            best[:, BROKEN_MARKS],
            proposals.novelties,
        ]
    )


def _log_odds(chances: np.ndarray) -> np.ndarray:
    """With a column of ones before them, for an intercept."""
    return np.column_stack([np.ones(len(chances)), logit(chances.clip(1e-100, 1 - 1e-9))])


def _fit_logistic(X: np.ndarray, y: np.ndarray, prior: np.ndarray) -> np.ndarray:
    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = X @ coefficients
        return np.logaddexp(0, np.where(y, -logits, logits)).sum(), (expit(logits) - y) @ X

    return _posterior_mode(loss, prior)


def _fit_weights(held_out: HeldOut) -> np.ndarray:
    """Maximise the share of the right paths, in the sources that have any."""
    parts, before = [], 0
    for proposals, right in held_out:
        kept = np.bincount(proposals.sources, right)[proposals.sources] > 0
        parts.append((proposals.evidence[kept], proposals.sources[kept] + before, right[kept]))
        before += len(proposals.source_lengths)
    evidence, sources, right = map(np.concatenate, zip(*parts, strict=True))
    if not len(sources):
        return _WEIGHTS_PRIOR[0]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = evidence @ weights
        shares, of_all = _softmax(scores, sources)
        right_shares, of_right = _softmax(scores[right], sources[right])
        shares[right] -= right_shares
        return (of_all - of_right).sum(), shares @ evidence

    return _posterior_mode(loss, _WEIGHTS_PRIOR)


def _posterior_mode(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], prior: np.ndarray
) -> np.ndarray:
    """`loss` gives its value and its gradient. The solver works in the prior's standard units."""
    means, deviations = prior
    found = minimize(
        lambda z: loss(means + deviations * z)[0] + z @ z / 2,
        np.zeros(len(means)),
        gradient=lambda z: deviations * loss(means + deviations * z)[1] + z,
        tol=0.01,
    )
    return means + deviations * found.x
