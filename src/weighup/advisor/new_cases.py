"""Reading new cases with known outcomes, to test a model on or to update it with."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from weighup.data.pieces import open_pieces
from weighup.dataset.batch import Batch
from weighup.dataset.sampling import TableSample, draw
from weighup.errors import InputError
from weighup.outcomes.base import Outcome
from weighup.wording import counted

if TYPE_CHECKING:
    from weighup.advisor.advisor import Advisor


@dataclass(frozen=True, eq=False)
class NewCases:
    """`outcome` knows this table's codes for "missing", and `notes` say what was left out."""

    drawn: TableSample
    batch: Batch
    outcome: Outcome
    notes: list[str]
    #: Whether the rows are a sample of a larger table.
    is_sample: bool


def read_new_cases(
    advisor: "Advisor", data: Any, most: int | None, allow_seen: bool, **reading: Any
) -> NewCases:
    """About `most` rows at most, without those that the model has learned from."""
    outcome = advisor.outcome
    with open_pieces(data, [column.name for column in advisor.columns], None, **reading) as pieces:
        drawn = draw(pieces, outcome.name, most)
    batch = advisor.read(drawn.table)
    if outcome.name not in advisor.roles.keep:
        outcome = outcome.with_codes_of(batch.table)
    cases = NewCases(drawn, batch, outcome, outcome.left_out(batch.table), not drawn.is_whole)
    return cases if allow_seen else _without_learned_rows(advisor, cases)


def _without_learned_rows(advisor: "Advisor", cases: NewCases) -> NewCases:
    table = cases.batch.table
    y = cases.outcome.read(table)
    rows = np.flatnonzero(~np.isnan(y) & (advisor.roles.weights(table) > 0))
    if (times := advisor.roles.times(table)) is not None:
        rows = rows[np.argsort(times[rows], kind="stable")]

    new, sources = rows, []
    for sketch in advisor.summary.sketches if len(rows) else []:
        if not len(learned := sketch.learned_rows(cases.batch, y, new)):
            continue
        new = new[~np.isin(new, learned)]
        sources.append(sketch.table)
        if not len(new):
            raise InputError(
                f"{table.name} largely repeats rows that the model has learned from, those of "
                f"{sketch.table}. Testing on them would flatter it, and learning them again would "
                "count them twice. Give new cases only. If these are new, go on with --allow-seen "
                "(allow_seen=True in Python)."
            )
    if not sources:
        return cases

    kept, drawn = np.sort(new), cases.drawn
    drawn = replace(
        drawn,
        table=drawn.table.take(kept),
        weight=drawn.weight[kept],
        positions=drawn.positions[kept],
    )
    note = (
        f"Left out {counted(len(rows) - len(new), 'row')} that the model has learned from, or that "
        f"stand next to such rows: those of {', '.join(dict.fromkeys(sources))}."
    )
    return replace(cases, drawn=drawn, batch=advisor.read(drawn.table), notes=[*cases.notes, note])
