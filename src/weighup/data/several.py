"""What must be settled between the files of a folder before their rows are read as one table."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import polars as pl

from weighup.data.converted import converted
from weighup.data.folders import File
from weighup.data.formats.parts import Options, Part, Scratch, held, parts_of
from weighup.data.left_out import gathering
from weighup.data.table import Spelling, Table
from weighup.errors import InputError

_ENDING = re.compile(r"(?i)(\.([a-z]{2,7}|bz2))+$")
_JSON = re.compile(r"(?i)\.(jsonl?|ndjson)(\.|$)")
_COMPARED = 20  # rows that show two files to be one table
_KEPT = 2**26  # bytes of tables that stay in memory, so as not to be read twice


def parts_of_all(files: list[File], options: Options, scratch: Scratch | None) -> list[Part]:
    parts = [parts_of(file, options, scratch) for file in files]
    _refuse_twins(files, parts)
    if len(files) > 1 and all(_JSON.search(file.path.name) for file in files):
        return _with_every_key(parts, _KEPT if scratch else 0)
    return [part for own in parts for part in own]


def _refuse_twins(files: list[File], parts: list[list[Part]]) -> None:
    """Stop at a table that is there in two formats, as after converting or unpacking it."""
    by_stem = defaultdict[Path, list[int]](list)
    for place, file in enumerate(files):
        by_stem[file.path.parent / _ENDING.sub("", file.path.name)].append(place)
    for places in by_stem.values():
        if len(places) == 1:
            continue
        tops = {place: _top(parts[place][0]) for place in places}
        for first, second in combinations(places, 2):
            if tops[first] and tops[first] == tops[second]:
                raise InputError(
                    f"{files[first].name} and {files[second].name} start with the same rows, which "
                    "would count twice. Move one away, or choose the files with a pattern such as "
                    "'folder/*.csv'."
                )


def _top(part: Part) -> list[tuple[object, ...]]:
    """The first rows, in a form that does not depend on the file's format."""
    with gathering():  # what is left out is told when the file is read in earnest
        table = part().take(slice(_COMPARED))
    try:
        frame = converted(Table(table.cells, assumed=Spelling(".", "dmy")))
    except InputError:
        return []
    return frame.with_columns(
        pl.col(pl.Date, pl.Datetime).cast(pl.Datetime("ms")),
        pl.col(pl.Float64).round_sig_figs(12),
    ).rows()


def _with_every_key(parts: list[list[Part]], room: int) -> list[Part]:
    """JSON leaves out a key that is null, so a whole file may lack one that others have.

    A file that shares few of the first's keys is another table, and is left to be refused as such.
    """
    keys: dict[str, None] = {}
    every_part: list[Part] = []
    for first, *others in parts:
        table = first()  # every part of a file has all that file's keys
        room -= int(table.cells.estimated_size())
        if not keys or 2 * len(keys.keys() & table.columns) > min(len(keys), len(table.columns)):
            keys |= dict.fromkeys(table.columns)
        every_part += [held(table) if room > 0 else first, *others]
    return [partial(_with_keys, part, list(keys)) for part in every_part]


def _with_keys(part: Part, keys: list[str]) -> Table:
    table = part()
    empty = pl.Series(dtype=pl.Null).extend_constant(None, len(table))
    lacking = [empty.alias(key) for key in keys if table.find(key) is None]
    return replace(table, cells=table.cells.hstack(lacking)) if lacking else table
