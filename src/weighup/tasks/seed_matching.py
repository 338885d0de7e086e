"""Which rows of a look-alike pool are the seeds themselves.

Each function takes `cells`, the columns that both tables have, with the seeds' rows first.
"""

import re

import numpy as np
import polars as pl
from scipy.special import bdtrc

from weighup.data.names import label_key

#: What pandas, R and spreadsheets call the column of row numbers that they write, if anything.
_COUNTER_NAME = re.compile(
    r"(?i)|column_\d+|unnamed.*|index|level_0|__index_level_0__|row[ _.]?(names?|nr|number)?"
    r"|\.\.\.1|#"
)
_COINCIDENCE = 1e-3  # the chance of taking a counter for an ID


def row_counters(cells: pl.DataFrame, seeds: int) -> list[str]:
    """The columns that number each table's own rows, and so neither name nor describe anyone.

    Seeds that were cut from the pool keep its numbers, which then are an ID after all. That shows
    in the other columns: rows with the same number have the same cells.
    """
    suspects = [name for name in cells.columns if _may_count_rows(cells[name], seeds)]
    others = [name for name in cells.columns if name not in suspects]
    if not others:  # nothing to check by: only a nameless 0, 1, 2... is clearly not meant as a list
        return [
            name
            for name in suspects
            if _COUNTER_NAME.fullmatch(name) and _counts_up(cells[name][:seeds])
        ]
    return [name for name in suspects if not _names_the_same_cases(cells, seeds, name, others)]


def _may_count_rows(column: pl.Series, seeds: int) -> bool:
    if not column.dtype.is_numeric() or column.null_count() or (column % 1 != 0).any():
        return False
    pool = column[seeds:]
    if pool.n_unique() < len(pool) / 20:  # tables that were stacked repeat their numbers, a little
        return False
    # A filter leaves gaps in the numbers, and sorting shuffles them. Then the name must tell.
    return _counts_up(column[:seeds]) or bool(_COUNTER_NAME.fullmatch(column.name))


def _counts_up(numbers: pl.Series) -> bool:
    return len(numbers) > 1 and numbers[0] in (0, 1) and bool((numbers.diff() == 1).all())


def _names_the_same_cases(cells: pl.DataFrame, seeds: int, key: str, others: list[str]) -> bool:
    """Whether, in some other column, rows with the same key mostly agree, and not by chance."""
    given = pl.DataFrame({"key": cells[key][:seeds]}).with_row_index("seed")
    pool = pl.DataFrame({"key": cells[key][seeds:]}).with_row_index("member", offset=seeds)
    pairs = given.unique("key", keep="first").join(pool.unique("key", keep="first"), "key")
    if pairs.is_empty():
        return False
    for name in others:
        both = cells[name].gather(pl.concat([pairs["seed"], pairs["member"]]))
        codes = np.unique(both.hash().to_numpy(), return_inverse=True)[1].reshape(2, -1)
        shares = [np.bincount(part, minlength=codes.max() + 1) / len(pairs) for part in codes]
        chance = shares[0] @ shares[1]
        agreeing = int((codes[0] == codes[1]).sum())
        unlikely = bdtrc(agreeing - 1, len(pairs), min(chance, 1)) < _COINCIDENCE / len(others)
        if unlikely and agreeing / len(pairs) > (1 + chance) / 2:
            return True
    return False


def seeds_in_pool(cells: pl.DataFrame, seeds: int, ids: list[str]) -> np.ndarray:
    """With no ID, each seed stands for one row with its cells, since others may have them too."""
    keys = pl.DataFrame(
        {str(k): cells.get_column(name) for k, name in enumerate(ids or cells.columns)}
    )
    for name in (name for name, kind in keys.schema.items() if kind == pl.String):
        spellings = keys[name].drop_nulls().unique()
        keys = keys.with_columns(
            keys[name].replace(spellings, [label_key(s).lstrip("0") for s in spellings])
        )
    key = pl.struct(pl.all()).hash()
    turn = pl.int_range(pl.len()).over("key")
    given = keys[:seeds].select(key=key).with_columns(turn=0 if ids else turn)
    pool = keys[seeds:].select(key=key).with_columns(turn=0 if ids else turn)
    found = pool.with_row_index().join(given, ["key", "turn"], "semi")["index"].to_numpy()
    return np.isin(np.arange(len(pool)), found)
