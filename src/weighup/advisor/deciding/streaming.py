"""Deciding and predicting a table piece by piece, with the answers that it would get whole.

A first pass gathers a sample for the guards. If actions are limited, another works out every
row's costs, and `assignment` settles the prices. The last gives the results.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from weighup.advisor.progress import Progress
from weighup.data.joining import RowCounter, joined
from weighup.data.pieces import Pieces
from weighup.data.source import uniforms
from weighup.data.table import Table
from weighup.decisions.allocation import luck_of, make_offers
from weighup.decisions.assignment import Assignment, assign_contenders, assign_in_parts
from weighup.decisions.costs import Costs
from weighup.decisions.decide import Decision, expected_costs

if TYPE_CHECKING:
    from weighup.advisor.advisor import Advisor

_GUARDED = 50_000  # rows that stand for a large table before the guards


@dataclass
class Tally:
    """How many rows got each action, how many none, and what more capacity would be worth."""

    actions: dict[str, int] = field(default_factory=dict)
    decided: int = 0
    undecided: int = 0
    capacity_value: dict[str, float] = field(default_factory=dict)
    #: Of the decided rows, those that could not be weighed and got `otherwise`.
    otherwise: int = 0

    @classmethod
    def of(cls, decision: Decision) -> "Tally":
        counts = {
            name: int((decision.choice == place).sum())
            for place, name in enumerate(decision.actions)
        }
        return cls(
            counts,
            int((decision.choice >= 0).sum()),
            int((decision.choice < 0).sum()),
            decision.capacity_value,
            int((decision.withheld & (decision.choice >= 0)).sum()),
        )

    def add(self, other: "Tally") -> None:
        self.actions = {
            name: count + self.actions.get(name, 0) for name, count in other.actions.items()
        }
        self.decided, self.undecided = (
            self.decided + other.decided,
            self.undecided + other.undecided,
        )
        self.otherwise += other.otherwise
        self.capacity_value = other.capacity_value


def results(
    advisor: "Advisor",
    pieces: Pieces,
    costs: Costs | None,
    reasons: int | None,
    allow_shift: bool,
    tally: Tally,
    progress: bool = False,
) -> Iterator[pl.DataFrame]:
    """`decide`'s table in parts, or without `costs` `predict`'s."""
    given, counter = None, RowCounter()
    with (
        Progress("Working", progress) as meter,
        tempfile.TemporaryDirectory(prefix="weighup-") as folder,
    ):
        if not pieces.is_whole:
            advisor = _guarded(advisor, pieces, costs, allow_shift)
            given = (
                _assigned(advisor, pieces, costs, Path(folder))
                if costs and costs.capacity
                else None
            )

        def of_piece(table: Table, number: int) -> tuple[pl.DataFrame, Tally, bool, str]:
            batch = advisor.read(table)
            if pieces_are_whole and not allow_shift:
                advisor.check(batch, costs)
            if costs is None:
                return advisor.predictions(batch), Tally(), advisor.numbers_rows(batch), table.name
            frame, decision = advisor.decisions(
                batch, costs, reasons, given.of_part(number) if given else None
            )
            return frame, Tally.of(decision), advisor.numbers_rows(batch), table.name

        pieces_are_whole = pieces.is_whole
        for frame, counts, numbered, name in pieces.map(of_piece):
            yield frame.with_columns(counter.numbers(name, frame["row"])) if numbered else frame
            tally.add(counts)
            meter.advance(1 / len(pieces.parts))


def _guarded(
    advisor: "Advisor", pieces: Pieces, costs: Costs | None, allow_shift: bool
) -> "Advisor":
    """Check an even sample. It also settles spellings that a single piece might leave open."""
    names = [column.name for column in (*advisor.columns, *advisor.cost_columns)]

    def thinned(table: Table, number: int) -> tuple[Table, np.ndarray]:
        table.require(names[: len(advisor.columns)], "the model needs")
        luck = uniforms(number, 0, len(table))
        rows = np.sort(np.argsort(luck)[: -(-2 * _GUARDED // count)])
        return table.take(rows), np.append(
            luck[rows], 1.0 if len(rows) == len(table) else luck[rows].max()
        )

    count = len(pieces.parts)
    tables, lucks = zip(*pieces.map(thinned), strict=True)
    share = min(luck[-1] for luck in lucks)  # of every piece alike
    sample = joined(
        [t.take(np.flatnonzero(luck[:-1] <= share)) for t, luck in zip(tables, lucks, strict=True)],
        pieces.name,
    )
    has_content = any(column.content for column in advisor.columns)  # whose files are read again
    plain = advisor.read(sample.take(slice(0, None, 1 + has_content * len(sample) // 500)))
    if not allow_shift:
        advisor.check(plain, costs)
    return replace(advisor, spelling=replace(advisor.spelling, **plain.table.found))


def _assigned(advisor: "Advisor", pieces: Pieces, costs: Costs, folder: Path) -> Assignment:
    def of_piece(table: Table, _: int) -> tuple[np.ndarray, Any]:
        batch = advisor.read(table)
        belief = advisor.believe(batch)[0]
        cases = advisor.policy(costs).cases(batch, belief)
        return make_offers(expected_costs(belief, cases), cases)[0], cases.groups

    if costs.forbid or costs.otherwise or any(each.is_grouped for each in costs.limit_of.values()):
        return assign_contenders(pieces.map(of_piece), costs)
    paths: list[Any] = []
    for offers, _ in pieces.map(of_piece):
        paths.append(folder / f"{len(paths)}.npy")
        np.save(paths[-1], np.where(np.isinf(offers), np.nan, offers))
    rounding = luck_of(np.load(paths[0]))
    return assign_in_parts(lambda: map(np.load, paths), lambda rows: costs.limits(rows, rounding))
