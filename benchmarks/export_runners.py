"""Running an export on the real thing: SQLite, DuckDB, PostgreSQL or ONNX Runtime."""

import sqlite3
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import weighup as wu

TARGETS = ("sqlite", "duckdb", "postgresql", "onnx")
#: It needs quoting, as do the columns' names.
TABLE = 'new "cases"'


def run_export(advisor, cases, target, postgresql=None, costs=None):
    """The export's table for a Polars frame of cases. `postgresql` is a server's URL."""
    with tempfile.TemporaryDirectory() as folder:
        if target == "onnx":
            wu.export(advisor, path := Path(folder, "model.onnx"), costs)
            return _on_onnx(path, cases)
        wu.export(advisor, path := Path(folder, "model.sql"), costs, dialect=target, table=TABLE)
        query = path.read_text("utf-8")
        if target == "duckdb":
            return _on_duckdb(query, cases, folder)
        if target == "sqlite":
            wu.DatabaseTable(database := Path(folder, "cases.db"), TABLE).write([cases])
            return _fetched(sqlite3.connect(database), query)
        return _on_postgresql(query, cases, postgresql)


def _fetched(link, query):
    try:
        cursor = link.execute(query)
        names = [column[0] for column in cursor.description]
        return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)
    finally:
        link.close()


def _on_duckdb(query, cases, folder):
    import duckdb

    cases.write_parquet(path := Path(folder, "cases.parquet"))
    link = duckdb.connect(config={"autoinstall_known_extensions": False})
    link.execute('CREATE TABLE "new ""cases""" AS FROM read_parquet(?)', [str(path)])
    return _fetched(link, query)


def _on_postgresql(query, cases, url):
    import psycopg

    link = psycopg.connect(url.render_as_string(hide_password=False), autocommit=True)
    link.execute('DROP TABLE IF EXISTS "new ""cases"""')
    wu.DatabaseTable(url, TABLE).write([cases])
    return _fetched(link, query)


def _on_onnx(path, cases):
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    feeds = {}
    for each in session.get_inputs():
        cells = cases[each.name]
        if each.type == "tensor(string)":
            feeds[each.name] = cells.cast(pl.String).fill_null("").to_numpy()
        else:
            cells = cells.dt.epoch("ms") / 1000 if cells.dtype.is_temporal() else cells
            feeds[each.name] = cells.cast(pl.Float64).to_numpy()
    names = [each.name for each in session.get_outputs()]
    columns = dict(zip(names, map(np.ndarray.tolist, session.run(None, feeds)), strict=True))
    table = pl.DataFrame(columns).fill_nan(None)
    return table.with_columns(pl.col(pl.String).replace("", None))


def spoiled(cases, columns, share, seed=0):
    """With blanks in this share of the columns' cells, and as many unseen or shouted levels."""
    random = np.random.default_rng(seed)
    for name in columns:
        lot, cells = pl.Series(random.random(len(cases))), pl.col(name)
        if cases[name].dtype == pl.String:
            shouted = " " + cells.str.to_uppercase()
            cells = pl.when(lot > 1 - share / 2).then(shouted).otherwise(cells)
            cells = pl.when(lot.is_between(share, 1.5 * share)).then(pl.lit("new")).otherwise(cells)
        cases = cases.with_columns(pl.when(lot >= share).then(cells).alias(name))
    return cases


def differences(found, expected):
    """How many actions differ, and the largest relative difference in a chance or a mean."""
    figures = [name for name in found.columns if name == "mean" or name.startswith("p_")]
    ours, theirs = (table.select(figures).to_numpy() for table in (found, expected))
    largest = float((np.abs(ours - theirs) / (np.abs(theirs) + 1e-3)).max())
    if "action" not in found.columns:
        return 0, largest
    if not expected["action"].dtype.is_float():
        return int(found["action"].ne_missing(expected["action"]).sum()), largest
    ours, theirs = (table["action"].cast(pl.Float64).to_numpy() for table in (found, expected))
    return int((~np.isclose(ours, theirs, rtol=1e-6, equal_nan=True)).sum()), largest
