"""A database query as a table, through SQLAlchemy and Polars."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from weighup.data.frames import from_columns
from weighup.data.objects import as_text
from weighup.errors import InputError, require_extra

_ADDRESS_FORM = (
    "The database's address is not of the form postgresql://user:password@host:5432/name. "
    "Write an @ in a password as %40."
)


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
        with failures_named(alchemy, "The query failed"):
            url = database_url(alchemy, self.database)
            engine = alchemy.create_engine(url, poolclass=alchemy.NullPool)
            with engine.connect().execution_options(
                stream_results=True, no_parameters=True, postgresql_readonly=True
            ) as connection:
                if engine.dialect.name == "sqlite":
                    connection.exec_driver_sql("PRAGMA query_only = ON")
                if engine.dialect.driver == "psycopg":
                    _keep_endless_times(connection.connection.driver_connection)
                rows = connection.exec_driver_sql(self.sql)
                names, line = list(rows.keys()), 1
                while (batch := rows.fetchmany(max(cells // len(names), 1000))) or line == 1:
                    yield _write(batch, names, folder / f"{line}.parquet"), line
                    line += len(batch) or 1


@contextmanager
def failures_named(alchemy: Any, failure: str) -> Iterator[None]:
    """A database's errors as `InputError`s that start with the `failure`, and quote no address."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"This database needs the driver {error.name}. Install it with pip."
        ) from error
    except Exception as error:
        is_of_driver = type(error).__module__.startswith("psycopg")  # whose COPY is called directly
        if not (is_of_driver or isinstance(error, alchemy.exc.SQLAlchemyError | OverflowError)):
            raise
        message = str(getattr(error, "orig", None) or error.args[0]).strip()
        reason = message.split("\n")[0].split(" from string")[0]
        raise InputError(
            f"{failure}: {reason}. Check the database's address and the SQL."
        ) from None


def database_url(alchemy: Any, database: Any, must_exist: bool = True) -> Any:
    """No message may quote an address: in a faulty one, any part may be the password."""
    given = str(database)  # which hides the password of a URL object
    if isinstance(database, alchemy.URL):
        url = database
    elif "://" in given:
        url = _parsed(alchemy, given)
    else:
        url = alchemy.URL.create("sqlite", database=str(Path(given).expanduser()))
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        if re.search(r"(?i):.*@|password=|pwd=", url.database or ""):
            raise InputError(_ADDRESS_FORM)
        if must_exist or url.database in (None, "", ":memory:"):
            raise InputError(f"There is no database file {url.database}. Check the path.")
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    return url


def _parsed(alchemy: Any, address: str) -> Any:
    try:
        url = alchemy.make_url(address)
    except (ValueError, alchemy.exc.ArgumentError):
        raise InputError(_ADDRESS_FORM) from None
    if url.password and "@" in f"{url.host}{url.database}":
        raise InputError(_ADDRESS_FORM)
    return url


def _keep_endless_times(connection: Any) -> None:
    """Have psycopg give what Python has no value for, such as the date 'infinity', as text."""
    import psycopg

    builtin = psycopg.adapters

    class Tolerant(psycopg.adapt.Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            loader: Any = builtin.get_loader(oid, self.format)
            self._load = loader(oid, context).load

        def load(self, data: Any) -> Any:
            try:
                return self._load(data)
            except psycopg.DataError:
                return bytes(data).decode()

    for name in ("date", "timestamp", "timestamptz", "time", "timetz", "interval"):
        connection.adapters.register_loader(name, Tolerant)


def _write(rows: list[Any], names: list[str], path: Path) -> Path:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    frame = from_columns(zip(names, map(_without_documents, columns), strict=True))
    # Each batch of a NUMERIC column may have its own number of places, or not fit in a decimal.
    for name, dtype in frame.schema.items():
        if dtype == pl.Decimal:
            frame = frame.with_columns(as_text(frame.get_column(name)))
    frame.write_parquet(path, compression="lz4")
    return path


def _without_documents(cells: tuple[Any, ...]) -> tuple[Any, ...]:
    """A JSON document is one value, and is read as text."""
    if dict not in set(map(type, cells)):
        return cells
    return tuple(cell if cell is None else str(cell) for cell in cells)
