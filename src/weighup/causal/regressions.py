"""Cross-fitting the stack to each of the things that an effect is learned from.

They all use the same cases and the same splits, so that one split's models together have never
seen its test cases.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from weighup.dataset.cases import Cases
from weighup.dataset.splits import Split
from weighup.ensemble.blend import fit_blend
from weighup.ensemble.cross_fitting import CrossFitter
from weighup.ensemble.fold_fitting import FoldFit, Tuning
from weighup.ensemble.members.base import Recipe
from weighup.ensemble.stack import Stack
from weighup.features.columns.base import Column
from weighup.inference.families.numbers import Gaussian
from weighup.numerics.threads import in_parallel, serial_blas
from weighup.outcomes.base import Outcome, Target, TrainingSet
from weighup.outcomes.head import FamilyHead
from weighup.outcomes.numeric import Numeric


@dataclass(frozen=True)
class LeastSquares(Numeric):
    """A number that already has a mean near 0 and a variance near 1."""

    kind: ClassVar[str] = "number"

    def target(self, training: TrainingSet) -> Target:
        family = Gaussian()
        return Target(family, training.rows.y, lambda _, __, start: FamilyHead(family, start))


@dataclass(frozen=True, eq=False)
class Regression:
    """A stack of one fold for each split, to whose scores the `intercepts` are added.

    `held_out` has every case's scores from the stack that did not see it: (outputs, cases).
    """

    fitter: CrossFitter
    stacks: list[Stack]
    intercepts: np.ndarray
    held_out: np.ndarray

    @property
    def target(self) -> Target:
        return self.fitter.target


@dataclass(frozen=True, eq=False)
class Splits:
    """The `random` splits test every case once. The `forward` ones, if any, test later cases."""

    random: list[Split]
    forward: list[Split]
    recipe: Recipe
    seed: int
    #: Hears of each finished regression.
    advance: Callable[[], None] = lambda: None

    @property
    def every(self) -> list[Split]:
        return [*self.random, *self.forward]

    def held_out(self, of_split: Callable[[int, np.ndarray], np.ndarray]) -> np.ndarray:
        """Join what each random split gives for its test cases, which are on the last axis."""
        tests = [split.test for split in self.random]
        parts = list(in_parallel(lambda k: of_split(k, tests[k]), range(len(tests))))
        return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate(tests))]

    def regress(
        self,
        cases: Cases,
        columns: list[Column],
        outcome: Outcome,
        among: np.ndarray | None = None,
        tunes_each: bool = False,
    ) -> Regression:
        """Learn from the cases marked in `among`, by default all.

        One pilot tunes every split, and so lets a little of the test cases in. Where the held-out
        scores are to be evidence of something faint, it `tunes_each` split by itself.
        """

        def own(positions: np.ndarray) -> np.ndarray:
            return positions if among is None else positions[among[positions]]

        crossed = CrossFitter(cases, columns, outcome, self.recipe, self.seed, tests_all=True)
        fitter, family = crossed.fitter, crossed.target.family

        def tuned(split: Split) -> Tuning:
            return fitter.fit(own(split.pilot), Tuning(), tune_on=own(split.tuning)).tuning

        def fit(split: Split) -> FoldFit:
            return fitter.fit(own(split.train), shared or tuned(split))

        with serial_blas():
            shared = None if tunes_each else tuned(self.random[0])
            fits = list(in_parallel(fit, self.every))

        def members(k: int, test: np.ndarray) -> np.ndarray:
            return fits[k].model.scores(cases.inputs.take(test, axis=1), cases.embeddings)

        scores = self.held_out(members)
        # A member that had a head start is a model only together with that share of the first.
        completed = np.eye(len(scores))
        completed[1:, 0] = [learner.head_start for learner in fits[0].fits][1:]
        learned = own(np.arange(len(cases)))
        weights, intercepts = fit_blend(
            family, np.tensordot(completed, scores[..., learned], 1), fitter.rows(learned)
        )
        weights = weights @ completed
        head = FamilyHead(family, intercepts)
        stacks = [Stack([fit.model], weights, head) for fit in fits]
        self.advance()
        return Regression(crossed, stacks, intercepts, np.tensordot(weights, scores, 1))


def aimed_at(cases: Cases, y: np.ndarray, weight: np.ndarray | None = None) -> Cases:
    """The same cases, with something else to predict."""
    return replace(cases, y=y, weight=cases.weight if weight is None else weight, offset=None)


def standard_score(gains: np.ndarray, cases: Cases) -> float:
    """How many standard errors the mean of each case's gain lies above 0."""
    mean = np.average(gains, weights=cases.weight)
    pulls = np.bincount(cases.unit, cases.weight * (gains - mean))
    return float(mean * cases.weight.sum() / max(np.sqrt(pulls @ pulls), 1e-300))
