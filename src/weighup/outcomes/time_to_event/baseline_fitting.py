"""Choosing the intervals of time, the usual hazard in each, and how effects may change with time.

A rough proportional hazards model comes first. The usual hazard is then Breslow's, given that
model's risks, as the riskiest cases end first and the plain rates would fall for that reason alone.
The rough model's residuals show whether the columns' effects fade or grow (a score test).
"""

from dataclasses import replace

import numpy as np

from weighup.assessment.intervals import FEWEST_PEOPLE
from weighup.data.source import Block
from weighup.distributions.baseline import Baseline
from weighup.distributions.spells import Spells, rounded
from weighup.features.splines import design_matrix
from weighup.inference.families.hazards import Hazards
from weighup.outcomes.base import TrainingSet
from weighup.supervised.additive import fit_additive

_MOST_MOMENTS = 64  # up to so many distinct times of ending, each is an interval
_EVENT_CUTS, _TIME_CUTS = 28, 12  # intervals with equal numbers of endings, and of equal length
_LATER = np.append(np.cumsum(1.6 ** np.arange(8)) / 8, 1e6)  # ends beyond the longest time
_CERTAIN = 200.0  # the hazard of a moment that no case outlasts, as the end of a loan's term
_SURE_CASES = 20  # that show such a moment
_STAGES = 8
_FEWEST_EVENTS = 60  # of an ending, for its effects to change with time
_MOST_OUTPUTS = 12
_LEAST_CHANGE = 0.15  # of an effect over time, as a share of its size, that is allowed for
_MOST_ROWS = 20_000  # for the rough model
_WIGGLE = 1  # the kind of a term's coefficients that bend it


def longest_watched(duration: np.ndarray) -> float:
    """The time for which a few cases were watched, and so no one case's own."""
    return float(np.sort(duration)[-min(FEWEST_PEOPLE, len(duration))])


def fit_family(labels: list[str], within: float, training: TrainingSet) -> Hazards:
    """The rows' outcomes are the codes of their spells."""
    rows = training.rows
    spells = Spells.of(rows.y)
    endings = len(labels) - 1
    starts, ends, longest = _intervals(spells, within)
    risk_sets = _RiskSets(spells, rows.weight, longest)
    stage_of = np.repeat(np.arange(endings), len(starts)).reshape(endings, -1)

    def proportional(risks: np.ndarray) -> Hazards:
        hazards = risk_sets.hazards(risks, starts, ends)
        usual = Baseline(starts, ends, hazards, stage_of, np.eye(endings), longest)
        return Hazards(np.array(labels), usual, within)

    terms, features = training.rough_design()
    some = np.arange(0, len(rows), -(-len(rows) // _MOST_ROWS))
    sampled = features.take(some, axis=1)
    family, estimate = proportional(np.ones((endings, len(rows)))), None
    for _ in range(2):
        sample = Block(None, family.outcomes(rows.y[some]), rows.weight[some])
        curves, estimate = fit_additive(terms, sampled, sample, family, estimate)
        scores = curves.scores(features)
        scores = (scores - np.average(scores, axis=1, weights=rows.weight)[:, None]).clip(-20, 20)
        family = proportional(np.exp(scores))
    if training.is_monotone:  # a direction holds at every horizon only if hazards are proportional
        return family

    staged = _in_stages(family, spells, rows.weight)
    is_straight = np.concatenate([term.kinds for term in terms]) != _WIGGLE
    columns = design_matrix(terms, sampled)[:, is_straight]
    sample = Block(columns, staged.outcomes(rows.y[some]), rows.weight[some])
    return _with_needed_shapes(staged, sample, scores[:, some])


def _intervals(spells: Spells, within: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The intervals' starts and ends, and the longest time that they were learned for."""
    longest = longest_watched(spells.duration) or float(spells.duration.max())
    has_ended = (spells.ending > 0) & (spells.duration <= longest)
    times, counts = np.unique(spells.duration[has_ended], return_counts=True)
    later = rounded(longest * (1 + np.append(0, _LATER)))
    if len(times) <= _MOST_MOMENTS:
        moments, cuts = times, later
    else:
        moments = times[(counts >= counts.sum() / _MOST_MOMENTS) & (counts > 2) | (times == 0)]
        levels = np.arange(1, _EVENT_CUTS) / _EVENT_CUTS
        by_events = times[np.searchsorted(counts.cumsum(), levels * counts.sum())]
        by_time = longest * np.arange(_TIME_CUTS) / _TIME_CUTS
        if (times % 1 == 0).all():
            by_time = np.floor(by_time)
        cuts = np.unique(rounded(np.r_[by_events, by_time, moments, min(within, longest), later]))
    starts, ends = np.r_[cuts[:-1], moments], np.r_[cuts[1:], moments]
    order = np.lexsort((starts, ends))
    return starts[order], ends[order], longest


class _RiskSets:
    """Who was at risk at each of the distinct `times` at which cases ended, up to `longest`."""

    def __init__(self, spells: Spells, weight: np.ndarray, longest: float) -> None:
        self.longest = longest
        self.weight = weight
        self.ending = np.where(spells.duration <= longest, spells.ending, 0)
        self.times = np.unique(spells.duration[self.ending > 0])
        self.stop = np.searchsorted(self.times, spells.duration, "right")
        self.start = np.searchsorted(self.times, spells.entry, "right") * (spells.entry > 0)

    def _at_risk(self, amounts: np.ndarray) -> np.ndarray:
        size = len(self.times) + 1
        leaving = np.bincount(self.stop, amounts, size) - np.bincount(self.start, amounts, size)
        return leaving[:0:-1].cumsum()[::-1]

    def _ending(self, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(self.stop, amounts * (self.ending > 0), len(self.times) + 1)[1:]

    def hazards(self, risks: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Each ending's hazard in each interval, for a risk of 1. `risks` is (endings, rows)."""
        ones = np.ones(len(self.weight))
        cases = self._at_risk(ones)
        is_last = self._ending(ones) == cases
        is_certain = is_last & (cases >= _SURE_CASES)
        # A time belongs to the moment that it is, or else to the interval that it ends or lies in.
        last = np.searchsorted(ends, self.times, "right") - 1
        is_moment = (last >= 0) & (starts[last] == self.times)
        interval = np.where(is_moment, last, np.searchsorted(ends, self.times))
        is_recent = (self.times > 0.75 * self.longest) & ~is_last

        hazards = np.empty((len(risks), len(starts)))
        for place, risk in enumerate(risks):
            tied = self._ending(self.weight * risk).clip(1e-300)
            at_risk = np.maximum(self._at_risk(self.weight * risk), tied)
            # With ties, Efron's sum is nearly this logarithm. A few that all end show no certainty.
            total = -np.log1p(-tied / (at_risk * (1 + is_last / cases)).clip(tied * (1 + 1e-9)))
            seen = self._ending(self.weight * (self.ending == place + 1))
            steps = seen / tied * np.where(is_certain, _CERTAIN, total)
            hazards[place] = np.bincount(interval, steps, len(starts))
            rate = steps[is_recent].sum() / (0.25 * self.longest)
            if not is_recent.any():
                rate = steps[~is_last].sum() / self.longest
            hazards[place] += rate * (ends - starts) * (starts >= self.longest)
        return hazards


def _in_stages(family: Hazards, spells: Spells, weight: np.ndarray) -> Hazards:
    """With up to three scores for each ending: a level, a slope in time, and a bend.

    They are orthonormal polynomials in the share of that ending's cases that have ended.
    """
    usual = family.usual
    ending, _, stop = usual.exposure(spells)
    interval = np.maximum(np.ceil(stop).astype(np.intp) - 1, 0)
    most_shapes = int(np.clip(_MOST_OUTPUTS // len(usual.hazards), 1, 3))
    stage_of, blocks, stages = [], [], 0
    for place in range(len(usual.hazards)):
        is_own = ending == place + 1
        counts = np.bincount(interval[is_own], weight[is_own], len(usual.starts))
        own, shapes = np.zeros(len(counts), np.intp), np.ones((1, 1))
        if is_own.sum() >= _FEWEST_EVENTS and most_shapes > 1:
            middles = (counts.cumsum() - counts / 2) / counts.sum()
            parts = np.where(counts > 0, (middles * _STAGES).astype(np.intp), -1)
            parts = np.maximum.accumulate(np.maximum(parts, parts[counts > 0][0]))
            own = np.unique(parts, return_inverse=True)[1]
            shapes = _polynomials(np.bincount(own, counts) / counts.sum(), most_shapes)
        stage_of.append(stages + own)
        blocks.append(shapes)
        stages += len(shapes)

    loadings = np.zeros((stages, sum(block.shape[1] for block in blocks)))
    first = 0
    for own, block in zip(stage_of, blocks, strict=True):
        loadings[own[0] : own[-1] + 1, first : first + block.shape[1]] = block
        first += block.shape[1]
    return replace(family, usual=replace(usual, stage_of=np.array(stage_of), loadings=loadings))


def _polynomials(shares: np.ndarray, count: int) -> np.ndarray:
    """Shape (stages, polynomials), of mean square 1 under the stages' `shares`."""
    powers = np.vander(shares.cumsum() - shares / 2, min(count, len(shares)), increasing=True)
    basis, triangle = np.linalg.qr(powers * np.sqrt(shares)[:, None])
    shapes = basis * np.sign(triangle.diagonal()) / np.sqrt(shares)[:, None]
    shapes[:, 0] = 1
    return shapes


def _with_needed_shapes(family: Hazards, rows: Block, scores: np.ndarray) -> Hazards:
    """Each shape is scaled by how large its effects seem beside the level's, which so sets their
    prior. A bend for which there is no evidence is dropped. `scores` are the rough model's."""
    loadings = family.usual.loadings
    owners = family.usual.stages[(loadings != 0).argmax(axis=0), 0]
    is_level = np.diff(owners, prepend=-1) > 0
    eta = np.zeros((len(owners), len(rows)))
    eta[is_level] = scores
    slopes = family.loss(eta, rows.y, rows.weight)[1]
    curvatures = [entry for a, b, entry in family.curvatures(eta, rows.y) if a == b]

    scales = np.ones(len(owners))
    for output in np.flatnonzero(~is_level):
        owner = owners[output]
        score = scores[owner]
        information = rows.weight * curvatures[np.flatnonzero(is_level)[owner]]
        centred = score - np.average(score, weights=information)
        strength = information @ centred**2 + 1
        # The effects may all fade together, or each go its own way.
        tests = [_score_test(X, slopes[output], information) for X in (score[:, None], rows.X)]
        excess = max(statistic - freedom for statistic, freedom in tests)
        is_clear = any(each - freedom > 2 + 2 * np.sqrt(2 * freedom) for each, freedom in tests)
        scales[output] = min(max(np.sqrt(max(excess, 0) / strength), _LEAST_CHANGE), 1)
        if not is_clear:
            scales[output] = _LEAST_CHANGE if is_level[output - 1] else 0
    loadings = np.ascontiguousarray((loadings * scales)[:, scales > 0])
    return replace(family, usual=replace(family.usual, loadings=loadings))


def _score_test(X: np.ndarray, slope: np.ndarray, information: np.ndarray) -> tuple[float, int]:
    """The chi-squared statistic for adding the columns, and its degrees of freedom."""
    if not X.shape[1]:
        return 0.0, 0
    X = X - np.average(X, axis=0, weights=information)
    pull = slope @ X
    step, _, rank, _ = np.linalg.lstsq((X.T * information) @ X, pull, rcond=1e-7)
    return float(pull @ step), int(rank)
