"""A column's cells by their exact spellings, before any are taken for one label."""

import numpy as np
import polars as pl

from weighup.data.table import Reading, Table


def spellings(table: Table, name: str) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the column's spellings, −1 if blank, and those in order.

    Padding is no part of a spelling.

    >>> spellings(Table(pl.DataFrame({"gene": ["aa", " Aa", "", "Aa"]})), "gene")
    (array([ 1,  0, -1,  0]), ['Aa', 'aa'])
    """
    if (known := table.kept(spellings, name)) is not None:
        return known.values, known.items
    text = table.text(name)
    cells = text.drop_nulls().unique()
    stripped = [cell.strip() for cell in cells.to_list()]
    written = sorted(set(stripped) - {""})
    places = {spelling: place for place, spelling in enumerate(written)}
    codes = pl.Series([places.get(spelling, -1) for spelling in stripped], dtype=pl.Int64)
    positions = text.replace_strict(cells, codes, default=-1, return_dtype=pl.Int64).to_numpy()
    table.keep(spellings, name, Reading(positions, np.empty(0, np.intp), written))
    return positions, written
