"""Which rows compete. A query's rows may lie anywhere in a table, and in any of its pieces."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from weighup.data.names import label_key
from weighup.data.pieces import Pieces
from weighup.data.table import Table
from weighup.dataset.sampling import affordable_rows
from weighup.errors import InputError
from weighup.history.keys import Key
from weighup.wording import counted

#: A number of rows that no table has, for sampling which is to keep every row.
ALL_ROWS = 2**62


def query_codes(table: Table, among: str) -> np.ndarray:
    """A number for each row, which is the same in every table for the same query."""
    (name,) = table.require([among], "says which rows compete (--among)")
    codes, known = Key([name], na_is_blank=False).read(table, [name])
    if known.all():
        return codes
    from weighup.history.text_hashes import hash_of  # a kernel, which most keys do not need

    codes = codes.copy()
    rows = np.flatnonzero(~known)
    for row, text in zip(rows.tolist(), table.text(name, rows), strict=True):
        if not (text or "").strip():
            raise InputError(
                f"{table.where(row, name)}: the cell is blank, so it is not known which rows this "
                "one competes with. Fill it in, or drop the row."
            )
        codes[row] = hash_of(label_key(text))  # people do search for "none"
    return codes


@dataclass(frozen=True, eq=False)
class Queries:
    """`of_row` numbers each row's query from 0, whatever the order of the rows."""

    of_row: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray) -> "Queries":
        _, of_row, sizes = np.unique(codes, return_inverse=True, return_counts=True)
        return cls(of_row, sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each query begins, once the rows are sorted by query."""
        return self.sizes.cumsum() - self.sizes

    def totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, values, len(self))

    def ranks(self, merits: np.ndarray, luck: np.ndarray | None = None) -> np.ndarray:
        """From 1 within each query, the highest merit first and NaN last.

        Of equal merits the higher `luck` comes first, and then the earlier row.
        """
        keys = (-merits, self.of_row) if luck is None else (-luck, -merits, self.of_row)
        order = np.lexsort(keys)
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(1, len(order) + 1) - np.repeat(self.starts, self.sizes)
        return ranks


def whole_queries(
    pieces: Pieces, among: str, most: int | None, seed: int = 0
) -> tuple[Pieces, list[str]]:
    """The pieces with as many whole queries as `most` rows allow, and a note if that is not all.

    A sample of rows would leave each with fewer rivals, and a capacity with too many places.
    """
    found = list(pieces.map(lambda table, _: (query_codes(table, among), len(table.columns))))
    codes = [own for own, _ in found]
    rows = sum(map(len, codes))
    most = most or affordable_rows(found[0][1])
    if rows <= most:
        return pieces, []
    queries = Queries.of(np.concatenate(codes))
    order = np.random.default_rng(seed).permutation(len(queries))
    count = max(1, int(queries.sizes[order].cumsum().searchsorted(most, "right")))
    is_kept = np.isin(queries.of_row, order[:count])
    by_piece = np.split(is_kept, np.cumsum([*map(len, codes)])[:-1])
    note = (
        f"Used a sample of {counted(int(is_kept.sum()), 'row')} of the {rows:,}: all those of "
        f"{counted(count, 'value')} of {among}."
    )
    return pieces.through(partial(_step_keeping, by_piece)), [note]


def _step_keeping(by_piece: list[np.ndarray], number: int) -> partial[Table]:
    return partial(Table.take, rows=np.flatnonzero(by_piece[number]))
