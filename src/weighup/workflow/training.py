"""Fitting the stack, and predicting every case from a model that never saw its outcome.

Within each split, a pilot fit leaves out the tuning cases and uses them to stop the trees, weigh
the members and shape the head. The members are then fitted again on all the split's training cases,
and predict its test cases. The final stack averages those members, with weights and a head from all
the test cases together.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from weighup.data.source import Block
from weighup.distributions.base import Distribution
from weighup.features.columns import Column
from weighup.features.splines import Term
from weighup.inference.families.base import Family
from weighup.inference.families.classes import Binomial, Multinomial, Ordinal
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.numerics.threads import in_parallel, serial_blas, thread_count
from weighup.supervised.additive import Estimate
from weighup.workflow.blend import fit_blend
from weighup.workflow.cases import FOLDS, Cases, Split, forward_splits, random_splits
from weighup.workflow.heads import FamilyHead, Head, Scale
from weighup.workflow.members import HEAD_START, Learner, Lessons, make_terms, terms_of
from weighup.workflow.outcome import Outcome
from weighup.workflow.specialists import fit_specialist
from weighup.workflow.spread import choose_scale, fenced, fit_count_head, fit_number_head
from weighup.workflow.stack import Members, Stack

MODELS = ("best", "additive", "linear", "neighbors", "trees", "network")


@dataclass(frozen=True, eq=False)
class Tested:
    """Some cases, and what a model that knew none of their outcomes believed of them.

    `beliefs` holds the whole stack's, and then the additive member's alone if there are others.
    """

    cases: np.ndarray
    members: Members
    scores: np.ndarray
    beliefs: list[Distribution]
    estimate: Estimate | None


class Training:
    """`directions` holds 1, −1 or 0 for each column. `log_odds` is added to each class's score."""

    def __init__(
        self,
        cases: Cases,
        columns: list[Column],
        directions: list[int],
        outcome: Outcome,
        model: str,
        seed: int,
        log_odds: np.ndarray | None = None,
    ) -> None:
        self.cases, self.seed, self.log_odds = cases, seed, log_odds
        widths = [column.width for column in columns]
        levels = np.repeat([len(c.levels) for c in columns], widths)
        signs = np.repeat(directions, widths)
        family, y = _family(outcome), cases.y
        self.scored: Callable[[np.ndarray], np.ndarray] = np.asarray
        outputs = 1 if family.shares_slopes else family.predictors
        inputs = cases.inputs.copy() if cases.contents else cases.inputs
        inputs[list(cases.contents)] = 0
        terms = make_terms(inputs, levels, signs, outputs, model == "linear")
        if outcome.kind == "number":
            told = [own[0] for own in _specialists_scores(cases)]
            self.scale = choose_scale(
                [*terms, *(Term.of_numbers(x, 2) for x in told)], np.vstack([inputs, *told]), y
            )
            y = fenced(self.scale.to_score(y))
            self.scored = partial(_fenced_like, self.scale, cases.y.min(), y.min(), y.max())
            plain = terms_of(inputs, levels, signs, 2 if len(levels) < 50 else 0, 12)
            free = (signs == 0) & (len(levels) < 200)
            self.spread_terms = [
                term if allowed else Term.empty() for term, allowed in zip(plain, free, strict=True)
            ]
        self.learner = Learner(
            model, cases, y, family, levels, signs, terms, seed, max(1, thread_count() // FOLDS)
        )

    def run(
        self, advance: Callable[[float], None] = lambda share: None
    ) -> tuple[Stack, list[Tested]]:
        """The final stack, and the tests that say how good it is. `advance` hears of each step."""
        self.splits = splits = random_splits(self.cases, self.seed)
        later = [] if self.cases.time is None else forward_splits(self.cases)
        step = 0.5 / len(splits + later)
        with serial_blas():
            results = list(
                in_parallel(lambda split: self.test(split, lambda: advance(step)), splits + later)
            )
            tested = results[len(splits) :] or results
            self.estimates = [each.estimate for each in results[: len(splits)]]
            held_out = np.concatenate([t.cases for t in tested])
            weights, head = self._calibrate(
                held_out, np.concatenate([t.scores for t in tested], axis=2)
            )
            # A specialist gains much from every case, so all the folds share one that has them all.
            whole = [each for each, _ in self.learner.specialists(np.arange(len(self.cases)), ())]
        folds = [replace(t.members, specialists=whole, contents={}) for t in results[: len(splits)]]
        return Stack(folds, weights, head), tested

    def unblended(self, stack: Stack, estimate: Estimate) -> Stack:
        """The stack of an additive model that has seen too many rows to need a blend."""
        stack, family, cases = (
            replace(stack, weights=np.ones(1)),
            self.learner.family,
            np.arange(len(self.cases)),
        )
        scores = stack.reading(self.cases.contents).scores(self.cases.inputs).mean(axis=0)
        intercepts = estimate.theta[: family.predictors] * family.shares_slopes
        return replace(stack, head=self._head(cases, scores[0], intercepts))

    def test(self, split: Split, advance: Callable[[], None] = lambda: None) -> Tested:
        pilot, lessons = self.learner.fit(
            np.setdiff1d(split.train, split.tuning), Lessons(), split.tuning
        )
        advance()
        members, lessons = self.learner.fit(split.train, lessons)
        tuning, unseen = (
            self.cases.inputs.take(cases, axis=1) for cases in (split.tuning, split.test)
        )
        pilot_scores, scores, beliefs = pilot.scores(tuning), members.scores(unseen), []
        for count in dict.fromkeys(
            [len(scores), 1] if self.learner.model == "best" else [len(scores)]
        ):
            weights, head = self._calibrate(split.tuning, pilot_scores[:count])
            blend = np.tensordot(weights, scores[:count], 1)
            beliefs.append(
                head.distribution(
                    blend, head.context(blend, unseen, self.cases.offsets(split.test))
                )
            )
        advance()
        return Tested(split.test, members, scores, beliefs, lessons.additive)

    def _calibrate(self, cases: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, Head]:
        """The members' weights and the head, from their scores on cases that they did not see."""
        family = self.learner.family
        # The forest is a model only together with the share of the additive one that it grew from.
        wholes = np.eye(len(scores))
        wholes[1:2, 0] = HEAD_START * (self.learner.model == "best")
        weights, intercepts = fit_blend(
            family, np.tensordot(wholes, scores, 1), self.learner.rows(cases)
        )
        weights = weights @ wholes
        return weights, self._head(cases, np.tensordot(weights, scores, 1)[0], intercepts)

    def _head(self, cases: np.ndarray, score: np.ndarray, intercepts: np.ndarray) -> Head:
        family, rows = self.learner.family, self.cases.block(cases)
        if isinstance(family, Poisson):
            return fit_count_head(float(intercepts[0]), score, rows)
        if isinstance(family, Gaussian):
            inputs, constrained = (
                self.cases.inputs.take(cases, axis=1),
                bool(self.learner.directions.any()),
            )
            return fit_number_head(self.scale, self.spread_terms, inputs, score, rows, constrained)
        if self.log_odds is not None:
            intercepts = intercepts + (
                np.diff(self.log_odds) if family.predictors == 1 else self.log_odds
            )
        return FamilyHead(family, intercepts)


def _specialists_scores(cases: Cases) -> list[np.ndarray]:
    """What each column of text or media says of a number, before its scale has been chosen."""
    rows = Block(None, (cases.y - cases.y.mean()) / cases.y.std(), cases.weight)
    known = rows, cases.unit, Gaussian(), np.zeros(1), 0.0
    return [
        fit_specialist(j, each, cases.inputs[j], *known)[1] for j, each in cases.contents.items()
    ]


def _fenced_like(scale: Scale, least: float, low: float, high: float, y: np.ndarray) -> np.ndarray:
    """Further outcomes on the scale of the scores, kept near the range of the cases'."""
    return scale.to_score(y if scale.power == 1 else np.maximum(y, least / 2)).clip(
        low - 2, high + 2
    )


def _family(outcome: Outcome) -> Family:
    labels = np.array(outcome.labels)
    if not len(labels):
        return Poisson() if outcome.kind == "count" else Gaussian()
    return (
        Binomial if len(labels) == 2 else Ordinal if outcome.kind == "ordered" else Multinomial
    )(labels)
