"""What a table's rows hold, against the fit's: a column gone blank, or rows that came twice."""

from dataclasses import dataclass

import numpy as np

from weighup.history.recipe import Aggregation
from weighup.numerics.hashing import row_hashes
from weighup.wording import percent

_SKETCHED = 4000  # rows
_FEWEST_ROWS = 15  # that a sign must rest on
_NEARLY_ALWAYS, _MANY_ROWS = 0.95, 1000
_MOST_REPEATED = 0.01  # the share of the rows, beyond a multiple of the fit's share
_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@dataclass(frozen=True, eq=False)
class Contents:
    """Of so many `rows`, each quantity has a value in `filled`.

    The `sketch` has the rows' least hashes. Copies share theirs, so they are sampled together.
    """

    rows: int
    filled: np.ndarray
    sketch: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, times: np.ndarray, values: np.ndarray) -> "Contents":
        """`values` has shape (quantities, rows). A row without a key has NaN for its time."""
        ranks = ((codes.view(np.uint64) * _MIX) ^ times.view(np.uint64)) * _MIX >> _HALF
        rows = np.arange(len(ranks))
        if len(rows) > _SKETCHED:
            rows = np.argpartition(ranks, _SKETCHED)[:_SKETCHED]
        rows = rows[np.isfinite(times[rows])]
        cells = row_hashes([*np.divmod(codes[rows], 2**32), times[rows], *values[:, rows]])
        sketch = (ranks[rows] << _HALF) | (cells >> _HALF)
        filled = np.array([len(each) - np.count_nonzero(np.isnan(each)) for each in values], int)
        return cls(len(codes), filled, sketch)

    @classmethod
    def joined(cls, parts: list["Contents"]) -> "Contents":
        sketch = np.sort(np.concatenate([part.sketch for part in parts]))[:_SKETCHED]
        filled = np.sum([part.filled for part in parts], axis=0)
        return cls(sum(part.rows for part in parts), filled, sketch)

    @property
    def filled_shares(self) -> list[float]:
        return (self.filled / max(self.rows, 1)).tolist()

    @property
    def repeated_share(self) -> float:
        """The share of the rows that have another's key, time and quantities."""
        return (len(self.sketch) - len(np.unique(self.sketch))) / max(len(self.sketch), 1)

    def problem(self, aggregation: Aggregation, name: str) -> str | None:
        """In words, how the table of this `name` is unlike the fit's, if it is."""
        shares = zip(aggregation.quantities, self.filled_shares, aggregation.filled, strict=False)
        for quantity, share, usual in shares:
            # A few keys' rows may rightly lack a column that is often blank.
            is_expected = usual >= _NEARLY_ALWAYS or self.rows >= _MANY_ROWS
            is_lacking = usual * self.rows >= _FEWEST_ROWS and share < usual / 5
            if is_expected and is_lacking and not quantity.is_outcome:
                return (
                    f"In {name}, {quantity.column!r} is blank or unreadable in "
                    f"{percent(1 - share)} of the rows, against {percent(1 - usual)} at the fit. "
                    "Correct it."
                )
        share, usual = self.repeated_share, aggregation.repeated
        if share * len(self.sketch) >= _FEWEST_ROWS and share > 5 * usual + _MOST_REPEATED:
            return (
                f"In {name}, {percent(share)} of the rows repeat another's "
                f"{aggregation.key.label}, time and amounts, against {percent(usual)} at the fit. "
                "They would count twice. If exports overlap, keep each row once."
            )
        return None
