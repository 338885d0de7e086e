"""The files that a folder or a pattern stands for, and what their folders' names say of them."""

import glob
import mimetypes
import os
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from weighup.data.files import FilePath, damage_named, unreadable_named
from weighup.data.left_out import tell
from weighup.errors import InputError, listing

_PACKED = r"(\.(gz|bz2|xz))?$"
_TABLE = re.compile(
    rf"(?i)\.(csv|tsv|tab|psv|txt|parquet|parq|pq|jsonl?|ndjson|xls[xmb]?|ods|zip){_PACKED}"
)
#: Hadoop's part-00000, Hive's 000000_0 and Dask's 0.part.
_PART = re.compile(rf"([^.]*\d[^.]*|\d+\.part){_PACKED}")
_OTHER_FORMAT = re.compile(
    r"(?i)\.(arrow|feather|ipc|avro|orc|dta|sav|sas7bdat|rds|dbf|7z|rar|tar|tgz|zst|lz4|snappy)"
    + _PACKED
)
_NO_DATA = re.compile(r"(?i)(readme|licen[cs]e)(\.txt)?$|.*\.(md|pdf|html|toml|weighup|crc)$")
_ABOUT_DATA = re.compile(r"(?i)(^|[\W_])(manifest|meta(data)?|schema|config|settings|datapackage)$")
_WILDCARD = re.compile(r"[*?[]")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    """`name` is for messages. Paths in its cells start from `folder`.

    `partitions` has the columns that its folders give, as region=north/ does.
    """

    path: Path
    name: str
    folder: Path
    partitions: dict[str, str | None] = field(default_factory=dict)


def files_of(source: FilePath) -> list[File]:
    """The tables in a folder or of a pattern in the order of their names, or else the one file."""
    given, name = Path(source).expanduser(), os.fspath(source)
    if given.is_dir():
        root, paths = given, _tables_in(given)
    elif not given.exists() and _WILDCARD.search(str(given)):
        root = next(parent for parent in given.parents if not _WILDCARD.search(str(parent)))
        paths = _matches(str(given))
    else:
        return [File(given.absolute(), name, given.parent.absolute())]
    if not paths:
        raise InputError(f"{name} has no CSV, Parquet, Excel or JSON Lines file. Check the path.")
    # Numbers count as such, so part-10 follows part-9.
    paths.sort(key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)))
    partitions = [_partitions(path.parent.relative_to(root)) for path in paths]
    unknown: dict[str, str | None] = {key: None for each in partitions for key in each}
    return [
        File(path.absolute(), str(path), path.parent.absolute(), unknown | own)
        for path, own in zip(paths, partitions, strict=True)
    ]


def _matches(pattern: str) -> list[Path]:
    """The files that match, and the tables in the folders that match, each once."""
    found: dict[Path, None] = {}
    for path in map(Path, glob.glob(pattern, recursive=True)):  # noqa: PTH207 (it may be absolute)
        if path.is_dir():
            found |= dict.fromkeys([] if "**" in pattern else _tables_in(path))
        elif not _is_empty(path) and not path.name.startswith("~$"):
            found[path] = None
    return list(found)


def _tables_in(folder: Path) -> list[Path]:
    """Every table under a folder. A file that is left out and might hold cases is named."""
    tables, others = [], []
    for path in _walk(folder, seen=set()):
        if _NO_DATA.match(path.name) or _is_media(path) or _is_empty(path):
            continue
        if _OTHER_FORMAT.search(path.name):
            raise InputError(
                f"{path} is in a format that weighup does not read. Save it as Parquet or CSV, or "
                "choose the other files with a pattern such as 'folder/*.csv'."
            )
        is_set_aside = any(_is_private(part) for part in path.relative_to(folder).parts)
        if not is_set_aside and _is_table(path):
            tables.append(path)
        elif not is_set_aside or _TABLE.search(path.name):
            others.append(path.relative_to(folder))
    if spare := _spare(tables):
        others += [path.relative_to(folder) for path in tables if path in spare]
        tables = [path for path in tables if path not in spare]
    if others and tables:
        tell(f"In {folder}, these are not taken as tables, and are left out: {listing(others)}.")
    return tables


def _spare(tables: list[Path]) -> set[Path]:
    """Links to the other tables and archives of them, whose rows would count twice."""
    real = {path.resolve() for path in tables if not path.is_symlink()}
    spare = {path for path in tables if path.is_symlink() and path.resolve() in real}
    if archives := [path for path in tables if path.suffix.lower() == ".zip"]:
        unpacked = {(path.name, path.stat().st_size) for path in tables}
        spare.update(path for path in archives if _packed_tables(path) <= unpacked)
    return spare


def _packed_tables(path: Path) -> set[tuple[str, int]]:
    """The name and size of each table in a ZIP."""
    with damage_named(str(path), "ZIP"), zipfile.ZipFile(path) as archive:
        members = [(Path(each.filename).name, each.file_size) for each in archive.infolist()]
    return {(name, size) for name, size in members if _TABLE.search(name) and name[0] != "."}


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """The files that are not hidden, through linked folders too."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    if (folder / "_delta_log").is_dir():
        raise InputError(
            f"{folder} is a Delta table, whose files also hold deleted rows. Export it as Parquet."
        )
    with unreadable_named(str(folder)):
        entries = sorted(folder.iterdir())
    for path in entries:
        if path.name.startswith((".", "~$", "__MACOSX")):
            continue
        if path.is_dir():
            yield from _walk(path, seen)
        else:
            yield path


def _is_private(name: str) -> bool:
    """Spark and Hive keep their own files, and unfinished ones, under such names."""
    return name.startswith(("_", "~")) and "=" not in name


def _is_media(path: Path) -> bool:
    kind = mimetypes.types_map.get(path.suffix.lower(), "")
    return kind.startswith(("image/", "audio/", "video/"))


def _is_empty(path: Path) -> bool:
    with unreadable_named(str(path)):  # a broken link may stand for a table
        # pandas saves a frame without columns as a line end, or as a pair of quotes.
        return path.stat().st_size < 5 and not (
            path.is_file() and path.read_bytes().strip(b'"\r\n')
        )


def _is_table(path: Path) -> bool:
    ending = path.suffix.lower()
    if ending == ".json":  # records, and not settings spread over many lines
        if _ABOUT_DATA.search(path.stem):
            return False
        with unreadable_named(str(path)), path.open("rb") as file:
            return not re.match(rb"(\xef\xbb\xbf)?\s*\{\s*\n", file.read(100))
    if ending == ".zip":
        return bool(_packed_tables(path))
    return bool(_TABLE.search(path.name) or _PART.fullmatch(path.name))


def _partitions(folders: Path) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for folder in folders.parts:
        key, equals, value = folder.partition("=")
        if key and equals:
            found[unquote(key)] = None if value in ("", _HIVE_NULL) else unquote(value)
    return found
