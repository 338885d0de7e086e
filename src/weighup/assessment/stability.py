"""Whether cases fall into some bins as they used to: the population stability index (PSI).

    PSI = Σ (new share − old share) · log(new share / old share)

Between samples of one population, it is about χ² / n, where 1 / n = 1 / old cases + 1 / new cases.
So small samples have a large PSI by chance, and the usual limits of 0.1 and 0.25 alone would cry
wolf. Here that noise is taken off, and a change must also pass a test.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy


@dataclass(frozen=True)
class Histogram:
    """The bins' `shares`, and how many independent `cases` they are worth.

    `usual` has, for a length of period, the largest PSI that one period surely had against them.
    """

    shares: list[float]
    cases: float
    usual: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ColumnBaseline:
    """The bins are the `codes` of `Column.bins` that were common, then all others, then blanks."""

    name: str
    codes: list[float]
    histogram: Histogram

    @property
    def bin_count(self) -> int:
        return len(self.codes) + 2


@dataclass(frozen=True)
class ScoreBaseline:
    """The deciles of one of a belief's means, such as one class's chance.

    A model is surer of the cases that it has learned than of new ones, and the models of a test
    are rougher than the final one. So there is a histogram of each, and new cases may match either.
    """

    place: int
    edges: list[float]
    histograms: list[Histogram]

    def bins(self, means: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, means[:, self.place])


@dataclass(frozen=True)
class Baseline:
    """`centre` is the mean of the members' blended scores."""

    columns: list[ColumnBaseline]
    scores: list[ScoreBaseline]
    centre: list[float] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Partition:
    """Rows in `count` parts. Those of one of the `units`, if there are any, may all be alike."""

    parts: np.ndarray
    count: int
    weight: np.ndarray
    units: np.ndarray | None = None

    @classmethod
    def whole(cls, weight: np.ndarray, units: np.ndarray | None) -> "Partition":
        return cls(np.zeros(len(weight), np.intp), 1, weight, units)

    @cached_property
    def totals(self) -> np.ndarray:
        return np.bincount(self.parts, self.weight, self.count).clip(1e-300)

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many rows of equal weight each part is worth (Kish)."""
        return self.totals**2 / np.bincount(self.parts, self.weight**2, self.count).clip(1e-300)

    @cached_property
    def _spells(self) -> tuple[np.ndarray, np.ndarray]:
        """A spell is one unit's rows in one part. Each spell's part, and each row's spell."""
        assert self.units is not None
        pairs, of_row = np.unique(self.units * self.count + self.parts, return_inverse=True)
        return pairs % self.count, of_row

    def shares(self, bins: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each part's shares in `count` bins, and how many independent cases it is worth."""
        weights = np.bincount(self.parts * count + bins, self.weight, self.count * count)
        shares = weights.reshape(self.count, count) / self.totals[:, None]
        if self.units is None:
            return shares, self.sizes
        # The design effect of Rao and Scott, from how far the units differ in their shares.
        part, spell = self._spells
        own = np.bincount(spell * count + bins, self.weight, len(part) * count).reshape(-1, count)
        excess = (own**2 / shares[part].clip(1e-300)).sum(axis=1) - own.sum(axis=1) ** 2
        variance = np.bincount(part, excess, self.count) / (self.totals**2).clip(1e-300)
        freedom = (shares > 0).sum(axis=1) - 1
        spells = np.bincount(part, minlength=self.count)
        cases = np.where(freedom > 0, freedom / variance.clip(1e-300), spells)
        return shares, np.minimum(cases, self.sizes).clip(1e-9)


@dataclass(frozen=True, eq=False)
class Change:
    """How each of some parts differs from a `Histogram`. Every array has an entry for each."""

    psi: np.ndarray
    #: The likelihood ratio statistic, its degrees of freedom, and the n by which it grows.
    statistic: np.ndarray
    freedom: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, old: Histogram, shares: np.ndarray, cases: np.ndarray) -> "Change":
        before, new_cases = np.array(old.shares), cases.clip(1e-9)[:, None]
        pooled = (old.cases * before + new_cases * shares) / (old.cases + new_cases)
        is_used = pooled > 0
        pooled = np.where(is_used, pooled, 1)
        deviance = old.cases * scipy.special.xlogy(before, before / pooled)
        deviance += new_cases * scipy.special.xlogy(shares, shares / pooled)

        # An empty bin counts as half a case, or as the other side's share if that is less.
        old_shares = np.where(before > 0, before, np.minimum(0.5 / old.cases, shares))
        new_shares = np.where(shares > 0, shares, np.minimum(0.5 / new_cases, before))
        ratios = np.where(is_used, new_shares, 1) / np.where(is_used, old_shares, 1)
        return cls(
            psi=((new_shares - old_shares) * np.log(ratios)).sum(axis=1),
            statistic=2 * deviance.sum(axis=1).clip(0),
            freedom=np.maximum(is_used.sum(axis=1) - 1, 1),
            size=1 / (1 / old.cases + 1 / new_cases[:, 0]),
        )

    @property
    def beyond_noise(self) -> np.ndarray:
        """The PSI, less what chance alone gives on average."""
        return (self.psi - self.freedom / self.size).clip(0)

    @property
    def surely(self) -> np.ndarray:
        """The PSI, less what chance alone hardly ever exceeds."""
        return (self.beyond_noise - 4 * np.sqrt(2 * self.freedom) / self.size).clip(0)

    def p_values(self, tolerated: np.ndarray) -> np.ndarray:
        """The chance of so large a change, if the populations' own PSI were `tolerated`."""
        return 1 - scipy.special.chndtr(self.statistic, self.freedom, tolerated * self.size)
