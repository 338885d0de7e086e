"""Where an encoder's files are: in a folder, in the hub's cache, or still to be downloaded."""

import os
import re
import sys
from pathlib import Path

from weighup.errors import InputError, is_machine_fault, require_extra

_HUB_NAME = r"\w[\w.-]*/\w[\w.-]*"
#: The environment variable that names a folder of encoders, each in a folder of its own.
FOLDER_VARIABLE = "WEIGHUP_ENCODER_FOLDER"

Files = dict[str, Path]


def full_name(given: str | os.PathLike[str]) -> str:
    """A folder's absolute path, or a name on the hub as it is."""
    folder = Path(given).expanduser()
    if folder.is_dir():
        return str(folder.absolute())
    if not isinstance(given, str) or not re.fullmatch(_HUB_NAME, given):
        raise InputError(
            f"The encoder {str(given)!r} is neither a folder nor a name on the Hugging Face hub, "
            "such as sentence-transformers/all-MiniLM-L6-v2. Give one of those, or none."
        )
    return given


def find_files(name: str, layouts: list[list[str]], revision: str | None) -> tuple[Files, str]:
    """The files of the first layout that the encoder has, and their revision on the hub or ""."""
    own_folder = Path(name) if Path(name).is_absolute() else None
    if shelf := os.environ.get(FOLDER_VARIABLE):
        copy = Path(shelf, Path(name).name)
        if copy.is_dir() and not (own_folder and own_folder.is_dir()):
            own_folder = copy
    if own_folder:
        return _in_folder(own_folder, layouts), ""
    files = _in_cache(name, layouts, revision) or _downloaded(name, layouts, revision)
    return files, files["config.json"].parent.name  # the cache has a folder for each revision


def _in_folder(folder: Path, layouts: list[list[str]]) -> Files:
    if not folder.is_dir():
        raise InputError(
            f"The encoder's folder {folder} is missing. Put it back, or set {FOLDER_VARIABLE} to "
            f"the folder that now holds {folder.name!r}."
        )
    for layout in layouts:
        if all((folder / file).is_file() for file in layout):
            return {file: folder / file for file in layout}
    missing = [file for file in layouts[0] if not (folder / file).is_file()]
    raise InputError(
        f"The encoder's folder {folder} has no {' or '.join(missing)}. For this column it needs "
        f"{_described(layouts)}."
    )


def _in_cache(name: str, layouts: list[list[str]], revision: str | None) -> Files | None:
    """This asks nothing of the network."""
    hub = require_extra("huggingface_hub", "pretrained")
    for layout in layouts:
        found = {file: hub.try_to_load_from_cache(name, file, revision=revision) for file in layout}
        if all(isinstance(path, str) for path in found.values()):
            return {file: Path(path) for file, path in found.items()}
    return None


def _downloaded(name: str, layouts: list[list[str]], revision: str | None) -> Files:
    hub = require_extra("huggingface_hub", "pretrained")
    failures = []
    for layout in layouts:
        try:
            planned = [
                hub.hf_hub_download(name, file, revision=revision, dry_run=True)
                for file in reversed(layout)  # the weights first, as layouts differ in them
            ]
            size = sum(each.file_size for each in planned if each.will_download)
            print(
                f"Downloading the encoder {name} ({size / 1e6:,.0f} MB), once, to "
                f"{hub.constants.HF_HUB_CACHE}. None of your data is sent.",
                file=sys.stderr,
                flush=True,
            )
            return {
                file: Path(hub.hf_hub_download(name, file, revision=revision)) for file in layout
            }
        except Exception as error:  # the client has many, and passes on its HTTP library's
            if is_machine_fault(error):
                raise
            failures.append(error)
            if _status(error) != 404:
                break
    if all(_status(error) in (401, 403, 404) for error in failures):
        raise InputError(
            f"The hub has no encoder {name!r} that you may read, with {_described(layouts)}. "
            "Check its name, and that it suits the column."
        ) from failures[0]
    raise InputError(
        f"The encoder {name} is not on this machine, and could not be downloaded. Try again when "
        f"online. Or run `hf download {name} {' '.join(layouts[0])} --local-dir "
        f"encoders/{Path(name).name}` on another machine, copy the folder `encoders` here, and set "
        f"{FOLDER_VARIABLE} to it. A new fit can do without: --encoder COLUMN=none."
    ) from failures[-1]


def _status(error: BaseException | None) -> int | None:
    """The hub's answer that led to this error, if it gave one."""
    if error is None:
        return None
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or _status(error.__cause__)


def _described(layouts: list[list[str]]) -> str:
    shared = ", ".join(layouts[0][:-1])
    return f"{shared} and {' or '.join(layout[-1] for layout in layouts)}"
