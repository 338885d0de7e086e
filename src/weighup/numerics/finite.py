"""Naming a NaN or an infinity, once a pass over the numbers has revealed that there is one."""

from typing import Any, NoReturn

import numpy as np

from weighup.errors import InputError

TOO_LARGE = "The numbers are too large to fit: a sum overflowed. Rescale the columns."


def refuse_non_finite(X: Any, start: int = 0) -> None:
    """Raise if X, dense or CSR, holds NaN or infinity. Its first row has position `start`."""
    if isinstance(X, np.ndarray):
        places = np.argwhere(~np.isfinite(X))[:1].tolist()
    else:
        entries = np.flatnonzero(~np.isfinite(X.data))[:1]
        places = [(X.indptr.searchsorted(at, "right") - 1, X.indices[at]) for at in entries]
    for row, column in places:
        raise InputError(
            f"X contains {'NaN' if np.isnan(X[row, column]) else 'infinity'} in row {start + row}, "
            f"column {column} (counting from 0). Fill it in or drop the row; TableEncoder fills "
            "in missing values."
        )


def refuse_overflow(X: Any) -> NoReturn:
    """Explain a sum over X that did not come out finite."""
    refuse_non_finite(X)
    raise InputError(TOO_LARGE)
