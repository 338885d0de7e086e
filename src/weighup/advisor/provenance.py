"""The record of what was fitted, when, and with what."""

import hashlib
import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numba
import numpy as np
import polars as pl
import scipy

from weighup.data.folders import files_of
from weighup.data.left_out import gathering
from weighup.data.table import Table


@dataclass(frozen=True)
class Provenance:
    """One table that a model has learned from, or is tested on.

    `hashed` says what `sha256` is of. The `date` is a day, so that one fit gives the same file
    all day long.
    """

    table: str
    sha256: str
    hashed: str
    date: str
    versions: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)


def provenance_of(data: Any, table: Table, columns: list[str], options: Any = None) -> Provenance:
    """Of the `table` that was read from `data`, for these columns. `options` is a dataclass."""
    digest, hashed = _digest_of_files(data) or _digest_of_values(table, columns)
    versions = {
        "weighup": version("weighup"),
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "SciPy": scipy.__version__,
        "Numba": numba.__version__,
        "Polars": pl.__version__,
    }
    names = [each.name for each in fields(options)] if options else []
    given = {name: text for name in names if (text := _shown(getattr(options, name)))}
    today = datetime.now(UTC).date().isoformat()
    return Provenance(Path(table.name).name, digest, hashed, today, versions, given)


def _digest_of_files(data: Any) -> tuple[str, str] | None:
    """None for a frame, a query or a pipe, which cannot be read again."""
    if not isinstance(data, str | os.PathLike) or data == "-":
        return None
    with gathering():  # what is left out of a folder has been told already
        paths = [file.path for file in files_of(data)]
    if not all(path.is_file() for path in paths):
        return None
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    if len(digests) == 1:
        return digests[0], "the file"
    listed = "".join(f"{digest}\n" for digest in sorted(digests))
    return hashlib.sha256(listed.encode()).hexdigest(), "its files' own, sorted, one to a line"


def _digest_of_values(table: Table, columns: list[str]) -> tuple[str, str]:
    digest = hashlib.sha256()
    for name in filter(None, map(table.find, columns)):
        cells = table.cells.get_column(name)
        if cells.dtype.is_numeric():
            digest.update(np.ascontiguousarray(cells.cast(pl.Float64).to_numpy(), "<f8").data)
        elif not cells.dtype.is_nested() and cells.dtype != pl.Object:  # as pictures may be
            digest.update(table.text(name).fill_null("").str.join("\n").item().encode())
    return digest.hexdigest(), "the outcomes and the inputs, as they were read"


def _shown(value: Any) -> str:
    """Empty for an option that was not given. Only plain values, as others may hold a password."""
    if isinstance(value, str | int | float):
        return str(value)
    if isinstance(value, Mapping):
        return ", ".join(f"{key} = {_shown(part)}" for key, part in value.items())
    if isinstance(value, list | tuple | set):
        parts: Iterable[str] = map(_shown, value)
        return ", ".join(filter(None, parts))
    return ""
