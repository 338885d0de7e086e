"""Counts: fitted with the Poisson loss and an exposure, and given a negative binomial."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from weighup.data.source import Block
from weighup.data.table import Table
from weighup.distributions.base import Distribution
from weighup.distributions.counts import Counts
from weighup.errors import InputError
from weighup.expressions import form
from weighup.expressions.beliefs import Belief, CountBelief
from weighup.expressions.form import Expression
from weighup.inference.families.base import Family
from weighup.inference.families.numbers import Poisson
from weighup.outcomes.base import Target, TrainingSet
from weighup.outcomes.head import Head
from weighup.outcomes.numeric import Numeric, largest_plausible

_MOST_ROWS = 20_000  # that choose the dispersion


@dataclass(frozen=True)
class CountOutcome(Numeric):
    kind: ClassVar[str] = "count"
    takes_exposure: ClassVar[bool] = True

    def read(self, table: Table) -> np.ndarray:
        y = super().read(table)
        is_wrong = (y < 0) | (np.floor(y) < y)
        if is_wrong.any():
            row = int(is_wrong.argmax())
            raise InputError(
                f"{table.where(row, self.column_in(table))}: {y[row]:g} is not a count. Give whole "
                "numbers of 0 or more, or use --outcome number."
            )
        return y

    def target(self, training: TrainingSet) -> Target:
        highest = _highest_log_rate(training.rows)

        def fit_head(cases: np.ndarray, score: np.ndarray, intercepts: np.ndarray) -> Head:
            head = _likeliest_head(float(intercepts[0]), score, training.rows.take(cases))
            return replace(head, highest=highest)

        return Target(Poisson(), training.rows.y, fit_head)

    def curvatures(
        self, changes: np.ndarray, believe: Callable[[], Distribution]
    ) -> tuple[np.ndarray, np.ndarray]:
        return believe().mean()[None], changes


@dataclass(frozen=True, eq=False)
class CountHead(Head):
    """A negative binomial of mean μ = exposure · exp(score + intercept).

    Its variance is μ + dispersion · μ**power. The log rate counts as no more than `highest`.
    """

    intercept: float
    dispersion: float
    power: float
    highest: float = math.inf

    def context(self, scores: np.ndarray, inputs: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return offset[None, :]

    def distribution(self, scores: np.ndarray, context: np.ndarray) -> Distribution:
        log_rate = np.minimum(scores[0] + self.intercept, self.highest)
        mean = np.exp((log_rate + context[0]).clip(-60, 36))
        return Counts(mean, self.dispersion * mean ** (self.power - 2))

    def expressed(
        self, scores: list[Expression], inputs: list[Expression], offset: Expression
    ) -> Belief:
        log_rate = form.clip(scores[0] + self.intercept, -math.inf, self.highest)
        return CountBelief(form.exp(form.clip(log_rate + offset, -60, 36)))

    def correction_family(self) -> tuple[Family, np.ndarray]:
        return Poisson(), np.array([self.intercept])

    def correction_rows(self, rows: Block, belief: Distribution, scores: np.ndarray) -> Block:
        """Counts that vary more than Poisson's say less, so they weigh less (quasi-likelihood)."""
        mean = belief.mean()
        overdispersion = np.average(belief.std() ** 2 / mean, weights=mean)
        return replace(rows, weight=rows.weight / overdispersion)

    def with_room_for(self, rows: Block) -> Head:
        return replace(self, highest=max(self.highest, _highest_log_rate(rows)))


def _highest_log_rate(rows: Block) -> float:
    """The most that a rate is predicted to be, after these rows."""
    rates = np.maximum(rows.y, 1) / np.exp(0 if rows.offset is None else rows.offset)
    return float(np.log(largest_plausible(rates)))


def _likeliest_head(intercept: float, score: np.ndarray, rows: Block) -> CountHead:
    """The likeliest of a few dispersions near the one that matches the residuals' variance."""
    step = -(-len(rows) // _MOST_ROWS)
    scores = score[None, ::step]
    context = np.asarray(rows.offset)[None, ::step]
    y = rows.y[::step]
    weight = rows.weight[::step]

    heads = [CountHead(intercept, 0.0, 2.0)]
    mean = heads[0].distribution(scores, context).mean()
    excess_variance = weight @ (((y - mean) ** 2 - y) / (1 + mean))
    for power in (1.0, 1.5, 2.0):
        matched = float(excess_variance / (weight @ (mean**power / (1 + mean))))
        if matched > 0:
            heads += [CountHead(intercept, k * matched, power) for k in (0.4, 0.65, 1.0, 1.5)]
    return max(heads, key=lambda head: weight @ head.distribution(scores, context).log_prob(y))
