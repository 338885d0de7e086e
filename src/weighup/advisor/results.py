"""The tables that `decide` and `predict` return."""

import polars as pl

from weighup.advisor.model import Model
from weighup.data.table import Table
from weighup.dataset.batch import Batch
from weighup.dataset.result_tables import beside, id_columns, ids


def model_id_columns(model: Model, columns: list[str]) -> list[str]:
    """A model's inputs, its outcome and its protected columns never name a case."""
    hidden = [*model.column_names, *model.outcome.own_columns, *model.roles.protect]
    return id_columns(columns, model.ids, hidden)


def numbers_rows(model: Model, table: Table) -> bool:
    """Whether the table has no ID, so that its rows are numbered."""
    return not model_id_columns(model, table.columns)


def case_names(model: Model, batch: Batch) -> pl.DataFrame:
    return ids(batch.table, model_id_columns(model, batch.table.columns))


def predictions(model: Model, batch: Batch) -> pl.DataFrame:
    """`predict`'s table."""
    columns = model.belief_columns(model.believe(batch))
    notes = batch.notes(model.outcome.row_notes(batch.offset), model.usual_cells)
    return beside(case_names(model, batch), {**columns, "notes": notes})
