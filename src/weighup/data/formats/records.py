"""JSON Lines, and a JSON list of records."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from weighup.data.formats.headers import refuse_too_wide
from weighup.data.formats.text import Text
from weighup.data.frames import to_polars
from weighup.data.table import Table
from weighup.errors import InputError

_SAMPLE, _MANY_KEYS = 2**11, 500  # bytes at each of a few places, and distinct keys among them
_MOST_EMPTY = 20_000_000  # cells of a piece that is nearly all empty


def is_json(head: bytes, name: str) -> bool:
    starts_so = re.match(rb'(\xef\xbb\xbf)?\s*\[?\s*\{\s*"', head)
    return bool(starts_so) or name.lower().endswith((".jsonl", ".ndjson", ".json"))


def json_parts(text: Text, usual: int) -> list[partial[Table]]:
    """For each piece of about `usual` bytes, a function that reads it. A list is one piece."""
    if text.read(text.start, 2**16).lstrip().startswith(b"["):
        return [partial(_read_list, text)]
    if text.stride(0, usual) == text.size:
        return [partial(_read_lines, text, text.start, text.size, 1, [])]
    # A key may first appear on any line, and every piece must have its column.
    cuts, keys, line = [], dict[str, None](), 1
    for start, lines in _stretches(text, usual):
        cuts.append((start, len(lines), line))
        keys |= dict.fromkeys(_keys(text.utf8(lines), text.name, line))
        refuse_too_wide(len(keys), text.name)
        line += lines.count(b"\n")
    return [partial(_read_lines, text, *cut, list(keys)) for cut in cuts]


def _stretches(text: Text, usual: int) -> Iterator[tuple[int, bytes]]:
    start = text.start
    while start < text.size:
        length = text.stride(start, usual)
        while not (lines := text.lines(start, length)):
            length *= 2
        yield start, lines
        start += len(lines)


def _keys(lines: bytes, name: str, first_line: int) -> list[str]:
    if (schema := _schema(lines)) is not None:
        return schema.names()
    return [key for record in _objects(lines, name, first_line) for key in record]


def _schema(lines: bytes) -> pl.Schema | None:
    """None if Polars refuses (a faulty line, or the NaN that Python writes) or would be slow."""
    if _has_many_keys(lines):
        return None
    try:
        return pl.scan_ndjson(lines, infer_schema_length=None).collect_schema()
    except (pl.exceptions.PolarsError, OSError):
        return None


def _has_many_keys(lines: bytes) -> bool:
    """Whether the keys seem to be data, such as product codes. Polars gives each one a column."""
    if len(lines) < _SAMPLE:
        return False
    step = max(len(lines) // 16, _SAMPLE)
    samples = (lines[start : start + _SAMPLE] for start in range(0, len(lines), step))
    keys = {key for sample in samples for key in re.findall(rb'"(?<!\\")[^"\\]*+" ?:', sample)}
    return len(keys) > _MANY_KEYS


def _read_lines(text: Text, start: int, length: int, first_line: int, keys: list[str]) -> Table:
    lines = text.utf8(text.lines(start, length))
    cells = _by_polars(lines, text.name)
    if cells is None:
        cells = _frame(_objects(lines, text.name, first_line), text.name)
    numbers = np.arange(len(cells))
    if len(cells) != lines.count(b"\n"):
        numbers = np.flatnonzero([bool(line.strip()) for line in lines.split(b"\n")])
    if keys:
        columns = {
            key: pl.Series(dtype=pl.Null).extend_constant(None, len(numbers)) for key in keys
        }
        cells = pl.DataFrame(columns | cells.to_dict())
    return Table(cells, text.name, first_line + numbers)


def _by_polars(lines: bytes, name: str) -> pl.DataFrame | None:
    """None if Polars refuses the lines, or would change a value."""
    if not (schema := _schema(lines)):
        return None
    refuse_too_wide(len(schema), name)
    try:
        cells = pl.read_ndjson(lines, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    return None if _has_numbers_as_text(cells, lines) else cells


def _has_numbers_as_text(cells: pl.DataFrame, lines: bytes) -> bool:
    """Polars spells out the numbers of a key that also has text, and 1.125 could then be 1125."""
    for column in cells:
        if column.dtype == pl.String and column.str.contains(r"^-?\d+\.\d+$").any():
            key = re.escape(column.name.encode()) if column.name.isascii() else b""
            if re.search(key + rb'"\s*:\s*-?\d', lines):
                return True
    return False


def _objects(lines: bytes, name: str, first_line: int) -> list[dict[str, Any]]:
    records = []
    for number, line in enumerate(lines.split(b"\n"), first_line):
        if not line.strip():
            continue
        try:
            record = json.loads(line.decode())
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise _no_object(name, number)
        records.append(record)
    return records


def _read_list(text: Text) -> Table:
    try:
        records = json.loads(text.utf8(text.lines(text.start, text.size)))
    except (ValueError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        raise _no_object(text.name, getattr(error, "lineno", 1)) from error
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise _no_object(text.name, number)
    return Table(_frame(records, text.name), text.name)


def _frame(records: list[dict[str, Any]], name: str) -> pl.DataFrame:
    keys = len(set().union(*records))
    refuse_too_wide(keys, name)
    if keys * len(records) > max(_MOST_EMPTY, 50 * sum(map(len, records))):
        raise InputError(
            f"{name} has {keys:,} different keys, and each record has few of them. Give the "
            "records the same keys, and put what varies in a list."
        )
    # An object within a record would get a field for every key that any such object has.
    inner = [cell for record in records for cell in record.values() if type(cell) is dict]
    if len(set().union(*inner)) > _MANY_KEYS:
        records = [
            {key: json.dumps(cell) if type(cell) is dict else cell for key, cell in record.items()}
            for record in records
        ]
    return to_polars(records) if records else pl.DataFrame()


def _no_object(name: str, line: int) -> InputError:
    return InputError(
        f"{name}, row {line} is not a JSON object. Write one whole object on each line."
    )
