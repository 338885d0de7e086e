"""The notes on single odd cells. A batch and one case take their words from here."""

from typing import Any

import numpy as np
import polars as pl

from weighup.data.table import Reading, Table
from weighup.features.columns.base import Column
from weighup.features.columns.gaps import UsualCells, blank_rows, usual_range

CODE_REMARK = "looks like a code for a missing value"


def unseen_remark(column: Column) -> str:
    return "was rare or not seen in training" if column.rare_share else "was not seen in training"


def blank_remark(column: Column) -> str:
    return f"is missing, as it {'seldom' if column.missing_share else 'never'} was in training"


def far_remark(column: Column) -> str:
    low, high = map(column.show, column.profile[[0, -1]])
    return f"is far outside the training range, {low} to {high}"


def far_outside(column: Column, values: np.ndarray) -> np.ndarray:
    """Which values are far from all of training's. Time moves on, so it never is."""
    if column.window:
        return np.zeros(len(values), bool)
    low, high = usual_range(column)
    return (values < low) | (values > high)


def problems_of(reading: Reading) -> pl.Series:
    """Why each of the unreadable cells of a column of media is so."""
    items, places = reading.items
    problems = [items.problems[place] for place in places[reading.unreadable]]
    return pl.Series(problems, dtype=pl.String)


def row_notes(
    column: Column, reading: Reading, coded: np.ndarray, name: str, table: Table, usual: UsualCells
) -> list[tuple[np.ndarray, pl.Series]]:
    """Rows that are odd in this column, each with its note."""
    notes = []

    def quote(rows: np.ndarray, remark: Any) -> None:
        if len(rows):
            cells = table.text(name, rows).str.strip_chars()
            notes.append((rows, f"{name} = " + cells + " " + remark))

    if column.content:
        quote(reading.unreadable, problems_of(reading) + ", and counts as missing")
    elif column.levels:
        quote(reading.unreadable, unseen_remark(column))
    else:
        quote(reading.unreadable, f"is not a {column.kind}, and counts as missing")
        quote(coded, CODE_REMARK)
        far = np.flatnonzero(far_outside(column, reading.values))
        quote(np.setdiff1d(far, coded) if len(coded) else far, far_remark(column))
    if not usual.has_blanks(column) and len(blank := blank_rows(column, reading)):
        blank = np.setdiff1d(blank, coded)
        notes.append((blank, pl.Series([f"{name} {blank_remark(column)}"]).gather(0 * blank)))
    return notes
