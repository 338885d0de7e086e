"""Fitting the stack's members to one set of cases."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from weighup.data.source import Block
from weighup.dataset.cases import Cases
from weighup.ensemble.embedding_ridge import Specialist, Specialists, fit_specialist
from weighup.ensemble.members.neighbors import fit_comparables
from weighup.ensemble.stack import Members
from weighup.ensemble.trends import Trend
from weighup.features.extremes import blurred
from weighup.features.splines import Term
from weighup.features.target_encoding import level_means, level_places
from weighup.inference.families.base import Family
from weighup.inference.families.classes import Binomial, Multinomial, Ordinal
from weighup.inference.families.numbers import Gaussian, Poisson
from weighup.supervised.additive import Additive, Estimate, fit_additive

if TYPE_CHECKING:
    from weighup.supervised.boosting import Booster

#: In "best" the trees start from this share of the additive model. From all of it they would
#: inherit its mistakes, and from none they would spend their splits on smooth trends.
HEAD_START = 0.7

_COEFFICIENTS = 400  # that the additive model spends on bends, and again on levels
_MOST_OWN_LEVELS = 80  # a category with more gets level means, not a coefficient for each
_FEW_LEVELS = 12  # with no more than these, a row's own outcome hardly moves its level's mean
_LEVEL_FOLDS = 10
_OBJECTIVES = {
    Gaussian: "l2",
    Ordinal: "l2",
    Poisson: "poisson",
    Binomial: "binary",
    Multinomial: "multiclass",
}


@dataclass(frozen=True, eq=False)
class Lessons:
    """What a pilot fit hands on to the full one."""

    additive: Estimate | None = None
    rounds: int = 0
    pilot: Any = None
    strengths: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Learner:
    """`levels` and `directions` have an entry for each input. `y` is the outcome as fitted."""

    model: str
    cases: Cases
    y: np.ndarray
    family: Family
    levels: np.ndarray
    directions: np.ndarray
    terms: list[Term]
    seed: int = 0
    threads: int = 1
    trend: Trend = field(default_factory=Trend)

    def rows(self, cases: np.ndarray) -> Block:
        return replace(self.cases.block(cases), y=self.y[cases])

    def inputs(self, cases: np.ndarray, train: np.ndarray) -> np.ndarray:
        """Some cases' inputs, as a model of the `train` cases is given them."""
        inputs = self.cases.inputs.take(cases, axis=1)
        for place in self.trend.held:
            known = self.cases.inputs[place, train]
            inputs[place] = inputs[place].clip(np.fmin.reduce(known), np.fmax.reduce(known))
        return inputs

    def fit(
        self, train: np.ndarray, lessons: Lessons, tuning: np.ndarray | None = None
    ) -> tuple[Members, Lessons]:
        """Trees stop by the `tuning` cases if there are any, and else by the lessons."""
        rows, inputs = self.rows(train), self.cases.inputs.take(train, axis=1)
        members, features = self._encode(inputs, rows, self.cases.unit[train] % _LEVEL_FOLDS)
        fitted, contents, held_out = (
            self.specialists(train, lessons.strengths),
            self.cases.contents,
            None,
        )
        if fitted:
            features[list(contents)] = np.isnan(features[list(contents)])
            features = np.vstack([features, *(own for _, own in fitted)])
            members = replace(members, specialists=[each for each, _ in fitted], contents=contents)
            lessons = replace(lessons, strengths=tuple(each.strength for each, _ in fitted))
        if tuning is not None:
            held_out = replace(self.rows(tuning), X=members.features(self.inputs(tuning, train)).T)
        rows, additive = replace(rows, X=features.T), None
        terms = self.terms_for(members)
        if self.model != "trees":
            additive, estimate = fit_additive(terms, features, rows, self.family, lessons.additive)
            lessons = replace(lessons, additive=estimate)
        if additive and self.model in ("neighbors", "network"):
            family = Gaussian() if self.family.shares_slopes else self.family
            lines, plain = (
                self._coordinates(terms, features, self.cases.unit[train]),
                self._plain(rows, rows),
            )
            choice = lessons.pilot or self._plain(held_out, rows)
            if self.model == "network":
                from weighup.ensemble.members.network import fit_network

                pilot: Any = fit_network(lines, family, plain, choice, self.seed)
            else:
                pilot = fit_comparables(lines, additive, family, plain, train, choice)
            members.models.append(pilot)
            return members, replace(lessons, pilot=pilot)
        members.models.extend(filter(None, [additive]))
        if self.model in ("best", "trees"):
            booster = self._booster(rows, len(features), additive)
            start = self._tree_rows(rows, additive, lessons, rows)
            if held_out is None:  # more rows bear more trees
                forest = booster.grow(start, round(1.2 * lessons.rounds))
            else:
                forest, rounds = booster.grow_while_better(
                    start, self._tree_rows(held_out, additive, lessons, rows)
                )
                lessons = replace(lessons, rounds=rounds)
            members.models.append(forest)
        if members.specialists and self.model == "best":
            members.models.append(Specialists(len(members.specialists), self._baseline(rows)))
        return members, lessons

    def terms_for(self, members: Members) -> list[Term]:
        """The additive model's term for each of these members' features."""
        means = [
            Term.empty() if len(self.terms[j].kinds) else Term.of_level_means()
            for j, table in zip(members.encoded, members.tables, strict=True)
            for _ in table
        ]
        return (
            self.terms
            + means
            + [Term.of_scores() for each in members.specialists for _ in each.level]
        )

    def specialists(
        self, train: np.ndarray, strengths: Sequence[float]
    ) -> list[tuple[Specialist, np.ndarray]]:
        """One for each column of text or media, with its scores for these cases."""
        if not (contents := self.cases.contents):
            return []
        family, rows = Gaussian() if self.family.shares_slopes else self.family, self.rows(train)
        known = self._plain(rows, rows), self.cases.unit[train], family, self._baseline(rows)
        return [
            fit_specialist(j, contents[j], self.cases.inputs[j, train], *known, strength)
            for j, strength in zip(contents, strengths or [0.0] * len(contents), strict=True)
        ]

    def _coordinates(
        self, terms: list[Term], features: np.ndarray, units: np.ndarray
    ) -> list[Term]:
        """The terms without their bends: a line for each number, and a flag for each level."""
        numbers = np.append(
            self.levels == 0, [len(term.kinds) > 0 for term in terms[len(self.levels) :]]
        )
        return [
            Term.of_numbers(blurred(x, units), 0) if plain else term
            for term, x, plain in zip(terms, features, numbers, strict=True)
        ]

    def _plain(self, rows: Any, training: Block) -> Block:
        """The rows, with an ordered outcome turned into a number."""
        return replace(rows, y=self._tree_rows(rows, None, Lessons(), training).y)

    def _encode(
        self, inputs: np.ndarray, rows: Block, folds: np.ndarray
    ) -> tuple[Members, np.ndarray]:
        """Level means for each category of more than two levels, and the training rows'
        features."""
        encoded, family = np.flatnonzero(self.levels > 2), self.family
        has_outputs = family.predictors > 1 and not family.shares_slopes
        outcomes = (
            (rows.y == np.arange(family.predictors)[:, None]) * 1.0 if has_outputs else rows.y[None]
        )
        if rows.offset is not None:  # counts beyond those of the average rate
            exposure = np.exp(rows.offset)
            outcomes = outcomes - exposure * (rows.weight @ rows.y) / (rows.weight @ exposure)
        large = [j for j in encoded if not len(self.terms[j].kinds)]
        if large:  # these take up only what the other columns leave unexplained
            others, estimate = fit_additive(self.terms, inputs, rows, family)
            eta = others.scores(inputs) + (
                estimate.theta[: family.predictors, None] if family.shares_slopes else 0
            )
            slopes = family.loss(
                eta if rows.offset is None else eta + rows.offset, rows.y, np.ones(len(rows))
            )[1]
            residuals = -(slopes if has_outputs else slopes.sum(axis=0, keepdims=True))
        tables, features = [], [inputs]
        for j in encoded:
            table, own = level_means(
                inputs[j], self.levels[j], residuals if j in large else outcomes, rows.weight, folds
            )
            tables.append(table)
            features.append(
                own
                if self.levels[j] > _FEW_LEVELS
                else table[:, level_places(inputs[j], self.levels[j])]
            )
        return Members(encoded, tables, [], []), np.vstack(features)

    def _baseline(self, rows: Block) -> np.ndarray:
        """The scores that fit the outcomes without any column."""
        family, baseline = self.family, np.zeros(1)
        if not family.shares_slopes:
            # Half a case of everything keeps the start finite for an outcome that a fold lacks.
            baseline = family.baseline(
                family.totals(rows.y, rows.weight) + 0.5 * (not isinstance(family, Gaussian))
            )
        if rows.offset is not None:
            baseline -= np.log(np.average(np.exp(rows.offset), weights=rows.weight))
        return baseline

    def _booster(self, rows: Block, features: int, additive: Additive | None) -> "Booster":
        from weighup.supervised.boosting import Booster

        family, baseline = self.family, self._baseline(rows)
        directions = np.pad(self.directions, (0, features - len(self.directions)))
        intercept = baseline * (1 - HEAD_START if additive else 1)
        return Booster(
            _OBJECTIVES[type(family)],
            intercept,
            directions,
            len(self.cases),
            self.seed + len(rows),
            self.threads,
        )

    def _tree_rows(
        self, rows: Block, additive: Additive | None, lessons: Lessons, known: Block
    ) -> Block:
        family, y = self.family, rows.y
        scores = np.zeros((1, len(rows))) if additive is None else additive.scores(rows.X.T)
        if family.shares_slopes:
            # LightGBM has no ordinal loss, so it fits the working response of one Newton step. A
            # logistic outcome holds at most a third of a unit of information.
            thresholds = (
                lessons.additive.theta[: family.predictors]
                if lessons.additive
                else family.baseline(family.totals(known.y, known.weight))
            )
            slopes = family.loss(
                scores + np.minimum.accumulate(thresholds)[:, None], y, np.ones(len(y))
            )[1]
            y = scores[0] - 3 * np.nan_to_num(slopes).sum(axis=0).clip(-1, 1)
        offset = HEAD_START * scores + (0 if rows.offset is None else rows.offset)
        X = rows.X
        if additive is not None and self.trend.shape == "line":
            X = X.copy(order="K")
            X[:, self.trend.place] = 0  # or the trees would bend the line
        return Block(X, y, rows.weight, offset.T)


def make_terms(
    inputs: np.ndarray, levels: np.ndarray, directions: np.ndarray, outputs: int, straight: bool
) -> list[Term]:
    """As many bends and levels as the rows can support, within a budget that keeps fits quick."""
    rows, budget = inputs.shape[1], _COEFFICIENTS / outputs
    bends = min(
        0.8 * rows ** (1 / 3), min(budget, rows / outputs) / max((levels == 0).sum(), 1) - 1, 16
    )
    most_levels = _most_own_levels(levels, budget)
    return terms_of(
        inputs, levels, directions, None if straight else max(int(bends), 0), most_levels
    )


def _most_own_levels(levels: np.ndarray, budget: float) -> int:
    """The size of the largest category that gets a coefficient for each level, smallest first.

    Categories of one size are treated alike. So the last size may go past the budget, but not far,
    as a fit's time grows with the cube of its coefficients.
    """
    most, spent = 2, 0
    sizes, counts = np.unique(levels[levels > 2], return_counts=True)
    for size, count in zip(sizes.tolist(), counts.tolist(), strict=True):
        if size > _MOST_OWN_LEVELS or spent + size > budget or spent + size * count > 3 * budget:
            break
        most = size
        spent += size * count
    return most


def terms_of(
    inputs: np.ndarray,
    levels: np.ndarray,
    directions: np.ndarray,
    bends: int | None,
    most_levels: int,
) -> list[Term]:
    def term(x: np.ndarray, count: int, direction: int) -> Term:
        if not count:
            return Term.of_numbers(x, bends, direction)
        return Term.of_levels(x, count) if count <= most_levels else Term.empty()

    return [term(*each) for each in zip(inputs, levels, directions, strict=True)]
