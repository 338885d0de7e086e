"""What a head believes of a case, as expressions. Each mirrors a `Distribution`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from weighup.expressions.form import Expression, NotExportableError, clip, constant, total, where

#: Outcomes, each with its probability. A class is its position.
Nodes = list[tuple[Expression, Expression]]


class Belief(ABC):
    @abstractmethod
    def outputs(self, labels: list[str]) -> dict[str, Expression]:
        """The export's columns, by their names."""

    @abstractmethod
    def nodes(self, is_linear: bool, count: int) -> Nodes:
        """To average a cost over: about `count` of them, or for a linear cost the mean alone."""


@dataclass(frozen=True, eq=False)
class Chances(Belief):
    chances: list[Expression]

    def outputs(self, labels: list[str]) -> dict[str, Expression]:
        return {f"p_{label}": chance for label, chance in zip(labels, self.chances, strict=True)}

    def nodes(self, is_linear: bool, count: int) -> Nodes:
        return [(constant(place), chance) for place, chance in enumerate(self.chances)]


class NumberBelief(Belief):
    @property
    @abstractmethod
    def mean(self) -> Expression: ...

    def outputs(self, labels: list[str]) -> dict[str, Expression]:
        return {"mean": self.mean}

    def nodes(self, is_linear: bool, count: int) -> Nodes:
        if is_linear:
            return [(self.mean, constant(1))]
        edges = np.sin(np.linspace(0, np.pi / 2, count + 1)) ** 2
        return [
            (self.quantile(constant((low + high) / 2)), constant(high - low))
            for low, high in pairwise(edges)
        ]

    @abstractmethod
    def quantile(self, level: Expression) -> Expression: ...

    @abstractmethod
    def excess(self, threshold: Expression) -> Expression:
        """E max(outcome − threshold, 0)."""


@dataclass(frozen=True, eq=False)
class QuantileBelief(NumberBelief):
    """Its quantile function is straight between the `values` at the `levels`."""

    values: list[Expression]
    levels: np.ndarray

    @cached_property
    def mean(self) -> Expression:
        mass = np.diff(self.levels) / 2
        weights = np.r_[mass, 0] + np.r_[0, mass]
        return total(value * weight for value, weight in zip(self.values, weights, strict=True))

    def quantile(self, level: Expression) -> Expression:
        values, levels = self.values, self.levels
        if level.is_constant:
            piece = min(int(np.searchsorted(levels, level.data, "right")) - 1, len(levels) - 2)
            share = (level.data - levels[piece]) / (levels[piece + 1] - levels[piece])
            return values[piece] + (values[piece + 1] - values[piece]) * share
        steps = [
            (high - low) * clip((level - start) / (end - start), 0, 1)
            for (low, high), (start, end) in zip(pairwise(values), pairwise(levels), strict=True)
        ]
        return total([values[0], *steps])

    def excess(self, threshold: Expression) -> Expression:
        terms = []
        for (low, high), mass in zip(pairwise(self.values), np.diff(self.levels), strict=True):
            above = high - threshold
            partly = where(high > threshold, above * above / (high - low) / 2, 0)
            terms.append(where(low >= threshold, (low + high) / 2 - threshold, partly) * mass)
        return total(terms)


@dataclass(frozen=True, eq=False)
class CountBelief(NumberBelief):
    """Only its mean: its distribution function is more than SQL or ONNX can work out."""

    rate: Expression

    @property
    def mean(self) -> Expression:
        return self.rate

    def quantile(self, level: Expression) -> Expression:
        raise NotExportableError(
            "A count's quantiles cannot be exported, and [quantity] or a cost that is not linear "
            "in the count needs them. Fit with --outcome number."
        )

    def excess(self, threshold: Expression) -> Expression:
        return self.quantile(threshold)
