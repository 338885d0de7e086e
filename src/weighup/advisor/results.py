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
    """Whether the table has no ID, so that its rows are numbered. A query names no one row."""
    query = table.find(model.rivals.among) if model.rivals else None
    return all(name == query for name in model_id_columns(model, table.columns))


def case_names(model: Model, batch: Batch) -> pl.DataFrame:
    table = batch.table
    names = model_id_columns(model, table.columns)
    if names and numbers_rows(model, table):
        return beside(ids(table, names), {"row": table.row_numbers()})
    return ids(table, names)


def predictions(model: Model, batch: Batch) -> pl.DataFrame:
    """`predict`'s table."""
    columns = model.belief_columns(model.believe(batch))
    notes = batch.notes(model.outcome.row_notes(batch.offset), model.usual_cells)
    return beside(case_names(model, batch), {**columns, "notes": notes})
