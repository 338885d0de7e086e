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
        outputs, width = len(centre), sum(len(term.kinds) for term in terms)
        slopes = np.c_[np.eye(outputs), np.zeros((outputs, width))]
        spreads = np.tile(
            np.append(
                np.full(outputs, _STRETCH if outputs == 1 else _FIXED), np.full(width, _SLOPE)
            ),
            outputs,
        )
        belief = Running.start(
            np.append(base + centre, slopes),
            np.append(np.full(len(base), _INTERCEPT), spreads) ** -2,
        )
        return cls(terms, known, family, belief, base, centre)

    @property
    def _design(self) -> Design:
        columns = len(self.centre) + sum(len(term.kinds) for term in self.terms)
        return Design(self.family, Scaling(np.zeros(columns), np.ones(columns)))

    def with_levels(self, place: int, count: int, own: np.ndarray) -> "Correction":
        """One input now has `count` levels, and those numbered in `own` get effects."""
        old, outputs = self.terms[place], len(self.centre)
        kept = old.basis[:-1] if len(old.kinds) else np.zeros((0, 0))
        basis = np.zeros((count + 1, len(old.kinds) + len(own)))
        basis[: len(kept), : len(old.kinds)], basis[own, len(old.kinds) + np.arange(len(own))] = (
            kept,
            1,
        )
        term = Term(
            np.arange(count) + 0.0,
            basis,
            np.zeros(basis.shape[1], int),
            np.zeros(basis.shape[1], bool),
        )
        end, design = (
            outputs + sum(len(each.kinds) for each in self.terms[: place + 1]),
            self._design,
        )
        at = (design.intercepts + design.columns * np.arange(outputs) + end).repeat(len(own))
        precision = np.insert(np.insert(self.belief.precision, at, 0, axis=0), at, 0, axis=1)
        precision[(at + np.arange(len(at)),) * 2] = _NEW_LEVEL**-2
        belief = Running(
            np.insert(self.belief.mean, at, 0),
            precision,
            np.insert(self.belief.floor, at, _NEW_LEVEL**-2),
        )
        return replace(
            self, terms=[*self.terms[:place], term, *self.terms[place + 1 :]], belief=belief
        )

    def after(
        self, scores: np.ndarray, inputs: np.ndarray, rows: Block, forget: float
    ) -> "Correction":
        """`scores` are the stack's own."""
        X = np.c_[scores.T - self.centre, design_matrix(self.terms, inputs)]
        return replace(
            self,
            belief=self.belief.after(Likelihood(self._design, Arrays(replace(rows, X=X))), forget),
        )

    @cached_property
    def stretch(self) -> float:
        """What the stack's scores are multiplied by. It never turns them round."""
        return (
            max(float(self._design.unpack(self.belief.mean)[1][0, 0]), 0.0)
            if len(self.centre) == 1
            else 1.0
        )

    @cached_property
    def additive(self) -> Additive:
        """What is then added to them."""
        intercepts, slopes = self._design.unpack(self.belief.mean)
        moved = (intercepts - self.base).reshape(len(self.centre), -1).mean(
            axis=1
        ) - self.stretch * self.centre
        return Additive.of(self.terms, slopes[:, len(self.centre) :], moved)

    def hide_new(self, inputs: np.ndarray) -> np.ndarray:
        """The inputs as the stack knows them."""
        return np.where((self.known[:, None] > 0) & (inputs >= self.known[:, None]), np.nan, inputs)
