"""The mean outcome of each variant of an experiment, from its cases.

Part of each outcome can be foreseen from what was known before the variant was given. Taking that
part off leaves the variants' differences as they are, and their errors smaller (regression
adjustment). Each mean is then worth some number of binomial trials, so rates, revenue and counts
are all compared as `experiments` compares successes. A beta distribution is skewed as the mean of a
few large amounts is.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtri, stdtrit

from weighup.assessment.experiments import Stakes, Verdict, judge, rate_intervals, rates_after
from weighup.assessment.intervals import LEVEL, Interval

_HEADROOM = 10  # an amount's scale reaches this many times as far as its largest value
_BORROWED = 2  # cases of the other variants that steady a variant's variance
_LEVELS = (np.arange(500) + 0.5) / 500


@dataclass(frozen=True, eq=False)
class Arms:
    """Each row's variant and weight, and its `unit`: one subject's rows under one variant.

    Variants and units are numbered from 0.
    """

    variant: np.ndarray
    weight: np.ndarray
    unit: np.ndarray

    @cached_property
    def unit_variants(self) -> np.ndarray:
        variants = np.empty(self.unit.max() + 1, np.intp)
        variants[self.unit] = self.variant
        return variants

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each variant's total weight."""
        return np.bincount(self.variant, self.weight)

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.variant, self.weight * values) / self.sizes

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - self.means(values)[self.variant]

    def squares(self, deviations: np.ndarray) -> np.ndarray:
        """For each variant, the variance of the weighted sum of its rows' deviations."""
        totals = np.bincount(self.unit, self.weight * deviations)
        return np.bincount(self.unit_variants, totals**2)

    def chance_of_imbalance(self, *measures: np.ndarray) -> float:
        """How often chance alone would set the variants' means of any measure so far apart."""
        chances = [1.0]
        sizes, units = self.sizes, np.bincount(self.unit_variants)
        for values in measures:
            deviations = values - np.average(values, weights=self.weight)
            # If the variants are alike, every unit varies as the units of all of them do.
            per_unit = self.squares(deviations).sum() / max(units.sum() - 1, 1)
            # A measure such as the visit's number is alike in all units, but for rounding.
            if per_unit > 1e-12 * np.mean((self.weight * deviations) ** 2):
                statistic = (sizes * self.means(deviations)) ** 2 @ (1 / units) / per_unit
                chances.append(chdtrc(len(sizes) - 1, statistic) * len(measures))
        return float(min(chances))


@dataclass(frozen=True, eq=False)
class VariantMeans:
    """An outcome is `floor` + `scale` · a share. Each variant's mean has this estimated `share`.

    It is worth `trials` in a comparison, and `own_trials` by itself, as the part that was foreseen
    cancels out only between variants. `cases` are the rows behind it.
    """

    floor: float
    scale: float
    share: np.ndarray
    trials: np.ndarray
    own_trials: np.ndarray
    cases: np.ndarray

    @classmethod
    def of(cls, y: np.ndarray, foreseen: np.ndarray, arms: Arms, is_rate: bool) -> "VariantMeans":
        """`foreseen` is the part of each outcome to take off, with a mean of 0."""
        floor = 0.0 if is_rate else float(y.min())
        scale = 1.0 if is_rate or not np.ptp(y) else _HEADROOM * float(np.ptp(y))
        shares, foreseen = (y - floor) / scale, foreseen / scale
        sizes = arms.sizes
        share = arms.means(shares - foreseen).clip(0, 1)
        binomial = sizes * share * (1 - share)
        if not binomial.any() and (is_rate or not np.ptp(y)):
            return cls(floor, scale, share, sizes, sizes, sizes)

        squares = arms.squares(arms.centred(shares - foreseen))
        in_common = arms.squares(foreseen).sum() * (sizes / sizes.sum()) ** 2
        # A variant with few purchases cannot show how much their sizes vary, so it borrows some.
        borrowed = _BORROWED / np.count_nonzero(shares)
        squares = np.maximum(squares + borrowed * squares.sum(), 1e-9 * binomial.sum())
        binomial = binomial + borrowed * binomial.sum()
        units = np.bincount(arms.unit_variants)
        if not is_rate or units.sum() < len(y):  # Student's allowance for an estimated variance
            tail = (1 + LEVEL) / 2
            freedom = units - 1 + _BORROWED
            squares *= (
                units / np.maximum(units - 1, 1) * (stdtrit(freedom, tail) / ndtri(tail)) ** 2
            )
        trials = sizes * binomial / squares
        return cls(floor, scale, share, trials, sizes * binomial / (squares + in_common), sizes)

    def intervals(self) -> list[Interval]:
        """Each variant's posterior mean, and its interval."""
        means = rates_after(self.share * self.trials, self.trials).mean()
        lows, highs = rate_intervals(self.share * self.own_trials, self.own_trials)
        figures = self.floor + self.scale * np.c_[means, lows, highs]
        return [Interval(*each) for each in figures.tolist()]

    def differences(self, control: int) -> list[Interval]:
        """Each variant's mean less that of the control."""
        rates = rates_after(self.share * self.trials, self.trials)
        values = self.scale * (rates.mean() - rates.mean()[control])
        quantiles = self.scale * rates.quantiles(_LEVELS[None])
        intervals = []
        for value, own in zip(values.tolist(), quantiles, strict=True):
            apart = np.subtract.outer(own, quantiles[control])
            low, high = np.quantile(apart, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
            intervals.append(Interval(value, low, high))
        return intervals

    def verdict(self, stakes: Stakes) -> Verdict:
        """`stakes` are for cases, and for one unit of the outcome."""
        cases_per_trial = float(self.cases.sum() / self.trials.sum())
        in_trials = Stakes(
            stakes.value * self.scale * cases_per_trial,
            stakes.horizon and min(stakes.horizon / cases_per_trial, 2.0**52),
            stakes.trial_cost * cases_per_trial,
        )
        verdict = judge(rates_after(self.share * self.trials, self.trials), self.cases, in_trials)
        more = verdict.more_trials and max(round(verdict.more_trials * cases_per_trial), 1)
        return replace(verdict, losses=verdict.losses / cases_per_trial, more_trials=more)
