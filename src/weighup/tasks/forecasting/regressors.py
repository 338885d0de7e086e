"""A forecast's regressors, kept to what the past can tell of their effects."""

import numpy as np

from weighup.data.table import Table
from weighup.errors import InputError
from weighup.sequential.structural import never_varies


def read_regressors(
    table: Table, names: list[str], rows: np.ndarray, past: np.ndarray, coming: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """The usable regressors, with shape (positions, regressors), and sentences on what was changed.

    `rows` has each position's row in the table, or −1. `past` are the positions that have a value,
    and `coming` those to forecast.
    """
    usable: list[np.ndarray] = []
    notes = []
    for name in names:
        numbers = table.strict_numbers(name, "a regressor", table.unit(name))
        x = np.where(rows < 0, np.nan, numbers[rows])
        if np.isnan(x[past]).any() or np.isnan(x[coming]).any():
            raise InputError(
                f"{table.name}, column {name!r} has gaps. A regressor needs a number wherever the "
                "target has one, and in a row for each coming period."
            )
        x[np.isnan(x)] = x[past].mean()
        if never_varies(x[past]):
            notes.append(
                f"No effect of {name!r} is known, as it was always {x[past[0]]:g}. The forecast "
                "does not allow for it."
            )
            continue
        if _follows_from(x[past], [other[past] for other in usable]):
            notes.append(
                f"No effect of {name!r} is known, as it always moved with the regressors before "
                "it. The forecast follows those."
            )
            continue
        # An effect is carried on as far again as it was seen, and further in a long forecast.
        least, most = x[past].min(), x[past].max()
        margin = (most - least) * (1 + (coming - past[-1]) / (past[-1] + 1))
        held = x[coming].clip(least - margin, most + margin)
        if beyond := np.count_nonzero(held != x[coming]):
            notes.append(
                f"In {beyond:,} of the coming periods, {name!r} is far outside its past range of "
                f"{least:g} to {most:g}. Only part of that difference is allowed for."
            )
        x[coming] = held
        usable.append(x)
    return np.reshape(usable, (len(usable), len(rows))).T, notes


def _follows_from(x: np.ndarray, others: list[np.ndarray]) -> bool:
    """Whether x is a linear function of the others, but for the rounding of its cells."""
    if not others:
        return False
    X = np.array([(other - other.mean()) / other.std() for other in others]).T
    centred = x - x.mean()
    residual = centred - X @ np.linalg.lstsq(X, centred)[0]
    return bool(residual.std() < 1e-4 * centred.std())
