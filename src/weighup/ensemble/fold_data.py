"""What a learner is given of one fold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.data.source import Block
from weighup.ensemble.derived_features import Derived, with_derived
from weighup.errors import InputError
from weighup.features.extremes import blurred
from weighup.features.splines import Term
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Gaussian
from weighup.numerics.folds import deal
from weighup.supervised.trees.binning import Binning


@dataclass(frozen=True, eq=False)
class FoldData:
    """`rows.X` has shape (cases, features): the inputs, level means, ridges' scores, derived ones.

    A feature is NaN where it is missing. `terms`, `directions` and `is_number` have an entry for
    each feature.
    """

    rows: Block
    #: In a pilot fit, the cases to tune on.
    held_out: Block | None
    family: Family
    terms: list[Term]
    directions: np.ndarray
    is_number: np.ndarray
    #: How many columns of text or media have their ridge's scores before the derived features.
    ridges: int
    #: The feature that is time itself, if its trend must stay a straight line.
    straight_trend: int | None
    #: Each row's position among all the cases, and its unit.
    cases: np.ndarray
    units: np.ndarray
    #: The number of cases in all the folds, by which a learner may choose its size.
    total_cases: int
    seed: int
    threads: int
    #: How many of the last features are derived from the others.
    derived: int = 0

    @property
    def features(self) -> np.ndarray:
        """Shape (features, cases)."""
        return self.rows.X.T

    @cached_property
    def binning(self) -> Binning:
        """The features' cuts, which all the fold's trees share."""
        return Binning.of(self.features, people=self.units)

    def with_derived(self, derived: list[Derived]) -> "FoldData":
        """The data with these further features, which have no curve and no direction."""
        if not derived:
            return self

        def extended(rows: Block) -> Block:
            return replace(rows, X=with_derived(rows.X.T, derived).T)

        count = len(derived)
        return replace(
            self,
            rows=extended(self.rows),
            held_out=None if self.held_out is None else extended(self.held_out),
            terms=self.terms + [Term.empty()] * count,
            directions=np.pad(self.directions, (0, count)),
            is_number=np.append(self.is_number, [True] * count),
            derived=count,
        )

    def linear_terms(self) -> list[Term]:
        """The terms without their bends: a line for each number, and a flag for each level."""
        return [
            Term.of_numbers(blurred(x, self.units), 0) if is_number else term
            for term, x, is_number in zip(self.terms, self.features, self.is_number, strict=True)
        ]

    def with_link(self) -> "FoldData":
        """The data for a learner that knows only the families that have a `link`."""
        if not self.family.link and not self.family.shares_slopes:
            raise InputError(
                "This --model cannot learn such an outcome. Use best, additive or trees."
            )
        held_out = self.held_out
        if held_out is not None:
            held_out = replace(held_out, y=working_response(self.family, self.rows, held_out))
        rows = replace(self.rows, y=working_response(self.family, self.rows, self.rows))
        return replace(self, rows=rows, held_out=held_out, family=linked_family(self.family))


def class_folds(units: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """Each row's fold. Whole units are dealt, and every fold gets a like share of each class."""
    _, firsts, places = np.unique(units, return_index=True, return_inverse=True)
    return deal(y[firsts], count, seed=0)[places]


def linked_family(family: Family) -> Family:
    """The family in which a `working_response` is fitted."""
    return family if family.link else Gaussian()


def working_response(
    family: Family,
    training: Block,
    rows: Block,
    scores: np.ndarray | None = None,
    thresholds: np.ndarray | None = None,
) -> np.ndarray:
    """The rows' outcomes or, for a family without a link, where one Newton step takes their scores.

    By default the step is from scores of 0, and from the thresholds that fit the `training` rows.
    """
    if family.link:
        return rows.y
    if scores is None:
        scores = np.zeros((1, len(rows)))
    if thresholds is None:
        thresholds = family.baseline(family.totals(training.y, training.weight))
    eta = scores + np.minimum.accumulate(thresholds)[:, None]
    slopes = family.loss(eta, rows.y, np.ones(len(rows)))[1]
    # A logistic outcome holds at most a third of a unit of information.
    return scores[0] - 3 * np.nan_to_num(slopes).sum(axis=0).clip(-1, 1)


def baseline(family: Family, rows: Block) -> np.ndarray:
    """The scores that fit the outcomes without any column."""
    scores = np.zeros(1)
    if not family.shares_slopes:
        # Half a case of everything keeps the start finite for an outcome that a fold lacks.
        smoothing = 0.0 if family.link == "identity" else 0.5
        scores = family.baseline(family.totals(rows.y, rows.weight) + smoothing)
    if rows.offset is not None:
        scores -= np.log(np.average(np.exp(rows.offset), weights=rows.weight))
    return scores
