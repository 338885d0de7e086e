"""How the past actions were assigned: the propensity of each, given the case.

It says which actions were *tried* on cases like a row, and it gives the weights by which one
action's observed error corrects the estimate for another. If the columns predict the action no
better than a constant on held-out cases, the log is taken for an experiment, and has no stacks.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, singledispatch

import numpy as np
from numpy.polynomial import polynomial

from weighup.causal.actions import Action, NamedAction, NumericAction
from weighup.causal.regressions import LeastSquares, Regression, Splits, aimed_at, standard_score
from weighup.dataset.batch import Embeddings
from weighup.dataset.cases import Cases
from weighup.ensemble.members.additive import ADDITIVE
from weighup.ensemble.stack import Stack
from weighup.features.columns.base import Column
from weighup.numerics.order_statistics import weighted_quantiles
from weighup.outcomes.classes import ClassOutcome
from weighup.outcomes.count import CountOutcome

_EVIDENCE = 1.5  # standard errors by which a model must beat a constant on held-out cases
_MOST_NODES = 4  # that stand for the values which a case might have got
_TAIL = 0.01  # of the values of cases like a row, beyond which on either side none counts as tried
_MARGIN = 0.03  # of a position, so that a value which never varied is still within reach
_LEAST_SPREAD = 0.05  # of the usual spread


class Assignment(ABC):
    """`scores` have shape (any, rows), and come from one split's stacks. Options are values."""

    @abstractmethod
    def scores(self, stacks: list[Stack], inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        """All that the other methods need to know of some rows."""

    @abstractmethod
    def nodes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A few values that each row might have got, and their chances: (nodes, rows)."""

    @abstractmethod
    def tried(self, scores: np.ndarray, options: np.ndarray) -> np.ndarray:
        """Whether enough cases like each row got each option: (rows, options)."""

    @abstractmethod
    def weights(self, scores: np.ndarray, taken: np.ndarray, options: np.ndarray) -> np.ndarray:
        """How much the error under the `taken` value counts for each option: (rows, options).

        Over the values that a case might get, the weighted errors average to the option's own.
        """

    @abstractmethod
    def has_choice(self, scores: np.ndarray) -> np.ndarray:
        """Whether more than one action was tried on cases like each row."""


def _linear(stack: Stack, inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
    intercepts = stack.head.correction_family()[1]
    return stack.plan.fold_scores(inputs, embeddings)[0] + intercepts[:, None]


@dataclass(frozen=True, eq=False)
class Propensities(Assignment):
    """Of named actions. The scores are their chances, and `shares` those in the whole log.

    An action counts as tried where its chance is its entry in `least` or more.
    """

    shares: np.ndarray
    least: np.ndarray

    def scores(self, stacks: list[Stack], inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        if not stacks:
            return np.tile(self.shares[:, None], inputs.shape[1])
        (stack,) = stacks
        scores = stack.plan.fold_scores(inputs, embeddings)[0]
        return stack.head.distribution(scores, np.empty(0)).mean().T

    def nodes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.broadcast_to(np.arange(len(scores), dtype=float)[:, None], scores.shape), scores

    def tried(self, scores: np.ndarray, options: np.ndarray) -> np.ndarray:
        return (self.least <= scores.T)[:, options.astype(np.intp)]

    def weights(self, scores: np.ndarray, taken: np.ndarray, options: np.ndarray) -> np.ndarray:
        """Inverse propensities."""
        chances = np.maximum(scores.T, self.least)[:, options.astype(np.intp)]
        return (taken[:, None] == options) / chances

    def has_choice(self, scores: np.ndarray) -> np.ndarray:
        return (self.least <= scores.T).sum(axis=1) > 1


@dataclass(frozen=True, eq=False)
class Spread(Assignment):
    """Of a number. Its position is a centre plus a spread times a residual, and the scores are
    those two. The stacks predict the standardised position, and its log relative variance.

    `residuals` and `chances` are a Gauss quadrature, which has the residuals' first moments. Only
    residuals within `reach` count as tried.
    """

    action: NumericAction
    centre: float
    unit: float
    spread: float
    residuals: np.ndarray
    chances: np.ndarray
    reach: np.ndarray

    def scores(self, stacks: list[Stack], inputs: np.ndarray, embeddings: Embeddings) -> np.ndarray:
        centre, log_variance = np.zeros((2, inputs.shape[1]))
        if stacks:
            centre = _linear(stacks[0], inputs, embeddings)[0]
        if stacks[1:]:
            log_variance = _linear(stacks[1], inputs, embeddings)[0]
        spread = np.exp(log_variance / 2).clip(_LEAST_SPREAD, 1 / _LEAST_SPREAD)
        return np.array([self.centre + self.unit * centre, self.spread * spread])

    def standardised(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The residuals of values that have the rows on their last axis."""
        return (self.action.position(values) - scores[0]) / scores[1]

    def nodes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = self.action.value_at(scores[0] + scores[1] * self.residuals[:, None])
        return values, np.broadcast_to(self.chances[:, None], values.shape)

    def tried(self, scores: np.ndarray, options: np.ndarray) -> np.ndarray:
        low, high = (scores[0] + scores[1] * self.reach[:, None])[:, :, None]
        position = self.action.position(options)
        is_seen = np.abs(position) <= 1 + 1e-9
        return is_seen & (position >= low - _MARGIN) & (position <= high + _MARGIN)

    def weights(self, scores: np.ndarray, taken: np.ndarray, options: np.ndarray) -> np.ndarray:
        """Σ P(taken) · P(option), over the residuals' orthonormal polynomials P.

        No two cases get the same number, so there is no propensity to invert. These weights are
        exact if the outcome model's error along the number is such a polynomial, and with few
        values they are the inverse propensities (Demirer, Syrgkanis, Lewis and Chernozhukov, 2019).
        """
        far = self.reach + np.array([-1, 1])
        own = self._polynomials(self.standardised(scores, taken).clip(*far))
        others = self._polynomials(self.standardised(scores, options[:, None]).clip(*far))
        return np.einsum("rp,orp->ro", own, others)

    def has_choice(self, scores: np.ndarray) -> np.ndarray:
        return scores[1] * np.ptp(self.reach) > 2 * _MARGIN

    def _polynomials(self, residuals: np.ndarray) -> np.ndarray:
        return polynomial.polyvander(residuals, len(self.residuals) - 1) @ self._coefficients

    @cached_property
    def _coefficients(self) -> np.ndarray:
        powers = polynomial.polyvander(self.residuals, len(self.residuals) - 1)
        return np.linalg.pinv(np.sqrt(self.chances)[:, None] * powers)


@dataclass(frozen=True, eq=False)
class FittedAssignment:
    """`stacks` has each split's, and `held_out` each case's scores from those that never saw it."""

    assignment: Assignment
    stacks: list[list[Stack]]
    held_out: np.ndarray

    @classmethod
    def of(
        cls, assignment: Assignment, fitted: list[Regression], cases: Cases, splits: Splits
    ) -> "FittedAssignment":
        stacks = [[each.stacks[k] for each in fitted] for k in range(len(splits.every))]

        def scores(k: int, test: np.ndarray) -> np.ndarray:
            return assignment.scores(stacks[k], cases.inputs.take(test, axis=1), cases.embeddings)

        return cls(assignment, stacks, splits.held_out(scores))

    @property
    def is_experiment(self) -> bool:
        return not self.stacks[0]

    def balancing(self, taken: np.ndarray, logged: np.ndarray | None) -> np.ndarray:
        """Weights under which actions of these `logged` chances follow the fitted ones instead."""
        if logged is None:
            return np.ones(len(taken))
        values, chances = self.assignment.nodes(self.held_out)
        nearest = np.abs(values - taken).argmin(axis=0)
        return chances[nearest, np.arange(len(taken))] / logged


@singledispatch
def fit_assignment(
    action: Action,
    cases: Cases,
    columns: list[Column],
    taken: np.ndarray,
    logged: np.ndarray | None,
    splits: Splits,
) -> FittedAssignment:
    """`taken` has each case's value, and `logged` its known chance, if there is one."""
    raise NotImplementedError


@fit_assignment.register
def _of_names(
    action: NamedAction,
    cases: Cases,
    columns: list[Column],
    taken: np.ndarray,
    logged: np.ndarray | None,
    splits: Splits,
) -> FittedAssignment:
    places = taken.astype(np.intp)
    shares = np.bincount(places, cases.weight, len(action.names)) / cases.weight.sum()
    # More cases can tell a smaller chance from none, and can bear the larger weights.
    least = np.minimum(np.clip(2 / np.sqrt(len(cases)), 0.005, 0.05), shares / 3).clip(1e-12)
    if logged is not None:
        least = np.minimum(least, np.quantile(logged, 0.002) / 2)
    assignment = Propensities(shares, least)

    outcome = ClassOutcome(action.column, action.names)
    regression = splits.regress(aimed_at(cases, taken), columns, outcome)
    fitted = FittedAssignment.of(assignment, [regression], cases, splits)
    chances = fitted.held_out[places, np.arange(len(cases))]
    if standard_score(np.log(chances.clip(1e-9) / shares[places]), cases) > _EVIDENCE:
        return fitted
    return FittedAssignment.of(assignment, [], cases, splits)


@fit_assignment.register
def _of_numbers(
    action: NumericAction,
    cases: Cases,
    columns: list[Column],
    taken: np.ndarray,
    logged: np.ndarray | None,
    splits: Splits,
) -> FittedAssignment:
    position, weight = action.position(taken), cases.weight
    centre = float(np.average(position, weights=weight))
    unit = float(np.sqrt(np.average((position - centre) ** 2, weights=weight))) or 1.0
    standard = (position - centre) / unit
    of_centre = splits.regress(aimed_at(cases, standard), columns, LeastSquares(action.column))
    squares = (standard - of_centre.held_out[0] - of_centre.intercepts[0]) ** 2
    variance = max(float(np.average(squares, weights=weight)), 1e-12)

    relative = np.minimum(squares / variance, np.quantile(squares / variance, 0.999))
    additive = replace(splits, recipe=ADDITIVE, advance=lambda: None)
    of_spread = additive.regress(aimed_at(cases, relative), columns, CountOutcome(action.column))
    log_variance = of_spread.held_out[0] + of_spread.intercepts[0]
    gains = relative * log_variance - np.expm1(log_variance)  # in Poisson's likelihood
    if standard_score(gains, cases) > _EVIDENCE:
        used, spread = [of_centre, of_spread], unit * np.sqrt(variance)
    elif standard_score(standard**2 - squares, cases) > _EVIDENCE:
        used, spread = [of_centre], unit * np.sqrt(variance)
    else:
        used, spread = [], unit

    blank = np.zeros(2)
    assignment = Spread(action, centre, unit, float(spread), blank, blank, blank)
    fitted = FittedAssignment.of(assignment, used, cases, splits)
    residuals = assignment.standardised(fitted.held_out, taken)
    tail = _TAIL if used else 0.0  # in an experiment, every value seen was tried on anyone
    reach = weighted_quantiles(residuals, weight, np.array([tail, 1 - tail]))
    count = min(action.degree + 1, _MOST_NODES)
    nodes, chances = _gauss_quadrature(residuals.clip(*(reach + np.array([-1, 1]))), weight, count)
    assignment = replace(assignment, residuals=nodes, chances=chances, reach=reach)
    return replace(fitted, assignment=assignment)


def _gauss_quadrature(
    values: np.ndarray, weight: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Points and chances that have the values' first 2 · count − 1 moments (Golub and Welsch).

    >>> _gauss_quadrature(np.array([1.0, 1.0, 1.0, 3.0]), np.ones(4), 2)
    (array([1., 3.]), array([0.75, 0.25]))
    """
    root = np.sqrt(weight / weight.sum())
    orthonormal = np.linalg.qr(root[:, None] * polynomial.polyvander(values, count - 1))[0]
    points, vectors = np.linalg.eigh(orthonormal.T @ (values[:, None] * orthonormal))
    return points, vectors[0] ** 2
