"""What updates have taught a stack: a linear model of its scores and its inputs.

It starts as the identity, and each input's effect starts at 0 with a narrow prior, so a few rows
change little. A level that the stack never saw has a wide prior, and is learned quickly.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.data.source import Arrays, Block
from weighup.features.splines import Term, design_matrix
from weighup.inference.design import Design
from weighup.inference.families.base import Family
from weighup.inference.likelihood import Likelihood
from weighup.inference.online import Running
from weighup.inference.scaling import Scaling
from weighup.supervised.additive import Additive

# Prior standard deviations, on the scale of the scores.
_INTERCEPT, _STRETCH, _SLOPE, _NEW_LEVEL = 0.5, 0.15, 0.1, 0.8
_FIXED = 1e-4


@dataclass(frozen=True, eq=False)
class Correction:
    """A term for each input. `known` counts each input's levels that the stack itself knows.

    θ is that of a linear model of the scores and then of the terms' columns. `base` is where its
    intercepts started, and `centre` is taken off the scores.
    """

    terms: list[Term]
    known: np.ndarray
    family: Family
    belief: Running
    base: np.ndarray
    centre: np.ndarray

    @classmethod
    def start(
        cls,
        terms: list[Term],
        known: np.ndarray,
        family: Family,
        base: np.ndarray,
        centre: np.ndarray,
    ) -> "Correction":
        outputs = len(centre)
        width = sum(len(term.kinds) for term in terms)
        slopes = np.c_[np.eye(outputs), np.zeros((outputs, width))]
        mean = np.append(base + centre, slopes)
        # One score may be stretched. Several keep their scale, and their terms alone correct them.
        of_scores = np.full(outputs, _STRETCH if outputs == 1 else _FIXED)
        of_slopes = np.tile(np.append(of_scores, np.full(width, _SLOPE)), outputs)
        spreads = np.append(np.full(len(base), _INTERCEPT), of_slopes)
        return cls(terms, known, family, Running.start(mean, spreads**-2), base, centre)

    @property
    def _design(self) -> Design:
        columns = len(self.centre) + sum(len(term.kinds) for term in self.terms)
        return Design(self.family, Scaling(np.zeros(columns), np.ones(columns)))

    def with_levels(self, place: int, count: int, own: np.ndarray) -> "Correction":
        """One input now has `count` levels, and those numbered in `own` get effects."""
        old = self.terms[place]
        old_width = len(old.kinds)
        width = old_width + len(own)
        basis = np.zeros((count + 1, width))
        if old_width:
            basis[: len(old.basis) - 1, :old_width] = old.basis[:-1]
        basis[own, old_width + np.arange(len(own))] = 1
        term = Term(
            np.arange(count, dtype=float), basis, np.zeros(width, int), np.zeros(width, bool)
        )

        # In θ, each output's new coefficients go right after its old ones for this input.
        outputs = len(self.centre)
        design = self._design
        end = outputs + sum(len(each.kinds) for each in self.terms[: place + 1])
        at = (design.intercepts + design.columns * np.arange(outputs) + end).repeat(len(own))
        inserted = at + np.arange(len(at))
        precision = np.insert(np.insert(self.belief.precision, at, 0, axis=0), at, 0, axis=1)
        precision[inserted, inserted] = _NEW_LEVEL**-2
        mean = np.insert(self.belief.mean, at, 0)
        floor = np.insert(self.belief.floor, at, _NEW_LEVEL**-2)

        terms = [*self.terms[:place], term, *self.terms[place + 1 :]]
        return replace(self, terms=terms, belief=Running(mean, precision, floor))

    def after(
        self, scores: np.ndarray, inputs: np.ndarray, rows: Block, forget: float
    ) -> "Correction":
        """`scores` are the stack's own."""
        X = np.c_[scores.T - self.centre, design_matrix(self.terms, inputs)]
        likelihood = Likelihood(self._design, Arrays(replace(rows, X=X)))
        return replace(self, belief=self.belief.after(likelihood, forget))

    @cached_property
    def stretch(self) -> float:
        """What the stack's scores are multiplied by. It never turns them round."""
        if len(self.centre) > 1:
            return 1.0
        slopes = self._design.unpack(self.belief.mean)[1]
        return max(float(slopes[0, 0]), 0.0)

    @cached_property
    def additive(self) -> Additive:
        """What is then added to them."""
        intercepts, slopes = self._design.unpack(self.belief.mean)
        drift = (intercepts - self.base).reshape(len(self.centre), -1).mean(axis=1)
        moved = drift - self.stretch * self.centre
        return Additive.of(self.terms, slopes[:, len(self.centre) :], moved)
