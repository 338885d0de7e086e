"""Which of the catalog's stored classes a corpus lacks."""

import dataclasses
import json
import zipfile

from weighup import catalog


def missing_tags(folder):
    found = set()

    def note(entry):
        if isinstance(entry.get("class"), str):
            found.add(entry["class"])
        return entry

    for path in folder.glob("*.weighup"):
        with zipfile.ZipFile(path) as archive:
            json.loads(archive.read("model.json"), object_hook=note)
    return [tag for tag in catalog.TAGS if tag not in found and _is_stored(tag)]


def _is_stored(tag):
    kind = catalog.resolve(tag)
    return tag not in _INPUTS and (dataclasses.is_dataclass(kind) or hasattr(kind, "fitted_state"))


#: These dataclasses say where a table is, and no model keeps one.
_INPUTS = ("Join", "Query", "DatabaseTable", "Batches")
