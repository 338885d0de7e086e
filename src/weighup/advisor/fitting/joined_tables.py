"""What a fit makes of each `--join`: a look-up, or a log whose rows are aggregated."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weighup.data.names import find_name
from weighup.data.pieces import Pieces
from weighup.data.table import Spelling, Table
from weighup.dataset.sampling import TableSample, draw
from weighup.errors import InputError, listing
from weighup.features import column_names
from weighup.history.join import Join, require_key
from weighup.history.keys import Key
from weighup.history.lookup import Lookup, looked_up
from weighup.history.recipe import JoinedTable
from weighup.history.stage import OpenJoin, Sources, open_table

SAMPLED_ROWS = 80_000  # of each table, from which the features are planned and chosen


@dataclass(frozen=True, eq=False)
class Joins:
    """For each join, what the recipe keeps and a sample of its table. `sources` has them whole."""

    tables: list[JoinedTable]
    samples: list[TableSample]
    sources: Sources
    #: The cases' sample, with the looked-up columns.
    cases: Table
    #: The places of the joins "at none", of which the user says that every row was known in time.
    vouched_for: set[int]

    @property
    def doubted(self) -> list[JoinedTable]:
        return [each for place, each in enumerate(self.tables) if place not in self.vouched_for]


def open_joins(
    stack: ExitStack, given: list[Join], cases: Table, pieces: Pieces, reading: dict[str, Any]
) -> Joins:
    """`cases` are a sample of the `pieces`. The tables stay open as long as the `stack`."""
    tables: list[JoinedTable] = []
    samples, sources = [], Sources(None, [])
    for place, join in enumerate(given):
        label = join.label(place)
        if label in [table.label for table in tables]:
            label = f"{label} {place + 1}"
        require_key(join, label)
        own = open_table(
            stack, join.table, label, list(join.pairs.values()), pieces.client, reading
        )
        sample = draw(own, None, SAMPLED_ROWS)
        table = sample.table
        key = Key.learn(cases, cases.require(join.pairs, "--join matches on"))
        keys = table.require(join.pairs.values(), "--join matches on")
        time = table.require([join.time], "--join names after 'at'")[0] if join.time else None
        joined = JoinedTable(label, key, keys, time, Spelling())
        if time is None and (found := _as_lookup(own, sample, joined, cases)):
            joined, sources.lookups[place] = found
            cases = sources.lookups[place].beside(cases)
        elif time is None and not join.is_declared_undated:
            _refuse_dated(table, joined)
        tables.append(joined)
        samples.append(sample)
        sources.joins.append(OpenJoin(own, keys, time))
    vouched_for = {place for place, join in enumerate(given) if join.is_declared_undated}
    return Joins(tables, samples, sources, cases, vouched_for)


def _as_lookup(
    pieces: Pieces, sample: TableSample, joined: JoinedTable, cases: Table
) -> tuple[JoinedTable, Lookup] | None:
    """The look-up in a table that has one row for each key, or None if it has many."""
    table = sample.table
    columns = []
    for column in table.columns:
        name = column if cases.find(column) is None else f"{column} in {joined.label}"
        if column not in joined.columns and _is_usable(table, column):
            columns.append(looked_up(table, column, name))
    if not columns:
        return None
    joined = replace(joined, looked_up=columns)
    joined.key.read(table, joined.columns)  # which finds how its dates are spelt
    joined = replace(joined, spelling=Spelling(**table.found))
    spelling = Spelling(**cases.found)
    lookup = Lookup.of(replace(table, found={}), joined, joined.columns, spelling)
    if lookup.has_one_row_per_key and not sample.is_whole:
        lookup = Lookup.of(pieces.whole(), joined, joined.columns, spelling)
    return (joined, lookup) if lookup.has_one_row_per_key else None


def _is_usable(table: Table, column: str) -> bool:
    try:
        return table.kind(column) != "empty" and len(table.text(column, np.arange(1))) > 0
    except InputError:
        return False


def _dates_rows(table: Table, column: str) -> bool:
    if not _is_usable(table, column):
        return False
    if table.kind(column) == "date":
        return not column_names.names_a_birth(column)
    is_named = column_names.names_a_moment(column) or column_names.period_among(column)
    return table.kind(column) == "number" and bool(is_named)


def _refuse_dated(table: Table, joined: JoinedTable) -> None:
    dated = [name for name in table.columns if name not in joined.columns]
    if dated := [name for name in dated if _dates_rows(table, name)]:
        likeliest = max(dated, key=column_names.claim_to_date_cases)
        raise InputError(
            f"{table.name} has many rows for each {joined.key.label}, with times in "
            f"{listing(dated)}. Rows from after a case would give its outcome away. Join it as "
            f'"{joined.written} at {likeliest}", so that only earlier rows count. If every row was '
            'known before every case, write "at none".'
        )


def only_joined(name: str, joins: Joins) -> bool:
    """Whether a name is that of an aggregated table's column, and of none of the cases'."""
    in_joined = any(find_name(name, sample.table.columns) for sample in joins.samples)
    return in_joined and joins.cases.find(name) is None
