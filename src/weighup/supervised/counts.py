"""Checking the counts and exposures that an estimator is given."""

from typing import Any

import numpy as np

from weighup.core.validation import check_numbers
from weighup.data.source import Block
from weighup.errors import InputError


def count_rows(
    X: Any, y: Any, weights: np.ndarray, exposure: Any, needs_events: bool = True
) -> Block:
    """The rows, with the exposure's log as their offset. One with no exposure has no weight."""
    y = check_numbers(y, len(weights), "y", least=0)
    offset = log_exposure(exposure, len(weights))
    if offset is not None and (unexposed := np.isneginf(offset)).any():
        for row in np.flatnonzero(unexposed & (y * weights > 0))[:1]:
            raise InputError(
                f"Row {row} (counting from 0) has a count but no exposure. Correct it, or "
                "drop the row."
            )
        weights = weights * ~unexposed
        offset = np.where(unexposed, 0, offset)
    if needs_events and not weights @ y:
        raise InputError(
            "Every count is 0, so there is no rate to learn. Give rows with events too."
        )
    return Block(X, y, weights, offset)


def log_exposure(exposure: Any, rows: int) -> np.ndarray | None:
    """From one exposure for all the rows, one for each, or None."""
    if exposure is None:
        return None
    each = np.full(rows, exposure) if np.isscalar(exposure) else exposure
    with np.errstate(divide="ignore"):
        return np.log(check_numbers(each, rows, "exposure", least=0))
