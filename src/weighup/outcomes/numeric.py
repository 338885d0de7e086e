"""What counts and numbers share: an outcome is the number in its cell."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from weighup.data.table import Table
from weighup.distributions.base import Distribution
from weighup.features.association import rank_scores
from weighup.features.extremes import blurred, shared_edge
from weighup.features.missing_codes import coded_rows, missing_codes
from weighup.outcomes import leaks
from weighup.outcomes.base import Outcome, falls_short, one_outcome_error
from weighup.outcomes.change_wording import Phrase, number_phrases
from weighup.wording import amount


@dataclass(frozen=True)
class Numeric(Outcome):
    #: The unit in which it was written: "" for none, and None if that is not known.
    unit: str | None = None
    #: Numbers that are no outcomes, such as −999 for "no reading".
    missing_codes: list[float] = field(default_factory=list)

    @classmethod
    def learn(cls, table: Table, name: str, named: list[str], order: list[str]) -> Self:
        if table.kind(name) == "number" and distinct_numbers(table, name) == 1:
            raise one_outcome_error(table, name, table.labels(name)[1][:1])
        return cls(name, unit=table.unit(name))

    def read(self, table: Table) -> np.ndarray:
        y = table.strict_numbers(self.column_in(table), "the outcome", self.unit)
        return np.where(np.isin(y, self.missing_codes), np.nan, y) if self.missing_codes else y

    def with_codes_of(self, table: Table) -> Self:
        values = table.numbers(self.column_in(table), self.unit).values
        found = missing_codes(values[~np.isin(values, self.missing_codes)], self.name)
        return replace(self, missing_codes=sorted([*self.missing_codes, *found]))

    def left_out(self, table: Table) -> list[str]:
        if not self.missing_codes:
            return []
        rows = coded_rows(table, self.column_in(table), self.unit, self.missing_codes)
        if not rows:
            return []
        return [
            f"Left out {rows} is taken for no real {self.name}. If it is one, fit with "
            f"--keep {self.name!r}."
        ]

    def association_scores(self, y: np.ndarray) -> np.ndarray:
        return rank_scores(y)

    def leak_signs(
        self,
        columns: dict[str, np.ndarray],
        categories: set[str],
        y: np.ndarray,
        priced: Collection[str] = (),
        amounts: Collection[str] = (),
    ) -> dict[str, str]:
        return leaks.of_numbers(columns, categories, y, self.name, priced)

    def prediction(self, belief: Distribution) -> np.ndarray:
        return belief.mean()

    def observed(self, y: np.ndarray) -> np.ndarray:
        return y

    def losses(self, belief: Distribution, y: np.ndarray) -> np.ndarray:
        """The median's absolute error."""
        return np.abs(belief.quantile(0.5) - y)

    def shortfall(self, y: np.ndarray, weight: np.ndarray, belief: Distribution) -> str | None:
        mean = belief.mean()
        if y.min() < 0 or not falls_short(y, mean, belief.std() ** 2, weight):
            return None
        seen = np.average(y, weights=weight)
        expected = np.average(mean, weights=weight)
        return (
            f"{self.name} averages {amount(seen, expected)}, where the model expects "
            f"{amount(expected)}"
        )

    def support(self, changes: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return -changes[:, 0] * gains[:, 0]

    def change_phrases(
        self, now: np.ndarray, without: np.ndarray, quantity: np.ndarray
    ) -> list[Phrase]:
        return number_phrases(now, without, quantity)

    def result_columns(self, belief: Distribution) -> dict[str, np.ndarray]:
        return mean_and_interval(belief)


def mean_and_interval(belief: Distribution) -> dict[str, np.ndarray]:
    low, high = belief.interval(0.9)
    return {"mean": belief.mean(), "low": low, "high": high}


def distinct_numbers(table: Table, name: str) -> int:
    numbers = table.numbers(name).values
    return len(np.unique(numbers[~np.isnan(numbers)]))


def largest_plausible(y: np.ndarray) -> float:
    """A size beyond the largest outcome: twice the fifth largest, or a round number above all."""
    return max(2 * shared_edge(y), float(blurred(y).max()))
