"""A database query as a table, through SQLAlchemy and Polars."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from weighup.data.frames import to_polars
from weighup.errors import InputError, require_extra


@dataclass(frozen=True, repr=False)
class Query:
    """The rows that `sql` selects from a `database`: a SQLAlchemy URL, or an SQLite file's path.

    It is run once, as it is written, in a read-only transaction. Its rows wait in temporary files.
    """

    database: Any
    sql: str

    name = "the query"

    def __repr__(self) -> str:
        return f"Query({self.sql!r})"  # a URL may hold a password

    def saved(self, folder: Path, cells: int) -> Iterator[tuple[Path, int]]:
        """Parquet files of about so many cells, each with the number of its first row."""
        alchemy = require_extra("sqlalchemy", "sql")
        try:
            engine = alchemy.create_engine(self._url(alchemy), poolclass=alchemy.NullPool)
            with engine.connect().execution_options(
                stream_results=True, no_parameters=True, postgresql_readonly=True
            ) as connection:
                if engine.dialect.name == "sqlite":
                    connection.exec_driver_sql("PRAGMA query_only = ON")
                rows = connection.exec_driver_sql(self.sql)
                names, line = list(rows.keys()), 1
                if len(set(names)) < len(names):
                    raise InputError("The query gives two columns of one name. Rename one with AS.")
                while (batch := rows.fetchmany(max(cells // len(names), 1000))) or line == 1:
                    yield _write(batch, names, folder / f"{line}.parquet"), line
                    line += len(batch) or 1
        except ImportError as error:
            raise InputError(
                f"This database needs the driver {error.name}. Install it with pip."
            ) from error
        except alchemy.exc.SQLAlchemyError as error:
            reason = (
                str(getattr(error, "orig", None) or error.args[0])
                .strip()
                .split("\n")[0]
                .split(" from string")[0]
            )
            raise InputError(
                f"The query failed: {reason}. Check the database's address and the SQL."
            ) from None

    def _url(self, alchemy: Any) -> Any:
        given = str(self.database)
        url = (
            alchemy.make_url(given)
            if "://" in given
            else alchemy.URL.create("sqlite", database=str(Path(given).expanduser()))
        )
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
            raise InputError(f"There is no database file {url.database}. Check the path.")
        return (
            url.set(drivername="postgresql+psycopg")
            if url.drivername in ("postgres", "postgresql")
            else url
        )


def _write(rows: list[Any], names: list[str], path: Path) -> Path:
    columns = dict(zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True))
    # SQLite may mix kinds in a column, and other databases have kinds that a frame lacks.
    odd = {
        name
        for name, cells in columns.items()
        if any(type(cell).__name__ in ("UUID", "dict") for cell in cells[:1000])
    }
    frame = to_polars(
        {
            name: [cell if cell is None else str(cell) for cell in cells] if name in odd else cells
            for name, cells in columns.items()
        }
    )
    frame.with_columns(pl.col(pl.Decimal).cast(pl.String)).write_parquet(path, compression="lz4")
    return path
