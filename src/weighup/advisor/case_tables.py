"""Opening new cases as a model needs them: with their derived columns, if it has a history."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from weighup.advisor.model import Model
from weighup.data.pieces import Pieces, open_pieces
from weighup.data.table import Table
from weighup.dataset.roles import QUERY_SHIFT
from weighup.dataset.sampling import MANY_CLASSES
from weighup.errors import InputError
from weighup.history.join import OtherTables
from weighup.history.recipe import HistoryRecipe
from weighup.ranking.queries import Queries, query_codes
from weighup.ranking.rivals import with_columns
from weighup.wording import counted

if TYPE_CHECKING:
    from weighup.history.running import RunningHistory

_NO_STAGE = "This model was fitted without --history or --join, so it uses no other rows."

#: Every row has several numbers for each class. So many classes suit a piece of the usual size.
_CLASSES_IN_A_PIECE = 16


@dataclass(frozen=True, eq=False)
class OpenCases:
    """`notes` count the cases that a joined table does not have."""

    pieces: Pieces
    notes: list[str] = field(default_factory=list)


@contextmanager
def open_cases(
    model: Model,
    data: Any,
    others: OtherTables,
    allow_shift: bool = False,
    scheduler: Any = None,
    **reading: Any,
) -> Iterator[OpenCases]:
    """`open_pieces`, and then the model's stages. `reading` has `read_table`'s options."""
    recipe = model.history
    _refuse_unused(model, others)
    classes = len(model.outcome.labels)
    shrink = classes // _CLASSES_IN_A_PIECE if classes > MANY_CLASSES else 1
    with open_pieces(data, model.given_names, scheduler, shrink=shrink, **reading) as pieces:
        if recipe is None or not recipe.needs_tables:
            yield _with_rivals(model, pieces, [], allow_shift)
            return
        from weighup.history.spool import Spool
        from weighup.history.stage import open_sources, staged

        with open_sources(recipe, others, pieces.client, reading) as sources, Spool() as spool:
            result = staged(recipe, pieces, sources, spool, checked=not allow_shift)
            yield _with_rivals(model, result.pieces, result.notes, allow_shift)


def _with_rivals(model: Model, pieces: Pieces, notes: list[str], allow_shift: bool) -> OpenCases:
    """With the comparisons and, if one row wins, each query's shift, for which all are scored."""
    rivals = model.rivals
    if rivals is None:
        return OpenCases(pieces, notes)
    pieces = rivals.described(pieces, model.spelling)
    if rivals.winner is None:
        return OpenCases(pieces, notes)

    def score(table: Table, _: int) -> tuple[np.ndarray, np.ndarray]:
        return query_codes(table, rivals.among), model.chances_alone(model.read(table))

    codes, chances = zip(*pieces.map(score), strict=True)
    queries = Queries.of(np.concatenate(codes))
    if not allow_shift and rivals.winner.seem_merged(queries):
        raise InputError(
            f"A value of {rivals.among!r} typically has {np.median(queries.sizes):,.0f} rows here, "
            f"against {rivals.winner.mean_rows:,.0f} in the fit, and only one of them can win. If "
            "the values are used again, say on each day, make them unique, and remove any doubled "
            "rows. If so many rows really compete, go on with --allow-shift."
        )
    shifts = rivals.winner.shifts(np.concatenate(chances), queries)
    if parts := int(np.sum(~rivals.winner.are_whole(queries))):
        note = (
            f"Rows seem to be missing for {counted(parts, 'value')} of {rivals.among}, so their "
            "chances are not raised to add up to 1."
        )
        notes = [*notes, note]
    return OpenCases(with_columns(pieces, {QUERY_SHIFT: shifts}, [*map(len, codes)]), notes)


def described(
    model: Model, data: Any, others: OtherTables, allow_shift: bool, reading: dict[str, Any]
) -> Any:
    """Cases that fit in memory, in a form that `Model.read` takes."""
    if not model.needs_tables and model.rivals is None:
        _refuse_unused(model, others)
        return data
    with open_cases(model, data, others, allow_shift, **reading) as cases:
        return cases.pieces.whole()


def derived(
    model: Model, data: Any, others: OtherTables, allow_shift: bool, reading: dict[str, Any]
) -> pl.DataFrame:
    """The derived columns alone, with a null for whatever is unknown."""
    if not model.needs_tables and model.rivals is None:
        raise InputError(_NO_STAGE)
    names = [name for stage in (model.history, model.rivals) if stage for name in stage.derived]
    with open_cases(model, data, others, allow_shift, **reading) as cases:
        frames = list(cases.pieces.map(lambda table, _: _columns_of(table, names)))
    return pl.concat(frames)


def _columns_of(table: Table, names: list[str]) -> pl.DataFrame:
    columns = [table.cells.get_column(name) for name in names if name in table.columns]
    for place, column in enumerate(columns):
        if column.dtype == pl.Float32:
            values = column.to_numpy()
            if not np.isfinite(values).all():
                columns[place] = pl.select(pl.when(column.is_finite()).then(column)).to_series()
    return pl.DataFrame(columns)


def running(model: Model, past: Any) -> "RunningHistory | None":
    """The running state that `decide_one` was given, if the model needs one."""
    if not model.needs_tables:
        _refuse_unused(model, OtherTables(past))
        return None
    recipe = getattr(past, "recipe", None)
    if recipe is model.history:
        return past
    if isinstance(recipe, HistoryRecipe):
        raise InputError(
            "This past was loaded by another advisor. Load it with this one's load_past."
        )
    if past is None:
        raise InputError(
            "This model describes each case by other rows, and its file holds none. Load them once "
            "with past = advisor.load_past(...), and call decide_one(case, past=past)."
        )
    return load_past(model, OtherTables(past), False, {})


def load_past(
    model: Model, others: OtherTables, allow_shift: bool, reading: dict[str, Any]
) -> "RunningHistory":
    from weighup.history.running import RunningHistory
    from weighup.history.stage import open_sources

    recipe = model.history
    if recipe is None or not recipe.needs_tables:
        raise InputError(_NO_STAGE)
    _refuse_unused(model, others)
    with open_sources(recipe, others, None, reading) as sources:
        return RunningHistory(recipe, sources, allow_shift)


def _refuse_unused(model: Model, others: OtherTables) -> None:
    """A table that would be ignored is a sign of the wrong model, or of a misunderstanding."""
    recipe = model.history
    if others.past is not None and not (recipe and recipe.needs_tables):
        raise InputError(
            "This model was fitted without --history, so it cannot use --past. Leave that out, or "
            "fit again with --history."
        )
    if others.joins and not (recipe and recipe.joins):
        raise InputError(
            "This model was fitted without --join, so it cannot use one. Leave it out."
        )
    if others.as_of is not None and not (recipe and recipe.delay):
        raise InputError("--as-of is for a model that was fitted with --known-after. Leave it out.")
