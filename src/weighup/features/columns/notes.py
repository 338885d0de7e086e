"""Notes on odd cells. They are data until `note_text` words them, for a batch or for one case."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl


@dataclass(frozen=True, eq=False)
class Note:
    """A remark on some rows' cells in one column: one for them all, or one for each."""

    rows: np.ndarray
    remark: str | pl.Series
    quoted: bool = True


class Cell(NamedTuple):
    """One cell as it was read, with any remark, which a note gives after the `quoted` cell."""

    value: float
    remark: str | None = None
    quoted: bool = True
    is_gap: bool = False


def note_text(name: str, cell: Any, remark: Any) -> Any:
    """The words of a note. `cell` and `remark` are texts or series of texts.

    >>> note_text("age", "150", "is far out"), note_text("age", None, "is missing")
    ('age = 150 is far out', 'age is missing')
    """
    if cell is None:
        return f"{name} " + remark
    return f"{name} = " + cell + " " + remark
