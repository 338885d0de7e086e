"""Stopping a fit whose table says what was done, if nobody has said whether that matters."""

import numpy as np

from weighup.data.names import label_key, match_labels
from weighup.data.table import Table
from weighup.dataset.dataset import Dataset
from weighup.decisions.costs import Costs
from weighup.errors import InputError, listing
from weighup.features.column_names import words_of

_LOOKED_AT = 2000  # rows, at first
_ACTION_WORDS = words_of("action treatment treated treat arm arms variant decision dose mailed")


def refuse_unnamed_action(dataset: Dataset, costs: Costs) -> None:
    """Refuse a column whose values are the actions' names, unless it has been given a role."""
    table, roles, outcome = dataset.table, dataset.roles, dataset.outcome
    actions = list(costs.actions)
    if not actions or min(match_labels(actions, outcome.labels)) >= 0:
        return  # actions that are named after the outcomes only say which one is expected
    # Any flag or small count would match such names, so the column's own name must say more.
    are_plain = min(match_labels(actions, ["0", "1"])) >= 0 or all(
        label_key(action).isdigit() and len(label_key(action)) == 1 for action in actions
    )
    sample = table.take(slice(0, None, 1 + len(table) // _LOOKED_AT))
    for name in table.columns:
        if name in {*outcome.own_columns, *roles.keep, *roles.unused}:
            continue
        if (are_plain and not words_of(name) & _ACTION_WORDS) or not _holds_names(
            sample, name, actions
        ):
            continue
        raise InputError(
            f"{table.name}, column {name!r} holds the actions {listing(actions)}. Did they change "
            f"{outcome.name!r}? If so, learn their effects with --action {name!r}. If not, leave "
            f"the column out with --drop {name!r}, or use it as an input with --keep {name!r}."
        )


def _holds_names(sample: Table, name: str, actions: list[str]) -> bool:
    cells = sample.column(name)
    if cells.dtype.is_nested() or not 2 <= cells.n_unique() <= 4 * len(actions) + 10:
        return False
    positions, labels = sample.labels(name)
    places = np.array([*match_labels(labels, actions), -1])[positions[positions >= 0]]
    return len(np.unique(places[places >= 0])) >= 2 and bool((places >= 0).mean() >= 0.5)
