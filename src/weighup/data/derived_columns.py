"""The step by which a stage puts columns that it worked out earlier beside a table's piece."""

from dataclasses import replace

import numpy as np
import polars as pl

from weighup.data.table import Table
from weighup.errors import InputError


def with_derived_columns(columns: dict[str, np.ndarray], table: Table) -> Table:
    """The `columns` come from an earlier reading of the `table`, which must still have its rows."""
    if any(len(values) != len(table) for values in columns.values()):
        raise InputError(f"{table.name} changed while it was being read. Run this again.")
    derived = [pl.Series(name, values) for name, values in columns.items()]
    return replace(table, cells=table.cells.with_columns(derived))
