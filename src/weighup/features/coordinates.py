"""Any table's rows as points, for methods that measure distances or fit lines without an outcome.

A number or a date is standardised, with a long tail drawn in. A category has a flag for each of its
common levels, less that level's share. A blank is the average.
"""

from dataclasses import dataclass, replace

import numpy as np

from weighup.data.table import Table
from weighup.features.column_names import names_a_key
from weighup.features.columns.base import Column
from weighup.features.columns.detection import learn_column
from weighup.features.splines import Term, design_matrix
from weighup.features.tokens import Vocabulary, is_tags

_MOST_LEVELS = 30
_SAMPLE = 20_000  # rows that shape a number's scale


@dataclass(frozen=True, eq=False)
class Coordinates:
    """A term for each of the `columns`, and a vocabulary for each column of tags."""

    columns: list[Column]
    terms: list[Term]
    tags: dict[str, Vocabulary]

    @classmethod
    def learn(cls, table: Table, names: list[str], sets: bool = False) -> "Coordinates":
        """Columns that are constant, or whose every level is rare, are left out."""
        columns, terms, tags = [], [], {}
        for name in names:
            if sets and is_tags(table, name):
                tags[name] = Vocabulary.learn(table.column(name), "tags", most=100)
                continue
            kind = "category" if names_a_key(name) else None
            column = learn_column(table, name, np.ones(len(table)), kind)
            term = _flags(column) if column.level_count else _line(column.read(table, name).values)
            if len(term.kinds):
                columns.append(column)
                terms.append(term)
        return cls(columns, terms, tags)

    @property
    def owners(self) -> np.ndarray:
        """Each coordinate's column."""
        return np.repeat(np.arange(len(self.terms)), [len(term.kinds) for term in self.terms])

    @property
    def width(self) -> int:
        return len(self.owners) + sum(len(vocabulary.tokens) for vocabulary in self.tags.values())

    def values(self, table: Table) -> list[np.ndarray]:
        names = table.require([column.name for column in self.columns], "was learned from")
        return [c.read(table, name).values for c, name in zip(self.columns, names, strict=True)]

    def points(
        self, values: list[np.ndarray], rows: slice | np.ndarray = slice(None)
    ) -> np.ndarray:
        return design_matrix(self.terms, np.array([column[rows] for column in values]))

    def of(self, table: Table) -> np.ndarray:
        parts = [self.points(self.values(table))] if self.columns else []
        for vocabulary, name in zip(
            self.tags.values(), table.require(self.tags, "was learned from"), strict=True
        ):
            parts.append(
                vocabulary.counts(table.column(name)).toarray().clip(0, 1) - vocabulary.shares
            )
        return np.hstack([np.empty((len(table), 0)), *parts])


def _flags(column: Column) -> Term:
    common = np.argsort(-column.level_weights, kind="stable")[:_MOST_LEVELS]
    common = np.sort(common[column.level_weights[common] >= 3])[column.level_count <= 2 :]
    shares = column.level_weights[common] / column.level_weights.sum()
    basis = np.vstack([np.arange(column.level_count)[:, None] == common, shares]) - shares
    scale = np.sqrt(2) if column.level_count == 2 else 1.0  # any two levels are equally far apart
    return Term(
        np.arange(column.level_count) + 0.0,
        scale * basis,
        np.zeros(len(common), int),
        np.zeros(len(common), bool),
    )


def _line(values: np.ndarray) -> Term:
    """The scale is that of the bulk of the values, so an outlier cannot shrink its own distance."""
    known = values[np.abs(values) < 1e100]
    sample = np.sort(known[:: max(1, len(known) // _SAMPLE)])
    bulk = sample[len(sample) // 100 : len(sample) - len(sample) // 100]
    term = Term.of_numbers(bulk if len(bulk) and bulk[0] < bulk[-1] else known, 0)
    if not len(term.kinds):
        return term
    knots, curve = term.knots[1:-1], term.basis[1:-2, 0]
    if len(knots) == 2 and np.isin(known, knots).all():  # as far apart as a category's levels
        return replace(term, basis=term.basis / np.sqrt(2))
    # Beyond the bulk a distance counts in full at first, and then by its logarithm.
    beyond = 2.0 ** np.arange(-1, 30)
    slope = np.ptp(curve) / np.ptp(knots)
    steps, rises = beyond / slope, 6 * np.arcsinh(beyond / 6)
    knots = np.r_[knots[0] - steps[::-1], knots, knots[-1] + steps]
    curve = np.r_[curve[0] - rises[::-1], curve, curve[-1] + rises]
    return replace(term, knots=knots, basis=np.append(curve, 0)[:, None])
