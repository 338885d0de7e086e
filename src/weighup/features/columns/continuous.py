"""What numbers and dates share: values on a line, known by their quantiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from weighup.data.plain_values import NotPlainError
from weighup.data.table import Spelling, Table
from weighup.expressions import form
from weighup.expressions.form import Expression
from weighup.features.columns.base import LARGEST, Column, EncodedCells, Grid
from weighup.features.columns.frequencies import is_most
from weighup.features.columns.notes import Cell, Note
from weighup.features.extremes import FEWEST_SHARING, blurred, shared_edge
from weighup.features.privacy import Holders
from weighup.numerics.order_statistics import weighted_quantiles
from weighup.wording import counted

#: The shares at which the quantiles are kept, and the places of some among them.
SHARES = np.array([0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99, 1])
Q10, Q25, MEDIAN, Q75, Q90 = np.searchsorted(SHARES, [0.1, 0.25, 0.5, 0.75, 0.9]).tolist()

_MANY = 20_000  # values


@dataclass(frozen=True, eq=False)
class Continuous(Column):
    """`quantiles` are those of the training values, at `SHARES`. A kind adds `learn` and `read`."""

    value_kind: ClassVar[str] = "number"
    can_trend: ClassVar[bool] = True

    quantiles: np.ndarray
    #: Of a column that moves on with time: the least and greatest value that the model is given.
    #: Beyond them its trend stays level, and if they are equal it has no trend.
    window: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not are_quantiles(self.quantiles) or len(self.window) not in (0, 2):
            raise ValueError(f"the quantiles of {self.name!r} are unusable")

    @classmethod
    def of_values(cls, name: str, values: np.ndarray, weight: np.ndarray) -> Self | None:
        """From the training rows' values, or None if none of them is known."""
        if len(values) and are_all_known(values):
            return cls(name, 0.0, weighted_quantiles(values, weight, SHARES))
        known = np.abs(values) < LARGEST
        if not known.any():
            return None
        missing_share = float(weight[~known].sum() / weight.sum())
        return cls(name, missing_share, weighted_quantiles(values[known], weight[known], SHARES))

    @property
    def is_constant(self) -> bool:
        return bool(self.quantiles[0] == self.quantiles[-1] and not self.missing_share)

    def with_direction(self, table: Table) -> Column:
        return self

    def cautions(self, cells: EncodedCells) -> list[str]:
        rows = cells.unreadable
        if not len(rows):
            return []
        example = cells.table.text(self.name, rows)[0][:200]
        return [
            f"In {self.name!r}, {counted(len(rows), 'cell')} with no {self.value_kind} counted as "
            f"missing, such as {example!r} in row {cells.table.line(rows[0])}."
        ]

    def filled(self, values: np.ndarray) -> np.ndarray:
        """The values, with the median in each gap if the training data had none."""
        if are_all_known(values):
            return values
        values = np.where(np.abs(values) < LARGEST, values, np.nan)
        if self.missing_share:
            return values
        return np.where(np.isnan(values), self.typical, values)

    def within_window(self, values: np.ndarray) -> np.ndarray:
        return values.clip(self.window[0], self.window[1]) if self.window else values

    def inputs(self, values: np.ndarray) -> list[np.ndarray]:
        return [self.within_window(self.filled(values))]

    def expressed_filled(self, value: Expression) -> Expression:
        """`filled` for an export."""
        return value if self.missing_share else form.filled(value, self.typical)

    def expressed_within_window(self, value: Expression) -> Expression:
        return form.clip(value, self.window[0], self.window[1]) if self.window else value

    @property
    def usual_range(self) -> tuple[float, float]:
        """The training range, widened by half its width."""
        low, high = self.quantiles[[0, -1]].tolist()
        margin = (high - low) / 2
        return low - margin, high + margin

    def far_outside(self, values: np.ndarray) -> np.ndarray:
        """Which values are far from all of training's. Time moves on, so it never is."""
        if self.window:
            return np.zeros(len(values), bool)
        low, high = self.usual_range
        return (values < low) | (values > high)

    @property
    def far_remark(self) -> str:
        low, high = map(self.show, self.quantiles[[0, -1]])
        return f"is far outside the training range, {low} to {high}"

    @property
    def readable_values(self) -> str:
        """What its cells must be, in the plural."""
        return f"{self.value_kind}s"

    @property
    def unreadable_remark(self) -> str:
        return f"is not a {self.value_kind}, and counts as missing"

    def notes(self, cells: EncodedCells) -> list[Note]:
        far = np.flatnonzero(self.far_outside(cells.values))
        if len(cells.coded):
            far = np.setdiff1d(far, cells.coded)
        notes = [Note(cells.unreadable, self.unreadable_remark)]
        return [*notes, Note(far, self.far_remark)] if len(far) else notes

    def parse_cell(self, cell: Any, spelling: Spelling) -> float:
        """One Python value as `read` would have it, and NaN for a blank."""
        raise NotPlainError

    def read_cell(self, cell: Any, spelling: Spelling, blanks_are_usual: bool) -> Cell:
        value = self.parse_cell(cell, spelling)
        if math.isnan(value):
            return self.blank_cell(value, blanks_are_usual)
        return self.known_cell(value)

    def known_cell(self, value: float) -> Cell:
        if self.far_outside(np.array([value]))[0]:
            return Cell(value, self.far_remark)
        return Cell(value)

    @cached_property
    def typical(self) -> float:
        return float(self.quantiles[MEDIAN])

    def possible_values(self) -> np.ndarray:
        return np.unique(self.quantiles)

    def show(self, value: float) -> str:
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"

    def grids(self, inputs: np.ndarray, is_shared: Callable[[np.ndarray], bool]) -> list[Grid]:
        x = inputs[0]
        points = self.grid_points(x)
        points = points[[is_shared(x <= at) and is_shared(x >= at) for at in points]]
        return [Grid(0, points, [self.show(at) for at in points])]

    def grid_points(self, x: np.ndarray) -> np.ndarray:
        """Quantiles as the model is given them, so a column without a trend has just one."""
        inner = self.quantiles[1:-1]
        return np.unique(self.inputs(inner if inner[0] < inner[-1] else self.quantiles)[0])

    def linear_features(self, values: np.ndarray) -> dict[str, np.ndarray]:
        features = super().linear_features(values)
        if self.missing_share:
            features[" missing"] = ~np.isfinite(values)
        return features

    def drift(self, cells: EncodedCells) -> str | None:
        count, rows = len(cells.unreadable), len(cells.table)
        if is_most(count, rows, 0.2):
            return (
                f"{count:,} of {rows:,} values are not {self.readable_values}, such as "
                f"{cells.first_unreadable()}"
            )
        return super().drift(cells)

    def as_in_training(self, values: np.ndarray) -> np.ndarray:
        is_known = np.abs(values) < LARGEST
        if not is_known.any():
            return values
        own, place = np.unique(np.quantile(values[is_known], SHARES), return_inverse=True)
        before = np.bincount(place, self.quantiles) / np.bincount(place)
        return np.where(is_known, np.interp(values, own, before), values)

    def bins(self, values: np.ndarray) -> np.ndarray:
        edges = self.quantiles[Q10 : Q90 + 1]
        places = np.searchsorted(edges, values)
        if edges[0] == edges[1]:  # the few values below a very common one are kept apart from it
            places += values >= edges[0]
        return np.where(np.isnan(values), np.nan, places)

    def training_values(self, table: Table) -> np.ndarray:
        values = self.read(table, self.name).values
        return (
            values if are_all_known(values) else np.where(np.abs(values) < LARGEST, values, np.nan)
        )

    def with_blurred_extremes(self, table: Table, holders: Holders) -> Self:
        quantiles = blurred_quantiles(self.quantiles, self.training_values(table), holders)
        return replace(self, quantiles=quantiles)

    @property
    def has_trend(self) -> bool:
        return bool(self.window) and self.window[0] < self.window[1]

    def with_trend(self, table: Table, reach: float | None) -> Self:
        if reach is None:
            return replace(self, window=[self.typical] * 2)
        values = self.read(table, self.name).values
        values = values[np.isfinite(values)]
        first, last = sorted((-shared_edge(-values), shared_edge(values)))
        margin = reach * (last - first)
        return replace(self, window=[first - margin, last + margin])


def are_all_known(values: np.ndarray) -> bool:
    """Whether none is missing or too large. Most columns are so, and then need no copy."""
    return bool(values.min(initial=0) > -LARGEST and values.max(initial=0) < LARGEST)


def are_quantiles(values: np.ndarray) -> bool:
    return values.shape == SHARES.shape and values.dtype == float and np.isfinite(values).all()


def blurred_quantiles(quantiles: np.ndarray, values: np.ndarray, holders: Holders) -> np.ndarray:
    """Quantiles are values that occur, so each goes where blurring takes that value."""
    if holders.people is None and len(values) > _MANY:
        # Only the five at each end matter, and they lie beyond the fifth of any sample.
        some = np.sort(values[:: len(values) // 1000])
        some = some[np.isfinite(some)]
        if len(some) > 100:
            values = values[(values <= some[FEWEST_SHARING]) | (values >= some[-FEWEST_SHARING])]
    moved = blurred(values, holders.people)
    changed = np.flatnonzero(np.abs(moved - values) > 0)
    new_places = dict(zip(values[changed].tolist(), moved[changed].tolist(), strict=True))
    return np.array([new_places.get(value, value) for value in quantiles.tolist()])
