"""Each column's effect on the model's predictions, for the report."""

from dataclasses import dataclass

import numpy as np

from weighup.features.columns import SHARES, Column
from weighup.workflow.batch import owners, typical_inputs
from weighup.workflow.cases import Cases
from weighup.workflow.outcome import Outcome
from weighup.workflow.stack import Stack

_DRAWN = 12  # columns that get a curve
_LEVELS = 8  # of a category's curve


@dataclass(frozen=True)
class Effect:
    """`importance` is the column's share of all that the columns move the scores.

    `predictions` are the average mean, or chance of the outcome in focus, if every case had each of
    the `values`. `shown` are those values in words.
    """

    column: str
    kind: str
    importance: float
    values: list[float]
    shown: list[str]
    predictions: list[float]


def effects(stack: Stack, columns: list[Column], cases: Cases, outcome: Outcome) -> list[Effect]:
    """In the order of the columns. A count is for the median exposure."""
    inputs, offset = cases.inputs, 0.0 if cases.offset is None else np.median(cases.offset)
    sample, owner = np.ascontiguousarray(inputs[:, :: -(-inputs.shape[1] // 500)]), owners(columns)
    sizes = np.abs(stack.changes(sample, typical_inputs(columns), owner)).mean(axis=(1, 2))
    sample = sample[:, :: -(-sample.shape[1] // 100)]
    drawn = np.argsort(-sizes, kind="stable")[:_DRAWN]
    results = []
    for place, column in enumerate(columns):
        values: np.ndarray = np.empty(0)
        predictions = values
        if place in drawn and not column.content:
            values = (
                np.sort(np.argsort(-column.profile, kind="stable")[:_LEVELS]) + 0.0
                if column.levels
                else _grid(column)
            )
            varied = np.tile(sample, len(values))
            # A date's cycles stay.
            varied[owner.searchsorted(place)] = values.repeat(sample.shape[1])
            means = stack.distribution(
                stack.fold_scores(varied), varied, np.full(varied.shape[1], offset)
            ).mean()
            predictions = (
                (means[:, outcome.focus] if outcome.labels else means)
                .reshape(len(values), -1)
                .mean(axis=1)
            )
        importance = float(sizes[place] / (sizes.sum() or 1))
        results.append(
            Effect(
                column.name,
                column.kind,
                importance,
                values.tolist(),
                [*map(column.show, values)],
                predictions.tolist(),
            )
        )
    return results


def _grid(column: Column) -> np.ndarray:
    inner = column.profile[(SHARES > 0) & (SHARES < 1)]
    return np.unique(inner if inner[0] < inner[-1] else column.profile)
