"""A result that prints as its table."""

import polars as pl


class Printed:
    @property
    def table(self) -> pl.DataFrame:
        raise NotImplementedError

    def __repr__(self) -> str:
        columns = []
        for column in self.table:
            cells = [column.name, *(f"{v:.4g}" if isinstance(v, float) else str(v) for v in column)]
            pad = str.rjust if column.dtype.is_numeric() else str.ljust
            columns.append([pad(cell, max(map(len, cells))) for cell in cells])
        return "\n".join("  ".join(row) for row in zip(*columns, strict=True))
