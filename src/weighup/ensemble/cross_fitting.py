"""Fitting the stack, and predicting every case from a model that never saw its outcome.

Within each split, a pilot fit leaves out the tuning cases and uses them to stop the trees, weigh
the members and shape the head. The members are then fitted again on all the split's training cases,
and predict its test cases. The final stack averages those members, with weights and a head from all
the test cases together.

If the cases have times, the splits that test run forward. The final members are then fitted to five
random folds with what the forward pilots chose, so that they are the kind of model that was tested.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from weighup.data.source import Block
from weighup.dataset.cases import Cases
from weighup.dataset.splits import FOLDS, Split, forward_splits, random_splits
from weighup.distributions.base import Distribution
from weighup.ensemble.blend import fit_blend, fit_intercepts
from weighup.ensemble.embedding_ridge import fit_specialist
from weighup.ensemble.fold_fitting import HEAD_START, Learner, Lessons, make_terms, terms_of
from weighup.ensemble.stack import Members, Stack
from weighup.ensemble.trends import Trend
from weighup.features.columns.base import Column
from weighup.features.extremes import blurred
from weighup.features.splines import Term
from weighup.inference.families.base import Family
from weighup.inference.families.classes import Binomial, Multinomial, Ordinal
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.numerics.threads import in_parallel, serial_blas, thread_count
from weighup.outcomes.base import Outcome
from weighup.outcomes.head import FamilyHead, Head, Scale
from weighup.outcomes.residuals import (
    choose_scale,
    fenced,
    fit_count_head,
    fit_number_head,
    highest_log_rate,
)
from weighup.supervised.additive import Estimate

MODELS = ("best", "additive", "linear", "neighbors", "trees", "network")

_TREND_CASES = 20_000  # on which the shapes of a trend are compared


@dataclass(frozen=True, eq=False)
class Tested:
    """Some cases, and what a model that knew none of their outcomes believed of them.

    `beliefs` holds the whole stack's, and then the additive member's alone if there are others.
    """

    cases: np.ndarray
    members: Members
    scores: np.ndarray
    beliefs: list[Distribution]
    lessons: Lessons
    period: int = 0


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
        trend: Trend | None = None,
    ) -> None:
        self.cases, self.seed, self.log_odds = cases, seed, log_odds
        self.trend = trend = trend or Trend()
        widths = [column.width for column in columns]
        levels = np.repeat([len(c.levels) for c in columns], widths)
        signs = np.repeat(directions, widths)
        family, y = _family(outcome), cases.y
        #: Whether a class's odds must not follow the latest period's, as they have no trend.
        self.keeps_rates = cases.time is not None and bool(outcome.labels) and trend.place is None
        self.scored: Callable[[np.ndarray], np.ndarray] = np.asarray
        outputs = 1 if family.shares_slopes else family.predictors

        # The knots are stored, so they are placed by values that are nobody's own extreme.
        inputs = cases.inputs.copy()
        inputs[list(cases.contents)] = 0
        for place in np.flatnonzero(levels == 0):
            inputs[place] = blurred(inputs[place], cases.unit)
        terms = make_terms(inputs, levels, signs, outputs, model == "linear")
        if trend.place is not None and trend.shape == "line":
            terms[trend.place] = Term.of_numbers(inputs[trend.place], 0, signs[trend.place])

        if outcome.kind == "number":
            told = [own[0] for own in _specialists_scores(cases)]
            self.scale = choose_scale(
                [*terms, *(Term.of_numbers(x, 2) for x in told)],
                np.vstack([inputs, *told]),
                y,
            )
            y = fenced(self.scale.to_score(y))
            self.scored = partial(_fenced_like, self.scale, cases.y.min(), y.min(), y.max())
            plain = terms_of(inputs, levels, signs, 2 if len(levels) < 50 else 0, 12)
            free = (signs == 0) & (len(levels) < 200)
            free[trend.inputs] = False
            self.spread_terms = [
                term if allowed else Term.empty() for term, allowed in zip(plain, free, strict=True)
            ]
        threads = max(1, thread_count() // FOLDS)
        self.learner = Learner(model, cases, y, family, levels, signs, terms, seed, threads, trend)

    def run(
        self, advance: Callable[[float], None] = lambda share: None
    ) -> tuple[Stack, list[Tested]]:
        """The final stack, and the tests that say how good it is. `advance` hears of each step."""
        self.splits = random_splits(self.cases, self.seed)
        later = [] if self.cases.time is None else forward_splits(self.cases, self.seed)
        fits = 2 * len(later) + FOLDS if later else 2 * FOLDS
        step = partial(advance, 1 / fits)
        with serial_blas():
            tested = list(in_parallel(lambda split: self.test(split, step), later or self.splits))
            folds = self._untested_folds(tested, step) if later else tested
            self.estimates = [fold.lessons.additive for fold in folds]
            weights, head = self._calibrate(*_together(tested), _together(folds))
            # A specialist gains much from every case, so all the folds share one that has them all.
            whole = [each for each, _ in self.learner.specialists(np.arange(len(self.cases)), ())]
        members = [replace(fold.members, specialists=whole, contents={}) for fold in folds]
        return Stack(members, weights, head), tested

    def _untested_folds(self, tested: list[Tested], advance: Callable[[], None]) -> list[Tested]:
        """The random folds' members, fitted with what the forward tests have taught."""
        rounds = round(np.mean([each.lessons.rounds for each in tested]))
        taught = replace(tested[-1].lessons, rounds=rounds)

        def fitted(split: Split) -> Tested:
            members, lessons = self.learner.fit(split.train, taught)
            scores = members.scores(self.cases.inputs.take(split.test, axis=1))
            advance()
            return Tested(split.test, members, scores, [], lessons)

        return list(in_parallel(fitted, self.splits))

    def forecast_losses(self, shapes: Sequence[str]) -> dict[str, np.ndarray]:
        """The additive model's deviance in each forward period, with each shape of the trend."""
        place, learner = self.trend.place, replace(self.learner, model="additive")
        assert place is not None
        times = self.cases.inputs[place]
        terms = {
            "none": Term.empty(),
            "level": learner.terms[place],
            "line": Term.of_numbers(times, 0, learner.directions[place]),
        }
        splits = {split.period: split for split in forward_splits(self.cases, self.seed)}
        step = -(-len(self.cases) // _TREND_CASES)

        def loss(shape: str) -> np.ndarray:
            own_terms = [*learner.terms[:place], terms[shape], *learner.terms[place + 1 :]]
            own = replace(learner, terms=own_terms, trend=replace(self.trend, shape=shape))
            losses = []
            for split in splits.values():
                train, test = split.train[::step], split.test[::step]
                members, lessons = own.fit(train, Lessons())
                assert lessons.additive is not None
                rows, family = own.rows(test), own.family
                eta = members.scores(own.inputs(test, train))[0]
                if family.shares_slopes:
                    eta = eta + lessons.additive.theta[: family.predictors, None]
                eta = eta if rows.offset is None else eta + rows.offset
                losses.append(family.loss(eta, rows.y, rows.weight)[0] - _least_loss(family, rows))
            return np.array(losses)

        with serial_blas():
            return dict(zip(shapes, in_parallel(loss, list(shapes)), strict=True))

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
        learner = self.learner
        pilot, lessons = learner.fit(split.pilot, Lessons(), split.tuning)
        advance()
        members, lessons = learner.fit(split.train, lessons)
        unseen = learner.inputs(split.test, split.train)
        pilot_scores = pilot.scores(learner.inputs(split.tuning, split.pilot))
        scores = members.scores(unseen)
        own_scores = (
            members.scores(learner.inputs(split.train, split.train)) if self.keeps_rates else scores
        )

        beliefs, offsets = [], self.cases.offsets(split.test)
        counts = [len(scores), 1] if learner.model == "best" else [len(scores)]
        for count in dict.fromkeys(counts):
            weights, head = self._calibrate(
                split.tuning, pilot_scores[:count], (split.train, own_scores[:count])
            )
            blend = np.tensordot(weights, scores[:count], 1)
            beliefs.append(head.distribution(blend, head.context(blend, unseen, offsets)))
        advance()
        return Tested(split.test, members, scores, beliefs, lessons, split.period)

    def _calibrate(
        self, cases: np.ndarray, scores: np.ndarray, whole: tuple[np.ndarray, np.ndarray]
    ) -> tuple[np.ndarray, Head]:
        """The members' weights and the head, from their scores on cases that they did not see.

        If the classes keep their rates, those are of the `whole` time's cases, with their scores.
        """
        family, rows = self.learner.family, self.learner.rows(cases)
        # The forest is a model only together with the share of the additive one that it grew from.
        wholes = np.eye(len(scores))
        wholes[1:2, 0] = HEAD_START * (self.learner.model == "best")
        weights, intercepts = fit_blend(
            family, np.tensordot(wholes, scores, 1), rows, same_rate=not self.keeps_rates
        )
        weights = weights @ wholes
        if self.keeps_rates:
            blend = np.tensordot(weights, whole[1], 1)
            intercepts = fit_intercepts(family, blend, self.learner.rows(whole[0]))
        return weights, self._head(cases, np.tensordot(weights, scores, 1)[0], intercepts)

    def _head(self, cases: np.ndarray, score: np.ndarray, intercepts: np.ndarray) -> Head:
        family, rows = self.learner.family, self.cases.block(cases)
        if isinstance(family, Poisson):
            head = fit_count_head(float(intercepts[0]), score, rows)
            return replace(
                head, highest=highest_log_rate(self.cases.block(np.arange(len(self.cases))))
            )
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


def _least_loss(family: Family, rows: Block) -> float:
    """That of predicting every outcome exactly, which is 0 except for counts."""
    if not isinstance(family, Poisson):
        return 0.0
    return float(family.loss(np.log(rows.y.clip(1e-9))[None], rows.y, rows.weight)[0])


def _together(tests: list[Tested]) -> tuple[np.ndarray, np.ndarray]:
    """The cases of several tests, and the members' scores for them."""
    cases = np.concatenate([test.cases for test in tests])
    return cases, np.concatenate([test.scores for test in tests], axis=2)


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
