"""The model file: a ZIP of one JSON manifest and NumPy arrays. Nothing in it is pickled.

Loading goes in steps: the ZIP, a plain tree with its arrays, the migrations, and then objects.
"""

import hashlib
import io
import json
import math
import zipfile
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from weighup.data.files import FilePath, display_name, read_bytes, replacing
from weighup.errors import InputError, is_machine_fault
from weighup.storage.codec import decode, decode_without_card, encode
from weighup.storage.migrations import FORMAT, migrate
from weighup.storage.tree import Record, from_json, to_json

#: The most bytes that a model file may unpack to, in all and in its manifest.
LARGEST = 2 * 2**30
LARGEST_MANIFEST = 128 * 2**20

_LEAST_SHARED = 2**16  # bytes
_MANIFEST = "model.json"


def save(model: Any, path: FilePath) -> None:
    """Write any fitted weighup `model` to `path`. It appears whole, or an old file stays.

    >>> import tempfile, weighup as wu
    >>> model = wu.LinearRegression().fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/line.weighup")
    ...     load(f"{folder}/line.weighup").coef_
    array([2.])
    """
    members: dict[str, bytes] = {}
    # An array that several objects share, as the folds do a ridge's, is stored once.
    names: dict[int, str] = {}
    sizes: Counter[str] = Counter()

    def keep(array: np.ndarray) -> str:
        if id(array) not in names or array.nbytes < _LEAST_SHARED:
            names[id(array)], stream = f"arrays/{len(members)}.npy", io.BytesIO()
            np.save(stream, array, allow_pickle=False)
            members[names[id(array)]] = stream.getvalue()
        name = names[id(array)]
        sizes[name] += len(members[name])
        return name

    tree = encode(model)
    if not isinstance(tree, Record):
        raise InputError(f"A {type(model).__name__} is not a model. Call save(model, path).")
    manifest = {"weighup_format": FORMAT, "model": to_json(tree, keep)}
    members[_MANIFEST] = json.dumps(manifest).encode()
    _check_size({**sizes, _MANIFEST: len(members[_MANIFEST])}, "This model")
    with replacing(path, "model") as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, member in members.items():
            # A ZipInfo carries a fixed date, so the same model is always the same bytes.
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED, compresslevel=1)


def load(path: FilePath) -> Any:
    """Read the model at `path`. No code from the file runs, and it is checked before any use."""
    return from_bytes(read_bytes(path, "model"), display_name(path))


def load_without_card(path: FilePath) -> Record:
    """The stored object's tag, and its fields that an answer can depend on, for a quick start."""
    return _read(read_bytes(path, "model"), display_name(path), decode_without_card)


def model_id(content: bytes) -> str:
    """A short name for a model file: the start of what `sha256sum` prints for it."""
    return hashlib.sha256(content).hexdigest()[:12]


def from_bytes(content: bytes, name: str) -> Any:
    """`load` for a file that has been read already. `name` is for messages."""
    return _read(content, name, decode)


def _read(content: bytes, name: str, build: Callable[[Record], Any]) -> Any:
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        manifest = None if _too_large(sizes) else json.loads(archive.read(_MANIFEST))
        version = FORMAT if manifest is None else manifest["weighup_format"]
        if manifest is not None and version <= FORMAT:
            return build(migrate(_tree(manifest, archive), version))
    except Exception as error:  # damage can show as almost any exception, from any constructor
        if is_machine_fault(error):
            raise
        raise InputError(
            f"{name} is not a whole weighup model file: it is cut off, damaged or something else. "
            "Copy it again, or make a new one with 'weighup fit'."
        ) from error
    _check_size(sizes, name)
    raise InputError(
        f"{name} was saved by a newer weighup (format {version}; this one reads up to {FORMAT}). "
        "Upgrade weighup to open it."
    )


def _tree(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Record:
    room = LARGEST

    def fetch(member: str) -> np.ndarray:
        nonlocal room  # every mention counts, or a small file could name one large array many times
        room -= archive.getinfo(member).file_size
        if room < 0:
            raise ValueError("arrays that are too large together")
        return unpacked(member)

    @cache
    def unpacked(member: str) -> np.ndarray:
        with archive.open(member) as stream:
            np.lib.format.read_magic(stream)
            shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
            size = math.prod(shape) * dtype.itemsize
            if not 0 <= size <= archive.getinfo(member).file_size:
                raise ValueError("an array that is larger than its member")
            # Unlike NumPy's reader, this parses the header only once. It too refuses objects.
            values = np.frombuffer(bytearray(stream.read(size)), dtype)
            return values.reshape(shape, order="F" if is_fortran else "C")

    tree = from_json(manifest["model"], fetch)
    if not isinstance(tree, Record):
        raise ValueError("no model")
    return tree


def _too_large(sizes: dict[str, int]) -> bool:
    return sum(sizes.values()) > LARGEST or sizes.get(_MANIFEST, 0) > LARGEST_MANIFEST


def _check_size(sizes: dict[str, int], name: str) -> None:
    if _too_large(sizes):
        raise InputError(
            f"{name} unpacks to more than a model file may: {LARGEST >> 30} GiB, of which "
            f"{LARGEST_MANIFEST >> 20} MiB is text. Fit a model with fewer columns or categories."
        )
