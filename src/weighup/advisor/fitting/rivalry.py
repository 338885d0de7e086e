"""Planning the stage of `--among` before a fit: which comparisons with rivals earn a place.

A sample is read and screened as the fit will, so that a leak, or a column that is dropped or
protected, is never compared either.
"""

from dataclasses import replace

import numpy as np

from weighup.advisor.fitting.learning import choose_columns
from weighup.advisor.fitting.options import FitOptions, as_list
from weighup.advisor.fitting.past_cases import PastCases, read_past_cases
from weighup.data.pieces import Pieces
from weighup.data.table import Spelling, Table
from weighup.dataset.sampling import draw
from weighup.dataset.subject_column import find_subject
from weighup.dataset.time_column import find_time
from weighup.decisions.costs import Costs
from weighup.errors import InputError, listing
from weighup.features.columns.base import Column
from weighup.ranking.one_winner import OneWinner
from weighup.ranking.queries import ALL_ROWS, Queries, query_codes, whole_queries
from weighup.ranking.relevance import Relevance
from weighup.ranking.rivals import COUNT_NAME, Rivals
from weighup.ranking.selection import choose_rivals, strongest_columns

_SAMPLED_ROWS = 20_000


def planned(
    pieces: Pieces, target: str, costs: Costs | None, options: FitOptions
) -> tuple[Pieces, FitOptions, list[str]]:
    """The pieces with their derived columns, the options to fit them with, and what to tell."""
    seed = int(options.seed)
    glimpsed, _ = whole_queries(pieces, str(options.among), _SAMPLED_ROWS, seed)
    sample = draw(glimpsed, target, ALL_ROWS, seed)
    table = sample.table
    (among,) = table.require([str(options.among)], "--among names")
    queries = Queries.of(query_codes(table, among))
    asked, options = options, _by_query(options, table, among, target, queries)
    past = read_past_cases(sample, target, costs, options)
    on_subject = []
    if asked.group is None and (subject := _subject_of_queries(past, among, queries)):
        options = _by_query(replace(asked, group=subject), table, among, target, queries)
        past = read_past_cases(sample, target, costs, options)
        on_subject.append(
            f"Took {subject!r} for whose each {among} is, so the test is on new ones. If the same "
            f"ones will come back, --keep {subject!r} learns each one's habits."
        )
    roles, whole = past.dataset.roles, past.whole
    relevance = Relevance.of(past.dataset.outcome)
    if relevance.is_partial and costs is None:
        raise InputError(
            f"To rank rows, the order of {listing(past.dataset.outcome.labels)} must be known. "
            "List them all, the worst first: --order bad,fair,good"
        )
    gains = relevance.observed(whole.y)
    columns = _number_columns(past, options, queries, gains)
    numbers = [(each, each.read(whole.table, each.name).values) for each in columns]
    # A comparison could undo the direction to which a column is bound.
    free = {column.name for column, _ in numbers if not roles.direction(column.name)}
    rivals = choose_rivals(among, numbers, free, queries, gains)
    rivals = _without_taken_names(rivals, table)
    if len(past.dataset.outcome.labels) == 2:
        rivals = replace(rivals, winner=OneWinner.find(whole.y, queries))

    pieces = rivals.described(pieces, Spelling(**whole.table.found))
    pieces, notes = whole_queries(pieces, among, options.most_rows, seed)
    if rivals.derived:
        notes.append(
            f"Compared each row with its rivals, by {listing(rivals.derived, 9)}. A compared "
            "column's own effect is that of changing it for all the rivals too."
        )
    if rivals.winner:
        label = past.dataset.outcome.labels[rivals.winner.label]
        notes.append(f"One row of each {among} is {label!r}, so its chances add up to 1.")
    kinds = {**options.kinds, **dict.fromkeys(rivals.derived, "number")}
    keep = [*as_list(options.keep), *rivals.derived]
    return pieces, replace(options, keep=keep, kinds=kinds, rivals=rivals), [*on_subject, *notes]


def _subject_of_queries(past: PastCases, among: str, queries: Queries) -> str | None:
    """The column of the people who ask, if each query has one and they ask several."""
    dataset, table = past.dataset, past.whole.table
    roles, outcome = dataset.roles, dataset.outcome
    if roles.group != among:
        return None
    taken = {among, *outcome.own_columns, roles.offset_column, roles.time, *roles.keep}
    taken |= {*roles.increasing, *roles.decreasing, *past.kinds, *past.amounts}
    free = [name for name in table.columns if name not in taken]
    while subject := find_subject(dataset.table, free, roles.drop, outcome.name, dataset.y):
        people = replace(roles, group=subject).groups(table)
        assert people is not None
        if _has_whole_queries(people, queries) and len(np.unique(people)) < len(queries):
            return subject
        free.remove(subject)
    return None


def _has_whole_queries(groups: np.ndarray, queries: Queries) -> bool:
    return len(np.unique(groups * len(queries) + queries.of_row)) == len(queries)


def _number_columns(
    past: PastCases, options: FitOptions, queries: Queries, gains: np.ndarray
) -> list[Column]:
    """The strongest of those that the fit will use. Only they are screened, as that is slow."""
    table, roles, outcome = past.whole.table, past.dataset.roles, past.dataset.outcome
    try:
        numbers = {
            name: table.numbers(name).values
            for name in table.columns
            if name not in (*roles.drop, *outcome.own_columns) and table.kind(name) == "number"
        }
        screened = strongest_columns(numbers, queries, gains)
        others = [name for name in table.columns if name not in (*screened, *outcome.own_columns)]
        keep = [name for name in roles.keep if name not in others]
        only_numbers = past.with_roles(replace(roles, drop=others, keep=keep))
        columns = choose_columns(only_numbers, options.recipe).columns
    except InputError:  # there are none, or the fit itself will meet the fault and name it
        return []
    return [each for each in columns if each.value_kind == "number" and each.name != roles.time]


def _by_query(
    options: FitOptions, table: Table, among: str, target: str, queries: Queries
) -> FitOptions:
    """The options that keep a query's rows in one fold, and its name out of the model."""
    if table.find(target) == among:
        raise InputError(f"{among!r} is the target, so --among cannot name it too.")
    if queries.sizes.max(initial=0) < 2:
        raise InputError(
            f"No value of {among!r} occurs twice in {table.name}, so no row has a rival. Give "
            "--among the column that competing rows share, such as the query."
        )
    if options.time is None and options.group is None and find_time(table, [among]):
        options = replace(options, time=among)
    roles = options.roles_in(table, target)
    if roles.time == among:  # such as the day, among whose rows a few are picked
        return replace(options, group=options.group or False)
    if roles.group in (None, among):
        return replace(options, group=among)
    groups = roles.groups(table)
    assert groups is not None
    if not _has_whole_queries(groups, queries):
        raise InputError(
            f"The rows of one {among!r} have different values of {roles.group!r}, so the test "
            "cannot keep both together. Leave out --group."
        )
    return replace(options, drop=[*options.drop, among])


def _without_taken_names(rivals: Rivals, table: Table) -> Rivals:
    """The table's own column stands, if it has the name of a derived one."""
    comparisons = [each for each in rivals.comparisons if not table.find(each.name)]
    return Rivals(rivals.among, comparisons, rivals.counted and not table.find(COUNT_NAME))
