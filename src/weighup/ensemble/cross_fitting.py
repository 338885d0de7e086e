"""Fitting the stack, and predicting every case from a model that never saw its outcome.

Within each split, a pilot fit leaves out the tuning cases and uses them to tune the members, weigh
them and shape the head. The members are then fitted again on all the split's training cases, and
predict its test cases. The final stack averages those members, with weights and a head from all
the test cases together.

If the cases have times, the splits that test run forward. The final members are then fitted to
random folds with what the forward pilots chose, so that they are the kind of model that was tested.

A large table has fewer folds, holds out less, and keeps its pilots: see `schedule`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import scipy.linalg  # noqa: F401 (its BLAS must be loaded before `serial_blas` can hold it)

from weighup.data.source import Block
from weighup.dataset.cases import Cases
from weighup.dataset.splits import Split, forward_splits
from weighup.distributions.base import Distribution
from weighup.ensemble.blend import fit_blend, fit_intercepts
from weighup.ensemble.embedding_ridge import fit_ridge
from weighup.ensemble.fold_fitting import FoldFit, FoldFitter, Tuning
from weighup.ensemble.members.additive import AdditiveLearner
from weighup.ensemble.members.base import Recipe
from weighup.ensemble.noise import Noise
from weighup.ensemble.schedule import Schedule, unit_lots
from weighup.ensemble.stack import Stack
from weighup.ensemble.terms import make_terms, terms_of
from weighup.ensemble.trends import Trend
from weighup.features.columns.base import Column
from weighup.features.extremes import blurred
from weighup.features.splines import Term
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Gaussian
from weighup.numerics.threads import in_parallel, serial_blas, thread_count
from weighup.outcomes.base import Outcome, TrainingSet
from weighup.outcomes.head import Head

_TREND_CASES = 20_000  # on which the shapes of a trend are compared
#: Knots are placed by this many cells, of at least and at most so many cases.
_KNOT_CELLS, _KNOT_CASES = 2_000_000, (10_000, 50_000)
_MOST_TUNING = 50_000  # cases, for the one full pilot of dated ones
_NOISE_HELD_OUT = 5000  # cases, to tune the models that measure the noise and to compare them


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Some cases, and the members' scores from a `fit` that knew none of their outcomes."""

    cases: np.ndarray
    fit: FoldFit
    scores: np.ndarray


@dataclass(frozen=True, eq=False)
class Tested(HeldOut):
    """Also the `belief` of their blend, and of the first member alone if the recipe compares it."""

    belief: Distribution
    simple_belief: Distribution | None
    period: int


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The final stack, the `folds` that it is made of, and the tests that say how good it is."""

    stack: Stack
    folds: Sequence[HeldOut]
    tests: list[Tested]


class CrossFitter:
    """`directions` holds 1, −1 or 0 for each column. `log_odds` is added to each class's score.

    Of many cases only a part is tested, unless it `tests_all`.
    """

    def __init__(
        self,
        cases: Cases,
        columns: list[Column],
        outcome: Outcome,
        recipe: Recipe,
        seed: int,
        *,
        directions: list[int] | None = None,
        log_odds: np.ndarray | None = None,
        trend: Trend | None = None,
        tests_all: bool = False,
    ) -> None:
        trend = trend or Trend()
        self.cases = cases
        self.recipe = recipe
        self.seed = seed
        self.trend = trend
        #: Whether the intercepts must not follow the latest period's, as there is to be no trend.
        self.keeps_rates = (
            cases.time is not None and not outcome.trends_by_default and trend.place is None
        )

        widths = [column.width for column in columns]
        levels = np.repeat([column.level_count for column in columns], widths)
        signs = np.repeat(directions or [0] * len(columns), widths)
        # The knots are stored, so they are placed by values that are nobody's own extreme.
        step = -(-len(cases) // int(np.clip(_KNOT_CELLS // len(levels), *_KNOT_CASES)))
        inputs = cases.inputs[:, ::step].copy()
        inputs[list(cases.embeddings)] = 0
        people = None if cases.unit.max() + 1 == len(cases) else cases.unit[::step]
        for place in np.flatnonzero(levels == 0):
            inputs[place] = blurred(inputs[place], people)

        @cache
        def terms_for(outputs: int) -> list[Term]:
            terms = make_terms(inputs, levels, signs, outputs, recipe.straight)
            if trend.place is not None and trend.shape == "line":
                terms[trend.place] = Term.of_numbers(inputs[trend.place], 0, signs[trend.place])
            return terms

        self._spread_terms = cache(lambda: _spread_terms(inputs, levels, signs, trend))
        of_every_case = inputs if step == 1 else cases.inputs
        training = TrainingSet(
            rows=cases.block,
            inputs=cases.inputs,
            is_monotone=bool(signs.any()),
            log_odds=log_odds,
            rough_design=lambda: _with_ridge_scores(terms_for(1), of_every_case, cases),
            spread_terms=self._spread_terms,
        )
        self.target = outcome.target(training)
        self.schedule = Schedule.of(cases, self.target.outputs, tests_all)
        self.fitter = FoldFitter(
            learners=recipe.learners,
            cases=cases,
            target=self.target,
            levels=levels,
            directions=signs,
            terms=terms_for(self.target.outputs),
            trend=trend,
            seed=seed,
            threads=max(1, thread_count() // self.schedule.folds),
        )

    def run(self, advance: Callable[[float], None] = lambda share: None) -> CrossFit:
        """`advance` hears of each share of the work that is done."""
        schedule = self.schedule
        splits = schedule.splits(self.cases, self.seed)
        forward = [] if self.cases.time is None else forward_splits(self.cases, self.seed)
        step = partial(advance, 1 / (2 * len(forward) + len(splits) * (1 if forward else 2)))
        with serial_blas():
            to_test = schedule.thinned(forward, self.cases, self.seed) or splits
            tests = list(in_parallel(lambda split: self.test(split, step), to_test))
            folds: Sequence[HeldOut] = tests
            if forward:
                folds = self._refitted(splits, self._forward_tuning(forward, tests), step)
            weights, head = self.calibrate(tests[0].fit, _together(tests), _together(folds))
            noise = None if schedule.is_jackknife else self.noise(splits[0], weights)
            # A ridge gains much from every case, so all the folds share one that has them all.
            everything = np.arange(len(self.cases))
            ridges = [ridge for ridge, _ in self.fitter.ridges(everything, Tuning())]
        models = [fold.fit.model for fold in folds]
        models = [replace(each, features=replace(each.features, ridges=ridges)) for each in models]
        return CrossFit(Stack(models, weights, head, noise=noise), folds, tests)

    def test(self, split: Split, advance: Callable[[], None] = lambda: None) -> Tested:
        fitter = self.fitter
        pilot = fitter.fit(split.pilot, Tuning(), tune_on=split.tuning)
        advance()
        fit = pilot
        if self.schedule.refits or self.cases.time is not None:
            fit = fitter.fit(split.train, pilot.tuning)

        unseen = fitter.inputs(split.test, split.train)
        scores = fit.model.scores(unseen, self.cases.embeddings)
        pilot_scores = fitter.scores(pilot.model, split.tuning, split.pilot)
        own_scores = scores
        if self.keeps_rates:
            own_scores = fitter.scores(fit.model, split.train, split.train)

        def belief_of_first(count: int) -> Distribution:
            held_out = split.tuning, pilot_scores[:count]
            weights, head = self.calibrate(fit, held_out, (split.train, own_scores[:count]))
            blend = np.tensordot(weights, scores[:count], 1)
            context = head.context(blend, unseen, self.cases.offsets(split.test))
            return head.distribution(blend, context)

        belief = belief_of_first(len(scores))
        simple_belief = belief_of_first(1) if self.recipe.compares_first else None
        advance()
        return Tested(split.test, fit, scores, belief, simple_belief, split.period)

    def _forward_tuning(self, forward: list[Split], tests: list[Tested]) -> Tuning:
        """What the forward tests have taught or, if they were thinned, a full pilot does."""
        if self.schedule.forward < 1:
            last = forward[-1]
            return self.fitter.fit(last.pilot, Tuning(), _some(last.tuning, _MOST_TUNING)).tuning
        latest = tests[-1].fit.tuning
        pooled = {
            learner: learner.pooled([test.fit.fits[learner].tuning for test in tests])
            for learner in latest.of_learners
        }
        return replace(latest, of_learners=pooled)

    def _refitted(
        self, splits: list[Split], tuning: Tuning, advance: Callable[[], None]
    ) -> list[HeldOut]:
        """The random folds' members, fitted with a tuning from the forward tests."""

        def refit(split: Split) -> HeldOut:
            fit = self.fitter.fit(split.train, tuning)
            inputs = self.cases.inputs.take(split.test, axis=1)
            advance()
            return HeldOut(split.test, fit, fit.model.scores(inputs, self.cases.embeddings))

        return list(in_parallel(refit, splits))

    def noise(self, split: Split, weights: np.ndarray) -> Noise:
        """That of a stack with these weights, from two small ones that share no unit."""
        share = self.schedule.replica
        parts = (unit_lots(self.cases, self.seed + 1)[split.pilot] / share).astype(int)
        tuning = _some(split.tuning, _NOISE_HELD_OUT)
        inputs = self.cases.inputs.take(_some(split.test, _NOISE_HELD_OUT), axis=1)

        def scores_of(part: int) -> np.ndarray:
            model = self.fitter.fit(split.pilot[parts == part], Tuning(), tuning).model
            return np.tensordot(weights, model.scores(inputs, self.cases.embeddings), 1)

        first, second = in_parallel(scores_of, [0, 1])
        return Noise.of(first - second, inputs, self._spread_terms()).with_more_rows(1 / share)

    def calibrate(
        self,
        fit: FoldFit,
        held_out: tuple[np.ndarray, np.ndarray],
        all_times: tuple[np.ndarray, np.ndarray],
    ) -> tuple[np.ndarray, Head]:
        """The members' weights and the head, from `held_out` cases and the members' scores.

        If the outcomes keep their rates, those are of `all_times`' cases and scores.
        """
        family = self.target.family
        cases, scores = held_out
        # A member that had a head start is a model only together with that share of the first.
        completed = np.eye(len(scores))
        completed[1:, 0] = [learner.head_start for learner in fit.fits][1 : len(scores)]
        weights, intercepts = fit_blend(
            family,
            np.tensordot(completed, scores, 1),
            self.fitter.rows(cases),
            same_rate=not self.keeps_rates,
        )
        weights = weights @ completed
        if self.keeps_rates:
            all_cases, all_scores = all_times
            blend = np.tensordot(weights, all_scores, 1)
            intercepts = fit_intercepts(family, blend, self.fitter.rows(all_cases))
        score = np.tensordot(weights, scores, 1)[0]
        return weights, self.target.fit_head(cases, score, intercepts)

    def forecast_losses(self, shapes: Sequence[str]) -> dict[str, np.ndarray]:
        """An additive model's deviance in each forward period, with each shape of the trend."""
        place = self.trend.place
        assert place is not None
        trend_terms = {
            "none": Term.empty(),
            "level": self.fitter.terms[place],
            "line": Term.of_numbers(self.cases.inputs[place], 0, self.fitter.directions[place]),
        }
        by_period = {split.period: split for split in forward_splits(self.cases, self.seed)}
        step = -(-len(self.cases) // _TREND_CASES)

        def losses(shape: str) -> np.ndarray:
            terms = list(self.fitter.terms)
            terms[place] = trend_terms[shape]
            trend = replace(self.trend, shape=shape)
            fitter = replace(self.fitter, learners=(AdditiveLearner(),), terms=terms, trend=trend)
            splits = by_period.values()
            return np.array([_deviance(fitter, s.train[::step], s.test[::step]) for s in splits])

        with serial_blas():
            return dict(zip(shapes, in_parallel(losses, list(shapes)), strict=True))


def _some(cases: np.ndarray, most: int) -> np.ndarray:
    """Cases are in the order of their hashes, so every n-th is a random sample."""
    return cases[:: -(-len(cases) // most)]


def _deviance(fitter: FoldFitter, train: np.ndarray, test: np.ndarray) -> float:
    """That of the fitter's one member on the test cases."""
    family = fitter.target.family
    fit = fitter.fit(train, Tuning())
    rows = fitter.rows(test)
    eta = fitter.scores(fit.model, test, train)[0]
    if fit.first.thresholds is not None:
        eta = eta + fit.first.thresholds[:, None]
    if rows.offset is not None:
        eta = eta + rows.offset
    return family.loss(eta, rows.y, rows.weight)[0] - _least_loss(family, rows)


def _least_loss(family: Family, rows: Block) -> float:
    """That of predicting every outcome exactly, which is 0 except under a log link."""
    if family.link != "log":
        return 0.0
    return float(family.loss(np.log(rows.y.clip(1e-9))[None], rows.y, rows.weight)[0])


def _together(parts: Sequence[HeldOut]) -> tuple[np.ndarray, np.ndarray]:
    """The cases of several folds, and the members' scores for them."""
    cases = np.concatenate([part.cases for part in parts])
    return cases, np.concatenate([part.scores for part in parts], axis=2)


def _with_ridge_scores(
    terms: list[Term], inputs: np.ndarray, cases: Cases
) -> tuple[list[Term], np.ndarray]:
    """The terms and inputs, and after them what each column of text or media says of a number."""
    if not cases.embeddings:
        return terms, inputs
    rows = Block(None, (cases.y - cases.y.mean()) / cases.y.std(), cases.weight)
    scores = []
    for place, embedding in cases.embeddings.items():
        cells = cases.inputs[place]
        _, out_of_fold = fit_ridge(
            place, embedding, cells, rows, cases.unit, Gaussian(), np.zeros(1)
        )
        scores.append(out_of_fold[0])
    return [*terms, *(Term.of_numbers(x, 2) for x in scores)], np.vstack([inputs, *scores])


def _spread_terms(
    inputs: np.ndarray, levels: np.ndarray, signs: np.ndarray, trend: Trend
) -> list[Term]:
    """Small terms, and none for time, for a monotone input, or in a very wide table."""
    bends = 2 if len(levels) < 50 else 0
    terms = terms_of(inputs, levels, signs, bends, most_levels=12)
    is_free = (signs == 0) & (len(levels) < 200)
    is_free[trend.inputs] = False
    return [term if free else Term.empty() for term, free in zip(terms, is_free, strict=True)]
