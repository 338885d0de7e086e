"""A neighbours model's reasons: the comparable past cases, in the user's own words."""

import numpy as np
import polars as pl

from weighup.advisor.fitting.past_cases import Past
from weighup.dataset.cases import Cases
from weighup.ensemble.members.neighbors import Comparables
from weighup.ensemble.stack import Stack
from weighup.explain.effects import Effect

_SHOWN = 2  # of a case's columns


def describe_cases(past: Past, cases: Cases, ids: list[str], effects: list[Effect]) -> np.ndarray:
    """Each case as text, such as "rent 540 (row 812: area 54, year 1960)"."""
    table, rows = past.table, np.zeros(len(cases), np.intp)
    rows[cases.of_row[::-1]] = np.arange(len(table))[::-1]
    rows = rows[
        np.maximum.accumulate(np.arange(len(cases)) * np.isin(np.arange(len(cases)), cases.of_row))
    ]

    def cells(column: str) -> pl.Series:
        return f"{column} " + table.text(column, rows).str.strip_chars().fill_null("blank")

    name = cells(ids[0]) if ids else pl.Series([f"row {table.line(row)}" for row in rows.tolist()])
    first, *others = (
        cells(e.column) for e in sorted(effects, key=lambda e: -e.importance)[:_SHOWN]
    )
    for other in others:
        first = first + ", " + other
    return np.array(
        (cells(past.outcome.name) + " (" + name + ": " + first + ")").to_list(), dtype=object
    )


def comparable_cases(
    stack: Stack, inputs: np.ndarray, precedents: np.ndarray, count: int
) -> list[str]:
    """For each row, the nearest of the cases that the fold models averaged."""
    found = [
        model.nearest(fold.features(stack.base_inputs(inputs)), count)
        for fold in stack.folds
        for model in fold.models
        if isinstance(model, Comparables)
    ]
    distances, cases = (np.hstack(parts) for parts in zip(*found, strict=True))
    ranked, texts = (
        np.take_along_axis(cases, distances.argsort(axis=1, kind="stable"), axis=1),
        precedents.item,
    )
    return [
        "Like " + "; ".join(map(texts, list(dict.fromkeys(row))[:count])) for row in ranked.tolist()
    ]
