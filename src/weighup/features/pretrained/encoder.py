"""What a model keeps of a pretrained encoder: its name and its files' hash, and not its weights."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from weakref import WeakSet

from weighup.errors import InputError, is_machine_fault, listing
from weighup.features.pretrained.sources import Files, find_files, full_name

_PACKAGES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers")

#: What a user may give for a column: a name on the hub, a folder, or "none".
Choice = str | os.PathLike[str]


def is_declined(choice: Choice | None) -> bool:
    """Whether a column is to have no encoder. By default it has one if the extra is there."""
    if choice is not None:
        return str(choice).lower() == "none"
    return os.environ.get("WEIGHUP_PRETRAINED") == "0" or not all(map(find_spec, _PACKAGES))


@dataclass(frozen=True, eq=False)
class Encoder:
    """`name` is one on the hub, at the commit `revision`, or a folder's path.

    `digest` is a SHA-256 of its `files`. Other files would give other features, and are refused.
    """

    name: str
    revision: str
    files: list[str]
    digest: str

    @classmethod
    def find(cls, choice: Choice, network: Any) -> "Encoder":
        """The encoder that the user chose, which a `network` of this class must be able to run."""
        name = full_name(choice)
        files, revision = find_files(name, network.layouts, None)
        encoder = cls(name, revision, list(files), _digest(_stamped(files)))
        encoder.load(network)
        return encoder

    def caution(self, column: str) -> str:
        return (
            f"{column!r} is also read by the pretrained encoder {self.name}, which the model needs "
            f"wherever it decides. For none, say --encoder {column!r}=none."
        )

    def load(self, network: Any) -> Any:
        """A `network` of this class with the encoder's weights. A process loads it once."""
        if self not in _checked:
            files, _ = find_files(self.name, [self.files], self.revision or None)
            if _digest(_stamped(files)) != self.digest:
                raise InputError(
                    f"The files of the encoder {self.name} in {files['config.json'].parent} are "
                    "not those that the model was fitted with: they were changed or cut off. "
                    f"{self._remedy(files)}, or fit again."
                )
            if self.digest not in _loaded:
                _loaded[self.digest] = self._built(network, files)
            _checked.add(self)
        return _loaded[self.digest]

    def _built(self, network: Any, files: Files) -> Any:
        try:
            config = json.loads(files["config.json"].read_bytes())
            if "model.safetensors" in files:
                _check_architecture(self.name, config, network)
            return network(files)
        except Exception as error:  # each of four libraries has its own for a damaged file
            if isinstance(error, InputError) or is_machine_fault(error):
                raise
            raise InputError(
                f"The encoder {self.name} cannot be loaded, as a file is cut off or is not what "
                f"its name says ({str(error)[:200]}). {self._remedy(files)}, or choose another "
                "with --encoder."
            ) from error

    def _remedy(self, files: Files) -> str:
        if "snapshots" in files["config.json"].parts and self.revision:
            return f"Delete {files['config.json'].parents[2]} to have it downloaded again"
        return "Put the original files there"


#: The networks by their files' digest, and the encoders whose files have been found unchanged.
_loaded: dict[str, Any] = {}
_checked: WeakSet[Encoder] = WeakSet()


def _check_architecture(name: str, config: dict[str, Any], network: Any) -> None:
    """Weights of the right names could still be meant for other layers than those built here."""
    is_usual = (
        config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("use_swiglu_ffn")
    )
    if config.get("model_type") not in network.families or not is_usual:
        raise InputError(
            f"The encoder {name} is a kind of {config.get('model_type')!r} model that weighup "
            f"cannot run on {network.subject}. It runs the usual {listing(network.families)}."
        )


def _stamped(files: Files) -> tuple[tuple[Path, int, int], ...]:
    """Each file with what shows that it has changed."""
    return tuple((path, path.stat().st_size, path.stat().st_ctime_ns) for path in files.values())


@lru_cache(16)
def _digest(files: tuple[tuple[Path, int, int], ...]) -> str:
    whole = hashlib.sha256()
    for path, *_ in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
