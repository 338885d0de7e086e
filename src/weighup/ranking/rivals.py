"""Describing each row by how it compares with its rivals: the other rows of its query."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from weighup.data.derived_columns import with_derived_columns
from weighup.data.pieces import Pieces
from weighup.data.table import Spelling, Table
from weighup.dataset.sampling import TableSample, draw
from weighup.features.columns.base import Column
from weighup.ranking.one_winner import OneWinner
from weighup.ranking.queries import ALL_ROWS, Queries, query_codes, whole_queries

#: Each way of comparing a number with the rivals', and the name of the result.
STATISTICS = {
    "mean": "{} less the rivals' mean",
    "highest": "{} less the rivals' highest",
    "lowest": "{} less the rivals' lowest",
    "share": "share of rivals with a lower {}",
}
COUNT_NAME = "number of rivals"


def compared(values: np.ndarray, queries: Queries, statistic: str) -> np.ndarray:
    """Each value against its rivals'. A blank, or a value without a rival's, is level with them."""
    known = np.isfinite(values)
    query = queries.of_row
    rivals = queries.totals(known)[query] - 1
    can_compare = known & (rivals > 0)
    rivals = np.maximum(rivals, 1)
    if statistic == "share":  # a tie counts as half
        level = np.unique(np.where(known, values, np.inf), return_inverse=True)[1]
        keys = query * (level.max(initial=0) + 1) + level
        _, place, ties = np.unique(keys, return_inverse=True, return_counts=True)
        lower = (ties.cumsum() - ties)[place] - queries.starts[query]
        return np.where(can_compare, (lower + (ties[place] - 1) / 2) / rivals, 0.5)
    own = np.where(known, values, 0)
    if statistic == "mean":
        theirs = (queries.totals(own)[query] - own) / rivals
    elif statistic == "highest":
        theirs = _highest_of_others(np.where(known, values, -np.inf), queries)
    else:
        theirs = -_highest_of_others(np.where(known, -values, -np.inf), queries)
    return np.where(can_compare, own - theirs, 0)


def _highest_of_others(values: np.ndarray, queries: Queries) -> np.ndarray:
    query = queries.of_row
    first, second = np.full((2, len(queries)), -np.inf)
    np.maximum.at(first, query, values)
    is_first = values == first[query]
    np.maximum.at(second, query, np.where(is_first, -np.inf, values))
    leads_alone = is_first & (queries.totals(is_first)[query] == 1)
    return np.where(leads_alone, second[query], first[query])


@dataclass(frozen=True, eq=False)
class Comparison:
    """One of the `STATISTICS` of a column of numbers, rounded to so many `decimals`."""

    column: Column
    statistic: str
    decimals: int

    def __post_init__(self) -> None:
        if self.statistic not in STATISTICS:
            raise ValueError("a comparison with the rivals is of no known kind")

    @property
    def name(self) -> str:
        return STATISTICS[self.statistic].format(self.column.name)


@dataclass(frozen=True, eq=False)
class Rivals:
    """Rows with the same value of the column `among` compete."""

    among: str
    comparisons: list[Comparison]
    #: Whether the number of rivals is an input too.
    counted: bool = False
    #: If exactly one row of a query wins, what makes its chances add up to 1.
    winner: OneWinner | None = None

    @property
    def derived(self) -> list[str]:
        names = [each.name for each in self.comparisons]
        return [*names, COUNT_NAME] if self.counted else names

    @property
    def case_columns(self) -> list[str]:
        return [self.among, *(each.column.name for each in self.comparisons)]

    def described(self, pieces: Pieces, spelling: Spelling) -> Pieces:
        """The pieces with the derived columns beside. Only the numbers compared are held whole."""
        if not self.derived:
            return pieces
        columns = {each.column.name: each.column for each in self.comparisons}

        def read(table: Table, _: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
            table = replace(table, assumed=spelling, found={})
            names = table.require(columns, "the model needs")
            values = {
                column.name: column.read(table, name).values
                for column, name in zip(columns.values(), names, strict=True)
            }
            return query_codes(table, self.among), values

        codes, parts = zip(*pieces.map(read), strict=True)
        queries = Queries.of(np.concatenate(codes))
        derived = {}
        for each in self.comparisons:
            values = np.concatenate([part[each.column.name] for part in parts])
            # Adding 0 turns −0 into 0.
            derived[each.name] = compared(values, queries, each.statistic).round(each.decimals) + 0
        if self.counted:
            derived[COUNT_NAME] = queries.sizes[queries.of_row] - 1.0
        return with_columns(pieces, derived, [*map(len, codes)])


def with_columns(pieces: Pieces, columns: dict[str, np.ndarray], lengths: list[int]) -> Pieces:
    """The pieces, which have these `lengths`, with each one's part of the whole `columns`."""
    return pieces.through(partial(_step_for, columns, np.cumsum([0, *lengths])))


def draw_for(
    rivals: Rivals | None, pieces: Pieces, target: str | None, most: int | None
) -> tuple[TableSample, list[str]]:
    """`draw`, but of whole queries if there are rivals, and then with a note on the sample."""
    if rivals is None:
        return draw(pieces, target, most), []
    pieces, notes = whole_queries(pieces, rivals.among, most)
    return draw(pieces, target, ALL_ROWS), notes


def _step_for(derived: dict[str, np.ndarray], starts: np.ndarray, number: int) -> partial[Table]:
    rows = slice(starts[number], starts[number + 1])
    return partial(with_derived_columns, {name: values[rows] for name, values in derived.items()})
