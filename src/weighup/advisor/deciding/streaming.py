"""Deciding and predicting a table piece by piece, with the answers that it would get whole.

A first pass gathers a sample for the guards. If actions are limited, another works out every
row's costs, and `assignment` settles the prices. The last gives the results.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from weighup.advisor import results
from weighup.advisor.case_tables import open_cases
from weighup.advisor.deciding.decider import Decider
from weighup.advisor.deciding.tally import Tally
from weighup.advisor.model import Model
from weighup.data.joining import RowCounter, joined
from weighup.data.pieces import Pieces
from weighup.data.source import uniforms
from weighup.data.table import Table
from weighup.dataset.batch import Batch
from weighup.decisions.allocation import luck_of, make_offers
from weighup.decisions.assignment import Assignment, assign_contenders, assign_in_parts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import expected_costs
from weighup.errors import InputError
from weighup.guards.running_cases import check_not_running
from weighup.history.join import OtherTables
from weighup.progress import Progress
from weighup.ranking.queries import query_codes
from weighup.ranking.ranks import Ranker

_GUARDED = 50_000  # rows that stand for a large table before the guards
_GUARDED_EMBEDDED = 500  # of those, if their cells must be embedded


@dataclass(frozen=True)
class StreamOptions:
    """`reading` has `read_table`'s options. With `progress`, long work says how far it is.

    `others` are the tables that describe the cases, and `say` hears of cases that they lack.
    """

    allow_shift: bool = False
    scheduler: Any = None
    reading: dict[str, Any] = field(default_factory=dict)
    progress: bool = False
    others: OtherTables = field(default_factory=OtherTables)
    say: Callable[[list[str]], None] = lambda lines: None

    @contextmanager
    def opened(self, model: Model, data: Any) -> Iterator[Pieces]:
        with open_cases(
            model, data, self.others, self.allow_shift, self.scheduler, **self.reading
        ) as cases:
            if cases.notes:
                self.say(cases.notes)
            if model.outcome.duration and not model.roles.entry and not self.allow_shift:
                doubts = check_not_running(cases.pieces.first(), model.outcome)
                if doubts:
                    self.say(doubts)
            yield cases.pieces


def predict_in_parts(model: Model, data: Any, options: StreamOptions) -> Iterator[pl.DataFrame]:
    """`predict`'s table."""
    with options.opened(model, data) as pieces:
        if not pieces.is_whole:
            model = _guarded(model, None, pieces, options)

        def answer(batch: Batch, number: int) -> tuple[pl.DataFrame, Tally]:
            return results.predictions(model, batch), Tally()

        yield from _answers(model, None, pieces, options, answer, Tally())


def decide_in_parts(
    decider: Decider, data: Any, reasons: int | None, options: StreamOptions, tally: Tally
) -> Iterator[pl.DataFrame]:
    """`decide`'s table. The actions are added to the `tally`."""
    costs = decider.costs
    with (
        options.opened(decider.model, data) as pieces,
        tempfile.TemporaryDirectory(prefix="weighup-") as folder,
    ):
        assignment = None
        if not pieces.is_whole:
            _refuse_budget(costs, pieces)
            decider = Decider(_guarded(decider.model, costs, pieces, options), decider.policy)
            if costs.capacity:
                assignment = _assigned(decider, pieces, Path(folder))

        def answer(batch: Batch, number: int) -> tuple[pl.DataFrame, Tally]:
            rationing = assignment.of_part(number) if assignment else None
            frame, decision = decider.decide(batch, reasons, rationing)
            return frame, Tally.of(decision)

        yield from _answers(decider.model, costs, pieces, options, answer, tally)


def _refuse_budget(costs: Costs, pieces: Pieces) -> None:
    """A budget per case holds for the whole if it does for each piece. No other kind does."""
    if costs.allowance and (costs.capacity or not costs.allowance.is_per_case):
        raise InputError(
            f"{pieces.name} is decided in pieces, and a [budget] can then be met only if it is an "
            'average, such as "0.05 per case", and there is no [capacity]. Write it so, or give '
            "the cases as one data frame."
        )


def _answers(
    model: Model,
    costs: Costs | None,
    pieces: Pieces,
    options: StreamOptions,
    answer: Callable[[Batch, int], tuple[pl.DataFrame, Tally]],
    tally: Tally,
) -> Iterator[pl.DataFrame]:
    """Each piece's `answer`, with its rows numbered on from the last piece's."""
    must_check = pieces.is_whole and not options.allow_shift

    def of_piece(table: Table, number: int) -> tuple[pl.DataFrame, Tally, bool, str, Any]:
        batch = model.read(table)
        if must_check:
            model.refuse_shift(batch, costs)
        frame, counts = answer(batch, number)
        queries = query_codes(table, model.rivals.among) if model.rivals else None
        return frame, counts, results.numbers_rows(model, batch.table), table.name, queries

    def in_turn() -> Iterator[tuple[pl.DataFrame, Any]]:
        counter = RowCounter()
        with Progress("Working", options.progress) as meter:
            for frame, counts, is_numbered, name, queries in pieces.map(of_piece):
                if is_numbered:
                    frame = frame.with_columns(counter.numbers(name, frame["row"]))
                yield frame, queries
                tally.add(counts)
                meter.advance(1 / len(pieces.parts))

    if model.rivals:
        return Ranker(model.rivals.among, model.outcome, costs).ranked(in_turn())
    return (frame for frame, _ in in_turn())


def _guarded(model: Model, costs: Costs | None, pieces: Pieces, options: StreamOptions) -> Model:
    """Check an even sample. It also settles spellings that a single piece might leave open."""
    sample = _even_sample(pieces, model.column_names)
    if any(column.has_features for column in model.columns):
        sample = sample.take(slice(0, None, 1 + len(sample) // _GUARDED_EMBEDDED))
    batch = model.read(sample)
    if not options.allow_shift:
        model.refuse_shift(batch, costs)
    return replace(model, spelling=replace(model.spelling, **batch.table.found))


def _even_sample(pieces: Pieces, needed: list[str]) -> Table:
    """Each row draws a lot. Every piece sends its lowest, and all are cut off at the same lot."""
    per_piece = -(-2 * _GUARDED // len(pieces.parts))

    def lowest(table: Table, number: int) -> tuple[Table, np.ndarray, float]:
        table.require(needed, "the model needs")
        lots = uniforms(number, 0, len(table))
        rows = np.sort(np.argsort(lots)[:per_piece])
        complete_to = 1.0 if len(rows) == len(table) else lots[rows].max()
        return table.take(rows), lots[rows], complete_to

    found = list(pieces.map(lowest))
    cut = min(complete_to for _, _, complete_to in found)
    drawn = np.sort(np.concatenate([lots for _, lots, _ in found]))
    cut = min([cut, *drawn[_GUARDED : _GUARDED + 1]])
    return joined(
        [table.take(np.flatnonzero(lots <= cut)) for table, lots, _ in found], pieces.name
    )


def _assigned(decider: Decider, pieces: Pieces, folder: Path) -> Assignment:
    """The capacities' prices over all the pieces. Their offers may be kept in the `folder`."""
    costs = decider.costs

    def of_piece(table: Table, _: int) -> tuple[np.ndarray, Any]:
        batch = decider.model.read(table)
        belief = decider.model.believe(batch)
        cases = decider.case_costs(batch, belief)
        return make_offers(expected_costs(belief, cases), cases)[0], cases.groups

    can_forbid = costs.forbid or decider.model.roles.action
    if can_forbid or costs.otherwise or any(each.is_grouped for each in costs.limit_of.values()):
        return assign_contenders(pieces.map(of_piece), costs)
    paths: list[Path] = []
    for offers, _ in pieces.map(of_piece):
        paths.append(folder / f"{len(paths)}.npy")
        np.save(paths[-1], np.where(np.isinf(offers), np.nan, offers))
    rounding = luck_of(np.load(paths[0]))
    return assign_in_parts(lambda: map(np.load, paths), lambda rows: costs.limits(rows, rounding))
