"""Fitting a recipe's members to one set of cases, with the features that they share."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from weighup.data.source import Block
from weighup.dataset.cases import Cases
from weighup.ensemble.cell_search import choose_cells
from weighup.ensemble.derived_features import Derived
from weighup.ensemble.embedding_ridge import EmbeddingRidge, fit_ridge
from weighup.ensemble.feature_search import choose_derived
from weighup.ensemble.fold_data import FoldData, baseline, linked_family, working_response
from weighup.ensemble.fold_features import FoldFeatures
from weighup.ensemble.members.base import Fitted, Learner
from weighup.ensemble.stack import FoldModel
from weighup.ensemble.trends import Trend
from weighup.features.splines import Term
from weighup.features.target_encoding import level_means, level_places
from weighup.inference.families.base import Family
from weighup.numerics.folds import deal_groups
from weighup.outcomes.base import Target
from weighup.supervised.additive import fit_additive

_FEW_LEVELS = 12  # with no more than these, a row's own outcome hardly moves its level's mean
_ENCODING_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Tuning:
    """What one fit hands on to the next: each learner's own, and each ridge's strength by input."""

    of_learners: dict[Learner, Any] = field(default_factory=dict)
    strengths: dict[int, float] = field(default_factory=dict)
    #: The derived features, or None if they are yet to be chosen.
    derived: list[Derived] | None = None


@dataclass(frozen=True, eq=False)
class FoldFit:
    """`fits` has that of each learner which gave a member, in the order of the model's members."""

    model: FoldModel
    fits: dict[Learner, Fitted]

    @property
    def first(self) -> Fitted:
        return next(iter(self.fits.values()))

    @property
    def tuning(self) -> Tuning:
        of_learners = {learner: fit.tuning for learner, fit in self.fits.items()}
        features = self.model.features
        strengths = {each.input: each.strength for each in features.ridges}
        return Tuning(of_learners, strengths, features.derived)


@dataclass(frozen=True, eq=False)
class FoldFitter:
    """`levels`, `directions` and `terms` have an entry for each input."""

    learners: tuple[Learner, ...]
    cases: Cases
    target: Target
    levels: np.ndarray
    directions: np.ndarray
    terms: list[Term]
    trend: Trend
    seed: int
    threads: int

    def rows(self, cases: np.ndarray) -> Block:
        """Some cases, with their outcomes as they are fitted."""
        return replace(self.cases.block, y=self.target.y).take(cases)

    def inputs(self, cases: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Some cases' inputs, as a model of the `train` cases is given them."""
        inputs = self.cases.inputs.take(cases, axis=1)
        for place in self.trend.held:
            known = self.cases.inputs[place, train]
            inputs[place] = inputs[place].clip(np.fmin.reduce(known), np.fmax.reduce(known))
        return inputs

    def scores(self, model: FoldModel, cases: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Each member's scores for some cases, given those that it was fitted to."""
        return model.scores(self.inputs(cases, train), self.cases.embeddings)

    def fit(self, train: np.ndarray, tuning: Tuning, tune_on: np.ndarray | None = None) -> FoldFit:
        """A pilot has no `tuning` yet, and is given held-out cases to `tune_on`."""
        encoder, data = self.prepared(train, tuning, tune_on)
        fits: dict[Learner, Fitted] = {}
        has_chosen = tuning.derived is not None
        for learner in self.learners:
            first = next(iter(fits.values()), None)
            if learner.reads_derived and first is not None and not has_chosen:
                encoder = replace(encoder, derived=self._derived(data, first))
                data = data.with_derived(encoder.derived)
                has_chosen = True
            if fitted := learner.fit(data, tuning.of_learners.get(learner), first):
                fits[learner] = fitted
        return FoldFit(FoldModel(encoder, [fit.member for fit in fits.values()]), fits)

    def prepared(
        self, train: np.ndarray, tuning: Tuning, tune_on: np.ndarray | None = None
    ) -> tuple[FoldFeatures, FoldData]:
        """The fold's encoder, and what its learners are given. They are the same at every call."""
        encoder, features = self._features(train, tuning)
        held_out = None
        if tune_on is not None:
            unseen = encoder.of(self.inputs(tune_on, train), self.cases.embeddings)
            held_out = replace(self.rows(tune_on), X=unseen.T)
        terms = self.terms_for(encoder)
        is_used = [len(term.kinds) > 0 for term in terms[len(self.levels) :]]
        data = FoldData(
            rows=replace(self.rows(train), X=features.T),
            held_out=held_out,
            family=self.target.family,
            terms=terms,
            directions=np.pad(self.directions, (0, len(features) - len(self.directions))),
            is_number=np.append(self.levels == 0, is_used),
            ridges=len(encoder.ridges),
            straight_trend=self.trend.place if self.trend.shape == "line" else None,
            cases=train,
            units=self.cases.unit[train],
            total_cases=len(self.cases),
            seed=self.seed,
            threads=self.threads,
        )
        derived = tuning.derived or []
        return replace(encoder, derived=derived), data.with_derived(derived)

    def _derived(self, data: FoldData, first: Fitted) -> list[Derived]:
        """None is made from a monotone input or from time, whose shapes it could undo."""
        is_free = self.directions == 0
        is_free[[*self.trend.inputs, *self.cases.embeddings]] = False
        times = None if self.cases.time is None else self.cases.time[data.cases]
        derived = choose_derived(data, first, self.levels, is_free, times)
        if times is not None:  # a cell such as a month's day could stand for a date that is past
            return derived
        return derived + choose_cells(data, first, np.flatnonzero(is_free))

    def terms_for(self, features: FoldFeatures) -> list[Term]:
        """The additive model's term for each underived feature. Level means stand in for levels."""
        terms = list(self.terms)
        for place, table in zip(features.encoded, features.tables, strict=True):
            has_own_effects = len(self.terms[place].kinds) > 0
            terms += [Term.empty() if has_own_effects else Term.of_level_means()] * len(table)
        for ridge in features.ridges:
            terms += [Term.of_scores()] * len(ridge.level)
        return terms

    def ridges(self, train: np.ndarray, tuning: Tuning) -> list[tuple[EmbeddingRidge, np.ndarray]]:
        """One for each column of text or media, with its out-of-fold scores for these cases."""
        if not self.cases.embeddings:
            return []
        family, rows, start = self.ridge_problem(train)
        units = self.cases.unit[train]
        fitted = []
        for place, embedding in self.cases.embeddings.items():
            cells = self.cases.inputs[place, train]
            strength = tuning.strengths.get(place)
            fitted.append(fit_ridge(place, embedding, cells, rows, units, family, start, strength))
        return fitted

    def ridge_problem(self, train: np.ndarray) -> tuple[Family, Block, np.ndarray]:
        """The family and the outcomes that a ridge is fitted to, and the scores it starts from."""
        family = self.target.family
        rows = self.rows(train)
        start = baseline(family, rows)
        if family.shares_slopes:  # a ridge has no thresholds
            rows = replace(rows, y=working_response(family, rows, rows))
            family = linked_family(family)
        return family, rows, start

    def _features(self, train: np.ndarray, tuning: Tuning) -> tuple[FoldFeatures, np.ndarray]:
        """The fold's encoder, and the training cases' features, into which no own outcome leaks."""
        needs_means = any(learner.reads_level_means for learner in self.learners)
        encoded = np.flatnonzero((self.levels > 2) & needs_means)
        ridges = self.ridges(train, tuning)
        # The features are the largest thing in a fit, so they are written in place.
        count = len(self.levels)
        added = len(encoded) * self.target.outputs + sum(len(scores) for _, scores in ridges)
        features = np.empty((count + added, len(train)))
        inputs = self.cases.inputs.take(train, axis=1, out=features[:count], mode="clip")
        tables, means = self._target_encodings(encoded, inputs, train)
        encoder = FoldFeatures(encoded, tables, [ridge for ridge, _ in ridges])
        encoder.complete(features, means, [scores for _, scores in ridges])
        return encoder, features

    def _target_encodings(
        self, encoded: np.ndarray, inputs: np.ndarray, train: np.ndarray
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each of these categories' table of level means, and the training cases' own means."""
        if not len(encoded):
            return [], []
        rows = self.rows(train)
        folds = deal_groups(self.cases.unit[train], _ENCODING_FOLDS, self.seed)
        outcomes = self._outcomes_to_average(rows)
        # A category too large for effects of its own takes up only what the others leave over.
        large = [place for place in encoded if not len(self.terms[place].kinds)]
        residuals = self._residuals(inputs, rows) if large else outcomes

        tables, means = [], []
        for place in encoded:
            codes, count = inputs[place], self.levels[place]
            averaged = residuals if place in large else outcomes
            table, out_of_fold = level_means(codes, count, averaged, rows.weight, folds)
            tables.append(table)
            means.append(
                out_of_fold if count > _FEW_LEVELS else table[:, level_places(codes, count)]
            )
        return tables, means

    def _outcomes_to_average(self, rows: Block) -> np.ndarray:
        """The residuals of a model without columns: (outputs, rows)."""
        family = self.target.family
        if family.shares_slopes:
            return rows.y[None]
        eta = baseline(family, rows)[:, None] + np.zeros(len(rows))
        if rows.offset is not None:
            eta = eta + rows.offset
        return -family.loss(eta, rows.y, np.ones(len(rows)))[1]

    def _residuals(self, inputs: np.ndarray, rows: Block) -> np.ndarray:
        """Those of an additive model of the inputs: (outputs, rows)."""
        family = self.target.family
        model, estimate = fit_additive(self.terms, inputs, rows, family)
        eta = model.scores(inputs)
        if family.shares_slopes:
            eta = eta + estimate.theta[: family.predictors, None]
        if rows.offset is not None:
            eta = eta + rows.offset
        slopes = family.loss(eta, rows.y, np.ones(len(rows)))[1]
        return -slopes if self.target.outputs > 1 else -slopes.sum(axis=0, keepdims=True)
