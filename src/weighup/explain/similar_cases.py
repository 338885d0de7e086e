"""The reasons of a model that keeps its rows: the most similar past cases, in the user's words."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from weighup.dataset.batch import Embeddings
from weighup.ensemble.stack import Stack

if TYPE_CHECKING:
    from weighup.dataset.cases import Cases
    from weighup.dataset.dataset import Dataset
    from weighup.explain.effects import Effect

_SHOWN = 2  # of a case's columns


def describe_cases(
    dataset: "Dataset", cases: "Cases", ids: list[str], effects: list["Effect"]
) -> np.ndarray:
    """Each case as text, such as "rent 540 (row 812: area 54, year 1960)"."""
    table = dataset.table
    # A case is described by its first row. A copy that no row stands for takes the case before it.
    described, first_rows = np.unique(cases.of_row, return_index=True)
    rows = first_rows[described.searchsorted(np.arange(len(cases)), "right") - 1]

    def cells(column: str) -> pl.Series:
        return f"{column} " + table.text(column, rows).str.strip_chars().fill_null("blank")

    name = cells(ids[0]) if ids else pl.Series([f"row {table.line(row)}" for row in rows.tolist()])
    strongest = sorted(effects, key=lambda effect: -effect.importance)[:_SHOWN]
    details = cells(strongest[0].column)
    for effect in strongest[1:]:
        details = details + ", " + cells(effect.column)
    texts = cells(dataset.outcome.name) + " (" + name + ": " + details + ")"
    return np.array(texts.to_list(), dtype=object)


def similar_cases(
    stack: Stack, inputs: np.ndarray, embeddings: Embeddings, described: np.ndarray, count: int
) -> list[str]:
    """For each row, the nearest of the cases that the folds' members averaged."""
    known = stack.plan.known_inputs(inputs)
    found: list[tuple[np.ndarray, np.ndarray]] = []
    for fold in stack.folds:
        features = fold.features.of(known, embeddings)
        found += filter(None, (member.nearest(features, count) for member in fold.members))
    distances = np.hstack([distances for distances, _ in found])
    cases = np.hstack([cases for _, cases in found])
    ranked = np.take_along_axis(cases, distances.argsort(axis=1, kind="stable"), axis=1)

    texts = []
    for row in ranked.tolist():
        nearest = list(dict.fromkeys(row))[:count]  # several folds find the same case
        texts.append("Like " + "; ".join(map(described.item, nearest)))
    return texts
