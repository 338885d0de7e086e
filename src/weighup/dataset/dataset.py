"""Rows with their outcomes. `read_dataset` is the one reader of them, for every command."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weighup.data.source import Block, uniforms
from weighup.data.table import Table
from weighup.dataset.roles import Roles
from weighup.errors import InputError
from weighup.features.privacy import Holders
from weighup.outcomes.base import Outcome

MOST_COLUMNS = 2000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every array has an entry for each row of the `table`, which knows its place in its file.

    `y` is NaN for a row that has no outcome or no weight.
    """

    table: Table
    outcome: Outcome
    roles: Roles
    y: np.ndarray
    #: The user's own weights.
    given_weight: np.ndarray
    #: How many rows of the source each row stands for, if the rows are a sample of it.
    stands_for: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Dataset":
        return replace(
            self,
            table=self.table.take(rows),
            y=self.y[rows],
            given_weight=self.given_weight[rows],
            stands_for=self.stands_for[rows],
        )

    @cached_property
    def labelled_rows(self) -> np.ndarray:
        """The rows that can be learned from or tested on."""
        return np.flatnonzero(~np.isnan(self.y))

    def labelled(self) -> "Dataset":
        return self if len(self.labelled_rows) == len(self) else self.take(self.labelled_rows)

    @cached_property
    def weight(self) -> np.ndarray:
        return self.given_weight * self.stands_for

    @cached_property
    def offset(self) -> np.ndarray | None:
        """The logarithm of each row's exposure, if the outcome is in proportion to one."""
        return self.roles.offsets(self.table, self.y) if self.outcome.takes_exposure else None

    @cached_property
    def groups(self) -> np.ndarray | None:
        return self.roles.groups(self.table)

    @cached_property
    def times(self) -> np.ndarray | None:
        return self.roles.times(self.table)

    @cached_property
    def test_times(self) -> np.ndarray | None:
        """The labelled rows' times, but infinity for one that is too new to be tested on."""
        testable = None if self.times is None else self.outcome.testable(self.y, self.times)
        return self.times if testable is None else np.where(testable, self.times, np.inf)  # type: ignore[arg-type]

    @cached_property
    def holders(self) -> Holders:
        people = self.groups
        if people is None and self.roles.subject:
            people = replace(self.roles, group=self.roles.subject).groups(self.table)
        return Holders(people, self.given_weight)

    @property
    def block(self) -> Block:
        return Block(None, self.y, self.weight, self.offset)

    @property
    def label_shares(self) -> np.ndarray:
        """Each label's share of the labelled rows."""
        rows = self.labelled_rows
        return self.outcome.label_totals(self.y[rows], self.weight[rows]) / self.weight[rows].sum()

    def weight_at(self, real_shares: list[float]) -> np.ndarray:
        """The rows' weights if the labels had these shares, or as they are if none are given."""
        if not real_shares:
            return self.weight
        ratios = np.append(np.array(real_shares) / self.label_shares.clip(1e-300), 1)
        return self.weight * ratios[np.nan_to_num(self.y, nan=-1).astype(np.intp)]

    def evenly_sampled(self) -> Table:
        """Some of the rows, with every outcome in the share that it has in the source."""
        luck = uniforms(1, 0, len(self)) * self.stands_for.max()
        return self.table.take(np.flatnonzero(luck < self.stands_for))


def read_dataset(
    table: Table, outcome: Outcome, roles: Roles, stands_for: np.ndarray | None = None
) -> Dataset:
    """A row of weight 0 is as good as deleted, so its outcome is not even read."""
    weight = roles.weights(table)
    y = np.full(len(table), np.nan)
    y[weight > 0] = outcome.read(weighed_rows(table, weight))
    if stands_for is None:
        stands_for = np.ones(len(table))
    return Dataset(table, outcome, roles, y, weight, stands_for)


def weighed_rows(table: Table, weight: np.ndarray) -> Table:
    return table if weight.all() else table.take(np.flatnonzero(weight))


def check_size(whole: Table, roles: Roles) -> None:
    if not len(whole):
        raise InputError(f"{whole.name} has a header but no rows. Give past cases to learn from.")
    if len(whole.columns) - len(roles.drop) > MOST_COLUMNS:
        raise InputError(
            f"{whole.name} has {len(whole.columns):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Keep the most promising."
        )
