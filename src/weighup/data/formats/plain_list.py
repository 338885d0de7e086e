"""Text in which every line is a row, as graphs are often published: no header, lines of comment
that start with # or %, and perhaps spaces for separators."""

from pathlib import Path

import polars as pl

from weighup.data.files import FilePath, decode, display_name
from weighup.data.formats.parts import unpacked_bytes
from weighup.data.table import Table
from weighup.errors import InputError


def read_plain_list(path: FilePath) -> Table | None:
    """Its columns are numbered, and hold text. None unless the path is that of one text file."""
    file = Path(path).expanduser()
    if not file.is_file():
        return None
    name = display_name(path)
    content = unpacked_bytes(file, name)
    if content.startswith(b"PK\x03\x04") or b"\0\0" in content[:1000]:  # a workbook, or no text
        return None
    lines = pl.Series(decode(content, name).lstrip("\ufeff").splitlines(), dtype=pl.String)
    lines = lines.str.strip_chars(" ")
    lines = lines.filter(~lines.str.contains(r"^(?:[#%]|\s*$)"))
    if lines.is_empty():
        return None
    lines = lines.str.replace(r" +\{.*\}$", "")  # a tie's attributes, as NetworkX writes them
    separator = next((mark for mark in "\t;," if mark in lines[0]), None)
    if separator is None:
        lines = lines.str.replace_all(" +", " ")
    try:
        cells = pl.read_csv(
            lines.str.join("\n").item().encode(),
            has_header=False,
            separator=separator or " ",
            infer_schema=False,
        )
    except pl.exceptions.ComputeError as error:
        raise InputError(
            f"The rows of {name} have different numbers of cells. Save it as CSV, with a header."
        ) from error
    cells.columns = [str(place + 1) for place in range(cells.width)]
    return Table(cells, name, separator=separator)
