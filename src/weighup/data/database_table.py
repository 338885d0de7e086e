"""Writing a table of results to a database, whole or not at all."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from weighup.data.query import Query, database_url, failures_named
from weighup.errors import InputError, check_choice, listing, require_extra

_BATCH_ROWS = 20_000
#: Whoever names such a file does not expect an SQLite database in it.
_OTHER_ENDINGS = {
    ".csv",
    ".tsv",
    ".txt",
    ".parquet",
    ".json",
    ".jsonl",
    ".ndjson",
    ".xlsx",
    ".duckdb",
}


@dataclass(frozen=True, repr=False)
class DatabaseTable:
    """A place for results, to give as `out`. All the rows are written in one transaction.

    Parameters
    ----------
    database : A SQLAlchemy URL, or the path of an SQLite file, which is made if it is missing.
    name : The table, or "schema.table". It is made if it is missing.
    if_exists : What becomes of a table that is there: "fail", "append" or "replace". Either way
        it must have the results' columns. "replace" changes its rows, and keeps its indexes,
        views and permissions.
    """

    database: Any
    name: str
    if_exists: str = "fail"

    def __post_init__(self) -> None:
        check_choice("if_exists", self.if_exists, ("fail", "append", "replace"))
        if not self.name.rpartition(".")[2]:
            raise InputError("The table for the results needs a name.")
        given = str(self.database)
        if "://" not in given and (ending := Path(given).suffix.lower()) in _OTHER_ENDINGS:
            raise InputError(
                f"--table writes to an SQLite file or a database's URL, and a {ending} file is "
                "neither. Leave --table out, or end the name in .db."
            )

    def __repr__(self) -> str:
        return f"DatabaseTable({self.name!r})"  # a URL may hold a password

    def check(self, source: Any) -> None:
        """Refuse, before any work, a table that may not be written with results of the `source`."""
        schema, name = self._schema_and_name
        if isinstance(source, Query) and self.if_exists == "replace":
            is_named = re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", source.sql)
            if is_named:
                raise InputError(
                    f"Replacing {self.name!r} would overwrite an input: the query names it. "
                    "Choose another table."
                )
        alchemy = require_extra("sqlalchemy", "sql")
        with failures_named(alchemy, self._failure):
            engine = self._engine(alchemy)
            if engine.dialect.name == "sqlite" and not Path(engine.url.database).exists():
                return
            if self.if_exists == "fail" and alchemy.inspect(engine).has_table(name, schema):
                raise self._exists_error()

    def write(self, frames: Iterable[pl.DataFrame]) -> None:
        """The parts wait in temporary files, so that the table is locked only for the writing."""
        alchemy = require_extra("sqlalchemy", "sql")
        with tempfile.TemporaryDirectory(prefix="weighup-") as folder:
            parts = []
            for number, frame in enumerate(frames):
                _storable(frame).write_ipc(Path(folder, str(number)), compression="lz4")
                parts.append(pl.scan_ipc(Path(folder, str(number)), glob=False))
            # A column that is empty in one part takes its type from the others.
            columns = pl.concat(parts, how="vertical_relaxed").collect_schema()
            with failures_named(alchemy, self._failure), self._engine(alchemy).begin() as link:
                if link.dialect.name == "sqlite":  # whose driver would commit a new table at once
                    link.exec_driver_sql("BEGIN IMMEDIATE")
                table = self._prepared(alchemy, link, columns)
                _insert(link, table, _batches(parts, columns))

    @property
    def _schema_and_name(self) -> tuple[str | None, str]:
        schema, _, name = self.name.rpartition(".")
        return schema or None, name

    @property
    def _failure(self) -> str:
        return f"Nothing was written to the table {self.name!r}"

    def _exists_error(self) -> InputError:
        return InputError(
            f"The table {self.name!r} exists already. Choose another name, or say "
            "--if-exists append or --if-exists replace."
        )

    def _engine(self, alchemy: Any) -> Any:
        url = database_url(alchemy, self.database, must_exist=False)
        return alchemy.create_engine(url, poolclass=alchemy.NullPool, hide_parameters=True)

    def _prepared(self, alchemy: Any, link: Any, columns: pl.Schema) -> Any:
        """The table, ready for the rows."""
        schema, name = self._schema_and_name
        longest = link.dialect.max_identifier_length
        if too_long := [each for each in (name, *columns) if len(each.encode()) > longest]:
            raise InputError(
                f"The database would cut {listing(too_long)} to {longest} bytes. Shorten the name."
            )
        table = alchemy.Table(
            name,
            alchemy.MetaData(schema=schema),
            *(alchemy.Column(each, _sql_type(alchemy, kind)) for each, kind in columns.items()),
        )
        inspector = alchemy.inspect(link)
        if not inspector.has_table(name, schema):
            table.create(link)
            return table
        if self.if_exists == "fail":
            raise self._exists_error()
        present = {column["name"] for column in inspector.get_columns(name, schema)}
        if missing := [each for each in columns if each not in present]:
            raise InputError(
                f"The table {self.name!r} has no {listing(missing)}, so it does not hold such "
                "results. Choose another name, or add the columns."
            )
        if self.if_exists == "replace":
            link.execute(table.delete())
        return table


def _storable(frame: pl.DataFrame) -> pl.DataFrame:
    """With text for an ID of a type that not every database has."""
    for name, kind in frame.schema.items():
        is_common = kind in (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Null)
        if not (is_common or kind.is_integer() or kind.is_float()):
            texts = [_text(cell) for cell in frame[name].to_list()]
            frame = frame.with_columns(pl.Series(name, texts, pl.String))
    return frame


def _text(cell: Any) -> str | None:
    if cell is None:
        return None
    return cell.hex() if isinstance(cell, bytes) else str(cell)


def _sql_type(alchemy: Any, kind: Any) -> Any:
    if kind.is_float():
        return alchemy.Double()
    if kind.is_integer():
        return alchemy.BigInteger()
    if kind == pl.Boolean:
        return alchemy.Boolean()
    if kind == pl.Date:
        return alchemy.Date()
    if kind == pl.Datetime:
        return alchemy.DateTime(timezone=kind.time_zone is not None)
    return alchemy.Text()


def _batches(parts: list[pl.LazyFrame], columns: pl.Schema) -> Iterator[pl.DataFrame]:
    as_text = pl.col(pl.Null).cast(pl.String)
    for part in parts:
        yield from part.cast(columns).with_columns(as_text).collect().iter_slices(_BATCH_ROWS)


def _insert(link: Any, table: Any, batches: Iterator[pl.DataFrame]) -> None:
    if link.dialect.driver != "psycopg":
        for batch in batches:
            link.execute(table.insert(), batch.to_dicts())
        return
    # PostgreSQL takes a stream of CSV many times faster than statements.
    from psycopg import sql

    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(
        sql.Identifier(*filter(None, [table.schema, table.name])),
        sql.SQL(", ").join(sql.Identifier(column.name) for column in table.columns),
    )
    with link.connection.driver_connection.cursor().copy(statement) as copy:
        for batch in batches:
            copy.write(batch.write_csv(include_header=False, quote_style="non_numeric"))
